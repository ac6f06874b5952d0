import numpy as np
import pytest
from scipy import integrate, special, stats

import fastpost as fp
from fastpost.families import Family
from tests.helpers import FAMILIES, LEVELS, reference


@pytest.mark.parametrize("family", FAMILIES)
def test_matches_the_reference(family):
    rows, model = reference(family)
    post = fp.exact(model)
    assert np.all(abs(post.mean - rows["mean"]) <= 1e-6 * rows["sd"])
    np.testing.assert_allclose(post.sd, rows["sd"], rtol=1e-6)
    np.testing.assert_allclose(post.log_evidences, rows["log_evidence"], rtol=1e-12, atol=1e-7)
    assert post.log_evidence == pytest.approx(rows["log_evidence"].sum())
    for column, level in LEVELS.items():
        assert np.all(abs(post.quantile(level) - rows[column]) <= 1e-6 * rows["sd"])


def brute_force(log_prior, x, s):
    """Mean, sd and log evidence by the trapezoid rule on a dense grid, fine near zero."""
    near = s * np.geomspace(1e-14, 1e3 + 1 / s, 60_000)
    u = np.unique(np.r_[-near, near, np.linspace(min(x, 0) - 12, max(x, 0) + 12, 200_000)])
    with np.errstate(over="ignore"):
        logs = log_prior(u / s) - np.log(s) + stats.norm.logpdf(x - u)
    weights = np.exp(logs - logs.max())
    total = np.trapezoid(weights, u)
    mean = np.trapezoid(weights * u, u) / total
    sd = np.sqrt(np.trapezoid(weights * (u - mean) ** 2, u) / total)
    return mean, sd, np.log(total) + logs.max()


@pytest.mark.parametrize(
    ("family", "log_prior"),
    [(fp.Student(df), stats.t(df).logpdf) for df in (0.2, 2, 40, 1e4)]
    + [
        (fp.PExponential(p), stats.gennorm(p, scale=p ** (1 / p)).logpdf)
        for p in (0.3, 0.8, 1.3, 6)
    ],
    ids=lambda value: repr(value) if isinstance(value, Family) else "",
)
def test_other_families_match_brute_force(family, log_prior):
    rng = np.random.default_rng(1)
    x, s = rng.normal(size=8) * 10 ** rng.uniform(0, 1.3, 8), 10 ** rng.uniform(-2.5, 1, 8)
    post = fp.exact(fp.SequenceModel(x, 1, fp.SeriesPrior(family, s)))
    mean, sd, evidence = np.transpose(
        [brute_force(log_prior, *pair) for pair in zip(x, s, strict=True)]
    )
    assert np.all(abs(post.mean - mean) < 1e-5 * sd)
    np.testing.assert_allclose(post.sd, sd, rtol=1e-5)
    np.testing.assert_allclose(post.log_evidences, evidence, atol=1e-5)


@pytest.mark.parametrize("n", [1, 1e9, 1e18])
@pytest.mark.parametrize("rho", [1, 0.3])
def test_gaussian_prior_is_conjugate(n, rho):
    rng = np.random.default_rng(2)
    gain, scale = rng.normal(size=50), 10 ** rng.uniform(-12, 1, 50)
    x = gain * scale * rng.normal(size=50) + rng.normal(size=50) / np.sqrt(n)
    post = fp.exact(fp.SequenceModel(x, n, fp.SeriesPrior(fp.Gaussian(), scale), gain, rho))
    variance = 1 / (n * rho * gain**2 + scale**-2)
    assert np.all(abs(post.mean - variance * n * rho * gain * x) < 1e-4 * np.sqrt(variance))
    np.testing.assert_allclose(post.sd, np.sqrt(variance), rtol=1e-6)
    np.testing.assert_allclose(post.quantile(0.9), post.mean + post.sd * special.ndtri(0.9), 1e-6)
    tempering = rho / 2 * np.log(n / (2 * np.pi)) - np.log(n * rho / (2 * np.pi)) / 2
    marginal = stats.norm.logpdf(x, scale=np.sqrt((gain * scale) ** 2 + 1 / (n * rho)))
    np.testing.assert_allclose(post.log_evidences, marginal + tempering, atol=1e-6)


