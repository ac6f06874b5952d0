"""Random denoising problems, scored against standard tools that are tuned against the truth.

`error` is the mean squared error over the best of those tools', and `harm` over the data's own.
"""

from collections import defaultdict
from itertools import chain

import numpy as np
import pywt
from scipy import fft, linalg, sparse, special, stats

import fastpost as fp
from tests.signals import autoregressive, smoothed

BANDS = {"in50": (0.42, 0.64), "in80": (0.73, 0.89), "in95": (0.92, 0.98)}
# "max" is over the problems, and "each" bounds every shape's or every noise's own average.
CLEAN_TARGETS = BANDS | {
    "error": (0, 0.92),
    "each error": (0, 1.2),
    "max error": (0, 3),
    "max harm": (0, 1.5),
    "each in95": (0.88, 0.995),
    "sharp95": (0.85, 1),
    "area50": (0.42, 0.6),
    "area95": (0.91, 0.98),
}
MESSY_TARGETS = BANDS | {
    "error": (0, 0.9),
    "each error": (0, 1.2),
    "max harm": (0, 2),
    "each in95": (0.88, 0.99),
}


def _events(k, rng, spacing):
    """The distance of each sample from events that lie about so far apart, and their sizes."""
    starts = rng.uniform(0, k[-1], max(int(k[-1] / spacing), 2))
    return k - starts[:, None], rng.uniform(0.3, 1, starts.size)


def ringing(k, rng):
    lags, sizes = _events(k, rng, k[-1] / 3)
    period, after = rng.uniform(7, 40), np.maximum(lags, 0)
    return sizes @ (np.sin(2 * np.pi * after / period) * np.exp(-after / (4 * period)))


def absorption(k, rng):
    lags, sizes = _events(k, rng, rng.uniform(40, 150))
    depth = 2 * sizes @ special.voigt_profile(lags / rng.uniform(2, 6), 1, 0.5)
    return np.exp(-depth) * (1 + np.sin(2.5 * k / k[-1]))


def pulses(k, rng):
    phase = k / rng.uniform(40, 120) % 1
    return (phase < rng.uniform(0.15, 0.5)) * (1 + k / k[-1])


def heartbeat(k, rng):
    phase = (k / rng.uniform(50, 110) + 0.1 * np.sin(9 * k / k[-1])) % 1
    waves = (0.15, 0.2, 0.04), (1, 0.4, 0.02), (-0.25, 0.45, 0.02), (0.3, 0.7, 0.06)
    return sum(size * np.exp(-(((phase - at) / width) ** 2) / 2) for size, at, width in waves)


def beats(k, rng):
    turns = 2 * np.pi * k / rng.uniform(8, 50)
    return np.sin(turns) + 0.7 * np.sin(rng.uniform(1.05, 1.3) * turns)


def ramps(k, rng):
    corners = np.sort(rng.uniform(0, k[-1], rng.integers(4, 15)))
    return np.interp(k, corners, rng.normal(size=corners.size))


def growth(k, rng):
    lags, sizes = _events(k, rng, k[-1] / 3)
    return sizes @ special.expit(lags / (k[-1] * rng.uniform(0.005, 0.08)))


def terrain(k, rng):
    """Rough at every scale, so that it cannot be told from correlated noise."""
    fine = np.linspace(0, k[-1], 2 * k.size)
    sizes = np.arange(1.0, fine.size + 1) ** -rng.uniform(1.1, 1.5)
    return np.interp(k, fine, fft.idct(sizes * rng.normal(size=fine.size)))


def staircase(k, rng):
    """Charging curves, one after another."""
    lags, sizes = _events(k, rng, k[-1] / 6)
    return sizes @ -np.expm1(-np.maximum(lags, 0) / rng.uniform(3, 40))


def dispersion(k, rng):
    """Lines as a lock-in amplifier records them."""
    lags, sizes = _events(k, rng, rng.uniform(80, 300))
    u = lags / rng.uniform(3, 12)
    return sizes @ (u / (1 + u * u) ** 2)


def fringes(k, rng):
    u = (k - rng.uniform(0.3, 0.7) * k[-1]) / rng.uniform(10, 60)
    return np.sinc(u / 6) ** 2 * (1 + np.cos(2 * np.pi * u))


def sawtooth(k, rng):
    return k / rng.uniform(45, 200) % 1


def arches(k, rng):
    return abs(np.sin(k / rng.uniform(12, 60))) * np.exp(-k / k[-1])


def edge(k, rng):
    """An absorption edge with its fine structure."""
    u = (k - rng.uniform(0.2, 0.5) * k[-1]) / rng.uniform(2, 8)
    after = np.maximum(u, 0)
    return (0.5 + np.arctan(u) / np.pi) * (1 + 0.3 * np.sin(3 * after**0.5) * np.exp(-after / 80))


SHAPES = ringing, absorption, pulses, heartbeat, beats, ramps, growth, terrain
# These only measure the denoiser. Choose none of its constants on them.
HELD_OUT = staircase, dispersion, fringes, sawtooth, arches, edge


