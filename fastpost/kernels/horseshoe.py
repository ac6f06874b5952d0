"""The horseshoe's mixing variance, given the coefficient."""

import math

import numpy as np

from .jit import Floats, inline, kernel


@inline
def _precision(rate: float, rng: np.random.Generator) -> float:
    """A draw from the density proportional to exp(-rate p) / (1 + p), by rejection.

    The envelope drops the first factor below the knee, and holds the second fixed above it.
    """
    knee = max(1 / rate - 1, 0.0)
    head, tail = math.log1p(knee), math.exp(-rate * knee) / (rate * (1 + knee))
    while True:
        if rng.random() * (head + tail) < head:
            precision = math.expm1(head * rng.random())
            chance = math.exp(-rate * precision)
        else:
            precision = knee + rng.standard_exponential() / rate
            chance = (1 + knee) / (1 + precision)
        if rng.random() < chance:
            return precision


@kernel
def draw_mixing_variances(z: Floats, rng: np.random.Generator, variances: Floats) -> None:
    for j in range(len(z)):
        variances[j] = 1 / _precision(z[j] * z[j] / 2, rng)
