"""Unknown operators: the heat posterior, Trabs' Table 1 and Lepski's rule, beside their peers."""

import numpy as np
import pytest
from scipy import linalg, stats

import fastpost as fp
from benchmarks.measure import best_of, least_ess, numpyro_nuts, nutpie_nuts
from scripts.reproduce_trabs import SINE_TRUTH, heat_table

RATES = 0.1 * np.pi**2 * np.arange(1.0, 5) ** 2
NOISES = [(1e-6, 1e-6), (1e-8, 1e-4)]
DRAWS = 10_000
TINY = "four coefficients leave the vector loops nearly empty"


def heat_model(noise, theta_noise):
    """Four N(0, 1) coefficients, and a N(0, 4) diffusivity."""
    rng = np.random.default_rng(0)
    y, observed = rng.normal(-np.exp(-RATES) * SINE_TRUTH[:4], noise), rng.normal(1, theta_noise)
    prior, theta_prior = (fp.SeriesPrior(fp.Gaussian(), scale) for scale in (1.0, 2.0))
    return fp.InverseModel(y, fp.operators.Heat(), noise, prior, observed, theta_noise, theta_prior)


def collapse(xp, model, theta):
    """The mean and sd of f given theta, and theta's log posterior, in NumPy or PyTensor."""
    values = xp.exp(-theta[..., None] * RATES)
    variances = values**2 + model.noise**2
    height = -(xp.log(variances) + model.y**2 / variances).sum(-1) / 2 - theta**2 / 8
    height -= ((theta - model.theta_observed) / model.theta_noise) ** 2 / 2
    return values * model.y / variances, model.noise / xp.sqrt(variances), height


def our_rate(benchmark, model):
    """The whole of `sample` counts: set-up, warm-up and the check on convergence."""
    run = benchmark.pedantic(fp.sample, (model, DRAWS), {"threads": 1}, rounds=20, warmup_rounds=1)
    return least_ess(np.dstack([run["theta"], run["f"]])) / benchmark.stats["min"]


@pytest.mark.parametrize("noises", NOISES)
def test_heat_beside_a_numpy_grid(benchmark, report, noises):
    model, rng = heat_model(*noises), np.random.default_rng(1)
    grid = model.theta_observed + model.theta_noise * np.linspace(-10, 10, 4001)
    heights = collapse(np, model, grid)[2]
    weights = np.exp(heights - heights.max())

    def draw():
        counts = rng.multinomial(4 * DRAWS, weights / weights.sum())
        theta = rng.permutation(np.repeat(grid, counts)).reshape(4, DRAWS)
        mean, sd, _ = collapse(np, model, theta)
        return theta, mean + sd * rng.standard_normal(mean.shape)

    seconds, draws = best_of(draw, 20)
    theirs = least_ess(np.dstack(draws)) / seconds
    ours = our_rate(benchmark, model)
    report(f"heat {noises}, min ESS/s", ours, "NumPy grid", theirs, "> 1", missed=TINY)


@pytest.mark.parametrize("noises", NOISES)
def test_heat_beside_nutpie(benchmark, report, noises):
    """NUTS gets the collapsed, whitened posterior, and its warm-up is not counted."""
    model = heat_model(*noises)

    def log_density(xp, z):
        height = collapse(xp, model, model.theta_observed + model.theta_noise * z[0])[2]
        return height - (z[1:] ** 2).sum() / 2

    seconds, z = nutpie_nuts(log_density, 5, DRAWS)
    theta = model.theta_observed + model.theta_noise * z[..., 0]
    mean, sd, _ = collapse(np, model, theta)
    theirs = least_ess(np.dstack([theta, mean + sd * z[..., 1:]])) / seconds
    ours = our_rate(benchmark, model)
    report(f"heat {noises}, min ESS/s", ours, "nutpie", theirs, "> 20", missed=TINY)


