"""The stationary models: smoothing splines for trends and rough curves, and an autoregression.

Both are Gaussian and take any weights exactly, so they also bridge gaps.
"""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import autoregression, splines
from ...kernels.denoising.lanes import LANES
from ...noise.tones import autoregression_of
from ...parallel import stop_if_asked

ORDERS = (1, 2, 3, 4)
# The stiffnesses that are tried for each order.
LADDER = 24
# Fitting and filling take turns this often.
FILLING_ROUNDS = 3


class Spline(NamedTuple):
    """The posterior at each node, and the squared standard score of its datum given the others."""

    mean: Floats
    variance: Floats
    surprise: Floats


def spline(y: Floats, weights: Floats, places: Floats) -> Spline:
    """The splines of all orders and stiffnesses, mixed by their evidence. The places must rise."""
    seen = weights > 0
    centre, unit = y[seen].mean(), np.median(weights[seen]) ** -0.5
    values, weights = np.where(seen, y - centre, 0) / unit, weights * unit**2
    steps = np.append(np.maximum(np.diff(places), 1e-9), 1.0)
    # From curves that are rougher than the data, to polynomials.
    roughest = -math.log(1 + np.mean(np.diff(values[seen], append=0) ** 2)) - 3
    stiffest = 2 * math.log(steps.sum()) * np.array(ORDERS)
    stiffness = np.exp(np.linspace(roughest, stiffest, LADDER)).T.ravel()
    orders, degrees = np.repeat(ORDERS, LADDER), np.arange(4)[:, None]
    # A curve may start at any level within the data's, and change by as much over two bandwidths.
    known = (4 * stiffness ** (1 / orders)) ** degrees / (1 + np.mean(values[seen] ** 2))
    diagonal = np.where(degrees < orders, known + splines.NONE, splines.CERTAIN)
    ladder = np.vstack([degrees == orders - 1, diagonal, stiffness])
    scores, rungs = np.full(orders.size, -np.inf), np.arange(orders.size)

    def score(chosen: Array) -> None:
        for group in chosen.reshape(-1, LANES):
            stop_if_asked()
            scores[group] = splines.score(values, weights, steps, ladder.take(group, axis=1))

    # Every sixth rung first. Then those on both sides of each order's best, and again.
    score(rungs[3::6])
    for step in 2, 1:
        best = scores.reshape(-1, LADDER).argmax(axis=1)[:, None]
        score(np.clip(best + np.array([-step, step]), 0, LADDER - 1) + rungs[::LADDER, None])
    best = np.argsort(-scores)[:LANES]
    shares = np.exp(scores[best] - scores.max())
    out = splines.predict(values, weights, steps, ladder.take(best, axis=1), shares / shares.sum())
    return Spline(centre + unit * out[0], unit**2 * out[1], out[2])


def interpolated(first: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of a series that y gives with these weights, infinite for most.

    The autoregression is fitted to the series as it is filled, from a `first` guess on.
    """
    centre, places = first.mean(), np.flatnonzero(np.isfinite(weights))
    series, variance, found = first - centre, np.zeros(y.size), np.empty(places.size)
    data, known = np.nan_to_num(y[places] - centre), np.mean(weights > 0)
    for _ in range(FILLING_ROUNDS):
        taps, power = autoregression_of(series)
        # Filled values have next to no innovations, and each term takes up one of the others.
        power *= y.size / max(known * y.size - taps.size, 1)
        shifted = (np.append(taps[lag:], np.zeros(lag)) for lag in range(taps.size))
        products = np.array([(taps * later).cumsum() for later in shifted])
        autoregression.interpolate(series, places, data, weights[places] * power, products, found)
        variance[places] = power * found
    return series + centre, variance
