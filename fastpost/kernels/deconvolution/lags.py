"""Covariances that are a window times a function of the lag, and their inner products.

A frame is the window laid at one of the `starts`, and cut off at the signal's ends. Symmetric
matrices are held in their upper triangles.
"""

import numpy as np

from ..jit import Floats, Indices, kernel


@kernel
def lag_sums(matrix: Floats, window: Floats, starts: Indices) -> Floats:
    """The sum over i of w[i] w[i + lag] matrix[i, i + lag], for each frame and lag."""
    sums = np.zeros((starts.size, window.size))
    for frame, start in enumerate(starts):
        stop, own = min(start + window.size, len(matrix)), sums[frame]
        for i in range(max(start, 0), stop):
            row, later = matrix[i, i:stop], window[i - start :]
            for lag in range(row.size):
                own[lag] += later[0] * later[lag] * row[lag]
    return sums


@kernel
def lag_products(vector: Floats, window: Floats, starts: Indices) -> Floats:
    """The `lag_sums` of a vector's outer product with itself."""
    sums, weighted = np.zeros((starts.size, window.size)), np.empty(window.size)
    for frame, start in enumerate(starts):
        first, own = max(start, 0), sums[frame]
        count = min(start + window.size, vector.size) - first
        for i in range(count):
            weighted[i] = window[first - start + i] * vector[first + i]
        for i in range(count):
            later, value = weighted[i:count], weighted[i]
            for lag in range(later.size):
                own[lag] += value * later[lag]
    return sums


@kernel
def add_frames(matrix: Floats, window: Floats, starts: Indices, profiles: Floats) -> None:
    """The transpose of `lag_sums`. Frames of no variance are passed over."""
    for frame, start in enumerate(starts):
        stop, own = min(start + window.size, len(matrix)), profiles[frame]
        for i in range(max(start, 0), stop if own[0] > 0 else 0):
            row, later = matrix[i, i:stop], window[i - start :]
            weight = later[0]
            for lag in range(row.size):
                row[lag] += weight * later[lag] * own[lag]


@kernel
def integrate(matrix: Floats) -> None:
    """Turn a signal's covariance into that of its running sums."""
    above = np.zeros(len(matrix))
    for i in range(len(matrix)):
        row, columns, total = matrix[i, i:], above[i:], above[i]
        for lag in range(row.size):
            columns[lag] += row[lag]
            total += row[lag]
            row[lag] = total
        if i:
            row += matrix[i - 1, i:]


@kernel
def integrate_back(matrix: Floats) -> None:
    """The transpose of `integrate`: sums over all later rows and columns."""
    for i in range(len(matrix) - 2, -1, -1):
        row, below, total = matrix[i, i + 1 :], matrix[i + 1, i + 1 :], 0.0
        for lag in range(row.size - 1, -1, -1):
            total += row[lag]
            row[lag] = total + below[lag]
        matrix[i, i] += total + row[0]
