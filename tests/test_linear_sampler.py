"""The sampler for a user's prior in `deconvolve` and `invert`, against exact answers."""

import numpy as np
import pytest
import pywt
from scipy import stats

import fastpost as fp
from fastpost.models.base import ACCEPTANCE
from fastpost.models.deconvolution.maps import BlurMap
from fastpost.models.deconvolution.series import hamiltonian
from fastpost.models.deconvolution.series import model as linear
from fastpost.models.deconvolution.series.likelihood import LinearLikelihood
from fastpost.models.deconvolution.series.model import SeriesModel
from fastpost.models.deconvolution.series.prior import BandPrior
from fastpost.models.deconvolution.series.pyramid import GridBasis, WaveletGrid

PYRAMID = WaveletGrid((16,), 2)
BLUR = BlurMap((16,), np.array([0.2, 0.4, 0.25, 0.15]), (1,), (12,), (0,))
CENTRES = np.array([0.0, -1.0, -2.0])
# Noise that varies, and one missing value.
WEIGHTS = np.linspace(2, 8, 12) * (np.arange(12) != 5)
# Eight statistics for each of four families: a right sampler fails for 0.3% of seeds.
LEVEL = 1e-4
SAMPLERS = {
    fp.Cauchy(): lambda rng: rng.standard_cauchy(16),
    fp.Horseshoe(): lambda rng: rng.standard_cauchy(16) * rng.standard_normal(16),
    fp.Laplace(): lambda rng: rng.laplace(size=16),
    fp.PExponential(0.8): lambda rng: (
        rng.choice((-1, 1), 16) * rng.gamma(1 / 0.8, 0.8, 16) ** (1 / 0.8)
    ),
}


@pytest.mark.parametrize("shape", [(64,), (8,), (16, 32), (4, 8)])
@pytest.mark.parametrize("wavelet", ["haar", "db2", "sym16"])
def test_a_basis_is_orthonormal_and_made_of_that_wavelet(shape, wavelet):
    pyramid = WaveletGrid(shape, 2)
    basis = GridBasis(pyramid, wavelet, shape)
    atoms = np.array([basis.synthesise(unit).ravel() for unit in np.eye(pyramid.size)])
    np.testing.assert_allclose(atoms @ atoms.T, np.eye(pyramid.size), atol=1e-9)
    values = np.random.default_rng(0).standard_normal(shape)
    np.testing.assert_allclose(basis.analyse(values), atoms @ values.ravel(), atol=1e-12)
    theirs = np.zeros(shape)
    theirs.flat[0] = 1
    for axis in range(len(shape)):
        theirs = pywt.idwt(None, np.split(theirs, 2, axis)[0], wavelet, "periodization", axis)
    finest = atoms[-1].reshape(shape)
    np.testing.assert_allclose(abs(np.fft.fftn(finest)), abs(np.fft.fftn(theirs)), atol=1e-9)


def calibration(family, replications=300, moves=4):
    """The least p-value of Geweke's test: moves must keep the joint law of parameters and data.

    Each replication starts from its own exact draw, so they are independent. Rejection sampling
    applies the prior's slab.
    """
    rng = np.random.default_rng(1)
    data, floor = np.zeros(12), -0.5
    likelihood = LinearLikelihood(BLUR, data, WEIGHTS, floor)
    prior, slab = BandPrior(PYRAMID, CENTRES, 0.4), np.array([0.05, 0.1, 0.5])
    model = SeriesModel(likelihood, prior, family, "db2", slab, np.zeros(16))
    target, out = (
        model.target,
        {name: np.empty((moves, 12)) for name in ("f", "fitted", ACCEPTANCE)},
    )

    def exact_draw():
        while True:
            log_scales = CENTRES + np.cumsum([0.8, 0.4, 0.4] * rng.standard_normal(3))
            log_scales += 0.4 * rng.standard_normal() * np.arange(3)
            coefficients = np.exp(log_scales)[PYRAMID.bands] * SAMPLERS[family](rng)
            if rng.exponential() > target.slab @ coefficients**2 / 2:
                return coefficients, log_scales

    def statistics(coefficients, log_scales, noise):
        sizes = np.log(abs(coefficients)) - log_scales[PYRAMID.bands]
        return *log_scales, *PYRAMID.sums(sizes), coefficients[0], noise @ noise

    moved = []
    for _ in range(replications):
        coefficients, log_scales = exact_draw()
        state = {"coefficients": coefficients, "log_scales": log_scales, "step": np.full(1, 1.5)}
        data[:] = BLUR.apply(np.maximum(target.basis.synthesise(coefficients), floor))
        data += rng.standard_normal(12) / np.maximum(WEIGHTS, 1)
        model.advance(state, rng, range(moves), 0, out)
        noise = WEIGHTS * (data - out["fitted"][-1])
        moved.append(statistics(coefficients, log_scales, noise))
    exact = [statistics(*exact_draw(), rng.standard_normal(11)) for _ in range(2 * replications)]
    return stats.ks_2samp(moved, exact).pvalue.min()


