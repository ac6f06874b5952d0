"""Steady tones: following them past the data's ends, and taking them out of the noise's way.

Short frames cannot tell a fast tone from noise, or a slower one from a bump in its spectrum.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Array, Floats
from ..kernels.denoising import autoregression
from .frames import LENGTH
from .likelihood import MARGIN

# An autoregression has at most this many terms, and this many values for each.
MOST_TERMS, VALUES_PER_TERM = 48, 6


def autoregression_of(centred: Floats) -> tuple[Floats, float]:
    """The filter that leaves a series' innovations, and their variance."""
    taps = np.empty(2 + min(centred.size // VALUES_PER_TERM, MOST_TERMS))
    return taps, autoregression.burg(centred, taps)


def extended(series: Floats, margin: int) -> Floats:
    """The series between its forecasts in both directions, so that its cycles go on unbroken."""
    centre, forecasts = series.mean(), np.empty((2, margin))
    for step, forecast in zip((-1, 1), forecasts, strict=True):
        end = series[::step][-2 * margin :] - centre
        longer = np.append(end, forecast)
        autoregression.forecast(longer, end.size, autoregression_of(end)[0])
        forecast[:] = longer[end.size :] + centre
    return np.concatenate([forecasts[0, ::-1], series, forecasts[1]])


def without_tones(series: Floats) -> Floats | None:
    """The series, with each tone that is faster than a frame cut down to the power around it.

    None if it has no tone.
    """
    seen = ~np.isnan(series)
    if (size := int(seen.sum())) < 2 * LENGTH or not _tones(np.fft.rfft(series[seen]))[0].any():
        return None
    # A tone that fades in and out beyond the data leaks little into the other frequencies.
    longer = extended(series[seen] - series[seen].mean(), size // 2)
    fade = np.sin(np.linspace(0, np.pi / 2, size // 2)) ** 2
    spectrum = np.fft.rfft(longer * np.concatenate([fade, np.ones(size), fade[::-1]]))
    tones, excess = _tones(spectrum)
    near = (np.convolve(tones, np.ones(LENGTH // 2 + 1), "same") > 0) & (excess > 1)
    spectrum[near] /= np.sqrt(excess[near])
    calmer = series.copy()
    calmer[seen] = series[seen].mean() + np.fft.irfft(spectrum, longer.size)[size // 2 :][:size]
    return calmer


def _tones(spectrum: Array) -> tuple[Array, Floats]:
    """Which frequencies are tones, and each one's power over the usual on its louder side."""
    powers, reach = abs(spectrum) ** 2, LENGTH // 2
    windows = sliding_window_view(np.pad(powers, reach + 4, "reflect"), reach)
    medians = np.sort(windows[::4])[:, reach // 2].repeat(4) / np.log(2)
    usual = np.maximum(medians[4:][: powers.size], medians[reach + 5 :][: powers.size])
    excess = powers / (usual + np.finfo(float).eps * powers.max() + np.finfo(float).tiny)
    tones = excess > np.log(powers.size) + 2 * MARGIN  # The noise's own powers are exponential.
    tones[: max(2 * powers.size // LENGTH, reach)] = False
    return tones, excess
