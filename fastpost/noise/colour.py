"""The spectrum of correlated noise, and the variance that it gives each wavelet level.

The quiet variances of the fine levels are fitted as noise of some shape plus a signal that grows
steeply with the level. The two differ in how they rise: noise levels off, and a signal does not.
"""

import functools
import math

import numpy as np

from ..checks import Floats
from ..models.denoising.shifted import filter_pair
from ..models.denoising.spectrum import FREQUENCIES, GRID, level_variances, total_power
from .details import MEDIAN_ENERGY, OWN_LIMIT, across, details, quiet_variance, without_jumps
from .spectrogram import power_between_tones

# Short, so that few coefficients of the coarser levels straddle a jump.
WAVELET = "db2"
FEWEST_POINTS = 128
# The levels that are measured.
LEVELS = 7
# The log likelihood by which a shape must beat white noise.
MARGIN = 5.5
# Noise below this share of the data's variance can cost little signal, so it has these head starts
# on white noise and on a rough signal.
FAINT_SHARE, WHITE_START, ROUGH_START = 0.1, 1.0, 2.5
# If this share of the finest level stands out, what looks like loud noise is a crowd of peaks.
CROWDED_SHARE = 0.25
# What makes up this share of the data, and this many times a flat floor, is signal on that floor.
LOUD_SHARE, FLOOR_RATIO = 0.5, 10.0
# Differences of this order, then sums of these, pass bands at 1/4, 1/3 and 1/2 of a cycle a sample.
FLOOR_DIFFERENCES, FLOOR_SUMS = 24, (24, 10, 0)
# On n points of white noise, their log variances lie within this over the root of n.
FLOOR_SCATTER = 20.0
# Few points hold few quiet stretches: n of them need a further margin of (SHORT_SIGNAL / n)^2.
SHORT_SIGNAL = 300
# The standard errors by which a Haar level may fall short of the spectrum, and the least share
# of it that a smoother wavelet may see.
HAAR_SHORTFALL, SMOOTH_SHARE = 3.5, 0.2
# An image's texture mimics mild correlation, so its noise must rise this much to the second level,
# or this much unless it is faint.
IMAGE_RISE, LOUD_IMAGE_RISE = 1.6, 2.3
IMAGE_SAMPLES = 2**15
# How far, in log variance, a real signal's level strays from a power law ...
SIGNAL_SCATTER = 0.6
# ... and real noise from the nearest shape: at least, and for each e-fold below its top.
SHAPE_SCATTER, ATTENUATION_SCATTER = 0.03, 0.04
# Few signals are rough everywhere: the log prior falls by this for each fine level that one fills.
ROUGHNESS_COST = 3.0
# The exponents of 1 / f noise. Few beside the other shapes, each counts this many times.
PINK_SLOPES, PINK_WEIGHT = np.linspace(0.4, 1.2, 5), 2.0
# The factors by which a signal's variance may grow from one level to the next.
GROWTHS = np.array([3.0, 4.0, 8.0, 24.0, 100.0])
# The same for a self-similar signal, and the most that it may make up of the finest level.
ROUGH_GROWTHS, ROUGH_SCATTER, ROUGH_SHARE = np.geomspace(2.6, 8, 8), 0.15, 0.6


@functools.cache
def _shapes() -> Floats:
    """Spectra of mean 1: white first, then autoregressive, smoothed and 1 / f noise."""
    angles = 2 * np.pi * FREQUENCIES
    memories = np.append(-0.1 * np.arange(2, 8), np.tanh(np.arange(0.1, 1.85, 0.05)))[:, None]
    autoregressive = 1 / (1 + memories**2 - 2 * memories * np.cos(angles))
    lags = np.fft.fftfreq(GRID, 1 / GRID)
    widths = np.geomspace(0.4, 6, 30)[:, None]
    gaussian = np.fft.rfft(np.exp(-((lags / widths) ** 2) / 2)).real ** 2
    moving = [abs(np.fft.rfft(np.ones(span), GRID)) ** 2 for span in (*range(2, 13), 15, 20)]
    interpolated = np.sinc(np.geomspace(1.5, 10, 16)[:, None] * FREQUENCIES) ** 4
    pink = np.maximum(FREQUENCIES, 1 / GRID) ** -PINK_SLOPES[:, None]
    shapes = np.vstack([np.ones(angles.size), autoregressive, gaussian, moving, interpolated, pink])
    return np.asarray(shapes / total_power(shapes)[:, None])


