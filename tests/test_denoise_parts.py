"""The denoiser's bases, posteriors and noise estimates, against independent truths."""

import numpy as np
import pytest
import pywt
from scipy import linalg, stats

from fastpost import student
from fastpost.kernels.denoising import autoregression, splines
from fastpost.kernels.denoising.lanes import LANES
from fastpost.models.denoising import prior
from fastpost.models.denoising.bases import Cosines, Wavelets, shifts_of
from fastpost.noise.estimate import estimate_noise, white_sd
from fastpost.noise.frames import frames_of
from fastpost.noise.model import FREQUENCIES
from fastpost.tasks.denoise.grid import Grid
from fastpost.windows import window_sums
from tests.signals import autoregressive, signal, smoothed, white


def analysed(bases, signals):
    out = np.empty((len(signals), bases.bands.size, LANES), np.float32)
    bases.analyse(signals, out, np.empty((2, *out.shape[1:])))
    return out


@pytest.mark.parametrize(
    ("shape", "name", "spacing"),
    [((50,), "sym4", None), ((9, 7), "db2", None), ((5, 9, 8), "haar", (4, 1, 1))],
)
def test_each_lane_holds_a_shift_of_the_wavelets(shape, name, spacing):
    bases = Wavelets.around(shape, name, 1, spacing)
    signals = white((2, *bases.padded))
    lanes, basis = analysed(bases, signals), bases.pyramid.basis(name, shifts_of(1, len(shape)))
    expected = basis.analyse(np.array([signals[1]] * LANES))
    assert np.allclose(lanes[1].T, expected, atol=1e-5)
    bases.synthesise(lanes, np.empty_like(lanes))
    assert np.allclose(lanes, signals.reshape(2, -1, 1), atol=1e-5)


def test_a_widely_spaced_axis_is_halved_later():
    finest = Wavelets.around((16, 64, 64), "haar", spacing=(4, 1, 1)).pyramid.bands[1:]
    assert min(band.level for band in finest if band.details[0]) == 2


def test_every_shift_of_the_cosines_is_orthonormal():
    bases = Cosines((70,), 32)
    lanes = analysed(bases, np.eye(*bases.padded))
    for matrix in lanes.T:
        assert np.allclose(matrix @ matrix.T, np.eye(len(matrix)), atol=1e-6)
    identity = bases.cropped(np.eye(*bases.padded))
    assert np.allclose(bases.synthesised(lanes), LANES * identity, atol=1e-5)


def test_window_sums_are_exponentially_weighted():
    image = white((5, 7))
    down, across = (np.exp(-abs(np.arange(n)[:, None] - np.arange(n)) / 2) for n in image.shape)
    assert np.allclose(window_sums(image, 2), down @ image @ across)


@pytest.mark.parametrize("datum", [0.5, -2.5, 9.0])
def test_a_coefficients_posterior_matches_importance_sampling(datum):
    rung, rng = 40, np.random.default_rng(0)
    ratios = rng.gamma(prior.SPIKE_SHAPE, size=10**6) / rng.gamma(prior.TAIL_SHAPE, size=10**6)
    samples = rng.normal(0, np.sqrt(ratios * np.exp(prior.LOG_SQUARED_SCALES[rung])))
    weights = np.exp(-((samples - datum) ** 2) / 2)
    mean = np.average(samples, weights=weights)
    expected = mean, np.average((samples - mean) ** 2, weights=weights), weights.mean()
    lack, variance, log = prior.horseshoes().table[rung, abs(prior.ENERGIES - datum**2).argmin()]
    assert (datum * (1 - lack), variance, np.exp(log)) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("order", [1, 2])
def test_a_spline_is_the_penalised_least_squares_fit(order):
    rng, size, stiffness = np.random.default_rng(order), 150, 30.0
    steps, y = np.append(rng.uniform(0.3, 2, size - 1), 1), white(size)
    weights = rng.uniform(0.5, 2, size) * (rng.random(size) > 0.3)
    diagonal = np.where(np.arange(4) < order, 1e-9, splines.CERTAIN)
    lanes = np.outer([*np.eye(4)[order - 1], *diagonal, stiffness], np.ones(LANES))
    mean, variance, _ = splines.predict(y, weights, steps, lanes, np.eye(LANES)[0])

    # A node's kick changes the value, or the slope, over the next step.
    rows = np.diff(np.eye(size), axis=0)
    rows = rows if order == 1 else np.diff(rows / steps[:-1, None], axis=0)
    covariance = linalg.inv(np.diag(weights) + stiffness * (rows.T / steps[order - 1 : -1]) @ rows)
    assert np.allclose(mean, covariance @ (weights * y), atol=1e-5)
    assert np.allclose(variance, covariance.diagonal(), rtol=1e-4)


def test_burgs_fit_finds_the_memory():
    taps = np.empty(3)
    power = autoregression.burg(autoregressive(20_000, 0.7), taps)
    assert [power, *taps] == pytest.approx([0.51, 1, -0.7, 0], abs=0.02)


