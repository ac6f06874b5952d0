import numpy as np
import pytest

import fastpost as fp
from tests.helpers import FAMILIES, LEVELS, reference, z_scores

pytestmark = pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")

# The largest of some hundreds of standard normal errors stays below this.
LIMIT = 4.6


def worst_error(family, **options):
    """The largest error of any quantile's or mode's probability, in Monte Carlo errors."""
    rows, model = reference(family, **options)
    draws = fp.sample(model, 10_000, seed=1)["f"]
    errors = [z_scores(draws <= rows[column], level) for column, level in LEVELS.items()]
    return np.max([*errors, z_scores(abs(draws) > abs(rows["x"]) / 2, rows["prob_bump"])])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("initial", [None, 0.0, 1e4])
def test_quantiles_and_mode_weights_are_right_from_any_start(family, initial):
    assert worst_error(family, initial=initial) < LIMIT


@pytest.mark.parametrize("initial", [None, 0.0])
def test_the_plain_walk_fails_that_test(initial):
    assert worst_error("student3", sampler="walk", initial=initial) > 4 * LIMIT


def errors_against_exact(model, draws, **options):
    levels = np.array([0.002, 0.1, 0.5, 0.8, 0.998])
    run = fp.sample(model, draws, seed=2, **options)
    below = run["f"][:, :, None] <= fp.exact(model).quantile(levels)
    return z_scores(below, levels[:, None])


@pytest.mark.parametrize(
    "family", [fp.Student(0.1), fp.Student(200), fp.PExponential(0.4), fp.PExponential(5)], ids=repr
)
def test_unusual_families_and_scales(family):
    rng = np.random.default_rng(5)
    scales = 10 ** rng.uniform(-12, 1, 40)
    scales[:3] = 1e-200, 1e-280, 1e-300
    x = rng.normal(size=40) * 10 ** rng.uniform(-3.5, -1, 40)
    model = fp.SequenceModel(x, 1e6, fp.SeriesPrior(family, scales), rng.normal(size=40), 0.5)
    assert errors_against_exact(model, 10_000).max() < LIMIT


def test_the_walk_is_right_where_there_is_one_mode():
    prior = fp.SeriesPrior(fp.Student(3), [1e-9, 1e-6, 1e-3, 1])
    model = fp.SequenceModel([0, 1e-6, -0.2, 5], 1e12, prior, sampler="walk")
    assert errors_against_exact(model, 4000, thin=10).max() < LIMIT
    assert np.all(abs(fp.sample(model).acceptance - 0.44) < 0.08)


@pytest.mark.parametrize(("sampler", "n", "thin"), [("collapsed", 1e9, 1), ("gibbs", 30, 10)])
def test_hierarchical_samplers(sampler, n, thin):
    k = np.arange(1.0, 21)
    x = k**-1.5 * np.sin(k) + np.random.default_rng(6).normal(size=20) / np.sqrt(n)
    model = fp.SequenceModel(x, n, fp.HierarchicalGaussian(), sampler=sampler)
    assert errors_against_exact(model, 4000, thin=thin).max() < LIMIT


VOLTERRA = [
    (fp.SeriesPrior(fp.Student(3), fp.Polynomial(5)), (0.1542, 0.0780, 0.0317)),
    (fp.SeriesPrior(fp.Student(3), fp.LogPower(1.5)), (0.1111, 0.0414, 0.0176)),
    (fp.SeriesPrior(fp.Student(3), fp.LogPower(2)), (0.0999, 0.0501, 0.0254)),
    (fp.HierarchicalGaussian(), (0.1058, 0.0413, 0.0165)),
]


@pytest.mark.parametrize(("prior", "expected"), VOLTERRA)
def test_volterra_errors(prior, expected):
    k = np.arange(1.0, 20_001)
    truth, gains = k**-1.5 * np.sin(k), 1 / (np.pi * (k[:200] - 0.5))
    rng, repeats = np.random.default_rng(7), 40
    for n, value in zip((1e5, 1e7, 1e9), expected, strict=True):
        errors = []
        for x in gains * truth[:200] + rng.normal(size=(repeats, 200)) / np.sqrt(n):
            mean = fp.sample(fp.SequenceModel(x, n, prior, gains), chains=1).mean("f")
            errors.append(np.linalg.norm(np.pad(mean, (0, k.size - 200)) - truth))
        assert abs(np.mean(errors) - value) < 4 * np.std(errors) / np.sqrt(repeats) + 1e-4


PRIOR = fp.SeriesPrior(fp.Cauchy(), 1.0)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        (r"x\[1\] is nan", lambda: fp.SequenceModel([1, np.nan], 1, PRIOR)),
        ("x is complex", lambda: fp.SequenceModel([1j], 1, PRIOR)),
        ("x is empty", lambda: fp.SequenceModel([], 1, PRIOR)),
        ("x must be 1-dim", lambda: fp.SequenceModel([[1]], 1, PRIOR)),
        ("x must be within", lambda: fp.SequenceModel([1e40], 1, PRIOR)),
        ("n must be positive", lambda: fp.SequenceModel([1], 0, PRIOR)),
        ("rho", lambda: fp.SequenceModel([1], 1, PRIOR, rho=0)),
        ("rho", lambda: fp.SequenceModel([1], 1, PRIOR, rho=1.5)),
        ("singular_values", lambda: fp.SequenceModel([1, 2], 1, PRIOR, [1, 2, 3])),
        ("scales", lambda: fp.SequenceModel([1, 2], 1, fp.SeriesPrior(fp.Cauchy(), [1]))),
        ("scales must not be negative", lambda: fp.SeriesPrior(fp.Cauchy(), [1, -1])),
        ("family", lambda: fp.SeriesPrior(fp.Cauchy, 1)),
        ("prior", lambda: fp.SequenceModel([1], 1, fp.Cauchy())),
        ("sampler", lambda: fp.SequenceModel([1], 1, PRIOR, sampler="gibbs")),
        ("df", lambda: fp.Student(0)),
        ("q must lie", lambda: fp.exact(fp.SequenceModel([1], 1, PRIOR)).quantile(1)),
    ],
)
def test_bad_arguments_are_named(name, make):
    with pytest.raises(fp.InputError, match=name):
        make()
