"""The nested spaces V_j, and the levels that Trabs' theorems choose among them.

A level j has a space V_j of the first `size` coefficients, and a resolution:

| basis           | size           | resolution |
|-----------------|----------------|------------|
| "wavelet"       | 2^((j + 1) d)  | 2^j        |
| "trigonometric" | (2 j + 1)^d    | j          |
| "sine"          | j^d            | j          |
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats, choice, count, fraction, positive


class Level(NamedTuple):
    """A level J, and the number of coefficients up to it: `InverseModel`'s `size`."""

    level: int
    size: int


class Spaces(NamedTuple):
    """The spaces V_j of one basis."""

    basis: str
    dimension: int

    def size(self, level: int) -> int:
        if self.basis == "wavelet":
            return 1 << (level + 1) * self.dimension
        return int((2 * level + 1 if self.basis == "trigonometric" else level) ** self.dimension)

    def resolution(self, levels: Array) -> Floats:
        return np.asarray(2.0**levels if self.basis == "wavelet" else 1.0 * levels)

    def level_below(self, resolution: float) -> Level:
        """The last level, if any beyond the first, whose resolution is at most this."""
        exact = math.log2(resolution) if self.basis == "wavelet" else resolution
        level = max(math.floor(exact * (1 + 1e-12)), 1)
        return Level(level, self.size(level))


def checked_spaces(basis: str, dimension: int) -> Spaces:
    basis = choice("basis", basis, ("wavelet", "trigonometric", "sine"))
    return Spaces(basis, count("dimension", dimension))


def mild_level(
    noise: float,
    smoothness: float,
    ill_posedness: float,
    *,
    basis: str = "wavelet",
    dimension: int = 1,
) -> Level:
    """Theorem 10's level: resolution (eps log(1 / eps))^(-2 / (2 s + 2 t + d)), rounded down."""
    spaces, noise = checked_spaces(basis, dimension), fraction("noise", noise)
    power = positive("smoothness", smoothness) + spaces.dimension / 2
    power += positive("ill_posedness", ill_posedness, or_zero=True)
    return spaces.level_below((-noise * math.log(noise)) ** (-1 / power))


def severe_level(
    noise: float,
    theta_noise: float,
    rate: float,
    ill_posedness: float,
    *,
    basis: str = "wavelet",
    dimension: int = 1,
) -> Level:
    """Theorem 12's level: resolution (-log(max(eps, delta)) / (2 r))^(1 / t), rounded down.

    It is for singular values exp(-r resolution^t), with r the `rate` and t the `ill_posedness`.
    """
    worst = max(fraction("noise", noise), positive("theta_noise", theta_noise, or_zero=True))
    base = -math.log(fraction("theta_noise", worst)) / (2 * positive("rate", rate))
    resolution = base ** (1 / positive("ill_posedness", ill_posedness))
    return checked_spaces(basis, dimension).level_below(resolution)