def fit_spectrum(series: Floats, profile: Floats) -> Floats | None:
    """The noise's power at `FREQUENCIES`, or None unless that is clearly not flat."""
    if series.size < FEWEST_POINTS:
        return None
    levels = details(series, LEVELS, profile, WAVELET)
    measured = _measured(series, profile, levels)
    if measured.min() == 0:
        return None
    shapes = level_variances(WAVELET, len(levels), _shapes())
    errors = _errors(levels)
    logs = np.log(measured)
    scores, amplitudes, shares = _score(logs, errors, shapes, GROWTHS, SIGNAL_SCATTER)
    scores -= ROUGHNESS_COST * shares[..., :3].sum(axis=-1)
    rival = scores[0].max() + MARGIN + (SHORT_SIGNAL / series.size) ** 2
    if scores.max() + WHITE_START < rival:
        return None
    # Shapes that fit alike may differ at low frequencies, so they are averaged.
    weights = np.exp(scores - scores.max())
    weights[-PINK_SLOPES.size :] *= PINK_WEIGHT
    weights /= weights.sum()
    average = (weights * amplitudes).sum(axis=1) @ _shapes()
    # A level with no signal to speak of, if well measured, corrects that.
    trust = np.clip(1 - 4 * np.tensordot(weights, shares), 0, 1) / (1 + errors / 0.1**2)
    trust[0] = 1.0
    fitted = level_variances(WAVELET, len(levels), average)
    powers = _bent(average, measured**trust * fitted ** (1 - trust))
    share = total_power(powers) * np.mean(profile**2) / series.var()
    faint, rough = share < FAINT_SHARE, _rough_score(logs, errors)
    if scores.max() < max(rival - WHITE_START * faint, rough - ROUGH_START * faint):
        return None
    outlying = np.mean(levels[0] ** 2 > OWN_LIMIT * quiet_variance(levels[0]))
    if not faint and outlying > CROWDED_SHARE:
        return None
    if share > LOUD_SHARE and total_power(powers) > FLOOR_RATIO * _white_floor(series, profile):
        return None
    return None if _refuted(series, profile, powers) else powers


def _measured(series: Floats, profile: Floats, levels: list[Floats]) -> Floats:
    """Each level's quiet variance. Jumps and tones may fill a level, so they are taken out too."""
    variances = [list(map(quiet_variance, levels))]
    if (joined := without_jumps(series, profile)) is not None:
        variances.append(list(map(quiet_variance, details(joined, LEVELS, profile, WAVELET))))
    if (rest := power_between_tones(series, profile, FREQUENCIES)) is not None:
        variances.append(level_variances(WAVELET, len(levels), rest).tolist())
    return np.asarray(np.min(variances, axis=0))


def _white_floor(series: Floats, profile: Floats) -> float:
    """The level of the spectrum's upper half if that is flat, and otherwise infinity."""
    bands = []
    for sums in FLOOR_SUMS:
        taps = np.poly([1] * FLOOR_DIFFERENCES + [-1] * sums)
        sds = np.sqrt(np.correlate(profile**2, taps**2))
        bands.append(np.median((np.correlate(series, taps) / sds) ** 2) / MEDIAN_ENERGY)
    flat = max(bands) < min(bands) * math.exp(FLOOR_SCATTER / math.sqrt(series.size))
    return float(np.mean(bands)) if flat else math.inf


