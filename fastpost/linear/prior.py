"""Independent wavelet coefficients, with a scale for each band that the data choose."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..families import Cauchy, Family, Student
from ..values import Value
from .pyramid import Pyramid

# The guide of a family with light tails has this many degrees of freedom.
LIGHT_TAILS = 30.0
# The smooth band's log scale is this many times less certain than a step between levels.
ROOT_SPREAD = 2.0


@dataclass(frozen=True, eq=False, repr=False)
class BandPrior(Value):
    """c_j = s_b z_j for coefficient j of band b, with z_j from `family`.

    log s_b - centres[b] is a normal random walk from coarse bands to fine ones, with steps of
    sd `spread`. So bands that the data cannot see continue the decay of those that they can.
    """

    pyramid: Pyramid
    family: Family
    centres: Floats
    spread: float

    @functools.cached_property
    def precision(self) -> Floats:
        """The inverse covariance of the log scales."""
        steps = np.eye(len(self.centres))
        steps[np.arange(1, len(steps)), self.pyramid.parents] = -1
        steps[0, 0] = 1 / ROOT_SPREAD
        return steps.T @ steps / self.spread**2

    @functools.cached_property
    def guide(self) -> Student:
        """The Student law that is most like the family, and equals it where it can."""
        tails = self.family.tail_index
        return Student(tails if math.isfinite(tails) else LIGHT_TAILS)

    @functools.cached_property
    def guide_is_exact(self) -> bool:
        return isinstance(self.family, Student | Cauchy)

    def mixing_variances(self, z: Floats, rng: np.random.Generator) -> Floats:
        """A draw of u given z, where z is N(0, u) and follows the guide."""
        return (self.guide.df + z * z) / rng.chisquare(self.guide.df + 1, len(z))
