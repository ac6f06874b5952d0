"""DensityModel's sampler beside NUTS, on the slides' density with 255 coefficients in 1024 bins."""

import numpy as np
import pytest
import pywt
from scipy import stats

import fastpost as fp
from benchmarks.measure import best_of, least_ess, numpyro_nuts, nutpie_nuts

BINS, INDEX = 1024, np.arange(1, 256)
LEVEL = np.floor(np.log2(INDEX))
SCALES = 2 ** -(LEVEL**1.5)
SIZES = [10**4, 10**9]


def waves(rows, first_level):
    cuts = 2 ** np.arange(first_level, 10)
    return 32 * pywt.waverec(np.split(np.eye(BINS)[rows], cuts, axis=1), "sym8", "periodization")


BASIS = waves(INDEX, 0)
TRUTH = np.exp((4 * np.cos(INDEX) ** 3 * 2 ** (-2.5 * LEVEL)) @ BASIS)


def counts_for(n):
    return np.random.default_rng(0).multinomial(n, TRUTH / TRUTH.sum())


def model_for(n, family=None, **options):
    prior = fp.SeriesPrior(family or fp.Cauchy(), fp.LevelPower(1.5))
    return fp.DensityModel(counts_for(n), prior=prior, levels=8, **options)


def asinh_scale(y, noise, scales):
    """Cauchy coefficients f(xp, z) that are observed as y, with z near 0 at the likelier mode."""
    log_odds = np.log((2 / np.pi) ** 0.5 * noise / scales) + (y / noise) ** 2 / 2
    log_odds -= np.log1p((y / scales) ** 2)
    bump = (noise < scales) | ((abs(y) > 3 * noise) & (log_odds > 0))
    centre, width = bump * np.arcsinh(y / scales), np.where(bump, noise / np.hypot(y, scales), 1)

    def coefficients(xp, z):
        rising = xp.exp(centre + width * z)
        return scales / 2 * (rising - 1 / rising)

    return coefficients


def for_nuts(n):
    """f(xp, z) and z's log density: on the asinh scale round the mode, by a blocked transform."""
    counts = counts_for(n)
    shares = (counts + 0.5) / (counts + 0.5).sum()
    y, noise = BASIS @ np.log(shares) / BINS, np.sqrt(BASIS**2 @ (1 / shares) / n) / BINS
    coefficients = asinh_scale(y, noise, SCALES)
    # Levels 0 to 5 become 64 scaling coefficients, and eight overlapping blocks share one matrix.
    fine = waves(np.arange(256), 6)
    bands = ((0, 8), (64, 8), (128, 16))
    blocks = np.array(
        [
            np.hstack([at + np.arange((b - 1) * w, (b + 2) * w) % (8 * w) for at, w in bands])
            for b in range(8)
        ]
    )
    coarse, shared = BASIS[:63] @ fine[:64].T / BINS, np.ascontiguousarray(fine[blocks[0], :128])

    def log_density(xp, z):
        f = coefficients(xp, z)
        curve = xp.dot(xp.concatenate([xp.dot(f[:63], coarse), f[63:]])[blocks], shared).ravel()
        top = curve.max()
        likelihood = xp.dot(f, BASIS @ counts) - float(n) * (
            top + xp.log(xp.exp(curve - top).sum())
        )
        return likelihood - xp.log(1 + (f / SCALES) ** 2).sum() / 2

    return coefficients, log_density


