"""Batches, users' priors, stored runs and refused input."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import fastpost as fp
from fastpost.bases import Wavelet
from tests.signals import error, signal, white

TRUTH = signal("Bumps", 256, 5)
NOISY = TRUTH + white(256)
SLIDES = fp.SeriesPrior(fp.Student(3), fp.LevelPower(1.5))


def test_a_batch_is_its_signals_one_by_one_whoever_computes_it():
    y = np.moveaxis(TRUTH[:100] + white((2, 2, 100)) * [[[1], [3]]], -1, 1)
    batch = fp.denoise(y, axis=1, threads=1)
    alone = fp.denoise(y[1, :, 1])
    assert np.allclose(batch.mean[1, :, 1], alone.mean)
    assert np.allclose(batch.sigma[1, :, 1], alone.sigma)
    assert np.allclose(batch.draws(800).std(axis=0), batch.sd, rtol=0.15)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        others = fp.denoise(y, axis=1, threads=3), fp.denoise(y, axis=1, executor=pool)
    for other in others:
        assert np.array_equal(other.mean, batch.mean)
        assert np.array_equal(other.draws(3), batch.draws(3))


def test_equal_signals_in_a_batch_are_drawn_independently():
    draws = fp.denoise(np.column_stack([NOISY, NOISY])).draws(500)
    assert abs(np.corrcoef(draws[:, 100].T)[0, 1]) < 0.2


def test_threads_do_not_change_a_long_signal():
    y = signal("Doppler", 30_000, 3) + white(30_000)
    assert np.array_equal(fp.denoise(y, threads=1).sd, fp.denoise(y, threads=4).sd)
    batch = y.reshape(6, -1)[:2]
    assert np.array_equal(fp.denoise(batch, threads=1).sd, fp.denoise(batch, threads=2).sd)


def test_one_wavelet_can_be_chosen():
    truth = signal("Blocks", 512, 7)
    haar, smooth = (fp.denoise(truth + white(512), wavelet=name) for name in ("haar", "sym8"))
    assert error(haar, truth) < 0.5 * error(smooth, truth)


def test_a_series_prior_gives_the_sequence_models_posterior():
    basis = Wavelet("sym6")
    fit = fp.denoise(NOISY, sigma=1.5, prior=SLIDES, wavelet="sym6", rho=0.5)
    exact = fp.exact(fp.SequenceModel(basis.analyse(NOISY), 256 / 1.5**2, SLIDES, rho=0.5))
    functions = basis.synthesise(np.eye(256))
    assert np.allclose(fit.mean, exact.mean @ functions)
    assert np.allclose(fit.sd**2, exact.sd**2 @ functions**2)
    assert abs((fit.run.mean("f") - fit.mean) / fit.sd).max() < 0.12


def test_a_series_prior_takes_any_length_and_varying_noise():
    sd, truth = np.linspace(0.1, 1, 300), np.sin(np.arange(300) / 20)
    fit = fp.denoise(truth + sd * white(300), x=-np.arange(300), sigma=sd, prior=SLIDES)
    assert error(fit, truth) < 0.06
    assert fit.sd[:50].mean() < 0.7 * fit.sd[-50:].mean()


def test_a_bare_family_learns_its_scales():
    learnt, fixed = fp.denoise(NOISY, prior=fp.Student(3)), fp.denoise(NOISY, prior=SLIDES)
    assert error(learnt, TRUTH) < 0.7 * error(fixed, TRUTH)


@pytest.mark.parametrize("prior", [None, SLIDES])
def test_a_stored_run_holds_curves_and_resumes(prior, tmp_path):
    fit = fp.denoise(1000 + NOISY, prior=prior, out=tmp_path / "whole.h5", draws=100)
    fp.denoise(1000 + NOISY, prior=prior, out=tmp_path / "cut.h5", draws=30)
    resumed = fp.resume(tmp_path / "cut.h5", draws=100)
    assert np.array_equal(resumed["f"][:], fit.run["f"][:])
    assert abs((resumed.mean("f") - fit.mean) / fit.sd).max() < 0.25


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1.0], {}, "y needs at least two"),
        ([np.nan, np.nan], {"sigma": 1}, "y needs at least a value"),
        ([1, np.inf, 2], {}, r"y\[1\] is infinite"),
        (np.ones((9, 9, 9, 9)), {}, "pass axis"),
        (np.ones((9, 9, 3)), {}, "pass channel_axis=-1 if those are colours"),
        (np.ones((9, 9, 1)), {}, "axis of length 1"),
        (np.ones((9, 9, 9)), {"spacing": (1, 2)}, "spacing must hold 3"),
        (np.ones((9, 9)), {"spacing": (1, 0)}, "spacing must be positive"),
        (np.ones((9, 9)), {"channel_axis": 2}, "channel_axis=2"),
        (np.ones((9, 9)), {"channel_axis": 0, "axis": 1}, "not both"),
        (NOISY, {"channel_axis": 0}, "needs another axis"),
        (NOISY, {"spacing": [1]}, "spacing is for images"),
        (np.ones((9, 9)), {"x": np.arange(9)}, "x does not apply"),
        (NOISY, {"x": [1, 2]}, "x must hold one position"),
        (NOISY, {"axis": 1}, "axis=1"),
        (NOISY, {"axis": "rows"}, "axis must"),
        (NOISY, {"sigma": -1}, "sigma must be positive"),
        (NOISY, {"sigma": np.arange(256)}, r"sigma\[0\] is 0"),
        (NOISY, {"sigma": [1, 2]}, "sigma must be one number"),
        (NOISY, {"sigma": 1e-200}, "sigma must be at least"),
        (NOISY, {"noise": "pink"}, "noise must"),
        (NOISY, {"noise": "poisson"}, "y must be counts"),
        (abs(NOISY), {"noise": "poisson", "sigma": 1}, "sigma does not apply"),
        (NOISY, {"rho": 1.5}, "rho must"),
        (NOISY, {"wavelet": "bior2.2"}, "wavelet must"),
        (NOISY, {"draws": 0}, "draws must"),
        (NOISY, {"executor": 4}, "executor must"),
        (NOISY, {"prior": "cauchy"}, "prior must"),
        (np.ones((9, 9)), {"prior": SLIDES}, "prior applies to one signal"),
        (np.ones(64), {"prior": SLIDES}, "prior needs sigma"),
    ],
)
def test_bad_input_is_named_before_any_file_is_touched(y, options, message, tmp_path):
    with pytest.raises(fp.InputError, match=message):
        fp.denoise(y, out=tmp_path / "run.h5", **options)
    assert not list(tmp_path.iterdir())
