"""Sketching a stream of points in one pass, with no knowledge of their range or order."""

import math

import numpy as np

from ...checks import Array, Floats, InputError, require
from ...kernels.density.binning import BINS, FINE_BITS, LEFT, RIGHT, find_bins, inner_edges, tally
from .sketch import MOST_EXACT, Sketch
from .ties import lattice_step

# The points handled at a time: 16 MB of float64.
PIECE = 2**21
# Each piece is judged by about this many of its points.
PROBE = 2048
# Bins are too coarse for a piece if this many of its probe's distinct values share one.
CROWD = 32
# With this many repeats in a probe, repeated values are counted exactly.
TIES = 8
# A bin hides a peak if it outweighs those nearby this many times, plus this share of the points.
PEAK_RATIO, PEAK_SHARE = 4, 1 / 2000
MOST_COUNTED = 2**32 - 1


class Grid:
    """Fine bins round the densest part of a probe, and the counts in them."""

    def __init__(self, values: Floats, repeats: Array) -> None:
        eighth = max(values.size // 8, 1)
        widths = values[eighth:] - values[:-eighth]
        self.centre = float(values[widths.argmin() + eighth // 2])
        width = 8 * float(widths.min()) / 2**FINE_BITS
        self.step = lattice_step(values)
        if self.step:
            # Bins that held unequal numbers of lattice points would print stripes on the density.
            width = self.step * max(round(width / self.step), 1)
            self.centre += self.step / 2
        self.scale = width * 2**FINE_BITS
        self.counts = np.zeros((2, BINS), np.uint32)
        self.ties = np.zeros(BINS if self._needs_ties(values, repeats) else 0)
        if self.ties.size:
            commonest_last = values[np.argsort(repeats)]
            bins = self._bins(commonest_last)
            self.ties[bins], self.counts[1, bins] = commonest_last, 1
        self.size, self.least, self.greatest = 0, math.inf, -math.inf

    def suits(self, values: Floats, repeats: Array) -> bool:
        """Whether a piece with this probe can be counted here with nothing of note lost."""
        bins = self._bins(values)
        if (bins[CROWD:] == bins[:-CROWD]).any() or self.size > MOST_COUNTED - 2 * PIECE:
            return False
        # More repeats than neighbours: values rounded to a few digits, which fit no lattice.
        if (repeats > 1).sum() > 2 * (np.diff(values) < 1.5 * self.step).sum() + 2 * TIES:
            return False
        if not self._needs_ties(values, repeats):
            return True
        common = repeats >= TIES
        if self.ties.size == 0 or (np.diff(bins[common]) == 0).any():
            return False
        held = self.ties[bins[common]] == values[common]
        return bool((held | (self.counts[1, bins[common]] == 0)).all())

    def add(self, values: Array) -> None:
        piece = np.ascontiguousarray(values).view()
        piece.flags.writeable = False  # One compiled form then serves every source.
        least, greatest = tally(piece, self.centre, self.scale, self.counts, self.ties)
        _refuse_infinite(np.array([least, greatest]))
        self.least, self.greatest = min(self.least, least), max(self.greatest, greatest)
        self.size += piece.size

    def hides_a_peak(self) -> bool:
        """Whether the counts show a peak narrower than its bin, too light for a probe to find."""
        left, right = self._sides()
        row = np.pad(np.append(self.counts[0, left][::-1], self.counts[0, right]), 2)
        heavy = np.flatnonzero(row > PEAK_SHARE * self.size)
        nearby = np.maximum(row[heavy - 2], row[heavy + 2])
        return bool((row[heavy] > PEAK_RATIO * nearby + PEAK_SHARE * self.size).any())

    def sketch(self) -> Sketch:
        sides = self._sides()
        left, right = (side.start + np.flatnonzero(self.counts[:, side].any(0)) for side in sides)
        bins = np.append(left[::-1], right)
        with np.errstate(over="ignore", invalid="ignore"):
            ends = self.centre + self.scale * inner_edges(np.array([bins, bins + 1]))
        ends[1] = np.where(np.isnan(ends[1]), ends[0], ends[1])  # The bin of offsets that overflow.
        ends = np.sort(ends.clip(self.least, self.greatest), axis=0)
        spread, copies = self.counts[0, bins] * 1.0, self.counts[1, bins].clip(1) - 1.0
        knots, places = np.unique(ends[:, spread > 0], return_inverse=True)
        lower, upper = places.reshape(2, -1)
        # A bin has no width if it is narrower than the floats, or begins at an extreme.
        at, after = (
            np.tile(np.bincount(lower, spread[spread > 0] * kind, knots.size), (2, 1)).astype(float)
            for kind in (lower == upper, lower < upper)
        )
        missing = self.size - int(spread.sum() + copies.sum())
        tied = np.tile(copies[copies > 0], (2, 1))
        return Sketch(knots, at, after, missing) + Sketch(
            self.ties[bins[copies > 0]], tied, 0 * tied
        )

    def _sides(self) -> tuple[slice, slice]:
        leftmost, rightmost = self._bins(np.array([self.least, self.greatest]))
        return slice(LEFT, leftmost + 1), slice(RIGHT, rightmost + 1 if rightmost < LEFT else 0)

    def _bins(self, values: Floats) -> Array:
        bins = np.empty(values.size, np.int64)
        find_bins(values, self.centre, self.scale, bins)
        return bins

    def _needs_ties(self, values: Floats, repeats: Array) -> bool:
        """Whether values repeat more than rounding at about the bins' own width explains."""
        if 0 < self.step * 2 ** (FINE_BITS - 2) < values[-1] - values[0]:
            return bool(repeats.max() >= CROWD)
        return bool(repeats.sum() - values.size >= TIES)


class StreamCounter:
    """Takes chunks of any size, and gives their sketch.

    Pieces are counted on one grid for as long as it suits them. The few that no grid suits, such
    as far clusters and needles, are sorted instead, as are weighted points and small samples.
    """

    def __init__(self) -> None:
        self._sketch = Sketch()
        self._grid: Grid | None = None
        self._waiting: list[Array] = []
        self._waiting_size = 0

    def add(self, values: Array, weights: Floats | None = None) -> None:
        """Count a chunk, which its owner may then overwrite."""
        if values.size <= MOST_EXACT:
            self._waiting.append(np.array([values] if weights is None else [values, weights]))
            self._waiting_size += values.size
            if self._waiting_size >= PIECE // 2:
                self._count_waiting()
            return
        pieces = math.ceil(values.size / PIECE)
        columns = [values] if weights is None else [values, weights]
        for piece in zip(*(np.array_split(column, pieces) for column in columns), strict=True):
            self._count(*piece)

    def finish(self) -> Sketch:
        self._count_waiting()
        self._retire_grid()
        return self._sketch

    def _count_waiting(self) -> None:
        if self._waiting:
            self._count(*np.concatenate(self._waiting, axis=1))
        self._waiting, self._waiting_size = [], 0

    def _count(self, values: Array, weights: Floats | None = None) -> None:
        if weights is None and values.size > MOST_EXACT and self._counted_on_a_grid(values):
            return
        _refuse_infinite(values)
        if weights is not None:
            require("weights", weights, ~((weights < 0) | np.isinf(weights)), "be finite and >= 0")
        self._sketch += Sketch.of_points(values.astype(np.float64, copy=False), weights)

    def _counted_on_a_grid(self, values: Array) -> bool:
        probe = values[:: values.size // PROBE | 1].astype(np.float64)
        distinct, repeats = np.unique(probe[np.isfinite(probe)], return_counts=True)
        if self._grid is not None and distinct.size and self._grid.suits(distinct, repeats):
            self._grid.add(values)
            return True
        if distinct.size < 2 or not (grid := Grid(distinct, repeats)).suits(distinct, repeats):
            return False
        grid.add(values)
        if grid.hides_a_peak():
            return False
        self._retire_grid()
        self._grid = grid
        return True

    def _retire_grid(self) -> None:
        if self._grid is not None:
            self._sketch += self._grid.sketch()
        self._grid = None


def _refuse_infinite(values: Array) -> None:
    if np.isinf(values).any():
        raise InputError("samples holds an infinite value; mark a missing one with NaN")
