"""A short signal's posterior, by exact linear algebra, with the prior's variances learnt.

The data amount to g = f + noise of covariance D, where D inverts the Galerkin matrix A' W A. Under
the prior covariance C = sum of v_j C_j, let M = (C + D)^-1 and q = M g. The evidence is stationary
where q' C_j q = tr(M C_j), and MacKay's update multiplies v_j by their ratio. The prior of the
variances adds to the denominator: a price for each degree of freedom, and one for roughness.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import blas

from ...checks import Floats
from ...parallel import stop_if_asked
from . import dense
from .components import Components, components_of

# The prices, the first shares and the band's allowances were set on random test problems.
# Twice the log odds against a degree of freedom. A sparse component is one of some sixty rivals
# that noise could favour, which gives 2 log(60).
PRICES = {"smooth": 0.5, "wave": 8.0, "bump": 8.0, "edge": 8.0}
# Twice the log odds against a component that is as rough as the whole fit. Without this, a wave
# that the operator all but erases could explain some noise at any height.
ROUGHNESS_PRICES = {"smooth": 0.3, "wave": 20.0, "bump": 4.0, "edge": 1.0}
# The sparse components enter after two steps, each with this much of a degree of freedom. Sharp
# edges, which have no neighbours to pool with, get twice that. The prices then rise to their
# full height over four more.
ENTRY, FIRST_SHARE, RAMP = 1, 0.02, 4
# A component rests at this share, from which it can return, and is left out below thrice that.
RESTING_SHARE = 1e-3
# MacKay's ratio is raised to this power, which saves a fifth of the steps.
OVERRELAXATION = 1.3
# The steps from a cold start and from an earlier fit. More are made while the noise level moves.
STEPS, WARM_STEPS, MOST_STEPS = 12, 5, 60
NOISE_FALL, NOISE_SETTLED = 0.7, 0.03
# The level and the slope have this variance, in units of the signal's.
TREND_VARIANCE = 4.0
# Directions that the operator erases get this many times the most that the prior could give them,
# as far as the Galerkin matrix's condition allows in double precision.
VAGUENESS, LEAST_CONDITION = 300.0, 1e-13
# The band allows for a random walk that the data would just fail to detect. A variance that k
# degrees of freedom inform is uncertain by about sqrt(4 + k) of them. Where they see nothing, it
# has up to this many times that in variance.
UNDETECTED, STEEPEST_WALK = 0.1, 10.0
# It allows for the tones' octaves, with up to a square wave's share of their power. And since k
# degrees of freedom say little of a variance, it takes the prior's 1 + this / (1 + k)^2 times.
OCTAVE_SHARE, SPARE_FREEDOM = 0.2, 100.0
# Expectation propagation moves this far towards each new site.
DAMPING = 0.4


class Learnt(NamedTuple):
    """The variances, the factor on the noise's sd, and the sites that keep f above its floor."""

    variances: Floats
    factor: float
    sites: Floats


class Fitted(NamedTuple):
    """`freedom` is the number of directions that the data determine, of which edges have
    `edge_freedom`. The rows of `jumps` are the height and the freedom of each sharp one."""

    mean: Floats
    learnt: Learnt
    freedom: float
    log_evidence: float
    undetected: Floats
    jumps: Floats
    edge_freedom: float


class _Observed(NamedTuple):
    """g and D for a noise factor, and the terms of the log evidence that C has no part in."""

    values: Floats
    covariance: Floats
    factor: float
    misfit: float
    log_determinant: float


