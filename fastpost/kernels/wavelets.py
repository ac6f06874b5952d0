"""One level of a periodic wavelet transform, for several shifts of the basis at once.

Arrays are shaped (band, shift, row, column) and are filtered along their columns. Coefficient k
of shift s is centred between samples 2k + phases[s] and 2k + phases[s] + 1. Samples are parted
into even and odd ones, a tile at a time, so that the inner loops vectorise and stay in cache.
"""

import numpy as np

from .jit import Array, Floats, inline, kernel

TILE = 512


@inline
def _wrap(index: int, length: int) -> int:
    return index if 0 <= index < length else index % length


@kernel
def split(samples: Floats, filters: Floats, phases: Array, low: Floats, high: Floats) -> None:
    """Filter `samples` by the low-pass and high-pass rows of `filters`, and halve them."""
    bands, shifts, rows, length = samples.shape
    pairs = filters.shape[1] // 2
    even, odd = np.empty(TILE + pairs), np.empty(TILE + pairs)
    for line in range(bands * shifts * rows):
        where = line // (shifts * rows), line // rows % shifts, line % rows
        source = samples[where]
        for start in range(0, length // 2, TILE):
            size = min(TILE, length // 2 - start)
            first = 2 * start + phases[where[1]] - pairs + 1
            for k in range(size + pairs - 1):
                even[k] = source[np.uint64(_wrap(first + 2 * k, length))]
                odd[k] = source[np.uint64(_wrap(first + 2 * k + 1, length))]
            smooth, detail = low[where][start:], high[where][start:]
            for k in range(size):
                smooth[k] = detail[k] = 0.0
            for pair in range(pairs):
                evens, odds = even[pair:], odd[pair:]
                low_even, low_odd = filters[0, 2 * pair], filters[0, 2 * pair + 1]
                high_even, high_odd = filters[1, 2 * pair], filters[1, 2 * pair + 1]
                for k in range(size):
                    smooth[k] += low_even * evens[k] + low_odd * odds[k]
                    detail[k] += high_even * evens[k] + high_odd * odds[k]


@kernel
def merge(low: Floats, high: Floats, filters: Floats, phases: Array, samples: Floats) -> None:
    """The transpose of `split`, which is its inverse when the filters are orthogonal."""
    bands, shifts, rows, length = samples.shape
    pairs, half = filters.shape[1] // 2, length // 2
    smooth, detail = np.empty(TILE + pairs), np.empty(TILE + pairs)
    even, odd = np.empty(TILE), np.empty(TILE)
    for line in range(bands * shifts * rows):
        where = line // (shifts * rows), line // rows % shifts, line % rows
        lows, highs, target = low[where], high[where], samples[where]
        for start in range(0, half, TILE):
            size = min(TILE, half - start)
            for k in range(size + pairs - 1):
                index = np.uint64(_wrap(start - pairs + 1 + k, half))
                smooth[k], detail[k] = lows[index], highs[index]
            for k in range(size):
                even[k] = odd[k] = 0.0
            for pair in range(pairs):
                smooths, details = smooth[pairs - 1 - pair :], detail[pairs - 1 - pair :]
                low_even, low_odd = filters[0, 2 * pair], filters[0, 2 * pair + 1]
                high_even, high_odd = filters[1, 2 * pair], filters[1, 2 * pair + 1]
                for k in range(size):
                    even[k] += low_even * smooths[k] + high_even * details[k]
                    odd[k] += low_odd * smooths[k] + high_odd * details[k]
            first = 2 * start + phases[where[1]] - pairs + 1
            for k in range(size):
                target[np.uint64(_wrap(first + 2 * k, length))] = even[k]
                target[np.uint64(_wrap(first + 2 * k + 1, length))] = odd[k]
