"""The range of a density, and the map of that range onto [0, 1]."""

from dataclasses import dataclass, replace

import numpy as np

from ...checks import Array, Floats
from .sketch import Sketch

# The map is linear within this many interquartile ranges of the median, and logarithmic beyond.
CORE = 10
# Positions are rounded to this grain, so that a change of units leaves the model as it was.
GRAIN = 2.0**-42
# Beyond its range a density fades through these multiples of its tail's length, and is then zero.
FADE = np.array([0.25, 0.5, 0.8, 1.2, 1.7, 2.3, 3, 4, 5.5, 7])


# A gap this many times as long as all that is not a gap is closed up, to half that length.
WIDE_GAP, MOST_GAPS = 1.5, 20
# The share of a closed gap that keeps its scale on each side, for the tails that reach into it.
GAP_MARGIN = 0.35


@dataclass(frozen=True)
class Axis:
    """Takes [`low`, `high`] to [0, 1], so that outliers and gaps leave the rest room.

    Far values are squeezed by a logarithm, and then a broken line through `corners` closes gaps.
    """

    low: float
    high: float
    centre: float
    core: float
    bounds: tuple[float, float]
    tails: tuple[float, float]
    """The lengths over which the density falls by a factor e beyond each end."""
    corners: Floats

    @classmethod
    def around(cls, sketch: Sketch, bounds: tuple[float, float]) -> "Axis":
        """The range of the sample, or its bounds where they are near it."""
        total = sketch.total
        lower, centre, upper = sketch.quantile(total * np.array([0.25, 0.5, 0.75]))
        first, last = sketch.knots[[0, -1]]
        core = CORE * (upper - lower or last - first)
        # In an exponential tail, the outermost point lies 1 + 1/2 + 1/3 lengths past the fourth.
        depth = min(3.5 * sketch.unit, total / 2 + sketch.unit / 4)
        inner = sketch.quantile(np.array([depth, total - depth]))
        below, above = abs(inner - [first, last]) / 1.83
        low = bounds[0] if first - bounds[0] <= FADE[-1] * below else first - below / 2
        high = bounds[1] if bounds[1] - last <= FADE[-1] * above else last + above / 2
        places = _squeezed((np.r_[low, sketch.knots.clip(low, high), high] - centre) / core)
        most_gaps = min(int(total / sketch.unit / 10), sketch.knots.size // 4, MOST_GAPS)
        corners = _gap_corners(places, np.append(0, sketch.after[0]) == 0, most_gaps)
        return cls(low, high, centre, core, bounds, (below, above), corners)

    def to_unit(self, x: Floats) -> Floats:
        t = np.interp(_squeezed((x - self.centre) / self.core), *self.corners)
        return np.asarray(np.round(t / GRAIN) * GRAIN)

    def from_unit(self, t: Floats) -> Floats:
        u = np.interp(t, *self.corners[::-1])
        x = self.centre + self.core * np.where(abs(u) <= 1, u, np.sign(u) * np.exp(abs(u) - 1))
        return np.select([t == 0, t == 1], [self.low, self.high], x.clip(self.low, self.high))

    def on_unit(self, sketch: Sketch) -> Sketch:
        """The sketch, carried to [0, 1]. Weight spread past a bound is pressed inside it."""
        return replace(sketch, knots=self.to_unit(sketch.knots).clip(GRAIN, 1))

    def shown(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """A grid x that adds tails to the points t; each x's t; and a factor for its density."""
        x, first = np.unique(self.from_unit(t), return_index=True)
        t = t[first]
        # dt / dx as the trapezoid rule sees it, so that each point keeps its mass where x leaps.
        factors = np.convolve(np.diff(t), [1, 1]) / np.convolve(np.diff(x) / self.core, [1, 1])
        fading = np.append(np.exp(-FADE[:-1]), 0)
        far = [[bound] if np.isfinite(bound) else [] for bound in self.bounds]
        below = np.append(self.low - self.tails[0] * FADE, far[0])
        above = np.append(self.high + self.tails[1] * FADE, far[1])
        x = np.concatenate([x, below, above]).clip(*self.bounds)
        t = np.concatenate([t, np.zeros_like(below), np.ones_like(above)])
        ends = [np.append(factors[end] * fading, np.zeros(len(far[end]))) for end in (0, -1)]
        x, first = np.unique(x, return_index=True)
        return x, t[first], np.concatenate([factors, *ends])[first]


def _squeezed(z: Floats) -> Floats:
    return np.where(abs(z) <= 1, z, np.sign(z) * (1 + np.log(np.maximum(abs(z), 1))))


def _gap_corners(places: Floats, empty: Array, most: int) -> Floats:
    """The corners (from, to) of a broken line onto [0, 1] that closes the widest gaps."""
    lengths = np.diff(places)
    widest = np.argsort(-lengths * empty)[:most]
    rests = lengths.sum() - np.cumsum(lengths[widest])
    wide = np.flatnonzero((lengths * empty)[widest] > WIDE_GAP * rests)
    corners = np.array([places[[0, -1]], places[[0, -1]]])
    if wide.size and rests[wide[-1]] > 0:
        gaps, closed = np.sort(widest[: wide[-1] + 1]), rests[wide[-1]] / 2
        margins = [places[gaps] + GAP_MARGIN * closed, places[gaps + 1] - GAP_MARGIN * closed]
        sources = np.r_[places[0], np.ravel(margins, order="F"), places[-1]]
        steps = np.diff(sources)
        steps[1::2] = (1 - 2 * GAP_MARGIN) * closed
        corners = np.array([sources, np.append(0, np.cumsum(steps))])
    corners[1] = (corners[1] - corners[1, 0]) / np.ptp(corners[1])
    return corners
