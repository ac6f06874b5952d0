"""The sweep of cases A and B: f given theta, and then theta with f carried along.

With f held still a small noise pins theta, which is why the paper's Gibbs sampler freezes.
Theta falls into blocks that are independent given y: one in case A, and one a frequency in case B.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..elementary import exp, log
from ..families import Density, log_density
from ..jit import Floats, Indices, borrowing_kernel, helper, inline, method, spliced
from ..quantiles import cauchy_quantile
from ..random import fill_normal, fill_uniform
from ..vectors import copy, total
from .coefficient import refresh as refresh_one
from .diagonal import Diagonal
from .matrix import Dense
from .slices import MOST_CUTS, doubt, open_bracket, try_bracket
from .spectra import Spectrum, evaluate

# Theta waits this many sweeps of the warm-up, for f to find the data.
SETTLING_SWEEPS = 5
# A block makes its dearer moves in at least this share of the sweeps, for a tenth of the time.
RARELY = 1 / 256
# With half its proposals refused, a chain has a third of the effective draws.
INTOLERABLE = 0.5
# This share of the sweeps proposes theta from T however seldom that works, to find other modes.
FEWEST_PROPOSALS = 1 / 8
# The rows of a chain's room for theta.
ROWS = 4
ORIGIN, DIRECTION, LEVEL, BEFORE = range(ROWS)


# The posterior of `f` under the operator's `values`, whose `heights` sum to y's log density. Its
# `means` are f's conditional ones, if the prior is Gaussian. Each has the three methods below.
Problem = Diagonal | Dense


@method
def refresh(problem: Problem, sweep: int, rng: Generator) -> None:
    """Update f, and tie it to random numbers whose law hardly depends on the operator."""


@method
def carry(problem: Problem, first: int, end: int) -> None:
    """For new values, put these coefficients where those numbers say, and find their heights."""


@method
def hold(problem: Problem, first: int, end: int) -> None:
    """For new values, find the heights with f held still."""


class Parameters(NamedTuple):
    """What T and the prior say of theta: N(centres, widths^2), times h(theta / scales).

    A flat or Gaussian prior is part of the first factor, and has no h.
    """

    centres: Floats
    widths: Floats
    scales: Floats


class Chain(NamedTuple):
    problem: Problem
    spectrum: Spectrum
    parameters: Parameters
    gibbs: bool
    theta: Floats
    room: Floats


class Block(NamedTuple):
    """A range of theta, and the range of f that it acts on."""

    start: int
    stop: int
    first: int
    end: int


class Ridges(NamedTuple):
    """Case A's dearer moves: slices along each axis, and along differences of past thetas."""

    centres: Floats
    steps: Floats
    history: Floats

    def explore(
        self, chain: Chain, h: Density | None, block: Block, height: float, rng: Generator
    ) -> None:
        size, history = chain.theta.size, self.history
        height = _slice_axes(chain, h, block, height, self.centres, self.steps, rng)
        for _ in range(size if size > 1 else 0):
            one, other = int(rng.random() * len(history)), int(rng.random() * len(history))
            for j in range(size):
                chain.room[DIRECTION, j] = history[one, j] - history[other, j]
            height = _slice(chain, h, block, height, math.nan, False, rng)

    def learn(self, theta: Floats, sweep: int) -> None:
        """A step is the mean distance between neighbours in the history."""
        history = self.history
        for j in range(theta.size):
            history[sweep % len(history), j], summed, distance = theta[j], 0.0, 0.0
            for row in range(len(history)):
                summed += history[row, j]
                distance += abs(history[row, j] - history[row - 1, j])
            self.centres[j] = summed / len(history)
            self.steps[j] = distance / len(history) if distance else self.steps[j]


class Frequencies(NamedTuple):
    """Case B's. Where T cannot tell theta from zero, it has either sign and any size."""

    def explore(
        self, chain: Chain, h: Density | None, block: Block, height: float, rng: Generator
    ) -> None:
        centres, widths, _ = chain.parameters
        height = _slice_axes(chain, h, block, height, centres, widths, rng)
        height = _slice(chain, h, block, height, math.nan, True, rng)
        level = height + _log_given_t(chain, h, block) + log(rng.random())
        _save(chain, block)
        if block.stop - block.start == 1:
            chain.theta[block.start] *= -1
        else:
            level += _turn(chain, block.start, rng)
        if not _assess(chain, block) + _log_given_t(chain, h, block) > level:
            _restore(chain, block)
            _assess(chain, block)


