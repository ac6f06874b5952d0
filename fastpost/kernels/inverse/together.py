"""Moves of all coefficients of y = gain f + N(0, 1) at once, in loops that vectorise.

They propose from the mixture that `refresh` uses, but place its bump by a formula where that takes
Newton's method. The moves of one coefficient remain for those that the formula fits badly.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import exp, log
from ..families import HUGE, log_density, pull
from ..jit import Array, Floats, borrowing_kernel, inline, summing_kernel
from ..quantiles import cauchy_quantile, t2_quantile
from .diagonal import SETTLING_SWEEPS
from .moves import (
    LEAST_GAIN,
    THOROUGH_PERIOD,
    Coefficients,
    Parameters,
    log_target,
    mixture,
    refresh,
)

# The rows of the work array.
ROWS = 9
GAIN, SHARE, SPIKE, CENTRE, WIDTH, TRIAL, RATIO, THETA, TAKEN = range(ROWS)
# Neither part of the mixture is rarer than this, in case its weight was misjudged.
LEAST_SHARE = 0.05


class Anchor(NamedTuple):
    """gain * f for the coefficients that follow the gain, and f for the rest."""

    values: Floats
    follows: Array


@inline
def is_careful(sweep: int) -> bool:
    """Whether every coefficient also gets its own moves, which no formula can mislead."""
    return sweep <= SETTLING_SWEEPS or sweep % THOROUGH_PERIOD == 0


@borrowing_kernel
def _fit(prior: Coefficients, y: Floats, work: Floats) -> None:
    """The bump is the posterior under the normal prior that pulls as hard at the data."""
    for k in range(y.size):
        scale, sd = max(prior.scales[k], 1 / HUGE), 1 / max(abs(work[GAIN, k]), LEAST_GAIN)
        x, spike = y[k] * math.copysign(sd, work[GAIN, k]), min(scale, sd)
        reach = abs(x) + sd
        shrinkage = 1 / (1 + sd / reach * (sd / scale * pull(prior.family, reach / scale)))
        work[SPIKE, k], work[CENTRE, k] = spike, x * shrinkage
        work[WIDTH, k] = max(sd * math.sqrt(shrinkage), spike / 2)
    for k in range(y.size):
        scale, centre, width = max(prior.scales[k], 1 / HUGE), work[CENTRE, k], work[WIDTH, k]
        fitted, typical = work[GAIN, k] * centre, math.sqrt(centre * centre + width * width)
        odds = exp(log_density(prior.family, typical / scale) + fitted * (y[k] - fitted / 2))
        share = 1 / (1 + odds * (math.sqrt(2 * math.pi) * width / scale))
        share = share if scale <= work[SPIKE, k] else 0.0
        work[SHARE, k] = min(max(share, LEAST_SHARE), 1 - LEAST_SHARE)


@borrowing_kernel
def _draw(work: Floats, rng: Generator) -> None:
    for k in range(work.shape[1]):
        work[TRIAL, k] = rng.random()
    for k in range(work.shape[1]):
        level, share = work[TRIAL, k], work[SHARE, k]
        spiked = level < share
        level = (level if spiked else level - share) / (share if spiked else 1 - share)
        bump = work[CENTRE, k] + work[WIDTH, k] * t2_quantile(level)
        work[TRIAL, k] = work[SPIKE, k] * cauchy_quantile(level) if spiked else bump


@borrowing_kernel
def _add_weights(prior: Coefficients, y: Floats, f: Floats, sign: float, work: Floats) -> None:
    """Add to the ratios the log of target over proposal. Too small a scale makes them NaN."""
    for k in range(y.size):
        scale = prior.scales[k]
        height = log_target(prior.family, scale, y[k], work[GAIN, k], f[k])
        work[RATIO, k] += sign * height if scale > 1 / HUGE else math.nan
    for k in range(y.size):
        density = mixture(work[SHARE, k], work[SPIKE, k], work[CENTRE, k], work[WIDTH, k], f[k])
        work[RATIO, k] -= sign * log(density)


@borrowing_kernel
def refresh_together(
    prior: Coefficients,
    y: Floats,
    values: Floats,
    noise: float,
    f: Floats,
    work: Floats,
    sweep: int,
    rng: Generator,
) -> None:
    """Update f given the singular `values`."""
    for k in range(f.size):
        work[GAIN, k], work[RATIO, k] = values[k] / noise, rng.standard_exponential()
    _fit(prior, y, work)
    _draw(work, rng)
    _add_weights(prior, y, f, -1.0, work)
    _add_weights(prior, y, work[TRIAL], 1.0, work)
    for k in range(f.size):
        gain, scale, centre = work[GAIN, k], prior.scales[k], work[CENTRE, k]
        f[k] = work[TRIAL, k] if work[RATIO, k] > 0 else f[k]
        # A bump that matters should lie within its width of a mode. This does not depend on f.
        drag = math.copysign(pull(prior.family, abs(centre) / scale) / scale, centre)
        fits = abs(gain * (y[k] - gain * centre) - drag) * work[WIDTH, k] < 1
        work[TAKEN, k] = (fits | (work[SHARE, k] == 1 - LEAST_SHARE)) & (scale > 1 / HUGE)
    for k in range(f.size):
        if work[TAKEN, k] == 0 or is_careful(sweep):
            f[k] = refresh(prior.family, prior.scales[k], y[k], work[GAIN, k], f[k], rng)


@borrowing_kernel
def jump_together(
    prior: Coefficients,
    parameters: Parameters,
    y: Floats,
    noise: float,
    layout: Array,
    theta: Floats,
    f: Floats,
    work: Floats,
    rng: Generator,
) -> None:
    """Propose each frequency's real theta from T alone, and its one or two f given that."""
    for b in range(len(layout)):
        at, first = layout[b, 0], layout[b, 0] - layout[b, 1]
        work[GAIN, at] = work[GAIN, first] = theta[b] / noise
        work[RATIO, first], work[RATIO, at] = 0.0, rng.standard_exponential()
        work[THETA, b] = parameters.centres[b] + parameters.widths[b] * rng.standard_normal()
    _fit(prior, y, work)
    _add_weights(prior, y, f, -1.0, work)
    for b in range(len(layout)):
        work[GAIN, layout[b, 0]] = work[GAIN, layout[b, 0] - layout[b, 1]] = work[THETA, b] / noise
    _fit(prior, y, work)
    _draw(work, rng)
    _add_weights(prior, y, work[TRIAL], 1.0, work)
    for b in range(len(layout)):
        at, first = layout[b, 0], layout[b, 0] - layout[b, 1]
        taken = work[TAKEN, at] = work[RATIO, at] + (work[RATIO, first] if first < at else 0.0) > 0
        theta[b] = work[THETA, b] if taken else theta[b]
        f[at] = work[TRIAL, at] if taken else f[at]
        f[first] = work[TRIAL, first] if taken else f[first]


@summing_kernel
def weigh_together(
    prior: Coefficients, y: Floats, values: Floats, noise: float, anchor: Anchor, f: Floats
) -> float:
    """The sum of `log_following` and `log_staying`. Also puts f in place."""
    height = 0.0
    for k in range(f.size):
        gain, scale, follows = values[k] / noise, prior.scales[k], anchor.follows[k]
        value = f[k] = anchor.values[k] / gain if follows else anchor.values[k]
        odds = (gain * value) ** 2 + (gain * scale) ** 2
        coin = log((odds / abs(gain) if follows else 1.0) / (1 + odds))
        rest = (
            log_density(prior.family, value / scale)
            if follows
            else -((y[k] - gain * value) ** 2) / 2
        )
        height += coin + rest if (odds < math.inf) & ((odds > 0) | (not follows)) else -math.inf
    return height
