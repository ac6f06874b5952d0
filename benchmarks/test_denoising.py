"""The denoiser's accuracy, coverage and speed, beside scikit-image and PyWavelets."""

import sys

import numpy as np
import pytest
import pywt
from scipy.stats import gmean
from skimage import restoration

import fastpost as fp
from benchmarks.measure import best_of, in_fresh_process
from tests import gauntlet
from tests.signals import (
    autoregressive,
    coverages,
    covered,
    error,
    peak_scores,
    signal,
    smoothed,
    white,
)

REPEATS = 10
PULLED = "a narrow feature that barely clears the noise is pulled down by more than the band"
SHORT = "a few hundred points can leave the noise's level or spectrum in doubt"
NEAR_BEST = "a tool that is tuned against the truth suits this shape exactly"
GAUNTLET_MISSES = {"max": SHORT, "sharp95": PULLED} | {
    f"{shape} error": NEAR_BEST for shape in ("terrain", "growth", "pulses")
}
CLASSIC = [(n, 2048, sd) for n in ("Blocks", "Bumps", "HeaviSine", "Doppler") for sd in (7, 3)]
OTHERS = [
    ("Piece-Polynomial", 701, 5),
    ("Piece-Polynomial", 5003, 1.5),
    ("Ramp", 333, 4),
    ("Ramp", 3000, 10),
    ("QuadChirp", 4096, 3),
    ("Chirps", 2400, 4),
    ("Bumps", 6000, 20),
    ("Doppler", 1300, 12),
    ("Blocks", 600, 2),
    ("HeaviSine", 10_000, 1),
]


def bayes_shrink(y, wavelet="sym8"):
    options = {"wavelet": wavelet, "method": "BayesShrink", "rescale_sigma": False}
    shifts = 15 if y.ndim == 1 else 3
    return restoration.cycle_spin(
        y, restoration.denoise_wavelet, shifts, func_kw=options, workers=1
    )


def hard_threshold(y, wavelet):
    """Coifman and Donoho's shift-invariant universal threshold, on the mirrored signal."""
    depth = int(np.log2(y.size)) - 3
    padded = np.pad(y, (0, y.size + -2 * y.size % 2**depth), "symmetric")
    smooth, *details = pywt.swt(padded, wavelet, depth, trim_approx=True)
    limit = np.median(abs(details[-1])) / 0.6745 * np.sqrt(2 * np.log(y.size))
    kept = [pywt.threshold(level, limit, "hard") for level in details]
    return pywt.iswt([smooth, *kept], wavelet)[: y.size]


def scores(truth, fits):
    """Mean squared error, coverage, that at the 20 steepest points, that of whole curves, width."""
    inside = np.array([covered(fit, truth) for fit in fits])
    return (
        np.mean([error(fit, truth) for fit in fits]),
        inside.mean(),
        inside[:, np.argsort(abs(np.gradient(truth)))[-20:]].mean(),
        np.mean([covered(fit, truth, simultaneous=True).all() for fit in fits]),
        np.mean([np.ptp(fit.band(), axis=0) for fit in fits]),
    )


def mean_and_band(y):
    return fp.denoise(y, threads=1).band()


@pytest.mark.parametrize(("group", "cells"), [("classic", CLASSIC), ("other", OTHERS)])
def test_accuracy(group, cells, report):
    rows, shrunk, best = [], [], []
    for name, points, sd in cells:
        truth = signal(name, points, sd)
        data = [truth + white(points, seed) for seed in range(REPEATS)]
        rows.append(scores(truth, [fp.denoise(y, threads=1) for y in data]))
        rivals = [[bayes_shrink(y) for y in data]]
        rivals += [[hard_threshold(y, w) for y in data] for w in ("haar", "db2", "sym4", "sym8")]
        errors = np.mean((np.array(rivals) - truth) ** 2, axis=(1, 2))
        shrunk.append(errors[0])
        best.append(errors.min())
        report(f"MSE, {name}, {points} points, sd {sd}", rows[-1][0], "best in hindsight", best[-1])
    errors, coverage, steep, whole, width = np.transpose(rows)
    classic = group == "classic"
    report(
        f"MSE, {group} cells",
        gmean(errors),
        "BayesShrink",
        gmean(shrunk),
        limit="<= 0.046" * classic,
    )
    report(f"MSE, {group} cells", gmean(errors), "best in hindsight", gmean(best))
    report(f"Least coverage, {group}", coverage.min(), target=">= 0.93", missed=PULLED)
    report(f"Mean coverage, {group}", coverage.mean(), target=">= 0.93, <= 0.985")
    report(f"Coverage at steep points, {group}", steep.mean(), target=">= 0.85")
    report(f"Least coverage at steep points, {group}", steep.min(), target=">= 0.85", missed=PULLED)
    report(f"Whole curves covered, {group}", whole.mean(), target=">= 0.90", missed=PULLED)
    report(f"Band width, {group}", gmean(width), target="<= 1.2" * classic)


@pytest.mark.parametrize("seed", [201, 202, 203])
@pytest.mark.parametrize("shapes", ["SHAPES", "HELD_OUT"])
@pytest.mark.parametrize("suite", ["clean", "messy"])
def test_gauntlet(suite, shapes, seed, report):
    rows = getattr(gauntlet, suite)(np.random.default_rng(seed), shapes=getattr(gauntlet, shapes))
    targets = getattr(gauntlet, f"{suite.upper()}_TARGETS")
    for label, figure, (low, high) in gauntlet.scored(rows, targets):
        missed = next((why for words, why in GAUNTLET_MISSES.items() if words in label), "")
        report(
            f"{suite}, {shapes}, {seed}: {label}",
            figure,
            target=f">= {low}, <= {high}",
            missed=missed,
        )


