"""Putting points with uneven, unordered or repeated positions into the cells of an even grid."""

from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats

# Spacings are compared with those of this many neighbours.
NEIGHBOURS = 32
# On a lattice, this share of the spacings is within this much of a whole number of steps.
LATTICE_SHARE, LATTICE_SLACK = 0.9, 0.25
# Scattered points get this many cells each, so that they keep their distances.
CELLS_PER_POINT = 2
# No gap takes more cells than this, and no lattice more than this many for each point.
LONGEST_GAP, SPARSEST_LATTICE = 128, 8
# Sweeps turn at fewer than this share of their steps, and go each way for more than it.
SWEEP_SHARE = 0.1


class Grid(NamedTuple):
    """Each point's cell, each cell's position, and how many cells past that its point lies.

    Only equal positions share a cell. An axis whose spacing drifts smoothly, as an instrument's
    does, counts as even.
    """

    cells: Array
    positions: Floats
    displacements: Floats | None

    @classmethod
    def of(cls, positions: Floats) -> "Grid":
        distinct, index = np.unique(positions, return_inverse=True)
        spacings = np.diff(distinct)
        if spacings.size < 2:
            return cls(index, distinct, None)
        steps = _lattice_steps(spacings)
        places = np.append(0, (_scattered_steps(spacings) if steps is None else steps).cumsum())
        # A point whose cell is taken moves on to the next.
        ranks = np.arange(places.size)
        cells = np.maximum.accumulate(places.round().astype(np.int64) - ranks) + ranks
        centres, displacements = np.arange(cells[-1] + 1.0), np.zeros(cells[-1] + 1)
        displacements[cells] = places - cells
        beyond = np.maximum(centres - places[-1], 0) * np.median(spacings / np.diff(places))
        own = np.interp(centres, places, distinct) + beyond
        return cls(cells[index], own, displacements if displacements.any() else None)

    def pooled(self, y: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """Each cell's weighted mean, NaN if it is empty, and its precision."""
        sums, totals = (
            np.bincount(self.cells, own) for own in (precision * np.nan_to_num(y), precision)
        )
        return sums / np.where(totals > 0, totals, np.nan), totals.astype(float)


def sweeps_both_ways(positions: Floats) -> bool:
    """Whether x rises and falls in long runs, so that y need not be a function of it."""
    signs = np.sign(np.diff(positions))
    signs = signs[signs != 0]
    turns, rarer = np.sum(signs[1:] != signs[:-1]), min(np.sum(signs > 0), np.sum(signs < 0))
    return bool(turns < SWEEP_SHARE * signs.size < rarer)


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
