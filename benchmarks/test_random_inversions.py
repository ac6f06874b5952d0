"""Random blurs and ill-posed matrices, on shapes that no constant was chosen on.

`error` is the mean squared error over that of Tikhonov's method, tuned against the truth.
"""

import numpy as np
import pytest
from scipy import linalg, special, stats

import fastpost as fp
from tests import gauntlet

SEEDS = 301, 302, 303
LAGS = np.arange(-30, 31)
INNER = slice(30, -30)
BLUR_TARGETS = gauntlet.BANDS | {
    "error": (0, 0.55),
    "each error": (0, 1.1),
    "max error": (0, 2.5),
    "max harm": (0, 1),
    "each in95": (0.88, 1),
    "area50": (0.42, 0.6),
    "area95": (0.91, 0.98),
}
MATRIX_TARGETS = {"error": (0, 0.7), "each error": (0, 25), "in95": (0.9, 1)}
BLIND_TARGETS = {"width95": (0.86, 1), "error": (0, 0.8), "max error": (0, 4), "in95": (0.9, 0.99)}
UNLIKE = "a shape that no component resembles gains nothing on Tikhonov, and its tips are missed"


def tikhonov(matrix, y, orders):
    """Under every weight of a penalty on differences of these orders."""
    for order in orders:
        root = np.eye(matrix.shape[1])
        for first in range(order):
            root[:, first] *= 100
            root[first:] = root[first:].cumsum(0)
        left, values, right = linalg.svd(matrix @ root, full_matrices=False)
        weights = values[0] ** 2 * np.logspace(-26, 0, 131)[:, None]
        yield from (values / (values**2 + weights) * (left.T @ y)) @ (right @ root.T)


def figures(fit, truth, rivals):
    error = np.mean((fit.mean - truth) ** 2)
    found = {"error": error / min(np.mean((rival - truth) ** 2) for rival in rivals)}
    for level in 50, 80, 95:
        lower, upper = fit.band(level / 100)
        found[f"in{level}"] = np.mean((lower <= truth) & (truth <= upper))
    return found


def signals(rng, count, strengths):
    for index in range(count):
        size, strength = (np.exp(rng.uniform(*np.log(ends))) for ends in ((260, 900), strengths))
        shape = gauntlet.HELD_OUT[index % len(gauntlet.HELD_OUT)]
        truth = shape(np.arange(size // 1), rng)
        yield shape.__name__, truth * strength / truth.std()


def blurs(rng):
    for name, truth in signals(rng, 42, (5, 1000)):
        u = LAGS / rng.uniform(1.5, 5)
        tailing = special.expit(4 * u) * np.exp(-np.maximum(u, 0))
        kernel = [np.exp(-u * u / 2), 1 / (1 + u * u), abs(u) <= 1.5, tailing][rng.integers(4)]
        matrix = linalg.convolution_matrix(kernel / kernel.sum(), truth.size, "valid")
        y, inner = rng.normal(matrix @ truth), truth[INNER]
        fit = fp.deconvolve(y, kernel, origin=30, threads=1)
        found = figures(fit, inner, (f[INNER] for f in tikhonov(matrix, y, (0, 1, 2))))
        found["harm"] = np.mean((fit.mean - inner) ** 2) / np.mean((y - inner) ** 2)
        offsets = np.arange(y.size) - rng.integers(0, y.size - 8, (20, 1))
        windows = (offsets >= 0) & (offsets < np.geomspace(8, y.size / 3, 20)[:, None])
        ranks = abs(np.mean((fit.draws(300) - inner) @ windows.T < 0, axis=0) - 0.5) * 200
        yield name, found | {f"area{level}": np.mean(ranks <= level) for level in (50, 95)}


def matrices(rng):
    t = (np.arange(128) + 0.5) / 128
    s = t[:, None]
    problems = {
        "gravity": (
            (0.25**2 + (s - t) ** 2) ** -1.5,
            np.sin(np.pi * t) + np.sin(2 * np.pi * t) / 2,
        ),
        "Baart": (np.exp(np.pi / 2 * s * np.cos(np.pi * t)), np.sin(np.pi * t)),
        "Laplace": (np.exp(-60 * s * t), t * np.exp(-8 * t)),
        "Abel": (np.tril((abs(s - t) + 0.004) ** -0.5), np.minimum(3 * t, 1) + (t > 0.7)),
        "scattering": (np.sinc(12 * s * t), stats.norm.pdf(t, 0.4, 0.08)),
    }
    for name, (matrix, truth) in problems.items():
        clean = matrix @ truth
        for level in (1e-1, 1e-2, 1e-3, 1e-4) * 2:
            y = rng.normal(clean, level * np.sqrt(np.mean(clean**2)))
            yield name, figures(fp.invert(y, matrix, threads=1), truth, tikhonov(matrix, y, [0]))


def blind(rng):
    """A Gaussian's width is known to a fifth. Here the rival trusts the measured width."""
    for name, truth in signals(rng, 24, (20, 500)):
        measured = rng.uniform(2, 5)
        width = measured * (1 + 0.2 * np.clip(rng.normal(), -2.5, 2.5))
        y = rng.normal(np.convolve(truth, stats.norm.pdf(LAGS, 0, width), "valid"))
        fit = fp.deconvolve(y, "gaussian", theta=measured, theta_sigma=measured / 5, threads=1)
        trusting = fp.deconvolve(y, "gaussian", theta=measured, threads=1).mean
        lower, upper = np.quantile(fit.theta, [0.025, 0.975])
        yield name, figures(fit, truth[INNER], [trusting]) | {"width95": lower <= width <= upper}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("suite", "targets"),
    [(blurs, BLUR_TARGETS), (matrices, MATRIX_TARGETS), (blind, BLIND_TARGETS)],
    ids=["blurs", "matrices", "blind"],
)
def test_suite(suite, targets, seed, report):
    for label, figure, (low, high) in gauntlet.scored(suite(np.random.default_rng(seed)), targets):
        what = f"{suite.__name__}, seed {seed}: {label}"
        report(what, figure, target=f">= {low}, <= {high}", missed=UNLIKE)
