"""The standard densities h of the prior families.

A family is a NamedTuple of constants with the methods below. Kernels call them as functions,
`log_density(family, z)`, and numba compiles and caches each kernel once per family.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from .elementary import exp, log, polynomial
from .jit import Floats, inline_method, kernel

# The square of a larger number, or of its reciprocal, nears the end of the floats.
HUGE = 1e140
# Powers stop here, so that sums of log densities stay finite.
LARGEST_LOG = 690.0
# A table of quantiles runs to this many standard deviations, where the normal tail underflows.
TABLE_END = 37.0


class Density(Protocol):
    """A symmetric density that decreases on z > 0."""

    def log_density(self, z: float) -> float:
        """log h(z), normalised."""

    def pull(self, z: float) -> float:
        """-(log h)'(z) for z >= 0. It only locates modes, so a heavy tail's may be rough."""

    def turning_point(self) -> float:
        """The z up to which `pull` rises, and beyond which it falls."""


class StudentDensity(NamedTuple):
    """h(z) is proportional to (1 + z^2 / df)^(-(df + 1) / 2)."""

    df: float
    log_constant: float

    def log_density(self, z: float) -> float:
        ratio = abs(z) * (1 / math.sqrt(self.df))
        huge = ratio > HUGE
        power = -(self.df + 1) if huge else -(self.df + 1) / 2
        return self.log_constant + power * log(ratio if huge else 1 + ratio * ratio)

    def is_rational(self) -> bool:
        return self.df in (1.0, 3.0)

    def rational(self, z: float) -> float:
        base = 1 + z * z * (1 / self.df)
        return math.exp(self.log_constant) / (base if self.df == 1 else base * base)

    def pull(self, z: float) -> float:
        return (self.df + 1) / (self.df / z + z)

    def turning_point(self) -> float:
        return math.sqrt(self.df)


# Below the seam e^t E1(t) comes from the power series of E1(t) + log t, and above it from a
# Gauss-Laguerre rule for the integral of e^-s / (t + s), as a ratio of polynomials in 1 / t.
SEAM = 4.0
E1_SERIES = (
    *(-((-1) ** power) / (power * math.factorial(power)) for power in range(24, 0, -1)),
    -np.euler_gamma,
)


def _laguerre_ratio(order: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Numerator and denominator of t e^t E1(t), highest power of 1 / t first."""
    below = [math.comb(order, power) * math.perm(order, power) for power in range(order + 1)]
    above = [
        sum(below[power - term] * (-1) ** term * math.factorial(term) for term in range(power + 1))
        for power in range(order)
    ]
    return tuple(map(float, above[::-1])), tuple(map(float, below[::-1]))


E1_NUMERATOR, E1_DENOMINATOR = _laguerre_ratio(12)


class HorseshoeDensity(NamedTuple):
    """h(z) = (2 pi^3)^(-1/2) e^t E1(t), with t = z^2 / 2."""

    log_constant: float = -math.log(2 * math.pi**3) / 2

    def log_density(self, z: float) -> float:
        t, log_t = z * z / 2, 2 * log(abs(z)) - math.log(2)
        near = t < SEAM
        inverse = 1 / max(t, SEAM)
        far = polynomial(E1_NUMERATOR, inverse) / polynomial(E1_DENOMINATOR, inverse)
        series = polynomial(E1_SERIES, min(t, SEAM)) - log_t
        return self.log_constant + log(series if near else far) + (t if near else -log_t)

    def pull(self, z: float) -> float:
        return 2 / z * (1 - 1 / (1.2 + z * z / 4))

    def turning_point(self) -> float:
        return 0.0


class PowerDensity(NamedTuple):
    """h(z) is proportional to exp(-|z|^p / p)."""

    p: float
    log_constant: float

    def log_density(self, z: float) -> float:
        power = exp(min(self.p * log(abs(z)), LARGEST_LOG)) if z != 0 else 0.0
        return self.log_constant - power * (1 / self.p)

    def bend(self, rise: float, anchor: float, slope: float, step: float) -> float:
        # Far from zero the terms are vast and nearly cancel, so a short step takes a series.
        p, r = self.p, step / anchor
        series = (p - 1) / 2 * r * (1 + (p - 2) / 3 * r * (1 + (p - 3) / 4 * r))
        short = (abs(r) * max(p, 1) < 1e-3) & (slope > 0)
        return -slope * step * series if short else rise + slope * step

    def pull(self, z: float) -> float:
        at_zero = math.inf if self.p < 1 else 1.0 * (self.p == 1)
        return exp((self.p - 1) * log(z)) if z > 0 else at_zero

    def turning_point(self) -> float:
        return math.inf if self.p > 1 else 0.0


@inline_method
def log_density(family: Density, z: float) -> float:
    return family.log_density(z)


@inline_method
def pull(family: Density, z: float) -> float:
    return family.pull(z)


@inline_method
def turning_point(family: Density) -> float:
    return family.turning_point()


@inline_method
def is_rational(family: Density) -> bool:
    """Whether `rational` gives h, which saves the jump its dearest step, a logarithm."""
    return False


@inline_method
def rational(family: Density, z: float) -> float:
    return math.nan


@inline_method
def bend(family: Density, rise: float, anchor: float, slope: float, step: float) -> float:
    """rise + slope step, where log h rises by `rise` from anchor to anchor + step.

    `slope` is zero or the pull at the anchor, so this is the height of log h above its tangent.
    """
    return rise + slope * step


@kernel
def fill_log_density(family: Density, z: Floats, out: Floats) -> None:
    for i in range(z.size):
        out[i] = log_density(family, z[i])
