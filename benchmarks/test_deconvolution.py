"""Deconvolution beside scikit-image and Tikhonov: error, coverage and time."""

from functools import partial

import numpy as np
import pytest
import pywt
from scipy import signal, sparse, stats
from skimage import color, data, restoration, transform

import fastpost as fp
from benchmarks.measure import best_of, in_fresh_process, in_release

SIGNALS = ("Blocks", "Bumps", "HeaviSine", "Doppler")
HIDDEN = "the kernel erases the tips of the narrowest peaks"
SIZE, NOISE = 2048, 0.1
LAGS = np.fft.fftfreq(SIZE)
KERNELS = {
    "exponential": np.exp(-abs(LAGS) / 0.005),
    "Gaussian": np.exp(-((LAGS / 0.005) ** 2) / 2),
}


def workload(name, kernel="exponential", seed=0):
    """A signal of sd 7, its periodic blur with noise, and the kernel."""
    truth = pywt.data.demo_signal(name, SIZE)
    truth, values = 7 * truth / truth.std(), KERNELS[kernel] / KERNELS[kernel].sum()
    clean = np.fft.irfft(np.fft.rfft(truth) * np.fft.rfft(values))
    return truth, clean + NOISE * np.random.default_rng(seed).standard_normal(SIZE), values


def error(estimate, truth):
    return np.mean((estimate - truth) ** 2, axis=-1)


def coverage(fit, truth):
    lower, upper = fit.band()
    return np.mean((lower <= truth) & (truth <= upper))


def tikhonov_error(y, kernel, truth):
    """With first differences, and the weight that is best against the truth."""
    transfer = np.fft.rfft(kernel)
    roughness = np.sin(np.pi * np.fft.rfftfreq(SIZE)) ** 2 * np.logspace(-5, 2, 100)[:, None]
    estimates = np.fft.irfft(np.fft.rfft(y) * transfer.conj() / (abs(transfer) ** 2 + roughness))
    return error(estimates, truth).min()


def wiener_error(y, kernel, truth):
    """The peer takes images only, so the signal is one row of an image."""
    second_differences = np.array([[-1.0, 2, -1]])
    estimate, _ = restoration.unsupervised_wiener(
        y[None], np.fft.fftshift(kernel)[None], second_differences, clip=False, rng=0
    )
    return error(estimate[0], truth)


@pytest.mark.parametrize("kernel", KERNELS)
def test_error_and_coverage(report, kernel):
    rows = []
    for name in SIGNALS:
        scores = []
        for seed in range(2):
            truth, y, values = workload(name, kernel, seed)
            fit = fp.deconvolve(y, values, boundary="periodic")
            peers = tikhonov_error(y, values, truth), wiener_error(y, values, truth)
            scores.append((error(fit.mean, truth), *peers, coverage(fit, truth)))
        ours, tikhonov, _, covered = row = np.mean(scores, axis=0)
        report(f"{kernel} blur, {name}: MSE", ours, "oracle Tikhonov", tikhonov, "<= 1.1")
        report(f"{kernel} blur, {name}: coverage", covered, target=">= 0.9", missed=HIDDEN)
        rows.append(row)
    ours, tikhonov, wiener, _ = stats.gmean(rows)
    target = "<= 0.156" if kernel == "exponential" else "<= 0.466"
    report(f"{kernel} blur: geometric-mean MSE", ours, "oracle Tikhonov", tikhonov, limit=target)
    report(f"{kernel} blur: geometric-mean MSE", ours, "unsupervised_wiener", wiener)


