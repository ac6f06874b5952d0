"""Lepski's choice of the level (Trabs, section 5)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import Array, Floats, InputError, count, fraction, positive
from ..kernels import galerkin as kernels
from ..operators import Matrix, Operator
from .galerkin import checked_batch, project
from .levels import Spaces, checked_spaces

# A default threshold is the first multiple of the trend in the estimates' noise, plus the second
# of any excess, which lies in few directions and so has heavier tails. Both come from simulations
# of diagonal and dense operators with t = 1 or 2, s from 1.2 to 3, and eps from 1e-5 to 1e-2.
NOISE_MULTIPLE, EXCESS_MULTIPLE = 2.25, 6.0
# That noise is measured, for a matrix, by solving for this many vectors of random signs.
PROBES = 8


class LepskiChoice(NamedTuple):
    """What `lepski` chose. For a batch of data sets, all but `levels` gain its leading axes."""

    level: Array
    size: Array
    estimate: Floats  # at that level, padded with zeros
    constant: Floats  # Delta
    levels: Array  # the candidates


def lepski(
    y: ArrayLike,
    operator: Operator,
    noise: float,
    theta_observed: ArrayLike,
    theta_noise: float = 0.0,
    *,
    ill_posedness: float,
    basis: str = "wavelet",
    dimension: int = 1,
    least_smoothness: float = 1.0,
    max_level: int | None = None,
    growth: float = 1.0,
    constant: float | None = None,
    cutoff: ArrayLike | None = None,
    least_squares: bool = False,
) -> LepskiChoice:
    """Section 5's level: the least j whose `galerkin` estimate is near all those above it.

    Near means |f_i - f_j| <= Delta eps (log eps)^2 r_i^(t + d/2), with r the resolution, t the
    `ill_posedness` and d the `dimension`. Delta is `constant`. By default it is calibrated on
    the observed operator, so that the median threshold is 2.25 times the noise in its level's
    estimate; a level far from that trend gets a threshold that follows its own noise.

    The candidates run from 1 to `max_level`, as far as the data reach. By default they end at
    the resolution eps^(-1 / (`least_smoothness` + t + d/2)), where data of 10 or more count eps
    in their own power of ten. With a `growth` b above 1 they are section 6.2's 1, b, b^2, ...,
    rounded and at least 1 apart. Pass the chosen `size` to `InverseModel` for the empirical Bayes
    posterior.
    """
    batch, spaces = checked_batch(y, operator, theta_observed), checked_spaces(basis, dimension)
    noise, theta_noise = (
        fraction("noise", noise),
        positive("theta_noise", theta_noise, or_zero=True),
    )
    power = positive("ill_posedness", ill_posedness, or_zero=True) + spaces.dimension / 2
    rate = positive("least_smoothness", least_smoothness, or_zero=True) + power
    unit = 10.0 ** math.floor(math.log10(max(abs(batch.y).max(), 1)))
    reach = (noise / unit) ** (-1 / rate)
    top = spaces.level_below(reach).level if max_level is None else count("max_level", max_level)
    if positive("growth", growth) < 1:
        raise InputError(f"growth must be at least 1, not {growth}")
    levels = _levels(spaces, top, growth, batch.largest_size(least_squares))
    sizes = np.array(list(map(spaces.size, levels.tolist())))
    probes = PROBES if constant is None else 1
    estimates, gains = project(batch, sizes, cutoff, least_squares, probes)
    shape = noise * math.log(noise) ** 2 * spaces.resolution(levels) ** power
    if constant is None:
        spreads = gains * _effective_noise(operator, estimates, sizes, noise, theta_noise)
        constants, thresholds = _calibrate(spreads, shape)
    else:
        constants = np.full(len(estimates), positive("constant", constant))
        thresholds = np.outer(constants, shape)
    chosen = np.empty(len(estimates), dtype=np.int64)
    kernels.choose_levels(estimates, sizes, thresholds, chosen)
    return LepskiChoice(
        level=levels[chosen].reshape(batch.shape)[()],
        size=sizes[chosen].reshape(batch.shape)[()],
        estimate=estimates[np.arange(chosen.size), chosen].reshape(*batch.shape, -1),
        constant=constants.reshape(batch.shape)[()],
        levels=levels,
    )


def _levels(spaces: Spaces, top: int, growth: float, largest: int) -> Array:
    """Those from 1 to `top`, as far as they fit. Each is at least one above the last."""
    levels, level = [], 1.0
    while round(level) <= min(top, largest) and spaces.size(round(level)) <= largest:
        levels.append(round(level))
        level = max(level * growth, round(level) + 1)
    if not levels:
        raise InputError(f"level 1 needs {spaces.size(1)} coefficients, but there are {largest}")
    return np.array(levels)


def _effective_noise(
    operator: Operator, estimates: Floats, sizes: Array, noise: float, theta_noise: float
) -> Floats:
    """The sd of Y - K_T f. The noise in a matrix adds delta |f_k| for each entry of a row."""
    if not isinstance(operator, Matrix):
        return np.asarray(noise)
    entries = sizes if operator.bandwidth is None else 1 + np.sum(operator.bandwidth)
    energy = np.einsum("bk,bk->b", estimates[:, 0], estimates[:, 0])
    added = theta_noise**2 * np.outer(energy, np.minimum(entries / sizes, 1))
    return np.asarray(np.sqrt(noise**2 + added))


def _calibrate(spreads: Floats, shape: Floats) -> tuple[Floats, Floats]:
    """Delta and the thresholds, from the size of the noise in each level's estimate.

    A level that T happens to make nearly singular has more noise than the trend, and must not
    overrule those below it. Under a severely ill-posed operator the first levels have far less,
    and must still be told apart. One that is cut off has no spread, and no say.
    """
    middle = shape.size - 1 - (spreads > 0).sum(axis=1) // 2
    medians = np.sort(spreads / shape)[np.arange(len(spreads)), middle]
    trend = np.outer(medians, shape)
    widened = NOISE_MULTIPLE * trend + EXCESS_MULTIPLE * np.maximum(spreads - trend, 0)
    thresholds = np.minimum(widened, EXCESS_MULTIPLE * spreads)
    return NOISE_MULTIPLE * medians, np.where(spreads > 0, thresholds, math.inf)
