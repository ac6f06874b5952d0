"""InverseModel's operators, invariances, degenerate cases and refusals."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import fastpost as fp
from fastpost.operators import Blur, Convolution, Heat, Matrix, Parametric, SingularValues

pytestmark = pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")

GAUSSIAN, LAPLACE = (fp.SeriesPrior(family, 1.0) for family in (fp.Gaussian(), fp.Laplace()))
Y = np.array([0.3, -0.2, 0.1])
OPERATORS = [
    (Heat(0.01), 1.0),
    (Convolution(), [1.0, 0.5]),
    (Convolution(symmetric=False), [1.0, 0.2, 0.5]),
    (Matrix(), np.tri(3)),
    (Matrix((1, 0)), np.tri(3)),
    (Parametric(lambda theta: theta[0] * np.tri(3) + theta[1]), [1.0, 0.1]),
]


def test_convolution_is_convolution():
    rng, basis, points = np.random.default_rng(0), fp.bases.Trigonometric(), 15
    f, kernel = rng.normal(size=points), rng.normal(size=points)
    values = basis.synthesise(f)
    blurred = sum(kernel[lag] * np.roll(values, lag) for lag in range(points))
    angles = 2 * np.pi * np.outer(np.arange(8), np.arange(points)) / points
    theta = np.column_stack([np.sin(angles) @ kernel, np.cos(angles) @ kernel]).ravel()[1:]
    assert Convolution(symmetric=False).apply(theta, f) == pytest.approx(basis.analyse(blurred))


@pytest.mark.parametrize(("shape", "law"), [("gaussian", stats.norm), ("laplace", stats.laplace)])
def test_blur_has_its_kernels_transform(shape, law):
    t = np.linspace(-3, 3, 60_001)
    theta = [np.trapezoid(law.pdf(t, 0, 0.1) * np.cos(2 * np.pi * j * t), t) for j in range(3)]
    f = np.arange(1.0, 6)
    assert Blur(shape).apply(0.1, f) == pytest.approx(Convolution().apply(theta, f), abs=1e-5)


@pytest.mark.parametrize(("operator", "observed"), OPERATORS)
@pytest.mark.parametrize("family", [fp.Gaussian(), fp.Laplace()])
def test_the_units_of_f_do_not_matter(operator, observed, family):
    def sample(unit):
        prior = fp.SeriesPrior(family, unit)
        model = fp.InverseModel(unit * Y, operator, unit * 0.01, prior, observed, 0.05)
        return fp.sample(model, 20, chains=1, warmup=10)["f"][...] / unit

    assert sample(2.0**-40) == pytest.approx(sample(1.0), rel=1e-5)


@pytest.mark.parametrize(("operator", "observed"), OPERATORS)
@pytest.mark.parametrize("prior", [GAUSSIAN, LAPLACE])
def test_draws_do_not_depend_on_the_blocks(operator, observed, prior):
    (sampler,) = fp.InverseModel(Y, operator, 0.01, prior, observed, 0.05).parts()

    def last_f(cuts):
        rng = np.random.default_rng(0)
        state = sampler.start(rng)
        for sweeps in map(range, cuts, cuts[1:]):
            shapes = {name: each.shape for name, each in sampler.variables().items()}
            shapes["acceptance_rate"] = ()
            out = {name: np.empty((len(sweeps), *shape)) for name, shape in shapes.items()}
            sampler.advance(state, rng, sweeps, 20, out)
        return out["f"][-1]

    assert np.array_equal(last_f([0, 20, 50]), last_f([0, 3, 11, 20, 21, 49, 50]))


def test_rho_is_more_noise():
    tempered = fp.InverseModel(Y, Heat(), 0.01, GAUSSIAN, 1.0, 0.05, rho=0.25)
    noisier = fp.InverseModel(Y, Heat(), 0.02, GAUSSIAN, 1.0, 0.1)
    assert np.array_equal(fp.sample(tempered, 50)["f"][...], fp.sample(noisier, 50)["f"][...])


@pytest.mark.parametrize(
    ("operator", "observed", "shape"),
    [(Heat(), 1.0, ()), (Convolution(), [1, 0.5], (1,)), (Matrix(), np.eye(3), (3, 1))],
)
def test_size_cuts_off_f_and_the_part_of_theta_that_it_meets(operator, observed, shape):
    run = fp.sample(fp.InverseModel(Y, operator, 0.01, GAUSSIAN, observed, 0.01, size=1), 10)
    assert (run["f"].shape, run["theta"].shape) == ((4, 10, 1), (4, 10, *shape))


@pytest.mark.parametrize(
    ("operator", "observed"),
    [
        (SingularValues(), np.zeros(3)),
        (Convolution(symmetric=False), np.zeros(3)),
        (Matrix(), np.zeros((3, 3))),
        (Heat(1e4), 1.0),
        (Parametric(lambda theta: np.zeros((3, 3))), 1.0),
    ],
)
@pytest.mark.parametrize(("prior", "law"), [(GAUSSIAN, stats.norm), (LAPLACE, stats.laplace)])
def test_an_operator_of_zeros_gives_the_prior(operator, observed, prior, law):
    f = fp.sample(fp.InverseModel(Y, operator, 1e-8, prior, observed), 300, thin=5, warmup=20)["f"]
    assert stats.kstest(f[...].ravel(), law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("prior", "law"), [(GAUSSIAN, stats.norm(0, 0.5**0.5)), (LAPLACE, stats.laplace(0, 0.5))]
)
def test_a_singular_matrix_leaves_its_null_space_to_the_prior(prior, law):
    model = fp.InverseModel([0.0, 0.0], Matrix(), 1e-8, prior, np.ones((2, 2)))
    f = fp.sample(model, 500, thin=5)["f"][...].reshape(-1, 2)
    assert abs(f.sum(axis=1)).max() < 5e-8
    assert stats.kstest(f[:, 0], law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("operator", "observed"), OPERATORS)
@pytest.mark.parametrize("family", [fp.Gaussian(), fp.PExponential(0.3)])
@pytest.mark.parametrize("tiny", [0.0, 1e-300])
def test_vanishing_scales_pin_their_coefficients(operator, observed, family, tiny):
    prior = fp.SeriesPrior(family, [1.0, tiny, tiny])
    run = fp.sample(fp.InverseModel(Y, operator, 0.1, prior, observed, 0.05), 50, warmup=20)
    assert np.isfinite(run["theta"][...]).all()
    assert run["f"][..., 0].std() > 0.01
    assert abs(run["f"][..., 1:]).max() <= (1e-130 if tiny else 0)


@pytest.mark.parametrize("operator", [Heat(1e4), SingularValues(), Matrix()])
def test_no_chain_starts_in_the_horseshoes_pole(operator):
    observed = {Heat: 1.0, SingularValues: np.zeros(3), Matrix: np.zeros((3, 3))}[type(operator)]
    prior = fp.SeriesPrior(fp.Horseshoe(), 1.0)
    (sampler,) = fp.InverseModel(Y, operator, 0.1, prior, observed).parts()
    assert abs(sampler.start(np.random.default_rng(0))["f"]).min() > 1e-3


def test_noise_may_take_the_observed_width_below_zero():
    model = fp.InverseModel(Y, Blur(), 1e6, GAUSSIAN, -0.05, 0.05)
    widths = fp.sample(model, 300, thin=5)["theta"].ravel()
    assert stats.kstest(widths, stats.truncnorm(1, np.inf, -0.05, 0.05).cdf).pvalue > 1e-3


def test_size_cuts_off_an_array_of_scales():
    def sample(scales):
        prior = fp.SeriesPrior(fp.Gaussian(), scales)
        return fp.sample(fp.InverseModel(Y, Heat(), 0.1, prior, 1.0, size=2), 5)["f"]

    assert np.array_equal(sample([3.0, 2.0, 1.0]), sample([3.0, 2.0]))


def test_an_error_in_a_users_function_reaches_the_user():
    def fragile(theta):
        if theta > 1.1:
            raise ZeroDivisionError("too far")
        return np.full(3, theta)

    with pytest.raises(ZeroDivisionError, match="too far"):
        fp.sample(fp.InverseModel(Y, Parametric(fragile), 0.01, GAUSSIAN, 1.0, 0.05))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [1.0, np.nan]}, "y must be finite"),
        ({"noise": 0}, "noise must be positive"),
        ({"noise": 1e-200}, "rounding error of y"),
        ({"operator": np.eye(3)}, r"pass Matrix\(\)"),
        ({"prior": fp.Polynomial(1)}, "prior must be a SeriesPrior"),
        ({"prior": fp.SeriesPrior(fp.Gaussian(), [1, 1])}, "there are 3 coefficients"),
        ({"theta_observed": [1.0, 2.0]}, "be one number"),
        ({"theta_noise": -1}, "theta_noise must be positive"),
        ({"theta_noise": [0.1, 0.1]}, "theta_noise must be one number"),
        ({"theta_prior": fp.SeriesPrior(fp.Laplace(), 0.0)}, "theta_prior must be positive"),
        ({"theta_observed": -50.0}, "operator is too large"),
        ({"prior": fp.SeriesPrior(fp.Gaussian(), 1e170)}, "scales must be below"),
        ({"size": 4}, "takes 3 coefficients"),
        ({"rho": 2}, "rho must lie"),
        ({"sampler": "nuts"}, "sampler must be one of"),
        ({"operator": Blur(), "theta_observed": -1.0}, "operator's domain"),
        ({"operator": SingularValues()}, r"shape \(3,\)"),
        ({"operator": Convolution(), "y": [1, 2]}, "odd number"),
        ({"operator": Convolution(), "theta_observed": [1, 1], "size": 2}, "size must be odd"),
        ({"operator": Matrix()}, "must be a matrix"),
        ({"operator": Matrix(), "theta_observed": np.eye(2)}, "y has 3 coefficients"),
        ({"operator": Parametric(lambda theta: theta)}, "real singular values or a real matrix"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {"y": Y, "operator": Heat(), "noise": 0.1, "prior": GAUSSIAN}
    arguments |= {"theta_observed": 1.0, "theta_noise": 0.1}
    with pytest.raises(fp.InputError, match=message):
        fp.InverseModel(**arguments | changes)


def test_a_study_gives_the_same_on_any_executor():
    def experiment(rng):
        return rng.normal(size=2)

    alone = fp.replicate(experiment, 700, seed=3)
    with ThreadPoolExecutor(3) as executor:
        assert np.array_equal(alone, fp.replicate(experiment, 700, seed=3, executor=executor))
    assert np.unique(alone).size == 1400
    assert np.array_equal(alone[:10], fp.replicate(experiment, 10, seed=3))
