"""How far a function is from explaining the data."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from ..checks import Floats
from ..values import Value
from .maps import LinearMap, filtered

# A point this many wall thicknesses above the floor still touches the wall in some draws.
REACH = 6.0


@dataclass(frozen=True, eq=False, repr=False)
class LinearLikelihood(Value):
    """The misfit |H W (A f - data)|^2 / 2 + |wall min(f - floor, 0)|^2 / 2.

    W multiplies by `weights`: one over each point's noise level, and zero where it is missing.
    H is the filter whose real FFT is `whitener`, for noise that is correlated. With a `wall`,
    the second term holds f above `floor`. The misfit applies A to arrays of `dtype`.
    """

    operator: LinearMap
    data: Floats
    weights: Floats
    whitener: Floats | None = None
    wall: Floats | None = None
    floor: float = 0.0
    dtype: str = "float64"

    def misfit(self, values: Floats) -> tuple[float, Floats]:
        """The misfit and its gradient."""
        residuals = self.operator.apply(values.astype(self.dtype, copy=False)) - self.data
        weighted = self._precision_times(residuals)
        misfit = np.vdot(residuals, weighted) / 2
        gradient = self.operator.adjoint(weighted.astype(self.dtype, copy=False))
        if self.wall is not None:
            depths = self.wall * np.minimum(values - self.floor, 0)
            misfit += np.vdot(depths, depths) / 2
            gradient = gradient + self.wall * depths
        return float(misfit), gradient

    def curvature(self, direction: Floats, near: Floats) -> Floats:
        """The misfit's Hessian at `near`, times a direction."""
        product = self.operator.adjoint(self._precision_times(self.operator.apply(direction)))
        return product if self.wall is None else product + self._stiffness(near) ** 2 * direction

    def probe(self, near: Floats, rng: np.random.Generator) -> Floats:
        """A normal vector whose covariance is the misfit's Hessian at `near`."""
        noise = rng.standard_normal(self.data.shape)
        if self.whitener is not None:
            noise = filtered(noise, self.whitener, noise.shape)
        probe = self.operator.adjoint(self.weights * noise)
        if self.wall is not None:
            probe += self._stiffness(near) * rng.standard_normal(near.shape)
        return probe

    def _precision_times(self, residuals: Floats) -> Floats:
        scaled = self.weights * residuals
        if self.whitener is not None:
            scaled = filtered(scaled, self.whitener**2, scaled.shape)
        scaled *= self.weights
        return scaled

    def _stiffness(self, near: Floats) -> Floats:
        """The wall's strength at the points that lie close enough to touch it."""
        wall = cast(Floats, self.wall)
        return np.where((near - self.floor) * wall < REACH, wall, 0.0)
