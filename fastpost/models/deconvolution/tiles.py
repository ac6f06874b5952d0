"""A signal's problem as dense matrices: the whole, or overlapping tiles of a local operator."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, sparse

from ...checks import Array, Floats
from ...noise.likelihood import MARGIN
from .maps import BlurMap, LinearMap, SparseMap, bridged, filtered, hann_window, takes_differences

# Time per point grows as the square of a tile's length, and cycles and trends need long ones.
TILE_ROWS = 288
# So many of a kernel's values on each side of its peak are always modelled in full.
NEAR_TAPS = 32
# Tiles overlap by this many interquartile ranges of the kernel, and at least as many samples more.
OVERLAP_WIDTHS, LEAST_OVERLAP = 3, 24


class Tile(NamedTuple):
    """The data at `rows` see the values of f at `columns`, which count with these `weights`.

    They wrap round a periodic blur's ends, so the first of each is also given as it lies unwrapped.
    With `knots`, the prior is on an even grid of its own, which that matrix takes to the columns.
    """

    rows: Array
    columns: Array
    weights: Floats
    first_row: int = 0
    first_column: int = 0
    knots: sparse.csr_array | None = None

    def at_columns(self, values: Floats) -> Floats:
        return values if self.knots is None else np.asarray(self.knots @ values)


def tiles_of(operator: LinearMap, scores: Floats) -> list[Tile]:
    """`scores` are the data over their noise's sd."""
    if isinstance(operator, BlurMap):
        return _of_blur(operator, bridged(scores))
    columns = np.arange(math.prod(operator.domain))
    banded = _of_band(operator.written_out) if isinstance(operator, SparseMap) else None
    return banded or [Tile(np.arange(operator.rows), columns, np.ones(columns.size))]


def _cuts(size: int, overlap: int, reach: int) -> Array:
    count = round(size / max(TILE_ROWS, 2 * overlap, reach))
    # With their overlap, two tiles would save too little.
    return np.linspace(0, size, count + 1 if count > 2 else 2).round().astype(int)


def _fades(places: Array, ends: Array, inner: Array, overlap: int) -> Floats:
    """Weights that pass to the neighbours' at the `inner` ends."""
    past = (places[:, None] + 0.5 - ends) * [1, -1]
    fades = np.sin(np.pi / 2 * np.clip(0.5 + past / (overlap / 2), 0, 1)) ** 2
    return np.asarray(np.where(inner, fades, 1).prod(axis=1))


