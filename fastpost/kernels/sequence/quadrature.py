"""Moments, probabilities and quantiles of single coefficients, by adaptive Gauss quadrature."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from ..elementary import exp
from ..families import Density, turning_point
from ..jit import Floats, inline, kernel, summing_kernel
from .basins import Basin, Frame, find_basins, is_cusp, log_fall, offset_at

ORDER = 16
_ROOTS, _WEIGHTS = legendre.leggauss(ORDER)
NODES, WEIGHTS = (_ROOTS + 1) / 2, _WEIGHTS / 2
# These give the last two Legendre coefficients, and the rule's error is about their square.
EVEN_PROBE, ODD_PROBE = ORDER * legendre.legvander(_ROOTS, ORDER - 1).T[-2:].copy()
TOLERANCE = 3e-4
# A slope ends where its density is this share of what was gathered.
NEGLIGIBLE = 1e-12
FIRST_STEP, SHORTEST_STEP, LONGEST_STEP = 1.0, 1e-4, 16.0

# A panel is a row: its ends in t and its mass. A basin's panels fill rows outward from MIDDLE.
START, STOP, MASS = range(3)
MIDDLE = 512


class Sums(NamedTuple):
    """Integrals of 1, d and d^2 over t, for the offset d in units of the root of the width."""

    mass: float
    first: float
    second: float


class Survey(NamedTuple):
    """A basin's integrals, and the range of rows that hold its panels."""

    log_mass: float
    mass: float
    mean: float
    sd: float
    first_row: int
    end_row: int


@summing_kernel
def _panel(family: Density, frame: Frame, start: float, stop: float) -> tuple[Sums, float, float]:
    """The integrals from `start` to `stop`, and the roughness of the even ones' integrands."""
    mass = first = second = mass_even = mass_odd = second_even = second_odd = 0.0
    per_unit, length = 1 / math.sqrt(frame.width), stop - start
    for node in range(ORDER):
        t = start + length * NODES[node]
        # Roots of densities stay within the floats where the densities themselves do not.
        root, moment = _root_integrands(family, frame, t, per_unit)
        weight = WEIGHTS[node] * length
        mass += weight * (root * root)
        first += weight * (root * moment)
        second += weight * (moment * moment)
        mass_even += weight * EVEN_PROBE[node] * (root * root)
        mass_odd += weight * ODD_PROBE[node] * (root * root)
        second_even += weight * EVEN_PROBE[node] * (moment * moment)
        second_odd += weight * ODD_PROBE[node] * (moment * moment)
    roughness = abs(mass_even) + abs(mass_odd), abs(second_even) + abs(second_odd)
    return Sums(mass, first, second), roughness[0], roughness[1]


@inline
def _root_integrands(
    family: Density, frame: Frame, t: float, per_unit: float
) -> tuple[float, float]:
    offset = offset_at(frame, t)
    exponent = (log_fall(family, frame, offset) + abs(t)) / 2
    root = exp(exponent) if exponent > -700 else 0.0
    return root, root * (offset * per_unit)


@kernel
def _descend(family: Density, frame: Frame, end: float, panels: Floats) -> tuple[Sums, int]:
    """Integrate one slope from t = 0 towards `end`, in panels as long as the tolerance allows."""
    side, reach = math.copysign(1.0, end), abs(end)
    at_cusp = is_cusp(family, frame.mode)
    # The prior may have a kink at zero, so a panel ends there.
    kink = math.log1p(frame.mode / frame.width) if side < 0 and turning_point(family) < 1 else 0.0
    mass = first = second = here = 0.0
    step, count = 3 * FIRST_STEP if at_cusp else FIRST_STEP, 0
    while here < reach and count < MIDDLE:
        there = min(here + step, kink if here < kink else reach, reach)
        start, stop = min(side * here, side * there), max(side * here, side * there)
        sums, mass_error, second_error = _panel(family, frame, start, stop)
        error = max(mass_error / (mass + sums.mass), second_error / (second + sums.second))
        in_cusp = at_cusp and here == 0
        if error > TOLERANCE and step > SHORTEST_STEP and not in_cusp:
            step = (there - here) / 2
            continue
        row = MIDDLE + count if side > 0 else MIDDLE - 1 - count
        panels[row, START], panels[row, STOP], panels[row, MASS] = start, stop, sums.mass
        mass, first, second = mass + sums.mass, first + sums.first, second + sums.second
        here, count = there, count + 1
        step = min(step * (2.0 if error < TOLERANCE / 100 or in_cusp else 1.0), LONGEST_STEP)
        root, moment = _root_integrands(family, frame, side * here, 1 / math.sqrt(frame.width))
        if root * root < NEGLIGIBLE * mass and moment * moment < NEGLIGIBLE * second:
            break
    return Sums(mass, first, second), count


