"""The sampler behind `deconvolve` and `invert`, against exact answers."""

import numpy as np
import pytest
import pywt
from scipy import stats

import fastpost as fp
from fastpost.models.deconvolution import hamiltonian
from fastpost.models.deconvolution import model as linear
from fastpost.models.deconvolution.likelihood import LinearLikelihood
from fastpost.models.deconvolution.maps import BlurMap
from fastpost.models.deconvolution.model import Component, LinearModel
from fastpost.models.deconvolution.prior import BandPrior
from fastpost.models.deconvolution.pyramid import ShiftedBasis, WaveletGrid
from fastpost.models.deconvolution.readout import Readout
from fastpost.models.deconvolution.tails import TailLimits

PYRAMID = WaveletGrid((16,), 2)
BLUR = BlurMap((16,), np.array([0.2, 0.4, 0.25, 0.15]), (1,), (12,))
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
    basis = ShiftedBasis(pyramid, wavelet, (3,) * len(shape), shape)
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
    applies the prior's slab and wall.
    """
    rng = np.random.default_rng(1)
    data, wall, floor = np.zeros(12), np.full(16, 2.0), -1.0
    model = LinearModel(
        LinearLikelihood(BLUR, data, WEIGHTS, wall, floor),
        BandPrior(PYRAMID, CENTRES, 0.4),
        (Component("db2", family, (1,), CENTRES - 2),),
        np.zeros(16),
        Readout((12,)),
        TailLimits(np.sin(np.arange(12.0)), 2, local=True),
    )
    target = model.targets[0]

    def exact_draw():
        while True:
            log_scales = CENTRES + np.cumsum([0.8, 0.4, 0.4] * rng.standard_normal(3))
            log_scales += 0.4 * rng.standard_normal() * np.arange(3)
            coefficients = np.exp(log_scales)[PYRAMID.bands] * SAMPLERS[family](rng)
            depths = wall * np.minimum(target.basis.synthesise(coefficients) - floor, 0)
            if rng.exponential() > (target.slab @ coefficients**2 + depths @ depths) / 2:
                return coefficients, log_scales

    def statistics(coefficients, log_scales, noise):
        sizes = np.log(abs(coefficients)) - log_scales[PYRAMID.bands]
        return *log_scales, *PYRAMID.sums(sizes), coefficients[0], noise @ noise

    moved = []
    for _ in range(replications):
        coefficients, log_scales = exact_draw()
        state = {"coefficients": coefficients[None], "log_scales": log_scales[None]}
        state |= {"noise": np.ones(1), "step": np.full(1, 1.5)}
        data[:] = BLUR.apply(target.basis.synthesise(coefficients))
        data += rng.standard_normal(12) / np.maximum(WEIGHTS, 1)
        for _ in range(moves):
            point, _ = model.move(state, 0, rng, 0, 0)
        noise = WEIGHTS * (data - BLUR.apply(point.values))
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


def test_a_normal_prior_with_unknown_noise_matches_quadrature():
    y, least = np.sin(np.arange(12.0)) + np.arange(12) % 2 / 3, 0.5
    components = (
        Component("haar", fp.Gaussian(), (0,), CENTRES),
        Component("db2", fp.Gaussian(), (3,), CENTRES),
    )
    prior = BandPrior(PYRAMID, CENTRES, 1e-6)
    likelihood = LinearLikelihood(BLUR, y, WEIGHTS)
    model = LinearModel(
        likelihood, prior, components, np.zeros(16), Readout((12,)), least_noise=least
    )
    draws = fp.sample(model, 1000, chains=2, threads=1)["f"][:]

    seen, factors = WEIGHTS > 0, np.linspace(0.1, 12, 400)
    matrix = np.transpose([BLUR.apply(unit) for unit in np.eye(16)])[seen]
    for index, target in enumerate(model.targets):
        atoms = np.transpose([target.basis.synthesise(unit) for unit in np.eye(16)])
        covariance = atoms * np.exp(2 * CENTRES)[PYRAMID.bands] @ atoms.T
        masses, moments = [], []
        for factor in factors:
            marginal = matrix @ covariance @ matrix.T + np.diag((factor / WEIGHTS[seen]) ** 2)
            gain = np.linalg.solve(marginal, matrix @ covariance).T
            mean, variance = gain @ y[seen], np.diag(covariance - gain @ matrix @ covariance)
            bound = np.exp(-seen.sum() * (least / factor) ** 2 / 2)
            masses.append(stats.multivariate_normal.pdf(y[seen], cov=marginal) * bound)
            moments.append([mean, variance + mean**2])
        mean, square = np.average(moments, axis=0, weights=masses)[:, :12]
        sd, own = np.sqrt(square - mean**2), draws[:, index::2].reshape(-1, 12)
        # Four Monte Carlo errors, if a third of the draws are effective.
        tolerance = 4 / np.sqrt(len(own) / 3)
        np.testing.assert_allclose((own.mean(axis=0) - mean) / sd, 0, atol=tolerance)
        np.testing.assert_allclose(own.std(axis=0) / sd, 1, atol=tolerance)
