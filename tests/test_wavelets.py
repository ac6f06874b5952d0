"""The one wavelet transform, against PyWavelets and against its own matrix."""

import numpy as np
import pytest
import pywt

from fastpost.wavelets import Pyramid
from fastpost.windows import window_means, window_sums
from tests.signals import white

GRIDS = [((2,), (1,)), ((48,), (4,)), ((8, 12), (3, 2)), ((4, 6, 8), (1, 0, 3))]


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize("shape", [(2048,), (16, 24), (8, 4, 12)])
@pytest.mark.parametrize("wavelet", ["haar", "db2", "sym5"])
def test_each_band_is_that_of_pywavelets(shape, wavelet):
    pyramid, values = Pyramid(shape, (2,) * len(shape)), white(shape)
    smooth, *levels = pywt.wavedecn(values, wavelet, "periodization", 2)
    (ours,) = pyramid.basis(wavelet).analyse(values.copy())
    for band in pyramid.bands:
        key = "".join("ad"[detail] for detail in band.details)
        theirs = levels[1 - band.level].get(key, smooth)
        np.testing.assert_allclose(ours[band.span].reshape(band.shape), theirs, atol=1e-12)


@pytest.mark.parametrize(("shape", "depths"), GRIDS)
@pytest.mark.parametrize("wavelet", ["haar", "sym10"])
def test_a_shifted_basis_is_orthonormal_and_is_the_unshifted_one_moved(shape, depths, wavelet):
    pyramid, shift = Pyramid(shape, depths), tuple(2**depth - 1 for depth in depths)
    basis, identity = pyramid.basis(wavelet, [shift]), np.eye(pyramid.size)
    atoms = basis.synthesise(identity.copy())
    unshifted = pyramid.basis(wavelet).synthesise(identity.copy())
    moved = np.roll(unshifted, shift, range(-len(shape), 0))
    for band in pyramid.bands:
        ours, theirs = (np.tensordot(a[band.span], a[band.span], (0, 0)) for a in (atoms, moved))
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    np.testing.assert_allclose(basis.analyse(atoms.copy()), identity, atol=1e-9)
    variances = white(pyramid.size) ** 2
    exact = np.tensordot(variances, atoms**2, 1)
    np.testing.assert_allclose(basis.variance_of_samples(variances), exact, atol=1e-12)


def test_window_sums_are_the_sums_that_they_stand_for():
    values = white((5, 7))
    down, across = (np.exp(-abs(np.arange(n)[:, None] - np.arange(n)) / 2) for n in values.shape)
    np.testing.assert_allclose(window_sums(values, 2.0), down @ values @ across)
    np.testing.assert_allclose(window_sums(values, 2.0, range(1)), down @ values)
    np.testing.assert_allclose(window_means(np.full(9000, 3.0), np.arange(9000) < 2, 1.0), 3)
