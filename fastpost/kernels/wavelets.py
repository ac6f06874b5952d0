"""The periodic wavelet transform along any number of axes, in place.

A step halves one axis. It sees the front of a flat array as (outer, length, inner), and leaves
the low-pass half before the high-pass one. Coefficient k is centred between the samples
2k + phase and 2k + phase + 1. `filters` holds the low-pass filter and then the high-pass one.
"""

from .jit import Floats, Indices, borrowing_kernel, inline

# Along the last axis, samples are parted into even and odd ones, this many at a time, so that the
# loops vectorise and stay in cache.
TILE = 512


@borrowing_kernel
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
def _filter_line(
    line: Floats, low: Floats, high: Floats, filters: Floats, first: int, back: bool, tile: Floats
) -> None:
    """Add a line's halves to `low` and `high` or, with `back`, add what they make to the line."""
    length, pairs = len(line), filters.shape[1] // 2
    even, odd = tile[0], tile[1]
    for start in range(0, length // 2, TILE):
        size, place = min(TILE, length // 2 - start), (2 * start + first) % length
        smooth, detail = low[start : start + size], high[start : start + size]
        if back:
            for k in range(size + pairs):
                even[k] = odd[k] = 0.0
            for pair in range(pairs):
                _add_rotated(even[pair:][:size], odd[pair:], smooth, detail, filters, pair, True)
        done = 0
        while done < size + pairs - 1:  # A run of samples at a time, up to where the line wraps.
            run = min(size + pairs - 1 - done, (length - place) // 2)
            own, evens, odds = line[place:], even[done:], odd[done:]
            if run == 0 and back:
                own[0], line[0] = own[0] + evens[0], line[0] + odds[0]
            elif run == 0:
                evens[0], odds[0] = own[0], line[0]
            elif back:
                for k in range(run):
                    own[2 * k] += evens[k]
                    own[2 * k + 1] += odds[k]
            else:
                for k in range(run):
                    evens[k], odds[k] = own[2 * k], own[2 * k + 1]
            done, place = done + max(run, 1), (place + 2 * max(run, 1)) % length
        for pair in range(0 if back else pairs):
            _add_rotated(smooth, detail, even[pair:], odd[pair:], filters, pair, False)


@inline
def _filter_rows(
    rows: Floats, low: Floats, high: Floats, filters: Floats, first: int, back: bool, inner: int
) -> None:
    """The same for a line whose samples are rows of `inner` values."""
    length = len(rows) // inner
    for k in range(length // 2):
        smooth, detail = low[k * inner :][:inner], high[k * inner :][:inner]
        for pair in range(filters.shape[1] // 2):
            place = first + 2 * (k + pair)
            even, odd = rows[place % length * inner :], rows[(place + 1) % length * inner :]
            if back:
                _add_rotated(even[:inner], odd, smooth, detail, filters, pair, True)
            else:
                _add_rotated(smooth, detail, even, odd, filters, pair, False)


@borrowing_kernel
def transform(
    arrays: Floats,
    steps: Indices,
    phases: Indices,
    filters: Floats,
    back: bool,
    spare: Floats,
    tile: Floats,
) -> None:
    """Take each row of `arrays` through the steps, at its own phases, or with `back` undo them."""
    for row in range(len(arrays)):
        values = arrays[row]
        for turn in range(len(steps)):
            step = len(steps) - 1 - turn if back else turn
            outer, inner = steps[step, 0], steps[step, 2]
            span = steps[step, 1] * inner
            for k in range(outer * span):
                spare[k], values[k] = values[k], 0.0
            whole, halves = (values, spare) if back else (spare, values)
            first = phases[row % len(phases), step] - filters.shape[1] // 2 + 1
            for line in range(outer):
                own = whole[line * span : (line + 1) * span]
                low, high = halves[line * span // 2 :], halves[(outer + line) * span // 2 :]
                if inner == 1:
                    _filter_line(own, low, high, filters, first, back, tile)
                else:
                    _filter_rows(own, low, high, filters, first, back, inner)
