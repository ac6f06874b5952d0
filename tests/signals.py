"""Test signals and kinds of noise, for the denoiser's tests and benchmarks."""

import numpy as np
import pywt
from scipy.signal import lfilter

import fastpost as fp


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


def peak_scores(rng, count):
    """The errors of a line's position, height, width and area over their sds, a row for each.

    The lines are 5 to 500 noise sds high, and stand on a slope.
    """
    x, rows = np.arange(600.0), []
    for _ in range(count):
        height, centre, sd = 5 * 100 ** rng.random(), rng.uniform(200, 400), rng.uniform(3, 15)
        y = height * np.exp(-(((x - centre) / sd) ** 2) / 2) + rng.normal(0, 0.01) * x
        peaks = fp.denoise(y + rng.normal(size=x.size)).peaks()
        peak = peaks[abs(peaks["position"] - centre).argmin()]
        truth = {"position": centre, "height": height, "width": sd * np.sqrt(8 * np.log(2))}
        truth["area"] = height * sd * np.sqrt(2 * np.pi)
        rows.append([(peak[name] - value) / peak[f"{name}_sd"] for name, value in truth.items()])
    return np.array(rows)
