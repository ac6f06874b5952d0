"""SplitMix64, whose n-th output is a function of a key and n alone.

So a stream needs no stored state, belongs to a coordinate and not to a thread, and vectorises.
"""

import math

import numpy as np

from .elementary import ONE_BITS, bits_of_float, float_from_bits, log
from .jit import Floats, helper, inline
from .quantiles import cauchy_quantile

INCREMENT = np.uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@inline
def random_bits(key: np.uint64, position: int) -> np.uint64:
    """The 64 bits at a position, counted from zero, of the stream seeded with `key`."""
    bits = key + np.uint64(position + 1) * INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))


@inline
def bit_field(bits: np.uint64, lowest: int, length: int) -> np.int32:
    """At most 31 adjacent bits, as a number."""
    return np.int32((bits >> np.uint64(lowest)) & np.uint64((1 << length) - 1))


@inline
def uniform(bits: np.uint64, lowest: int, length: int) -> float:
    """Those bits as the midpoint of one of 2^length equal cells of (0, 1)."""
    return float((bit_field(bits, lowest, length) + 0.5) * (1 / (1 << length)))


@inline
def _fine_uniform(key: np.uint64, position: int) -> float:
    """The midpoint of one of 2^52 equal cells of (0, 1)."""
    mantissa = np.int64(random_bits(key, position) >> np.uint64(12))
    return float(float_from_bits(mantissa | ONE_BITS) - (1 - 2.0**-53))


@helper
def fill_uniform(rng: np.random.Generator, out: Floats) -> None:
    """From a stream that `rng` seeds, which is several times faster than `rng` itself."""
    key = np.uint64(bits_of_float(rng.random()))
    for i in range(out.size):
        out[i] = _fine_uniform(key, i)


@helper
def fill_normal(rng: np.random.Generator, out: Floats) -> None:
    """The same for standard normals, by Box and Muller's method with a half-angle's tangent."""
    key, half = np.uint64(bits_of_float(rng.random())), out.size // 2
    cosines, sines = out[:half], out[half:]
    for i in range(half):
        cosines[i] = math.sqrt(-2 * log(_fine_uniform(key, i)))
    for i in range(half):
        tangent = cauchy_quantile(_fine_uniform(key, half + i))
        unit = cosines[i] / (1 + tangent * tangent)
        cosines[i], sines[i] = unit * (1 - tangent * tangent), unit * 2 * tangent
    if out.size % 2:
        sines[half] = rng.standard_normal()
