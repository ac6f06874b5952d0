"""f under singular values: the moves of `coefficient`, in short loops that vectorise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..elementary import log
from ..families import Density
from ..jit import Floats, helper, inline, spliced
from ..quantiles import t2_quantile
from ..random import fill_normal, fill_uniform
from .coefficient import (
    WALK_PERIOD,
    Coefficients,
    Laws,
    conditional_law,
    fit,
    fit_far,
    is_far,
    log_weight,
    pick,
    spike_quantile,
    split,
    walk,
)

# The rows of an anchor: a pair in standard units, the coin that picks from it, and its height.
# A Gaussian coefficient has a standard normal in place of the pair.
ANCHOR_ROWS = 4
INNER, OUTER, COIN, HEIGHT = range(ANCHOR_ROWS)
# The rows of the work array: a proposed anchor and its f, and then each coefficient's problem.
ROWS = 13
F, Y, SPREAD, SPIKE, CENTRE, WIDTH, INVERSE_WIDTH, INNER_WEIGHT, OUTER_WEIGHT = range(4, ROWS)


class Diagonal(NamedTuple):
    """y = values f / noise + N(0, 1), and a chain's place in it. See `theta.Problem`.

    If `turning`, the values at 2j - 1 and 2j are the imaginary and real parts of one gain.
    An anchor that does not belong to f is marked by a first entry of NaN.
    """

    prior: Coefficients
    y: Floats
    noise: float
    turning: bool
    values: Floats
    f: Floats
    means: Floats
    heights: Floats
    anchor: Floats
    work: Floats

    def refresh(self, sweep: int, rng: Generator) -> None:
        work, anchor, every = self.work, self.anchor, _span(0, self.f.size)
        if self.prior.gaussian:
            fill_normal(rng, anchor[INNER])
            _load(self, every)
            _place_normals(self, every)
            return
        adrift = math.isnan(anchor[0, 0])
        if adrift or work[SPIKE, 0] == 0:  # Otherwise the last `carry` left the laws in place.
            _load(self, every)
            _fit(self.prior.family, work, every)
        if adrift or sweep % WALK_PERIOD == 0:
            _drop_anchor(self, rng)
        for row in range(ANCHOR_ROWS):
            fill_uniform(rng, work[row])
        for k in every:
            work[INNER, k] = spike_quantile(self.prior.family, work[INNER, k])
            work[OUTER, k] = t2_quantile(work[OUTER, k])
        levels = self.means  # Which only a Gaussian prior needs.
        for k in every:
            levels[k] = self.heights[k] + log(work[HEIGHT, k])
        _place_pairs(self.prior, work, work, work[F], every)
        for row in range(ANCHOR_ROWS + 1):
            kept = self.f if row == F else anchor[row]
            for k in every:
                old, new = kept[k], work[row, k]
                kept[k] = new if work[HEIGHT, k] > levels[k] else old

    def carry(self, first: int, end: int) -> None:
        span = _span(first, end)
        _load(self, span)
        if self.prior.gaussian:
            _place_normals(self, span)
        else:
            _fit(self.prior.family, self.work, span)
            _place_pairs(self.prior, self.work, self.anchor, self.f, span)

    def hold(self, first: int, end: int) -> None:
        _load(self, _span(first, end))
        self.anchor[0, 0] = math.nan
        for k in _span(first, end):
            z = self.f[k] / self.prior.scales[k] if self.f[k] else 0.0
            self.heights[k] = -0.5 * (self.work[Y, k] - self.work[SPREAD, k] * z) ** 2


@inline
def _span(first: int, end: int) -> range:
    """Unsigned, as tests for negative indices keep a loop from vectorising."""
    return range(np.uint64(first), np.uint64(end))


@inline
def _laws(work: Floats, k: int) -> Laws:
    return Laws(work[SPIKE, k], work[CENTRE, k], work[WIDTH, k], work[INVERSE_WIDTH, k])


@helper
def _load(problem: Diagonal, span: range) -> None:
    """Each coefficient's y and s. A complex gain is made real by turning its pair of y back."""
    y, values, scales, work = problem.y, problem.values, problem.prior.scales, problem.work
    for k in span:
        work[Y, k], work[SPREAD, k] = y[k], _spread(values[k], problem.noise, scales[k])
    for k in range(np.int64(span.start) | 1, np.int64(span.stop) * problem.turning, 2):
        size = math.hypot(values[k], values[k + 1])
        sine, cosine = (values[k] / size, values[k + 1] / size) if size else (0.0, 1.0)
        work[Y, k], work[Y, k + 1] = (
            cosine * y[k] - sine * y[k + 1],
            cosine * y[k + 1] + sine * y[k],
        )
        work[SPREAD, k] = _spread(size, problem.noise, scales[k])
        work[SPREAD, k + 1] = _spread(size, problem.noise, scales[k + 1])


