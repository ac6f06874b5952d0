"""A short signal's posterior, by exact linear algebra, with the prior's variances learnt.

The data amount to g = f + noise of covariance D, where D inverts the Galerkin matrix A' W A. Under
the prior covariance C = sum of v_j C_j, the posterior mean is C q, with q = (C + D)^-1 g.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...checks import Floats
from ...parallel import stop_if_asked
from . import dense
from .components import Components, Edges, components_of
from .positivity import revised_sites
from .variances import VAGUENESS, Usage

# The steps from a cold start and from an earlier fit. More are made while the noise level moves.
STEPS, WARM_STEPS, MOST_STEPS = 12, 5, 60
NOISE_FALL, NOISE_SETTLED = 0.7, 0.03
# The level and the slope have this variance, in units of the signal's.
TREND_VARIANCE = 4.0
# Directions that the operator erases are vague, as far as double precision allows.
LEAST_CONDITION = 1e-13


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
    """For a noise factor: g, D over a `scale`, and the log evidence's terms that lack C."""

    values: Floats
    covariance: Floats
    factor: float
    misfit: float
    log_determinant: float
    scale: float = 1.0


class _Solved(NamedTuple):
    """C, the Cholesky factor of C + D, q, and the mean."""

    prior: Floats
    root: Floats
    q: Floats
    mean: Floats
    log_evidence: float


@dataclass
class Galerkin:
    """data = matrix f + white noise, for an f of order one. The matrix is dense or sparse.

    The noise's sd is learnt unless `least_factor` is None. f may have a `floor`.
    """

    matrix: Any
    data: Floats
    least_factor: float | None
    floor: float | None = None
    edges: Edges = "any"

    def __post_init__(self) -> None:
        gram = self.matrix.T @ self.matrix
        self.gram = gram if isinstance(gram, np.ndarray) else gram.toarray()
        self.rows, self.size = self.matrix.shape
        self.components: Components = components_of(self.size, self.edges)
        line = np.linspace(-1, 1, self.size)
        self.trend = TREND_VARIANCE * (1 + np.outer(line, line))

    def fit(self, earlier: Learnt | None = None) -> Fitted:
        parts = self.components
        fresh = Learnt(parts.first_variances, 1.0, np.zeros((2, self.size)))
        variances, factor, sites = earlier or fresh
        base = self._observed(factor, sites)
        if earlier is None and self.least_factor is not None:
            base = self._at_least_squares_noise(base)
            factor = base.factor
        live, steps = variances, STEPS * (1 if self.floor is None else 2)
        for step in range(0 if earlier is None else STEPS - WARM_STEPS, MOST_STEPS):
            stop_if_asked()
            if self.floor is not None or not 1 / 4 < factor / base.factor < 4:
                base = self._observed(factor, sites)
            observed = self._rescaled(base, factor)
            solved = self._solved(live, observed)
            if self.floor is not None:
                spread = dense.reduced_variances(solved.prior, solved.root)
                sites = revised_sites(sites, solved.mean, spread, self.floor)
            traces = np.maximum(parts.traces(dense.inverse(solved.root)), np.finfo(float).tiny)
            usage = Usage(parts, live, parts.energies(solved.q), traces)
            freedom = min(usage.shares.sum() + 2, self.size)
            if self.least_factor is not None and step:
                found = self._noise(solved.mean, freedom)
                factor = max(found, NOISE_FALL * factor, self.least_factor)
            if step >= steps and abs(math.log(factor / observed.factor)) < NOISE_SETTLED:
                break
            variances, live = usage.revised(variances, solved.mean, step)
        mean, towards_walk = self._with_a_walk(usage, solved, observed)
        jumps = live[parts.sharp_edges] * solved.q[::-1].cumsum()[::-1]
        return Fitted(
            mean,
            Learnt(live, factor, sites),
            freedom,
            solved.log_evidence + usage.log_prior(),
            usage.undetected(max(freedom - 2, 0)) + towards_walk,
            np.array([jumps, usage.shares[parts.sharp_edges]]),
            float(usage.shares[parts.edges].sum()),
        )

    def posterior(self, fitted: Fitted, tempering: float) -> tuple[Floats, Floats]:
        """The mean, and a root of the covariance, with the noise's sd times `tempering`.

        The sites have then done their work, so both still take in values below the floor.
        """
        variances, factor, sites = fitted.learnt
        observed = self._observed(factor * tempering, 0 * sites)
        solved = self._solved(variances + fitted.undetected, observed)
        mean = fitted.mean if self.floor is None and tempering == 1 else solved.mean
        return mean, dense.reduced_root(solved.prior, solved.root)

    def _with_a_walk(
        self, usage: Usage, solved: _Solved, observed: _Observed
    ) -> tuple[Floats, Floats]:
        """The mean, and the change in the variances, when a random walk is weighed as a rival.

        Smooth components can mimic one as far as the operator passes it, but they then stop short.
        They have fitted about one height for each e-fold of frequency, which costs them a nat.
        """
        parts = self.components
        smooth, freedom = usage.variances * parts.smooth, usage.shares[parts.smooth].sum() + 1e-9
        steps = np.diff(dense.product(parts.covariance(smooth), solved.q))
        change = steps @ steps / freedom * parts.sharp_edges - smooth
        walk = self._solved(usage.variances + change, observed)
        chance = special.expit(walk.log_evidence - solved.log_evidence + math.log1p(freedom))
        return solved.mean + chance * (walk.mean - solved.mean), chance * change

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

    def _rescaled(self, observed: _Observed, factor: float) -> _Observed:
        """For another factor on the noise. It scales the vague term too, so it must be near."""
        ratio = factor / observed.factor
        return _Observed(
            observed.values,
            observed.covariance,
            factor,
            observed.misfit / ratio**2,
            observed.log_determinant + (self.rows - self.size) * math.log(ratio),
            observed.scale * ratio**2,
        )

    def _at_least_squares_noise(self, observed: _Observed) -> _Observed:
        """Data that no f could explain give the noise level at once, whatever the prior."""
        inverse = observed.covariance
        rank = 2 * np.vdot(inverse, self.gram) - inverse.diagonal() @ self.gram.diagonal()
        if self.rows - rank < 8:  # An sd from fewer is off by more than a quarter.
            return observed
        factor = max(self._noise(observed.values, rank), self.least_factor or 0)
        if 1 / 4 < factor < 4:
            return self._rescaled(observed, factor)
        return self._observed(factor, np.zeros((2, self.size)))

    def _noise(self, f: Floats, freedom: float) -> float:
        """Where f could explain everything, it stays at the level that could just go unnoticed."""
        spare = max(self.rows - freedom, 1e-3)
        spare = max(spare - freedom / spare, spare / 4)
        return math.sqrt(np.sum((self.data - self.matrix @ f) ** 2) / spare)

    def _solved(self, variances: Floats, observed: _Observed) -> _Solved:
        prior = self.components.covariance(variances)
        prior += self.trend
        total = observed.covariance * observed.scale
        total += prior
        root = dense.cholesky(total)
        q = dense.solved(root, observed.values)
        logs = observed.log_determinant + np.log(root.diagonal()).sum()
        log_evidence = float(-(observed.misfit + observed.values @ q) / 2 - logs)
        return _Solved(prior, root, q, dense.product(prior, q), log_evidence)
