"""Counting points into fine bins at the speed of memory, and thinning a distribution function.

A point's bin is the leading bits of the float +-(1 + |x - centre| / scale), so bins are equal near
the centre and widen in proportion further out. No point is out of range, and the pages of the
table that no point reaches are never touched.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..elementary import bits_of_float
from ..jit import Array, Floats, inline, kernel
from ..memory import LINE, prefetch_to_read

# Each octave has 2^FINE_BITS bins, and a float has 2^12 signs and exponents.
FINE_BITS = 12
BINS, SHIFT = 1 << (12 + FINE_BITS), 52 - FINE_BITS
# The first bins on the right and on the left of the centre. Both sides count outwards.
RIGHT = 1023 << FINE_BITS
LEFT = RIGHT + BINS // 2
# Bins are found for this many points in one vector loop, and then counted one by one.
BATCH, LOOK_AHEAD = 128, 1024
LONGEST_STEP = 0.6


@inline
def bin_of(offset: float, inverse_scale: float) -> np.uint64:
    stretched = math.copysign(1 + abs(offset) * inverse_scale, offset)
    return np.uint64(bits_of_float(stretched)) >> np.uint64(SHIFT)


@kernel
def find_bins(values: Floats, centre: float, scale: float, bins: NDArray[np.int64]) -> None:
    for i in range(values.size):
        bins[i] = bin_of(values[i] - centre, 1 / scale)


@inline
def bin_batch(
    values: Array, first: int, size: int, centre: float, scale: float, work: tuple[Array, ...]
) -> None:
    """Find some values' bins. Each lane keeps its own extremes, which vectorises and skips NaN."""
    bins, least, greatest = work
    for i in range(size):
        value = np.float64(values[np.uint64(first + i)])
        bins[i] = bin_of(value - centre, 1 / scale)
        least[i] = value if value < least[i] else least[i]
        greatest[i] = value if value > greatest[i] else greatest[i]


@kernel
def tally(
    values: Array, centre: float, scale: float, counts: NDArray[np.uint32], ties: Floats
) -> tuple[float, float]:
    """Add each value to its bin in `counts[0]`, and return the least and the greatest.

    Unless `ties` is empty, it remembers the first value in each bin, and copies of that value are
    counted in `counts[1]` instead. That count starts from 1, to show that the bin is claimed.
    """
    bins = np.empty(BATCH, np.uint32)
    least, greatest = np.full(BATCH, math.inf), np.full(BATCH, -math.inf)
    plain = values.size // BATCH * BATCH if ties.size == 0 else 0
    for first in range(0, plain, BATCH):
        bin_batch(values, first, BATCH, centre, scale, (bins, least, greatest))
        for line in range(0, BATCH, LINE):
            # Counting leaves the memory bus idle, so later values are fetched meanwhile.
            prefetch_to_read(values, first + line + LOOK_AHEAD)
            for i in range(LINE):
                counts[0, bins[np.uint64(line + i)]] += np.uint32(1)
    for first in range(plain, values.size, BATCH):
        size = min(BATCH, values.size - first)
        bin_batch(values, first, size, centre, scale, (bins, least, greatest))
        for i in range(size):
            value, place = values[np.uint64(first + i)], bins[i]
            if ties.size and counts[1, place] == 0:
                ties[place], counts[1, place] = value, 1
            counts[np.uint32(ties.size > 0 and ties[place] == value), place] += np.uint32(1)
    for i in range(BATCH):
        least[0], greatest[0] = min(least[0], least[i]), max(greatest[0], greatest[i])
    return least[0], greatest[0]


def inner_edges(bins: NDArray[np.int64]) -> Floats:
    """The ends of bins that face the centre, in scales from it: the inverse of `bin_of`."""
    stretched = (bins << SHIFT).view(np.float64)
    return np.asarray(stretched - np.sign(stretched))


@kernel
def mark_needed(
    knots: Floats, below: Floats, upto: Floats, unit: float, most: float, needed: NDArray[np.bool_]
) -> None:
    """Mark the knots that a distribution function needs, to within its sampling error.

    A stretch is halved until it weighs at most `most`, and strays from a straight line by less
    than the root of its number of points, each of weight `unit`, or by a thousandth of its weight.
    No step may be most of its length, or a few points would be smeared across a gap.
    """
    pending = np.empty(64, np.int64)
    left, depth = 0, 1
    pending[0], needed[0] = knots.size - 1, True
    while depth:
        right = pending[depth - 1]
        base = (below[left] + upto[left]) / 2
        weight = (below[right] + upto[right]) / 2 - base
        length = knots[right] - knots[left]
        slope = weight / length
        tolerance = max(math.sqrt(weight * unit), weight / 1000)
        straight = weight <= most and upto[left] - base <= tolerance
        for i in range(left + 1, right + 1):
            line = base + slope * (knots[i] - knots[left])
            straight = straight and upto[i] - tolerance <= line <= below[i] + tolerance
            straight = straight and knots[i] - knots[i - 1] < LONGEST_STEP * length
            if not straight:
                break
        if straight or right == left + 1:
            left, depth, needed[right] = right, depth - 1, True
        else:
            pending[depth] = (left + right) // 2
            depth += 1
