"""DensityModel's samplers against importance sampling, calibration and hard counts."""

import functools
import tarfile
from pathlib import Path

import numpy as np
import pytest
import pywt
from scipy import stats

import fastpost as fp
from fastpost.kernels.regression.atoms import Atoms
from fastpost.kernels.regression.scales import Hierarchy
from fastpost.models.regression.sampler import SeriesSampler
from tests.helpers import z_scores

COUNTS = np.array([0, 1, 9, 14, 5, 0, 1, 0])
SCALES = np.array([1, 0.5, 0.3, 0.3, 0.05, 0.05, 0.2, 0.01])
FAMILIES = {
    "cauchy": (fp.Cauchy(), lambda rng, shape: rng.standard_cauchy(shape)),
    "student": (fp.Student(3), lambda rng, shape: rng.standard_t(3, shape)),
    "horseshoe": (
        fp.Horseshoe(),
        lambda rng, shape: rng.normal(0, abs(rng.standard_cauchy(shape))),
    ),
    "laplace": (fp.Laplace(), lambda rng, shape: rng.laplace(size=shape)),
    "gaussian": (fp.Gaussian(), lambda rng, shape: rng.normal(size=shape)),
}


def log_probabilities(coefficients, bins):
    """By PyWavelets alone."""
    padded = np.pad(coefficients, [(0, 0), (0, bins - coefficients.shape[1])])
    levels = np.split(padded, 2 ** np.arange(bins.bit_length() - 1), axis=1)
    curves = pywt.waverec(levels, "db2", "periodization") * np.sqrt(bins)
    curves -= curves.max(axis=1, keepdims=True)
    return curves - np.log(np.exp(curves).sum(axis=1, keepdims=True))


@functools.cache
def true_quartiles(name, rho):
    """Of each coefficient but the constant, by weighting draws from the prior."""
    draws = SCALES * FAMILIES[name][1](np.random.default_rng(0), (300_000, SCALES.size))
    log_weights = rho * log_probabilities(draws, COUNTS.size) @ COUNTS
    weights = np.exp(log_weights - log_weights.max())
    assert weights.sum() ** 2 / (weights**2).sum() > 2000
    kept = weights > 1e-5
    options = {"weights": weights[kept], "method": "inverted_cdf"}
    return np.quantile(draws[kept, 1:], [0.25, 0.75], axis=0, **options)


def largest_error(run, quartiles):
    below = run["f"][:, :, None, 1:] < quartiles
    return z_scores(below, np.array([[0.25], [0.75]])).max()


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(("sampler", "thin"), [("blocked", 1), ("pcn", 20)])
def test_samplers_agree_with_importance_sampling(name, sampler, thin):
    prior = fp.SeriesPrior(FAMILIES[name][0], SCALES)
    run = fp.sample(fp.DensityModel(COUNTS, "db2", prior, 0.5, sampler=sampler), thin=thin)
    assert largest_error(run, true_quartiles(name, 0.5)) < 5


def test_that_comparison_can_fail():
    run = fp.sample(fp.DensityModel(COUNTS, "db2", fp.SeriesPrior(fp.Cauchy(), SCALES), rho=1))
    assert largest_error(run, true_quartiles("cauchy", 0.5)) > 8


