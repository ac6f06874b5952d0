"""RegressionModel's sampler, and each of its moves, against quadrature and calibration."""

import functools

import numba
import numpy as np
import pytest
import pywt
from scipy import special, stats

import fastpost as fp
from fastpost import likelihoods
from fastpost.kernels.regression.chain import ROWS, Chain
from fastpost.kernels.regression.exchange import walk
from fastpost.kernels.regression.scan import update_by_scan
from fastpost.kernels.regression.single import update_singly
from fastpost.kernels.regression.window import open_window
from fastpost.kernels.vectors import copy
from tests.helpers import z_scores

SIZES = np.array([4, 20, 30, 12, 9, 25, 1, 6])
# Each likelihood, SciPy's law of y given f, and some data.
CASES = {
    "poisson": (
        likelihoods.Poisson,
        lambda sizes, f: stats.poisson(sizes * np.exp(f.clip(max=30))),
        [9, 60, 22, np.nan, 0, 3, 1, 9],
    ),
    "binomial": (
        likelihoods.Binomial,
        lambda sizes, f: stats.binom(sizes, special.expit(f)),
        [4, 17, 12, np.nan, 0, 2, 0, 5],
    ),
    "student": (
        lambda sizes: likelihoods.Student(3, sizes**-0.5),
        lambda sizes, f: stats.t(3, f, sizes**-0.5),
        [0.9, 1.1, -0.2, np.nan, -1.5, 30, 0.4, 0.3],
    ),
    # Either of two wavelets explains the two cells that are seen, and their priors want just one.
    "rivals": (
        likelihoods.Poisson,
        lambda sizes, f: stats.poisson(sizes * np.exp(f.clip(max=30))),
        [np.nan, 170, np.nan, np.nan, np.nan, np.nan, np.nan, 7],
    ),
}
SCALES = {name: [0.5, 0.01, 0, 0.002] for name in CASES} | {"rivals": [0.002, 0.002, 0.001, 0]}
RHO = 0.7


def curves(coefficients, cells):
    """By PyWavelets alone."""
    padded = np.pad(coefficients, [(0, 0), (0, cells - coefficients.shape[1])])
    levels = np.split(padded, 2 ** np.arange(cells.bit_length() - 1), axis=1)
    return pywt.waverec(levels, "db2", "periodization") * np.sqrt(cells)


def model_for(name, rho=RHO):
    likelihood, _, y = CASES[name]
    prior = fp.SeriesPrior(fp.Cauchy(), SCALES[name])
    return fp.RegressionModel(y, likelihood(SIZES), prior, "db2", rho)


@functools.cache
def quadrature(name):
    """Three cuts of each free coefficient, and the posterior's mass below each."""
    _, law, y = CASES[name]
    scales, seen = np.array(SCALES[name]), ~np.isnan(y)
    free = np.flatnonzero(scales)
    # Cells that are fine both in the spike and at the data.
    sizes = np.r_[np.geomspace(2e-4, 0.1, 12), np.arange(0.16, 2.6, 0.06), 3, 4, 6]
    edges = np.r_[-sizes[::-1], 0, sizes]
    middles = (edges[1:] + edges[:-1]) / 2
    masses = [np.diff(stats.cauchy(0, scale).cdf(edges)) for scale in scales[free]]
    nodes = np.stack(np.meshgrid(*[middles] * 3, indexing="ij"), axis=-1)
    given = law(SIZES[seen], nodes @ curves(np.eye(4), 8)[np.ix_(free, seen)])
    logs = (given.logpdf if name == "student" else given.logpmf)(np.array(y)[seen]).sum(axis=-1)
    weights = np.exp(RHO * logs) * np.einsum("i,j,k->ijk", *masses)
    below = np.array([weights.sum(axis=other).cumsum() for other in [(1, 2), (0, 2), (0, 1)]])
    below /= weights.sum()
    cuts = abs(below - np.array([0.1, 0.5, 0.9])[:, None, None]).argmin(axis=2)
    return free, edges[cuts + 1], below[np.arange(3), cuts]


def largest_error(name, draws):
    free, cuts, below = quadrature(name)
    return z_scores(draws[:, :, None, free] < cuts, below).max()


@pytest.mark.parametrize("name", CASES)
def test_each_likelihood_agrees_with_quadrature(name):
    assert largest_error(name, fp.sample(model_for(name), 2000, warn=False)["f"][:]) < 4.5
    assert largest_error(name, fp.sample(model_for(name, 0.3), 2000, warn=False)["f"][:]) > 8


@numba.njit
def repeat(move, family, data, atoms, metric, surrogate, chain, rng, draws):
    for row in range(len(draws)):
        if move == 0:
            update_by_scan(family, data, atoms, surrogate, chain, rng)
        elif move == 1:
            update_singly(family, data, atoms, chain, rng)
        else:
            window = open_window(atoms, metric, chain, 1.0, rng)
            walk(family, 1.0, data, atoms, window, chain, rng)
        copy(chain.coefficients, draws[row])


