"""`density` as a user meets it."""

import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import fastpost as fp

pytestmark = pytest.mark.filterwarnings("error")


def normal(size, seed=0):
    return np.random.default_rng(seed).standard_normal(size)


def distance(fit, truth, low=-6, high=6):
    """The integrated absolute error over a range."""
    x = np.linspace(low, high, 5001)
    return np.trapezoid(abs(np.interp(x, fit.x, fit.mean, 0, 0) - truth.pdf(x)), x)


def coverage(fit, truth):
    heights, (lower, upper) = truth.pdf(fit.x), fit.band()
    return ((lower <= heights) & (heights <= upper))[heights > heights.max() / 100].mean()


def modes(curve):
    inner = curve[1:-1]
    return int(((inner > curve[:-2]) & (inner > curve[2:]) & (inner > curve.max() / 20)).sum())


@pytest.fixture(scope="module")
def fit():
    return fp.density(normal(1000))


def test_a_normal_sample(fit):
    assert distance(fit, stats.norm) < 0.07
    assert coverage(fit, stats.norm) > 0.9
    assert fit.notes == ()
    curves = np.vstack([fit.mean, fit.draws(50)])
    assert np.allclose(np.trapezoid(curves, fit.x), 1)
    assert min(curves.min(), fit.band(simultaneous=True)[0].min()) >= 0
    lower, upper = fit.interval(lambda f: np.trapezoid(f * fit.x, fit.x))
    assert upper - lower == pytest.approx(2 * 1.96 * normal(1000).std() / np.sqrt(1000), rel=0.1)


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 0), (1e3, 1e6), (1e-100, 0)])
def test_a_change_of_units_only_rescales_the_density(fit, scale, shift):
    moved = fp.density(scale * normal(1000) + shift)
    assert np.allclose((moved.x - shift) / scale, fit.x)
    assert np.allclose(moved.mean * scale, fit.mean)
    assert np.allclose(moved.sd * scale, fit.sd)


def test_rho_widens_the_band_and_draws_go_to_a_file(fit, tmp_path):
    tempered = fp.density(normal(1000), rho=0.25, out=tmp_path / "run.h5")
    assert 1.5 < np.median(tempered.sd) / np.median(fit.sd) < 3
    stored = fp.load(tmp_path / "run.h5")
    assert np.allclose(stored.mean("f"), tempered.mean)
    assert np.array_equal(stored.model.x, tempered.x)


def test_a_stated_prior_is_taken_as_it_is():
    sample = np.append(normal(300), 6 + normal(300, 1))
    assert (
        modes(fp.density(sample, prior=fp.SeriesPrior(fp.Cauchy(), fp.LevelPower(1.5))).mean) == 2
    )
    assert modes(fp.density(sample, prior=fp.SeriesPrior(fp.Cauchy(), 0.0)).mean) < 2


def test_no_mass_lies_outside_the_bounds_and_there_is_no_dip_at_them():
    fit = fp.density(np.random.default_rng(1).exponential(size=2000), (0, np.inf))
    assert fit.x[0] == 0
    assert fit.mean[0] == pytest.approx(1, abs=0.15)
    assert distance(fit, stats.expon, 0, 10) < 0.06


def test_far_outliers_and_clusters_leave_the_rest_sharp():
    assert distance(fp.density(np.append(normal(1000), [1e9, -1e300])), stats.norm) < 0.08
    fit = fp.density(np.append(normal(5000), 1e7 + normal(5000, 1)))
    assert distance(fit, stats.norm) == pytest.approx(0.5, abs=0.01)
    assert fit.mean.max() == pytest.approx(0.2, rel=0.05)


def test_far_clusters_stay_sharp_when_the_sketch_is_thinned():
    fit = fp.density(np.append(normal(50_000), 1e4 + normal(50_000, 1)))
    assert distance(fit, stats.norm) == pytest.approx(0.5, abs=0.01)
    assert fit.mean.max() == pytest.approx(0.2, rel=0.03)
    assert np.median(fit.draws(50)[:, abs(fit.x - 5000).argmin()]) == 0


def test_a_light_needle_in_a_large_sample_keeps_its_height():
    fit = fp.density(np.append(normal(199_000), 2 + 1e-5 * normal(1000, 1)))
    assert fit.mean.max() == pytest.approx(0.005 * stats.norm(0, 1e-5).pdf(0), rel=0.15)


