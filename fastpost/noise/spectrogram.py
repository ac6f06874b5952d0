"""Second opinions on the noise, for signals with tones or chirps.

Those fill a wavelet level, and pass for noise there, but touch few cells of a spectrogram.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Array, Floats

WINDOW = 64
MOST_FRAMES = 1024
# The lowest frequencies hold the signal's trend.
FIRST_BIN = 4
# Cutting an exponential law at 4 times its mean leaves this share of the mean.
CUT, KEPT_MEAN = 4.0, 0.9254
# The prior share of cells that hold signal, and the e-folds over which their power spreads.
SIGNAL_SHARE, SIGNAL_RANGE = 0.3, 12.0
# True noise leaves this share of cells below this share of its power. This multiple is suspect.
FAINT, FAINT_EXCESS = 0.05, 1.4
# The least share of the slower half of the cells that must lie on a white floor.
SLOW_SHARE = 0.35
# The gain in log likelihood, in all and for each cell, that overrules the wavelets.
MARGIN, MARGIN_PER_CELL = 5.0, 0.01

# A tone stands this high above the median of this many frequencies around it. Its flanks, this many
# frequencies on each side, go with it.
TONE_HEIGHT, TONE_NEIGHBOURS, TONE_FLANK = 30.0, 41, 2
LONGEST_PERIODOGRAM = 2**13


def power_between_tones(series: Floats, profile: Floats, frequencies: Array) -> Floats | None:
    """The periodogram at these frequencies with its tones cut out, or None if it has none.

    It is in units of `profile`, and bounds the noise's spectrum from above.
    """
    series, profile = series[:LONGEST_PERIODOGRAM], profile[:LONGEST_PERIODOGRAM]
    taper = np.kaiser(series.size, 9.0)
    powers = abs(np.fft.rfft((series - series.mean()) * taper)) ** 2
    powers /= np.sum((taper * profile) ** 2)
    medians = np.median(sliding_window_view(powers, TONE_NEIGHBOURS), axis=1)
    # The median of an exponential law is log 2 times its mean.
    around = np.pad(medians, TONE_NEIGHBOURS // 2, "edge") / np.log(2)
    peaks = powers > TONE_HEIGHT * around
    tones = np.convolve(peaks, np.ones(2 * TONE_FLANK + 1), "same") > 0
    if not peaks[FIRST_BIN + 1 :].any():
        return None
    rest = np.where(tones, around, powers)
    return np.asarray(np.interp(frequencies, np.fft.rfftfreq(series.size), rest))


def floor_under_oscillations(
    series: Floats, sd: Floats, spectrum: Callable[[Array], Floats]
) -> float | None:
    """The variance of a lower, constant, white noise, if that fits better than the one given."""
    if series.size < 2 * WINDOW:
        return None
    hop = max(WINDOW // 2, series.size // MOST_FRAMES)
    taper = np.kaiser(WINDOW, 7.0)
    taper /= np.linalg.norm(taper)
    frames = sliding_window_view(series, WINDOW)[::hop]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * taper
    powers = abs(np.fft.rfft(frames)[:, FIRST_BIN:-1]) ** 2
    levels = sliding_window_view(sd**2, WINDOW)[::hop] @ taper**2
    expected = np.outer(levels, spectrum(np.fft.rfftfreq(WINDOW)[FIRST_BIN:-1]))
    expected = np.maximum(expected, expected.max() * 1e-12)
    if np.mean(powers < FAINT * expected) < FAINT_EXCESS * FAINT:
        return None
    floor = float(np.median(powers))
    for _ in range(10):
        floor = powers[powers <= CUT * floor].mean() / KEPT_MEAN
    # Smoothed noise has a low floor too, but only at high frequencies.
    slow = powers[:, : powers.shape[1] // 2]
    if not 0 < floor < expected.max() or np.mean(slow <= CUT * floor) < SLOW_SHARE:
        return None
    gain = _log_likelihood(powers, np.array(floor)) - _log_likelihood(powers, expected)
    return floor if gain > MARGIN + MARGIN_PER_CELL * powers.size else None


def _log_likelihood(powers: Array, expected: Floats) -> float:
    noise = (1 - SIGNAL_SHARE) * np.exp(-powers / expected) / expected
    return float(np.log(noise + SIGNAL_SHARE / SIGNAL_RANGE / (expected + powers)).sum())
