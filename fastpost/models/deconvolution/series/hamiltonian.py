"""Hamiltonian moves of all the wavelet coefficients and their scales, in one basis.

Each move first draws auxiliary variables: every coefficient's mixing variance u, given which its
prior is normal, and a reference r near each log scale. They fix the prior variances
v = u exp(2 r), and with them a mass matrix close to the posterior precision.

The position is (x, offset), where log s = r + offset and c = x exp(share * offset). The share
1 / (1 + v * curvature) is 0 where the data fix a coefficient and 1 where only the prior does,
so that neither kind of coefficient holds the scale back.

A family whose u cannot be drawn borrows that of a similar one, and the energy makes up the
difference.
"""

import math
from dataclasses import dataclass

import numpy as np

from ....checks import Floats
from ....families import Family
from ....kernels.deconvolution.hamiltonian import add_excess, gather_gradient, stretch
from ....parallel import stop_if_asked
from .likelihood import LinearLikelihood
from .metric import Curvature, Metric
from .prior import BandPrior
from .pyramid import GridBasis

# The cusp of a smaller power of `PExponential` stalls the moves.
LEAST_POWER = 0.8
# The three-stage integrator of Blanes, Casas and Sanz-Serna (2014), as fractions of a step.
# For the same work its energy error is far below leapfrog's, which matters in high dimensions.
OUTER_KICK, OUTER_DRIFT = 0.11888010966548, 0.29619504261126
STAGES = (
    (OUTER_KICK, OUTER_DRIFT, 0.0),
    (0.5 - OUTER_KICK, 1 - 2 * OUTER_DRIFT, 0.0),
    (0.5 - OUTER_KICK, OUTER_DRIFT, OUTER_KICK),
)


@dataclass(frozen=True)
class BasisPosterior:
    """The posterior in one basis."""

    likelihood: LinearLikelihood
    prior: BandPrior
    family: Family
    basis: GridBasis
    curvature: Curvature
    slab: Floats
    """The precision of a normal factor that trims each coefficient's tails."""
    reach: Floats
    """The sd of each band's reference about its log scale, which bounds one move."""

    def inverse_scales(self, log_scales: Floats) -> Floats:
        """One over each coefficient's prior scale."""
        return np.exp(-log_scales).take(self.prior.pyramid.bands)


@dataclass(frozen=True)
class PhasePoint:
    """A state, with the potential energy and its gradient there."""

    coefficients: Floats
    log_scales: Floats
    values: Floats
    energy: float
    gradient: Floats


class Potential:
    """The energy misfit - log prior, given fresh auxiliary variables."""

    def __init__(
        self,
        target: BasisPosterior,
        coefficients: Floats,
        log_scales: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.target = target
        prior, pyramid = target.prior, target.prior.pyramid
        self.bands = pyramid.bands
        self.stand_in = target.family.scale_mixture
        mixing = self.stand_in.mixing_variances(
            coefficients * target.inverse_scales(log_scales), rng
        )
        offsets = target.reach * rng.standard_normal(len(log_scales))
        self.references = log_scales - offsets
        self.inverse_mixing = 1 / mixing
        precisions = self.inverse_mixing * target.inverse_scales(self.references) ** 2
        self.shares = precisions / (precisions + target.slab + target.curvature.diagonal)
        precisions += target.slab
        self.unshared = pyramid.sums(1 - self.shares)
        information = pyramid.sums((1 - self.shares) * (2 - self.shares))
        information += prior.precision.diagonal() + target.reach**-2
        self.metric = Metric(target.curvature, np.concatenate([precisions, information]))
        self.position = np.concatenate([coefficients / self._factors(offsets), offsets])

    def at(self, position: Floats) -> PhasePoint:
        target = self.target
        prior, basis = target.prior, target.basis
        offsets = position[len(self.bands) :]
        factors = self._factors(offsets)
        coefficients = position[: len(self.bands)] * factors
        values = basis.synthesise(coefficients)
        misfit, slopes = target.likelihood.misfit(values)
        misfit_slopes = basis.analyse(slopes)
        restraints = target.slab * coefficients
        misfit_slopes += restraints

        log_scales = self.references + offsets
        inverse_scales = target.inverse_scales(log_scales)
        z = coefficients * inverse_scales
        prior_slopes = z * self.inverse_mixing
        energy = misfit + (prior_slopes @ z + restraints @ coefficients) / 2
        if target.family is not self.stand_in:
            energy += add_excess(target.family.kernel, self.stand_in.kernel, z, prior_slopes)

        departures = log_scales - prior.centres
        walk, tether = prior.precision @ departures, offsets / target.reach**2
        energy += walk @ departures / 2 + (tether / 2 + self.unshared) @ offsets
        gradient = np.empty_like(position)
        gradient[len(self.bands) :] = walk + tether + self.unshared
        gather_gradient(
            coefficients,
            misfit_slopes,
            prior_slopes,
            inverse_scales,
            self.bands,
            self.shares,
            factors,
            gradient,
        )
        return PhasePoint(coefficients, log_scales, values, float(energy), gradient)

    def _factors(self, offsets: Floats) -> Floats:
        factors = np.empty(len(self.bands))
        stretch(offsets, self.bands, self.shares, factors)
        return factors


def trajectory(
    potential: Potential, step: float, steps: int, rng: np.random.Generator
) -> tuple[PhasePoint, PhasePoint, float]:
    """The start and end of one trajectory, and the probability with which to accept the end."""
    metric, position = potential.metric, potential.position
    start = end = potential.at(position)
    momentum = metric.momentum(rng)
    before = start.energy + momentum @ metric.solve(momentum) / 2
    # A step that is too long may overflow, and is then refused.
    with np.errstate(all="ignore"):
        for kick, drift, last_kick in STAGES * steps:
            stop_if_asked()
            momentum -= kick * step * end.gradient
            position = position + drift * step * metric.solve(momentum)
            end = potential.at(position)
            if last_kick:
                momentum -= last_kick * step * end.gradient
        gain = float(before - end.energy - momentum @ metric.solve(momentum) / 2)
    return start, end, math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
