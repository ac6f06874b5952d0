"""Volumes, channels, and data that stay on disk, in Python and on the command line."""

import cloudpickle
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import pywt
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import fastpost as fp
from fastpost.cli import main
from fastpost.kernels.denoising import shrinkage
from fastpost.models.denoising.posterior import GridData
from fastpost.tasks.denoise import tiles
from tests.signals import (
    best_truncation,
    cells,
    coverages,
    error,
    mixtures,
    signal,
    smoothed,
    white,
)

VOLUME = cells((20, 32, 36), 3)
SPECTRA = mixtures(60, 300, 3)
NOISY = SPECTRA + white(SPECTRA.shape)
GREY = pywt.data.camera()[100:148, 200:264] / 20
COLOURS = GREY[..., None] * [1, 0.8, 0.6] + np.linspace(0, 3, 64)[:, None] * [0, 1, -1]


def assert_at_their_levels(fit, truth):
    assert coverages(fit, truth) == pytest.approx([0.53, 0.81, 0.95], abs=0.12)
    assert coverages(fit, truth)[-1] > 0.9


def test_a_volume_beats_its_slices_and_the_best_blur():
    y = VOLUME + white(VOLUME.shape)
    fit = fp.denoise(y)
    blurs = [np.mean((gaussian_filter(y, sd) - VOLUME) ** 2) for sd in np.arange(0.5, 1.5, 0.1)]
    slices = np.mean(
        [error(fp.denoise(own), t) for own, t in zip(y[::4], VOLUME[::4], strict=True)]
    )
    assert error(fit, VOLUME) < 0.85**2 * min(*blurs, slices)
    assert fit.sigma == pytest.approx(1, abs=0.05)
    assert_at_their_levels(fit, VOLUME)
    assert np.median(fit.draws(60).std(axis=0) / fit.sd) == pytest.approx(1, abs=0.15)
    assert np.array_equal(fp.denoise(y, threads=1).mean, fit.mean)


def test_a_volume_of_counts_with_dead_voxels():
    rate = 1 + 3 * VOLUME[:8]
    y = np.where(white(rate.shape) > 2, np.nan, np.random.default_rng(0).poisson(rate))
    assert error(fp.denoise(y, noise="poisson", spacing=(2, 1, 1)), rate) < 0.3 * rate.mean()


def test_similar_patches_help_a_texture_and_do_not_harm_a_blank():
    texture = np.tile(2 * gaussian_filter(white((9, 11), 1), 0.6, mode="wrap"), (8, 7))
    y = texture + white(texture.shape)
    assert error(fp.denoise(y, sigma=1), texture) < 0.4 * error(
        fp.denoise(y, sigma=1, wavelet="sym4"), texture
    )
    assert error(fp.denoise(white((96, 96))), 0) < 0.005


def test_similar_patches_cost_a_very_smooth_image_nothing():
    truth = 3 * np.outer(np.sin(np.arange(128) / 30), np.cos(np.arange(128) / 20))
    y = truth + white(truth.shape)
    first = GridData(y, np.ones(y.shape)).posterior(None, 1).mean
    assert error(fp.denoise(y, sigma=1), truth) < 1.05 * np.mean((first - truth) ** 2)


def test_colours_beat_colour_by_colour():
    y = COLOURS + white(COLOURS.shape)
    fit = fp.denoise(y, channel_axis=-1)
    apart = np.mean([error(fp.denoise(y[..., k]), COLOURS[..., k]) for k in range(3)])
    assert error(fit, COLOURS) < 0.82**2 * apart
    assert_at_their_levels(fit, COLOURS)
    first = fp.denoise(np.moveaxis(y, -1, 0), channel_axis=0)
    assert np.allclose(np.moveaxis(first.mean, 0, -1), fit.mean)


@pytest.mark.parametrize("axis", [0, 1])
def test_related_spectra_beat_the_best_svd_and_keep_a_lone_line(axis):
    truth = SPECTRA.copy()
    truth[17] += 6 * np.exp(-(((np.arange(300) - 140) / 5) ** 2))
    y = truth + white(truth.shape)
    fit = fp.denoise(y, channel_axis=axis)
    assert error(fit, truth) < 0.8**2 * best_truncation(y, truth)
    assert fit.mean[17, 140] == pytest.approx(truth[17, 140], abs=1.5)
    assert "at index 17" in fit.notes[-1]
    assert_at_their_levels(fit, truth)
    assert np.median(fit.draws(300).std(axis=0) / fit.sd) == pytest.approx(1, abs=0.1)


