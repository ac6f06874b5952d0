"""InverseModel's learnt scales, against quadrature and on a blur that fixed scales misjudge."""

import dataclasses

import numpy as np
import pytest
from scipy import special, stats

import fastpost as fp
from fastpost.operators import Blur, Convolution, Heat, Matrix
from tests.helpers import z_scores

K = np.arange(1.0, 6)
Y, NOISE = np.array([0.9, -0.11, 0.05, 0.004, -0.013]), 0.01
SMOOTHNESS = np.linspace(0, 12, 121)[1:] - 0.05
LOG_TAUS = np.linspace(-9, 9, 61)


def largest_error(run, log_masses, axes):
    """In Monte Carlo errors, at the quartiles of each axis of a grid of equal cells."""
    masses, worst = special.softmax(log_masses), 0
    for axis, (name, grid) in enumerate(axes.items()):
        below = np.cumsum(np.moveaxis(masses, axis, 0).reshape(grid.size, -1).sum(axis=1))
        cuts = np.searchsorted(below, [0.25, 0.5, 0.75])
        draws = np.log(run[name]) if name == "tau" else run[name]
        events = draws[..., None] < grid[cuts] + (grid[1] - grid[0]) / 2
        worst = max(worst, z_scores(events, below[cuts]).max())
    return worst


def test_the_smoothness_and_theta_agree_with_quadrature():
    thetas = np.linspace(0, 2, 201)
    gains = np.exp(-0.02 * np.pi**2 * K**2 * thetas[:, None, None])
    sds = np.hypot(NOISE, gains * K ** (-0.5 - SMOOTHNESS[:, None]))
    logs = stats.norm(0, sds).logpdf(Y).sum(-1) + stats.norm(1, 0.2).logpdf(thetas)[:, None]
    model = fp.InverseModel(Y, Heat(0.02), NOISE, fp.HierarchicalGaussian(2), 1.0, 0.2)
    run, axes = fp.sample(model, threads=1), {"theta": thetas, "smoothness": SMOOTHNESS}
    assert "tau" not in list(run)
    assert largest_error(run, logs - 2 * SMOOTHNESS, axes) < 4.5
    assert largest_error(run, logs - SMOOTHNESS, axes) > 8


def rotated(gains):
    """The same posterior under a full matrix."""
    turn = stats.ortho_group.rvs(5, random_state=0)
    return turn @ Y, Matrix(), turn * gains


def turned(gains):
    """And under a kernel that is not symmetric."""
    theta = np.array([gains[0], *gains[1] * np.array([0.6, 0.8]), gains[3], 0])
    return Convolution(False).apply(theta, Y / gains), Convolution(False), theta


@pytest.mark.parametrize("problem", [rotated, turned])
def test_both_scales_of_a_bare_family_agree_with_quadrature(problem):
    gains = np.array([1, 0.5, 0.5, 0.05, 0.05])
    y, operator, theta = problem(gains)
    model = fp.InverseModel(y, operator, NOISE, fp.Laplace(), theta)
    # The density of Laplace's law plus the normal.
    ratios = NOISE / (gains * np.exp(LOG_TAUS[:, None, None]) * K ** (-0.5 - SMOOTHNESS[:, None]))
    sides = [special.erfcx((ratios + sign * Y / NOISE).clip(-35) / 2**0.5) for sign in (1, -1)]
    far = np.log(2) + (ratios - abs(Y) / NOISE) ** 2 / 2
    logs = np.log(ratios) + np.where(abs(Y) / NOISE - ratios > 30, far, np.log(sum(sides)))
    centre = np.log(abs(y).max() / abs(operator.evaluate(theta, 5)).max())
    logs = logs.sum(-1) - SMOOTHNESS + stats.norm(centre, 3).logpdf(LOG_TAUS)[:, None]
    axes = {"tau": LOG_TAUS, "smoothness": SMOOTHNESS}
    assert largest_error(fp.sample(model, threads=1), logs, axes) < 4.5
    assert largest_error(fp.sample(dataclasses.replace(model, rho=0.01)), logs, axes) > 8


def test_learnt_scales_find_a_width_that_scales_too_smooth_miss():
    k, held = np.arange(1, 102), {"learnt": 0, "fixed": 0}
    priors = {"learnt": fp.Student(3), "fixed": fp.SeriesPrior(fp.Student(3), fp.LogPower(2))}
    for rng in map(np.random.default_rng, range(5)):
        y = rng.normal(Blur().apply(0.02, rng.standard_normal(k.size) / k), 1e-4)
        for name, prior in priors.items():
            model = fp.InverseModel(y, Blur(), 1e-4, prior, 0.024, 0.004)
            run = fp.sample(model, 300, chains=2, warmup=200, threads=1, warn=False)
            low, high = run.quantile("theta", [0.025, 0.975])
            held[name] += low < 0.02 < high
    assert held["learnt"] >= 4
    assert held["fixed"] <= 1
