"""Updates of the scales tau k^(-1/2 - S), given the operator.

With f held still they could barely move, since most coefficients are as small as the scales make
them. So a coin decides for each whether it is held or carried along in proportion: it is held with
odds gain^2 (f^2 + scale^2).
"""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import exp, log
from ..families import HUGE, Density, log_density
from ..jit import Floats, helper, inline, kernel
from .slices import MOST_CUTS, open_bracket, try_bracket

# These cost less than the call that they share, and each makes new tosses.
ROUNDS = 3
LEAST_LOG_SCALE = -math.log(HUGE)
# The rows of the work array: each column's squared norm, 1 if it is held, f or else f / scale, and
# the f of the latest trial.
SQUARES, HELD, ANCHOR, TRIAL = range(4)


class Hyperprior(NamedTuple):
    """S is exponential at this `rate`, and log tau is N(`centre`, `spread`^2)."""

    rate: float
    centre: float
    spread: float


class Series(NamedTuple):
    """y = gains f + N(0, 1). Singular values are one row of `gains`."""

    y: Floats
    gains: Floats
    diagonal: bool
    log_ranks: Floats
    f: Floats


@inline
def log_scale(log_tau: float, smoothness: float, log_rank: float) -> float:
    return max(log_tau - (0.5 + smoothness) * log_rank, LEAST_LOG_SCALE)


@helper
def weigh(
    family: Density, prior: Hyperprior, series: Series, work: Floats, log_tau: float, s: float
) -> float:
    """The log posterior given the coins. Also puts the trial's f in place."""
    height = -prior.rate * s if s > 0 else -math.inf
    if prior.spread > 0:
        height -= ((log_tau - prior.centre) / prior.spread) ** 2 / 2
    for k in range(series.f.size):
        own = log_scale(log_tau, s, series.log_ranks[k])
        scale, held = exp(own), work[HELD, k] > 0
        f = work[TRIAL, k] = work[ANCHOR, k] if held else work[ANCHOR, k] * scale
        odds = work[SQUARES, k] * (f * f + scale * scale)
        holding = log(odds) + log_density(family, f / scale) - own
        height += (holding if held else 0.0) - log(1 + odds)
    for i in range(series.y.size):
        fitted = series.gains[0, i] * work[TRIAL, i] if series.diagonal else 0.0
        for k in range(0 if series.diagonal else series.f.size):
            fitted += series.gains[i, k] * work[TRIAL, k]
        height -= (series.y[i] - fitted) ** 2 / 2
    return height


@kernel
def update_scales(
    family: Density,
    prior: Hyperprior,
    series: Series,
    decay: Floats,
    rng: np.random.Generator,
) -> None:
    """Slice (log tau, S) = `decay` along a tilt and a shift."""
    f, log_ranks, work = series.f, series.log_ranks, np.zeros((4, series.f.size))
    for row in series.gains:
        for k in range(f.size):
            work[SQUARES, k] += row[k] ** 2
    for _ in range(ROUNDS):
        count, total, squares = 1.0, 0.0, 1.0  # With one to spare, for when none is held.
        for k in range(f.size):
            scale = exp(log_scale(decay[0], decay[1], log_ranks[k]))
            odds = work[SQUARES, k] * (f[k] ** 2 + scale**2)
            held = work[HELD, k] = rng.random() * (1 + odds) < odds
            work[ANCHOR, k] = f[k] if held else f[k] / scale
            count, total = count + held, total + held * log_ranks[k]
            squares += held * log_ranks[k] ** 2
        # Round the held coefficients' middle, the tilt hardly depends on the shift.
        pivot = total / count if prior.spread > 0 else 0.0
        tilt = 1 / math.sqrt(squares - pivot * total)
        height = weigh(family, prior, series, work, decay[0], decay[1])
        for move in range(1 + (prior.spread > 0)):
            along_tau, along_s = (1 / math.sqrt(count), 0.0) if move else (pivot * tilt, tilt)
            level, bracket = height + log(rng.random()), open_bracket(rng, math.nan)
            for _ in range(MOST_CUTS):
                step, _, bracket = try_bracket(bracket, rng)
                log_tau, smoothness = decay[0] + step * along_tau, decay[1] + step * along_s
                trial = weigh(family, prior, series, work, log_tau, smoothness)
                if trial > level:
                    decay[0], decay[1], height = log_tau, smoothness, trial
                    for k in range(f.size):
                        f[k] = work[TRIAL, k]
                    break
