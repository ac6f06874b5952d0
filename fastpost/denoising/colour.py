"""The spectrum of correlated noise, and the variance that it gives each wavelet level.

The quiet variances of the fine levels are fitted as noise of some shape plus a signal that grows
steeply with the level. The two differ in how they rise: noise levels off, and a signal does not.
"""

import functools

import numpy as np

from ..checks import Floats
from .details import details, filter_pair, quiet_variance

# Short, so that few coefficients of the coarser levels straddle a jump.
WAVELET = "db2"
FEWEST_POINTS = 128
GRID = 4096
FREQUENCIES = np.fft.rfftfreq(GRID)
# The levels that are measured, and the last whose band the frequencies resolve.
LEVELS, RESOLVED_LEVELS = 7, 10
# The log likelihood by which a shape must beat white noise.
MARGIN = 5.5
# That by which it may trail a rough signal, if the noise is below this share of the data's variance.
ROUGH_MARGIN, FAINT_SHARE = 2.5, 0.1
# Few points hold few quiet stretches: n of them need a further margin of (SHORT_SIGNAL / n)^2.
SHORT_SIGNAL = 500
# The standard errors by which a Haar level may fall short of the spectrum.
HAAR_SHORTFALL = 3.2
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


def level_variances(wavelet: str, depth: int, powers: Floats) -> Floats:
    """The variance of each level's coefficients, finest first, under noise of this spectrum."""
    variances = powers @ _level_responses(wavelet).T
    return np.asarray(variances[..., np.minimum(np.arange(depth), RESOLVED_LEVELS - 1)])


@functools.cache
def _level_responses(wavelet: str) -> Floats:
    """The share of each level's variance that each frequency gives, for a flat spectrum."""
    low, high = abs(np.fft.fft(filter_pair(wavelet), GRID)) ** 2
    passed, responses = _multiplicities(), []
    for level in range(RESOLVED_LEVELS):
        aliased = (np.arange(FREQUENCIES.size) << level) % GRID
        responses.append(passed * high[aliased])
        passed = passed * low[aliased]
    return np.array(responses)


def total_power(powers: Floats) -> Floats:
    """The variance of noise with each of these spectra."""
    return np.asarray(powers @ _multiplicities())


def _multiplicities() -> Floats:
    """Weights that average over positive and negative frequencies."""
    return np.where(FREQUENCIES % 0.5 == 0, 1, 2) / GRID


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
    measured = np.array([quiet_variance(level) for level in levels])
    if measured.min() == 0:
        return None
    shapes = level_variances(WAVELET, len(levels), _shapes())
    errors = _errors(levels)
    logs = np.log(measured)
    scores, amplitudes, shares = _score(logs, errors, shapes, GROWTHS, SIGNAL_SCATTER)
    scores -= ROUGHNESS_COST * shares[..., :3].sum(axis=-1)
    margin = scores.max() - (SHORT_SIGNAL / series.size) ** 2
    if margin < scores[0].max() + MARGIN:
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
    faint = total_power(powers) * np.mean(profile**2) < FAINT_SHARE * series.var()
    if margin < _rough_score(logs, errors) - ROUGH_MARGIN * faint:
        return None
    return None if _quieter_under_haar(series, profile, powers) else powers


def _quieter_under_haar(series: Floats, profile: Floats, powers: Floats) -> bool:
    """Whether a fine Haar level lies well below this noise, as when many jumps mimicked it."""
    levels = details(series, 4, profile, "haar")
    ratios = list(map(quiet_variance, levels)) / level_variances("haar", len(levels), powers)
    return bool(np.any(ratios < np.exp(-HAAR_SHORTFALL * np.sqrt(_errors(levels) + 0.05**2))))


def _errors(levels: list[Floats]) -> Floats:
    """The variance of each level's log quiet variance."""
    return 4 / np.array([level.size for level in levels])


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
