"""What the two ways of solving a linear problem have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ...checks import Array, Floats
from ...noise.model import Noise
from ..base import IndependentModel
from .maps import LinearMap

# Below this share of the data's variation, noise is lost in the rounding of the covariances.
LEAST_NOISE = 1e-6
# An operator is blind to a function's level, or to its shape, if it passes less than this share.
LEAST_GAIN = 1e-2
TYPICAL_DRAWS = 4


class Solution(NamedTuple):
    """The mean on the operator's whole domain, and the data that it predicts.

    The noise's sd is `factor` times that which was assumed. `freedom` is the number of directions
    that the data determine, and `state` is the solver's own.
    """

    mean: Floats
    fitted: Floats
    factor: Floats | float
    freedom: float
    log_evidence: float
    state: Any


@dataclass(frozen=True)
class Solver(ABC):
    """Finds f from y = operator f + noise. NaN in y is missing."""

    operator: LinearMap
    nonnegative: bool
    threads: int | None

    @abstractmethod
    def solve(self, y: Floats, noise: Noise, known: bool, earlier: Solution | None) -> Solution:
        """Unless the noise is `known`, a factor on it is learnt."""

    def with_operator(self, operator: LinearMap) -> Self:
        """The same way of solving, for a similar operator on the same domain."""
        return replace(self, operator=operator)

    @abstractmethod
    def posterior(
        self, y: Floats, noise: Noise, solution: Solution, rho: float
    ) -> tuple[IndependentModel, Floats]:
        """The distribution of what the user is shown, and its mean on the whole domain."""


class Units(NamedTuple):
    """f = offset + unit * a function of order one, which moves the data by `variation`."""

    offset: float
    unit: float
    variation: float

    @classmethod
    def of(cls, y: Floats, flat: Floats, typical: Floats, noise: float) -> "Units":
        """From the observed data, and those of a constant 1 and of some `typical_functions`."""
        gain, offset, least = root_mean_square(typical), 0.0, noise
        if root_mean_square(flat) > LEAST_GAIN * gain:
            size = root_mean_square(flat)
            projection = flat / size / size / flat.size
            offset, shapes = float(projection @ y), typical - np.outer(typical @ projection, flat)
            if root_mean_square(shapes) > LEAST_GAIN**2 * gain:
                gain = root_mean_square(shapes)
            else:  # Only the level is seen, so flat data are no sign of a flat function.
                least, gain = max(noise, root_mean_square(y)), size
        variation = max(root_mean_square(y - offset * flat), least) or 1.0
        return cls(offset, variation / (gain or 1.0), variation)


def typical_functions(shape: tuple[int, ...]) -> Array:
    """Random walks along every axis, of mean square one."""
    walks = np.random.default_rng(0).standard_normal((TYPICAL_DRAWS, *shape))
    for axis in range(1, walks.ndim):
        walks = walks.cumsum(axis)
        walks -= walks.mean(axis, keepdims=True) * (walks.shape[axis] > 1)
    return np.asarray(walks / root_mean_square(walks))


def root_mean_square(values: Floats) -> float:
    largest = abs(values).max()
    return float(largest * np.sqrt(np.mean((values / largest) ** 2))) if largest else 0.0
