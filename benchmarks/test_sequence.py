"""The sequence model's sampler and quadrature, beside a NumPy grid, NUTS and CUQIpy."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
import pywt

import fastpost as fp
from benchmarks.measure import best_of, least_ess, numpyro_nuts, nutpie_nuts

DRAWS = 4000
SHORT_CALL = "tables and Python take a sixth of a call this short"


class Workload(NamedTuple):
    """y_k ~ N(f_k, noise_k^2), with f_k = scale_k t3."""

    y: np.ndarray
    noise: np.ndarray
    scale: np.ndarray

    def model(self, family=None, **options):
        prior = fp.SeriesPrior(family or fp.Student(3), self.scale)
        return fp.SequenceModel(self.y / self.noise, 1, prior, 1 / self.noise, **options)

    def grids(self, points=250):
        """For each coefficient, nodes around zero and around the datum, and their weights."""
        t = np.linspace(-1, 1, points)
        for y, noise, scale in zip(*self, strict=True):
            near = scale * np.sinh(t * np.arcsinh((abs(y) + 10 * noise) / scale))
            nodes = np.sort(np.r_[near, y + 10 * noise * t])
            logs = -2 * np.log(1 + (nodes / scale) ** 2 / 3) - ((nodes - y) / noise) ** 2 / 2
            weights = np.exp(logs - logs.max()) * np.gradient(nodes)
            yield nodes, weights / weights.sum()

    def grid_draws(self, draws):
        rng, grids = np.random.default_rng(1), list(self.grids())
        columns = [rng.permutation(np.repeat(x, rng.multinomial(4 * draws, w))) for x, w in grids]
        return np.array(columns).T.reshape(4, draws, -1)

    def for_nuts(self):
        """f(xp, z) and z's log density, on the asinh scale around the dominant mode."""
        y, noise, scale = self
        log_odds = np.log(2 / np.pi * (2 * np.pi / 3) ** 0.5 * noise / scale) + (y / noise) ** 2 / 2
        log_odds -= 2 * np.log1p((y / scale) ** 2 / 3)
        bump = (scale > noise) | ((abs(y) > 3 * noise) & (log_odds > 0))
        centre, width = bump * np.arcsinh(y / scale), np.where(bump, noise / np.hypot(y, scale), 1)

        def coefficients(xp, z):
            rising = xp.exp(centre + width * z)
            return scale / 2 * (rising - 1 / rising)

        def log_density(xp, z):
            f = coefficients(xp, z)
            square = (f / scale) ** 2
            return (xp.log((1 + square) / (3 + square) ** 4) - ((f - y) / noise) ** 2).sum() / 2

        return coefficients, log_density


def volterra(decay, size=200):
    k = np.arange(1.0, size + 1)
    noise = np.pi * (k - 0.5) / 1e9**0.5
    y = k**-1.5 * np.sin(k) + noise * np.random.default_rng(0).standard_normal(size)
    return Workload(y, noise, np.exp(decay.log_scales(size)))


def doppler(size=2048):
    signal = pywt.data.demo_signal("Doppler", size)
    noisy = 7 * signal / signal.std() + np.random.default_rng(0).standard_normal(size)
    scale = np.exp(fp.LevelPower(1.5).log_scales(size))
    return Workload(fp.bases.Wavelet("sym8").analyse(noisy), np.full(size, size**-0.5), scale)


WORKLOADS = {
    "Volterra": volterra(fp.LogPower(1.5)),
    "Volterra k^-5.5": volterra(fp.Polynomial(5)),
    "Doppler": doppler(),
}


def our_rate(benchmark, workload, draws=DRAWS, rounds=10, every=1):
    """Min ESS/s of the whole call, model included, once no coefficient is found wrong."""
    fp.sample(WORKLOADS["Volterra"].model(), 1)
    run = benchmark.pedantic(lambda: fp.sample(workload.model(), draws, threads=1), rounds=rounds)
    truth = fp.exact(workload.model())
    below = (run["f"] <= truth.quantile(0.5)).mean(axis=(0, 1))
    assert np.all(abs(below - 0.5) < 2 / np.sqrt(draws))
    # Among a million short chains, one of t3's far draws is sure to throw some mean.
    assert draws < DRAWS or np.all(abs(run.mean("f") - truth.mean) < 0.25 * truth.sd)
    return least_ess(run["f"][..., ::every]) / benchmark.stats["min"]


@pytest.mark.parametrize("name", WORKLOADS)
def test_beside_the_numpy_grid(benchmark, report, name):
    # Going first, the grid would be slowed by a third by an allocator that is not yet warm.
    ours = our_rate(benchmark, WORKLOADS[name])
    seconds, draws = best_of(lambda: WORKLOADS[name].grid_draws(DRAWS), 10)
    theirs, missed = least_ess(draws) / seconds, "each draw is tested against the true density"
    report(f"{name}, min ESS/s", ours, "NumPy grid", theirs, ">= 6", missed=missed)