def _signals(shapes, count, rng, strongest=300, scattered=False):
    for index in range(count):
        size, strength = np.exp(rng.uniform(np.log([150, 1]), np.log([4000, strongest])))
        k = np.sort(rng.uniform(0, size, int(size))) if scattered else np.arange(size // 1)
        shape = shapes[index % len(shapes)]
        truth = shape(k, rng)
        yield shape.__name__, k, truth * strength / truth.std()


def whittaker(k, y, weights):
    """Penalties on divided differences of three orders, at every strength."""
    places, rows = k + 0.05 * np.arange(k.size), sparse.eye(k.size, format="csr")
    for order in (1, 2, 3):
        rows = sparse.diags(1 / (places[order:] - places[:-order])) @ (rows[1:] - rows[:-1])
        gram = rows.T @ rows
        bands = np.array([np.pad(gram.diagonal(lag), (0, lag)) for lag in range(order + 1)])
        for strength in np.logspace(-4, 2 + 3 * order, 25) * np.median(weights[weights > 0]):
            system = np.vstack([strength * bands[0] + weights, strength * bands[1:]])
            try:
                yield linalg.solveh_banded(system, weights * np.nan_to_num(y), lower=True)
            except linalg.LinAlgError:
                break


def thresholded(y):
    """Hard thresholds, on cosines and on two wavelets at all their shifts."""
    padded, cosines = np.pad(y, (64, 64 + -y.size % 64), "symmetric"), fft.dct(y, norm="ortho")
    for cut in np.arange(2, 4.1, 0.5):
        yield fft.idct(pywt.threshold(cosines, cut, "hard"), norm="ortho")
        for wavelet in ("haar", "sym8"):
            smooth, *details = pywt.swt(padded, wavelet, 6, trim_approx=True)
            kept = [pywt.threshold(level, cut, "hard") for level in details]
            yield pywt.iswt([smooth, *kept], wavelet)[64 : 64 + y.size]


def _figures(fit, y, truth, rivals, weights=1.0):
    def loss(estimate, where=slice(None)):
        return np.mean((weights * (estimate - truth) ** 2)[where])

    figures = {
        "error": loss(fit.mean) / min(map(loss, rivals)),
        "harm": loss(fit.mean, ~np.isnan(y)) / loss(y, ~np.isnan(y)),
    }
    return figures | {f"in{level}": _inside(fit, truth, level).mean() for level in (50, 80, 95)}


def _inside(fit, truth, level):
    lower, upper = fit.band(level / 100)
    return (lower <= truth) & (truth <= upper)


def clean(rng, count=96, shapes=SHAPES):
    """White noise of unknown level. The sharp points are the fiftieth that bend most."""
    for name, k, truth in _signals(shapes, count, rng):
        y = truth + rng.normal(size=k.size)
        fit = fp.denoise(y, threads=1)
        figures = _figures(fit, y, truth, chain(whittaker(k, y, np.ones(k.size)), thresholded(y)))
        sharp = 1 + np.argsort(abs(np.diff(truth, 2)))[-max(k.size // 50, 5) :]
        figures["sharp95"] = _inside(fit, truth, 95)[sharp].mean()
        offsets = k - rng.integers(0, k.size - 8, (20, 1))
        windows = (offsets >= 0) & (offsets < np.geomspace(8, k.size / 3, 20)[:, None])
        ranks = abs(np.mean((fit.draws(300) - truth) @ windows.T < 0, axis=0) - 0.5) * 200
        yield name, figures | {f"area{level}": np.mean(ranks <= level) for level in (50, 95)}


# Of these three, a rough signal could be any.
CONFUSING = "spikes", "filtered", "drifting"
NOISES = "gaps", "scattered", "varying", "error bars", "counts", "heavy tails", *CONFUSING


def _corrupted(kind, truth, rng):
    """The data, their truth, each point's precision, and what the user says."""
    size, seed = truth.size, rng.integers(2**32)
    z, ones = rng.normal(size=size), np.ones(size)
    match kind:
        case "gaps":
            kept = rng.random(size) > rng.uniform(0.02, 0.25)
            return np.where(kept, truth + z, np.nan), truth, ones * kept, {}
        case "varying":
            sd = np.exp(np.sin(np.linspace(0, rng.uniform(2, 8), size) + rng.uniform(0, 7)))
            return truth + sd * z, truth, sd**-2, {}
        case "error bars":
            sd = np.where(rng.random(size) < 0.05, 30, rng.uniform(0.7, 1.4, size))
            return truth + sd * z, truth, sd**-2, {"sigma": sd}
        case "counts":
            rate = 0.5 + (truth - truth.min()) ** 2 / 4
            return rng.poisson(rate), rate, 1 / rate, {"noise": "poisson"}
        case "spikes":
            hit = rng.random(size) < 0.01
            y = truth + z + hit * rng.uniform(10, 100, size)
            return y, truth, ones * ~hit, {"noise": "robust"}
        case "heavy tails":
            z = rng.standard_t(3, size)
        case "filtered":
            z = smoothed(size, np.hanning(9), seed)
        case "drifting":
            return truth + autoregressive(size, 0.8, seed), truth, ones, {"noise": "correlated"}
    return truth + z, truth, ones, {}


def messy(rng, count=24, shapes=SHAPES):
    """Data as they come. The rival is told each point's noise, and which points are outliers."""
    for kind in NOISES:
        fair = [shape for shape in shapes if not (kind in CONFUSING and shape is terrain)]
        strongest = 50 if kind in CONFUSING else 300
        for _, k, signal in _signals(fair, count, rng, strongest, kind == "scattered"):
            y, truth, precision, options = _corrupted(kind, signal, rng)
            fit, weights = fp.denoise(y, k, threads=1, **options), precision ** (kind == "counts")
            yield kind, _figures(fit, y, truth, whittaker(k, y, precision), weights)


def scored(rows, targets):
    """Each target's label, figure and ends. Ratios are averaged geometrically."""
    groups = defaultdict(list)
    for group, figures in rows:
        groups[group].append(figures)
    everything = list(chain(*groups.values()))
    for target, ends in targets.items():
        how, _, name = target.rpartition(" ")
        average = max if how == "max" else stats.gmean if name == "error" else np.mean
        for label, own in groups.items() if how == "each" else [(how, everything)]:
            yield f"{label} {name}".strip(), average([figures[name] for figures in own]), ends
