"""Whole curves from the denoiser's posterior."""

import functools
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..checks import Array, Floats
from ..denoising import prior
from ..denoising.mixture import Component, Mixture
from ..denoising.shifted import Levels
from ..kernels import shrinkage
from .base import ACCEPTANCE, Draws, Model, State, Variable

# The share of a coefficient's variance that is drawn from its posterior. The rest is normal, as in
# an average over bases. Undiluted, the rare spikes would make a simultaneous band twice too wide.
TAIL_SHARE = 0.3


class IndependentModel(Model):
    """A posterior whose draws are independent. Each is a function of its own seed."""

    @property
    def warmup(self) -> int:
        return 0

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The centre and the spread at each point."""

    @abstractmethod
    def draw(self, seeds: Array) -> Floats:
        """A curve for each row of whole numbers."""

    def curves(self, count: int, rng: np.random.Generator) -> Floats:
        """`count` draws."""
        return self.draw(rng.integers(2**63, size=(count, 1)))

    def start(self, rng: np.random.Generator) -> State:
        return {}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        out["f"][:] = self.curves(len(sweeps), rng)
        out[ACCEPTANCE][:] = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class MixtureModel(IndependentModel):
    """f = max(centre + spread z, floor), with the centre and spread of the mixture of bases.

    z is a draw from the posterior in one basis, picked by `shares`, less its mean and over its
    sd. So it has mean 0 and variance 1, with that posterior's correlations and heavy tails.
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
    def _mixture(self) -> Mixture:
        return Mixture(self.values, self.noise_variance, self.powers, self.wavelets)

    def draw(self, seeds: Array) -> Floats:
        generators = [np.random.default_rng(seed) for seed in seeds.tolist()]
        shifts = self._mixture.recipe.shifts
        edges = np.repeat(self.shares / shifts, shifts).cumsum()[:-1]
        picks = np.searchsorted(edges, [generator.random() for generator in generators])
        curves = np.empty((len(seeds), *self.centre.shape))
        for index, wavelet in enumerate(self.wavelets):
            used = np.unique(picks[picks // shifts == index]).tolist()
            tables = [prior.posterior_table(level) for level in self.priors[index]] if used else []
            for pick in used:
                rows = np.flatnonzero(picks == pick)
                component = self._mixture.component(
                    wavelet, range(pick % shifts, pick % shifts + 1)
                )
                own = [generators[row] for row in rows]
                scores = _standard_draws(component, self.priors[index], tables, own)
                curves[rows] = scores if self.cells is None else scores[:, self.cells]
        curves *= self.spread
        curves += self.centre
        return curves if self.floor is None else np.maximum(curves, self.floor)


@dataclass(frozen=True, eq=False, repr=False)
class BatchModel(IndependentModel):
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
        keys = (np.insert(seeds, 1, index, axis=1) for index in range(len(self.signals)))
        return self.joined([one.draw(key) for one, key in zip(self.signals, keys, strict=True)])


def _standard_draws(
    component: Component,
    priors: Floats,
    tables: list[Floats],
    generators: list[np.random.Generator],
) -> Floats:
    """Draws from the posterior in one basis, less its mean and over its sd."""
    means, variances, _ = component.shrunk(tables)
    size = sum(bands[1:].size for bands in means) + means[-1][0].size
    uniforms, normals = np.empty((2, len(generators), size))
    for generator, uniform, normal in zip(generators, uniforms, normals, strict=True):
        generator.random(out=uniform)
        generator.standard_normal(out=normal)
    deviations: Levels = []
    start = 0
    for level, (data, cells) in enumerate(zip(component.data, component.cells, strict=True)):
        own = slice(start, start := start + cells.size)
        gains = np.ascontiguousarray(uniforms[:, own])
        shrinkage.draw_gains(cells.ravel(), priors[level], prior.LIKELIHOODS, prior.GAINS, gains)
        gains, noise = (_by_band(flat, cells.shape) for flat in (gains, normals[:, own]))
        deviations.append(np.empty((len(data), *gains.shape[1:])))
        shift = gains * data[1:] - means[level][1:]
        scatter = TAIL_SHARE * gains * component.noise_variances[level][1:]
        scatter += (1 - TAIL_SHARE) * variances[level][1:]
        deviations[-1][1:] = TAIL_SHARE**0.5 * shift + np.sqrt(scatter) * noise
    smooth = variances[-1][:1]
    deviations[-1][:1] = _by_band(normals[:, start:], smooth.shape) * np.sqrt(smooth)
    bases = component.bases
    scores = bases.repeated(len(generators)).synthesise(deviations)
    return bases.frame.crop(scores / np.sqrt(bases.variance_of_samples(variances)))


def _by_band(flat: Floats, shape: tuple[int, ...]) -> Floats:
    """Rows of draws, reshaped as a level whose shifts are the draws."""
    return flat.reshape(len(flat), shape[0], *shape[2:]).swapaxes(0, 1)
