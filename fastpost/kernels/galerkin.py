"""Projection estimators on nested spaces, for a batch of data sets.

Each kernel fills estimates[data set, level, coefficient], which start as zeros, and
gains[data set, level]: the root mean square size of the estimate when y is white noise. A level
that is singular or beyond its cut-off keeps its zeros.
"""

import math

import numpy as np

from .givens import Triangle, absorb, reset, solve, solve_transposed
from .jit import Array, Floats, kernel, summing_kernel
from .vectors import copy, dot

ROUNDING = float(np.finfo(np.float64).eps)
# Inverse iteration stops when the norm grows by less than this, or after so many steps.
NORM_TOLERANCE, NORM_STEPS = 1e-6, 500
# It also stops when a norm at the cut-off would have shown by now, had the start's component
# along the top singular vector been even this small.
LEAST_OVERLAP = 1e-8


@kernel
def project_diagonal(
    diagonals: Floats, y: Floats, sizes: Array, cutoffs: Floats, estimates: Floats, gains: Floats
) -> None:
    quotients = np.empty(estimates.shape[2])
    for b in range(len(y)):
        diagonal, done, norm, squares = diagonals[b % len(diagonals)], 0, 0.0, 0.0
        for level in range(sizes.size):
            for k in range(done, sizes[level]):
                quotients[k] = y[b, k] / diagonal[k]
                norm, squares = max(norm, abs(1 / diagonal[k])), squares + diagonal[k] ** -2.0
            done = sizes[level]
            if norm <= cutoffs[level] and squares < math.inf:
                gains[b, level] = math.sqrt(squares)
                copy(quotients[:done], estimates[b, level])


@kernel
def project_dense(
    matrices: Floats,
    y: Floats,
    sizes: Array,
    cutoffs: Floats,
    least_squares: bool,
    triangle: Triangle,
    probes: Floats,
    estimates: Floats,
    gains: Floats,
) -> None:
    """One factorisation serves every level, and touches only the band of a banded matrix.

    Once the first d equations are absorbed, the leading d x d block of R solves the system of
    size d. Least squares absorbs all the equations first. `probes` are rows of random signs.
    """
    columns, work = np.empty(sizes[-1]), np.empty(sizes[-1])
    for b in range(len(y)):
        matrix, done = matrices[b % len(matrices)], 0
        columns.fill(0.0)
        reset(triangle)
        for level in range(sizes.size):
            size = sizes[level]
            for i in range(done, len(matrix) if least_squares else size):
                absorb(triangle, matrix[i], y[b, i])
                for k in range(columns.size):
                    columns[k] = max(columns[k], abs(matrix[i, k]))
                done = i + 1
            if _is_singular(triangle, columns, size):
                continue
            if _inverse_exceeds(triangle, probes[0], work, size, cutoffs[level]):
                continue
            copy(triangle.rhs[:size], estimates[b, level])
            solve(triangle, estimates[b, level], size)
            squares = 0.0
            for probe in probes:
                copy(probe[:size], work)
                solve(triangle, work, size)
                squares += dot(work[:size], work[:size])
            gains[b, level] = math.sqrt(squares / len(probes))


@kernel
def _is_singular(triangle: Triangle, columns: Floats, size: int) -> bool:
    """Whether some column is, to rounding error, a combination of those before it."""
    for k in range(size):  # noqa: SIM110, as numba has no generator expressions
        if abs(triangle.matrix[k, k]) <= 4 * size * ROUNDING * columns[k]:
            return True
    return False


@kernel
def _inverse_exceeds(
    triangle: Triangle, start: Floats, work: Floats, size: int, cutoff: float
) -> bool:
    """Whether the spectral norm of R^-1 exceeds the cut-off, by inverse iteration."""
    if cutoff == math.inf:
        return False
    for k in range(size):
        work[k] = start[k] * (1 + k / size)  # Signs alone can miss a symmetric matrix's vectors.
    norm = 0.0
    for step in range(NORM_STEPS):
        length = math.sqrt(dot(work[:size], work[:size]))
        if step > 0 and not length <= cutoff:
            return True
        if step > 1 and length < norm * (1 + NORM_TOLERANCE):
            break
        if step > 0 and (length / cutoff) ** step < LEAST_OVERLAP:
            break
        norm = length
        for k in range(size):
            work[k] /= length
        if step % 2:
            solve_transposed(triangle, work, size)
        else:
            solve(triangle, work, size)
    return False


@summing_kernel
def choose_levels(estimates: Floats, sizes: Array, thresholds: Floats, chosen: Array) -> None:
    """Lepski's rule: the first level j with |f_i - f_j| <= thresholds_i for every i > j."""
    for b in range(len(estimates)):
        j, i = 0, 1
        while i < sizes.size:
            distance = 0.0
            for k in range(sizes[i]):
                distance += (estimates[b, i, k] - estimates[b, j, k]) ** 2
            j, i = (j, i + 1) if distance <= thresholds[b, i] ** 2 else (j + 1, j + 2)
        chosen[b] = j
