"""Fine wavelet coefficients taken wholly inside the data, and the variance of their noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Floats
from ..models.denoising.shifted import filter_pair
from ..models.denoising.windows import window_means

WAVELET = "sym4"
TAPS = 8
# Below this many points a shorter wavelet leaves more coefficients, and a level is not measured.
FEWEST_POINTS = 24
# A coefficient is quiet if its own energy, and its neighbours' mean, are below these multiples of
# the noise's variance. Cutting a normal law at 3 sds leaves this share of its variance.
OWN_LIMIT, NEIGHBOUR_LIMIT, KEPT_VARIANCE = 9.0, 2.5, 0.9733
# The median of a squared standard normal.
MEDIAN_ENERGY = 0.4549
# The share of an image, that with the least texture, in which its noise is measured, and the
# coefficients that this should leave.
PLAINEST, ENOUGH_PATCHES = 0.3, 1000
FEWEST_PATCHES = 16
# A jump is a step that is this many sds from the median of this many.
JUMP_SDS, JUMP_NEIGHBOURS = 5.0, 9


def measurable(values: Floats) -> Floats:
    """An image as it is if it has enough whole patches; otherwise a signal of what is observed."""
    if values.ndim == 2 and _whole_patches(values, 2) >= FEWEST_PATCHES:
        return values
    return values[~np.isnan(values)]


def _whole_patches(image: Floats, side: int) -> int:
    """How many squares of this side, at even places, have no missing pixel."""
    if min(image.shape) < side:
        return 0
    return int(np.isfinite(across(image, np.ones(side), np.ones(side))[::2, ::2]).sum())


def details(series: Floats, depth: int, profile: Floats, wavelet: str) -> list[Floats]:
    """The coefficients of up to `depth` levels, finest first, each over its sd in `profile`.

    They are taken at both phases, so those two apart are orthogonal.
    """
    low, high = filter_pair(wavelet)
    variances = profile**2
    levels: list[Floats] = []
    while not levels or (len(levels) < depth and series.size >= FEWEST_POINTS):
        levels.append(np.correlate(series, high) / np.sqrt(np.correlate(variances, high**2)))
        series, variances = np.correlate(series, low)[::2], np.correlate(variances, low**2)[::2]
    return levels


def without_jumps(series: Floats, profile: Floats) -> Floats | None:
    """The series with its jumps closed, or None if it has none."""
    steps = np.diff(series)
    padded = np.pad(steps, JUMP_NEIGHBOURS // 2, "reflect")
    usual = np.median(sliding_window_view(padded, JUMP_NEIGHBOURS), axis=1)
    energies = ((steps - usual) / profile[1:]) ** 2
    jumps = energies > JUMP_SDS**2 * np.median(energies) / MEDIAN_ENERGY
    return np.append(0, np.where(jumps, usual, steps).cumsum()) if jumps.any() else None


def white_variance(values: Floats, profile: Floats) -> float:
    """The variance of white noise, in units of `profile`, on a signal or a measurable image."""
    if values.ndim == 2:
        return _image_variance(values, profile)
    haar = quiet_variance(details(values, 1, profile, "haar")[0])
    if values.size < FEWEST_POINTS // 4:
        return haar
    wavelet = WAVELET if values.size >= FEWEST_POINTS else "db2"
    smooth = quiet_variance(details(values, 1, profile, wavelet)[0])
    # Haar's wavelet sees every slope, but fewer of its coefficients straddle a jump.
    return haar if haar < smooth / (1 + 3 / values.size**0.5) else smooth


def _image_variance(image: Floats, profile: Floats) -> float:
    """Measured on the diagonal details, where the other two directions show the least texture."""
    low, high = filter_pair(
        WAVELET if _whole_patches(image, TAPS) >= ENOUGH_PATCHES / 4 else "haar"
    )
    variances = across(profile**2, high**2, high**2)[::2, ::2]
    diagonal, down, along = (
        across(image, *pair)[::2, ::2] ** 2 / variances
        for pair in ((high, high), (low, high), (high, low))
    )
    known = ~np.isnan(diagonal)
    texture = window_means(np.where(known, down + along, 0), known, 3.0)[known]
    share = np.clip(ENOUGH_PATCHES / texture.size, PLAINEST, 1)
    energies = diagonal[known][texture <= np.quantile(texture, share)]
    return _trimmed_variance(energies, np.zeros(energies.size))


def across(image: Floats, down: Floats, along: Floats) -> Floats:
    """An image filtered down its columns and along its rows, where the filters fit."""
    for taps in (down, along):
        image = (sliding_window_view(image, taps.size, axis=0) @ taps).T
    return image


def quiet_variance(coefficients: Floats) -> float:
    """The variance of those coefficients that, like their neighbours, look like noise alone."""
    energies = coefficients**2
    if energies.size < FEWEST_POINTS // 2:
        return float(energies.mean())
    orthogonal = np.array([1, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0, 1]) / 6
    return _trimmed_variance(energies, np.correlate(np.pad(energies, 6, "wrap"), orthogonal))


def _trimmed_variance(energies: Floats, around: Floats) -> float:
    variance = float(np.median(energies)) / MEDIAN_ENERGY
    for _ in range(8):
        quiet = (energies <= OWN_LIMIT * variance) & (around <= NEIGHBOUR_LIMIT * variance)
        if quiet.mean() < 0.1:
            break
        variance = float(energies @ quiet / quiet.sum()) / KEPT_VARIANCE
    return variance
