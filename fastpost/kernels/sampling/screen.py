"""A cheap test of whether chains agree, which needs no sorting."""

import numpy as np

from ..jit import Floats, inline, kernel

TILE = 256


@inline
def _compare(a: float, b: float) -> float:
    return 1.0 if a > b else -1.0 if a < b else 0.0


@kernel
def disagreement(groups: Floats, centres: Floats, out: Floats) -> None:
    """The larger of Friedman's statistics for the values and for their distances from `centres`.

    `groups` is shaped (group, draw, scalar). Where the groups are alike, each statistic is
    chi-squared. The first draws only serve to choose the centres.
    """
    count, length, size = groups.shape
    by_place, by_spread = np.empty(TILE), np.empty(TILE)
    totals = np.empty((2, TILE))
    for first in range(0, size, TILE):
        width, middle = min(TILE, size - first), centres[first:]
        totals[:] = 0
        for group in range(count):
            by_place[:], by_spread[:] = 0, 0
            for draw in range(1, length):
                for rival in range(count):
                    own, other = groups[group, draw, first:], groups[rival, draw, first:]
                    for k in range(width):
                        by_place[k] += _compare(own[k], other[k])
                        by_spread[k] += _compare(abs(own[k] - middle[k]), abs(other[k] - middle[k]))
            for k in range(width):
                totals[0, k] += by_place[k] ** 2
                totals[1, k] += by_spread[k] ** 2
        for k in range(width):
            out[first + k] = (
                3 * max(totals[0, k], totals[1, k]) / ((length - 1) * count * (count + 1))
            )
