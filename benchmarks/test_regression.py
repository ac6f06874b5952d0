"""RegressionModel's sampler beside NUTS, with a coefficient for each cell."""

import numpy as np
import pytest
import pywt
from scipy.special import expit

import fastpost as fp
from benchmarks.measure import least_ess, numpyro_nuts, nutpie_nuts
from benchmarks.test_density_sampler import asinh_scale, speed

TRIALS, EXPOSURE = 30, 10
PRIOR = fp.SeriesPrior(fp.Cauchy(), fp.LevelPower(1.5))


def model_for(kind, cells):
    rng, x = np.random.default_rng(0), (np.arange(cells) + 0.5) / cells
    f = np.sin(2 * np.pi * x) + 1.5 * np.exp(-(((x - 0.3) / 0.02) ** 2))
    if kind == "binomial":
        y, likelihood = rng.binomial(TRIALS, expit(f)), fp.likelihoods.Binomial(TRIALS)
    else:
        y, likelihood = rng.poisson(EXPOSURE * np.exp(f)), fp.likelihoods.Poisson(EXPOSURE)
    return fp.RegressionModel(y, likelihood, PRIOR)


def refinement(coarse, fine):
    """The matrix from `coarse` scaling coefficients, and the wavelets after them, to `fine`."""
    cuts = 2 ** np.arange(coarse.bit_length() - 1, fine.bit_length() - 1)
    return pywt.waverec(np.split(np.eye(fine), cuts, axis=1), "sym8", "periodization")


def transform(cells):
    """The wavelet synthesis, two levels at a time, in blocks that share one small matrix."""
    first, stages = refinement(1, 64), []
    for fine in 4 ** np.arange(4, cells.bit_length() // 2 + 1):
        blocks = np.split(refinement(int(fine) // 4, int(fine)), fine // 64, axis=1)
        rows = np.flatnonzero(blocks[0].any(axis=1))
        start = np.select([rows >= fine // 2, rows >= fine // 4], [fine // 2, fine // 4])
        length = np.maximum(start, fine // 4)
        shifts = np.arange(len(blocks))[:, None] * length // len(blocks)
        stages.append((fine, start + (rows + shifts) % length, blocks[0][rows]))

    def synthesise(xp, f):
        curve = xp.dot(f[:64], first)
        for fine, inputs, shared in stages:
            curve = xp.dot(xp.concatenate([curve, f[fine // 4 : fine]])[inputs], shared).ravel()
        return curve * cells**0.5

    return synthesise


def for_nuts(kind, model):
    """f(xp, z) and z's log density, on the asinh scale round the mode."""
    y, synthesise, scales = model.y, transform(model.size), PRIOR.scales_for(model.size)
    if kind == "binomial":
        link = np.log((y + 0.5) / (TRIALS - y + 0.5))
        variance = 1 / (y + 0.5) + 1 / (TRIALS - y + 0.5)
    else:
        link, variance = np.log((y + 0.5) / EXPOSURE), 1 / (y + 0.5)
    basis = model.curve(np.eye(model.size))
    np.testing.assert_allclose(synthesise(np, link), link @ basis, atol=1e-6)
    noise = np.sqrt(basis**2 @ variance) / y.size
    coefficients = asinh_scale(basis @ link / y.size, noise, scales)

    def log_density(xp, z):
        f = coefficients(xp, z)
        rates = xp.exp(synthesise(xp, f))
        totals = TRIALS * xp.log(1 + rates) if kind == "binomial" else EXPOSURE * rates
        return xp.dot(f, basis @ y) - totals.sum() - xp.log(1 + (f / scales) ** 2).sum() / 2

    return coefficients, log_density


@pytest.mark.parametrize("cells", [256, 4096])
@pytest.mark.parametrize("kind", ["binomial", "poisson"])
@pytest.mark.parametrize("peer", ["NumPyro", "nutpie"])
def test_beside_nuts(kind, cells, peer, report):
    model, draws = model_for(kind, cells), 1000 if cells == 256 else 300
    coefficients, log_density = for_nuts(kind, model)
    if peer == "NumPyro":
        with pytest.importorskip("jax").enable_x64():
            seconds, z = numpyro_nuts(log_density, cells, draws)
    else:
        seconds, z = nutpie_nuts(log_density, cells, draws)
    theirs, name = coefficients(np, z), f"{kind} regression, {cells} cells"
    ours, run = speed(model, 3 * draws)
    report(f"{name}: least ESS/s", ours, peer, least_ess(theirs) / seconds, ">= 10")
    report(f"{name}: largest R-hat", run.summary().largest_rhat, target="< 1.02")
    curves = model.curve(run["f"][:, ::10])
    gaps = abs(curves.mean(axis=(0, 1)) - model.curve(theirs.mean(axis=(0, 1))))
    gaps /= curves.std(axis=(0, 1))
    report(f"{name}: median gap to {peer}'s curve, in sd", np.median(gaps), target="< 0.25")
