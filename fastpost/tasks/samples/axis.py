"""The range of a density, and the map of that range onto [0, 1]."""

from dataclasses import dataclass, replace

import numpy as np

from ...checks import Floats
from .sketch import Sketch

# The map is linear within this many interquartile ranges of the median, and logarithmic beyond.
CORE = 10
# Positions are rounded to this grain, so that a change of units leaves the model as it was.
GRAIN = 2.0**-42
# Beyond its range a density fades through these multiples of its tail's length, and is then zero.
FADE = np.array([0.25, 0.5, 0.8, 1.2, 1.7, 2.3, 3, 4, 5.5, 7])


@dataclass(frozen=True)
class Axis:
    """Takes [`low`, `high`] to [0, 1], squeezing far outliers so that they leave the rest room."""

    low: float
    high: float
    centre: float
    core: float
    bounds: tuple[float, float]
    tails: tuple[float, float]
    """The lengths over which the density falls by a factor e beyond each end."""

    @classmethod
    def around(cls, sketch: Sketch, bounds: tuple[float, float]) -> "Axis":
        """The range of the sample, or its bounds where they are near it."""
        total = sketch.total
        quartiles = sketch.quantile(total * np.array([0.25, 0.5, 0.75]))
        first, last = sketch.knots[[0, -1]]
        spread = quartiles[2] - quartiles[0] or last - first
        # In an exponential tail, the outermost point lies 1 + 1/2 + 1/3 lengths past the fourth.
        depth = min(3.5 * sketch.unit, total / 2 + sketch.unit / 4)
        inner = sketch.quantile(np.array([depth, total - depth]))
        below, above = abs(inner - [first, last]) / 1.83
        low = bounds[0] if first - bounds[0] <= FADE[-1] * below else first - below / 2
        high = bounds[1] if bounds[1] - last <= FADE[-1] * above else last + above / 2
        return cls(low, high, quartiles[1], CORE * spread, bounds, (below, above))

    def to_unit(self, x: Floats) -> Floats:
        start, end = self._squeezed(np.array([self.low, self.high]))
        return np.asarray(np.round((self._squeezed(x) - start) / (end - start) / GRAIN) * GRAIN)

    def from_unit(self, t: Floats) -> Floats:
        start, end = self._squeezed(np.array([self.low, self.high]))
        u = start + t * (end - start)
        x = self.centre + self.core * np.where(abs(u) <= 1, u, np.sign(u) * np.exp(abs(u) - 1))
        return np.select([t == 0, t == 1], [self.low, self.high], x.clip(self.low, self.high))

    def on_unit(self, sketch: Sketch) -> Sketch:
        """The sketch, carried to [0, 1]. Weight spread past a bound is pressed inside it."""
        return replace(sketch, knots=self.to_unit(sketch.knots).clip(GRAIN, 1))

    def shown(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """A grid x that adds tails to the points t; each x's t; and a factor for its density."""
        x = self.from_unit(t)
        factors = 1 / np.maximum(abs(x - self.centre) / self.core, 1)
        fading = np.append(np.exp(-FADE[:-1]), 0)
        far = [[bound] if np.isfinite(bound) else [] for bound in self.bounds]
        below = np.append(self.low - self.tails[0] * FADE, far[0])
        above = np.append(self.high + self.tails[1] * FADE, far[1])
        x = np.concatenate([x, below, above]).clip(*self.bounds)
        t = np.concatenate([t, np.zeros_like(below), np.ones_like(above)])
        ends = [np.append(factors[end] * fading, np.zeros(len(far[end]))) for end in (0, -1)]
        x, first = np.unique(x, return_index=True)
        return x, t[first], np.concatenate([factors, *ends])[first]

    def _squeezed(self, x: Floats) -> Floats:
        z = (x - self.centre) / self.core
        return np.where(abs(z) <= 1, z, np.sign(z) * (1 + np.log(np.maximum(abs(z), 1))))
