"""The papers' bases, operators and estimators on squares and cubes."""

import numpy as np
import pytest
import pywt
from scipy import ndimage

import fastpost as fp
from fastpost.bases import Trigonometric, Wavelet
from fastpost.operators import Blur, Convolution


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("points", [5, 6])
def test_waves_match_their_formula_and_fill_nested_cubes(dimension, points):
    basis, size = Trigonometric(dimension), 5**dimension
    j = basis.frequencies(size)
    places = np.meshgrid(*[basis.grid(points)] * dimension, indexing="ij")
    angles = 2 * np.pi * np.tensordot(j, places, 1)
    waves = np.sqrt(2) * np.cos(angles)
    waves[0], waves[1::2] = 1, np.sqrt(2) * np.sin(angles[1::2])
    np.testing.assert_allclose(basis.synthesise(np.eye(size), points), waves, atol=1e-12)
    np.testing.assert_allclose(basis.analyse(waves), np.eye(size), atol=1e-12)
    assert np.array_equal(basis.frequencies(3**dimension), j[: 3**dimension])
    assert abs(j[: 3**dimension]).max() == 1
    assert basis.synthesise(np.ones(3**dimension + 1)).shape == (5,) * dimension


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize("dimension", [2, 3])
def test_wavelets_are_pywavelets(dimension):
    values = np.random.default_rng(0).normal(size=(2, *[8] * dimension))
    basis = Wavelet("db2", dimension)
    theirs = pywt.ravel_coeffs(pywt.wavedecn(values[1], "db2", "periodization", 3))[0]
    np.testing.assert_allclose(basis.analyse(values)[1], theirs / 8 ** (dimension / 2), atol=1e-12)
    np.testing.assert_allclose(basis.synthesise(basis.analyse(values)), values)


@pytest.mark.parametrize("basis", [Wavelet(dimension=2), Trigonometric(2)], ids=repr)
def test_scales_keep_the_variance_of_each_resolution(basis):
    decay = fp.Geometric(1) if isinstance(basis, Wavelet) else fp.Polynomial(1)
    scales, line = basis.scales(decay, 256), np.exp(decay.log_scales(16))
    for side in 1, 2, 4, 8, 16:
        assert (scales[: side**2] ** 2).sum() == pytest.approx((line[:side] ** 2).sum())
    assert (np.diff(scales) <= 0).all()
    np.testing.assert_allclose(type(basis)().scales(decay, 16), line)


def test_operators_blur_images():
    basis, (image, kernel) = Trigonometric(2), np.random.default_rng(0).normal(size=(2, 31, 31))
    blurred = basis.synthesise(Blur(dimension=2).apply(2 / 31, basis.analyse(image)))
    expected = ndimage.gaussian_filter(image, 2, mode="wrap", truncate=7)
    np.testing.assert_allclose(blurred, expected, atol=1e-7)
    waves = np.fft.fft2(kernel)[*basis.frequencies(31**2).T]
    theta = np.where(np.arange(31**2) % 2, -waves.imag, waves.real)
    blurred = basis.synthesise(Convolution(symmetric=False).apply(theta, basis.analyse(image)))
    expected = sum(kernel[lag] * np.roll(image, lag, (0, 1)) for lag in np.ndindex(31, 31))
    np.testing.assert_allclose(blurred, expected, atol=1e-9)


def test_lepski_on_an_image_chooses_well_among_geometric_levels():
    rng, basis, blur = np.random.default_rng(0), Trigonometric(2), Blur("laplace", 2)
    f = basis.scales(fp.Polynomial(2), 65**2) * rng.standard_normal(65**2)
    y = rng.normal(blur.apply(0.05, f), 1e-4)
    options = {"ill_posedness": 2, "basis": "trigonometric", "dimension": 2, "max_level": 99}
    chosen = fp.lepski(y, blur, 1e-4, 0.05, growth=2**0.5, **options)
    assert chosen.levels.tolist() == [1, 2, 3, 4, 6, 8, 12, 17, 24]
    assert chosen.size == (2 * chosen.level + 1) ** 2
    each = fp.galerkin(y, blur, 0.05, np.arange(3, 66, 2) ** 2)
    error = np.linalg.norm(np.pad(chosen.estimate, (0, f.size - chosen.estimate.size)) - f)
    assert error < 1.6 * np.linalg.norm(each - f, axis=1).min()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Wavelet(dimension=0), "dimension"),
        (lambda: Blur(dimension=1.5), "dimension"),
        (lambda: Trigonometric(2).analyse(np.ones((4, 5))), "2 axes of one length"),
        (lambda: Wavelet(dimension=2).analyse(np.ones(4)), "2 axes of one length"),
        (lambda: Trigonometric(2).synthesise(np.ones(10), 4), "at least 5"),
        (lambda: Wavelet().scales(1.0, 4), "decay must"),
        (lambda: fp.lepski(np.ones(9), Blur(), 0.1, 0.1, ill_posedness=1, growth=0.5), "growth"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(fp.InputError, match=message):
        call()