def draws_by(move, name, count):
    series, rng = model_for(name)._series, np.random.Generator(np.random.SFC64(0))
    cells, room = (series.cells.copy(), series.cells.copy()), (np.zeros((ROWS, 4)), np.arange(4))
    chain, draws = Chain(series.mode.copy(), series.scales, *cells, *room), np.empty((1, count, 4))
    normal = series._approximations(series.start()["typical_information"])
    number = ["scan", "single", "walk"].index(move)
    repeat(number, series.family.kernel, series.data, series.atoms, *normal, chain, rng, draws[0])
    return draws


@pytest.mark.parametrize(
    ("move", "name"),
    [
        ("scan", "binomial"),
        ("single", "poisson"),
        ("walk", "poisson"),
        ("walk", "rivals"),
    ],
)
def test_each_move_alone_agrees_with_quadrature(move, name):
    assert largest_error(name, draws_by(move, name, 20_000)) < 4.5


@pytest.mark.parametrize("name", ["poisson", "binomial", "student"])
@pytest.mark.parametrize("rho", [1.0, 0.3])
def test_simulation_based_calibration(name, rho):
    """Which a sampler of the wrong power of the likelihood fails."""
    likelihood, law, _ = CASES[name]
    rng, prior = np.random.default_rng(1), fp.SeriesPrior(fp.Student(3), fp.Geometric(1.0))
    truths, ranks = prior.scales_for(16) * rng.standard_t(3, (240, 16)), []
    for seed, (truth, f) in enumerate(zip(truths, curves(truths, 32), strict=True)):
        sizes = rng.integers(1, [2, 30, 10**5][seed % 3], 32)
        y = np.where(np.arange(32) < seed % 9, np.nan, law(sizes, f).rvs(random_state=rng))
        model = fp.RegressionModel(y, likelihood(sizes), prior, "db2", rho, levels=4)
        run = fp.sample(model, 19, chains=1, warmup=40, thin=3, seed=seed, warn=False)
        ranks.append((run["f"][0] < truth).sum(axis=0))
    assert (stats.chisquare(np.bincount(np.ravel(ranks) // 4)).pvalue > 0.001) == (rho == 1)


def test_a_curve_is_followed_through_a_gap_and_past_an_outlier():
    rng, x = np.random.default_rng(2), (np.arange(128) + 0.5) / 128
    truth = 100 + np.sin(2 * np.pi * x)
    y = np.where(abs(x - 0.5) < 0.05, np.nan, truth + 0.1 * rng.standard_t(3, 128))
    y[20] = 1e6
    model = fp.RegressionModel(y, likelihoods.Student(3, 0.1))
    draws = model.curve(fp.sample(model, 500)["f"])
    assert abs(np.median(draws, axis=(0, 1)) - truth).max() < 0.2
    assert np.array_equal(model.x, x)


@pytest.mark.parametrize("y", [np.zeros(16), np.ones(16), np.arange(16) < 8])
@pytest.mark.parametrize("likelihood", [likelihoods.Poisson(), likelihoods.Binomial()], ids=type)
def test_data_that_bound_the_curve_on_one_side_only(y, likelihood):
    draws = fp.sample(fp.RegressionModel(y, likelihood), 50, warmup=50, warn=False)["f"][:]
    assert np.isfinite(draws).all()
    assert (draws.std(axis=1) > 0).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fp.RegressionModel([1, 2, 3], likelihoods.Poisson()), "power of two of cells"),
        (lambda: fp.RegressionModel(np.ones((2, 2)), likelihoods.Poisson()), "1-dimensional"),
        (lambda: fp.RegressionModel([np.nan] * 2, likelihoods.Poisson()), "every cell is missing"),
        (lambda: fp.RegressionModel([1, np.inf], likelihoods.Student(3)), "infinite"),
        (lambda: fp.RegressionModel([1, 2], fp.Student(3)), "likelihood must"),
        (lambda: fp.RegressionModel([1, 2], likelihoods.Poisson(), fp.Cauchy()), "SeriesPrior"),
        (lambda: fp.RegressionModel([1, -2], likelihoods.Poisson()), "not be negative"),
        (lambda: fp.RegressionModel([1, 2], likelihoods.Poisson([1, 0])), "0 where the exposure"),
        (lambda: fp.RegressionModel([1, 2], likelihoods.Poisson([1, 2, 3])), "exposure must"),
        (lambda: fp.RegressionModel([1, 4], likelihoods.Binomial(3)), "between 0 and"),
        (lambda: fp.RegressionModel([1, 0.5], likelihoods.Binomial(3)), "their share"),
        (lambda: fp.RegressionModel([1, 2], likelihoods.Poisson(), rho=2), "rho"),
        (lambda: likelihoods.Binomial(2.5), "whole"),
        (lambda: likelihoods.Poisson(-1), "not be negative"),
        (lambda: likelihoods.Student(0), "df"),
        (lambda: likelihoods.Student(3, 0), "scale"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(fp.InputError, match=message):
        make()
