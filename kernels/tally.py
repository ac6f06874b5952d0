"""Counting points into fine bins at the speed of memory, and thinning a distribution function.

A point's bin is read off the bits of the float 1 + |x - centre| / scale, so bins are equal near
the centre and widen in proportion further out. No finite point is out of range.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from .elementary import bits_of_float, float_from_bits
from .jit import Array, Floats, inline, kernel

# The first octaves have 2^FINE_BITS bins each, and the others 2^COARSE_BITS.
FINE_BITS, COARSE_BITS, FINE_OCTAVES = 12, 4, 12
FINE_BINS = FINE_OCTAVES << FINE_BITS
SIDE_BINS = FINE_BINS + ((1025 - FINE_OCTAVES) << COARSE_BITS)
MISSING = 2 * SIDE_BINS
ONE_BITS = 1023 << 52
MAGNITUDE_BITS = (1 << 63) - 1
# Bins are found for this many points in one vector loop, and then counted while still in cache.
BATCH = 512


@intrinsic
def prefetch(context: Any, address: Any) -> Any:
    """Start loading the cache line at an address, which need not be valid."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        for_reading_keep_data = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(function, [pointer, *for_reading_keep_data])

    return types.void(types.uintp), generate


@inline
def bin_of(offset: float) -> int:
    """The bin of a point that is `offset` scales from the centre."""
    fine = (bits_of_float(1 + abs(offset)) - ONE_BITS) >> (52 - FINE_BITS)
    steps = min(fine, FINE_BINS + ((fine - FINE_BINS) >> (FINE_BITS - COARSE_BITS)))
    found = SIDE_BINS + steps if offset >= 0 else SIDE_BINS - 1 - steps
    return int(found if offset == offset else MISSING)


@inline
def in_order(bits: int) -> int:
    """Swap between a float's bits and an integer that sorts as the float does."""
    return bits ^ ((bits >> 63) & MAGNITUDE_BITS)


@kernel
def find_bins(
    values: Array, centre: float, scale: float, bins: NDArray[np.uint32]
) -> tuple[float, float]:
    """Fill in each value's bin, and return the least and the greatest value.

    NaN goes to the bin `MISSING`, and counts as `centre` for the extremes.
    """
    inverse = 1 / scale
    # Extremes are taken among integers, because those of floats do not vectorise.
    least, greatest = MAGNITUDE_BITS, -MAGNITUDE_BITS
    for i in range(values.size):
        value = np.float64(values[i])
        bins[i] = bin_of((value - centre) * inverse)
        rank = in_order(bits_of_float(value if value == value else centre))
        least, greatest = min(least, rank), max(greatest, rank)
    return float_from_bits(in_order(least)), float_from_bits(in_order(greatest))


@kernel
def tally(
    values: Array, centre: float, scale: float, counts: NDArray[np.uint32], ties: Floats
) -> tuple[float, float]:
    """Add each value to its bin in `counts[0]`, and return the least and the greatest.

    Unless `ties` is empty, it remembers one value for each bin (NaN until the first arrives),
    and copies of that value are counted in `counts[1]` instead.
    """
    bins = np.empty(BATCH, np.uint32)
    least, greatest = math.inf, -math.inf
    for start in range(0, values.size, BATCH):
        batch = values[start : start + BATCH]
        low, high = find_bins(batch, centre, scale, bins)
        least, greatest = min(least, low), max(greatest, high)
        # Counting leaves the memory bus idle, so a later batch is fetched meanwhile.
        ahead = values.ctypes.data + np.uintp((start + 2 * BATCH) * values.itemsize)
        if ties.size == 0 and batch.size == BATCH:
            for line in range(0, BATCH, 8):
                prefetch(ahead + np.uintp(line * values.itemsize))
                for i in range(8):
                    counts[0, bins[np.uint64(line + i)]] += np.uint32(1)
            continue
        for i in range(batch.size):
            prefetch(ahead + np.uintp(i * values.itemsize))
            if ties.size and math.isnan(ties[bins[i]]):
                ties[bins[i]] = batch[i]
            counts[np.uint32(ties.size > 0 and ties[bins[i]] == batch[i]), bins[i]] += np.uint32(1)
    return least, greatest


def lower_edges(bins: NDArray[np.int64]) -> Floats:
    """Where bins begin, in scales from the centre: the inverse of `bin_of`."""
    steps = abs(bins - SIDE_BINS)
    fine = np.maximum(steps, FINE_BINS + ((steps - FINE_BINS) << (FINE_BITS - COARSE_BITS)))
    bits = np.minimum(fine, 1024 << FINE_BITS) << (52 - FINE_BITS)
    return np.asarray(np.copysign((bits + ONE_BITS).view(np.float64) - 1, bins - SIDE_BINS))


@kernel
def mark_needed(
    knots: Floats, below: Floats, upto: Floats, unit: float, most: float, needed: NDArray[np.bool_]
) -> None:
    """Mark the knots that a distribution function needs, to within its sampling error.

    A stretch is halved until it weighs at most `most`, and strays from a straight line by less
    than the root of its number of points, each of weight `unit`, or by a thousandth of its weight.
    """
    pending = np.empty(64, np.int64)
    left, depth = 0, 1
    pending[0], needed[0] = knots.size - 1, True
    while depth:
        right = pending[depth - 1]
        base = (below[left] + upto[left]) / 2
        weight = (below[right] + upto[right]) / 2 - base
        slope = weight / (knots[right] - knots[left])
        tolerance = max(math.sqrt(weight * unit), weight / 1000)
        straight = weight <= most and upto[left] - base <= tolerance
        for i in range(left + 1, right + 1):
            line = base + slope * (knots[i] - knots[left])
            straight = straight and upto[i] - tolerance <= line <= below[i] + tolerance
            if not straight:
                break
        if straight or right == left + 1:
            left, depth, needed[right] = right, depth - 1, True
        else:
            pending[depth] = (left + right) // 2
            depth += 1