def speed(model, draws=3000):
    """The least ESS per second of one core, with the warm-up counted, and the run."""
    fp.sample(model, 10, chains=1, warmup=0)
    seconds, run = best_of(lambda: fp.sample(model, draws, threads=1, warn=False), 1)
    return least_ess(run["f"][..., 1:]) / seconds, run


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("peer", ["NumPyro", "nutpie"])
def test_beside_nuts(n, peer, report):
    coefficients, log_density = for_nuts(n)
    if peer == "NumPyro":
        # Single precision cannot tell log likelihoods of 1e9 apart.
        with pytest.importorskip("jax").enable_x64():
            seconds, z = numpyro_nuts(log_density, INDEX.size, 1000)
    else:
        seconds, z = nutpie_nuts(log_density, INDEX.size, 1000)
    theirs = coefficients(np, z)
    ours, run = speed(model_for(n))
    rate = least_ess(theirs) / seconds
    missed = "nutpie varies fourfold from run to run, with its visits to rare modes" * (
        (peer, n) == ("nutpie", 10**4)
    )
    report(f"density n={n:.0e}: least ESS/s", ours, peer, rate, ">= 20", missed=missed)
    report(f"density n={n:.0e}: largest R-hat", run.summary().largest_rhat, target="< 1.01")
    # Under Cauchy tails, one rare visit to a bump throws a mean.
    gaps = abs(run.quantile("f", 0.5)[1:] - np.median(theirs, (0, 1))) / run.sd("f")[1:]
    report(f"density n={n:.0e}: gap to {peer}'s medians, in sd", gaps.max(), target="< 0.25")


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    "family",
    [fp.Cauchy(), fp.Horseshoe(), fp.Laplace(), fp.Gaussian(), fp.PExponential(0.5)],
    ids=str,
)
def test_families(n, family, report):
    ours, student = (speed(model_for(n, each), 1000)[0] for each in (family, fp.Student(3)))
    report(f"density n={n:.0e}, {family}: least ESS/s", ours, "Student(3)", student, ">= 1/3")


@pytest.mark.parametrize("n", [50, 10**6, 10**12])
def test_a_density_that_is_nearly_zero_on_most_of_its_range(n, report):
    shares = stats.norm(0.4, 0.04).pdf((np.arange(BINS) + 0.5) / BINS)
    counts = np.random.default_rng(0).multinomial(n, shares / shares.sum())
    rate, run = speed(fp.DensityModel(counts, levels=8), 1000)
    report(f"narrow density n={n:.0e}: least ESS/s", rate)
    report(f"narrow density n={n:.0e}: largest R-hat", run.summary().largest_rhat)


EDGES = np.linspace(0, 1, 257)
ABRUPT = {
    "box": stats.uniform(0.3, 0.4).cdf(EDGES),
    "exponential": stats.expon(0.2, 0.1).cdf(EDGES),
    "two modes": stats.norm(0.2, 0.03).cdf(EDGES) + stats.norm(0.75, 0.03).cdf(EDGES),
    "beta": stats.beta(4, 6).cdf(EDGES),
}


class Dispersed(fp.DensityModel):
    """Each chain starts at the mode for its own scales, which are wrong by factors of about 20."""

    def start(self, rng):
        scales = self.prior.scales_for(self.size) * np.exp(3 * rng.standard_normal(self.size))
        other = fp.DensityModel(self.counts, prior=fp.SeriesPrior(fp.Cauchy(), scales))
        return other.start(rng) | {"scales": super().start(rng)["scales"]}


@pytest.mark.parametrize("n", [10**4, 10**6, 10**9])
@pytest.mark.parametrize("shape", ABRUPT)
def test_mixing_where_a_density_falls_abruptly(shape, n, report):
    shares = np.diff(ABRUPT[shape])
    model = Dispersed(np.random.default_rng(1).multinomial(n, shares / shares.sum()))
    seconds, run = best_of(lambda: fp.sample(model, 2000, threads=1, warn=False), 1)
    rare = shape == "box" or (shape, n) == ("exponential", 10**9)
    missed = "chains seldom pass between rival sets that differ in several wavelets" * rare
    rhat = run.summary().largest_rhat
    report(f"{shape} n={n:.0e}: largest R-hat", rhat, target="< 1.02", missed=missed)
    report(f"{shape} n={n:.0e}: least ESS", run.summary()["f"]["ess_bulk"].min())
    report(f"{shape} n={n:.0e}: seconds", seconds)


def test_simulation_based_calibration(report):
    rng, ranks = np.random.default_rng(0), []
    for seed in range(900):
        truth = SCALES[:63] * rng.standard_cauchy(63)
        curve = fp.bases.Wavelet().synthesise(np.append(0, truth), 256)
        shares = np.exp(curve - curve.max())
        counts = rng.multinomial([50, 10**4, 10**9][seed % 3], shares / shares.sum())
        run = fp.sample(
            fp.DensityModel(counts, levels=6), 19, chains=1, warmup=150, thin=10, seed=seed
        )
        ranks.append((run["f"][0, :, 1:] < truth).sum(axis=0))
    each = [
        stats.chisquare(np.bincount(own // 2, minlength=10)).pvalue for own in np.transpose(ranks)
    ]
    report("density calibration: least p-value times 63", 63 * min(each), target="> 0.01")
