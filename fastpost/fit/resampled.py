"""Curves between their points, and their derivatives: by a cubic spline through each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats, InputError
from ..models.denoising.model import DenoisedModel
from ..sampling.run import Run
from .curves import Curves, StudentCurves


class Knots(NamedTuple):
    """Curves whose values at `indices` lie at the rising places `x`."""

    curves: Curves
    x: Floats
    indices: Array

    @classmethod
    def of(cls, curves: Curves, positions: Floats) -> "Knots":
        if isinstance(curves, StudentCurves) and curves.grid is not None:
            assert isinstance(curves.model, DenoisedModel)
            positions = curves.grid
            curves = replace(curves, model=curves.model.on_grid(), grid=None)
        x, index = np.unique(positions, return_index=True)
        if x.size < 2:
            raise InputError("the fit needs at least two distinct positions for that")
        return cls(curves, x, index)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResampledCurves(Curves):
    """The derivative of this `order`, or for 0 the value, at `x`. The sd comes from the draws."""

    knots: Knots
    x: Floats
    order: int
    seed: int
    shift: Floats | float = 0.0

    def through(self, values: Floats) -> Floats:
        from scipy.interpolate import CubicSpline

        # Scaled, so that no power of a step overflows.
        origin, span = self.knots.x[0], np.ptp(self.knots.x)
        places, heights = (self.knots.x - origin) / span, values[..., self.knots.indices]
        found = CubicSpline(places, heights, axis=-1)((self.x - origin) / span, self.order)
        return self.clip(found / span**self.order + self.shift)

    def moments(self, run: Run | None) -> tuple[Floats, Floats]:
        mean = self.through(self.knots.curves.moments(run)[0])
        unit, squares, count = abs(mean).max() or 1, np.zeros(mean.shape), 0
        for batch in self._batches(run):
            squares += np.sum(((batch - mean) / unit) ** 2, axis=0)
            count += len(batch)
        return mean, unit * np.sqrt(squares / count)

    def draws(self, run: Run | None, count: int, rng: np.random.Generator) -> Floats:
        return self.through(self.knots.curves.draws(run, count, rng))

    def pointwise(self, run: Run | None, level: float) -> tuple[Floats, Floats]:
        if isinstance(self.knots.curves, StudentCurves):
            return super().pointwise(run, level)
        draws = np.concatenate([*self._batches(run)])
        lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return lower, upper

    def _batches(self, run: Run | None) -> Iterator[Floats]:
        return self.batches(run, max(self.knots.x.size, self.x.size), self.seed)
