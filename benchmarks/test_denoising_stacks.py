"""Photographs, volumes, channels, batches and tiles."""

import os
import sys
import time

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import color, data

import fastpost as fp
from benchmarks.measure import best_of, in_fresh_process
from benchmarks.test_denoising import bayes_shrink
from tests.gauntlet import BANDS
from tests.signals import best_truncation, cells, coverages, error, mixtures, white

COLOURED = "chelsea", "coffee", "rocket", "immunohistochemistry"
TWO_PASSES = "the groups take every fourth patch or fewer, and neglect that they overlap"
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")


def one_core(profile):
    profile.num_threads = 1
    return profile


def decibels(ours, theirs, truth):
    return 10 * np.log10(np.mean((theirs - truth) ** 2) / np.mean((ours - truth) ** 2))


def report_bands(report, what, shares, missed=""):
    for level, share, (low, high) in zip((50, 80, 95), shares, BANDS.values(), strict=True):
        report(
            f"{what}: inside the {level}% band", share, target=f">= {low}, <= {high}", missed=missed
        )


def test_grey_photographs(report):
    bm3d = pytest.importorskip("bm3d")
    photos = [255 * color.rgb2gray(getattr(data, name)()) for name in COLOURED]
    gains, seconds, shares = [], np.zeros(2), []
    fp.denoise(photos[0][:64, :64] + 25 * white((64, 64)))
    for truth in *photos, 1.0 * data.coins(), 1.0 * data.gravel():
        y = truth + 25 * white(truth.shape)
        ours, fit = best_of(lambda y=y: fp.denoise(y, threads=1), 1)
        theirs, peer = best_of(lambda y=y: bm3d.bm3d(y, 25, one_core(bm3d.BM3DProfile())), 1)
        gains.append(decibels(fit.mean, peer, truth))
        shares.append(coverages(fit, truth))
        seconds += ours, theirs
    report("Grey photographs, dB over BM3D", np.mean(gains), target=">= -0.05", missed=TWO_PASSES)
    report("Grey photographs, seconds", seconds[0], "BM3D", seconds[1], "<= 1/5")
    report_bands(report, "Grey photographs", np.mean(shares, axis=0))


def test_colour_photographs(report):
    ratios = []
    for name in COLOURED:
        truth = 1.0 * getattr(data, name)()[:300, :400]
        y = truth + 25 * white(truth.shape)
        apart = np.mean([error(fp.denoise(y[..., k]), truth[..., k]) for k in range(3)])
        ratios.append(np.sqrt(error(fp.denoise(y, channel_axis=-1), truth) / apart))
    report(
        "Colour photographs, rms error over colour by colour",
        np.mean(ratios),
        target="<= 0.82",
        missed="where colours are smooth, each alone is already fitted well",
    )


@pytest.mark.parametrize(("shape", "step"), [((64, 64, 64), 1), ((32, 96, 96), 3)])
def test_a_volume(shape, step, report):
    truth, what = cells(shape, 201, step), f"Volume, planes {step} apart"
    y = truth + white(shape)
    slices = np.sqrt(np.mean([error(fp.denoise(a), b) for a, b in zip(y, truth, strict=True)]))
    seconds, fit = best_of(lambda: fp.denoise(y, spacing=(step, 1, 1), threads=1), 1)
    sds = np.arange(0.3, 2, 0.1)
    blur = min(np.std(gaussian_filter(y, (a, b, b)) - truth) for a in sds for b in sds)
    ours = np.sqrt(error(fit, truth))
    report(f"{what}: rms error", ours, "best Gaussian filter", blur, "<= 0.85")
    report(
        f"{what}: rms error",
        ours,
        "slice by slice",
        slices,
        "<= 0.85",
        missed="distant planes share little" * (step > 1),
    )
    # Stripes would show as errors that change more from plane to plane than the noise's own means.
    stripes = np.std(np.diff((fit.mean - truth).mean(axis=(1, 2)))) * np.sqrt(y[0].size / 2)
    report(f"{what}: stripes over the noise's", stripes, target="< 1")
    report_bands(report, what, coverages(fit, truth), "the band is that of the wavelets alone")
    bm4d = pytest.importorskip("bm4d")
    theirs, peer = best_of(lambda: bm4d.bm4d(y, 1.0, one_core(bm4d.BM4DProfile())), 1)
    report(
        f"{what}: dB over BM4D",
        decibels(fit.mean, peer, truth),
        target=">= -0.3",
        missed=TWO_PASSES,
    )
    report(
        f"{what}: seconds",
        seconds,
        "BM4D",
        theirs,
        "<= 1/10",
        missed="a group costs the cube of its patch's size",
    )