def test_a_million_coefficients(benchmark, report):
    """Four chains of 100 draws take 3.2 GB. The ESS is that of every 500th coefficient."""
    workload = doppler(2**20)
    seconds, draws = best_of(lambda: workload.grid_draws(100)[..., ::500].copy(), 1)
    ours = our_rate(benchmark, workload, 100, rounds=1, every=500)
    report("2^20 coefficients, min ESS/s", ours, "NumPy grid", least_ess(draws) / seconds, ">= 5")


@pytest.mark.parametrize("name", ["Volterra", "Doppler"])
@pytest.mark.parametrize(("peer", "nuts"), [("NumPyro", numpyro_nuts), ("nutpie", nutpie_nuts)])
def test_beside_nuts(benchmark, report, name, peer, nuts):
    """NUTS gets the best of two lengths of warm-up, and NumPyro of two precisions too."""
    coefficients, log_density = WORKLOADS[name].for_nuts()
    theirs, jax = 0, pytest.importorskip("jax")
    for warmup, double in itertools.product((300, 1000), (False, True)[: 1 + (peer == "NumPyro")]):
        with jax.enable_x64(double):
            seconds, z = nuts(log_density, len(WORKLOADS[name].y), 1000, warmup)
        theirs = max(theirs, least_ess(coefficients(np, z)) / seconds)
    report(f"{name}, min ESS/s", our_rate(benchmark, WORKLOADS[name]), peer, theirs, ">= 2")


def test_the_walk_beside_cuqipy(benchmark, report):
    cuqi, workload = pytest.importorskip("cuqi"), WORKLOADS["Volterra"]
    log_density, size = workload.for_nuts()[1], len(workload.y)
    target = cuqi.distribution.UserDefinedDistribution(size, lambda z: log_density(np, z))
    sampler = cuqi.sampler.CWMH(target, initial_point=np.zeros(size))
    seconds, _ = best_of(lambda: sampler.sample(100), 2)
    model = workload.model(sampler="walk")
    benchmark(fp.sample, model, DRAWS, warmup=0, threads=1, warn=False)
    ours = 4 * DRAWS * size / benchmark.stats["min"]
    report("Volterra, plain walk, updates/s", ours, "CUQIpy", 100 * size / seconds, ">= 2")


@pytest.mark.parametrize("name", WORKLOADS)
def test_two_threads(benchmark, report, name):
    model = WORKLOADS[name].model()
    one, _ = best_of(lambda: fp.sample(model, DRAWS, threads=1), 30)
    benchmark.pedantic(fp.sample, (model, DRAWS), {"threads": 2}, rounds=30)
    ours, missed = 1 / benchmark.stats["min"], SHORT_CALL * name.startswith("Volterra")
    report(f"{name}, two threads, calls/s", ours, "one", 1 / one, ">= 1.7", missed=missed)


def test_exact_beside_numpy_quadrature(benchmark, report):
    workload = WORKLOADS["Doppler"]
    seconds, _ = best_of(
        lambda: [(w @ x, (w @ (x - w @ x) ** 2) ** 0.5) for x, w in workload.grids()], 5
    )
    benchmark(fp.exact, workload.model(), threads=1)
    report("Doppler, exact, calls/s", 1 / benchmark.stats["min"], "NumPy", 1 / seconds, ">= 20")


@pytest.mark.parametrize(
    "family",
    [
        fp.Cauchy(),
        fp.Student(7.5),
        fp.Horseshoe(),
        fp.Laplace(),
        fp.PExponential(0.5),
        fp.Gaussian(),
    ],
    ids=repr,
)
def test_families_beside_student_t3(benchmark, report, family):
    workload = WORKLOADS["Volterra"]
    seconds, student = best_of(lambda: fp.sample(workload.model(), DRAWS, threads=1), 10)
    run = benchmark(lambda: fp.sample(workload.model(family), DRAWS, threads=1))
    costs = benchmark.stats["min"] / least_ess(run["f"]), seconds / least_ess(student["f"])
    report(f"{family}, s per effective draw", costs[0], "Student(3)", costs[1], "<= 3")


def test_summary_beside_arviz(benchmark, report):
    stats = pytest.importorskip("arviz_stats.base").array_stats
    model = WORKLOADS["Volterra"].model()
    series = np.ascontiguousarray(np.moveaxis(fp.sample(model, DRAWS)["f"], 2, 0))

    def theirs():
        tail = stats.ess(series, method="tail", prob=(0.05, 0.95))
        return tail, stats.ess(series), stats.rhat(series), stats.mcse(series)

    benchmark.pedantic(fp.Run.summary, setup=lambda: ((fp.sample(model, DRAWS),), {}), rounds=3)
    ours = 1 / benchmark.stats["min"]
    report("Volterra, summary, calls/s", ours, "ArviZ", 1 / best_of(theirs, 2)[0], ">= 2")
