"""InverseModel's samplers against quadrature, closed forms and simulation-based calibration."""

import dataclasses

import numpy as np
import pytest

import fastpost as fp
from fastpost.operators import Blur, Convolution, Heat, Matrix, Parametric, SingularValues
from tests.inverse_truth import Quadrature, calibration, draw

pytestmark = pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")

K = np.arange(1.0, 5)
RATES = 0.1 * np.pi**2 * K**2
TRUTH = -8 * np.sqrt(2) * (13 + 11 * (-1) ** K) / (np.pi * K) ** 3
GAUSSIAN = fp.SeriesPrior(fp.Gaussian(), 1.0)
# Each type of family compiles each sampler again, so this stands for the heavy tails in B and C.
SPIKY = fp.SeriesPrior(fp.PExponential(0.3), 1e-3)
STANDARD_ERRORS = 4.5
LEAST_P_VALUE = 1e-4


def heat(noise, theta_noise, prior, **options):
    rng = np.random.default_rng(1)
    y = np.exp(-RATES) * TRUTH + noise * rng.standard_normal(4)
    observed = 1 + theta_noise * rng.standard_normal()
    return fp.InverseModel(y, Heat(0.1), noise, prior, observed, theta_noise, **options)


def heat_truth(model):
    def on_grid(steps):
        thetas, weights = model.theta_observed + model.theta_noise * steps, -(steps**2) / 2
        return Quadrature(model.y, heat_values, model.noise, model.prior, thetas, weights)

    rough = np.linspace(-12, 8, 81)
    support = rough[on_grid(rough).weights > 1e-7]
    return on_grid(np.linspace(support[0], support[-1], 500))


def heat_values(theta):
    return np.exp(-RATES * theta)


def error(model, truth, draws=3000):
    run = fp.sample(model, draws, threads=1)
    return truth.worst_error(run["theta"][...].reshape(4, draws), run["f"][...])


@pytest.mark.parametrize("noise", [1e-8, 1e-5, 1e-2])
@pytest.mark.parametrize("theta_noise", [1e-8, 1e-4, 1e-1])
@pytest.mark.parametrize("prior", [GAUSSIAN, fp.SeriesPrior(fp.Student(3), fp.Polynomial(5))])
def test_heat_matches_quadrature(noise, theta_noise, prior):
    model = heat(noise, theta_noise, prior)
    assert error(model, heat_truth(model)) < STANDARD_ERRORS


@pytest.mark.parametrize(
    "family", [fp.Cauchy(), fp.Horseshoe(), fp.Laplace(), fp.PExponential(0.3), fp.PExponential(4)]
)
def test_every_family_matches_quadrature(family):
    model = heat(1e-6, 0.05, fp.SeriesPrior(family, 0.3))
    assert error(model, heat_truth(model)) < STANDARD_ERRORS


def test_both_modes_get_their_weight():
    model = heat(1e-6, 0.02, fp.SeriesPrior(fp.Cauchy(), [1, 1, 1e-6, 1e-15]))
    model = dataclasses.replace(model, y=[*model.y[:2], 5e-6, 9e-6])
    truth = heat_truth(model)
    assert all(0.1 < truth.f_below(k, 1e-3) < 0.9 for k in (2, 3))
    assert error(model, truth, draws=10_000) < STANDARD_ERRORS


def test_the_papers_sampler_is_right_until_it_freezes():
    model = heat(1e-2, 1e-2, GAUSSIAN, sampler="gibbs")
    assert error(model, heat_truth(model), draws=10_000) < STANDARD_ERRORS
    assert fp.sample(heat(1e-8, 1e-4, GAUSSIAN, sampler="gibbs")).summary().largest_rhat > 2
    assert fp.sample(heat(1e-8, 1e-4, GAUSSIAN)).summary().largest_rhat < 1.01


def test_quadrature_tells_posteriors_apart():
    model = heat(1e-6, 1e-2, GAUSSIAN)
    assert error(dataclasses.replace(model, rho=0.8), heat_truth(model)) > STANDARD_ERRORS