@dataclass
class Galerkin:
    """data = matrix f + white noise, for an f of order one. The matrix is dense or sparse.

    The noise's sd is learnt unless `least_factor` is None. f may have a `floor`.
    """

    matrix: Any
    data: Floats
    least_factor: float | None
    floor: float | None = None
    soft_edges: bool = True

    def __post_init__(self) -> None:
        gram = self.matrix.T @ self.matrix
        self.gram = gram if isinstance(gram, np.ndarray) else gram.toarray()
        self.rows, self.size = self.matrix.shape
        self.components: Components = components_of(self.size, self.soft_edges)
        line = np.linspace(-1, 1, self.size)
        self.trend = TREND_VARIANCE * (1 + np.outer(line, line))

    def fit(self, earlier: Learnt | None = None) -> Fitted:
        parts, first = self.components, 0 if earlier is None else STEPS - WARM_STEPS
        prices, rough_prices = (
            np.repeat([table[f.kind] for f in parts.families], [f.size for f in parts.families])
            for table in (PRICES, ROUGHNESS_PRICES)
        )
        fresh = Learnt(parts.first_variances, 1.0, np.zeros((2, self.size)))
        variances, factor, sites = earlier or fresh
        observed = self._observed(factor, sites)
        if earlier is None and self.least_factor is not None:
            observed = self._at_least_squares_noise(observed)
            factor = observed.factor
        live, steps = variances, STEPS * (1 if self.floor is None else 2)
        for step in range(first, MOST_STEPS):
            stop_if_asked()
            if self.floor is not None or not 1 / 4 < factor / observed.factor < 4:
                observed = self._observed(factor, sites)
            prior, root, q, mean = self._solved(live, observed, factor)
            log_evidence = self._log_evidence(observed, factor, root, q)
            if self.floor is not None:
                sites = self._revised_sites(
                    sites, mean - self.floor, dense.reduced_variances(prior, root)
                )
            traces = np.maximum(parts.traces(dense.inverse(root)), np.finfo(float).tiny)
            shares = live * traces
            freedom, before = min(shares.sum() + 2, self.size), factor
            if self.least_factor is not None and step:
                factor = max(self._noise(mean, freedom), NOISE_FALL * factor, self.least_factor)
            crowding = np.where(parts.smooth, shares, parts.neighbours @ shares)
            if step >= steps and abs(math.log(factor / before)) < NOISE_SETTLED:
                break
            ramp = np.clip((step - ENTRY) / RAMP, 0, 1)
            roughness = np.array([np.sum(np.diff(mean, order) ** 2) + 1e-30 for order in (1, 2)])
            # Neighbours that share a degree of freedom pay for it once, but two jumps are two.
            unpaid = np.where(parts.sharp_edges, abs(1 - crowding), 1 - crowding).clip(0, 1)
            cost = traces * (1 + ramp * prices * unpaid)
            cost += rough_prices * parts.roughness / roughness[parts.orders - 1]
            cost += 1 / VAGUENESS
            variances = parts.pooling @ (variances * (parts.energies(q) / cost) ** OVERRELAXATION)
            if step >= ENTRY:
                entering = (
                    FIRST_SHARE * ~parts.smooth * (1 + parts.sharp_edges) if step == ENTRY else 0
                )
                variances = np.maximum(variances, np.maximum(entering, RESTING_SHARE) / cost)
            live = variances * (variances * cost > 3 * RESTING_SHARE)
        paid = np.where(crowding < 1, 1 - crowding / 2, 0.5 / np.maximum(crowding, 1))
        return Fitted(
            mean,
            Learnt(live, factor, sites),
            freedom,
            log_evidence - np.sum(prices * shares * paid) / 2,
            self._undetected(live, traces, max(freedom - 2, 0)),
            np.array([live[parts.sharp_edges] * q[::-1].cumsum()[::-1], shares[parts.sharp_edges]]),
            float(shares[parts.edges].sum()),
        )

    def _undetected(self, variances: Floats, traces: Floats, freedom: float) -> Floats:
        """The further variances that these data cannot rule out, for the band to allow for."""
        parts = self.components
        walk = UNDETECTED * math.sqrt(4 + freedom) / (self.size * (traces + 1 / STEEPEST_WALK))
        octaves = OCTAVE_SHARE * (parts.octaves @ variances)
        octaves /= 1 + octaves * (parts.neighbours @ traces) / PRICES["wave"] * 2
        return np.asarray(
            parts.sharp_edges * walk + octaves + variances * SPARE_FREEDOM / (1 + freedom) ** 2
        )

    def posterior(self, fitted: Fitted, tempering: float) -> tuple[Floats, Floats]:
        """The mean, and a root of the covariance, with the noise's sd times `tempering`.

        The sites have then done their work, so both still take in values below the floor.
        """
        variances, factor, sites = fitted.learnt
        observed = self._observed(factor * tempering, 0 * sites)
        prior, root, _, mean = self._solved(
            variances + fitted.undetected, observed, observed.factor
        )
        if self.floor is None and tempering == 1:
            mean = fitted.mean
        return mean, dense.reduced_root(prior, root)

    def _observed(self, factor: float, sites: Floats) -> _Observed:
        precision = self.gram / factor**2
        vague = max(1 / (VAGUENESS * self.size), LEAST_CONDITION * precision.diagonal().max())
        precision.flat[:: self.size + 1] += vague + sites[0]
        root = dense.cholesky(precision)
        pull = self.data @ self.matrix / factor**2 + sites[1]
        values = dense.solved(root, pull)
        misfit = np.sum((self.data - self.matrix @ values) ** 2) / factor**2
        misfit += vague * values @ values
        logs = np.log(root.diagonal()).sum() + self.rows * math.log(factor)
        return _Observed(values, dense.inverse(root), factor, misfit, logs)

    def _at_least_squares_noise(self, observed: _Observed) -> _Observed:
        """Data that no f could explain give the noise level at once, whatever the prior."""
        inverse = observed.covariance
        rank = 2 * np.vdot(inverse, self.gram) - inverse.diagonal() @ self.gram.diagonal()
        if self.rows - rank < 8:  # An sd from fewer is off by more than a quarter.
            return observed
        factor = max(self._noise(observed.values, rank), self.least_factor or 0)
        if 1 / 4 < factor < 4:
            return observed._replace(
                covariance=inverse * factor**2,
                factor=factor,
                misfit=observed.misfit / factor**2,
                log_determinant=observed.log_determinant
                + (self.rows - self.size) * math.log(factor),
            )
        return self._observed(factor, np.zeros((2, self.size)))

    def _noise(self, f: Floats, freedom: float) -> float:
        """Where f could explain everything, it stays at the level that could just go unnoticed."""
        spare = max(self.rows - freedom, 1e-3)
        spare = max(spare - freedom / spare, spare / 4)
        return math.sqrt(np.sum((self.data - self.matrix @ f) ** 2) / spare)

    def _solved(
        self, variances: Floats, observed: _Observed, factor: float
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """C, the Cholesky factor of C + D, q, and the mean C q."""
        prior = self.components.covariance(variances)
        prior += self.trend
        total = observed.covariance * (factor / observed.factor) ** 2
        total += prior
        root = dense.cholesky(total)
        q = dense.solved(root, observed.values)
        return prior, root, q, blas.dsymv(1.0, prior.T, q, lower=1)

    def _log_evidence(self, observed: _Observed, factor: float, root: Floats, q: Floats) -> float:
        ratio = factor / observed.factor
        logs = observed.log_determinant + (self.rows - self.size) * math.log(ratio)
        misfit = observed.misfit / ratio**2 + observed.values @ q
        return float(-misfit / 2 - logs - np.log(root.diagonal()).sum())

    def _revised_sites(self, sites: Floats, height: Floats, variance: Floats) -> Floats:
        """Normal factors, as precisions and pulls, that give f the moments of max(f, floor)."""
        assert self.floor is not None
        precision, pull = sites[0], sites[1] - sites[0] * self.floor
        others = np.maximum(1 / variance - precision, 1e-6 / variance)
        # Three sds below the floor, a value is held to a hundredth of its sd, which is enough.
        z = np.maximum((height / variance - pull) / np.sqrt(others), -3)
        above, density = special.ndtr(z), np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        mean = z * above + density
        spread = np.minimum(above - mean * (mean - z), 1)
        wanted = others * (1 / spread - 1), np.sqrt(others) * (mean / spread - z)
        precision += DAMPING * (wanted[0] - precision)
        pull += DAMPING * (wanted[1] - pull)
        return np.array([precision, pull + precision * self.floor])
