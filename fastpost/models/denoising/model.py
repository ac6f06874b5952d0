"""Whole curves with the denoiser's mean and sd, and with the correlations that those imply."""

import copy
import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ... import student
from ...checks import Array, Floats
from ...values import Value
from ...wavelets import WaveletBasis
from ..base import IndependentModel, Variable
from .bases import Cosines, Wavelets, shifts_of

# A larger batch sets its signals' variances up anew each time, to bound memory.
KEPT_BATCH_VALUES = 2**18


class Errors(Protocol):
    def draw(self, rng: np.random.Generator) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class CosineErrors(Value, kind="cosine_errors"):
    """Independent normal coefficients of local cosines, whose sum is multiplied by `factors`.

    They leave the overall level alone.
    """

    bases: Cosines
    sds: Floats
    factors: Floats

    def draw(self, rng: np.random.Generator) -> Floats:
        coefficients = self.sds * rng.standard_normal(self.sds.size)
        errors = self.factors * self.bases.of_first_shift(coefficients)
        return np.asarray(errors - errors.mean())


@dataclass(frozen=True, eq=False, repr=False)
class SmoothedNoise(Value, kind="smoothed_noise"):
    """Noise of variance `noise`, smoothed at each cell just enough to leave `variance`.

    A wavelet level of frequency f keeps the share 1 / (1 + (f / cutoff)^sharpness) of its variance.
    So long sums vary as the data's own do, whatever the variance at single cells.
    """

    bases: Wavelets
    variance: Floats
    noise: Floats
    spectra: Floats | None
    sharpness: float = 4.0
    shifts: int = 4

    @functools.cached_property
    def _shifted(self) -> list[WaveletBasis]:
        shifts = shifts_of(0, len(self.bases.shape))[: self.shifts]
        return [self.bases.pyramid.basis(self.bases.name, [shift]) for shift in shifts]

    @functools.cached_property
    def _sds(self) -> tuple[Floats, Floats]:
        """Each shift's coefficients' sds, and the factors that make the cells' variances exact."""
        bases, bands = self.bases, self.bases.pyramid.bands
        powers = np.ones(len(bands)) if self.spectra is None else bases.band_powers(self.spectra)
        masses = powers * np.bincount(bases.pyramid.band_of) / bases.pyramid.size
        levels = np.array([band.level for band in bands], float)
        levels[0] = np.inf  # The smooth part is never cut.

        def gain(level: float, cutoffs: Floats) -> Floats:
            return np.asarray(1 / (1 + 2 ** (self.sharpness * (cutoffs - level))))

        ladder = np.arange(bands[0].level + 4, -3, -0.125)
        kept = masses @ [gain(level, ladder) for level in levels]
        cutoffs = bases.mirrored(np.interp(self.variance / self.noise, kept, ladder))
        noise = bases.mirrored(np.broadcast_to(self.noise, bases.shape))
        variances = np.empty((self.shifts, bases.pyramid.size))
        for band, level, power in zip(bands, levels, powers, strict=True):
            field = power * noise * gain(level, cutoffs)
            for own, basis in zip(variances, self._shifted, strict=True):
                own[band.span] = basis.squared.analyse(field.copy())[0, band.span]
        each = map(WaveletBasis.variance_of_samples, self._shifted, variances)
        made = bases.cropped(sum(each) / self.shifts)  # type: ignore[arg-type]
        return np.sqrt(variances), np.sqrt(self.variance / np.where(made > 0, made, np.inf))

    def draw(self, rng: np.random.Generator) -> Floats:
        (sds, factors), shift = self._sds, int(rng.integers(self.shifts))
        coefficients = sds[shift] * rng.standard_normal(sds.shape[1])
        errors = self._shifted[shift].synthesise(coefficients)[0]
        return factors * self.bases.cropped(errors)


@dataclass(frozen=True, eq=False, repr=False)
class DenoisedModel(IndependentModel, kind="denoised"):
    """f = max(mean + unit * the sum of the errors, floor) on a grid, whose sd is `sd`.

    A curve's errors share one random scale, since features that the noise hides give them heavier
    tails than a normal's. The user's points take the values of their `cells`, plus `offsets`.
    """

    mean: Floats
    sd: Floats
    unit: float
    errors: tuple[Errors, ...]
    cells: Array | None = None
    offsets: Floats | None = None
    floor: float | None = None

    def variables(self) -> dict[str, Variable]:
        shape = self.mean.shape if self.cells is None else self.cells.shape
        return {
            "f": Variable(
                shape, ("x",) if len(shape) == 1 else ("plane", "row", "column")[-len(shape) :]
            )
        }

    def on_grid(self) -> "DenoisedModel":
        return dataclasses.replace(self, cells=None, offsets=None)

    def moments(self) -> tuple[Floats, Floats]:
        sd = self.sd.copy() if self.cells is None else self.sd[self.cells]
        return self._at_points(self.mean.copy()), sd

    def draw(self, seeds: Array) -> Floats:
        curves = np.zeros((len(seeds), *self.mean.shape))
        for curve, seed in zip(curves, seeds.tolist(), strict=True):
            rng = np.random.Generator(np.random.SFC64(seed))
            for errors in self.errors:
                curve += errors.draw(rng)
            curve *= student.scale(rng)
        curves = self._at_points(self.mean + self.unit * curves)
        return curves if self.floor is None else np.maximum(curves, self.floor)

    def _at_points(self, values: Floats) -> Floats:
        values = values if self.offsets is None else values + self.offsets
        return values if self.cells is None else values[..., self.cells]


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
            parts.append((signal if keep else copy.deepcopy(signal)).draw(own_seeds))
        return self.joined(parts)