@pytest.mark.parametrize("operator", [SingularValues(), Matrix()])
@pytest.mark.parametrize("prior", [GAUSSIAN, SPIKY])
@pytest.mark.parametrize(
    ("y", "noise", "theta_noise"),
    [(0.04, 1e-8, 1e-1), (7e-9, 1e-8, 1e-1), (0.04, 1e-2, 1e-2), (0.04, 1e-2, 1e-8)],
)
def test_one_unknown_singular_value_matches_quadrature(operator, prior, y, noise, theta_noise):
    observed = np.full((1,) * operator.theta_dimensions(), 0.05)
    thetas = 0.05 + theta_noise * np.linspace(-7, 7, 1500)
    if theta_noise > 1e-3:  # Both signs are possible, and sizes down to the noise.
        thetas = np.sort(np.r_[thetas, 1e-10 * np.sinh(np.linspace(-20, 20, 400))])
    log_weights = -(((thetas - 0.05) / theta_noise) ** 2) / 2
    truth = Quadrature([y], lambda theta: theta, noise, prior, thetas, log_weights)
    model = fp.InverseModel([y], operator, noise, prior, observed, theta_noise)
    assert error(model, truth, draws=10_000) < STANDARD_ERRORS


@pytest.mark.parametrize("operator", [Parametric(lambda t: [t]), SingularValues(), Matrix()])
def test_a_prior_on_theta_with_two_modes(operator):
    theta_prior = fp.SeriesPrior(fp.PExponential(0.3), 1e-5)
    thetas = 1e-7 * np.sinh(np.linspace(-18, 18, 4000))
    log_weights = -(((thetas - 1.45) / 0.1) ** 2) / 2 - abs(thetas / 1e-5) ** 0.3 / 0.3
    truth = Quadrature([0.1], lambda theta: theta, 0.3, GAUSSIAN, thetas, log_weights, 60)
    assert 0.1 < truth.theta_below(0.1) < 0.9
    observed = np.full((1,) * (operator.theta_dimensions() or 0), 1.45)
    model = fp.InverseModel([0.1], operator, 0.3, GAUSSIAN, observed, 0.1, theta_prior)
    assert error(model, truth) < STANDARD_ERRORS


def test_a_lopsided_kernel_weighs_a_pure_cosine_against_a_mixture():
    """With little noise theta = y / f, which leaves a posterior on the plane of f."""
    y, observed, scale = 0.5 + 0j, 0.5 * np.exp(0.6j), 1e-3
    cosine = np.linspace(0.3, 4, 400)[:, None]
    sine = 1e-5 * np.sinh(np.linspace(-13.5, 13.5, 2000))
    f = cosine + 1j * sine
    log_prior = -((cosine / scale) ** 0.3 + abs(sine / scale) ** 0.3) / 0.3
    mass = (
        np.exp(log_prior - abs(y / f - observed) ** 2 / 2 / 0.057**2)
        * np.gradient(sine)
        / abs(f) ** 2
    )
    share = mass[:, abs(sine) < 0.1].sum() / mass.sum()
    assert 0.1 < share < 0.9
    data, theta = [1.0, y.imag, y.real], [1.0, observed.imag, observed.real]
    model = fp.InverseModel(data, Convolution(False), 1e-7, SPIKY, theta, 0.057)
    assert (abs(fp.sample(model, 10_000)["f"][..., 1]) < 0.1).mean() == pytest.approx(
        share, abs=0.02
    )


@pytest.mark.parametrize("theta_noise", [0.0, 0.01])
def test_alike_columns_share_the_work_in_the_right_proportion(theta_noise):
    matrix, y = np.array([[1.0, 0.8, 0.3], [0.5, 0.42, -0.2]]), np.array([0.5, 0.255])
    scales = np.array([1e-4, 1.5e-4, 0])
    axis = 1e-6 * np.sinh(np.linspace(-14.5, 14.5, 201))
    axis = np.sort(np.append(axis, np.linspace(0.3, 0.8, 200)))
    f = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    variance = 0.01**2 + theta_noise**2 * (f**2).sum(axis=-1)
    height = -((y - f @ matrix[:, :2].T) ** 2).sum(axis=-1) / (2 * variance) - np.log(variance)
    height -= (abs(f / scales[:2]) ** 0.3).sum(axis=-1) / 0.3
    mass = np.exp(height) * np.outer(np.gradient(axis), np.gradient(axis))
    share = mass[axis > 0.25].sum() / mass.sum()
    assert 0.1 < share < 0.9
    prior = fp.SeriesPrior(fp.PExponential(0.3), scales)
    run = fp.sample(fp.InverseModel(y, Matrix(), 0.01, prior, matrix, theta_noise), 20_000)
    assert (run["f"][..., 0] > 0.25).mean(axis=1) == pytest.approx(share, abs=0.04)