def test_related_spectra(report):
    ratios, shares = [], []
    for seed in range(201, 206):
        truth = mixtures(300, 1000, seed)
        fit = fp.denoise(y := truth + white(truth.shape, seed + 9), channel_axis=0)
        ratios.append(np.sqrt(error(fit, truth) / best_truncation(y, truth)))
        shares.append(coverages(fit, truth))
    report("300 spectra, rms error over the best SVD's", np.mean(ratios), target="<= 0.8")
    report_bands(report, "300 spectra", np.mean(shares, axis=0))


CUBE = """
import time, numpy as np, fastpost as fp
from tests.gauntlet import BANDS
from tests.signals import cells, parts
maps, spectra = cells((4, 256, 256), 201, 8).transpose(1, 2, 0), parts(4, 1024, 201)
y = np.random.default_rng(0).normal(size=(256, 256, 1024))
for row, own in zip(y, maps):
    row += own @ spectra
del row
fp.denoise(y[:32, :32, :64], channel_axis=-1)
began = time.perf_counter()
fit = fp.denoise(y, channel_axis=-1, threads=1)
fit.mean, fit.sd
print(time.perf_counter() - began, y.nbytes / 1e6, np.std(fit.mean[99] - maps[99] @ spectra))
"""


@linux
def test_a_cube(report):
    seconds, size, rms, peak = in_fresh_process(CUBE)
    report("Cube, seconds", seconds, target="<= 60")
    report("Cube, rms error over the noise's", rms, target="< 0.1")
    report("Cube, peak memory beside the cube, over its size", peak / size - 1, target="<= 4")


def test_a_batch(report):
    y = mixtures(200, 1000, 201) + white((200, 1000))
    ours, _ = best_of(lambda: fp.denoise(y, axis=1, threads=1).band(), 2)
    theirs, _ = best_of(lambda: [bayes_shrink(own) for own in y], 2)
    report("Batch, ms for each spectrum", 5 * ours, "BayesShrink", 5 * theirs, "<= 1")


def waves(size):
    """A lazy truth, and lazy data."""
    import dask.array as da

    k = da.arange(size, chunks=2**20)
    truth = 5 * da.sin(k / 300) + 4 * (k // 7001 % 2)
    return truth, truth + da.random.default_rng(0).normal(size=size, chunks=2**20)


def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) / 1000 for line in status if line.startswith("VmHWM"))


@linux
def test_a_cluster(report):
    """FASTPOST_POINTS sets the larger size: 10^9 takes about an hour on two cores."""
    distributed, size = (
        pytest.importorskip("distributed"),
        int(float(os.environ.get("FASTPOST_POINTS", 2**24))),
    )

    def loss(size):
        truth, y = waves(size)
        return ((fp.denoise(y).mean - truth) ** 2).mean()

    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(2, **options) as cluster, distributed.Client(cluster) as client:
        loss(2**20).compute()
        short, expected = best_of(loss(2**22).compute, 1)
        long, _ = best_of(loss(size).compute, 1)
        report(
            f"Cluster, microseconds a point at {size:,}",
            long / size * 1e6,
            "at 2^22",
            short / 2**22 * 1e6,
            "<= 1.2",
        )
        report(
            "Cluster, a worker's peak GB",
            max(client.run(peak_megabytes).values()) / 1000,
            target="< 2",
        )
        future, victim = client.compute(loss(2**22)), min(client.run(os.getpid).values())
        time.sleep(short / 2)
        assert not future.done()
        os.kill(victim, 9)
        assert future.result() == expected
