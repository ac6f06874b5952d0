"""The histogram that a density is drawn over."""

import numpy as np

from ...checks import Floats
from .sketch import Sketch

# The picture leaves out what lies this many times the central 80% beyond it.
REACH = 1.5
USUAL_BARS, MOST_BARS = 50, 200
# Bars widen in proportion if half of a positive sample would else lie in this share of the picture.
CRAMPED = 0.05


def histogram(sketch: Sketch, binned: bool, bounds: tuple[float, float]) -> tuple[Floats, Floats]:
    """Heights and edges over the bulk of a sample, at least as fine as Freedman and Diaconis'."""
    low, lower, upper, high = sketch.quantile(sketch.total * np.array([0.1, 0.25, 0.75, 0.9]))
    first, last = sketch.knots[[0, -1]]
    reach = REACH * (high - low) or np.inf
    first, last = max(first, low - reach), min(last, high + reach)
    size = sketch.total / sketch.unit
    least, median, most = sketch.quantile(sketch.total * np.array([0.005, 0.5, 0.995]))
    if least > 0 and median - first < CRAMPED * (last - first) and median > 2 * least:
        edges = np.geomspace(least, most, int(min(2 * np.sqrt(size), USUAL_BARS)) + 1)
        return np.diff(sketch.upto(edges)) / sketch.total / np.diff(edges), edges
    width = 2 * (upper - lower or last - first) / np.cbrt(size)
    fewest = min(2 * np.sqrt(size), USUAL_BARS)
    bars = int(np.clip((last - first) / width, fewest, MOST_BARS))
    edges = np.linspace(first, last, bars + 1)
    edges = np.unique((_snapped(edges, sketch) if binned else edges).clip(*bounds))
    cumulative = sketch.upto(np.append(np.nextafter(edges[0], -np.inf), edges[1:]))
    heights = np.diff(cumulative) / sketch.total / np.diff(edges)
    # Empty bars leave room for the density's tails.
    margin = (last - first) / 20
    before, after = max(edges[0] - margin, bounds[0]), min(edges[-1] + margin, bounds[1])
    if first == sketch.knots[0] and before < edges[0]:
        heights, edges = np.append(0, heights), np.append(before, edges)
    if last == sketch.knots[-1] and after > edges[-1]:
        heights, edges = np.append(heights, 0), np.append(edges, after)
    return heights, edges


def _snapped(edges: Floats, sketch: Sketch) -> Floats:
    """The edges, with those that would cut a filled bin moved to its nearer end."""
    right = np.searchsorted(sketch.knots, edges).clip(1, sketch.knots.size - 1)
    low, high = sketch.knots[right - 1], sketch.knots[right]
    cutting = (sketch.after[0, right - 1] > 0) & (low < edges) & (edges < high)
    return np.where(cutting, np.where(edges - low < high - edges, low, high), edges)
