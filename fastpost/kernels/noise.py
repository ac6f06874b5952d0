"""The loops of the noise's model: the likelihood of its level, and the search for spikes."""

import numpy as np

from .elementary import exp, log
from .jit import Floats, inline, kernel, summing_kernel


@summing_kernel
def fill_level_table(
    squares: Floats, offsets: Floats, degrees: int, grid: Floats, table: Floats
) -> None:
    """log of the sum over profiles of exp(offset - squares / 2 sigma^2) / sigma^degrees.

    `grid` holds log sigma, and each row is given less its greatest value.
    """
    rates, tops = np.exp(-2 * grid) / 2, np.empty(grid.size)
    for frame in range(len(squares)):
        row, own = table[frame], squares[frame]
        tops[:], row[:] = -np.inf, 0.0
        for profile in range(own.size):
            for k in range(grid.size):
                tops[k] = max(tops[k], offsets[profile] - own[profile] * rates[k])
        for k in range(grid.size):
            total = 0.0
            for profile in range(own.size):
                total += exp(offsets[profile] - own[profile] * rates[k] - tops[k])
            row[k] = log(total) + tops[k] - degrees * grid[k]
        row -= row.max()


@inline
def _suggestions(series: Floats, places: Floats, k: int, step: int) -> tuple[float, float]:
    """A neighbour's value, and that at k of the line through it and the next. Ends look inward."""
    if not 0 <= k + step < series.size:
        step = -step
    near = k + step
    far = min(max(near + (1 if step > 0 else -1), 0), series.size - 1)
    run = places[near] - places[far]
    slope = (series[near] - series[far]) / run if run != 0 else 0.0
    return series[near], series[near] + slope * (places[k] - places[near])


@kernel
def fill_protrusions(series: Floats, places: Floats, protrusions: Floats) -> None:
    """How far each value lies beyond all that its neighbours suggest, alone or with one of them.

    They suggest their own values and the lines through them, which covers a jump and the top of a
    smooth peak. A value counts only if it passes those lines by more than they pass the neighbours.
    """
    for k in range(series.size):
        protrusions[k] = 0.0
        for left, right in ((1, 1), (1, 2), (2, 1)):
            a, from_left = _suggestions(series, places, k, -left)
            b, from_right = _suggestions(series, places, k, right)
            sign = 1.0 if series[k] > a else -1.0
            near = max(sign * a, sign * b)
            far = max(near, sign * from_left, sign * from_right)
            beyond = sign * series[k] - far
            if beyond > max(far - near, abs(protrusions[k])):
                protrusions[k] = sign * beyond