@pytest.mark.parametrize(("length", "sd"), [(141, 0.004), (SIZE, 0.001)])
def test_noisy_kernel(report, length, sd):
    scores = []
    for seed, name in enumerate(SIGNALS):
        truth, y, values = workload(name)
        measured = np.roll(values, length // 2)[:length]
        measured += sd * np.random.default_rng(seed + 1).standard_normal(length)
        fits = [fp.deconvolve(y, measured, told, length // 2, "periodic") for told in (sd, 0)]
        scores.append([(coverage(fit, truth), error(fit.mean, truth)) for fit in fits])
    scores, what = np.array(scores), f"kernel of {length} values with sd {sd}"
    (ours, ignored), errors = scores[..., 0].min(axis=0), stats.gmean(scores[..., 1])
    report(f"{what}: least coverage", ours, "noise ignored", ignored, limit=">= 0.9", missed=HIDDEN)
    report(f"{what}: geometric-mean MSE", errors[0], "noise ignored", errors[1])


TIMED = """
import sys, time, warnings, numpy as np, fastpost as fp
warnings.simplefilter("ignore")
y, kernel = (np.load(sys.argv[1])[name] for name in ("y", "kernel"))
fp.deconvolve(y[(slice(40),) * y.ndim], np.ones((3,) * y.ndim), draws=4)
began = time.perf_counter()
fp.deconvolve(y, kernel, boundary=sys.argv[2], threads=1).band()
print(time.perf_counter() - began)
"""


def beside_the_release(folder, y, kernel, boundary):
    np.savez(folder / "case.npz", y=y, kernel=kernel)
    arguments = TIMED, folder / "case.npz", boundary
    return in_fresh_process(*arguments)[0], "release 0.1.0", in_release(*arguments)[0]


@pytest.mark.parametrize("boundary", ["periodic", "open"])
def test_time_for_2048_points(report, tmp_path, boundary):
    _, y, kernel = workload("Bumps")
    times = beside_the_release(tmp_path, y, kernel, boundary)
    slow = "dense factorisations take the time, and the release is quicker on periodic data"
    missed = slow if boundary == "periodic" else ""
    report(f"2048 points, {boundary}: seconds", *times, "<= 1/4", missed=missed)


BELL = np.outer(*[signal.windows.gaussian(15, 2)] * 2) / signal.windows.gaussian(15, 2).sum() ** 2
# They are among those that gave the law of an image's own blur.
PHOTOGRAPHS = "astronaut", "coffee", "chelsea", "coins", "rocket", "brick", "text", "moon"


def photograph(name, side=256):
    """Its middle in grey, blurred with open ends, and with noise of sd 2."""
    grey = getattr(data, name)()
    grey = 255 * color.rgb2gray(grey) if grey.ndim > 2 else 1.0 * grey
    whole = transform.rescale(grey, (side + 14) / min(grey.shape), anti_aliasing=True)
    whole = whole[tuple(slice((n - side - 14) // 2, (n + side + 14) // 2) for n in whole.shape)]
    y = signal.convolve(whole, BELL, "valid")
    return whole[7:-7, 7:-7], y + 2 * np.random.default_rng(0).standard_normal(y.shape)


def decibels(estimate, truth):
    return -10 * np.log10(error(estimate, truth).mean())


def test_time_for_an_image(report, tmp_path):
    times = beside_the_release(tmp_path, photograph("astronaut")[1], BELL, "open")
    report("256 x 256 image: seconds", *times, "<= 1/20")
    np.savez(tmp_path / "case.npz", y=photograph("retina", 1024)[1], kernel=BELL)
    seconds, megabytes = in_fresh_process(TIMED, tmp_path / "case.npz", "open")
    report("1024 x 1024 image: seconds", seconds, "256 x 256", times[0], "<= 25")
    report("1024 x 1024 image: MB", megabytes)


def test_photographs(report):
    gains, covered = [], []
    for name in PHOTOGRAPHS:
        truth, y = photograph(name)
        fit = fp.deconvolve(y, BELL)
        padded = np.pad(y, 32, "symmetric")  # The peer assumes periodic ends.
        wiener = max(
            decibels(restoration.wiener(padded, BELL, weight, clip=False)[32:-32, 32:-32], truth)
            for weight in np.logspace(-4, 1, 31)
        )
        gains.append(decibels(fit.mean, truth) - wiener)
        covered.append(coverage(fit, truth))
        report(f"{name}: dB over the oracle Wiener filter", gains[-1])
    report("Photographs: mean dB over it", np.mean(gains), target=">= 1")
    report("Photographs: coverage", np.mean(covered), target=">= 0.92, <= 0.98")


@pytest.mark.parametrize("width", [1.5, 2.5])
def test_a_photographs_blur_is_learnt(report, width):
    losses, times = [], []
    for name in PHOTOGRAPHS[4:]:
        truth, y = photograph(name)
        usual, told = best_of(partial(fp.deconvolve, y, BELL, threads=1), 1)
        options = {"theta": width, "theta_sigma": width / 5, "threads": 1}
        seconds, fit = best_of(partial(fp.deconvolve, y, "gaussian", **options), 1)
        losses.append(decibels(told.mean, truth) - decibels(fit.mean, truth))
        times.append(seconds / usual)
    soft = "a photograph that is itself soft passes for one under a wider blur"
    report(
        f"Width 2 given as {width}: median dB lost", np.median(losses), target="<= 0.5", missed=soft
    )
    report(f"Width 2 given as {width}: most dB lost", max(losses), target="<= 0.5", missed=soft)
    report(f"Width 2 given as {width}: time over the known one's", np.mean(times), target="<= 5")


def test_tomography(report):
    truth, angles = transform.resize(data.shepp_logan_phantom(), (64, 64)), np.arange(30) * 6.0
    units = (np.eye(1, truth.size, k).reshape(truth.shape) for k in range(truth.size))
    columns = [transform.radon(unit, angles, circle=False).ravel() for unit in units]
    matrix = sparse.csr_array(np.transpose(columns))
    clean = matrix @ truth.ravel()
    y = clean + 0.01 * np.sqrt(np.mean(clean**2)) * np.random.default_rng(0).normal(size=clean.size)
    mean = fp.invert(y, matrix, shape=truth.shape).mean
    relative = np.linalg.norm(mean - truth) / np.linalg.norm(truth)
    report("Shepp-Logan from 30 angles: relative error", relative, target="<= 0.07")


@pytest.mark.parametrize("problem", ["Laplace", "blur"])
def test_nonnegative_totals(report, problem):
    k = np.arange(100)
    if problem == "Laplace":
        matrix = np.exp(-np.geomspace(0.003, 30, 200)[:, None] / np.logspace(-2, 1, 100))
        truth = np.exp(-((k - 30) ** 2) / 18) + 0.6 * np.exp(-((k - 70) ** 2) / 32)
    else:
        matrix = stats.norm.pdf(k[:, None] - k, 0, 3)
        truth = (abs(k - 30) < 10) + 2 * np.exp(-((k - 70) ** 2) / 8)
    held, squares = 0, []
    for seed in range(100):
        y = matrix @ truth + 0.02 * np.random.default_rng(seed).normal(size=len(matrix))
        fit = fp.invert(y, matrix, nonnegative=True, threads=1)
        lower, upper = fit.interval(np.sum)
        held += lower <= truth.sum() <= upper
        squares.append(np.mean((y - matrix @ fit.mean) ** 2) / 0.02**2)
    report(f"Non-negative, {problem}: totals held of 100", held, target=">= 85")
    report(f"Non-negative, {problem}: chi-square a point", np.mean(squares), target="<= 1.05")


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_time_to_invert(report, kind):
    truth = pywt.data.demo_signal("Bumps", 1024)
    operator = np.tril(np.ones((1024, 1024)))
    if kind == "sparse":
        operator = sparse.csr_array(np.triu(operator, -15))
    y = operator @ truth + 0.1 * np.random.default_rng(0).standard_normal(1024)
    seconds, fit = best_of(lambda: fp.invert(y, operator, threads=1), 1)
    report(f"invert, {kind} 1024 x 1024: seconds", seconds)
    report(f"invert, {kind} 1024 x 1024: coverage", coverage(fit, truth), target=">= 0.9")