def test_scales_down_to_underflow_keep_their_thresholds():
    # The last of these scales is e^-4096, and the modes balance where e^(-x^2/2) = s^3 c / x^4.
    prior = fp.SeriesPrior(fp.Student(3), fp.LogPower(12))
    threshold = np.sqrt(-6 * prior.log_scales_for(7))
    below, above = (fp.exact(fp.SequenceModel(threshold * r, 1, prior)) for r in (0.98, 1.02))
    assert np.all(abs(below.mean[4:]) < 1e-15)
    np.testing.assert_allclose(above.mean[4:], 1.02 * threshold[4:], rtol=1e-2)
    tiny = np.array([1e-200, 1e-300, 1e-310, 0])
    post = fp.exact(fp.SequenceModel(np.ones(4), 1, fp.SeriesPrior(fp.Student(3), tiny)))
    np.testing.assert_allclose(post.quantile(0.975), tiny * stats.t(3).ppf(0.975), rtol=1e-6)


@pytest.mark.parametrize("gain", [0, 1e-320, 1e-260, 1e-30])
def test_data_that_say_nothing_leave_the_prior(gain):
    post = fp.exact(fp.SequenceModel([2.0, -1.0], 1, fp.SeriesPrior(fp.Student(5), 3), gain))
    np.testing.assert_allclose(post.quantile(0.9), 3 * stats.t(5).ppf(0.9), rtol=1e-6)
    np.testing.assert_allclose(post.sd, 3 * stats.t(5).std(), rtol=1e-6)


@pytest.mark.parametrize(
    "family",
    [*FAMILIES.values(), fp.Student(0.05), fp.Student(1e8), *map(fp.PExponential, (0.05, 100))],
    ids=repr,
)
def test_any_input_gives_an_ordered_finite_answer_that_mirrors(family):
    rng = np.random.default_rng(3)
    x = rng.choice([0, 1, 1], 600) * 10 ** rng.choice([2, 18], 600) ** rng.uniform(0, 1, 600) / 20
    prior = fp.SeriesPrior(
        family, 10 ** (30 * rng.uniform(-1, 0.5, 600) * rng.choice([0.1, 1, 10], 600))
    )
    post, mirrored = (fp.exact(fp.SequenceModel(sign * x, 1, prior)) for sign in (1, -1))
    low, high = post.quantile([0.1, 0.9])
    assert np.isfinite([post.mean, post.sd, post.log_evidences, low, high]).all()
    assert np.all((low <= high) & (post.sd > 0))
    assert np.all((post.mean > -1e-6 * post.sd) & (post.mean <= x * (1 + 1e-12) + 1e-6 * post.sd))
    np.testing.assert_allclose(mirrored.quantile(0.9), -low, rtol=1e-5)


def test_hierarchical_prior_matches_adaptive_quadrature():
    k = np.arange(1.0, 9)
    x = k**-1.5 * np.sin(k) + np.random.default_rng(4).normal(size=8) / 30

    def integral(function):
        def integrand(smoothness):
            prior = k ** (-1 - 2 * smoothness)
            keep = prior / (prior + 1 / 900)
            weight = np.exp(-smoothness) * stats.norm.pdf(x, 0, np.sqrt(prior + 1 / 900)).prod()
            return weight * function(keep * x, np.sqrt(keep / 900))

        return integrate.quad_vec(integrand, 0, 40, epsrel=1e-9)[0]

    post = fp.exact(fp.SequenceModel(x, 900, fp.HierarchicalGaussian()))
    evidence, point = integral(lambda mean, sd: 1.0), post.quantile(0.2)
    assert post.log_evidence == pytest.approx(np.log(evidence))
    np.testing.assert_allclose(post.mean, integral(lambda mean, sd: mean) / evidence, rtol=1e-6)
    second = integral(lambda mean, sd: sd**2 + mean**2) / evidence
    np.testing.assert_allclose(post.sd**2 + post.mean**2, second, rtol=1e-6)
    below = integral(lambda mean, sd: special.ndtr((point - mean) / sd)) / evidence
    np.testing.assert_allclose(below, 0.2, rtol=1e-6)


def test_a_zero_singular_value_gives_back_any_prior():
    scales = np.array([1e200, 1, 1e-200])
    post = fp.exact(fp.SequenceModel([1, 1, 1], 1e4, fp.SeriesPrior(fp.Cauchy(), scales), 0))
    assert not post.mean.any()
    np.testing.assert_allclose(post.quantile(0.75), scales, rtol=1e-6)
    np.testing.assert_allclose(post.log_evidences, stats.norm.logpdf(1, scale=0.01))
