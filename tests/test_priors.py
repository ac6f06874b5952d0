"""`logpdf` and `sample` of the families and of series priors, against SciPy."""

import numpy as np
import pytest
from scipy import integrate, stats

import fastpost as fp
from fastpost.families import Family

LAWS = [
    (fp.Student(3), stats.t(3)),
    (fp.Cauchy(), stats.cauchy),
    (fp.Laplace(), stats.laplace),
    (fp.Gaussian(), stats.norm),
    *((fp.PExponential(p), stats.gennorm(p, scale=p ** (1 / p))) for p in (0.3, 1.5, 20)),
]


@pytest.mark.parametrize(("family", "law"), LAWS)
def test_a_family_is_its_law(family, law):
    z, rng = np.array([[0, -0.3, 1], [2, -1.5, np.inf]]), np.random.default_rng(0)
    np.testing.assert_allclose(family.logpdf(z), law.logpdf(z), rtol=1e-10)
    assert np.shape(family.logpdf(0.5)) == np.shape(family.sample(rng)) == ()
    # A user's own family is drawn by inversion.
    for draws in family.sample(rng, (200, 100)).ravel(), Family._draw(family, rng, (20_000,)):
        assert (
            stats.kstest(draws, law.cdf).pvalue > 0.001 > stats.kstest(1.2 * draws, law.cdf).pvalue
        )


def test_the_horseshoes_draws_follow_its_density():
    family = fp.Horseshoe()
    draws = family.sample(np.random.default_rng(0), 100_000)
    for end in 0.01, 0.5, 10:
        mass = 2 * integrate.quad(lambda z: np.exp(family.logpdf(z)), 0, end)[0]
        assert np.mean(abs(draws) < end) == pytest.approx(mass, abs=0.005)


def test_a_series_prior_scales_its_family():
    prior, scales = fp.SeriesPrior(fp.Student(3), fp.Polynomial(1)), np.arange(1, 9) ** -1.5
    f = prior.sample(np.random.default_rng(0), (3000, 8))
    assert stats.kstest((f / scales).ravel(), stats.t(3).cdf).pvalue > 0.001
    np.testing.assert_allclose(prior.logpdf(f), stats.t(3, scale=scales).logpdf(f).sum(axis=1))
    assert prior.sample(np.random.default_rng(0), 8).shape == (8,)


def test_scales_that_are_zero_or_underflow():
    prior = fp.SeriesPrior(fp.Cauchy(), [2, 0])
    assert prior.sample(np.random.default_rng(0), 2)[1] == 0
    assert prior.logpdf([[1, 0], [1, 1]]) == pytest.approx([stats.cauchy(0, 2).logpdf(1), -np.inf])
    decay = fp.LevelPower(8)  # Level 3 has the scale 2^-6561.
    logs = decay.log_scales(16)
    expected = np.sum(logs - np.logaddexp(0, 2 * logs) - np.log(np.pi))
    assert fp.SeriesPrior(fp.Cauchy(), decay).logpdf(np.ones(16)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.Cauchy().logpdf(np.nan), "missing"),
        (lambda: fp.Cauchy().logpdf("one"), "text"),
        (lambda: fp.Cauchy().sample(0, 3), "default_rng"),
        (lambda: fp.Cauchy().sample(np.random.default_rng(0), -1), "size"),
        (lambda: fp.SeriesPrior(fp.Cauchy(), [1, 2]).logpdf([1, 2, 3]), "3 coefficients"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(fp.InputError, match=message):
        call()
