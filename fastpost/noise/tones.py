"""Steady tones, which short frames cannot tell from a bump in the spectrum of correlated noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Floats
from .frames import LENGTH
from .likelihood import MARGIN

# A frequency's power is compared with the median of this many on each side.
NEIGHBOURS = 32


def without_tones(series: Floats) -> Floats:
    """The series, with each tone that is faster than a frame cut down to the power around it."""
    spectrum = np.fft.rfft(series)
    if spectrum.size <= NEIGHBOURS:
        return series
    powers = abs(spectrum) ** 2
    windows = sliding_window_view(np.pad(powers, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1)
    medians = np.median(windows[::NEIGHBOURS], axis=1)
    usual = np.interp(np.arange(powers.size) / NEIGHBOURS, range(medians.size), medians) / np.log(2)
    # The noise's own powers are exponential.
    tones = powers > (np.log(powers.size) + MARGIN) * usual
    tones[: series.size // LENGTH] = False
    spectrum[tones] *= np.sqrt(usual[tones] / powers[tones])
    return np.fft.irfft(spectrum, series.size) if tones.any() else series