def _refuted(series: Floats, profile: Floats, powers: Floats) -> bool:
    """Whether another wavelet sees far less than this noise, which a signal then mimicked.

    Haar's sees less between many jumps, and a smoother one sees less of strong curvature.
    """

    def shortfalls(wavelet: str) -> tuple[Floats, Floats]:
        levels = details(series, 4, profile, wavelet)
        ratios = list(map(quiet_variance, levels)) / level_variances(wavelet, len(levels), powers)
        return ratios, np.sqrt(_errors(levels) + SHAPE_SCATTER**2)

    (jumpy, errors), (smooth, _) = shortfalls("haar"), shortfalls("sym4")
    return bool(np.any(jumpy < np.exp(-HAAR_SHORTFALL * errors)) or smooth[2:].min() < SMOOTH_SHARE)


def image_spectra(image: Floats) -> tuple[float, Floats] | None:
    """The variance of an image's noise and its spectra down and across, if it is correlated.

    The noise is taken as separable. Fine details along one axis then keep its spectrum along the
    other, and little of the picture.
    """
    high, spectra, variances = filter_pair(WAVELET)[1], [], np.full(2, np.nan)
    for axis, lines in enumerate((image.T, image)):
        rows = across(lines, high, np.ones(1))
        series = rows[:: max(rows.size // IMAGE_SAMPLES, 2)].ravel()
        series = series[~np.isnan(series)]
        powers = fit_spectrum(series, np.ones(series.size))
        if powers is None or _rise(powers) < IMAGE_RISE:
            spectra.append(np.ones(FREQUENCIES.size))
        else:
            variances[axis] = total_power(powers)
            spectra.append(powers / variances[axis])
    if np.isnan(variances).all():
        return None
    filtered = level_variances(WAVELET, 1, np.array(spectra[::-1]))[:, 0]
    variance = float(np.nanmean(variances / filtered))
    if variance > FAINT_SHARE * np.nanvar(image) and max(map(_rise, spectra)) < LOUD_IMAGE_RISE:
        return None
    return variance, np.array(spectra)


def _rise(powers: Floats) -> float:
    """The second level's variance over the first's."""
    fine, coarse = level_variances(WAVELET, 2, powers)
    return float(coarse / fine)


def _errors(levels: list[Floats]) -> Floats:
    """The variance of each level's log quiet variance."""
    return np.array([4 / level.size for level in levels])


def _bent(powers: Floats, variances: Floats) -> Floats:
    """A spectrum, scaled octave by octave until its levels have these variances."""
    octaves = -np.log2(np.maximum(FREQUENCIES, 1 / GRID)) - 1.5
    for _ in range(4):
        misfit = np.log(variances / level_variances(WAVELET, variances.size, powers))
        powers = powers * np.exp(np.interp(octaves, np.arange(variances.size), misfit))
    return powers


def _rough_score(logs: Floats, errors: Floats) -> float:
    """The best fit of a self-similar signal, such as a random walk, above a visible white noise."""
    scores, _, shares = _score(logs, errors, np.ones((1, logs.size)), ROUGH_GROWTHS, ROUGH_SCATTER)
    return float(scores[shares[..., 0] < ROUGH_SHARE].max())


def _score(
    logs: Floats, errors: Floats, shapes: Floats, growths: Floats, scatter: float
) -> tuple[Floats, Floats, Floats]:
    """For each shape and signal: the log likelihood, the noise's variance, the signal's shares."""
    # Each signal equals the noise's top at some level, perhaps beyond those measured.
    crossings = np.arange(-0.5, logs.size + 3, scatter)[:, None]
    signals = (growths[:, None, None] ** (np.arange(logs.size) - crossings)).reshape(-1, logs.size)
    tops = shapes.max(axis=1)[:, None, None]
    totals = shapes[:, None] + tops * signals
    shares = 1 - shapes[:, None] / totals
    slack = SHAPE_SCATTER + ATTENUATION_SCATTER * np.log(tops / shapes[:, None])
    variances = errors + slack**2 + (scatter * shares) ** 2
    residuals = logs - np.log(totals)
    offsets = (residuals / variances).sum(axis=-1) / (1 / variances).sum(axis=-1)
    misfits = (residuals - offsets[..., None]) ** 2 / variances
    # Student tails, since a signal may also stand out at a single level.
    scores = -(3 * np.log1p(misfits / 5) + np.log(variances) / 2).sum(axis=-1)
    return scores, np.exp(offsets), shares