def test_channels_take_gaps_spikes_uneven_noise_and_any_units():
    plain = fp.denoise(NOISY, channel_axis=0)
    hit = white(NOISY.shape, 1)
    gappy = fp.denoise(np.where(hit > 1.3, np.nan, NOISY), channel_axis=0)
    robust = fp.denoise(NOISY + 40 * (hit > 3), channel_axis=0, noise="robust")
    assert max(error(gappy, SPECTRA), error(robust, SPECTRA)) < 1.6 * error(plain, SPECTRA)
    assert np.array_equal(robust.outliers, hit > 3)
    sd = np.outer(np.geomspace(0.3, 3, 60), np.linspace(0.5, 2, 300))
    uneven = fp.denoise(SPECTRA + sd * hit, channel_axis=0)
    assert np.median(abs(np.log(uneven.sigma / sd))) < 0.1
    assert np.allclose(fp.denoise(1e200 * NOISY, channel_axis=0).sd, 1e200 * plain.sd, rtol=1e-3)


def test_either_axis_of_a_few_spectra_can_be_the_channels():
    rows, columns = (fp.denoise(NOISY[:5], channel_axis=axis) for axis in (0, 1))
    assert np.allclose([rows.mean, rows.sd], [columns.mean, columns.sd])
    assert not fp.denoise(np.zeros((20, 40)), noise="poisson", channel_axis=1).band()[0].any()


def test_a_cube_of_counts_goes_to_a_file_and_back(tmp_path):
    rate = 1 + cells((2, 20, 24), 0).transpose(1, 2, 0) @ SPECTRA[:2, ::6]
    y = np.random.default_rng(0).poisson(rate)
    fit = fp.denoise(y, noise="poisson", channel_axis=-1, out=tmp_path / "run.h5", draws=3)
    assert error(fit, rate) < 0.1 * rate.mean()
    assert np.array_equal(fp.load(tmp_path / "run.h5").fit().mean, fit.mean)


def test_a_batchs_notes_name_their_signals():
    y = white((4, 200))
    y[[1, 3], 50] = 40
    assert fp.denoise(y).notes[0].startswith("2 of 4 signals, at index 1, 3: Kept 1 lone spike")


@pytest.fixture
def small_tiles(monkeypatch):
    for name, value in {"TILE_POINTS": 4096, "MOST_LOADED": 4096, "HALOS": (128, 8, 3)}.items():
        monkeypatch.setattr(tiles, name, value)
    monkeypatch.setattr(tiles, "SAMPLE_SHARE", 1)


@pytest.mark.usefixtures("small_tiles")
def test_tiles_of_a_signal_leave_no_seams_and_ignore_the_chunks(tmp_path):
    truth = 5 * np.sin(np.arange(12_000) / 300)
    np.save(tmp_path / "y.npy", y := truth + white(truth.size))
    lazy, whole = fp.denoise(da.from_array(y, 1000)), fp.denoise(y)
    assert isinstance(lazy.mean, da.Array)
    mean, lower = da.compute(lazy.mean, lazy.band()[0])
    assert np.mean((mean - truth) ** 2) < 1.3 * error(whole, truth)
    bends = abs(np.diff(mean, 2))
    seams = np.add.outer([4000, 8000], np.arange(-130, 130))
    assert bends[seams].max() < np.delete(bends, seams).max()
    assert np.median((mean - lower) / whole.sd) == pytest.approx(2, abs=0.3)
    assert lazy.sigma == pytest.approx(1, abs=0.03)
    mapped = fp.denoise(np.load(tmp_path / "y.npy", mmap_mode="r"))
    assert y[:8].tobytes() not in (sent := cloudpickle.dumps(mapped.mean))
    assert np.array_equal(cloudpickle.loads(sent).compute(), mean)
    with pytest.raises(fp.InputError, match="lazy fit"):
        lazy.draws()
    with pytest.raises(fp.InputError, match="x does not apply"):
        fp.denoise(da.from_array(y), truth)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(
    ("shape", "options"),
    [((100, 130), {}), ((30, 20, 31), {}), ((3, 9000), {}), ((70, 90, 3), {"channel_axis": 2})],
)
def test_tiles_add_up_to_the_data(shape, options):
    y = np.indices(shape).sum(axis=0) + 1e-3 * white(shape)
    mean = fp.denoise(da.from_array(y), sigma=np.full(shape, 1e-3), **options).mean
    assert mean.npartitions > 1
    assert np.allclose(mean, y, rtol=0, atol=0.02)


