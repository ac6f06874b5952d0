"""galerkin, lepski and the fixed levels, against a plain solve for each level."""

import numpy as np
import pytest

import fastpost as fp
from fastpost.operators import Convolution, Heat, Matrix, SingularValues

SIZES = [1, 2, 5, 9]


def padded(estimates):
    return np.array([np.pad(each, (0, len(estimates[-1]) - len(each))) for each in estimates])


def solves(matrix, y, sizes):
    return padded([np.linalg.solve(matrix[:size, :size], y[:size]) for size in sizes])


@pytest.mark.parametrize("bandwidth", [None, 0, 2, (3, 1)])
def test_each_level_solves_its_block(bandwidth):
    rng, operator = np.random.default_rng(0), Matrix(bandwidth)
    matrices, y = rng.normal(size=(2, 3, 11, 10)), rng.normal(size=(2, 3, 11))
    square = fp.galerkin(y, operator, matrices, SIZES)
    fitted = fp.galerkin(y, operator, matrices, SIZES, least_squares=True)
    for at in np.ndindex(2, 3):
        matrix = matrices[at] * operator.band(11, 10)
        assert square[at] == pytest.approx(solves(matrix, y[at], SIZES))
        best = [np.linalg.lstsq(matrix[:, :size], y[at])[0] for size in SIZES]
        assert fitted[at] == pytest.approx(padded(best))


def test_diagonal_operators_divide():
    rng = np.random.default_rng(0)
    f, theta = rng.normal(size=5), rng.normal(size=5)
    for operator, value in [(Heat(), 0.3), (SingularValues(), theta), (Convolution(False), theta)]:
        y = operator.apply(value, f)
        assert fp.galerkin(y, operator, value) == pytest.approx(f)
        assert fp.galerkin([y, 2 * y], operator, value, 3) == pytest.approx(np.outer([1, 2], f[:3]))


@pytest.mark.parametrize("operator", [SingularValues(), Matrix()])
def test_the_cutoff_bounds_the_spectral_norm_of_the_inverse(operator):
    rng = np.random.default_rng(0)
    theta, y = rng.normal(size=(9,) * operator.theta_dimensions()), rng.normal(size=9)
    matrix = theta if theta.ndim == 2 else np.diag(theta)
    norms = np.array([np.linalg.norm(np.linalg.inv(matrix[:d, :d]), 2) for d in SIZES])
    kept = fp.galerkin(y, operator, theta, SIZES, cutoff=1.001 * norms)
    assert kept == pytest.approx(solves(matrix, y, SIZES))
    assert not fp.galerkin(y, operator, theta, SIZES, cutoff=0.999 * norms).any()


