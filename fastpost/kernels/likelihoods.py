"""The log likelihood of one observation y, as a function of the curve's value f at its cell.

Like a family, a likelihood is a NamedTuple of constants, and kernels are compiled once for each.
"""

from typing import NamedTuple, Protocol

from .elementary import exp, log
from .jit import inline_method

Expansion = tuple[float, float, float]


class Observation(Protocol):
    """The law of y given f and a known `parameter` of its cell, such as an exposure."""

    def expand(self, y: float, parameter: float, f: float) -> Expansion:
        """The log likelihood up to a constant, its slope in f, and the information about f.

        The last two only guide proposals. The information is a curvature that is never negative.
        """


class PoissonCount(NamedTuple):
    def expand(self, y: float, exposure: float, f: float) -> Expansion:
        mean = exposure * exp(f)
        return y * f - mean, y - mean, mean


class BinomialCount(NamedTuple):
    def expand(self, y: float, trials: float, f: float) -> Expansion:
        # In terms of the rarer outcome, so that nothing overflows or cancels.
        odds, rare = exp(-abs(f)), trials - y if f > 0 else y
        chance = odds / (1 + odds)
        excess = rare - trials * chance
        value = -rare * abs(f) - trials * log(1 + odds)
        return value, -excess if f > 0 else excess, trials * chance * (1 - chance)


class StudentNoise(NamedTuple):
    df: float

    def expand(self, y: float, scale: float, f: float) -> Expansion:
        spread = self.df * scale * scale + (y - f) ** 2
        weight = (self.df + 1) / spread
        # This curvature averages to Fisher's information, and vanishes at an outlier.
        information = weight * (self.df + 1) / (self.df + 3)
        return -(self.df + 1) / 2 * log(spread), weight * (y - f), information


@inline_method
def expand(likelihood: Observation, y: float, parameter: float, f: float) -> Expansion:
    return likelihood.expand(y, parameter, f)
