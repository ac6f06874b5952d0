"""The signal under a given noise: from the user's points and units to a grid, and back."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...models.denoising.bases import Wavelets
from ...models.denoising.completion import REACH
from ...models.denoising.gaps import Gaps
from ...models.denoising.groups import regrouped
from ...models.denoising.model import CosineErrors, DenoisedModel, SmoothedNoise
from ...models.denoising.posterior import GridData, GridPosterior, Settings, posteriors
from ...noise.counts import Rates
from ...noise.model import Noise
from ...wavelets import Pyramid
from ...windows import window_means
from .grid import Grid

# Data without noise are given this share of their range, so that their gaps can be bridged.
TOKEN_NOISE = 1e-6
# The wavelet of the draws: smooth enough for them to have slopes.
DRAWN_WAVELET = "sym6"


@dataclass(frozen=True)
class Estimate:
    """A posterior on the grid, of (f - origin) / unit.

    `kept` is the variance of what the mean keeps though it may be noise, with its `kept_spectra`.
    """

    data: GridData
    posterior: GridPosterior
    kept: Floats | None
    kept_spectra: Floats | None
    grid: Grid | None
    origin: float
    unit: float

    def _at_points(self, field: Floats) -> Floats:
        return field if self.grid is None else field[self.grid.cells]

    @functools.cached_property
    def mean(self) -> Floats:
        return self.origin + self.unit * self._at_points(
            self.posterior.mean + self.posterior.data.offsets
        )

    @functools.cached_property
    def sd(self) -> Floats:
        return self.unit * np.sqrt(self._at_points(self.posterior.variance))

    def standardised(self, y: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """The residuals and the posterior's variance, in units of the noise."""
        sd = np.where(sd > 0, sd, self.unit)
        return (y - self.mean) / sd, (self.sd / sd) ** 2

    def sharpened(self, settings: Settings) -> "Estimate":
        """An image or a volume under white noise gains from its similar patches."""
        first, variance, data = self.posterior[:3]
        if first.ndim == 1 or self.data.spectra is not None:
            return self
        steps = np.ones(first.ndim) if settings.spacing is None else settings.spacing
        mean = regrouped(data.values, data.variance, first, variance, steps, settings.threads)
        return replace(self, posterior=self.posterior._replace(mean=mean))

    def model(self) -> DenoisedModel:
        mean, variance, data, parts, _ = self.posterior
        errors: list[SmoothedNoise | CosineErrors | Gaps] = []
        rest, noise, observed = variance, data.variance, self.data.precision > 0
        if not observed.all():
            rest = np.where(observed, rest, np.minimum(rest, window_means(rest, observed, REACH)))
            errors.append(Gaps.of(variance - rest))
        if data.own.min() < 1:
            noise = noise / np.maximum(
                window_means(data.own, np.ones(mean.shape), REACH), data.own.mean() / 2
            )
        cycles, level = np.zeros(mean.shape), np.minimum(self.data.level_variance, rest)
        for cosines, variances, share in parts:
            made = cosines.of_first_shift(variances, squared=True)
            errors.append(
                CosineErrors(cosines, np.sqrt(variances), np.sqrt(share * (rest - level) / made))
            )
            cycles += share
        if parts:
            errors.append(Gaps(np.zeros(mean.shape, np.uint8), np.sqrt(cycles * level)))
        others, bases = np.maximum(1 - cycles, 0), _drawn_bases(mean.shape)
        if rest.any():
            errors.append(
                SmoothedNoise(
                    bases, others * rest, np.maximum(others, 1e-9) * noise, self.data.spectra
                )
            )
        if self.kept is not None:
            errors.append(
                SmoothedNoise(bases, self.kept, np.maximum(self.kept, 1e-300), self.kept_spectra)
            )
            variance = variance + self.kept
        return DenoisedModel(
            self.origin + self.unit * mean,
            self.unit * np.sqrt(variance),
            self.unit,
            tuple(errors),
            None if self.grid is None else self.grid.cells,
            self.unit * data.offsets if data.offsets.any() else None,
        )


class Problem(NamedTuple):
    """Data with their noise. Counts come with a first estimate of their `rates`."""

    y: Floats
    noise: Noise
    rates: Rates | None = None


def estimates(
    problems: Sequence[Problem], grid: Grid | None, rho: float, settings: Settings
) -> list[Estimate]:
    """Of signals of one shape, together."""
    gridded = [_gridded(problem, grid, rho) for problem in problems]
    noisy = [
        own[0] for own, problem in zip(gridded, problems, strict=True) if problem.noise.sd.any()
    ]
    fitted, found = iter(posteriors(noisy, settings)), []
    for (data, origin, unit), (_, noise, _) in zip(gridded, problems, strict=True):
        if noise.sd.any():
            posterior = next(fitted)
        else:
            filled = data.complete()
            variance = (data.precision == 0) * filled.gap_variance
            posterior = GridPosterior(filled.values, variance, filled)
        kept = spectra = None
        if noise.rival is not None:
            kept, spectra = _on_cells((noise.rival.sd / unit) ** 2 / rho, grid), noise.rival.spectra
            kept = np.maximum(kept - noise.sd.any() * posterior.data.variance, 0)
        found.append(Estimate(data, posterior, kept, spectra, grid, origin, unit))
    return found


def _gridded(problem: Problem, grid: Grid | None, rho: float) -> tuple[GridData, float, float]:
    """The data on the grid, with their origin and their unit."""
    y, noise, rates = problem
    seen, noisy = ~np.isnan(y), noise.sd.any()
    if noisy:
        origin, unit = float(y.flat[np.nanargmin(abs(y))]), float(noise.sd.min())
    else:  # The data must come back to the last digit, which a power of two ensures.
        origin, unit = 0.0, 2.0 ** np.frexp(TOKEN_NOISE * (np.nanmax(y) / 2 - np.nanmin(y) / 2))[1]
    values, precision = (y - origin) / unit, seen * rho * ((unit / noise.sd) ** 2 if noisy else 1.0)
    if grid is not None:
        values, precision = grid.pooled(values, precision)
    displacements = None if grid is None else grid.displacements
    data = GridData(values, precision, noise.spectra, displacements, noise.law is not None)
    if rates is not None:
        fields = rates.skew, (rates.mean - origin) / unit, rates.variance / unit**2
        skew, *pilot = (_on_cells(field, grid) for field in fields)
        data = replace(data, skew=skew, pilot=np.array(pilot))
    return data, origin, unit


def _on_cells(field: Floats, grid: Grid | None) -> Floats:
    """A mean for each cell, filled in from its neighbours' if it has no points."""
    if grid is None:
        return field
    means, counts = grid.pooled(field, np.ones(field.size))
    return np.interp(np.arange(means.size), np.flatnonzero(counts), means[counts > 0])


def _drawn_bases(shape: tuple[int, ...]) -> Wavelets:
    """A signal's reach down to its constant, and its ends do not meet."""
    if len(shape) > 1:
        return Wavelets.around(shape, DRAWN_WAVELET)
    depth = (shape[0] + shape[0] // 8).bit_length()
    return Wavelets(shape, DRAWN_WAVELET, Pyramid((2**depth,), (depth,)))