@pytest.mark.parametrize("family", SAMPLERS, ids=str)
def test_moves_keep_the_joint_distribution(family):
    assert calibration(family) > LEVEL


def test_calibration_fails_without_the_jacobian_of_the_scales(monkeypatch):
    class Forgetful(hamiltonian.Potential):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.unshared = 0 * self.unshared

    monkeypatch.setattr(linear, "Potential", Forgetful)
    assert calibration(fp.Cauchy(), 200) < LEVEL


def test_calibration_fails_with_the_wrong_mixing_variances(monkeypatch):
    def one_degree_short(family, z, rng):
        return (1 + z * z) / rng.chisquare(1, len(z))

    monkeypatch.setattr(fp.Cauchy, "mixing_variances", one_degree_short)
    assert calibration(fp.Cauchy(), 200) < LEVEL


def test_a_normal_prior_gives_the_normal_posterior():
    y, prior = np.sin(np.arange(12.0)) + np.arange(12) % 2 / 3, BandPrior(PYRAMID, CENTRES, 1e-6)
    likelihood = LinearLikelihood(BLUR, y, WEIGHTS)
    model = SeriesModel(likelihood, prior, fp.Gaussian(), "db2", np.zeros(3), np.zeros(16))
    draws = fp.sample(model, 500, chains=2, threads=1)["f"][:].reshape(-1, 12)

    matrix = WEIGHTS[:, None] * BLUR.written_out
    atoms = np.transpose([model.target.basis.synthesise(unit) for unit in np.eye(16)])
    precision = atoms * np.exp(-2 * CENTRES)[PYRAMID.bands] @ atoms.T + matrix.T @ matrix
    covariance = np.linalg.inv(precision)
    mean, sd = (covariance @ matrix.T @ (WEIGHTS * y))[:12], np.sqrt(covariance.diagonal())[:12]
    # Four Monte Carlo errors, if a third of the draws are effective.
    tolerance = 4 / np.sqrt(len(draws) / 3)
    np.testing.assert_allclose((draws.mean(axis=0) - mean) / sd, 0, atol=tolerance)
    np.testing.assert_allclose(draws.std(axis=0) / sd, 1, atol=tolerance)


@pytest.mark.filterwarnings("ignore:the chains have not converged")
def test_a_rectified_series_fits_the_data_and_holds_its_total():
    k = np.arange(100)
    matrix, truth = stats.norm.pdf(k[:, None] - k, 0, 3), 2 * np.exp(-((k - 70) ** 2) / 8)
    y = matrix @ truth + 0.02 * np.random.default_rng(0).normal(size=100)
    fit = fp.invert(y, matrix, sigma=0.02, nonnegative=True, prior=fp.Student(3), threads=1)
    draws, (lower, upper) = fit.draws(200), fit.interval(np.sum, 0.99)
    assert draws.min() == 0
    assert np.mean(draws[:, :50] == 0) > 0.5
    assert np.mean((y - draws @ matrix.T) ** 2) < 1.2 * 0.02**2
    assert lower < truth.sum() < upper
