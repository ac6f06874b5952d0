"""One coefficient of y = gain f + N(0, 1), and how it travels when the gain moves.

With f held still, a small noise pins the gain, which is why the paper's Gibbs sampler freezes.
A Gaussian f is integrated out instead. Any other f either stays or follows, so that gain * f
stays. A coin decides which: it follows with odds |gain|^2 (|f|^2 + scale^2).

A sine and cosine pair travels as one complex number, with their scales as its two parts.
"""

import math
from typing import Any

from numpy.random import Generator

from ..elementary import log
from ..families import Density, log_density
from ..jit import inline
from .moves import refresh

# A float, or a complex number for a pair.
Number = Any
# Theta waits this many sweeps for an f that is not integrated out to find the data.
SETTLING_SWEEPS = 5


@inline
def squared(value: Number) -> float:
    return float(value.real * value.real + value.imag * value.imag)


@inline
def log_marginal(y: float, spread: float) -> float:
    """The log density of y when gain * f is Gaussian with sd `spread`."""
    variance = 1 + spread * spread
    return -0.5 * (log(variance) + y * y / variance) if variance < math.inf else -math.inf


@inline
def choose_to_follow(gain: Number, f: Number, scale: Number, rng: Generator) -> bool:
    odds = squared(gain * f) + squared(gain * scale)
    return rng.random() * (1 + odds) < odds


@inline
def log_staying(y: Number, gain: Number, f: Number, scale: Number) -> float:
    """The terms that depend on the gain, for an f that stays: its likelihood and its coin's."""
    return -0.5 * squared(y - gain * f) - log(1 + squared(gain * f) + squared(gain * scale))


@inline
def log_following(family: Density, gain: Number, f: Number, scale: Number) -> float:
    """The same for an f that has followed the gain: its prior, Jacobian and coin's."""
    odds = squared(gain * f) + squared(gain * scale)
    if not 0 < odds < math.inf:
        return -math.inf
    log_gain = log(abs(gain))
    height = log_density(family, f.real / scale.real) - log_gain + log(odds / (1 + odds))
    if scale.imag > 0:
        height += log_density(family, f.imag / scale.imag) - log_gain
    return height


@inline
def draw_coefficient(
    family: Density, gaussian: bool, scale: float, y: float, gain: float, f: float, rng: Generator
) -> tuple[float, float]:
    """The next f given the gain and, under a Gaussian prior, its conditional mean."""
    if not gaussian:
        return refresh(family, scale, y, gain, f, rng), math.nan
    mean, sd = conditional_law(scale, y, gain)
    return mean + sd * rng.standard_normal(), mean


@inline
def conditional_law(scale: float, y: float, gain: float) -> tuple[float, float]:
    """The mean and sd of f under a Gaussian prior, equation (6.4)."""
    spread = gain * scale
    shrinkage = 1 / (1 + spread * spread)
    return scale * y * spread * shrinkage, scale * math.sqrt(shrinkage)
