"""Cholesky factors of matrices whose rows start with zeros.

When atoms are ordered by where their supports end, row i of their Gram matrix is zero before some
column, and so is row i of its factor. Only that envelope is touched.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import Floats, Indices, summing_kernel

# Added to each pivot, in proportion, so that rounding cannot make it negative.
JITTER = 1e-13


@summing_kernel
def factorise(
    gram: Floats, rows: Indices, diagonal: Floats, factor: Floats, starts: NDArray[np.uint64]
) -> None:
    """Factor `gram[rows][:, rows] + diag(diagonal)` as L L'.

    Row i of L fills `factor[i, starts[i]:i]`, and `factor[i, i]` is the reciprocal of its diagonal.
    """
    for i in range(rows.size):
        start = 0
        while start < i and gram[rows[i], rows[start]] == 0.0:
            start += 1
        starts[i] = start
        pivot = gram[rows[i], rows[i]] + diagonal[i]
        least = JITTER * pivot
        for j in range(start, i):
            total = 0.0
            for k in range(max(starts[i], starts[j]), np.uint64(j)):
                total += factor[i, k] * factor[j, k]
            entry = (gram[rows[i], rows[j]] - total) * factor[j, j]
            factor[i, j] = entry
            pivot -= entry * entry
        factor[i, i] = 1.0 / math.sqrt(max(pivot, 0.0) + least)


@summing_kernel
def solve_lower(factor: Floats, starts: NDArray[np.uint64], vector: Floats) -> None:
    """Replace `vector` by L^-1 `vector`."""
    for i in range(vector.size):
        total = 0.0
        for k in range(starts[i], np.uint64(i)):
            total += factor[i, k] * vector[k]
        vector[i] = (vector[i] - total) * factor[i, i]


@summing_kernel
def solve_upper(factor: Floats, starts: NDArray[np.uint64], vector: Floats) -> None:
    """Replace `vector` by L'^-1 `vector`."""
    for i in range(vector.size - 1, -1, -1):
        solved = vector[i] * factor[i, i]
        vector[i] = solved
        for k in range(starts[i], np.uint64(i)):
            vector[k] -= factor[i, k] * solved
