"""Measuring noise from the data alone: its level, how that varies, and its correlation.

Everything rests on fine wavelet coefficients, of which a signal touches few.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Array, Floats
from ..models.denoising.spectrum import FREQUENCIES, total_power
from ..models.denoising.windows import window_means
from . import colour
from .details import measurable, white_variance
from .spectrogram import floor_under_oscillations
from .variation import sd_profile, shot_profile

# Noise below these shares of the data's magnitude and range is the rounding of float64 and of the
# wavelets' filters.
ROUNDING, FILTER_ROUNDING = 2.0**-48, 1e-10
# So many equal values in a row are padding or saturation, and say nothing about the noise ...
DEAD_RUN = 12
# ... and there is none if they leave less than this share of the data.
LEAST_LIVE_SHARE = 0.1
# In an image with a shorter side, neither variation nor correlation is looked for.
SMALLEST_PATTERNED = 32
# Data on a few levels are noisy if they flick to the next level and back this often: in all, and as
# a share of their changes.
FEWEST_FLICKS, FLICK_SHARE = 4, 0.05
# Flicks of up to this many levels count as noise, over this reach.
LARGEST_FLICK, FLICK_REACH = 3, 16.0
# Noise of this many steps between levels can be measured as if it were continuous.
RESOLVED_SD = 0.5
# Unevenly spaced values are moved along a trend, smoothed so often over this reach, if that leaves
# this share of their roughness or less.
TREND_PASSES, TREND_REACH, EVENED_SHARE = 3, 3.0, 0.9


@dataclass(frozen=True)
class Noise:
    """Stationary noise of variance 1, times `sd` at each point."""

    sd: Floats
    powers: Floats | None = None
    """The spectrum at `FREQUENCIES`, with mean 1, or None if it is flat. An image has
    one down its columns and one along its rows, and the product of the two is its own."""

    @property
    def white(self) -> bool:
        """Whether the noise is uncorrelated."""
        return self.powers is None

    @property
    def constant(self) -> bool:
        """Whether its level is the same everywhere."""
        return bool(self.sd.min() == self.sd.max())

    def spectrum(self, frequencies: Array, axis: int = -1) -> Floats:
        """Its relative power at these frequencies along an axis, in cycles per sample."""
        if self.powers is None:
            return np.ones(np.shape(frequencies))
        powers = np.atleast_2d(self.powers)[axis]
        return np.asarray(np.interp(abs(frequencies), FREQUENCIES, powers))


def noise_level(y: Floats) -> float:
    """The sd of white noise on a signal or an image, or 0 if there is none. NaN is missing."""
    sd = _white_sd(y)
    return max(sd, float(np.mean(_flicker_sd(y, sd))))


def estimate_noise(y: Floats, positions: Floats | None = None) -> Noise:
    """The noise on a signal or an image: constant and white unless the data show otherwise.

    The sd is 0 if no noise is found. A signal's `positions` must be in ascending order.
    """
    noise = _continuous_noise(y if y.ndim == 2 else _evened(y, positions))
    return Noise(np.maximum(noise.sd, _flicker_sd(y, noise.sd.min())), noise.powers)


def _evened(y: Floats, positions: Floats | None) -> Floats:
    """The signal as if evenly spaced. On a steep slope, uneven steps would pass for noise."""
    seen = ~np.isnan(y)
    if positions is None and seen.all():
        return y
    places = (np.arange(float(y.size)) if positions is None else positions - positions[0])[seen]
    even, trend, weights = places, y[seen], np.ones(places.size)
    for _ in range(TREND_PASSES):
        even, trend = (window_means(part, weights, TREND_REACH) for part in (even, trend))
    moved = y.copy()
    moved[seen] += trend - np.interp(places, even, trend)
    after, before = (abs(np.diff(values[seen], 2)).sum() for values in (moved, y))
    return moved if after < EVENED_SHARE * before else y


def _flicker_sd(y: Floats, found: float) -> Floats | float:
    """The noise in coarsely rounded values or rare counts, of which a median sees nothing.

    Its variance is step^2 (1/12 + the flicks' local mean square), or 0 if `found` will do.
    """
    changes = np.diff(y / 2)
    sizes = abs(changes)
    half_step = np.min(sizes, where=sizes > 0, initial=np.inf)
    if found >= RESOLVED_SD * 2 * half_step:
        return 0.0
    steps, flicks = np.nan_to_num(changes / half_step).round(), np.zeros(y.shape)
    steps[abs(steps) > LARGEST_FLICK] = 0
    flicks[..., 1:-1] = np.maximum(-steps[..., 1:] * steps[..., :-1], 0)
    if np.sum(flicks == 1) < max(FEWEST_FLICKS, FLICK_SHARE * np.sum(sizes > 0)):
        return 0.0
    rate = window_means(flicks, np.ones(y.shape), FLICK_REACH)
    return np.asarray(2 * half_step * np.sqrt(1 / 12 + rate))


def _white_sd(y: Floats) -> float:
    values, unit = _live_values(y)
    if not unit:
        return 0.0
    measured = measurable(values)
    sd = math.sqrt(white_variance(measured, np.ones(measured.shape)))
    return 0.0 if _is_rounding(sd, unit, y) else sd * unit


def _continuous_noise(y: Floats) -> Noise:
    values, unit = _live_values(y)
    if not unit:
        return Noise(np.zeros(y.shape))
    if y.ndim == 1:
        live = np.flatnonzero(~np.isnan(values))
        noise = _signal_noise(values[live])
        noise = Noise(np.interp(np.arange(y.size), live, noise.sd), noise.powers)
    else:
        noise = _image_noise(values)
    if _is_rounding(noise.sd.max(), unit, y):
        return Noise(np.zeros(y.shape))
    return Noise(noise.sd * unit, noise.powers)


def _signal_noise(series: Floats) -> Noise:
    profile = sd_profile(series)
    powers = colour.fit_spectrum(series, profile)
    variance = white_variance(series, profile) if powers is None else total_power(powers)
    noise = Noise(profile * math.sqrt(variance), None if powers is None else powers / variance)
    floor = floor_under_oscillations(series, noise.sd, noise.spectrum) if variance else None
    return noise if floor is None else Noise(np.full(series.size, math.sqrt(floor)))


def _image_noise(image: Floats) -> Noise:
    measured = measurable(image)
    if measured.ndim == 1 or min(image.shape) < SMALLEST_PATTERNED:
        variance = white_variance(measured, np.ones(measured.shape))
        return Noise(np.full(image.shape, math.sqrt(variance)))
    if correlated := colour.image_spectra(image):
        return Noise(np.full(image.shape, math.sqrt(correlated[0])), correlated[1])
    profile = shot_profile(image)
    if profile is None:
        profile = sd_profile(image)
    return Noise(profile * math.sqrt(white_variance(image, profile)))


def _live_values(y: Floats) -> tuple[Floats, float]:
    """The data scaled to [-1, 1], with NaN for dead runs, and their unit: 0 if too few are live."""
    low, high = np.nanmin(y) / 2, np.nanmax(y) / 2
    values = (y - (low + high)) / (high - low or 1)
    repeats = np.diff(y) == 0
    if y.shape[-1] >= DEAD_RUN and repeats.any():
        starts = sliding_window_view(repeats, DEAD_RUN - 1, axis=-1).all(axis=-1)
        for offset in range(DEAD_RUN):
            values[..., offset : offset + starts.shape[-1]][starts] = np.nan
    enough = np.sum(~np.isnan(values)) > max(LEAST_LIVE_SHARE * np.sum(~np.isnan(y)), 1)
    return values, float(high - low) * enough


def _is_rounding(sd: float, unit: float, y: Floats) -> bool:
    return bool(sd <= FILTER_ROUNDING or sd * unit <= ROUNDING * np.nanmax(abs(y)))
