"""Groups of similar patches: finding them, gathering them, and adding them back up.

A patch is known by the flat index of its corner, and `offsets` are those of its own samples.
"""

import numpy as np

from ..jit import Array, Indices, kernel

# Candidates are met in this many sweeps. It is prime, so that no row of a block lines up with it.
STRIDE = 29


@kernel
def nearest(distances: Array, corners: Indices, groups: Indices) -> None:
    """Fill each group with the corners of the least distances in its row, the least first."""
    last = groups.shape[1] - 1
    best = np.empty(last + 1, np.float32)
    for row in range(len(groups)):
        own, group = distances[row], groups[row]
        best[:] = np.inf
        # Neighbours are alike, so a scattered order soon finds a low bar, and few pass it.
        for start in range(STRIDE):
            for k in range(start * 11 % STRIDE, own.size, STRIDE):
                if own[k] < best[last]:
                    place = last
                    while place > 0 and own[k] < best[place - 1]:
                        best[place], group[place] = best[place - 1], group[place - 1]
                        place -= 1
                    best[place], group[place] = own[k], corners[k]


@kernel
def gather(values: Array, corners: Indices, offsets: Indices, patches: Array) -> None:
    for row in range(corners.size):
        own, patch = values[corners[row] :], patches[row]
        for k in range(offsets.size):
            patch[k] = own[np.uint64(offsets[k])]


@kernel
def scatter(
    patches: Array, groups: Indices, offsets: Indices, factors: Array, weights: Array, sums: Array
) -> None:
    """Add to the rows of `sums` each patch times its group's factor, and at its corner its group's
    weight and 1."""
    for row in range(len(groups)):
        for member in range(groups.shape[1]):
            corner, patch = groups[row, member], patches[row, member]
            own = sums[0, corner:]
            for k in range(offsets.size):
                own[np.uint64(offsets[k])] += factors[row] * patch[k]
            sums[1, corner] += weights[row]
            sums[2, corner] += 1


@kernel
def sharpen(square: Array, cube: Array) -> None:
    """Turn a matrix' cube into 3 times its square less twice that. Subnormal numbers are slow."""
    squares, cubes = square.ravel(), cube.ravel()
    for k in range(cubes.size):
        value = np.float32(3) * squares[k] - np.float32(2) * cubes[k]
        cubes[k] = value if abs(value) > np.float32(1e-9) else np.float32(0)
