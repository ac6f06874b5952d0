import numpy as np
import pytest
import pywt

import fastpost as fp
from fastpost.bases import Cosine, Sine, Trigonometric, Wavelet

ORTHOGONAL = [name for name in pywt.wavelist(kind="discrete") if pywt.Wavelet(name).orthogonal]


def check_orthonormal(basis, points):
    values = np.random.default_rng(points).normal(size=(3, points))
    coefficients = basis.analyse(values)
    np.testing.assert_allclose(coefficients @ coefficients.T, values @ values.T / points, atol=1e-8)
    np.testing.assert_allclose(basis.synthesise(coefficients), values, atol=1e-8)


def test_every_orthogonal_wavelet_is_orthonormal():
    for name in ORTHOGONAL:
        check_orthonormal(Wavelet(name), 256)


@pytest.mark.parametrize("basis", [Sine(), Cosine(), Trigonometric()], ids=repr)
@pytest.mark.parametrize("points", [1, 2, 15, 64])
def test_fourier_bases_are_orthonormal(basis, points):
    check_orthonormal(basis, points)


@pytest.mark.parametrize(
    ("basis", "third"),
    [
        (Sine(), lambda t: np.sin(3 * np.pi * t)),
        (Cosine(), lambda t: np.cos(2.5 * np.pi * t)),
        (Trigonometric(), lambda t: np.cos(2 * np.pi * t)),
    ],
)
def test_functions_match_their_formulas(basis, third):
    expected = np.sqrt(2) * third(basis.grid(31))
    np.testing.assert_allclose(basis.synthesise([0, 0, 1], 31), expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Level value")
def test_wavelets_run_in_pywavelets_order():
    values = np.random.default_rng(0).normal(size=64)
    theirs = np.concatenate(pywt.wavedec(values, "db3", "periodization", level=6))
    np.testing.assert_allclose(Wavelet("db3").analyse(values), theirs / 8)


def test_unfit_wavelets_and_lengths_are_refused():
    with pytest.raises(fp.InputError, match="orthogonal"):
        Wavelet("bior2.2")
    with pytest.raises(fp.InputError, match="power of two"):
        Wavelet().analyse(np.ones(12))


@pytest.mark.parametrize(
    ("decay", "expected"),
    [
        (fp.Polynomial(1, tau=2), 2 * np.arange(1.0, 6) ** -1.5),
        (fp.LogPower(1.5), np.exp(-(np.log(np.arange(1, 6)) ** 1.5))),
        (fp.Geometric(0.5, tau=3), [3, 3, 1.5, 1.5, 0.75]),
        (fp.LevelPower(2), [1, 1, 0.5, 0.5, 1 / 16]),
    ],
)
def test_named_decays(decay, expected):
    np.testing.assert_allclose(fp.SeriesPrior(fp.Cauchy(), decay).scales_for(5), expected)
