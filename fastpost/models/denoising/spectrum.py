"""The variance that correlated noise gives each wavelet level."""

import functools

import numpy as np

from ...checks import Floats
from .shifted import filter_pair

GRID = 4096
FREQUENCIES = np.fft.rfftfreq(GRID)
# The last level whose band the frequencies resolve.
RESOLVED_LEVELS = 10


def level_variances(wavelet: str, depth: int, powers: Floats, band: int = 1) -> Floats:
    """The variance of each level's details, finest first, under noise of this spectrum.

    Band 0 is the level's smooth part.
    """
    variances = powers @ _level_responses(wavelet)[band].T
    return np.asarray(variances[..., np.minimum(np.arange(depth), RESOLVED_LEVELS - 1)])


@functools.cache
def _level_responses(wavelet: str) -> Floats:
    """For each band and level, the share of its variance that each frequency gives."""
    gains = abs(np.fft.fft(filter_pair(wavelet), GRID)) ** 2
    passed, responses = _multiplicities(), []
    for level in range(RESOLVED_LEVELS):
        responses.append(passed * gains[:, (np.arange(FREQUENCIES.size) << level) % GRID])
        passed = responses[-1][0]
    return np.stack(responses, axis=1)


def total_power(powers: Floats) -> Floats:
    """The variance of noise with each of these spectra."""
    return np.asarray(powers @ _multiplicities())


def _multiplicities() -> Floats:
    """Weights that average over positive and negative frequencies."""
    return np.where(FREQUENCIES % 0.5 == 0, 1, 2) / GRID