def test_a_wide_bin_leaves_narrow_ones_their_detail():
    edges = np.append(np.linspace(-4, 2, 61), 30)
    fit = fp.density(
        np.histogram(normal(10_000) / 2 - np.arange(10_000) % 2 * 2, edges)[0] + 1, edges=edges
    )
    assert modes(fit.mean) == 2


def test_chance_clumps_and_gaps_make_no_spikes():
    truth = stats.gumbel_r()
    fits = [fp.density(truth.rvs(300, random_state=seed)) for seed in range(20)]
    assert max(fit.mean.max() for fit in fits) < 1.5 * truth.pdf(0)


def test_heavy_tails():
    fit = fp.density(np.random.default_rng(2).standard_cauchy(100_000))
    assert distance(fit, stats.cauchy, -30, 30) < 0.02


def test_rounding_leaves_neither_modes_nor_blur():
    fit = fp.density(np.round(2 * normal(10**6)))
    assert (fit.details["rounding"], modes(fit.mean)) == (1, 1)
    assert distance(fit, stats.norm(0, 2), -10, 10) < 0.005


def test_rounding_to_a_few_digits_in_a_large_sample():
    assert distance(fp.density(normal(200_000).astype(np.float16)), stats.norm) < 0.01


def test_heaps_of_coarser_rounding_are_no_modes():
    fit = fp.density(np.append(np.round(5 * normal(3000)), 5 * normal(3000, 1)))
    assert (fit.details["point_masses"], modes(fit.mean)) == ({}, 1)


def test_a_point_mass_and_missing_values_are_reported():
    fit = fp.density(np.r_[np.zeros(800), 3 + normal(200), [np.nan] * 7])
    assert fit.details["point_masses"] == {0: 0.8}
    assert "point mass at 0 holds 80%" in fit.notes[0]
    assert "7 missing" in fit.notes[1]
    assert distance(fit, stats.norm(3), -3, 9) < 0.2


def test_a_few_clipped_or_coded_values_leave_the_rest_alone():
    fit = fp.density(np.append(normal(100_000).clip(max=3), [-999] * 100))
    assert set(fit.details["point_masses"]) == {-999, 3}
    assert distance(fit, stats.norm) < 0.012


def test_counts_in_bins_stand_for_their_points():
    edges = np.linspace(-6, 6, 201)
    counts = np.random.default_rng(3).multinomial(10**7, np.diff(stats.norm.cdf(edges)))
    for fit in (fp.density(counts, edges=edges), fp.density(edges[:-1] + 0.03, weights=counts)):
        assert fit.details["n"] == 10**7
        assert distance(fit, stats.norm) < 0.001


def test_a_billion_counts_converge():
    edges = np.linspace(-7, 7, 2001)
    shares = np.diff(0.9 * stats.norm.cdf(edges) + 0.1 * stats.norm(3, 0.1).cdf(edges))
    fit = fp.density(np.random.default_rng(4).multinomial(10**9, shares), edges=edges)
    assert fit.run.summary().largest_rhat < 1.01
    assert distance(fit, stats.norm, -6, 2) == pytest.approx(0.1 * stats.norm.cdf(2), abs=2e-4)


def test_one_more_point_changes_nothing_at_any_size():
    edges = np.linspace(-7, 7, 501)
    counts = np.random.default_rng(5).multinomial(10**8 - 1, np.diff(stats.norm.cdf(edges)))
    fewer, more = (fp.density(counts + extra * (edges[1:] == 0), edges=edges) for extra in (0, 2))
    assert more.details["n"] == 10**8 + 1
    assert distance(more, stats.norm) == pytest.approx(distance(fewer, stats.norm), rel=0.2)
    lower, upper = more.interval(lambda f: np.trapezoid(f * more.x, more.x))
    assert upper - lower == pytest.approx(2 * 1.96e-4, rel=0.1)


@pytest.mark.parametrize("size", [10**3, 10**5])
def test_a_million_bins_take_about_their_own_memory(fit, size):
    edges = np.linspace(-6, 6, 10**6 + 1)
    counts = np.histogram(normal(size), edges)[0]
    tracemalloc.start()
    fit = fp.density(counts, edges=edges)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * (edges.nbytes + counts.nbytes)
    assert fit.details["n"] == size
    assert distance(fit, stats.norm) < 2.5 / np.sqrt(size)


