"""A few large nested systems, solved by matrix products at the speed of the BLAS."""

import numpy as np

from .checks import Array, Floats

# There is no pivoting between levels, so every solution must prove itself by its residual.
RESIDUAL_TOLERANCE = 1e-11


def solve_nested(matrix: Floats, right: Floats, sizes: Array) -> Floats | None:
    """Solve each leading block of `matrix` for the columns of `right`, padding with zeros.

    Each level borders the inverse of the one before, through its Schur complement. None means
    that some block is too near singular for this method.
    """
    solutions = np.zeros((sizes.size, sizes[-1], right.shape[1]))
    inverse, x, done = np.empty((0, 0)), right[:0], 0
    for level, size in enumerate(sizes.tolist()):
        below, reach = matrix[done:size, :done], inverse @ matrix[:done, done:size]
        schur, rest = below @ reach, right[done:size] - below @ x
        np.subtract(matrix[done:size, done:size], schur, out=schur)
        try:
            if size == sizes[-1]:
                added = np.linalg.solve(schur, rest)
            else:
                corner = np.linalg.inv(schur)
                added, edge = corner @ rest, corner @ (below @ inverse)
                inverse = np.block([[inverse + reach @ edge, -(reach @ corner)], [-edge, corner]])
        except np.linalg.LinAlgError:
            return None
        x = solutions[level, :size] = np.concatenate([x - reach @ added, added], dtype=np.float64)
        residual = abs(matrix[:size, :size] @ x - right[:size]).max(axis=0)
        if not (residual <= RESIDUAL_TOLERANCE * abs(right[:size]).max(axis=0)).all():
            return None
        done = size
    return solutions