@inline
def _spread(value: float, noise: float, scale: float) -> float:
    return value / noise * scale


@helper
def _fit(family: Density, work: Floats, span: range) -> None:
    far = 0
    for k in span:
        laws = fit(family, work[Y, k], work[SPREAD, k])
        far += is_far(work[Y, k], work[SPREAD, k], laws.centre)
        work[SPIKE, k], work[CENTRE, k], work[WIDTH, k], work[INVERSE_WIDTH, k] = laws
    for k in span if far else _span(0, 0):
        if is_far(work[Y, k], work[SPREAD, k], work[CENTRE, k]):
            laws = fit_far(family, work[Y, k], work[SPREAD, k])
            _, work[CENTRE, k], work[WIDTH, k], work[INVERSE_WIDTH, k] = laws


@helper
def _place_normals(problem: Diagonal, span: range) -> None:
    work, scales = problem.work, problem.prior.scales
    for k in span:
        mean, sd, problem.heights[k] = conditional_law(work[Y, k], work[SPREAD, k])
        problem.means[k] = scales[k] * mean
        problem.f[k] = scales[k] * (mean + sd * problem.anchor[INNER, k])


@helper
def _place_pairs(prior: Coefficients, work: Floats, anchor: Floats, f: Floats, span: range) -> None:
    """Find an anchor's heights, and pick f from its pairs."""
    for side in (INNER, OUTER):
        for k in span:
            laws, standard = _laws(work, k), anchor[side, k]
            z = laws.spike * standard if side == INNER else laws.centre + laws.width * standard
            weight = log_weight(prior.family, work[Y, k], work[SPREAD, k], laws, z)
            work[INNER_WEIGHT + side, k] = weight
    for k in span:
        laws, weights = _laws(work, k), (work[INNER_WEIGHT, k], work[OUTER_WEIGHT, k])
        near, far = laws.spike * anchor[INNER, k], laws.centre + laws.width * anchor[OUTER, k]
        anchor[HEIGHT, k], in_spike = pick(weights[0], weights[1], anchor[COIN, k])
        f[k] = prior.scales[k] * (near if in_spike else far)


@spliced
def _drop_anchor(problem: Diagonal, rng: Generator) -> None:
    """Make a random walk's step of each coefficient, and then a pair round it."""
    (family, scales, _, _), work, anchor = problem.prior, problem.work, problem.anchor
    every, places = _span(0, scales.size), work[F]
    fill_normal(rng, places)
    for row in range(ANCHOR_ROWS):
        fill_uniform(rng, anchor[row])
    for k in every:
        z = problem.f[k] / scales[k] if scales[k] > 0 else 1.0
        places[k] = walk(family, work[Y, k], work[SPREAD, k], z, places[k], anchor[HEIGHT, k])
    for k in every:
        laws, coin, level = _laws(work, k), anchor[INNER, k], anchor[OUTER, k]
        pair = split(family, work[SPREAD, k], laws, places[k], coin, level)
        anchor[INNER, k], anchor[OUTER, k] = pair
    _place_pairs(problem.prior, work, anchor, problem.f, every)
