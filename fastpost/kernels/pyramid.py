"""Periodic orthonormal wavelet transforms of signals and images, in place.

A signal is an image of one row. Each level leaves its smooth part in the top left corner, as
in Mallat's layout. `filters` holds the low-pass filter and then the high-pass one.
"""

import numpy as np

from .jit import Floats, inline, kernel


@inline
def _split_row(row: Floats, filters: Floats, work: Floats) -> None:
    half, pairs = len(row) // 2, filters.shape[1] // 2
    even, odd, smooth, detail = work[0], work[1], row[:half], row[half:]
    for k in range(half):
        even[k], odd[k] = row[2 * k], row[2 * k + 1]
    for k in range(pairs):
        even[half + k], odd[half + k] = even[k], odd[k]
    row[:] = 0.0
    for pair in range(pairs):
        _add_rotated(smooth, detail, even[pair:], odd[pair:], filters, pair, False)


@inline
def _merge_row(row: Floats, filters: Floats, work: Floats) -> None:
    half, pairs = len(row) // 2, filters.shape[1] // 2
    even, odd, smooth, detail = work[0], work[1], row[:half], row[half:]
    even[: half + pairs] = 0.0
    odd[: half + pairs] = 0.0
    for pair in range(pairs):
        _add_rotated(even[pair : pair + half], odd[pair:], smooth, detail, filters, pair, True)
    for k in range(pairs - 1, -1, -1):
        even[k] += even[half + k]
        odd[k] += odd[half + k]
    for k in range(half):
        row[2 * k], row[2 * k + 1] = even[k], odd[k]


@kernel
def _add_rotated(
    first: Floats, second: Floats, u: Floats, v: Floats, filters: Floats, pair: int, back: bool
) -> None:
    """(first, second) += T (u, v), for a pair of taps as a 2 x 2 matrix T, or its transpose."""
    a, b = filters[0, 2 * pair], filters[0, 2 * pair + 1]
    c, d = filters[1, 2 * pair], filters[1, 2 * pair + 1]
    if back:
        b, c = c, b
    for k in range(len(first)):
        left, right = u[k], v[k]
        first[k] += a * left + b * right
        second[k] += c * left + d * right


@inline
def _filter_columns(
    image: Floats, height: int, width: int, filters: Floats, work: Floats, back: bool
) -> None:
    """Split the columns of the image's corner or, with `back`, merge them."""
    for i in range(height):
        source, copy = image[i], work[i]
        for k in range(width):
            copy[k], source[k] = source[k], 0.0
    half = height // 2
    for i in range(half):
        for pair in range(filters.shape[1] // 2):
            even = 2 * (i + pair) % height
            coarse, fine = (i, half + i), (even, even + 1)
            (first, second), (u, v) = (fine, coarse) if back else (coarse, fine)
            _add_rotated(image[first, :width], image[second], work[u], work[v], filters, pair, back)


@kernel
def transform(image: Floats, filters: Floats, depth: int, back: bool) -> None:
    """Replace values by `depth` levels of coefficients or, with `back`, undo that."""
    rows, columns = image.shape
    work = np.empty((max(rows, 2), columns + filters.shape[1]))
    for step in range(depth):
        level = depth - 1 - step if back else step
        height, width = max(rows >> level, 1), columns >> level
        for i in range(height):
            if back:
                _merge_row(image[i, :width], filters, work)
            else:
                _split_row(image[i, :width], filters, work)
        if rows > 1:
            _filter_columns(image, height, width, filters, work, back)
