"""Groups of similar patches: finding them, gathering them, and adding them back up.

A patch is known by the flat index of its corner, and `offsets` are those of its own samples.
"""

import numpy as np

from ..jit import Floats, Indices, kernel


@kernel
def nearest(distances: Floats, corners: Indices, groups: Indices) -> None:
    """Fill each group with the corners of the least distances in its row, the least first."""
    last = groups.shape[1] - 1
    best = np.empty(last + 1)
    for row in range(len(groups)):
        own, group = distances[row], groups[row]
        best[:] = np.inf
        for k in range(own.size):
            if own[k] < best[last]:
                place = last
                while place > 0 and own[k] < best[place - 1]:
                    best[place], group[place] = best[place - 1], group[place - 1]
                    place -= 1
                best[place], group[place] = own[k], corners[k]


@kernel
def gather(values: Floats, corners: Indices, offsets: Indices, patches: Floats) -> None:
    for row in range(corners.size):
        own, patch = values[corners[row] :], patches[row]
        for k in range(offsets.size):
            patch[k] = own[np.uint64(offsets[k])]


@kernel
def scatter(
    patches: Floats, groups: Indices, offsets: Indices, weights: Floats, sums: Floats
) -> None:
    """Add to the columns of `sums` each patch times its group's weight, that weight, and 1."""
    for row in range(len(groups)):
        for member in range(groups.shape[1]):
            own, patch = sums[groups[row, member] :], patches[row, member]
            for k in range(offsets.size):
                own[np.uint64(offsets[k]), 0] += weights[row] * patch[k]
                own[np.uint64(offsets[k]), 1] += weights[row]
                own[np.uint64(offsets[k]), 2] += 1
