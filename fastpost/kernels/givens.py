"""Least squares by Givens rotations, one equation at a time.

The factor R is never squared, so it stays accurate when the noise is 1e-8 of the signal and the
matrix is singular. Row k of R is zero from column `ends[k]` on, which keeps bands cheap.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import Array, Floats, kernel, summing_kernel


class Triangle(NamedTuple):
    """The equations R x = rhs. `row` is room for the next one."""

    matrix: Floats
    rhs: Floats
    ends: Array
    row: Floats


def new_triangle(size: int) -> Triangle:
    return Triangle(np.zeros((size, size)), np.zeros(size), np.arange(size) + 1, np.zeros(size))


@kernel
def reset(triangle: Triangle) -> None:
    """Start again from no equations."""
    for k in range(triangle.rhs.size):
        for j in range(k, triangle.ends[k]):
            triangle.matrix[k, j] = 0.0
        triangle.rhs[k], triangle.ends[k] = 0.0, k + 1


@kernel
def absorb(triangle: Triangle, equation: Floats, y: float) -> None:
    """Add equation . x = y."""
    (matrix, rhs, ends, row), end = triangle, 0
    for j in range(row.size):
        row[j], end = equation[j], j + 1 if equation[j] != 0 else end
    for k in range(row.size):
        if k >= end:
            break
        if row[k] == 0:
            continue
        length = math.sqrt(matrix[k, k] ** 2 + row[k] ** 2)
        if not 1e-150 < length < 1e150:  # hypot is safe from overflow, but slow.
            length = math.hypot(matrix[k, k], row[k])
        cosine, sine = matrix[k, k] / length, row[k] / length
        end = ends[k] = max(end, ends[k])
        for at in range(np.uint64(k), np.uint64(end)):
            upper, lower = matrix[k, at], row[at]
            matrix[k, at], row[at] = cosine * upper + sine * lower, cosine * lower - sine * upper
        rhs[k], y = cosine * rhs[k] + sine * y, cosine * y - sine * rhs[k]


@summing_kernel
def solve(triangle: Triangle, x: Floats, size: int) -> None:
    """Replace the first `size` entries of x by R^-1 x, with the leading block of R."""
    matrix, ends = triangle.matrix, triangle.ends
    for k in range(size - 1, -1, -1):
        total = 0.0
        for at in range(np.uint64(k + 1), np.uint64(min(size, ends[k]))):
            total += matrix[k, at] * x[at]
        x[k] = (x[k] - total) / matrix[k, k]


@kernel
def solve_transposed(triangle: Triangle, x: Floats, size: int) -> None:
    """The same with the transpose of that block."""
    matrix, ends = triangle.matrix, triangle.ends
    for k in range(size):
        x[k] = value = x[k] / matrix[k, k]
        for at in range(np.uint64(k + 1), np.uint64(min(size, ends[k]))):
            x[at] -= matrix[k, at] * value
