"""Which solver takes a problem: the exact one wherever its matrices are affordable."""

import numpy as np
from scipy import sparse

from ...checks import Floats
from ...models.deconvolution.maps import LinearMap
from ...models.deconvolution.signals import SignalSolver
from ...models.deconvolution.solver import LEAST_NOISE, Solver, root_mean_square, typical_functions
from ...models.deconvolution.splitting import SplittingSolver
from ...models.deconvolution.tiles import problem_of, tiles_of
from .noise import variation

# The work grows as the cube of a tile's columns, and at this many it takes about a minute.
MOST_COLUMNS = 4096
# An operator that cannot tell finer detail from noise has its f on so many knots.
KNOTS = 768
MOST_ENTRIES = 2**26


def solvers_for(
    operator: LinearMap,
    y: Floats,
    sd: float,
    positions: Floats | None,
    nonnegative: bool,
    threads: int | None,
) -> list[Solver]:
    """Rivals, for the evidence to choose among. Uneven `positions` may or may not suit the prior:
    a function on a logarithmic axis is smooth along its indices."""
    splitting = SplittingSolver(operator, nonnegative, threads)
    if len(operator.domain) > 1:
        return [splitting]
    spread = variation(y)
    tiles = tiles_of(operator, y / (max(sd, LEAST_NOISE * spread) or 1.0))
    widest = max(tiles, key=lambda tile: tile.columns.size)
    size = widest.columns.size
    if size > MOST_COLUMNS and widest.rows.size * size > MOST_ENTRIES:
        return [splitting]
    if size > 2 * KNOTS and _is_smooth(
        problem_of(widest, operator, operator.first_estimate(y))[0], spread, sd
    ):
        tiles = [t._replace(knots=_lines(np.arange(t.columns.size * 1.0), KNOTS)) for t in tiles]
    elif size > MOST_COLUMNS:
        return [splitting]
    rivals: list[Solver] = [SignalSolver(operator, nonnegative, threads, tiles)]
    if positions is not None and size > 2:
        steps = np.diff(positions)
        if np.ptp(steps) > abs(np.median(steps)) / 2:
            knotted = [tiles[0]._replace(knots=_lines(positions, min(2 * size, KNOTS)))]
            rivals.append(SignalSolver(operator, nonnegative, threads, knotted))
    return rivals


def _lines(positions: Floats, count: int) -> sparse.csr_array:
    """The matrix that interpolates, along straight lines, from so many evenly spaced knots."""
    places = (positions - positions.min()) / np.ptp(positions) * (count - 1)
    below = np.minimum(places.astype(int), count - 2)
    shares, rows = places - below, np.tile(np.arange(places.size), 2)
    return sparse.csr_array(
        (np.append(1 - shares, shares), (rows, np.append(below, below + 1))), (places.size, count)
    )


def _is_smooth(matrix: Floats, spread: float, sd: float) -> bool:
    """Whether what the knots miss of a random walk is lost in the noise."""
    from scipy.sparse.linalg import spsolve

    walks = typical_functions((matrix.shape[1],)).T
    lines = _lines(np.arange(len(walks) * 1.0), KNOTS)
    missed = walks - lines @ spsolve((lines.T @ lines).tocsc(), lines.T @ walks)
    return root_mean_square(matrix @ missed) * spread < root_mean_square(matrix @ walks) * sd / 4