def test_held_out_points_of_real_series(report):
    datasets = pytest.importorskip("statsmodels.datasets")
    series = {
        "CO2": datasets.co2.load_pandas().data["co2"].to_numpy(),
        "sunspots": datasets.sunspots.load_pandas().data["SUNACTIVITY"].to_numpy(),
        "El Nino": datasets.elnino.load_pandas().data.to_numpy()[:, 1:].ravel(),
    }
    ratios = []
    for name, y in series.items():
        squares = np.zeros(2)
        for seed in range(REPEATS):
            hidden = (np.random.default_rng(seed).random(y.size) < 0.2) & ~np.isnan(y)
            seen = np.flatnonzero(~hidden & ~np.isnan(y))
            line = np.interp(np.arange(y.size), seen, y[seen])
            fills = np.array([fp.denoise(np.where(hidden, np.nan, y)).mean, line])
            squares += np.mean((fills - y)[:, hidden] ** 2, axis=1) / REPEATS
        ours, theirs = np.sqrt(squares)
        report(f"Held-out rms error, {name}", ours, "linear interpolation", theirs, "< 1")
        ratios.append(ours / theirs)
    report("Held-out error over linear interpolation's, mean", np.mean(ratios), target="<= 0.9")


def test_errors_of_peaks(report):
    spreads = np.sqrt(np.mean(peak_scores(np.random.default_rng(201), 200) ** 2, axis=0))
    for name, spread in zip(("position", "height", "width", "area"), spreads, strict=True):
        report(f"Rms error over sd, a peak's {name}", spread, target=">= 0.7, <= 1.3")


def counts(peak):
    def make(truth, seed):
        rate = peak * (truth - truth.min()) / np.ptp(truth)
        return rate, np.random.default_rng(seed).poisson(rate), "poisson"

    return make


def added(noise, word="gaussian"):
    return lambda truth, seed: (truth, truth + noise(truth.size, seed), word)


FLAT = "where the signal is flat, the band holds a little more than it says"
OFF = {
    "rising sixfold": FLAT,
    "AR(1), 0.5": FLAT,
    "AR(1), 0.9": "slow noise passes for signal",
    "counts up to 1": PULLED,
}
NOISES = {
    "rising sixfold": added(lambda n, seed: np.linspace(0.3, 1.8, n) * white(n, seed)),
    "AR(1), 0.5": added(lambda n, seed: autoregressive(n, 0.5, seed), "correlated"),
    "AR(1), 0.9": added(lambda n, seed: autoregressive(n, 0.9, seed), "correlated"),
    "smoothed over 7": added(lambda n, seed: smoothed(n, np.hanning(9), seed)),
    "counts up to 1": counts(1),
    "counts up to 100": counts(100),
}


@pytest.mark.parametrize("kind", NOISES)
def test_coverage_under_other_noise(kind, report):
    coverage = []
    for name, points, sd in CLASSIC[::2]:
        cases = [NOISES[kind](signal(name, points, sd), seed) for seed in range(REPEATS)]
        fits = ((fp.denoise(y, noise=noise, threads=1), truth) for truth, y, noise in cases)
        coverage.append(np.mean([coverages(fit, truth) for fit, truth in fits], axis=0))
    for (name, (low, high)), figure in zip(
        gauntlet.BANDS.items(), np.mean(coverage, 0), strict=True
    ):
        report(
            f"Noise {kind}: {name}", figure, target=f">= {low}, <= {high}", missed=OFF.get(kind, "")
        )
    report(
        f"Least coverage, noise {kind}",
        np.min(coverage, axis=0)[-1],
        target=">= 0.93",
        missed=PULLED,
    )


def test_camera(benchmark, report):
    truth = pywt.data.camera().astype(float)
    y = truth + 20 * white(truth.shape)

    def psnr(image):
        return 10 * np.log10(255**2 / np.mean((image - truth) ** 2))

    rivals = {
        "BayesShrink, best wavelet": max(
            (bayes_shrink(y, w) for w in ("haar", "db2", "sym8")), key=psnr
        ),
        "total variation, tuned": max(
            (restoration.denoise_tv_chambolle(y, weight) for weight in (12, 14, 16, 18)), key=psnr
        ),
        "non-local means, tuned": max(
            (restoration.denoise_nl_means(y, 5, 6, h, sigma=20) for h in (10, 12, 14, 16)), key=psnr
        ),
    }
    ours = psnr(fp.denoise(y).mean)
    for name, image in rivals.items():
        report("Camera, dB", ours, name, psnr(image), limit=">= 30.1")
    benchmark.pedantic(mean_and_band, (y,), rounds=3)
    report("Seconds, 512 x 512", benchmark.stats["min"], target="<= 3")


@pytest.mark.parametrize(("points", "target"), [(2048, 0.05), (2**20 // 10, 1), (2**20, 10)])
def test_speed(points, target, benchmark, report):
    y = signal("Doppler", points, 7) + white(points)
    benchmark.pedantic(mean_and_band, (y,), rounds=2 if points > 10**4 else 20, warmup_rounds=1)
    theirs, _ = best_of(lambda: bayes_shrink(y), 3)
    what = f"Seconds, {points} points"
    report(what, benchmark.stats["min"], "BayesShrink, no band", theirs, limit=f"<= {target}")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("threads", [1, 4])
def test_memory(threads, report):
    program = (
        "import numpy as np, fastpost as fp;"
        f"fp.denoise(np.random.default_rng(0).normal(size=2**20), threads={threads}).band()"
    )
    (megabytes,) = in_fresh_process(program)
    report(
        f"Peak GB, 2^20 points, threads={threads}",
        megabytes / 1000,
        target="< 1",
        missed="each thread holds eight shifts of a basis" * (threads > 1),
    )
