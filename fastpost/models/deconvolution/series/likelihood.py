"""How far a function is from explaining the data."""

import functools
from dataclasses import dataclass

import numpy as np

from ....checks import Floats
from ....values import Value
from ..maps import LinearMap

# A point this many wall thicknesses above the floor still touches the wall in some draws.
REACH = 6.0


@dataclass(frozen=True, eq=False, repr=False)
class LinearLikelihood(Value, kind="linear_likelihood"):
    """The misfit |W (A f - data)|^2 / 2 + |wall min(f - floor, 0)|^2 / 2.

    W multiplies by `weights`: one over each point's noise level, and zero where it is missing.
    """

    operator: LinearMap
    data: Floats
    weights: Floats
    wall: float = 0.0
    floor: float = 0.0

    def predicted(self, values: Floats) -> Floats:
        return self.operator.apply(values).reshape(self.data.shape)

    def misfit(self, values: Floats) -> tuple[float, Floats]:
        """The misfit and its gradient."""
        residuals = self.predicted(values) - self.data
        weighted, depths = (
            self._precisions * residuals,
            self.wall * np.minimum(values - self.floor, 0),
        )
        misfit = float(np.vdot(residuals, weighted) + np.vdot(depths, depths)) / 2
        return misfit, self.operator.adjoint(weighted) + self.wall * depths

    def curvature(self, direction: Floats, near: Floats) -> Floats:
        """The misfit's Hessian at `near`, times a direction."""
        product = self.operator.adjoint(self._precisions * self.predicted(direction))
        return product + self._stiffness(near) ** 2 * direction

    def probe(self, near: Floats, rng: np.random.Generator) -> Floats:
        """A normal vector whose covariance is the misfit's Hessian at `near`."""
        probe = self.operator.adjoint(self.weights * rng.standard_normal(self.data.shape))
        return probe + self._stiffness(near) * rng.standard_normal(near.shape)

    @functools.cached_property
    def _precisions(self) -> Floats:
        return self.weights**2

    def _stiffness(self, near: Floats) -> Floats:
        """The wall's strength at the points that lie close enough to touch it."""
        return np.where((near - self.floor) * self.wall < REACH, self.wall, 0.0)