@inline
def _survey(family: Density, basin: Basin, panels: Floats) -> Survey:
    left, left_rows = _descend(family, basin.frame, basin.low, panels)
    right, right_rows = _descend(family, basin.frame, basin.high, panels)
    mass, unit = left.mass + right.mass, math.sqrt(basin.frame.width)
    mean = (left.first + right.first) / mass
    sd = math.sqrt((left.second + right.second) / mass - mean * mean)
    return Survey(
        basin.height + math.log(mass),
        mass,
        basin.frame.mode + unit * mean,
        unit * sd,
        MIDDLE - left_rows,
        MIDDLE + right_rows,
    )


@inline
def new_panels() -> Floats:
    """Room for the panels of two basins."""
    return np.empty((2, 2 * MIDDLE, 3))


@kernel
def survey_all(
    family: Density, problem: Floats, panels: Floats
) -> tuple[int, tuple[Basin, Basin], tuple[Survey, Survey], float]:
    """A coefficient's basins, their surveys, and the log odds of the second against the first."""
    count, basins = find_basins(family, problem)
    first = _survey(family, basins[0], panels[0])
    if count == 1:
        return count, basins, (first, first), -math.inf
    second = _survey(family, basins[1], panels[1])
    return count, basins, (first, second), second.log_mass - first.log_mass


@inline
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@kernel
def moments(family: Density, problems: Floats, out: Floats) -> None:
    """Fill each row of `out` with a mean, an sd and the log of the posterior's normaliser."""
    panels = new_panels()
    for k in range(len(problems)):
        _, (near, far), (inner, outer), log_odds = survey_all(family, problems[k], panels)
        log_share = -_softplus(log_odds)
        inner_root, outer_root = math.exp(log_share / 2), math.exp(-_softplus(-log_odds) / 2)
        inner_mean, outer_mean = inner.mean * near.unit, outer.mean * far.unit
        within = math.hypot(inner.sd * near.unit * inner_root, outer.sd * far.unit * outer_root)
        out[k, 0] = inner_mean * inner_root * inner_root + outer_mean * outer_root * outer_root
        out[k, 1] = math.hypot(within, (outer_mean - inner_mean) * inner_root * outer_root)
        out[k, 2] = inner.log_mass - log_share


@kernel
def _invert(family: Density, frame: Frame, found: Survey, panels: Floats, share: float) -> float:
    """The t below which a basin has this share of its mass, by Newton's method in a bracket."""
    row, wanted = found.first_row, share * found.mass
    while wanted > panels[row, MASS] and row < found.end_row - 1:
        wanted -= panels[row, MASS]
        row += 1
    start = low = panels[row, START]
    high = panels[row, STOP]
    t = (low + high) / 2
    for _ in range(60):
        excess = _panel(family, frame, start, t)[0].mass - wanted
        low, high = (low, t) if excess > 0 else (t, high)
        step = excess / _root_integrands(family, frame, t, 1.0)[0] ** 2
        if abs(step) < 1e-11:
            break
        t = t - step if low < t - step < high else (low + high) / 2
    return float(t)


@kernel
def quantiles(family: Density, problems: Floats, levels: Floats, out: Floats) -> None:
    """Fill out[k, i] with the quantile levels[k, i] of u, in the user's units."""
    panels = new_panels()
    for k in range(len(problems)):
        _, basins, surveys, log_odds = survey_all(family, problems[k], panels)
        inner_share = math.exp(-_softplus(log_odds))
        for index in range(levels.shape[1]):
            level = levels[k, index]
            which = int(level > inner_share)
            share = (level - inner_share) / (1 - inner_share) if which else level / inner_share
            frame = basins[which].frame
            t = _invert(family, frame, surveys[which], panels[which], share)
            out[k, index] = (frame.mode + offset_at(frame, t)) * basins[which].unit
