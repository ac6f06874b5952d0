"""Putting points with uneven, unordered or repeated positions into the cells of an even grid."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...checks import Array, Floats

# Spacings are compared with those of this many neighbours.
NEIGHBOURS = 32
# On a lattice, this share of the spacings is within this much of a whole number of steps.
LATTICE_SHARE, LATTICE_SLACK = 0.9, 0.25
# Scattered points get this many cells each, so that they keep their distances.
CELLS_PER_POINT = 2
# No gap takes more cells than this, and no lattice more than this many for each point.
LONGEST_GAP, SPARSEST_LATTICE = 128, 8
# A slope is the median of this many steps, which passes over a jump, and is followed for at most
# this many cells.
SLOPE_STEPS, SLOPE_REACH = 9, 1.0


def cells_of(positions: Floats) -> tuple[Array, Floats]:
    """Each position's cell, and how far past its centre it lies. Only equal ones share a cell.

    An axis whose spacing drifts smoothly, as an instrument's does, counts as even.
    """
    distinct, index = np.unique(positions, return_inverse=True)
    spacings = np.diff(distinct)
    if spacings.size < 2:
        return index, np.zeros(index.size)
    steps = _lattice_steps(spacings)
    places = np.append(0, (_scattered_steps(spacings) if steps is None else steps).cumsum())
    # A point whose cell is taken moves on to the next.
    ranks = np.arange(places.size)
    cells = np.maximum.accumulate(places.round().astype(np.int64) - ranks) + ranks
    return cells[index], (places - cells)[index]


def off_centre(values: Floats, cells: Array, offsets: Floats) -> Floats:
    """A gridded function at the points' true places."""
    if not offsets.any():
        return np.asarray(values[cells])
    steps = np.pad(np.gradient(values), SLOPE_STEPS // 2, "edge")
    slopes = np.median(sliding_window_view(steps, SLOPE_STEPS)[cells], axis=1)
    return np.asarray(values[cells] + slopes * np.clip(offsets, -SLOPE_REACH, SLOPE_REACH))


def _lattice_steps(spacings: Floats) -> Floats | None:
    """The spacings in whole steps, if the points lie on a lattice with some left out."""
    ratios = spacings / _local(np.quantile(_blocks(spacings), 0.2, axis=1), spacings.size)
    steps = np.clip(ratios.round(), 1, LONGEST_GAP)
    fits = np.mean((abs(ratios - steps) < LATTICE_SLACK) | (ratios > LONGEST_GAP)) >= LATTICE_SHARE
    return steps if fits and steps.sum() <= SPARSEST_LATTICE * steps.size + LONGEST_GAP else None


def _scattered_steps(spacings: Floats) -> Floats:
    """The spacings in cells, whose width gives way only where points crowd or thin out twofold."""
    means = _blocks(spacings).mean(axis=1)
    local = _local(means, spacings.size)
    widths = np.clip(np.median(means), local / 2, local * 2) / CELLS_PER_POINT
    return np.asarray(np.minimum(spacings / widths, LONGEST_GAP))


def _blocks(spacings: Floats) -> Floats:
    size = min(NEIGHBOURS, spacings.size)
    return np.pad(spacings, (0, -spacings.size % size), "symmetric").reshape(-1, size)


def _local(by_block: Floats, size: int) -> Floats:
    """Each block's figure, interpolated. The median of three passes over a block with a gap."""
    padded = np.pad(by_block, 1, "edge")
    steady = np.median([padded[:-2], by_block, padded[2:]], axis=0)
    centres = (np.arange(steady.size) + 0.5) * NEIGHBOURS
    return np.asarray(np.exp(np.interp(np.arange(size), centres, np.log(steady))))