def mixing(theta):
    """A rectangular matrix with two parameters."""
    return np.exp(-theta[0] * np.subtract.outer([0, 1, 2], [0, 1.5]) ** 2) + theta[1]


WIDE, NARROW = (fp.SeriesPrior(fp.Gaussian(), scale) for scale in (1.0, 0.3))
SPARSE = fp.SeriesPrior(fp.PExponential(0.4), 0.02)
# operator, theta's shape, f's size, prior, theta_prior, noise, theta_noise, sampler
CALIBRATIONS = {
    "pairs": (Convolution(), 3, 5, SPARSE, WIDE, 1e-3, 0.3, "collapsed"),
    "lopsided": (Convolution(False), 5, 5, GAUSSIAN, WIDE, 1e-6, 0.5, "collapsed"),
    "lopsided, sparse": (Convolution(False), 3, 3, SPARSE, SPARSE, 1e-3, 0.1, "collapsed"),
    "lopsided, gibbs": (Convolution(False), 3, 3, SPARSE, WIDE, 0.3, 0.2, "gibbs"),
    "tall": (Matrix(), (4, 3), 3, GAUSSIAN, WIDE, 1e-8, 0.3, "collapsed"),
    "wide, sparse": (Matrix(), (3, 4), 4, SPARSE, WIDE, 1e-4, 0.05, "collapsed"),
    "banded, sparse": (Matrix((1, 0)), (4, 4), 4, SPARSE, WIDE, 1e-6, 0.1, "collapsed"),
    "sparse matrix": (Matrix(), (3, 3), 3, GAUSSIAN, SPARSE, 1e-3, 0.05, "collapsed"),
    "matrix, gibbs": (Matrix(), (3, 2), 2, GAUSSIAN, WIDE, 0.3, 0.2, "gibbs"),
    "function": (Parametric(mixing), 2, 2, SPARSE, NARROW, 1e-3, 0.1, "collapsed"),
}


def calibrate(case, replications, distort=lambda model: model):
    operator, shape, size, prior, theta_prior, noise, theta_noise, sampler = CALIBRATIONS[case]
    sweeps = 1 if isinstance(operator, Parametric) else 5

    def simulate(rng):
        f, theta = draw(prior, size, rng), draw(theta_prior, shape, rng)
        if isinstance(operator, Matrix):
            theta *= operator.band(*shape)
        y, observed = rng.normal(operator.apply(theta, f), noise), rng.normal(theta, theta_noise)
        arguments = (y, operator, noise, prior, observed, theta_noise, theta_prior)
        return fp.InverseModel(*arguments, sampler=sampler), f, theta

    def sample(model, seed):
        run = fp.sample(distort(model), 9, chains=1, warmup=20 * sweeps, thin=3 * sweeps, seed=seed)
        return run["f"][0], run["theta"][0]

    return calibration(simulate, sample, replications)


@pytest.mark.parametrize("case", CALIBRATIONS)
def test_the_truth_ranks_uniformly(case):
    assert calibrate(case, 100 if case == "function" else 300) > LEAST_P_VALUE


@pytest.mark.parametrize(
    "distort",
    [
        lambda model: dataclasses.replace(model, theta_noise=0.8 * model.theta_noise),
        lambda model: dataclasses.replace(model, sampler="gibbs"),
    ],
    ids=["understated noise", "frozen"],
)
def test_calibration_fails_for_a_broken_sampler(distort):
    assert calibrate("tall", 300, distort) < LEAST_P_VALUE


