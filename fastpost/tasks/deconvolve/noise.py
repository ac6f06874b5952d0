"""What is known of the noise on a linear problem's data, as the trial runs improve on it."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError
from ...models.deconvolution.maps import transfer_of
from ...models.deconvolution.pyramid import Shape
from ...noise.estimate import estimate_noise
from ...noise.model import Noise

# A rate is taken to be at least this many counts, or this share of the mean count if that is less.
LEAST_RATE, LEAST_RATE_SHARE = 0.5, 0.25
# Correlation is the noise's if, at some frequency, its power is this many times both its own
# median and what the kernel lets through.
ABOVE_WHITE, ABOVE_KERNEL = 2.0, 10.0
# The median of a periodogram is this share of its mean.
MEDIAN_POWER = math.log(2)
# What looks like noise is signal if the stopband shows less than this share of it.
MOSTLY_NOISE, FEWEST_FREQUENCIES = 0.5, 16
# The kernel erases the frequencies of which it passes less than this share of the power.
ERASED = 1e-4
# Two standard errors of an amplitude, relative to it, times the root of the number of frequencies.
AMPLITUDE_ERROR = 1.4
CORRELATED = "The noise is correlated; sigma is the white noise that is as strong after the kernel."


@dataclass(frozen=True)
class NoiseModel:
    """Noise of `sd` at each point, times a factor that is learnt unless it is `known`."""

    sd: Floats
    known: bool
    revise: Callable[[Floats, Floats], Floats] | None = None
    """A better `sd`, from an estimate of the function and the data that it predicts."""
    least_rate: float | None = None
    """For counts: the rate below which their variance is taken as constant."""
    most: float | None = None
    """The largest that a learnt factor can be."""
    notes: tuple[str, ...] = ()


def stated_noise(y: Floats, sigma: Floats | None, noise: Any) -> NoiseModel | None:
    """The noise that a task's arguments describe, or None if it must be found."""
    seen = ~np.isnan(y)
    counts = checks.choice("noise", noise, ("gaussian", "poisson")) == "poisson"
    least = 1 if counts or sigma is not None else 4
    if seen.sum() < least:
        need = "a value that is" if least == 1 else f"sigma, or at least {least} values that are"
        raise InputError(f"y needs {need} not missing")
    if counts:
        if sigma is not None:
            raise InputError("sigma does not apply to Poisson counts, whose noise is known")
        checks.require("y", y, ~(y < 0), "be counts, which are not negative")
        return _counting_noise(y)
    if sigma is None:
        return None
    if sigma.shape not in ((), y.shape):
        raise InputError(f"sigma must be one number or have shape {y.shape}, not {sigma.shape}")
    checks.require("sigma", sigma, (sigma > 0) | (~seen if sigma.ndim else False), "be positive")
    return NoiseModel(np.where(seen, sigma, np.nanmax(sigma)), known=True)


def found_noise(y: Floats, kernel: Floats) -> NoiseModel:
    """The noise that blurred data show.

    A rough function, once blurred, looks like noise, but only where the kernel lets it through.
    """
    found = estimate_noise(y)
    found = found.rival or found  # The kernel can tell what the data alone cannot.
    gains = abs(transfer_of(kernel / abs(kernel).max(), (0,) * y.ndim, y.shape)) ** 2
    if not found.sd.any():
        return NoiseModel(found.sd, known=False)
    powers = _relative_powers(y, found.sd)
    if found.spectra is not None:
        spectrum = _spectrum(found, y.shape)
        if _beyond_kernel(spectrum, powers, gains):
            # White noise of the same power in the passband: less is trusted of the stopband.
            sd = found.sd * math.sqrt(np.average(spectrum, weights=gains))
            return NoiseModel(sd, known=True, notes=(CORRELATED,))
    count = max(gains.size // 10, FEWEST_FREQUENCIES)
    if count > gains.size / 2:
        return NoiseModel(found.sd, known=False)
    powers = powers.flat[np.argsort(gains, axis=None)]
    share = math.sqrt(powers[:count].mean())
    sd = found.sd if share > MOSTLY_NOISE else np.full(y.shape, found.sd.mean())
    # Signal only adds to the stopband. Unbounded, the noise would swallow a fast oscillation.
    count = max(count, int(np.sum(gains < ERASED * gains.max())))
    most = math.sqrt(powers[:count].mean()) * (1 + AMPLITUDE_ERROR / math.sqrt(count))
    share = min(share, 1)
    return NoiseModel(sd * share, known=False, most=max(most / share, 1) if share else None)


def _spectrum(noise: Noise, shape: Shape) -> Floats:
    """The noise's relative power at the frequencies of a real FFT."""
    across = noise.spectrum(np.fft.rfftfreq(shape[-1]))
    if len(shape) == 1:
        return across
    return np.outer(noise.spectrum(np.fft.fftfreq(shape[0]), 0), across)


def _beyond_kernel(spectrum: Floats, powers: Floats, gains: Floats) -> bool:
    """Whether the noise stands out at frequencies above all that the kernel passes.

    The smooth `spectrum` overshoots a steep fall, so the data's own `powers` must bear it out.
    """
    passed = np.maximum.accumulate(gains[..., ::-1], axis=-1)[..., ::-1] / gains.max()
    blurred = np.maximum(passed, ERASED) * spectrum.max()
    least = np.maximum(ABOVE_WHITE * np.median(spectrum), ABOVE_KERNEL * blurred)
    beyond = spectrum > least
    return bool(beyond.any() and np.median(powers[beyond] / least[beyond]) > MEDIAN_POWER)


def _relative_powers(y: Floats, sd: Floats) -> Floats:
    """The data's periodogram, as a share of what white noise of `sd` would give."""
    # A taper keeps the ends, and straight lines keep the gaps, from leaking into the stopband.
    taper = functools.reduce(np.multiply.outer, map(np.hanning, y.shape))
    seen = np.flatnonzero(~np.isnan(y))
    filled = np.interp(np.arange(y.size), seen, y.flat[seen]).reshape(y.shape)
    spectrum = np.fft.rfftn(taper * (filled - filled.mean()) / sd.max())
    return np.asarray(abs(spectrum) ** 2 / np.sum((taper * sd / sd.max() * ~np.isnan(y)) ** 2))


def _counting_noise(y: Floats) -> NoiseModel:
    """The variance is the fitted rate, for which the counts themselves stand in at first."""
    mean = max(float(np.nanmean(y)), 1 / y.size)
    least = min(LEAST_RATE, LEAST_RATE_SHARE * mean)
    first = np.sqrt(np.nan_to_num(y, nan=mean) + min(mean, 3))
    return NoiseModel(first, True, lambda _, rates: np.sqrt(np.maximum(rates, least)), least)
