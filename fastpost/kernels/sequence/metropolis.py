"""Coordinate-wise Metropolis for independent coefficients, vectorised across them."""

import numpy as np

from ..adaptation import WALK_ACCEPTANCE, Adaptation, step_factor
from ..elementary import exp, rough_exp
from ..families import Density, is_rational, log_density, rational
from ..jit import Array, Floats, inline, kernel
from ..memory import LINE, aligned_rows, prefetch_to_write, use_wide_vectors
from ..random import random_bits, uniform
from .basins import log_fall, log_fall_given, standardised
from .proposals import HEIGHT, KNOTS, SLOT_BITS, UNIT, entry, frame_of, point_in_slot

WALK = Adaptation(WALK_ACCEPTANCE, rate=3.0)
# One jump's 64 random bits are, from the top: its slot, the acceptance test, the point.
SLOT_SHIFT, TEST_BITS = np.uint64(64 - SLOT_BITS), 32 - SLOT_BITS
# Under smaller scales a density, as opposed to its log, could underflow.
RATIONAL_REACH = 1e40
HALF = np.uint64(32)


@inline
def _coordinate_keys(key: np.uint64, size: int) -> Array:
    """Each coefficient has a stream of its own, seeded from the stream of its tile's key."""
    keys: Array = aligned_rows(1, size)[0].view(np.uint64)
    for k in range(size):
        keys[k] = random_bits(key, k)
    return keys


@inline
def _is_outer(bits: np.uint64, split: np.int64) -> bool:
    return bool(np.int64(bits >> SLOT_SHIFT) >= split)


@inline
def _propose(
    family: Density,
    table: Floats,
    k: int,
    split: np.int64,
    bits: np.uint64,
    ends: np.uint64,
    spare_log: bool,
) -> tuple[float, float, float]:
    """A point between two knots, and its weight as a factor and the log of another."""
    distance, rate = point_in_slot(np.int32(ends), np.int32(ends >> HALF), bits)
    outer = _is_outer(bits, split)
    frame = frame_of(table, k, outer)
    offset = distance * frame.width
    z = standardised(frame, offset)
    fall = log_fall_given(family, frame, offset, 0.0 if spare_log else log_density(family, z))
    value = (frame.mode + offset) * entry(table, UNIT, k, outer)
    factor = rate * rational(family, z) if spare_log else rate
    return value, factor, entry(table, HEIGHT, k, outer) + fall


@kernel
def jump(
    family: Density,
    table: Floats,
    splits: Array,
    knots: Array,
    key: np.uint64,
    values: Floats,
    weights: Floats,
    first_sweep: int,
    out: Floats,
    stride: int,
    counts: Floats,
) -> None:
    """Independence steps, each to a random point of a random slot in either basin.

    The draws fill rows `stride` apart in `out`, and each sweep's acceptances add to `counts`.
    `weights` is posterior over proposal at `values`.
    """
    use_wide_vectors()
    size, all_knots = len(values), knots.reshape(-1).view(np.uint32)
    scratch, keys = aligned_rows(5, size), _coordinate_keys(key, size)
    bits, ends = scratch[0].view(np.uint64), scratch[1].view(np.uint64)
    proposed, factors, logs = scratch[2], scratch[3], scratch[4]
    spare_logs = is_rational(family)
    for k in range(size):
        spare_logs &= frame_of(table, k, False).inverse_scale < RATIONAL_REACH
    # Only the look-up does not vectorise, so it has a loop of its own.
    for sweep in range(len(counts)):
        for line in range(0, size + LINE - 1, LINE):
            prefetch_to_write(out, sweep * stride + line)
        for k in range(size):
            bits[k] = own = random_bits(keys[k], first_sweep + sweep)
            ends[k] = k * KNOTS + np.int64(own >> SLOT_SHIFT) + _is_outer(own, splits[k])
        for k in range(size):
            start, stop = all_knots[ends[k]], all_knots[ends[k] + np.uint64(1)]
            ends[k] = np.uint64(start) | np.uint64(stop) << HALF
        if spare_logs:
            for k in range(size):
                proposal = _propose(family, table, k, splits[k], bits[k], ends[k], True)
                proposed[k], factors[k], logs[k] = proposal
        else:
            for k in range(size):
                proposal = _propose(family, table, k, splits[k], bits[k], ends[k], False)
                proposed[k], factors[k], logs[k] = proposal
        accepted, row = 0, out[sweep * stride :]
        for k in range(size):
            value, weight = proposed[k], factors[k] * rough_exp(logs[k])
            old_value, old_weight = values[k], weights[k]
            accept = uniform(bits[k], 32, TEST_BITS) * old_weight < weight
            weights[k] = weight if accept else old_weight
            row[k] = values[k] = value if accept else old_value
            accepted += accept
        counts[sweep] += accepted


@kernel
def walk(
    family: Density,
    table: Floats,
    key: np.uint64,
    offsets: Floats,
    steps: Floats,
    first_sweep: int,
    warmup: int,
    out: Floats,
    counts: Floats,
) -> None:
    """Fill the rows of `out` by a random walk of the offsets from each first basin's mode."""
    size = len(offsets)
    heights, keys = np.empty(size), _coordinate_keys(key, size)
    for sweep in range(-1, len(out)):
        # A first round of steps of no length finds the heights, just as later rounds would.
        moving = sweep >= 0
        row, accepted = max(sweep, 0), 0
        grow = step_factor(WALK, first_sweep + row, warmup * moving, 1.0)
        shrink = step_factor(WALK, first_sweep + row, warmup * moving, 0.0)
        for k in range(size):
            bits, old_offset, old_height = (
                random_bits(keys[k], first_sweep + row),
                offsets[k],
                heights[k],
            )
            offset = old_offset + moving * steps[k] * (2 * uniform(bits, 33, 31) - 1)
            height = log_fall(family, frame_of(table, k, False), offset)
            accept = (uniform(bits, 0, 31) < exp(height - old_height)) | (not moving)
            heights[k] = height if accept else old_height
            out[row, k] = offsets[k] = offset if accept else old_offset
            steps[k] *= grow if accept else shrink
            accepted += accept
        counts[row] += accepted * moving