K = np.arange(1.0, 256)
SCALES, NOISE = np.exp(-(np.log(K) ** 1.5)), 1e-4
# The operator, theta, its noise, the singular values by any library, and the target.
HEAVY_TAILED = {
    "blur": (
        fp.operators.Blur(), 0.02, 0.004,
        lambda xp, width: xp.exp(-2 * (np.pi * (K // 2) * width) ** 2), ">= 10",
    ),
    "singular values": (fp.operators.SingularValues(), 1 / K, 1e-3, lambda xp, own: own, ">= 30"),
}  # fmt: skip
TRUTHS = {
    "regular": np.sin(K) / K**1.5,
    "rough": np.random.default_rng(5).standard_normal(K.size) / K,
    "sparse": 0.3 * (K % 17 == 3) + np.sin(K) / K**3,
}


SLOWER = {
    ("blur", "rough"): "theta depends on the coefficients that have two modes",
    ("singular values", "regular"): "NUTS mixes well where no coefficient has two modes",
}


def least_bulk_or_tail_ess(draws):
    arviz = pytest.importorskip("arviz_stats.base").array_stats
    tails = arviz.ess(np.moveaxis(draws, 2, 0), method="tail", prob=(0.05, 0.95))
    return min(least_ess(draws), tails.min())


@pytest.mark.parametrize("truth", TRUTHS)
@pytest.mark.parametrize("name", HEAVY_TAILED)
def test_heavy_tails_beside_numpyro(report, name, truth):
    """For NUTS, well-measured coefficients follow theta, and all are on the asinh scale."""
    operator, theta, delta, singular_values, target = HEAVY_TAILED[name]
    rng, prior = np.random.default_rng(0), fp.SeriesPrior(fp.Student(3), SCALES)
    y, observed = rng.normal(operator.apply(theta, TRUTHS[truth]), NOISE), rng.normal(theta, delta)
    model = fp.InverseModel(y, operator, NOISE, prior, observed, delta)
    seconds, run = best_of(lambda: fp.sample(model, 4000, threads=1), 2)
    centre, spread = run.mean("theta"), run.sd("theta")
    typical = singular_values(np, centre)
    follows = abs(run.quantile("f", 0.5)) * typical > 3 * NOISE
    width = np.where(follows, NOISE, np.minimum(SCALES, NOISE / typical))

    def unpack(xp, z):
        theta = centre + spread * z[..., K.size :]
        divisor = xp.where(follows, singular_values(xp, theta), 1.0)
        return theta, (follows * y + width * xp.sinh(z[..., : K.size])) / divisor, divisor

    def log_density(xp, z):
        theta, f, divisor = unpack(xp, z)
        misfit = (((y - singular_values(xp, theta) * f) / NOISE) ** 2).sum()
        misfit += (((theta - observed) / delta) ** 2).sum()
        log_jacobian = xp.log(xp.cosh(z[: K.size]) / abs(divisor)).sum()
        return log_jacobian - misfit / 2 - 2 * xp.log1p((f / SCALES) ** 2 / 3).sum()

    with pytest.importorskip("jax").enable_x64():
        their_seconds, z = numpyro_nuts(log_density, K.size + np.size(theta), 1000, 500)
    theirs, what = unpack(np, z)[1], f"t3, unknown {name}, {truth} truth"
    ours, rate = (
        least_bulk_or_tail_ess(run["f"]) / seconds,
        least_bulk_or_tail_ess(theirs) / their_seconds,
    )
    missed = SLOWER.get((name, truth), "")
    report(f"{what}: least ESS/s", ours, "NumPyro", rate, target, missed=missed)
    stuck = "NUTS has not mixed" * bool(rate * their_seconds < 100)
    gaps = abs(np.median(theirs, (0, 1)) - run.quantile("f", 0.5)) / run.sd("f")
    report(
        f"{what}: largest gap between the medians, in sd", gaps.max(), target="< 0.25", missed=stuck
    )


RANKS = K[:64]
COSINES = np.cos(np.pi * np.outer(RANKS - 0.5, RANKS - 1) / 64) * np.sqrt(2 - (RANKS == 1)) / 8
TURNS = stats.ortho_group.rvs(64, 2, random_state=0)
MATRICES = {
    "diagonal": np.diag(1 / RANKS),
    "Volterra": np.tri(64) @ COSINES / 64,
    "rotated": TURNS[0] / RANKS @ TURNS[1],
}


@pytest.mark.parametrize("name", MATRICES)
def test_a_noisy_matrix_beside_numpyro(report, name):
    """NUTS has the matrix integrated out, never draws it, and is centred on the answer."""
    rng, scales, delta = np.random.default_rng(0), SCALES[:64], 1e-3
    y = rng.normal(MATRICES[name] @ TRUTHS["regular"][:64], NOISE)
    observed, prior = rng.normal(MATRICES[name], delta), fp.SeriesPrior(fp.Student(3), scales)
    model = fp.InverseModel(y, fp.operators.Matrix(), NOISE, prior, observed, delta)
    seconds, run = best_of(lambda: fp.sample(model, 4000, threads=1, keep="f"), 2)
    low, centre, high = np.arcsinh(run.quantile("f", [0.16, 0.5, 0.84]) / scales)

    def log_density(xp, z):
        stretched = centre + (high - low) / 2 * z
        f = scales * xp.sinh(stretched)
        variance, residuals = NOISE**2 + delta**2 * f @ f, y - observed @ f
        log_prior = xp.log(xp.cosh(stretched)) - 2 * xp.log1p((f / scales) ** 2 / 3)
        return log_prior.sum() - (residuals @ residuals / variance + 64 * xp.log(variance)) / 2

    with pytest.importorskip("jax").enable_x64():
        their_seconds, z = numpyro_nuts(log_density, 64, 1000, 600, dense_mass=name != "diagonal")
    theirs, what = scales * np.sinh(centre + (high - low) / 2 * z), f"t3, noisy {name} matrix"
    rates = least_bulk_or_tail_ess(run["f"]) / seconds, least_bulk_or_tail_ess(z) / their_seconds
    missed = "drawing the matrix, for its mean and sd, alone takes the time that 10x allows"
    report(f"{what}: least ESS/s", rates[0], "NumPyro", rates[1], ">= 10", missed=missed)
    gaps = abs(np.median(theirs, (0, 1)) - run.quantile("f", 0.5)) / run.sd("f")
    report(f"{what}: largest gap between the medians, in sd", gaps.max(), target="< 0.25")


def test_table_1(benchmark, report):
    heat_table(replications=2)
    benchmark.pedantic(heat_table, rounds=2)
    seconds, missed = benchmark.stats["min"], "the bound was set on a faster AMD EPYC"
    report("Trabs' Table 1, 9 x 500 posteriors, s", seconds, target="< 5", missed=missed)


@pytest.mark.parametrize("cutoff", [None, 1e4])
@pytest.mark.parametrize(
    ("basis", "sizes"),
    [("trigonometric", np.arange(3, 512, 2)), ("wavelet", 2 ** np.arange(2, 10))],
)
def test_lepski_beside_a_solve_per_level(benchmark, report, basis, sizes, cutoff):
    rng, k, noise = np.random.default_rng(0), np.arange(1.0, 513), 1e-6
    matrix = rng.normal(np.diag(1 / k), noise)
    y = rng.normal(k**-3, noise)

    def ours():
        options = {"ill_posedness": 1, "basis": basis, "max_level": 512, "cutoff": cutoff}
        return fp.lepski(y, fp.operators.Matrix(), noise, matrix, noise, **options)

    def solve_each():
        blocks = (matrix[:size, :size] for size in sizes)
        kept = (each for each in blocks if not cutoff or linalg.svdvals(each)[-1] >= 1 / cutoff)
        return [linalg.solve(block, y[: len(block)]) for block in kept]

    assert benchmark.pedantic(ours, rounds=5, warmup_rounds=1).levels.size == sizes.size
    seconds, _ = best_of(solve_each, 5 if basis == "wavelet" else 1)
    what = f"Lepski, 512 x 512, {sizes.size} {basis} levels{', cut-off' * bool(cutoff)}, calls/s"
    missed = "the top level is 7/8 of the work" * (basis == "wavelet" and not cutoff)
    report(what, 1 / benchmark.stats["min"], "SciPy", 1 / seconds, "> 2", missed=missed)
