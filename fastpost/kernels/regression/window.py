"""Some neighbouring atoms, and the lines along which the block makes up for any of them.

Given their auxiliary precisions, the coefficients of the block are nearly normal. Their
regressions on any other atom are rows of the Gram matrix swept on the block (Goodnight, 1979), and
a change of the block costs one update of rank one. The lines only guide proposals.
"""

from typing import NamedTuple

import numpy as np

from ..cholesky import JITTER
from ..elementary import exp, log
from ..jit import Floats, Indices, helper, inline, kernel
from ..vectors import add, copy
from .atoms import Atoms, analyse, fill_gram
from .chain import LEAST_INFORMATION, SLOPE, Chain, Metric, draw_precision

# The swept matrix of this many atoms fits the fastest cache. It holds about five wavelets of each
# level on each side of a point.
ATOMS = 72
# A cell with no counts informs only the sets of atoms that press on it, and would hold a chain to
# those. So a window discounts cells with less information than a random floor: up to this, and
# down by this many factors of e.
HIGHEST_FLOOR, FLOORS = 100.0, 7.0


class Window(NamedTuple):
    atoms: Indices
    values: Floats
    scales: Floats
    information: Floats
    precisions: Floats
    members: Floats
    """1 for those in the block, and else 0."""
    slopes: Floats
    """Of the log likelihood."""
    swept: Floats
    room: Floats


class Plane(NamedTuple):
    """Atoms i and j, with the rest of the block making up for them.

    Their information is [[ii, ij], [ij, jj]]. Each one's line is a weighted sum of rows i and j of
    the swept matrix.
    """

    ii: float
    ij: float
    jj: float
    line_i: tuple[float, float]
    line_j: tuple[float, float]


@kernel
def choose_atoms(atoms: Atoms, information: Floats, rng: np.random.Generator) -> Indices:
    """Those nearest, in their own lengths, to a cell at which the information changes abruptly."""
    cells, centre, total = information.size, 0, 0.0
    for i in range(cells):
        contrast = log((1 + information[i]) / (1 + information[i - 1])) ** 2
        total += contrast
        centre = i if rng.random() * total < contrast else centre
    distances = np.empty(len(atoms.spans))
    for atom in range(distances.size):
        length = atoms.spans[atom, 0, 2] + atoms.spans[atom, 1, 2]
        apart = abs((atoms.spans[atom, 0, 0] + length / 2 - centre + cells / 2) % cells - cells / 2)
        distances[atom] = apart / length * (length < cells) if length else cells
    chosen = np.empty(min(ATOMS, distances.size), np.int64)
    for k in range(chosen.size):
        chosen[k] = distances.argmin()
        distances[chosen[k]] = np.inf
    return chosen


@kernel
def open_window(
    atoms: Atoms, metric: Metric, chain: Chain, df: float, rng: np.random.Generator
) -> Window:
    chosen, weights = choose_atoms(atoms, metric.cells, rng), metric.cells.copy()
    floor = min(weights.sum() / weights.size, HIGHEST_FLOOR) * exp(-FLOORS * rng.random())
    for i in range(weights.size):
        weights[i] *= weights[i] / (weights[i] + floor)
    size = chosen.size
    own, swept = np.zeros((9, size)), np.zeros((size, size))
    window = Window(chosen, own[0], own[1], own[2], own[3], own[4], own[5], swept, own[6:])
    fill_gram(atoms, chosen, weights, swept)
    for k, atom in enumerate(chosen):
        window.values[k], window.scales[k] = chain.coefficients[atom], chain.scales[atom]
        window.information[k] = swept[k, k]
    for k in range(size):
        renew(window, k, df, rng)
    analyse(atoms, chosen, chain.cells[SLOPE], window.slopes)
    return window


@inline
def ridge(window: Window, k: int) -> float:
    return float(window.precisions[k] + JITTER * window.information[k])


@helper
def renew(window: Window, k: int, df: float, rng: np.random.Generator) -> None:
    """Draw an atom's precision, which decides whether it is in the block, and sweep anew."""
    swept, line, was = window.swept, window.room[0], window.members[k]
    undo = -1 / swept[k, k] if was else 1.0
    own = undo - ridge(window, k) if was else swept[k, k]
    window.precisions[k] = draw_precision(df, window.scales[k], window.values[k], rng)
    joins = window.members[k] = window.information[k] > LEAST_INFORMATION * window.precisions[k]
    if not (was or joins):
        return
    redo = 1 / (own + ridge(window, k)) if joins else 1.0
    weight = was * undo - joins * redo * undo * undo
    copy(swept[k], line)
    for row in range(line.size):
        add(weight * line[row], line, swept[row])
    for row in range(line.size):
        swept[row, k] = swept[k, row] = line[row] * undo * redo
    swept[k, k] = -redo if joins else own


@inline
def plane_of(window: Window, i: int, j: int) -> Plane:
    """Undo the sweeps on i and j, in their own corner alone. If they are one atom, j is idle."""
    ii, ij, jj = window.swept[i, i], window.swept[i, j] * (i != j), window.swept[j, j]
    a, b, c, d = 1.0, 0.0, 0.0, 1.0
    if window.members[i]:
        ratio = ij / ii
        a, c = -1 / ii, -ratio
        ii, ij, jj = -1 / ii - ridge(window, i), -ratio, jj - ratio * ij
    if window.members[j]:
        ratio = ij / jj
        a, b, c, d = a - ratio * c, -ratio, -c / jj, -1 / jj
        ii, ij, jj = ii - ratio * ij, -ratio, -1 / jj - ridge(window, j)
    return Plane(ii, ij, jj, (a, b), (c, d))


@helper
def slopes_in(
    window: Window, i: int, j: int, plane: Plane, values: Floats, slopes: Floats
) -> tuple[float, float]:
    """Of the log posterior along the two lines, less the priors of i and j."""
    first = second = 0.0
    for k in range(np.uint64(values.size)):
        slope = (slopes[k] - window.precisions[k] * values[k]) * window.members[k]
        slope = slope if (k != np.uint64(i)) & (k != np.uint64(j)) else 0.0
        first += window.swept[i, k] * slope
        second += window.swept[j, k] * slope
    along_i = slopes[i] - plane.line_i[0] * first - plane.line_i[1] * second
    return along_i, slopes[j] - plane.line_j[0] * first - plane.line_j[1] * second


@inline
def fill_steps(
    window: Window, i: int, j: int, plane: Plane, dx: float, dy: float, steps: Floats
) -> None:
    """Every atom's step, when i goes `dx` along its line and j goes `dy`."""
    first = dx * plane.line_i[0] + dy * plane.line_j[0]
    second = dx * plane.line_i[1] + dy * plane.line_j[1]
    for k in range(steps.size):
        steps[k] = -(first * window.swept[i, k] + second * window.swept[j, k]) * window.members[k]
    steps[j], steps[i] = dy, dx
