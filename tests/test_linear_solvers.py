"""The solvers' parts, each against a plain formula or an exact answer."""

import numpy as np
import pytest
from scipy import fft, linalg, optimize, stats

import fastpost as fp
from fastpost import student
from fastpost.models.deconvolution import dense, positivity, tiles
from fastpost.models.deconvolution.components import Components
from fastpost.models.deconvolution.galerkin import Galerkin
from fastpost.models.deconvolution.maps import BlurMap, laplacian
from fastpost.models.deconvolution.splitting import DECAY
from fastpost.models.deconvolution.variances import VAGUENESS, Usage
from tests.test_deconvolve import LOPSIDED, bell, blurred, noise, wave


def whole(upper):
    return np.triu(upper) + np.triu(upper, 1).T


def written_out(parts):
    """Each component's covariance, from its definition."""
    index = np.arange(parts.size)
    lags = abs(index[:, None] - index)
    for family in parts.families:
        for start in family.starts:
            inside = (index >= start) & (index < start + family.window.size)
            window = inside * family.window.take(index - start, mode="clip")
            for profile in family.profiles:
                matrix = np.outer(window, window) * profile.take(lags, mode="clip")
                yield matrix.cumsum(0).cumsum(1) if family.kind == "edge" else matrix


@pytest.mark.parametrize("size", [1, 2, 9, 70])
def test_components_are_what_their_definitions_say(size):
    parts, rng = Components(size, "any"), np.random.default_rng(size)
    each = np.array(list(written_out(parts)))
    variances, vector, other = rng.random(len(each)), rng.normal(size=size), noise((size, size))
    np.testing.assert_allclose(whole(parts.covariance(variances)), np.tensordot(variances, each, 1))
    np.testing.assert_allclose(parts.energies(vector), each @ vector @ vector, atol=1e-9)
    expected = np.tensordot(each, whole(other))
    np.testing.assert_allclose(parts.traces(np.triu(other)), expected, atol=1e-9)


@pytest.mark.parametrize("size", [5, 97, 300])
def test_the_inverse_is_numpys(size):
    matrix = noise((size, size)) @ noise((size, size)).T + np.eye(size)
    found = whole(dense.inverse(dense.cholesky(np.triu(matrix))))
    np.testing.assert_allclose(found, np.linalg.inv(matrix), atol=1e-9)


@pytest.mark.parametrize("rows", [25, 90])
def test_given_its_variances_the_posterior_is_the_normal_one(rows):
    matrix = 20 * np.exp(-(np.subtract.outer(np.linspace(0, 60, rows), range(60)) ** 2) / 18)
    data = matrix @ wave(np.arange(60) / 60) + noise(rows)
    galerkin = Galerkin(matrix, data, None)
    fitted = galerkin.fit()
    mean, root = galerkin.posterior(fitted, 2)

    variances, matrix, data = fitted.learnt.variances + fitted.undetected, matrix / 2, data / 2
    prior = whole(galerkin.components.covariance(variances)) + galerkin.trend
    prior = prior @ np.linalg.inv(np.eye(60) + prior / (VAGUENESS * 60))
    gain = np.linalg.solve(matrix @ prior @ matrix.T + np.eye(rows), matrix @ prior).T
    covariance = prior - gain @ matrix @ prior
    np.testing.assert_allclose(mean, gain @ data, atol=1e-5)
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-3 * covariance.max())


def test_the_evidence_compares_noise_levels_as_the_normal_density_does(monkeypatch):
    monkeypatch.setattr(Usage, "log_prior", lambda usage: 0.0)
    misses = []
    for gain in 3, 30:
        matrix = gain * linalg.convolution_matrix(LOPSIDED, 40, "valid")
        data = matrix @ wave(np.arange(40) / 40) + noise(34)
        galerkin = Galerkin(matrix, data, 1e-3)
        fitted = galerkin.fit(galerkin.fit().learnt)
        prior = whole(galerkin.components.covariance(fitted.learnt.variances)) + galerkin.trend
        covariance = matrix @ prior @ matrix.T + fitted.learnt.factor**2 * np.eye(34)
        misses.append(fitted.log_evidence - stats.multivariate_normal.logpdf(data, cov=covariance))
    assert misses[0] == pytest.approx(misses[1], abs=0.3)


def test_a_projected_draw_is_the_nearest_one_that_is_not_negative(monkeypatch):
    monkeypatch.setattr(positivity, "PAIRS", 3)
    monkeypatch.setattr(student, "scale", lambda rng: 1.0)
    root, mean = np.tril(np.ones((8, 8))) / 3, np.linspace(-1, 1, 8)
    draws = positivity.projected_draws(mean, root, 1e12 * np.eye(8))
    inverse, normals = np.linalg.inv(root), noise((8, 3))
    for draw, z in zip(draws.T, np.hstack([normals, -normals]).T, strict=True):
        nearest = optimize.lsq_linear(inverse, inverse @ mean + z, (0, np.inf), "bvls").x
        np.testing.assert_allclose(draw, nearest, atol=1e-8)
    assert (draws == 0).any(axis=0).all()


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("size", [50, 1500])
def test_tiles_share_out_the_function_and_reproduce_its_blur(periodic, size):
    kernel = np.exp(-abs(np.arange(-30, 400)) / 20)
    blur = BlurMap.of(kernel, (25,), (size,), periodic)
    f, weights = noise(blur.domain).cumsum(), np.zeros(blur.domain)
    for tile in tiles.tiles_of(blur, 10 * noise(size)):
        matrix, outside = tiles.problem_of(tile, blur, f)
        np.testing.assert_allclose(matrix @ f[tile.columns] + outside, blur.apply(f)[tile.rows])
        np.add.at(weights, tile.columns, tile.weights)
    np.testing.assert_allclose(weights[blur.shown], 1)


