"""Steady tones, which short frames cannot tell from a bump in the spectrum of correlated noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Floats
from .frames import LENGTH
from .likelihood import MARGIN

# A frequency's power is compared with the median of this many on its louder side.
NEIGHBOURS = 16


def without_tones(series: Floats) -> Floats | None:
    """The series, with each tone that is faster than a frame cut down to the power around it.

    None if there is no tone.
    """
    seen = ~np.isnan(series)
    spectrum = np.fft.rfft(series[seen])
    if spectrum.size <= NEIGHBOURS:
        return None
    powers = abs(spectrum) ** 2
    windows = sliding_window_view(np.pad(powers, NEIGHBOURS, "reflect"), NEIGHBOURS)
    medians = np.sort(windows[::4])[:, NEIGHBOURS // 2].repeat(4) / np.log(2)
    usual = np.maximum(medians[: powers.size], medians[NEIGHBOURS + 1 :][: powers.size])
    # The noise's own powers are exponential.
    tones = powers > (np.log(powers.size) + 2 * MARGIN) * usual
    tones[: max(series.size // LENGTH, NEIGHBOURS)] = False
    if not tones.any():
        return None
    spectrum[tones] *= np.sqrt(usual[tones] / powers[tones])
    calmer = series.copy()
    calmer[seen] = np.fft.irfft(spectrum, seen.sum())
    return calmer
