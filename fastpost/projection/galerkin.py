"""Galerkin's projection estimator (Trabs, section 3)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import Array, Floats, InputError, count, real_array, require
from ..kernels import galerkin as kernels
from ..kernels.givens import new_triangle
from ..operators import Matrix, Operator, check_operator, made_real, observed_operators

# A residual above this share of the data marks a system that is too near singular for LU.
RESIDUAL_TOLERANCE = 1e-11
# Within these limits, an LU factorisation for each level beats rotations that all levels share.
MOST_LAPACK_LEVELS, LEAST_LAPACK_SIZE = 12, 128


class Batch(NamedTuple):
    """Data sets in rows, with an operator for each or one for all."""

    y: Floats
    operators: Floats
    shape: tuple[int, ...]
    banded: bool

    def largest_size(self, least_squares: bool) -> int:
        return int(self.operators.shape[-1] if least_squares else min(self.operators.shape[1:]))


def checked_batch(y: ArrayLike, operator: Operator, theta_observed: ArrayLike) -> Batch:
    check_operator(operator)
    y = np.atleast_1d(real_array("y", y))
    theta = real_array("theta_observed", theta_observed, copy=False)
    shape, dimensions = y.shape[:-1], operator.theta_dimensions()
    if theta.ndim <= (dimensions or 0):
        thetas = theta[np.newaxis]
    elif theta.shape[: len(shape)] == shape:
        thetas = theta.reshape(-1, *theta.shape[len(shape) :])
    else:
        raise InputError(
            f"theta_observed must start with the batch's shape {shape}, but has shape {theta.shape}"
        )
    values = observed_operators(operator, thetas, y.shape[-1])
    values, y = made_real(values, y.reshape(-1, y.shape[-1]))
    banded = isinstance(operator, Matrix) and operator.bandwidth is not None
    return Batch(np.ascontiguousarray(y), np.ascontiguousarray(values), shape, banded)


def project(
    batch: Batch, sizes: Array, cutoff: ArrayLike | None, least_squares: bool, probes: int = 1
) -> tuple[Floats, Floats]:
    """The estimates at each of the rising sizes, and what each does to white noise."""
    cutoffs = np.full(sizes.size, math.inf)
    if cutoff is not None:
        given = real_array("cutoff", cutoff)
        require("cutoff", given, given > 0, "be positive")
        if given.shape not in ((), sizes.shape):
            raise InputError(f"cutoff must be one number or {sizes.size}, not {given.size}")
        cutoffs[:] = given
    estimates = np.zeros((len(batch.y), sizes.size, sizes[-1]))
    gains = np.zeros(estimates.shape[:2])
    if batch.operators.ndim == 2:
        kernels.project_diagonal(batch.operators, batch.y, sizes, cutoffs, estimates, gains)
        return estimates, gains
    signs = np.sign(np.random.default_rng(0).standard_normal((probes, sizes[-1])))
    few_and_large = sizes.size <= MOST_LAPACK_LEVELS and sizes[-1] >= LEAST_LAPACK_SIZE
    if few_and_large and cutoff is None and not (least_squares or batch.banded):
        for b, y in enumerate(batch.y):
            right = np.vstack([y[: sizes[-1]], signs]).T
            solved = _solve_each(batch.operators[b % len(batch.operators)], right, sizes)
            if solved is None:
                break
            estimates[b] = solved[..., 0]
            gains[b] = np.sqrt((solved[..., 1:] ** 2).sum(axis=1).mean(axis=1))
        else:
            return estimates, gains
    kernels.project_dense(
        *(batch.operators, batch.y, sizes, cutoffs, bool(least_squares)),
        *(new_triangle(sizes[-1]), signs, estimates, gains),
    )
    return estimates, gains


def _solve_each(matrix: Floats, right: Floats, sizes: Array) -> Floats | None:
    """Each leading block's solutions, padded with zeros, unless some block is nearly singular."""
    solutions = np.zeros((sizes.size, *right.shape))
    for solution, size in zip(solutions, sizes, strict=True):
        block, own = matrix[:size, :size], right[:size]
        try:
            solution[:size] = np.linalg.solve(block, own)
        except np.linalg.LinAlgError:
            return None
        residual = abs(block @ solution[:size] - own).max(axis=0)
        if not (residual <= RESIDUAL_TOLERANCE * abs(own).max(axis=0)).all():
            return None
    return solutions


def galerkin(
    y: ArrayLike,
    operator: Operator,
    theta_observed: ArrayLike,
    size: ArrayLike | None = None,
    *,
    cutoff: ArrayLike | None = None,
    least_squares: bool = False,
) -> Floats:
    """The projection estimator (3.6): the solution of K_T f = Y on the first `size` coefficients.

    It is zero where that system is singular, or where the spectral norm of its inverse exceeds
    `cutoff`, the paper's tau / sigma_j. With `least_squares` it is Remark 7's estimator, which
    uses every row of a matrix.

    `size` may be a rising sequence, with one `cutoff` for each; the estimates then share their
    work, and are padded with zeros. Leading axes of `y` and `theta_observed` are replications.
    The result has those axes, then one for the sizes if there are several, then coefficients.
    """
    batch = checked_batch(y, operator, theta_observed)
    largest = batch.largest_size(least_squares)
    given = np.asarray(largest if size is None else size)
    sizes = np.array([count("size", each) for each in given.ravel().tolist()], dtype=np.int64)
    if given.ndim > 1 or not sizes.size or (np.diff(sizes) <= 0).any():
        raise InputError(f"size must be a number or a rising sequence, not {size!r}")
    if sizes[-1] > largest:
        raise InputError(f"size is {sizes[-1]}, but the operator allows at most {largest}")
    estimates, _ = project(batch, sizes, cutoff, least_squares)
    return estimates.reshape(*batch.shape, *given.shape, -1)