@pytest.mark.parametrize("operator", [Matrix(), "function"])
def test_a_known_matrix_gives_the_conjugate_posterior(operator):
    rng = np.random.default_rng(0)
    matrix, y, scales = rng.normal(size=(3, 4)), rng.normal(size=3), np.array([1, 2, 0.5, 0])
    observed = matrix
    if operator == "function":
        operator, observed = Parametric(lambda theta: theta * matrix), 1.0
    prior = fp.SeriesPrior(fp.Gaussian(), scales)
    run = fp.sample(fp.InverseModel(y, operator, 0.1, prior, observed, rho=0.25), 4000)
    spread = matrix * scales**2
    gain = np.linalg.solve(spread @ matrix.T + 0.2**2 * np.eye(3), spread).T
    assert run.mean("f") == pytest.approx(gain @ y, abs=1e-12)
    covariance = np.cov(run["f"][...].reshape(-1, 4).T)
    exact = np.diag(scales**2) - gain @ spread
    assert abs(covariance - exact).max() < 0.05 * exact.max()


@pytest.mark.parametrize("operator", [Heat(0.1), Blur("gaussian"), Blur("laplace")])
def test_a_users_function_draws_as_the_built_in_formula_does(operator):
    own = Parametric(lambda theta: operator.evaluate(np.array(theta), 5))
    y = operator.apply(0.05, [1, -1, 0.5, 0.2, 0.1])
    models = (fp.InverseModel(y, each, 1e-3, SPARSE, 0.05, 0.05) for each in (operator, own))
    built_in, custom = (fp.sample(model, 100, chains=2, warmup=50) for model in models)
    assert np.array_equal(built_in["f"][...], custom["f"][...])
    assert isinstance(operator, Heat) or built_in["theta"][...].min() > 0


def test_the_heat_table_of_the_exact_posterior():
    k = np.arange(5.0, 2000)
    tail = ((8 * np.sqrt(2) * (13 + 11 * (-1) ** k) / (np.pi * k) ** 3) ** 2).sum()
    prior = fp.SeriesPrior(fp.Gaussian(), np.sqrt(2))
    for noise, theta_noise, exact in [
        (1e-4, 1e-8, 0.590),
        (1e-6, 1e-6, 0.301),
        (1e-8, 1e-4, 0.0853),
    ]:

        def squared_errors(rng, noise=noise, theta_noise=theta_noise):
            y, observed = rng.normal(np.exp(-RATES) * TRUTH, noise), rng.normal(1, theta_noise)
            model = fp.InverseModel(y, Heat(), noise, prior, observed, theta_noise, GAUSSIAN)
            run = fp.sample(model, 100, chains=1, warmup=10, seed=int(rng.integers(2**32)))
            theta_error = (run.mean("theta") - 1) / theta_noise
            return ((run.mean("f") - TRUTH) ** 2).sum() + tail, theta_error**2

        errors = fp.replicate(squared_errors, 400)
        assert (abs(errors.mean(axis=0) - [exact**2, 1]) < 3.5 * errors.std(axis=0) / 20).all()


@pytest.mark.parametrize("y", [[0.004], [0.035], [0.3], [0.035, -0.3]])
@pytest.mark.parametrize("family", [fp.Student(3), fp.Student(0.5)], ids=repr)
def test_many_copies_of_one_frequency_match_quadrature(y, family):
    """Which are independent chains in the lanes of vector loops. The last is a pair."""
    copies, prior = 8000, fp.SeriesPrior(family, 0.004)
    operator = Convolution() if y[1:] else SingularValues()
    model = fp.InverseModel([0, *y * copies], operator, 0.01, prior, np.ones(copies + 1), 0.2)
    run = fp.sample(model, 1, chains=1, warmup=60)
    theta, f = run["theta"][0, 0, 1:], run["f"][0, 0, 1:].reshape(copies, -1)
    steps = np.linspace(-4.9, 8, 400)
    truths = (
        Quadrature(y, lambda theta: theta, 0.01, prior, centre + 0.2 * steps, -(steps**2) / 2)
        for centre in (1, 1.05)
    )
    right, wrong = (truth.worst_error(theta, f) for truth in truths)
    assert right < STANDARD_ERRORS < wrong
