"""Noise in a matrix of many channels: what is left when the components that they share are gone."""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats
from .likelihood import MARGIN

# A line is first predicted from so many of its neighbours.
NEIGHBOURS = 64
# The components and the levels of the lines are found in turn this often.
ROUNDS = 3


class Factors(NamedTuple):
    """A matrix of low rank plus noise of sd 1, once its rows and columns are divided by their sds.

    It is near `left` times the transpose of `right`, whose columns are orthonormal.
    """

    left: Floats
    right: Floats
    row_sds: Floats
    column_sds: Floats


def factorise(matrix: Floats, sd: Floats | None, own: Floats | None) -> Factors:
    """Scale the matrix, which is not wider than tall, in place, and fill it where it is weak.

    `own` is 0 where a value is missing, and becomes the share of the noise's usual precision.
    """
    rows, columns = np.ones(len(matrix)), np.ones(matrix.shape[1])

    def scale(by_row: Floats, by_column: Floats) -> None:
        for factors, total, axis in (by_row, rows, 1), (by_column, columns, 0):
            np.divide(matrix, np.expand_dims(factors, axis), out=matrix)
            total *= factors

    if sd is None:
        scale(rows.copy(), _unpredicted(matrix))
    else:
        by_column = np.median(sd[:: len(sd) // NEIGHBOURS + 1], axis=0)
        scale(np.median((sd / by_column)[:, :: sd.shape[1] // NEIGHBOURS + 1], axis=1), by_column)
        if own is not None:
            own *= np.minimum((np.outer(rows, columns) / sd) ** 2, 1)
    if own is not None:
        _fill(matrix, own)
    for _ in range(ROUNDS * (sd is None)):
        scale(*_levels(matrix, own, rows, columns))
    right = _components(matrix, known=True)
    return Factors(matrix @ right, right, rows, columns)


def _fill(matrix: Floats, own: Floats) -> None:
    """EM, with components added a few at a time, lest they take up the first guess's errors."""
    data, most = own * matrix, 1
    while True:
        right = _components(matrix, known=False)
        rank, right = right.shape[1], right[:, :most]
        for _ in range(2 * ROUNDS):
            left = matrix @ right
            matrix[:] = data + (1 - own) * (left @ right.T)
            right = np.linalg.qr(matrix.T @ left)[0]
        if rank < most:
            return
        most += 1 + most // 4


def _unpredicted(matrix: Floats) -> Floats:
    """Each column's sd about its regression on its neighbours."""
    sds, width = [], min(NEIGHBOURS, len(matrix) // 4)
    for block in np.array_split(matrix, -(-matrix.shape[1] // width), axis=1):
        gram = block.T @ block
        gram += np.eye(len(gram)) * (_rounding(np.trace(gram)) + np.finfo(float).eps ** 2)
        sds.append(np.diag(np.linalg.inv(gram)) ** -0.5 / math.sqrt(len(block) - len(gram) + 1))
    return np.concatenate(sds)


def _rounding(power: float) -> float:
    """The most that float64 can lose from an eigenvalue, beside one of this power."""
    return float(16 * np.finfo(float).eps * power)


def _components(matrix: Floats, known: bool) -> Floats:
    """The right singular vectors above the edge that noise reaches, and at least one.

    The noise's variance is 1 if it is `known`, or else that of the components below the edge.
    """
    powers, vectors = np.linalg.eigh(matrix.T @ matrix)
    powers, (tall, wide), rank = powers[::-1], matrix.shape, 0
    roots = math.sqrt(tall), math.sqrt(wide)
    # Tracy and Widom's law passes 2 of its units once in a hundred times.
    edge = sum(roots) ** 2 + 2 * sum(roots) * (1 / roots[0] + 1 / roots[1]) ** (1 / 3)
    while True:
        variance = 1 if known else powers[rank:].sum() / (tall - rank) / (wide - rank)
        above = min(
            np.sum(powers > edge * variance + _rounding(powers[0])), wide * (1 + known) // 2
        )
        if above <= rank:
            return np.ascontiguousarray(vectors[:, ::-1][:, : max(rank, 1)])
        rank = int(above)


def _levels(
    matrix: Floats, own: Floats | None, rows: Floats, columns: Floats
) -> tuple[Floats, Floats]:
    """The factors by which the residuals correct the sds of the rows and the columns."""
    right = _components(matrix, known=False)
    left = matrix @ right
    squares = left @ right.T
    squares -= matrix
    squares *= squares
    # What a line lends to the components is lost from its residuals.
    spare = [1 - np.sum(np.linalg.qr(own)[0] ** 2, axis=1) for own in (left, right)]
    spare = [np.maximum(each, 1 / 4) for each in spare]
    freedoms = [each * other.sum() for each, other in zip(spare, spare[::-1], strict=True)]
    if own is not None:
        freedoms = [each * own.mean(axis=1 - axis) for axis, each in enumerate(freedoms)]
    by_column = _shrunk(squares.sum(axis=0) * columns**2, freedoms[1]) / columns**2
    by_row = _shrunk(squares @ (1 / by_column) * rows**2, freedoms[0]) / rows**2
    return np.sqrt(by_row), np.sqrt(by_column)


def _shrunk(sums: Floats, freedoms: Array) -> Floats:
    """Variances from sums of squares, drawn together as far as chance explains their scatter."""
    usual = np.median(sums / (freedoms + 1)) or sums.mean() or np.finfo(float).eps ** 2
    logs, chance = np.log((sums / usual + 1) / (freedoms + 1)), 2 / (freedoms + 1)
    scatter = np.var(logs) - chance.mean() * (1 + math.sqrt(4 * MARGIN / logs.size))
    shape = np.exp(logs * max(scatter, 0) / (max(scatter, 0) + chance))
    return np.asarray(shape * ((sums / shape).sum() / freedoms.sum() or usual))
