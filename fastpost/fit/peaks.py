"""A curve's peaks. They are found on the mean, and measured on it and on each draw alike."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import find_peaks

from ..checks import Floats

QUANTITIES = ("position", "height", "width", "area")
# A rise or a fall counts if it is this many sds.
SIGNIFICANT = 3.0
# A peak's upper part is interpolated at this many places.
FINE_POINTS = 401
TANGENT_STEPS = 4


class Peak(NamedTuple):
    """Indices of the stretch at each foot, whose means fix the baseline, and of the upper part.

    The position is the centroid of the `cap`, the share of the height within which ripples of the
    error could move the very top.
    """

    left: slice
    upper: slice
    right: slice
    cap: float

    def measure(self, x: Floats, curves: Floats) -> Floats:
        """A row for each of `QUANTITIES`, and a column for each curve."""
        span, feet = slice(self.left.start, self.right.stop), (self.left, self.right)
        first, last = (x[foot].mean() for foot in feet)
        low, high = (curves[:, foot].mean(axis=1, keepdims=True) for foot in feet)
        baseline = low + (high - low) * (x[span] - first) / (last - first)
        above = CubicSpline(x[span], curves[:, span] - baseline, axis=1)
        upper = x[self.upper]
        places, step = np.linspace(upper[0], upper[-1], FINE_POINTS, retstep=True)
        values = above(places)
        top = values.max(axis=1, keepdims=True)
        caps = np.maximum(values - top + self.cap * abs(top), np.finfo(float).tiny)
        middle = caps @ np.arange(FINE_POINTS) / caps.sum(axis=1)
        height = values[np.arange(len(values)), middle.round().astype(int)]
        # The length over which the curve is above half its height, with the ends interpolated.
        ends = np.array([values[:, 1:], values[:, :-1]]) - height[:, None] / 2
        inside = ends.clip(0).sum(axis=0) / np.maximum(abs(ends).sum(axis=0), np.finfo(float).tiny)
        width = step * inside.sum(axis=1)
        return np.array([places[0] + step * middle, height, width, above.integrate(first, last)])


def peak_table(x: Floats, mean: Floats, sd: Floats, batches: Iterable[Floats]) -> dict[str, Floats]:
    """Each quantity, its sd over batches of draws, and the share of those that have the peak."""
    peaks = list(_peaks(x, mean, sd))
    best, draws = np.zeros((0, len(QUANTITIES), 1)), np.zeros((0, len(QUANTITIES), 1))
    if peaks:
        best = np.array([peak.measure(x, mean[None]) for peak in peaks])
        draws = np.dstack([[peak.measure(x, curves) for peak in peaks] for curves in batches])
    table = {}
    for row, name in enumerate(QUANTITIES):
        table[name], table[f"{name}_sd"] = best[:, row, 0], draws[:, row].std(axis=1)
    # Heights are taken at each draw's own top, and so could be positive by that choice alone.
    return table | {"probability": np.mean((draws[:, 1] > 0) & (draws[:, 3] > 0), axis=1)}


def _peaks(x: Floats, mean: Floats, sd: Floats) -> Iterator[Peak]:
    tops, found = find_peaks(mean, prominence=0)
    bases = np.minimum(sd[found["left_bases"]], sd[found["right_bases"]])
    tops = tops[found["prominences"] > SIGNIFICANT * np.hypot(sd[tops], bases)]
    limits = [0, *tops, mean.size - 1]
    for before, top, after in zip(limits, tops, limits[2:], strict=False):
        # The curve is taken above the straight line that touches it from below on both sides.
        own = slice(before, after + 1)
        places, middle, above = x[own], top - before, mean[own]
        for _ in range(TANGENT_STEPS):
            first, last = above[:middle].argmin(), middle + above[middle:].argmin()
            slope = (above[last] - above[first]) / (places[last] - places[first])
            above = above - above[first] - slope * (places - places[first])
        (left, left_foot), (right, right_foot) = (
            _descent(above[middle::step], sd[own][middle::step]) for step in (-1, 1)
        )
        yield Peak(
            slice(top - left_foot[-1], top - left_foot[0] + 1),
            slice(top - left, top + right + 1),
            slice(top + right_foot[0], top + right_foot[-1] + 1),
            float(np.clip(2 * SIGNIFICANT * sd[top] / above[middle], 1 / FINE_POINTS, 0.5)),
        )


def _descent(above: Floats, sd: Floats) -> tuple[int, range]:
    """Steps from a peak's top: to a quarter of its height, and over the stretch of its foot.

    In a valley the foot is the lowest point. On a plain that is only the lowest error, so there it
    is a stretch that starts half a width past where the curve comes level with the line.
    """
    lowest = 1 + int(above[1:].argmin())
    level = np.append(above <= SIGNIFICANT * sd, True)
    landed, half, quarter = (
        min(max(int(np.argmax(reached)), 1), lowest)
        for reached in (level, above <= above[0] / 2, above <= above[0] / 4)
    )
    plain = range(landed + half, landed + 3 * half)
    if plain.stop <= above.size and np.all(above[plain] <= 2 * SIGNIFICANT * sd[plain]):
        return min(quarter, plain.start), plain
    return quarter, range(lowest, lowest + 1)
