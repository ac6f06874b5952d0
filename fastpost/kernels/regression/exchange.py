"""Moves between rival sparse sets of atoms, which describe the same feature about equally well.

A move proposes one coefficient with the block integrated out, or two, so that one takes the
other's place.
"""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import exp, log
from ..families import Density
from ..jit import Floats, helper, inline, spliced
from ..vectors import copy
from .atoms import Atoms, analyse
from .chain import SLOPE, Chain, Data, accepts, log_prior_given, take_steps, try_steps
from .single import Proposal, draw, fit_proposal, height
from .window import Plane, Window, fill_steps, plane_of, renew, slopes_in

# No swap is tried that would worsen the fit by more than this, in log likelihood.
WORST_MISFIT = 60.0
# Few pairs can swap, and the rest are dismissed so cheaply that this many are tried for each atom.
PAIRS = 30
# Nine tenths of a Cauchy spike lie within the root of this many scales.
SPIKE = 30.0
# A walk visits each atom this often, which repays the cost of opening its window.
VISITS = 4
# The normal approximation misjudges the odds of a jump, so neither kind is rarer than this.
LEAST_SHARE = 0.15
# Steps that change a coefficient's size little are left mostly to the Hamiltonian moves.
MINOR_SHARE = 0.2


class Move(NamedTuple):
    """Atom i goes to x, and j to y, by a proposal of this density. They may be one atom."""

    i: int
    j: int
    x: float
    y: float
    density: float


@inline
def swap_chance(window: Window, i: int, j: int, x: float, y: float, plane: Plane) -> float:
    """The chance of trying to put j, now at y, in the place of i, now at x.

    Any function would do. This is about the root of the odds under Cauchy tails and a normal
    likelihood, and is small unless i is out of its spike and j is in its own.
    """
    misfit = x * x * (plane.ii - plane.ij * plane.ij / plane.jj) / 2
    leaving, entering = window.scales[i], window.scales[j]
    if not (misfit < WORST_MISFIT and plane.ii > 0 and plane.jj > 0 and abs(x) > leaving):
        return 0.0
    needed = (y + x * plane.ij / plane.jj) ** 2 + 1 / plane.jj
    odds = entering / leaving * x * x / (entering * entering + needed)
    odds *= math.sqrt(plane.ii / plane.jj) * exp(-misfit / 2)
    odds /= (1 + SPIKE * (leaving / x) ** 2) * (1 + (y / entering) ** 2 / SPIKE)
    return math.sqrt(min(odds, 1.0)) if odds > 0 else 0.0


@helper
def proposal_for(
    family: Density, scale: float, value: float, slope: float, curvature: float
) -> Proposal:
    return fit_proposal(family, scale, value, slope, curvature, LEAST_SHARE)


@spliced
def propose(
    family: Density, window: Window, i: int, j: int, plane: Plane, rng: np.random.Generator
) -> Move:
    """Draw i with j integrated out, and then j. The density is zero if the move is not worth it."""
    x, y = window.values[i], window.values[j]
    density = 1.0 if i == j else swap_chance(window, i, j, x, y, plane)
    if not (density > 0 and plane.ii > 0 and rng.random() < density):
        return Move(i, j, x, y, 0.0)
    along_i, along_j = slopes_in(window, i, j, plane, window.values, window.slopes)
    share = plane.ij / plane.jj
    first = proposal_for(
        family, window.scales[i], x, along_i - share * along_j, plane.ii - share * plane.ij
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
    second = proposal_for(family, window.scales[j], y, along_j - plane.ij * (new_x - x), plane.jj)
    new_y = draw(second, rng)
    return Move(
        i, j, new_x, new_y, density * height(second, new_y) * (abs(new_y) > window.scales[j])
    )


@spliced
def density_back(
    family: Density, window: Window, move: Move, plane: Plane, values: Floats, slopes: Floats
) -> float:
    """Of proposing the move's reverse, which takes j first, from its `values` and `slopes`."""
    i, j, x, y, _ = move
    along_i, along_j = slopes_in(window, i, j, plane, values, slopes)
    slope = along_i + plane.ij * (y - window.values[j])
    density = height(proposal_for(family, window.scales[i], x, slope, plane.ii), window.values[i])
    if i == j:
        return density
    share = plane.ij / plane.ii
    first = proposal_for(
        family, window.scales[j], y, along_j - share * along_i, plane.jj - share * plane.ij
    )
    turned = Plane(plane.jj, plane.ij, plane.ii, plane.line_j, plane.line_i)
    return density * height(first, window.values[j]) * swap_chance(window, j, i, y, x, turned)


@helper
def prior_gain(
    family: Density, auxiliary_df: float, window: Window, move: Move, values: Floats
) -> float:
    """For the new `values`, given the precisions of all but the atoms that were proposed."""
    gain = 0.0
    for k in range(values.size):
        scale, precision = window.scales[k], window.precisions[k]
        df = 0.0 if (k == move.i) | (k == move.j) else auxiliary_df
        gain += log_prior_given(family, df, scale, precision, values[k])
        gain -= log_prior_given(family, df, scale, precision, window.values[k])
    return gain


@helper
def walk(
    family: Density,
    df: float,
    data: Data,
    atoms: Atoms,
    window: Window,
    chain: Chain,
    rng: np.random.Generator,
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
        move = propose(family, window, i, j, plane, rng)
        if not move.density > 0:
            continue
        fill_steps(window, i, j, plane, move.x - old[i], (move.y - old[j]) * (i != j), steps)
        for k in range(size):
            values[k] = old[k] + steps[k]
        values[j], values[i] = move.y, move.x
        gain = try_steps(data, atoms, window.atoms, steps, chain)
        gain += prior_gain(family, df, window, move, values)
        analyse(atoms, window.atoms, chain.trial[SLOPE], slopes)
        back = density_back(family, window, move, plane, values, slopes)
        if back > 0 and accepts(gain + log(back / move.density), rng):
            take_steps(window.atoms, steps, chain)
            copy(values, old)
            copy(slopes, window.slopes)
            renew(window, i, df, rng)
            if i != j:
                renew(window, j, df, rng)
    for k in range(size):
        chain.coefficients[window.atoms[k]] = old[k]  # A step to a tiny value loses its digits.
