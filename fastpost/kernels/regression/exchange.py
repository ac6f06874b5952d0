"""Moves between rival sparse sets of atoms, which describe the same feature about equally well.

A move proposes one coefficient with the block integrated out, or two, so that one takes the
other's place. Rivals that differ by more are joined only through sets that have atoms too many, or
that fit badly. So the moves sample a multicanonical density (Berg and Neuhaus, 1992), which is the
posterior up to some cost and is flatter above it, and go on until the cost is back below.
"""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import exp, log
from ..families import Density
from ..jit import Floats, borrowing_kernel, inline, kernel, summing_kernel
from .atoms import Atoms, analyse
from .chain import (
    SLOPE,
    VALUE,
    Chain,
    Data,
    accepts,
    copy,
    log_prior_given,
    take_steps,
    try_steps,
)
from .single import Proposal, draw, fit_proposal, height
from .window import Plane, Window, fill_steps, plane_of, renew, slopes_in

# The log odds against a typical atom in use. The cost of a state counts a misfit in these units.
PRICE = 10.0
# Each excursion waives a random part of the price, up to this. With more it would not come back.
MOST_BOOST = 0.8 * PRICE
# The level lies an exponential distance above the cost, at this rate.
LEVEL_RATE = 2.0
# Few pairs can swap, and the rest are dismissed so cheaply that this many are tried for each atom.
PAIRS = 30
# Nine tenths of a Cauchy spike lie within the root of this many scales.
SPIKE = 30.0
# A walk visits each atom this often, and an excursion is given up after this many walks.
VISITS, MOST_WALKS = 4, 8
# The normal approximation misjudges the odds of a jump, so neither kind is rarer than this.
LEAST_SHARE = 0.15
# Steps that change a coefficient's size little are left mostly to the Hamiltonian moves.
MINOR_SHARE = 0.2


class Target(NamedTuple):
    """The posterior, whose log gains `boost` for each unit of cost above `level`."""

    family: Density
    df: float
    boost: float
    level: float


class Move(NamedTuple):
    """Atom i goes to x, and j to y, by a proposal of this density. They may be one atom."""

    i: int
    j: int
    x: float
    y: float
    density: float


@inline
def use(window: Window, k: int, value: float) -> float:
    return float(value * value / (value * value + window.thresholds[k]))


@summing_kernel
def cost(window: Window, values: Floats, cells: Floats) -> float:
    """The number of atoms in use, plus the misfit."""
    used = fit = 0.0
    for k in range(values.size):
        used += use(window, k, values[k])
    for i in range(cells.shape[1]):
        fit += cells[VALUE, i]
    return used - fit / PRICE


@inline
def log_weight(target: Target, window: Window, values: Floats, cells: Floats) -> float:
    """Below the level, this is the log density of the level given the state."""
    excess = cost(window, values, cells) - target.level
    return excess * (target.boost if excess > 0 else LEVEL_RATE)


@inline
def swap_chance(window: Window, i: int, j: int, x: float, y: float, plane: Plane) -> float:
    """The chance of trying to put j, now at y, in the place of i, now at x.

    Any function would do. This is about the root of the odds under Cauchy tails and a normal
    likelihood, and is small unless i is out of its spike and j is in its own.
    """
    misfit = x * x * (plane.ii - plane.ij * plane.ij / plane.jj) / 2
    leaving, entering = window.scales[i], window.scales[j]
    if not (misfit < 6 * PRICE and plane.ii > 0 and plane.jj > 0 and abs(x) > leaving):
        return 0.0
    needed = (y + x * plane.ij / plane.jj) ** 2 + 1 / plane.jj
    odds = entering / leaving * x * x / (entering * entering + needed)
    odds *= math.sqrt(plane.ii / plane.jj) * exp(-misfit / 2)
    odds /= (1 + SPIKE * (leaving / x) ** 2) * (1 + (y / entering) ** 2 / SPIKE)
    return math.sqrt(min(odds, 1.0)) if odds > 0 else 0.0


@inline
def proposal_for(
    target: Target, window: Window, k: int, value: float, slope: float, curvature: float
) -> Proposal:
    boost = target.boost * use(window, k, abs(value + slope / curvature) + 1 / math.sqrt(curvature))
    return fit_proposal(
        target.family, window.scales[k], value, slope, curvature, boost, LEAST_SHARE
    )


