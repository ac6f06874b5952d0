"""SplitMix64, whose n-th output is a function of a key and n alone.

So a stream needs no stored state, belongs to a coordinate and not to a thread, and vectorises.
"""

import numpy as np

from .jit import inline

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
