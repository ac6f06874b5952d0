"""The denoiser's transforms, posteriors and noise estimates, against independent truths."""

import numpy as np
import pytest
import pywt

from fastpost.kernels.denoising import shrinkage
from fastpost.models.denoising import prior
from fastpost.models.denoising.shifted import Padding, ShiftedBases
from fastpost.models.denoising.windows import window_sums
from fastpost.noise import colour
from fastpost.noise.level import estimate_noise, noise_level
from fastpost.tasks.denoise.grid import cells_of
from tests.signals import autoregressive, signal, white


def test_the_unshifted_transform_is_that_of_pywavelets():
    padding, values = Padding((4096,), (1, 4096), (0, 3)), white(4096)
    levels = ShiftedBases(padding, "sym4", [0]).analyse(values[None])
    _, *details = pywt.wavedec(values, "sym4", "periodization", level=3)
    for bands, expected in zip(levels, reversed(details), strict=True):
        assert np.allclose(bands[1, 0, 0], expected)


@pytest.mark.parametrize("shape", [(3,), (1500,), (9, 70)])
@pytest.mark.parametrize("wavelet", ["haar", "sym10"])
def test_every_shift_is_inverted(shape, wavelet):
    padding, values = Padding.around(shape), white(shape)
    bases = ShiftedBases(padding, wavelet, range(8))
    assert np.allclose(
        padding.crop(bases.synthesise(bases.analyse(padding.mirror(values)))), values
    )


@pytest.mark.parametrize("shape", [(21,), (3, 9)])
def test_the_variance_of_samples_sums_the_squared_wavelets(shape):
    padding = Padding.around(shape)
    bases = ShiftedBases(padding, "sym4", [3])
    variances = [abs(bands) for bands in bases.analyse(white(padding.padded))]
    expected = np.zeros(padding.padded)
    for level, bands in enumerate(variances):
        for where in np.ndindex(bands.shape):
            impulse = [np.zeros(other.shape) for other in variances]
            impulse[level][where] = 1
            expected += bands[where] * bases.synthesise(impulse)[0] ** 2
    assert np.allclose(bases.variance_of_samples(variances), expected)


def test_window_sums_are_exponentially_weighted():
    image = white((5, 7))
    down, across = (np.exp(-abs(np.arange(n)[:, None] - np.arange(n)) / 2) for n in image.shape)
    assert np.allclose(window_sums(image, 2, axes=2), down @ image @ across)


@pytest.mark.parametrize("cell", [3, 40, 130])
def test_a_posterior_and_its_draws_match_importance_sampling(cell):
    law = np.zeros((1, prior.VARIANCES.size))
    law[0, [0, 5, 10]] = 0.9, 0.07, 0.03
    rng, datum = np.random.default_rng(0), np.sqrt(prior.ENERGIES[cell])
    samples = rng.normal(0, np.sqrt(rng.choice(prior.VARIANCES, 10**6, p=law[0])))
    weights = np.exp(-((samples - datum) ** 2) / 2)
    mean = np.average(samples, weights=weights)
    variance = np.average((samples - mean) ** 2, weights=weights)

    gain, tabulated, log_evidence = prior.posterior_table(law)[:, cell]
    expected = mean, variance, weights.mean()
    assert (gain * datum, tabulated, np.exp(log_evidence)) == pytest.approx(expected, rel=0.06)

    draws, row = rng.standard_normal((10**5, 1)), np.float32([[datum, 1, gain, tabulated]])
    mixture = law, prior.LIKELIHOODS, prior.GAINS
    shrinkage.deviate(np.int32([cell]), row, *mixture, 0.3, rng.random(draws.shape), draws)
    assert abs(draws.mean()) < 4 * np.sqrt(variance / draws.size)
    assert draws.var() == pytest.approx(variance, rel=0.06)


def test_positions_go_to_cells():
    assert cells_of(np.array([0.3, 0.1, 0.1, 0.2, 0.6, 0.4]))[0].tolist() == [2, 0, 0, 1, 5, 3]
    assert np.array_equal(cells_of(np.geomspace(1, 50, 500))[0], np.arange(500))
    assert cells_of(np.append(white(300), 1e12))[0].max() < 1500


@pytest.mark.parametrize(
    ("name", "points"),
    [("Blocks", 256), ("Bumps", 512), ("Doppler", 256), ("HiSine", 1024), ("LinChirp", 1024)],
)
def test_a_busy_signal_does_not_pass_for_noise(name, points):
    for seed in range(4):
        noise = estimate_noise(signal(name, points, 6) + white(points, seed))
        assert noise.white
        assert noise.constant
        assert noise.sd[0] == pytest.approx(1, abs=0.25)


def test_a_random_walk_does_not_pass_for_noise():
    assert estimate_noise(0.5 * white(2000, 1).cumsum() + white(2000)).white


@pytest.mark.parametrize("memory", [-0.5, 0.4, 0.8])
def test_the_spectrum_of_autoregressive_noise_is_found(memory):
    noise = estimate_noise(signal("Doppler", 8192, 7) + 3 * autoregressive(8192, memory))
    frequencies = np.array([0.02, 0.1, 0.3])
    expected = (1 - memory**2) / (1 + memory**2 - 2 * memory * np.cos(2 * np.pi * frequencies))
    assert noise.sd[0] ** 2 * noise.spectrum(frequencies) == pytest.approx(9 * expected, rel=0.25)


def test_level_variances_are_those_of_the_coefficients():
    powers = 0.75 / (1.25 - np.cos(2 * np.pi * colour.FREQUENCIES))
    _, *details = pywt.wavedec(autoregressive(2**17, 0.5), "sym4", "periodization", level=4)
    measured = [level.var() for level in reversed(details)]
    assert colour.level_variances("sym4", 4, powers) == pytest.approx(measured, rel=0.05)


def test_the_noise_level_of_images_and_gappy_signals():
    image = pywt.data.ascent()[:200, :300] + 8 * white((200, 300))
    assert noise_level(image) == pytest.approx(8, rel=0.05)
    assert estimate_noise(image).constant
    image[white(image.shape, 1) > 1] = np.nan
    assert noise_level(image) == pytest.approx(8, rel=0.1)
    assert noise_level(np.linspace(0, 1, 100)) == 0


def test_noise_that_varies_across_an_image_is_found():
    sd = np.broadcast_to(np.linspace(8, 30, 256), (256, 256))
    found = estimate_noise(pywt.data.camera()[::2, ::2] + sd * white(sd.shape)).sd
    assert np.median(abs(np.log(found / sd))) < 0.08