def _of_band(matrix: sparse.csr_array) -> list[Tile] | None:
    """If each row averages a short stretch of f. The rows may come in any order."""
    used, size = np.flatnonzero(np.diff(matrix.indptr)), matrix.shape[1]
    firsts, lasts = (
        end.reduceat(matrix.indices, matrix.indptr[used]) for end in (np.minimum, np.maximum)
    )
    reach, centres = int(np.max(lasts - firsts)), (firsts + lasts) // 2
    overlap = reach // 2 + 2 * LEAST_OVERLAP
    cuts, tiles = _cuts(size, overlap, 2 * reach), []
    if cuts.size == 2 or takes_differences(matrix):
        return None
    for ends in sliding_window_view(cuts, 2):
        low, high = np.clip(ends + np.array([-1, 1]) * (overlap // 2), 0, size)
        if not (own := (centres >= low) & (centres < high)).any():
            return None
        columns = np.arange(firsts[own].min(initial=low), lasts[own].max(initial=high - 1) + 1)
        tiles.append(Tile(used[own], columns, _fades(columns, ends, ends % size > 0, overlap)))
    return tiles


def _has_slow_waves(scores: Floats) -> bool:
    """Whether those that are longer than a tile stand well above the noise."""
    taper = hann_window(scores.shape)
    slow = np.fft.rfft(taper * scores)[: scores.size // TILE_ROWS + 1]
    return bool(np.mean(abs(slow) ** 2) > 2 * MARGIN * taper @ taper)


def _of_blur(blur: BlurMap, scores: Floats) -> list[Tile]:
    (size,), (domain,), kernel = blur.window, blur.domain, blur.kernel
    quartiles = np.searchsorted(abs(kernel).cumsum() / abs(kernel).sum(), [0.25, 0.5, 0.75])
    # The far tails need no columns where they are too smooth to pass an error of the estimate.
    steps = (scores.std() * np.diff(kernel, prepend=0, append=0) / abs(kernel).sum()) ** 2
    first = max(min(np.searchsorted(steps.cumsum(), 1), quartiles[1] - NEAR_TAPS), 0)
    last = max(kernel.size - 1 - np.searchsorted(steps[::-1].cumsum(), 1), quartiles[1] + NEAR_TAPS)
    first, last = min(first, blur.origin[0]), max(min(last, kernel.size - 1), blur.origin[0])
    lead = blur.margins[0] + blur.origin[0]  # Row i meets tap j at column i + lead - j.
    overlap = int(OVERLAP_WIDTHS * (quartiles[2] - quartiles[0]) + LEAST_OVERLAP)
    # From differences, slow waves come back only if the whole signal is summed at once.
    local = not (takes_differences(kernel) and _has_slow_waves(scores))
    cuts, tiles = _cuts(size, overlap, int(last - first) if local else size), []
    for ends in sliding_window_view(cuts, 2):
        # A periodic signal's tiles go on round its ends.
        inner = (ends % size > 0) | (blur.periodic and cuts.size > 2)
        rows = np.arange(ends[0] - inner[0] * overlap // 2, ends[1] + inner[1] * overlap // 2)
        columns = np.arange(rows[0] + lead - last, rows[-1] + lead - first + 1)
        if blur.periodic and cuts.size == 2:
            columns = rows
        weights = _fades(columns - (lead - quartiles[1]), ends, inner, overlap)
        tiles.append(Tile(rows % size, columns % domain, weights, rows[0], columns[0]))
    return tiles


def problem_of(tile: Tile, operator: LinearMap, estimate: Floats) -> tuple[Any, Floats | float]:
    """A tile's matrix, and what the rest of f adds to its data.

    Beyond the tile's columns, f keeps its distance from a first estimate.
    """
    if isinstance(operator, BlurMap):
        return _under_blur(tile, operator, estimate)
    if tile.columns.size == estimate.size:
        return operator.written_out, 0.0
    own = sparse.csr_array(operator.written_out[tile.rows])
    columns = (own.indices - tile.columns[0]).clip(0, tile.columns.size - 1)
    return sparse.csr_array((own.data, columns, own.indptr), (own.shape[0], tile.columns.size)), 0.0


def _under_blur(tile: Tile, blur: BlurMap, estimate: Floats) -> tuple[Floats, Floats]:
    kernel, lead = blur.kernel, blur.margins[0] + blur.origin[0]
    rows = tile.first_row + np.arange(tile.rows.size)
    columns = tile.first_column + np.arange(tile.columns.size)
    if blur.periodic and columns.size == rows.size == estimate.size:
        impulse = filtered(np.ones(1), blur.transfer, blur.domain)
        return linalg.circulant(impulse), np.zeros(rows.size)
    taps = np.append(kernel, 0.0)

    def at(lags: Array) -> Floats:
        return taps[np.where((lags >= 0) & (lags < kernel.size), lags, -1)]

    matrix = linalg.toeplitz(at(rows + lead - columns[0]), at(rows[0] + lead - columns))
    totals = np.append(0, kernel.cumsum())
    matrix[:, 0] += totals[-1] - totals[np.clip(rows + lead - columns[0] + 1, 0, kernel.size)]
    matrix[:, -1] += totals[np.clip(rows + lead - columns[-1], 0, kernel.size)]
    reached = np.arange(rows[0] + lead - kernel.size + 1, rows[-1] + lead + 1)
    nearest = reached.clip(columns[0], columns[-1])
    outside = estimate.take(reached, mode="wrap") - estimate.take(nearest, mode="wrap")
    return matrix, np.convolve(outside, kernel, "valid")