def test_simulation_based_calibration():
    rng, prior = np.random.default_rng(1), fp.SeriesPrior(fp.Student(3), fp.Geometric(1.0))
    truths = prior.scales_for(16) * rng.standard_t(3, (120, 16))
    ranks = []
    for seed, (truth, logs) in enumerate(zip(truths, log_probabilities(truths, 32), strict=True)):
        counts = rng.multinomial([50, 10**4, 10**9][seed % 3], np.exp(logs))
        model = fp.DensityModel(counts, "db2", prior, levels=4)
        run = fp.sample(model, 19, chains=1, warmup=40, thin=3, seed=seed, warn=False)
        ranks.append((run["f"][0] < truth).sum(axis=0)[1:])
    assert stats.chisquare(np.bincount(np.ravel(ranks) // 4)).pvalue > 0.001
    assert min(stats.chisquare(np.bincount(own // 5)).pvalue for own in np.transpose(ranks)) > 1e-4


@pytest.mark.parametrize(("decay", "kept"), [(1.0, True), (0.0, False)])
def test_sweeps_keep_the_joint_law_of_learnt_scales(decay, kept):
    """A prior draw is a posterior draw given its own data, so sweeps must leave it a prior draw."""
    rng, t = np.random.default_rng(2), np.linspace(0, 1, 12)
    centres, widths = np.array([[0, 0.5, 1, 0.3, 0.5, 0.7], [0.5, 0.5, 0.5, 0.2, 0.2, 0.2]])
    shapes = np.vstack([np.ones(12), np.exp(-(((t - centres[:, None]) / widths[:, None]) ** 2))])
    spans = np.array([[[0, 12 * atom, 12], [0, 0, 0]] for atom in range(7)], np.uint64)
    hierarchy = Hierarchy(np.array([1, 4, 7]), 1.0, decay, 1.0, 0.0)
    steps = []
    for _ in range(150):
        scales = np.append(1, np.exp(np.cumsum(rng.normal(-1, 1, 2))).repeat(3))
        coefficients = scales * rng.standard_cauchy(7)
        logs = coefficients[1:] @ shapes[1:]
        logs -= np.logaddexp.reduce(logs)
        counts = rng.multinomial(300, np.exp(logs)).astype(float)
        data = Atoms(spans, shapes.ravel()), counts, fp.likelihoods.Poisson(), 1.0
        scales[0], coefficients[0] = np.inf, 0
        series = SeriesSampler(*data, fp.Cauchy(), np.r_[np.inf, np.ones(6)], hierarchy)
        state = series.start() | {"coefficients": coefficients, "scales": scales}
        state["curve"] = logs + np.log(rng.gamma(300))
        coefficients[0] = (state["curve"] - coefficients @ shapes).mean()
        series.advance(state, rng, range(100), 0, np.empty((100, 7)), np.empty(100))
        steps.extend(np.diff(np.log([1, *state["scales"][[1, 4]]])))
    assert (stats.kstest(steps, stats.norm(-1).cdf).pvalue > 0.001) == kept


@pytest.mark.parametrize("n", [50, 1e6, 1e12])
def test_chains_mix_where_the_density_is_nearly_zero_over_most_of_its_range(n):
    truth = stats.norm(0.4, 0.04).pdf((np.arange(256) + 0.5) / 256)
    model = fp.DensityModel(np.random.default_rng(3).multinomial(int(n), truth / 256), levels=7)
    run = fp.sample(model, 500, warmup=200, warn=False)
    assert run.summary().largest_rhat < 1.08
    draws = model.density(run["f"])
    assert (abs(draws.mean(axis=(0, 1)) - truth) <= 5 * draws.std(axis=(0, 1)))[truth > 0.1].all()


def test_chains_move_among_the_rival_sets_that_describe_a_jump():
    shares = np.diff(stats.uniform(0.3, 0.4).cdf(np.linspace(0, 1, 65)))
    model = fp.DensityModel(np.random.default_rng(0).multinomial(10**4, shares))
    assert fp.sample(model, 500, warmup=150, warn=False).summary().largest_rhat < 1.05


@pytest.mark.parametrize("stopped", ["", "_stopped"])
def test_a_state_that_the_release_saved_goes_on_in_the_same_posterior(stopped, tmp_path):
    with tarfile.open(Path(__file__).parent / "data" / "release_0.1.0.tar.xz") as archive:
        name = f"density_model_blocked{stopped}.h5" + ".part" * bool(stopped)
        archive.extract(name, tmp_path, filter="data")
    run = fp.resume(tmp_path / name, 400)
    quartiles = fp.sample(run.model, 2000).quantile("f", [0.25, 0.75])[:, 1:]
    assert largest_error(run, quartiles) < 5
    assert run.summary().converged
    assert np.allclose(np.exp(run.model.curve(run["f"][:])), run.model.density(run["f"][:]))


@pytest.mark.parametrize("family", [fp.Gaussian(), fp.Laplace(), fp.PExponential(4)])
def test_chains_mix_where_a_light_tailed_prior_fights_the_data(family):
    model = fp.DensityModel(10**6 * COUNTS, "db2", fp.SeriesPrior(family, fp.Geometric(9)))
    assert fp.sample(model, warn=False).summary().largest_rhat < 1.02


@pytest.mark.parametrize("sampler", ["blocked", "pcn"])
def test_the_constant_normalises_and_a_zero_scale_fixes_its_coefficient(sampler):
    prior = fp.SeriesPrior(fp.Cauchy(), [1, 1, 0, 1e-200])
    model = fp.DensityModel(COUNTS, prior=prior, sampler=sampler)
    draws = fp.sample(model, 10, chains=1)["f"][0]
    assert np.allclose(np.exp(fp.bases.Wavelet().synthesise(draws, 8)), model.density(draws))
    assert not draws[:, 2].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": [1, 2, 3]}, "power of two of bins"),
        ({"counts": [1, -2]}, "not be negative"),
        ({"counts": [0, 0]}, "total more than 0"),
        ({"counts": [1e15, 1]}, "at most 1e"),
        ({"prior": fp.Cauchy()}, "SeriesPrior"),
        ({"prior": fp.SeriesPrior(fp.Cauchy(), np.ones(7))}, "power of two of scales"),
        ({"levels": 4}, "levels must be at most 3"),
        ({"wavelet": "bior2.2"}, "orthogonal"),
        ({"rho": 0}, "rho"),
        ({"sampler": "nuts"}, "sampler"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(fp.InputError, match=message):
        fp.DensityModel(**{"counts": COUNTS} | options)
