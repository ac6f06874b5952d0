"""Images at the ends of the range: points, no noise, no texture, and samples of a few pixels."""

import numpy as np
import pytest
import pywt
from scipy import ndimage, sparse

import fastpost as fp
from tests.test_deconvolve import bell, coverage, error, noise

PSF = np.outer(bell(1.5), bell(1.5))
PHOTOGRAPH = pywt.data.camera()[100:228:2, 200:328:2] * 1.0


def test_bright_points_are_resolved_and_keep_their_light():
    rng, truth = np.random.default_rng(0), np.full((64, 64), 5.0)
    truth[tuple(rng.integers(6, 58, (2, 10)))] += np.geomspace(100, 30_000, 10)
    y = rng.poisson(ndimage.convolve(truth, PSF))
    fit = fp.deconvolve(y, PSF, noise="poisson", nonnegative=True)
    assert error(fit, truth) < np.mean((y - truth) ** 2) / 4
    assert fit.mean.sum() == pytest.approx(truth.sum(), rel=0.03)
    assert len(fit.notes) == 1


@pytest.mark.parametrize(("sd", "sigma"), [(0.003, 0.003), (0, None)])
def test_less_noise_is_no_worse(sd, sigma):
    clean = ndimage.convolve(PHOTOGRAPH, PSF)
    fit = fp.deconvolve(clean + sd * noise(clean.shape), PSF, sigma=sigma)
    usual = fp.deconvolve(clean + 0.3 * noise(clean.shape), PSF)
    assert error(fit, PHOTOGRAPH) < error(usual, PHOTOGRAPH)
    assert coverage(fit, PHOTOGRAPH) > 0.9


def test_a_smooth_images_band_is_narrower_than_its_noise():
    truth = np.sin(np.add.outer(np.arange(64) / 11, np.arange(64) / 17))
    fit = fp.deconvolve(ndimage.convolve(truth, PSF) + 0.1 * noise(truth.shape), PSF)
    assert np.median(fit.sd) < 0.1
    assert coverage(fit, truth) > 0.95


def test_the_edges_of_a_sampled_image_are_no_outliers():
    seen = sparse.eye_array(64 * 64, format="csr")[noise(64 * 64) > 0.5]
    fit = fp.invert(seen @ PHOTOGRAPH.ravel() + noise(seen.shape[0], 1), seen, shape=(64, 64))
    assert not fit.outliers.any()