@inline
def propose(
    target: Target, window: Window, i: int, j: int, plane: Plane, rng: np.random.Generator
) -> Move:
    """Draw i with j integrated out, and then j. The density is zero if the move is not worth it."""
    x, y = window.values[i], window.values[j]
    density = 1.0 if i == j else swap_chance(window, i, j, x, y, plane)
    if not (density > 0 and plane.ii > 0 and rng.random() < density):
        return Move(i, j, x, y, 0.0)
    along_i, along_j = slopes_in(window, i, j, plane, window.values, window.slopes)
    share = plane.ij / plane.jj
    first = proposal_for(
        target, window, i, x, along_i - share * along_j, plane.ii - share * plane.ij
    )
    new_x = draw(first, rng)
    density *= height(first, new_x)
    if i == j:
        low, high = min(abs(x), abs(new_x)), max(abs(x), abs(new_x))
        minor = high < 3 * low + 10 * window.scales[i]
        seen = high * high * window.information[i] > 1
        return Move(
            i, j, new_x, new_x, density * (seen and (not minor or rng.random() < MINOR_SHARE))
        )
    second = proposal_for(target, window, j, y, along_j - plane.ij * (new_x - x), plane.jj)
    new_y = draw(second, rng)
    return Move(
        i, j, new_x, new_y, density * height(second, new_y) * (abs(new_y) > window.scales[j])
    )


@inline
def density_back(
    target: Target, window: Window, move: Move, plane: Plane, values: Floats, slopes: Floats
) -> float:
    """Of proposing the move's reverse, which takes j first, from its `values` and `slopes`."""
    i, j, x, y, _ = move
    along_i, along_j = slopes_in(window, i, j, plane, values, slopes)
    slope = along_i + plane.ij * (y - window.values[j])
    density = height(proposal_for(target, window, i, x, slope, plane.ii), window.values[i])
    if i == j:
        return density
    share = plane.ij / plane.ii
    first = proposal_for(
        target, window, j, y, along_j - share * along_i, plane.jj - share * plane.ij
    )
    turned = Plane(plane.jj, plane.ij, plane.ii, plane.line_j, plane.line_i)
    return density * height(first, window.values[j]) * swap_chance(window, j, i, y, x, turned)


@summing_kernel
def prior_gain(target: Target, window: Window, move: Move, values: Floats) -> float:
    """For the new `values`, given the precisions of all but the atoms that were proposed."""
    gain = 0.0
    for k in range(values.size):
        scale, precision = window.scales[k], window.precisions[k]
        df = 0.0 if (k == move.i) | (k == move.j) else target.df
        gain += log_prior_given(target.family, df, scale, precision, values[k])
        gain -= log_prior_given(target.family, df, scale, precision, window.values[k])
    return gain


@borrowing_kernel
def walk(
    target: Target, data: Data, atoms: Atoms, window: Window, chain: Chain, rng: np.random.Generator
) -> None:
    """Make Metropolis-Hastings moves of random atoms and pairs, which together are reversible."""
    size, old = window.values.size, window.values
    steps, values, slopes = window.room[0], window.room[1], window.room[2]
    for _ in range(VISITS * size * (PAIRS + 1)):
        place = rng.random() * size
        i, place = int(place), (place - int(place)) * (PAIRS + 1)
        j = i if place < 1 else int((place - int(place)) * size)
        if place >= 1 and (i == j or abs(old[i]) < window.scales[i]):
            continue
        plane = plane_of(window, i, j)
        move = propose(target, window, i, j, plane, rng)
        if not move.density > 0:
            continue
        fill_steps(window, i, j, plane, move.x - old[i], (move.y - old[j]) * (i != j), steps)
        for k in range(size):
            values[k] = old[k] + steps[k]
        values[j], values[i] = move.y, move.x
        gain = try_steps(data, atoms, window.atoms, steps, chain)
        gain += prior_gain(target, window, move, values)
        gain += log_weight(target, window, values, chain.trial)
        gain -= log_weight(target, window, old, chain.cells)
        analyse(atoms, window.atoms, chain.trial[SLOPE], slopes)
        back = density_back(target, window, move, plane, values, slopes)
        if back > 0 and accepts(gain + log(back / move.density), rng):
            take_steps(window.atoms, steps, chain)
            copy(values, old)
            copy(slopes, window.slopes)
            renew(window, i, target.df, rng)
            if i != j:
                renew(window, j, target.df, rng)


@kernel
def make_excursion(
    family: Density,
    df: float,
    data: Data,
    atoms: Atoms,
    window: Window,
    chain: Chain,
    exact: bool,
    rng: np.random.Generator,
) -> None:
    """Walk until the cost is below a level that is drawn just above the present one.

    A reversible chain that is seen only within a set keeps its distribution there, which is the
    posterior given the level. If it is not back in time, an `exact` one is undone.
    """
    values, before, cells = window.values, window.values.copy(), chain.cells.copy()
    level = cost(window, values, cells) + rng.standard_exponential() / LEVEL_RATE
    target = Target(family, df, MOST_BOOST * rng.random(), level)
    for _ in range(MOST_WALKS):
        walk(target, data, atoms, window, chain, rng)
        if cost(window, values, chain.cells) < level:
            break
    if exact and cost(window, values, chain.cells) >= level:
        values = before
        copy(cells.reshape(-1), chain.cells.reshape(-1))
    for k in range(values.size):
        chain.coefficients[window.atoms[k]] = values[k]
