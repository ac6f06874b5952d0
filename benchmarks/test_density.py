"""`density` beside ArviZ's KDE for accuracy, and beside the disk and NumPy for a billion points."""

import os

import numpy as np
import pytest
from scipy import stats

import fastpost as fp
from benchmarks.measure import best_of, in_fresh_process
from fastpost.tasks.density.sources import reduce

GRID = np.linspace(-7, 7, 28001)
STEPS = np.arange(6)


def normals(weights, means, sds):
    return list(zip(weights, map(stats.norm, means, sds), strict=True))


# The first three are Marron and Wand's numbers 1, 10 and 14.
USUAL = {
    "normal": normals([1], [0], [1]),
    "claw": normals([0.5] + [0.1] * 5, [0, -1, -0.5, 0, 0.5, 1], [1] + [0.1] * 5),
    "comb": normals(2.0 ** (5 - STEPS) / 63, (65 - 96 / 2**STEPS) / 21, 32 / 63 / 2**STEPS),
}
# No default was chosen with these in view.
HELD_OUT = {
    "outlier": normals([0.1, 0.9], [0, 0], [1, 0.1]),
    "trimodal": normals([0.45, 0.45, 0.1], [-1.2, 1.2, 0], [0.6, 0.6, 0.25]),
    "discrete comb": normals(
        [2 / 7] * 3 + [1 / 21] * 3,
        np.array([-15, -3, 9, 16, 18, 20]) / 7,
        [2 / 7] * 3 + [1 / 21] * 3,
    ),
    "lognormal": [(1, stats.lognorm(0.6, -4))],
    "triangle": [(1, stats.triang(0.3, -2, 5))],
    "logistic and beta": [(0.7, stats.logistic(-1, 0.5)), (0.3, stats.beta(2, 5, 1, 3))],
}
BANDS = {0.5: ">= 0.42, <= 0.64", 0.8: ">= 0.73, <= 0.89", 0.95: ">= 0.92, <= 0.98"}
FIXED = "the scales are fixed after short pilot runs, and not averaged over"
REPEATS = {10**3: 10, 10**5: 4, 10**7: 1}


def draw(mixture, n, rng):
    sizes = rng.multinomial(n, [weight for weight, _ in mixture])
    parts = [
        part.rvs(size, random_state=rng) for size, (_, part) in zip(sizes, mixture, strict=True)
    ]
    return rng.permutation(np.concatenate(parts))


def scores(mixture, n, seed):
    """Our bands' coverages, our squared error, and ArviZ's for each way of calling it."""
    kde = pytest.importorskip("arviz").kde
    sample, truth = (
        draw(mixture, n, np.random.default_rng([seed, n, 1])),
        sum(weight * part.pdf(GRID) for weight, part in mixture),
    )
    fit = fp.density(sample)
    covered = []
    for level in BANDS:
        lower, upper = (np.interp(GRID, fit.x, end, 0, 0) for end in fit.band(level))
        covered.append(((lower <= truth) & (truth <= upper))[truth > truth.max() / 100].mean())
    curves = [(fit.x, fit.mean)]
    for corrected in (True, False):
        x, heights = kde(sample, bw="isj", grid_len=2**14, bound_correction=corrected)
        # Its kernel is cut short, and the lost mass would double its error at n = 1e7.
        curves.append((x, heights / np.trapezoid(heights, x)))
    errors = [np.trapezoid((np.interp(GRID, *curve, 0, 0) - truth) ** 2, GRID) for curve in curves]
    return *covered, *errors


@pytest.mark.parametrize("group", ["usual", "held out"])
def test_accuracy(group, report):
    ratios, coverages = [], []
    for name, mixture in (USUAL if group == "usual" else HELD_OUT).items():
        for n, repeats in REPEATS.items():
            *covered, ours, kde, plain = np.mean([scores(mixture, n, k) for k in range(repeats)], 0)
            report(f"{name} n={n:.0e}: ISE", ours, "ArviZ's KDE", min(kde, plain), "<= 1.3")
            report(f"{name} n={n:.0e}: inside the 95% band", covered[-1])
            ratios.append(ours / min(kde, plain))
            coverages.append(covered)
    what, mean = f"{group} densities: geometric mean of ISE ratios", stats.gmean(ratios)
    report(
        what, mean, target="<= 0.48", missed=FIXED if group == "held out" and mean < 0.49 else ""
    )
    for (level, limits), covered in zip(BANDS.items(), np.mean(coverages, axis=0), strict=True):
        report(f"{group} densities: inside the {level:.0%} band", covered, target=limits)


def test_a_small_sample(report):
    sample = draw(USUAL["claw"], 1000, np.random.default_rng(0))
    seconds, _ = best_of(lambda: fp.density(sample, threads=1).band(), 3)
    missed = "the bound is a quarter of release 0.1.0's time on an AMD EPYC, not on every processor"
    report("density of 1000 points, one core: seconds", seconds, target="< 0.11", missed=missed)


@pytest.fixture
def billion(tmp_path):
    """An 8 GB file of distinct draws from the claw."""
    path, rng = tmp_path / "billion.npy", np.random.default_rng(0)
    means, sds = np.array([[0] * 5 + [-1, -0.5, 0, 0.5, 1], [1] * 5 + [0.1] * 5])
    try:
        with path.open("wb") as file:
            header = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
            np.lib.format.write_array_header_1_0(file, header)
            for _ in range(10**2):
                parts = rng.integers(10, size=10**7, dtype=np.uint8)
                file.write((means[parts] + sds[parts] * rng.standard_normal(10**7)).data)
            os.fsync(file.fileno())  # Or the timings would compete with the writing.
        yield path
    finally:
        path.unlink()


WHOLE_JOB = """
import sys, time, numpy as np, fastpost as fp
began = time.perf_counter()
fit = fp.density(np.load(sys.argv[1], mmap_mode="r"))
fit.band()
print(time.perf_counter() - began, fit.run.summary().largest_rhat)
"""


def test_a_billion_points(billion, report):
    def read():
        buffer = bytearray(2**20)
        with billion.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

    mapped = np.load(billion, mmap_mode="r")
    fp.density(mapped[: 10**6])
    reading, _ = best_of(read, 3)
    ours, _ = best_of(lambda: reduce(mapped, None, None, lambda _: None), 3)
    alone, _ = best_of(lambda: reduce(mapped, None, 1, lambda _: None), 2)
    # Told the range, and with few enough bins to stay in the cache.
    histogram, _ = best_of(lambda: np.histogram(mapped, 1024, (-7, 7)), 1)
    report("1e9 points: the pass, seconds", ours, "reading", reading, "<= 1.5")
    report("1e9 points: the pass on one core, seconds", alone, "np.histogram", histogram, "<= 0.25")
    seconds, rhat, megabytes = in_fresh_process(WHOLE_JOB, billion)
    report("1e9 points: all but the pass, seconds", seconds - ours, target="< 10")
    report("1e9 points: largest R-hat", rhat, target="< 1.01")
    report("1e9 points: peak memory, MB", megabytes, target="< 500")