@pytest.mark.parametrize("size", [4, 160])
def test_a_singular_level_is_zero_and_spoils_no_other(size):
    rng, sizes = np.random.default_rng(0), [size // 4, size // 2, size]
    matrix, y = rng.normal(size=(size, size)) + size * np.eye(size), rng.normal(size=size)
    assert fp.galerkin(y, Matrix(), matrix, sizes) == pytest.approx(solves(matrix, y, sizes))
    matrix[size // 2 - 1, : size // 2] = matrix[0, : size // 2] / 3
    estimates = fp.galerkin(y, Matrix(), matrix, sizes)
    assert not estimates[1].any()
    assert estimates[::2] == pytest.approx(solves(matrix, y, sizes[::2]))
    assert not fp.galerkin(y, Matrix(), 0 * matrix, sizes).any()
    assert not fp.galerkin(y, SingularValues(), 0 * y, sizes).any()


@pytest.mark.parametrize(
    ("basis", "sizes", "resolutions"),
    [
        ("wavelet", [4, 8, 16, 32], [2, 4, 8, 16]),
        ("trigonometric", range(3, 32, 2), range(1, 16)),
        ("sine", range(1, 26), range(1, 26)),  # It ends at 1e-4 ** (-1 / 2.85).
    ],
)
def test_lepski_follows_the_printed_rule(basis, sizes, resolutions):
    rng, k, noise = np.random.default_rng(0), np.arange(1.0, 33), 1e-4
    matrix = np.diag(1 / k) + noise * rng.normal(size=(20, 32, 32))
    y = rng.normal(k**-4, noise, size=(20, 32))
    limits = 0.02 * noise * np.log(noise) ** 2 * np.array(resolutions) ** 1.5
    options = {"basis": basis, "ill_posedness": 1, "least_smoothness": 1.35, "constant": 0.02}
    chosen = fp.lepski(y, Matrix(), noise, matrix, **options)
    assert list(chosen.levels) == list(range(1, len(sizes) + 1))
    for b in range(20):
        f = solves(matrix[b], y[b], sizes)
        near = [(np.linalg.norm(f[j:] - f[j], axis=1) <= limits[j:]).all() for j in range(len(f))]
        j = near.index(True)
        assert (chosen.level[b], chosen.size[b]) == (j + 1, sizes[j])
        assert chosen.estimate[b] == pytest.approx(f[j])


@pytest.mark.parametrize("ill_posedness", [1, 2])
@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_the_default_constant_is_near_the_best_level_in_any_units(ill_posedness, noise):
    rng, k = np.random.default_rng(0), np.arange(1.0, 129)
    f, values = k**-2 * np.cos(k), k**-ill_posedness
    y, observed = rng.normal(values * f, noise, (200, 128)), rng.normal(values, noise, (200, 128))

    def risk(estimates):
        estimates = np.pad(estimates, [(0, 0), (0, 128 - estimates.shape[1])])
        return np.sqrt(((estimates - f) ** 2).sum(axis=1).mean())

    chosen = fp.lepski(y, SingularValues(), noise, observed, ill_posedness=ill_posedness)
    best = min(risk(fp.galerkin(y, SingularValues(), observed, 2**j)) for j in range(2, 8))
    assert risk(chosen.estimate) < 2 * best
    scaled = fp.lepski(y, SingularValues(), noise, 64 * observed, ill_posedness=ill_posedness)
    assert np.array_equal(scaled.level, chosen.level)


def test_large_data_have_the_same_candidates():
    k = np.arange(1.0, 513)
    y = np.random.default_rng(0).normal(2 * k**-3, 1e-4)
    small, large = (
        fp.lepski(unit * y, SingularValues(), unit * 1e-4, 1 / k, ill_posedness=1)
        for unit in (1, 1000)
    )
    assert small.level == large.level > 1


def test_the_default_constant_suits_a_severely_ill_posed_operator():
    f = np.sin(np.arange(1.0, 41)) / np.arange(1.0, 41) ** 2
    y = np.random.default_rng(0).normal(Heat().apply(1.0, f), 1e-7, (50, 40))
    chosen = fp.lepski(y, Heat(), 1e-7, 1.0, ill_posedness=2, basis="sine")
    assert (chosen.size == 3).all()


@pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")
@pytest.mark.parametrize(
    ("noise", "exact", "levels", "share"), [(1e-2, 0.0854, [2, 3], 1), (1e-3, 0.0266, [4, 5], 0.87)]
)
def test_the_papers_deconvolution(noise, exact, levels, share):
    j, edge = np.arange(500), np.exp(-5)
    theta = (1 - edge * (-1) ** j) / ((1 - edge) * (1 + (0.2 * np.pi * j) ** 2))
    pairs = np.column_stack([-48 / (np.pi * j[1:]) ** 3, 4 / (np.pi * j[1:]) ** 2]) / np.sqrt(2)
    f, prior = np.r_[-2 / 3, pairs.ravel()], fp.SeriesPrior(fp.Gaussian(), 1.0)
    mean = Convolution().apply(theta[:9], f[:17])

    def experiment(rng):
        y, observed = rng.normal(mean, noise), rng.normal(theta[:9], noise)
        options = {"ill_posedness": 2, "basis": "trigonometric", "constant": 0.012}
        level, size, *_ = fp.lepski(y, Convolution(), noise, observed, **options)
        model = fp.InverseModel(y, Convolution(), noise, prior, observed, noise, prior, size=size)
        run = fp.sample(model, 100, chains=1, warmup=10, seed=int(rng.integers(2**32)))
        return ((np.pad(run.mean("f"), (0, f.size - size)) - f) ** 2).sum(), level in levels

    results = fp.replicate(experiment, 400)
    assert (abs(results.mean(axis=0) - [exact**2, share]) <= 3.5 * results.std(axis=0) / 20).all()


def test_the_theorems_levels():
    # (1e-6 log 1e6)^(-1 / 3.5) = 24.4, and (log(1e8) / (2 * 0.1 pi^2))^(1 / 2) = 3.05.
    assert fp.mild_level(1e-6, smoothness=2, ill_posedness=1) == (4, 32)
    assert fp.mild_level(1e-6, 2, 1, basis="trigonometric") == (24, 49)
    assert fp.mild_level(1e-6, 1.5, 1, dimension=2) == (4, 1024)
    assert fp.severe_level(1e-8, 0, 0.1 * np.pi**2, 2, basis="sine") == (3, 3)
    assert fp.severe_level(1e-8, 1e-4, 0.1 * np.pi**2, 2, basis="sine") == (2, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y: fp.galerkin(y, Heat(), 1.0, 9), "at most 3"),
        (lambda y: fp.galerkin(y, Heat(), 1.0, [2, 1]), "rising"),
        (lambda y: fp.galerkin(y, Heat(), 1.0, [1, 2], cutoff=[1, 2, 3]), "one number or 2"),
        (lambda y: fp.galerkin([y, y], Heat(), [1.0] * 3), "batch's shape"),
        (lambda y: fp.galerkin(y, Matrix(), np.eye(4)), "y has 3"),
        (lambda y: fp.lepski(y, Heat(), 0.1, 1.0, ill_posedness=1), "level 1 needs 4"),
        (lambda y: fp.lepski(y, Heat(), 1.0, 1.0, ill_posedness=1), "noise must lie"),
        (lambda y: fp.mild_level(0.1, 1, 1, basis="haar"), "basis must be one of"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(fp.InputError, match=message):
        call(np.ones(3))