def test_an_autoregression_fills_gaps_as_its_covariance_says():
    series, places = autoregressive(30, 0.7), np.array([0, 4, 5, 6, 20, 29])
    covariance, known = linalg.toeplitz(0.7 ** np.arange(30)), np.delete(np.arange(30), places)
    gains = linalg.solve(covariance[np.ix_(known, known)], covariance[np.ix_(known, places)])
    expected = series[known] @ gains, 1 - np.sum(gains * covariance[np.ix_(known, places)], axis=0)
    products, found, none = np.array([[1, 1.49], [-0.7, -0.7]]), np.empty(6), np.zeros(6)
    autoregression.interpolate(series, places, none, none, products, found)
    assert np.allclose([series[places], 0.51 * found], expected)


def test_students_integrals_are_scipys():
    law = stats.t(student.DF, scale=np.sqrt(1 - 2 / student.DF))
    assert student.reach(0.9) == pytest.approx(law.ppf(0.95))
    first, second = (law.expect(lambda t, k=k: (t - 0.8) ** k, lb=0.8) for k in (1, 2))
    assert student.moments_above_zero(np.array(-0.8)) == pytest.approx((first, second - first**2))


def test_positions_go_to_cells():
    assert Grid.of(np.array([0.3, 0.1, 0.1, 0.2, 0.6, 0.4])).cells.tolist() == [2, 0, 0, 1, 5, 3]
    assert np.array_equal(Grid.of(np.geomspace(1, 50, 500)).cells, np.arange(500))
    assert Grid.of(np.append(white(300), 1e12)).cells.max() < 1500


def test_white_noise_stays_white_in_frames_of_scattered_points():
    places = np.sort(np.random.default_rng(0).uniform(0, 1e3, 2**17))
    contrasts = frames_of(white(places.size, 1) + places, places, np.arange(places.size)).contrasts
    assert np.allclose(np.cov(contrasts.T), np.eye(30), atol=0.2)


@pytest.mark.parametrize(
    ("name", "points"),
    [("Blocks", 256), ("Bumps", 512), ("Doppler", 256), ("HiSine", 1024), ("LinChirp", 1024)],
)
def test_a_busy_signal_does_not_pass_for_noise(name, points):
    for seed in range(4):
        noise = estimate_noise(signal(name, points, 6) + white(points, seed))
        assert noise.spectra is None
        assert np.median(noise.sd) == pytest.approx(1, abs=0.25)


def test_a_random_walk_does_not_pass_for_noise():
    noise = estimate_noise(0.5 * white(2000, 1).cumsum() + white(2000))
    assert noise.spectra is None
    assert noise.sd == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("memory", [-0.5, 0.4, 0.8])
def test_the_spectrum_of_autoregressive_noise_is_found(memory):
    y = signal("Doppler", 8192, 7) + 3 * autoregressive(8192, memory)
    noise, frequencies = estimate_noise(y, kind="correlated"), np.array([0.05, 0.1, 0.3])
    expected = (1 - memory**2) / (1 + memory**2 - 2 * memory * np.cos(2 * np.pi * frequencies))
    assert noise.sd[0] ** 2 * noise.spectrum(frequencies) == pytest.approx(9 * expected, rel=0.25)


def test_interpolated_noise_is_found_unasked():
    noise = np.interp(np.arange(4000) / 4, np.arange(1001), white(1001))
    assert estimate_noise(noise).sd == pytest.approx(noise.std(), rel=0.3)
    assert estimate_noise(smoothed(4000, np.ones(5)), kind="white").spectra is None


def test_band_powers_are_the_variances_of_the_coefficients():
    spectra, noise = (
        0.75 / (1.25 - np.cos(2 * np.pi * FREQUENCIES[None])),
        autoregressive(2**17, 0.5),
    )
    _, *details = pywt.wavedec(noise, "sym4", "periodization", level=4)
    powers = Wavelets.around(noise.shape, "sym4").band_powers(spectra)[-4:]
    assert powers == pytest.approx([level.var() for level in details], rel=0.05)


def test_the_noise_level_of_images_and_gappy_signals():
    image = pywt.data.ascent()[:200, :300] + 8 * white((200, 300))
    assert estimate_noise(image).sd == pytest.approx(8, rel=0.06)
    image[white(image.shape, 1) > 1] = np.nan
    assert white_sd(image) == pytest.approx(8, rel=0.1)
    assert white_sd(np.linspace(0, 1, 100)) == 0


def test_texture_is_told_from_noise_that_varies_across_an_image():
    assert np.allclose(estimate_noise(pywt.data.camera() + 5 * white((512, 512))).sd, 5, rtol=0.05)
    sd = np.broadcast_to(np.linspace(8, 30, 256), (256, 256))
    found = estimate_noise(pywt.data.camera()[::2, ::2] + sd * white(sd.shape)).sd
    assert np.median(abs(np.log(found / sd))) < 0.1
