"""The denoiser's posterior as a `Fit` sees it."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ...checks import Floats
from ...fit.fit import Curves
from ...models.denoising.model import IndependentModel


@dataclass(frozen=True)
class MixtureCurves(Curves):
    """Draws of centre + spread z. Summaries take z as normal, and cut rates off at zero."""

    model: IndependentModel
    nonnegative: bool

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.model.curves(count, rng)

    def pointwise(self, level: float) -> tuple[Floats, Floats]:
        centre, spread = self.model.moments()
        reach = NormalDist().inv_cdf((1 + level) / 2) * spread
        return self.clip(centre - reach), self.clip(centre + reach)

    def clip(self, end: Floats) -> Floats:
        return np.maximum(end, 0) if self.nonnegative else end

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the sd."""
        centre, spread = self.model.moments()
        if not self.nonnegative:
            return centre.copy(), spread.copy()
        from scipy.special import ndtr

        ratio = centre / spread
        below, density = ndtr(-ratio), np.exp(-(ratio**2) / 2) / math.sqrt(2 * math.pi)
        lift = density - ratio * below
        variance = 1 - below - ratio * lift - lift**2
        return np.maximum(centre + spread * lift, 0), spread * np.sqrt(np.maximum(variance, 0))