def test_a_banded_matrix_is_tiled_whatever_the_order_of_its_rows():
    index = np.arange(1200)
    matrix = np.exp(-(((index[:, None] - index) / np.linspace(2, 5, 1200)[:, None]) ** 2) / 2)
    matrix, truth = matrix[np.random.default_rng(0).permutation(1200)[:1100]], noise(1200).cumsum()
    fit = fp.invert(matrix @ truth + 3 * noise(1100, 1), matrix)
    assert len(fit.curves.model.errors[0].pieces) == 4
    assert 0.8 < np.std((fit.mean - truth) / fit.sd) < 1.3


def test_a_long_signals_differences_keep_its_shape():
    truth = np.floor(np.arange(900) / 130) % 3
    fit = fp.deconvolve(np.diff(truth, prepend=0) + 0.01 * noise(900), [1, -1], origin=0)
    assert np.std(fit.mean - truth) < 0.01 * 900**0.5 / 2  # Half the drift of the summed noise.


@pytest.mark.parametrize("seed", range(3))
def test_a_band_pass_kernel_leaves_no_wandering_baseline(seed):
    lags, truth = np.arange(-30, 31) / 3, noise(400, seed) * (noise(400, 7) > 2)
    ricker = (1 - lags**2) * np.exp(-(lags**2) / 2)
    fit = fp.deconvolve(np.convolve(truth, ricker, "same") + 0.05 * noise(400, seed + 3), ricker)
    assert np.std(fit.mean - truth) < truth.std()


def test_the_band_of_a_blurred_random_walk_allows_for_its_erased_tail():
    scores = []
    for seed in range(6):
        walk = noise(340, seed).cumsum()
        fit = fp.deconvolve(np.convolve(walk, bell(3), "same")[20:-20] + noise(300, 9), bell(3))
        scores.append((fit.mean - walk[20:-20]) / fit.sd)
    assert 0.85 < np.std(scores) < 1.2


def test_tiles_give_what_the_whole_does(monkeypatch):
    truth, clean = blurred(lambda t: np.sin(90 * t) + np.floor(7 * t) % 2, 900, bell(2))
    y = clean + 0.02 * noise(900)
    tiled = fp.deconvolve(y, bell(2))
    monkeypatch.setattr(tiles, "TILE_ROWS", 900)
    single = fp.deconvolve(y, bell(2))
    assert len(tiled.curves.model.errors[0].pieces) == 3
    assert np.mean((tiled.mean - single.mean) ** 2 / tiled.sd**2) < 1
    assert np.mean((tiled.mean - truth) ** 2 / tiled.sd**2) < 1.5
    totals = [np.std(fit.draws(400).sum(axis=1)) for fit in (tiled, single)]
    np.testing.assert_allclose(totals, 0.02 * 900**0.5, rtol=0.25)


def test_the_default_agrees_with_a_long_exact_run():
    _, clean = blurred(lambda t: np.sin(7 * t) + t * t, 64)
    y = clean + 0.05 * noise(64)
    quick, exact = (
        fp.deconvolve(y, LOPSIDED, sigma=0.05, prior=prior, draws=1000, threads=1)
        for prior in (None, fp.Student(3))
    )
    assert exact.run.summary().converged
    assert np.sqrt(np.mean(((quick.mean - exact.mean) / exact.sd) ** 2)) < 0.8
    assert quick.interval(np.sum) == pytest.approx(exact.interval(np.sum), abs=0.25)


def test_an_images_band_is_near_the_exact_one_under_its_power_law():
    shape, kernel = (96, 96), np.outer(bell(1), bell(1))
    law = (laplacian(shape) + 96.0**-2) ** (-(DECAY + 2) / 2)
    truth = fft.irfft2(np.sqrt(law) * fft.rfft2(noise(shape)))
    blur = BlurMap.of(kernel, (4, 4), shape, True)
    y = blur.apply(truth) + 0.05 * noise(shape, 1)
    errors = 1 / (1 / law + abs(blur.transfer) ** 2 / 0.05**2)
    exact_mean = fft.irfft2(errors * blur.transfer.conj() * fft.rfft2(y) / 0.05**2)
    exact_sd = np.sqrt(fft.irfft2(errors)[0, 0])

    fit = fp.deconvolve(y, kernel, boundary="periodic", sigma=0.05)
    assert np.median(fit.sd) == pytest.approx(exact_sd, rel=0.2)
    assert np.std(fit.mean - exact_mean) < 0.5 * exact_sd
    draws = fit.draws(200)
    assert np.mean(draws.std(axis=0) / fit.sd) == pytest.approx(1, abs=0.1)
    assert np.std(draws.sum(axis=(1, 2))) == pytest.approx(0.05 * 96, rel=0.4)