@pytest.mark.parametrize("size", [500, 10_000])
def test_chains_agree_beside_a_gap_and_leave_it_empty(size):
    rng = np.random.default_rng(6)
    fit = fp.density(np.append(rng.random(size), 3 + rng.random(size)))
    assert fit.run.summary().converged
    assert fit.mean[(fit.x > 1.1) & (fit.x < 2.9)].max() < 0.02
    assert fit.mean.max() < 0.75


@pytest.mark.parametrize(("spread", "scale"), [(0.5, "linear"), (3, "log")])
def test_a_skewed_sample_fills_its_plot(spread, scale):
    sample = np.exp(spread * normal(2000))
    ax = fp.density(sample).plot()
    quartiles = [[quartile, 1] for quartile in np.quantile(sample, [0.25, 0.75])]
    left, right = (ax.transScale + ax.transLimits).transform(quartiles)[:, 0]
    assert (ax.get_xscale(), ax.get_yscale()) == (scale, scale)
    assert 0.1 < left < right - 0.1 < 0.8
    plt.close(ax.figure)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_importance_weights_count_only_by_their_proportions(factor):
    sample = 2 * normal(3000)
    fit = fp.density(sample, weights=factor * np.exp(-3 / 8 * sample**2))
    assert distance(fit, stats.norm) < 0.06
    assert 0.005 < np.median(fit.sd[abs(fit.x) < 1]) < 0.02


def test_duplicating_a_sample_adds_no_detail_and_no_confidence(fit):
    repeated = fp.density(normal(1000).repeat(20))
    assert distance(repeated, stats.norm) < 0.07
    assert np.median(repeated.sd) == pytest.approx(np.median(fit.sd), rel=0.3)


@pytest.mark.parametrize("decimals", [2, 12])
def test_repeats_that_cannot_be_tracked_show_as_noise(decimals):
    fit = fp.density(np.tile(normal(100_000).round(decimals), 50))
    assert 50_000 < int(fit.notes[-1].split()[-2]) < 300_000
    assert distance(fit, stats.norm) < 0.01


def test_two_points_are_enough():
    fit = fp.density([1, 2])
    assert np.trapezoid(fit.mean, fit.x) == pytest.approx(1)


def test_real_samples(shared_data):
    assert 3 <= modes(fp.density(np.loadtxt(shared_data / "stamps.csv", skiprows=1)).mean) <= 8
    for column in np.loadtxt(shared_data / "faithful.csv", skiprows=1, delimiter=",").T:
        fit = fp.density(column)
        assert (modes(fit.mean), fit.details["point_masses"]) == (2, {})


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([], {}, "empty"),
        (iter([]), {}, "empty"),
        ([np.nan] * 3, {}, "all 3 values are missing"),
        (np.ones(50), {}, "constant: every value is 1"),
        (np.ones(100_000), {}, "constant"),
        ([-1, 1], {"bounds": (0, None)}, "outside the bounds"),
        ([0, 1], {"bounds": (1, 0)}, "bounds must be a lower"),
        ([0, 1], {"bounds": 3}, "bounds must be two"),
        ([0, np.inf], {}, "infinite"),
        (np.append(normal(100_000), -np.inf), {}, "infinite"),
        ([-1e308, 1e308], {}, "rescale"),
        ([1e-200, 3e-200], {}, "rescale"),
        (np.ones((3, 2)), {}, "one-dimensional"),
        (["a", "b"], {}, "text"),
        ([1j, 2], {}, "complex"),
        ("sample.csv", {}, "for a file"),
        (3.0, {}, "array or an iterable"),
        ([0, 1], {"weights": [1]}, "one value for each"),
        ([0, 1], {"weights": [1, -1]}, "weights must"),
        ([0, 1], {"weights": [0, 0]}, "no weight"),
        ([3, 4], {"edges": [0, 1]}, "need 3 edges"),
        ([3, 4], {"edges": [0, 2, 1]}, "increase"),
        ([0.3, 0.7], {"edges": [0, 1, 2]}, "whole counts"),
        ([0, 1], {"prior": "cauchy"}, "prior must"),
        ([0, 1], {"rho": 2}, "rho"),
    ],
)
def test_bad_input_is_refused_before_a_file_is_made(samples, options, message, tmp_path):
    with pytest.raises(fp.InputError, match=message):
        fp.density(samples, out=tmp_path / "run.h5", **options)
    assert not list(tmp_path.iterdir())