@method
def explore(
    moves: Ridges | Frequencies,
    chain: Chain,
    h: Density | None,
    block: Block,
    height: float,
    rng: Generator,
) -> None:
    """Make a block's dearer moves, from a theta of this height."""


@method
def learn(moves: Ridges | Frequencies, theta: Floats, sweep: int) -> None:
    """Take note of a theta of the warm-up."""


@borrowing_kernel
def run_sweeps(
    chain: Chain,
    h: Density | None,
    moves: Ridges | Frequencies,
    blocks: Indices,
    accepted_in_warmup: Floats,
    first: int,
    warmup: int,
    rng: Generator,
    out: tuple[Floats, Floats, Floats],
    acceptance: Floats,
) -> None:
    """Fill rows of theta, f and f's conditional mean, where each has columns."""
    problem = chain.problem
    for row in range(acceptance.size):
        sweep, acceptance[row] = first + row, 1.0
        if chain.gibbs:
            _assess(chain, Block(0, chain.theta.size, 0, problem.f.size))
        else:
            refresh(problem, sweep, rng)
        if chain.parameters.widths[0] > 0 and sweep >= min(SETTLING_SWEEPS, warmup // 2):
            acceptance[row] = _move(chain, h, moves, blocks, accepted_in_warmup, sweep, warmup, rng)
            if sweep < warmup:
                learn(moves, chain.theta, sweep)
        if chain.gibbs:
            refresh(problem, sweep, rng)
        for index, recorded in enumerate((chain.theta, problem.f, problem.means)):
            copy(recorded[: out[index].shape[1]], out[index][row])


@spliced
def _move(
    chain: Chain,
    h: Density | None,
    moves: Ridges | Frequencies,
    blocks: Indices,
    accepted_in_warmup: Floats,
    sweep: int,
    warmup: int,
    rng: Generator,
) -> float:
    """Propose all of theta from T alone, test each block, and return the share accepted."""
    heights, before, levels = chain.problem.heights, chain.room[BEFORE], chain.room[LEVEL]
    tried, best = min(sweep, warmup) - min(SETTLING_SWEEPS, warmup // 2), 0.0
    fill_uniform(rng, levels)
    for j in range(levels.size):
        levels[j] = log(levels[j])
    for b in range(len(blocks)):
        before[b] = _sum(heights, blocks[b, 2], blocks[b, 3])
        best = max(best, accepted_in_warmup[b])
    whole = Block(0, chain.theta.size, 0, chain.problem.f.size)
    _save(chain, whole)
    # Where every block makes its dearer moves in any case, few proposals are worth their cost.
    worth = max(best / (tried + 1) / (1 - INTOLERABLE), FEWEST_PROPOSALS)
    proposing, accepted, coin = sweep < warmup or rng.random() < worth, 0, rng.random()
    if proposing:
        _propose(chain, h, rng)
        _assess(chain, whole)
    for b in range(len(blocks)):
        block = Block(blocks[b, 0], blocks[b, 1], blocks[b, 2], blocks[b, 3])
        height = _sum(heights, block.first, block.end)
        took = proposing and height > before[b] + levels[b]
        if not took:
            _restore(chain, block)
        if coin < max(doubt(accepted_in_warmup[b], tried, INTOLERABLE), RARELY):
            explore(moves, chain, h, block, height if took else before[b], rng)
        elif not took:
            _assess(chain, block)
        accepted += took
        accepted_in_warmup[b] += took and sweep < warmup
    return accepted / len(blocks)


@helper
def _propose(chain: Chain, h: Density | None, rng: Generator) -> None:
    """A step that is reversible for the law of theta given T, and nearly independent."""
    theta, origin, (centres, widths, scales) = chain.theta, chain.room[ORIGIN], chain.parameters
    fill_normal(rng, theta)
    for j in range(theta.size):
        theta[j] = centres[j] + widths[j] * theta[j]
        if h is not None:
            y, s, z = centres[j] / widths[j], scales[j] / widths[j], origin[j] / scales[j]
            theta[j] = scales[j] * refresh_one(h, y, s, z, rng)


@inline
def _sum(heights: Floats, first: int, end: int) -> float:
    return float(heights[np.uint64(first)]) if end == first + 1 else total(heights[first:end])


@inline
def _save(chain: Chain, block: Block) -> None:
    for j in range(np.uint64(block.start), np.uint64(block.stop)):
        chain.room[ORIGIN, j] = chain.theta[j]


@inline
def _restore(chain: Chain, block: Block) -> None:
    for j in range(block.start, block.stop):
        chain.theta[j] = chain.room[ORIGIN, j]


@helper
def _assess(chain: Chain, block: Block) -> float:
    """Bring a block's operator and f up to date with its theta, and return their height."""
    evaluate(chain.spectrum, chain.theta, chain.problem.values, block.first, block.end)
    if chain.gibbs:
        hold(chain.problem, block.first, block.end)
    else:
        carry(chain.problem, block.first, block.end)
    return _sum(chain.problem.heights, block.first, block.end)


@helper
def _log_given_t(chain: Chain, h: Density | None, block: Block) -> float:
    (centres, widths, scales), height = chain.parameters, 0.0
    for j in range(block.start, block.stop):
        height -= 0.5 * ((chain.theta[j] - centres[j]) / widths[j]) ** 2
        if h is not None:
            height += log_density(h, chain.theta[j] / scales[j])
    return height


@spliced
def _slice_axes(
    chain: Chain,
    h: Density | None,
    block: Block,
    height: float,
    centres: Floats,
    steps: Floats,
    rng: Generator,
) -> float:
    for axis in range(block.start, block.stop):
        for j in range(block.start, block.stop):
            chain.room[DIRECTION, j] = steps[j] * (j == axis)
        place = (chain.theta[axis] - centres[axis]) / steps[axis]
        height = _slice(chain, h, block, height, place, False, rng)
    return height


@helper
def _slice(
    chain: Chain,
    h: Density | None,
    block: Block,
    height: float,
    place: float,
    stretch: bool,
    rng: Generator,
) -> float:
    """Slice along the direction in the room, or else stretch, and return the new height.

    `place` is where theta now lies in a Cauchy law that resembles the posterior; or else NaN.
    """
    room, bracket = chain.room, open_bracket(rng, place)
    level = height + _log_given_t(chain, h, block) + log(rng.random())
    _save(chain, block)
    for _ in range(MOST_CUTS):
        step, log_jacobian, bracket = try_bracket(bracket, rng)
        for j in range(block.start, block.stop):
            origin = room[ORIGIN, j]
            chain.theta[j] = origin * exp(step) if stretch else origin + step * room[DIRECTION, j]
        log_jacobian += stretch * step * (block.stop - block.start)
        height = _assess(chain, block)
        if height + _log_given_t(chain, h, block) + log_jacobian > level:
            break
    return height


@inline
def _turn(chain: Chain, k: int, rng: Generator) -> float:
    """Turn the complex theta at k and k + 1, and return the log of Hastings' ratio's inverse.

    Its phase has modes where f is a pure cosine, where f is a pure sine, and at T. Round each of
    those axes, the tangent of the proposed angle is Cauchy.
    """
    problem, (centres, widths, _), theta = chain.problem, chain.parameters, chain.theta
    scales: Floats = problem.prior.scales  # type: ignore[union-attr]
    sine, cosine, size = problem.y[k], problem.y[k + 1], math.hypot(theta[k], theta[k + 1])
    phase, y = math.atan2(sine, cosine), math.hypot(sine, cosine)
    axes = phase, phase + math.pi / 2, math.atan2(centres[k], centres[k + 1])
    spreads = (
        min((1 + size / problem.noise * scales[k]) / y, 1.0),
        min((1 + size / problem.noise * scales[k + 1]) / y, 1.0),
        min(widths[k] / math.sqrt(size * math.hypot(centres[k], centres[k + 1])), 1.0),
    )
    old, choice = math.atan2(theta[k], theta[k + 1]), int(6 * rng.random())
    new = axes[choice // 2] + math.atan(spreads[choice // 2] * cauchy_quantile(rng.random()))
    new += math.pi * (choice % 2)
    theta[k], theta[k + 1] = size * math.sin(new), size * math.cos(new)
    forth = back = 0.0
    for axis, spread in zip(axes, spreads):  # noqa: B905, as numba's zip takes no keywords
        forth += 1 / (spread + (1 / spread - spread) * math.sin(new - axis) ** 2)
        back += 1 / (spread + (1 / spread - spread) * math.sin(old - axis) ** 2)
    return log(forth / back)
