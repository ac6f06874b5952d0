"""How far a function is from explaining the data."""

import functools
from dataclasses import dataclass
from typing import cast

import numpy as np

from ...checks import Array, Floats
from ...values import Value
from .maps import LinearMap

# A point this many wall thicknesses above the floor still touches the wall in some draws.
REACH = 6.0


@dataclass(frozen=True, eq=False, repr=False)
class PoissonCounts(Value, kind="poisson_counts"):
    """Poisson counts, whose rates exceed them by `unit` times the residuals.

    Below the rate `least` the variance stays at that, so the likelihood is smooth through zero.
    """

    counts: Floats
    unit: float
    least: float

    def misfit(self, residuals: Floats, seen: Array) -> tuple[float, Floats]:
        """Half the deviance, up to a constant, and its derivatives."""
        excess = self.unit * residuals * seen
        rates = np.maximum(self.counts + excess, self.least)
        held = rates - self.counts
        terms = held - self.counts * np.log(rates / np.maximum(self.counts, 1))
        terms += (excess**2 - held**2) * (rates == self.least) / (2 * self.least)
        return float(terms.sum()), self.unit * excess / rates


@dataclass(frozen=True, eq=False, repr=False)
class LinearLikelihood(Value, kind="linear_likelihood"):
    """The misfit |W (A f - data)|^2 / 2 + |wall min(f - floor, 0)|^2 / 2.

    W multiplies by `weights`: one over each point's noise level, and zero where it is missing.
    With `counts` their deviance replaces the first term, and W only approximates its curvature.
    With a `wall`, the second term holds f above `floor`.
    The misfit applies A to arrays of `dtype`, since single precision is up to twice as fast.
    """

    operator: LinearMap
    data: Floats
    weights: Floats
    wall: Floats | None = None
    floor: float = 0.0
    counts: PoissonCounts | None = None
    dtype: str = "float64"

    def misfit(self, values: Floats) -> tuple[float, Floats]:
        """The misfit and its gradient."""
        residuals = self.operator.apply(values.astype(self.dtype, copy=False)) - self.data
        if self.counts is None:
            weighted = self._precisions * residuals
            misfit = float(np.vdot(residuals, weighted)) / 2
        else:
            misfit, weighted = self.counts.misfit(residuals, self.weights > 0)
        gradient = self.operator.adjoint(weighted.astype(self.dtype, copy=False))
        if self.wall is not None:
            depths = self.wall * np.minimum(values - self.floor, 0)
            misfit += float(np.vdot(depths, depths)) / 2
            gradient = gradient + self.wall * depths
        return misfit, gradient

    def curvature(self, direction: Floats, near: Floats) -> Floats:
        """The misfit's Hessian at `near`, times a direction."""
        product = self.operator.adjoint(self._precisions * self.operator.apply(direction))
        return product if self.wall is None else product + self._stiffness(near) ** 2 * direction

    def probe(self, near: Floats, rng: np.random.Generator) -> Floats:
        """A normal vector whose covariance is the misfit's Hessian at `near`."""
        probe = self.operator.adjoint(self.weights * rng.standard_normal(self.data.shape))
        if self.wall is not None:
            probe += self._stiffness(near) * rng.standard_normal(near.shape)
        return probe

    @functools.cached_property
    def _precisions(self) -> Floats:
        return self.weights**2

    def _stiffness(self, near: Floats) -> Floats:
        """The wall's strength at the points that lie close enough to touch it."""
        wall = cast(Floats, self.wall)
        return np.where((near - self.floor) * wall < REACH, wall, 0.0)
