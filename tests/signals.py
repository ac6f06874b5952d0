"""Test signals and kinds of noise, for the denoiser's tests and benchmarks."""

import numpy as np
import pywt
from scipy.signal import lfilter


def signal(name, points, sd):
    """One of Donoho and Johnstone's signals or their successors, scaled to this sd."""
    values = pywt.data.demo_signal(name, points)[:points]
    return values * sd / values.std()


def white(points, seed=0):
    return np.random.default_rng(seed).standard_normal(points)


def autoregressive(points, memory, seed=0):
    """Stationary noise of variance 1."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], white(points + 200, seed))[200:]


def smoothed(points, taps, seed=0):
    """Filtered white noise of variance 1."""
    return np.convolve(white(points + len(taps) - 1, seed), taps / np.linalg.norm(taps), "valid")


def error(fit, truth):
    return np.mean((fit.mean - truth) ** 2)


def covered(fit, truth, simultaneous=False):
    lower, upper = fit.band(0.95, simultaneous)
    return (lower <= truth) & (truth <= upper)
