"""Noise beyond that of independent points, from repeats too many to track or from weights."""

from dataclasses import replace

import numpy as np

from ...checks import Floats
from .sketch import MOST_EXACT, Sketch

# A sixth difference is zero for counts that follow a quintic.
DIFFERENCE = np.array([1, -6, 15, -20, 15, -6, 1])
WINDOWS, CELL_SHARE = 256, 1 / 2048
FEWEST_BINS = 200
# The lower quartile and the median of a standard normal's magnitude.
NORMAL_QUARTILE, NORMAL_MEDIAN = 0.3186, 0.6745
# Noise is taken to be larger only if even the smoothest quarter of the windows show this much.
CLEAR_EXCESS = 1.7


def roughness(sketch: Sketch, edges: Floats) -> Floats:
    """The sixth difference of the weights in each row of seven cells, in standard errors."""
    weights, squares = (np.diff(sketch.upto(edges, row)) for row in (0, 1))
    widths = np.diff(edges)
    terms = DIFFERENCE * widths.mean(axis=1, keepdims=True) / widths
    # One point's worth is added, so that empty cells have an error too.
    variance = (squares * terms**2).sum(axis=1) + (sketch.unit * DIFFERENCE).min() ** 2
    return np.asarray(abs((weights * terms).sum(axis=1)) / np.sqrt(variance))


def with_observed_noise(sketch: Sketch, binned: bool) -> Sketch:
    """The sketch, worth fewer points if it is rough almost everywhere at its finest scale."""
    if sketch.total / sketch.unit < MOST_EXACT or sketch.knots.size < FEWEST_BINS:
        return sketch
    shares, steps = (np.arange(WINDOWS) + 0.5) / WINDOWS, np.arange(DIFFERENCE.size + 1)
    starts, ends = sketch.quantile(sketch.total * np.array([shares, shares + CELL_SHARE]))
    if binned:
        first = np.searchsorted(sketch.knots, starts).clip(max=sketch.knots.size - steps.size)
        edges = sketch.knots[np.unique(first)[:, None] + steps]
    else:
        edges = starts[:, None] + (ends - starts)[:, None] * steps
    edges = edges[(np.diff(edges) > 0).all(axis=1)]
    if len(edges) < WINDOWS / 2:
        return sketch
    quartile, median = np.quantile(roughness(sketch, edges), [0.25, 0.5])
    if quartile < CLEAR_EXCESS * NORMAL_QUARTILE:
        return sketch
    factors = np.array([[1], [(median / NORMAL_MEDIAN) ** 2]])
    return replace(sketch, at=sketch.at * factors, after=sketch.after * factors)
