"""Whole curves from the denoiser's posterior."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...checks import Array, Floats
from ..base import IndependentModel, Variable
from . import prior
from .mixture import Mixture
from .scores import Scores

# Scores come from this many shifts of each wavelet, which are set up once.
SCORE_SHIFTS = 4
# A larger batch sets them up anew each time, to bound memory.
KEPT_BATCH_VALUES = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class MixtureModel(IndependentModel, kind="wavelet_mixture"):
    """f = max(centre + spread z, floor), with the centre and spread of the mixture of bases.

    z is a standard score from one basis, whose wavelet is picked by `shares`.
    The first four fields are the `Mixture`'s, and `cells` places the user's points on its grid.
    """

    values: Floats
    noise_variance: Floats
    powers: Floats | None
    wavelets: tuple[str, ...]
    priors: Floats
    shares: Floats
    cells: Array | None
    centre: Floats
    spread: Floats
    floor: float | None = None

    def variables(self) -> dict[str, Variable]:
        dims = ("x",) if self.centre.ndim == 1 else ("row", "column")
        return {"f": Variable(self.centre.shape, dims)}

    def moments(self) -> tuple[Floats, Floats]:
        return self.centre, self.spread

    @functools.cached_property
    def _scores(self) -> list[Scores]:
        mixture, scores = Mixture(self.values, self.noise_variance, self.powers), []
        for wavelet, priors in zip(self.wavelets, self.priors, strict=True):
            tables = [prior.posterior_table(level) for level in priors]
            for shift in range(SCORE_SHIFTS):
                component = mixture.component(wavelet, range(shift, shift + 1))
                scores.append(Scores(component, priors, tables))
        return scores

    def draw(self, seeds: Array) -> Floats:
        generators = [np.random.default_rng(seed) for seed in seeds.tolist()]
        edges = np.repeat(self.shares / SCORE_SHIFTS, SCORE_SHIFTS).cumsum()[:-1]
        picks = np.searchsorted(edges, [generator.random() for generator in generators])
        curves = np.empty((len(seeds), *self.centre.shape))
        for pick in np.unique(picks):
            rows = np.flatnonzero(picks == pick)
            scores = self._scores[pick].draw([generators[row] for row in rows])
            curves[rows] = scores if self.cells is None else scores[:, self.cells]
        curves *= self.spread
        curves += self.centre
        return curves if self.floor is None else np.maximum(curves, self.floor)


@dataclass(frozen=True, eq=False, repr=False)
class BatchModel(IndependentModel, kind="batch"):
    """Independent signals, each along `axis` of an array of this `shape`."""

    signals: tuple[IndependentModel, ...]
    shape: tuple[int, ...]
    axis: int

    def variables(self) -> dict[str, Variable]:
        dims = ("x" if axis == self.axis else f"batch_{axis}" for axis in range(len(self.shape)))
        return {"f": Variable(self.shape, tuple(dims))}

    def joined(self, parts: Sequence[Floats]) -> Floats:
        """The batch's array from one for each signal. Leading axes stay in front."""
        lines = np.stack(parts, axis=-2)
        others = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        lines = lines.reshape(*lines.shape[:-2], *others, -1)
        return np.moveaxis(lines, -1, self.axis - len(self.shape))

    def moments(self) -> tuple[Floats, Floats]:
        centre, spread = self.joined([np.array(signal.moments()) for signal in self.signals])
        return centre, spread

    def draw(self, seeds: Array) -> Floats:
        keep, parts = math.prod(self.shape) <= KEPT_BATCH_VALUES, []
        for index, signal in enumerate(self.signals):
            own_seeds = np.insert(seeds, 1, index, axis=1)
            parts.append((signal if keep else dataclasses.replace(signal)).draw(own_seeds))
        return self.joined(parts)
