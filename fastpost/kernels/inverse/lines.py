"""Moves along lines, for y_i ~ N((K f)_i, 1 + sum over j of spreads_ij f_j^2).

That is the likelihood with a noisy matrix integrated out; a known one has no spreads. A point
holds f and then K f - y, and a line holds a direction and then its image, so a step is one sum.

Line k moves f_k, while the coefficients before it follow by their regression on it. These lines
come from Gram and Schmidt's process under a Gaussian *surrogate* of the posterior, which is the
weighted sum of a point's squares. The true posterior tests each move, so all are exact.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..elementary import log
from ..families import log_density
from ..jit import Floats, Indices, helper, inline
from ..vectors import add, copy, weighted_dot
from .coefficient import Coefficients, conditional_law, refresh
from .slices import MOST_CUTS, open_bracket, try_bracket

# The log of the largest stretch that a point's sum holds accurately.
LONGEST_STRETCH = 10.0
# A coefficient within this many prior scales of zero counts as in its spike.
SPIKE_REACH = 5.0
# The rows of a target's room.
ROWS = 4
POINT, TRIAL, SPARE, PRODUCTS = range(ROWS)


class Target(NamedTuple):
    """The posterior, and a chain's place in it. `spreads` has a row for each y, or one for all."""

    prior: Coefficients
    spreads: Floats
    band: tuple[int, int]  # the diagonals below and above the main one that are not all zero
    room: Floats


class Lines(NamedTuple):
    """A line for each coefficient whose scale is positive, in the `order` that they were made."""

    rows: Floats
    weights: Floats
    curvatures: Floats  # of the surrogate along each, less its own coefficient's weight
    order: Indices


@inline
def _try_step(target: Target, step: float, line: Floats) -> None:
    for i in range(line.size):
        target.room[TRIAL, i] = target.room[POINT, i] + step * line[i]


@helper
def log_posterior(target: Target, point: Floats) -> float:
    (family, scales, _, _), spreads, (below, above) = target.prior, target.spreads, target.band
    size, total = scales.size, 0.0
    for k in range(size):
        height = log_density(family, point[k] / scales[k])
        total += height if scales[k] > 0 else 0.0
    rows = (point.size - size) // len(spreads)
    for group in range(len(spreads)):
        variance, squares, residuals = 1.0, 0.0, point[size + group * rows :]
        for k in range(np.uint64(max(group - below, 0)), np.uint64(min(group + above + 1, size))):
            variance += spreads[group, k] * point[k] * point[k]
        for i in range(rows):
            squares += residuals[i] * residuals[i]
        total -= 0.5 * (rows * log(variance) + squares / variance)
    return total


@helper
def log_given(target: Target, drawn: Floats, point: Floats) -> float:
    """The log posterior given some precisions, each `drawn` as if the family were Student's."""
    scales, df, total = target.prior.scales, target.prior.df, log_posterior(target, point)
    for k in range(0 if target.prior.gaussian else drawn.size):
        square = point[k] * point[k]
        height = (df + 1) * log(df * scales[k] * scales[k] + square) - drawn[k] * square
        total += 0.5 * height if drawn[k] > 0 else 0.0
    return total


@helper
def jump(
    target: Target, lines: Lines, drawn: Floats, k: int, height: float, rng: Generator
) -> tuple[float, bool]:
    """Update f_k under its true prior and the surrogate of the rest, and test the result.

    Returns the new height, and whether the test was passed.
    """
    family, scale, line = target.prior.family, target.prior.scales[k], lines.rows[k]
    point, trial, curvature = target.room[POINT], target.room[TRIAL], lines.curvatures[k]
    own, lines.weights[k] = lines.weights[k], 0.0
    slope, gain = -weighted_dot(lines.weights, line, point), math.sqrt(curvature)
    lines.weights[k], z = own, point[k] / scale
    y = gain * point[k] + slope / gain if gain > 0 else 0.0
    if target.prior.gaussian:
        mean, sd, _ = conditional_law(y, gain * scale)
        new = mean + sd * rng.standard_normal()
    else:
        new = refresh(family, y, gain * scale, z, rng)
    step = scale * new - point[k]
    _try_step(target, step, line)
    trial[k] = scale * new  # The sum would round a spike away.
    foreseen = step * (slope - 0.5 * curvature * step)
    foreseen += log_density(family, new) - log_density(family, z)
    reached = log_given(target, drawn, trial)
    if not reached - height - foreseen > log(rng.random()):
        return height, False
    copy(trial, point)
    return reached, True


@helper
def swap(target: Target, lines: Lines, drawn: Floats, k: int, j: int, rng: Generator) -> None:
    """Hand the work of an outlying coefficient to one in its spike, while others make room.

    Alike columns give a mode each, and single jumps would have to pass through both at once.
    The spike keeps its value in prior scales, and the bump its residual in likelihood sds, so
    a second swap undoes the first.
    """
    scales, point, trial = target.prior.scales, target.room[POINT], target.room[TRIAL]
    k, j = (k, j) if abs(point[k]) > SPIKE_REACH * scales[k] else (j, k)
    if not abs(point[k]) / scales[k] > SPIKE_REACH > abs(point[j]) / scales[j]:
        return
    leaving, entering, weights = lines.rows[k], lines.rows[j], lines.weights
    curvature = weighted_dot(weights, entering, entering)
    exchange = math.sqrt(weighted_dot(weights, leaving, leaving) / curvature)
    spike = point[j] / scales[j] * scales[k]
    _try_step(target, spike - point[k], leaving)
    step = weighted_dot(weights, leaving, point) / exchange - weighted_dot(weights, entering, trial)
    add(step / curvature, entering, trial)
    trial[k] = spike
    gain = log_given(target, drawn, trial) - log_given(target, drawn, point)
    gain += log(scales[k] / scales[j] * exchange)
    if gain > log(rng.random()) and abs(trial[j]) > SPIKE_REACH * scales[j]:
        copy(trial, point)


@helper
def slice_along(
    target: Target, drawn: Floats, line: Floats, unit: float, stretched: int, rng: Generator
) -> None:
    """Slice in steps of `unit`; or on a log scale, if the line stretches some coefficients."""
    point, trial = target.room[POINT], target.room[TRIAL]
    level = log_given(target, drawn, point) + log(rng.random())
    bracket = open_bracket(rng, math.nan)
    for _ in range(MOST_CUTS):
        step, _, bracket = try_bracket(bracket, rng)
        _try_step(target, unit * (math.expm1(step) if stretched else step), line)
        accurate = abs(step) < LONGEST_STRETCH or not stretched
        if accurate and log_given(target, drawn, trial) + stretched * step > level:
            copy(trial, point)
            break
