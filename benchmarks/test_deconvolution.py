"""Deconvolution beside scikit-image and Tikhonov: error, coverage, noisy kernels and time."""

import numpy as np
import pytest
import pywt
from scipy import signal, sparse, stats

import fastpost as fp
from benchmarks.measure import best_of

restoration = pytest.importorskip("skimage.restoration")

SIGNALS = ("Blocks", "Bumps", "HeaviSine", "Doppler")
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
        report(f"{kernel} blur, {name}: coverage", covered, target=">= 0.9")
        rows.append(row)
    ours, tikhonov, wiener, _ = stats.gmean(rows)
    target = "<= 0.19" * (kernel == "exponential")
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
    report(f"{what}: least coverage", ours, "noise ignored", ignored, limit=">= 0.9")
    report(f"{what}: geometric-mean MSE", errors[0], "noise ignored", errors[1])


@pytest.mark.parametrize("boundary", ["periodic", "open"])
def test_time_for_2048_points(benchmark, report, boundary):
    _, y, kernel = workload("Bumps")

    def solve():
        return fp.deconvolve(y, kernel, boundary=boundary, threads=1)

    fit = benchmark.pedantic(solve, rounds=2, warmup_rounds=1)
    report(f"2048 points, {boundary}: seconds", benchmark.stats["min"], target="<= 3")
    report(f"2048 points, {boundary}: least ESS", fit.run.summary().least_ess)


def test_cost_per_sweep_is_near_linear(report):
    kernel = signal.windows.gaussian(25, 3)
    for size in (2**13, 2**17):
        y = np.convolve(np.sin(np.arange(size) / 50) > 0, kernel / kernel.sum(), "same")
        y += 0.01 * np.random.default_rng(0).standard_normal(size)
        model = fp.deconvolve(y, kernel, draws=4, threads=1).model
        seconds, _ = best_of(lambda model=model: fp.sample(model, 10, chains=1, warmup=0), 2)
        report(f"{size} points: microseconds a point a sweep", seconds / 10 / size * 1e6)


def test_image(report):
    whole = np.pad(pywt.data.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3)), 7, "reflect")
    kernel = np.outer(*[signal.windows.gaussian(15, 2)] * 2)
    kernel /= kernel.sum()
    truth, y = whole[7:-7, 7:-7], signal.convolve(whole, kernel, "valid")
    y += 2 * np.random.default_rng(0).standard_normal(y.shape)
    fp.deconvolve(y[:16, :16], kernel, draws=4)
    seconds, fit = best_of(lambda: fp.deconvolve(y, kernel, threads=1), 1)
    report("256 x 256 image: seconds", seconds, target="<= 60")
    report("256 x 256 image: coverage", coverage(fit, truth), target=">= 0.9")

    # The peers assume periodic ends, so they get mirrored margins.
    padded, inner = np.pad(y, 32, "symmetric"), np.s_[32:-32, 32:-32]
    peers = {
        "oracle Wiener": [
            restoration.wiener(padded, kernel, weight, clip=False)
            for weight in np.logspace(-4, 0, 17)
        ],
        "unsupervised_wiener": restoration.unsupervised_wiener(padded, kernel, clip=False, rng=0)[
            :1
        ],
        "oracle Richardson-Lucy": [
            restoration.richardson_lucy(padded.clip(0), kernel, steps, clip=False)
            for steps in (20, 50, 100, 200)
        ],
    }
    for peer, images in peers.items():
        theirs = min(error(image[inner], truth).mean() for image in images)
        report("256 x 256 image: MSE", error(fit.mean, truth).mean(), peer, theirs)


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
