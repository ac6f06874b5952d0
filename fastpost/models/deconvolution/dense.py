"""Positive definite matrices, held in their upper triangles, which LAPACK sees as the lower."""

import numpy as np
from scipy.linalg import blas, lapack

from ...checks import Floats

# Above this size, halving a triangle inverts it twice as fast as OpenBLAS does.
SMALLEST_HALVED = 96


def cholesky(upper: Floats) -> Floats:
    """The lower factor, in place. The diagonal is raised past the sums' rounding errors."""
    upper.flat[:: len(upper) + 1] *= 1 + len(upper) * np.finfo(float).eps
    root, failed = lapack.dpotrf(upper.T, lower=1, clean=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("the posterior's covariance is not positive definite")
    return np.asarray(root)


def solved(root: Floats, vector: Floats) -> Floats:
    return np.asarray(lapack.dpotrs(root, vector, lower=1)[0])


def product(upper: Floats, vector: Floats) -> Floats:
    return np.asarray(blas.dsymv(1.0, upper.T, vector, lower=1))


def inverse(root: Floats) -> Floats:
    """That of the matrix whose factor this is. The factor is overwritten."""
    _invert_triangle(root)
    return np.asarray(lapack.dlauum(root, lower=1, overwrite_c=1)[0].T)


def _invert_triangle(root: Floats) -> None:
    if len(root) <= SMALLEST_HALVED:
        root[:] = lapack.dtrtri(root, lower=1)[0]
        return
    half = len(root) // 2
    first, last = root[:half, :half], root[half:, half:]
    _invert_triangle(first)
    _invert_triangle(last)
    corner = blas.dtrmm(-1.0, first, root[half:, :half], side=1, lower=1)
    root[half:, :half] = blas.dtrmm(1.0, last, corner, lower=1, overwrite_b=1)


def whitened(upper: Floats, root: Floats) -> Floats:
    """K = L^-1 C, for a factor L of C + D. The data take K' K off the prior covariance C."""
    whole = np.triu(upper)
    whole += np.triu(upper, 1).T
    return np.asarray(blas.dtrsm(1.0, root, whole.T, lower=1, overwrite_b=1))


def reduced_variances(upper: Floats, root: Floats) -> Floats:
    """The diagonal of C - K' K."""
    taken = np.sum(whitened(upper, root) ** 2, axis=0)
    return np.asarray(np.maximum(upper.diagonal() - taken, 1e-13 * upper.diagonal()))


def reduced_root(upper: Floats, root: Floats) -> Floats:
    """R with R R' = C - K' K, but for a ten-thousandth of the least variance."""
    covariance = blas.dsyrk(-1.0, whitened(upper, root), 1.0, upper.T, trans=1, lower=1)
    least = np.maximum(covariance.diagonal(), 1e-15 * upper.diagonal()).min()
    columns, order, rank, _ = lapack.dpstrf(covariance, tol=1e-4 * least, lower=1, overwrite_a=1)
    return np.asarray(np.tril(columns[:, :rank])[np.argsort(order)])