@pytest.mark.usefixtures("small_tiles")
def test_tiles_share_what_their_sample_shows(monkeypatch):
    truth = 6.0 * (np.arange(12_000) % 700 < 9)
    y = da.from_array(truth + smoothed(truth.size, np.ones(4)))
    lazy = fp.denoise(y)
    assert "correlated" in lazy.notes[0]
    assert lazy.sigma == pytest.approx(1, abs=0.1)
    shared = lazy.mean.compute()
    assert np.mean((shared - truth) ** 2) < 1.2 * error(fp.denoise(y.compute()), truth)
    pooled = tiles.Sample.pooled
    monkeypatch.setattr(tiles.Sample, "pooled", lambda own: pooled(own)._replace(counts={}))
    assert not np.allclose(fp.denoise(y).mean.compute(), shared)


def test_the_signals_of_a_batch_go_through_each_basis_together(monkeypatch):
    stacks, shrink = [], shrinkage.shrink
    monkeypatch.setattr(
        shrinkage, "shrink", lambda *own: (stacks.append(len(own[0])), shrink(*own))
    )
    batch = fp.denoise(NOISY[:6], sigma=1, axis=1)
    assert set(stacks) == {6}
    assert np.allclose(batch.mean[4], fp.denoise(NOISY[4], sigma=1).mean)


def test_a_volume_gains_from_its_spacing():
    truth = cells((12, 48, 48), 5, 4)
    y = truth + white(truth.shape)
    told, wrong = (fp.denoise(y, sigma=1, spacing=own) for own in [(4, 1, 1), (1, 4, 4)])
    assert error(told, truth) < 0.9 * error(wrong, truth)


@pytest.mark.usefixtures("small_tiles")
def test_tiles_follow_noise_that_varies():
    sd = np.geomspace(0.3, 3, 12_000)
    fit = fp.denoise(da.from_array(signal("HeaviSine", sd.size, 5) + sd * white(sd.size)))
    assert np.median(abs(np.log(fit.sigma.compute() / sd))) < 0.1


@pytest.fixture
def run(tmp_path, monkeypatch):
    def command(words):
        monkeypatch.setattr("sys.argv", ["fastpost", "denoise", *words.split()])
        main()

    monkeypatch.chdir(tmp_path)
    return command


def test_the_command_takes_pages_and_colours(run):
    volume = (VOLUME + white(VOLUME.shape))[:6].astype(np.float32)
    for page in volume:
        tifffile.imwrite("pages.tif", page, append=True)
    run("pages.tif --spacing 3,1,1 -o fit.tif -o fit.csv --plot fit.png")
    mean = fp.denoise(volume, spacing=(3, 1, 1)).mean
    assert np.allclose(tifffile.imread("fit.tif"), mean, atol=1e-5)
    assert np.allclose(pd.read_csv("fit.csv").query("plane == 2 and row == 5")["mean"], mean[2, 5])

    photo = np.clip(15 * (COLOURS + white(COLOURS.shape)), 0, 255).astype(np.uint8)
    Image.fromarray(photo).save("photo.png")
    run("photo.png -o fit.tif --plot fit.png")
    assert np.allclose(tifffile.imread("fit.tif"), fp.denoise(photo, channel_axis=-1).mean)


def test_the_command_takes_a_table_of_spectra_and_asks_about_three_planes(run, capsys):
    x = np.linspace(400, 700, 300)
    pd.DataFrame(NOISY[:20].T, pd.Index(x, name="nm")).add_prefix("s").to_csv("table.csv")
    run("table.csv --channels -o fit.csv --plot fit.png")
    seventh = pd.read_csv("fit.csv").query("channel == 7")
    assert np.allclose(seventh["x"], x)
    assert np.allclose(seventh["mean"], fp.denoise(NOISY[:20].T, x, channel_axis=1).mean[:, 7])
    pd.read_csv("table.csv").iloc[:, ::-1].to_csv("turned.csv", index=False)
    with pytest.raises(SystemExit):
        run("turned.csv --channels")
    assert "'nm' may be the axis" in capsys.readouterr().err
    np.save("three.npy", COLOURS)
    with pytest.raises(SystemExit):
        run("three.npy")
    assert "pass --channels if those are colours" in capsys.readouterr().err


@pytest.mark.usefixtures("small_tiles")
def test_the_command_streams_a_large_array_to_hdf5(run):
    with h5py.File("large.h5", "w") as file:
        file["y"] = signal("Doppler", 9000, 5) + white(9000)
        sent = cloudpickle.dumps(fp.denoise(file["y"]).sd)
    expected = cloudpickle.loads(sent).compute()
    run("large.h5 -o fit.h5 --json")
    with h5py.File("fit.h5") as file:
        assert np.array_equal(file["sd"], expected)
        assert file["x"][-1] == 8999
