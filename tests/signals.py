"""Test signals and kinds of noise, for the denoiser's tests and benchmarks."""

import numpy as np
import pywt
from scipy.ndimage import gaussian_filter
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


def cells(shape, seed, step=1):
    """A volume of textured ellipsoids with bright walls, whose planes lie `step` apart."""
    rng, steps = np.random.default_rng(seed), np.array([step, 1, 1])
    places, volume = np.moveaxis(np.indices(shape), 0, -1) * steps, np.zeros(shape)
    for _ in range(25):
        offsets = places - rng.random(3) * shape * steps
        axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] / rng.uniform(3, 12, 3)
        radii = np.linalg.norm(offsets @ axes, axis=-1)
        volume += rng.uniform(0.3, 1) * (0.6 * (radii < 1) + np.exp(-(((radii - 1) / 0.12) ** 2)))
    texture = gaussian_filter(rng.normal(size=shape), 1.5 / steps)
    return 4 * gaussian_filter(volume * (1 + 0.15 * texture / texture.std()), 0.6 / steps)


def parts(count, points, seed):
    """Spectra of six lines each, as rows."""
    rng, x = np.random.default_rng(seed), np.arange(points)
    places, widths = rng.uniform(0, points, (count, 6, 1)), rng.uniform(3, 25, (count, 6, 1))
    return np.sum(rng.uniform(1, 8, (count, 6, 1)) / (1 + ((x - places) / widths) ** 2), axis=1)


def mixtures(count, points, seed):
    """Spectra of four parts, in random amounts."""
    return np.random.default_rng([seed, 1]).random((count, 4)) @ parts(4, points, seed)


def best_truncation(y, truth):
    """The least mean squared error of a truncated SVD."""
    left, values, right = np.linalg.svd(y, full_matrices=False)
    return min(np.mean((left[:, :k] * values[:k] @ right[:k] - truth) ** 2) for k in range(1, 12))


def coverages(fit, truth):
    """The shares inside the 50%, 80% and 95% bands."""
    return [
        np.mean((low <= truth) & (truth <= high)) for low, high in map(fit.band, (0.5, 0.8, 0.95))
    ]
