"""How far a series is from explaining the data."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ....checks import Floats
from ....values import Value
from ..maps import LinearMap


@dataclass(frozen=True, eq=False, repr=False)
class LinearLikelihood(Value, kind="linear_likelihood"):
    """The misfit |W (A f - data)|^2 / 2 of the function f = max(series, floor).

    W multiplies by `weights`: one over each point's noise level, and zero where it is missing.
    """

    operator: LinearMap
    data: Floats
    weights: Floats
    floor: float = -math.inf

    def predicted(self, function: Floats) -> Floats:
        return self.operator.apply(function).reshape(self.data.shape)

    def misfit(self, series: Floats) -> tuple[float, Floats]:
        """The misfit and its gradient."""
        scores = self.weights * (self.predicted(np.maximum(series, self.floor)) - self.data)
        gradient = self.operator.adjoint(self.weights * scores) * (series > self.floor)
        return float(np.vdot(scores, scores)) / 2, gradient

    def curvature(self, direction: Floats, above: Floats) -> Floats:
        """The misfit's mean Hessian times a direction, given each value's chance to count."""
        product = above * self.operator.adjoint(self.weights**2 * self.predicted(above * direction))
        return product + self._flicker(above) * direction

    def probe(self, above: Floats, rng: np.random.Generator) -> Floats:
        """A normal vector whose covariance is that Hessian."""
        probe = above * self.operator.adjoint(self.weights * rng.standard_normal(self.data.shape))
        return probe + np.sqrt(self._flicker(above)) * rng.standard_normal(above.shape)

    def _flicker(self, above: Floats) -> Floats:
        """A value that is only sometimes above the floor cannot cancel its neighbours."""
        return above * (1 - above) * self._diagonal

    @functools.cached_property
    def _diagonal(self) -> Floats:
        power, local = self.operator.information(self.weights**2)
        return np.asarray(power.mean() * local)
