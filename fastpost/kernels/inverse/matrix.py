"""f under a matrix: Gram and Schmidt's process, with each coefficient updated as its turn comes.

A coefficient's weight in the surrogate is a precision, drawn after its jump. So each jump has the
earlier coefficients all but integrated out, for the price of one factorisation a sweep.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import log
from ..jit import Floats, helper, inline
from ..random import fill_normal
from ..vectors import add, copy, dot, weighted_dot
from .lines import (
    POINT,
    PRODUCTS,
    SPARE,
    TRIAL,
    Lines,
    Target,
    jump,
    log_given,
    log_posterior,
    slice_along,
    swap,
)


class Dense(NamedTuple):
    """y = K f / noise + N(0, 1), where `values` is K flattened. See `theta.Problem`.

    f is tied to its `anchor`: the white noise that makes it a draw from the surrogate. The first
    of the heights is the whole, and the rest are zero.
    """

    target: Target
    y: Floats
    noise: float
    values: Floats
    f: Floats
    means: Floats
    heights: Floats
    lines: Lines
    anchor: Floats

    def refresh(self, sweep: int, rng: Generator) -> None:
        if self.target.prior.gaussian:
            weigh_normally(self)
            fill_normal(rng, self.anchor)
            orthogonalise(self)
        else:
            locate(self)
            renew_lines(self, rng)
            _project(self, self.target.room[POINT], self.anchor)
        colour(self)

    def carry(self, first: int, end: int) -> None:
        orthogonalise(self)
        colour(self)

    def hold(self, first: int, end: int) -> None:
        locate(self)
        self.heights[0] = log_posterior(self.target, self.target.room[POINT])


@helper
def locate(problem: Dense) -> None:
    """Put the point at f."""
    f, point = problem.f, problem.target.room[POINT]
    copy(f, point)
    for i in range(problem.y.size):
        point[f.size + i] = dot(f, problem.values[i * f.size :]) / problem.noise - problem.y[i]


@inline
def weigh_normally(problem: Dense) -> None:
    """Give the surrogate the precisions of a Gaussian prior."""
    for k in problem.lines.order:
        problem.lines.weights[k] = problem.target.prior.scales[k] ** -2


@helper
def _reset(problem: Dense) -> None:
    """Make each line move its own coefficient alone."""
    size, (rows, _, _, order) = problem.f.size, problem.lines
    for k in order:
        for j in range(size):
            rows[k, j] = j == k
        for i in range(problem.y.size):
            rows[k, size + i] = problem.values[i * size + k] / problem.noise


@helper
def _compare(lines: Lines, turn: int, room: Floats) -> None:
    """Find a line's curvature, and its inner products with those whose turns are to come."""
    k, weighted = lines.order[turn], room[SPARE]
    for i in range(weighted.size):
        weighted[i] = lines.weights[i] * lines.rows[k, i]
    weighted[k] = 0.0
    for j in lines.order[turn:]:
        room[PRODUCTS, j] = dot(weighted, lines.rows[j])
    lines.curvatures[k] = room[PRODUCTS, k]


@helper
def _eliminate(lines: Lines, turn: int, products: Floats) -> None:
    """Make a coefficient follow the later lines. Their curvatures are kept roughly up to date."""
    k = lines.order[turn]
    line, norm = lines.rows[k], lines.curvatures[k] + lines.weights[k]
    for j in lines.order[turn + 1 :]:
        if products[j]:
            lines.curvatures[j] -= products[j] / norm * products[j]
            add(-products[j] / norm, line, lines.rows[j])


@helper
def orthogonalise(problem: Dense) -> None:
    """Make the lines for the present weights."""
    _reset(problem)
    for turn in range(problem.lines.order.size):
        _compare(problem.lines, turn, problem.target.room)
        _eliminate(problem.lines, turn, problem.target.room[PRODUCTS])


@helper
def _project(problem: Dense, point: Floats, distances: Floats) -> None:
    """Move a point to the surrogate's mean, and note how far that is along each line, in sds."""
    rows, weights, curvatures, order = problem.lines
    for k in order:
        sd, line = 1 / math.sqrt(curvatures[k] + weights[k]), rows[k]
        distance = distances[k] = weighted_dot(weights, line, point) * sd
        add(-distance * sd, line, point)


@helper
def colour(problem: Dense) -> None:
    """Put f and its mean where the anchor and the lines say, and find the anchor's height."""
    rows, weights, curvatures, order = problem.lines
    point, size, log_jacobian = problem.target.room[POINT], problem.f.size, 0.0
    for i in range(point.size):
        point[i] = 0.0 if i < size else -problem.y[i - size]
    _project(problem, point, problem.target.room[TRIAL])
    copy(point[:size], problem.means)
    for k in order:
        sd = 1 / math.sqrt(curvatures[k] + weights[k])
        log_jacobian += log(sd)
        add(problem.anchor[k] * sd, rows[k], point)
    copy(point[:size], problem.f)
    problem.heights[0] = log_given(problem.target, weights[:size], point) + log_jacobian


@helper
def renew_lines(problem: Dense, rng: Generator) -> float:
    """Move the point while making lines in a new order, and return the share of jumps passed."""
    target, lines, prior = problem.target, problem.lines, problem.target.prior
    point, products, order = target.room[POINT], target.room[PRODUCTS], lines.order
    drawn, passed = lines.weights[: problem.f.size], 0
    _reset(problem)
    turns = 0
    for k in range(drawn.size):  # A shuffle that forgets the last order.
        if prior.scales[k] > 0:
            other = int(rng.random() * (turns + 1))
            order[turns], turns = order[other], turns + 1
            order[other] = k
    for k in order:
        drawn[k] = 0.0
        lines.curvatures[k] = weighted_dot(lines.weights, lines.rows[k], lines.rows[k])
    for turn, k in enumerate(order):
        _compare(lines, turn, target.room)
        alike, likeness = k, 0.0
        for j in order[turn + 1 :]:
            if products[j] / lines.curvatures[j] * products[j] > likeness:
                alike, likeness = j, products[j] / lines.curvatures[j] * products[j]
        if alike != k and not prior.gaussian:
            swap(target, lines, drawn, k, alike, rng)
        passed += jump(target, lines, drawn, k, log_given(target, drawn, point), rng)[1]
        drawn[k] = prior.scales[k] ** -2
        if not prior.gaussian:
            gamma = rng.standard_gamma((prior.df + 1) / 2)
            drawn[k] = 2 * gamma / (prior.df * prior.scales[k] ** 2 + point[k] ** 2)
        slice_along(target, drawn, lines.rows[k], (lines.curvatures[k] + drawn[k]) ** -0.5, 0, rng)
        _eliminate(lines, turn, products)
    return passed / max(order.size, 1)


@helper
def stretch(problem: Dense, rng: Generator) -> None:
    """Rescale all of f, and then each coefficient if the rows' variances differ.

    Where y is near zero, f sets the size of its own noise, and so spreads over many decades.
    """
    target, size, order = problem.target, problem.f.size, problem.lines.order
    point, whole = target.room[POINT], target.room[SPARE]
    for i in range(point.size):
        whole[i] = point[i] if i < size else point[i] + problem.y[i - size]
    slice_along(target, point[:0], whole, 1.0, order.size, rng)
    if len(target.spreads) > 1:
        _reset(problem)
        for k in range(size):  # Not in the last sweep's order, which no state holds.
            if point[k] != 0:
                slice_along(target, point[:0], problem.lines.rows[k], point[k], 1, rng)
