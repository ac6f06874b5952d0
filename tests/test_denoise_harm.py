"""Ordinary data that a denoiser can spoil: cycles, crowds of lines, gaps, outliers and units."""

import numpy as np
import pytest
import xarray as xr
from astropy import units
from astropy.utils.masked import Masked
from scipy.ndimage import median_filter

import fastpost as fp
from fastpost.models.denoising.posterior import GridData
from tests import gauntlet
from tests.signals import autoregressive, covered, error, signal, white

pytestmark = pytest.mark.filterwarnings("error")

K = np.arange(1000.0)
SCATTERED = np.sort(np.random.default_rng(5).uniform(0, 1000, 1000))
WAVE = np.sin(K / 50)


def rms(fit, truth, where=slice(None)):
    return np.sqrt(np.mean((fit.mean - truth)[where] ** 2))


def lost(share, shape=1000):
    return np.where(np.random.default_rng(9).random(shape) < share, np.nan, 0)


@pytest.mark.parametrize(
    ("suite", "count", "harm"), [(gauntlet.clean, 24, 1.5), (gauntlet.messy, 4, 2)]
)
def test_a_cut_of_the_gauntlet(suite, count, harm):
    targets = gauntlet.BANDS | {"error": (0, 0.92), "max harm": (0, harm)}
    rows = gauntlet.scored(suite(np.random.default_rng(0), count), targets)
    assert not [(label, figure) for label, figure, (low, high) in rows if not low < figure < high]


def test_forty_lines_are_fitted_as_well_as_with_their_sigma():
    rng = np.random.default_rng(1)
    truth = sum(rng.uniform(3, 12) / (1 + ((K - at) / 4) ** 2) for at in rng.uniform(0, 1000, 40))
    found, told = fp.denoise(truth + white(1000)), fp.denoise(truth + white(1000), sigma=1)
    assert rms(found, truth) < min(1.05 * rms(told, truth), 0.52)


@pytest.mark.parametrize("seed", range(4))
def test_a_short_record_of_strong_seasons_shows_its_floor(seed):
    truth = 100 * np.sin(K[:190] / 3.3) + 30 * np.sin(K[:190] / 1.65 + 1)
    assert rms(fp.denoise(truth + white(190, seed)), truth) < 0.6


@pytest.mark.parametrize("x", [K[:260], SCATTERED[:260]])
@pytest.mark.parametrize("volatility", [1, np.exp(np.sin(K[:260] / 30))])
def test_short_walks_far_above_their_noise_are_not_harmed(x, volatility):
    for seed in range(12):
        steps = 30 * volatility * np.sqrt(np.diff(x, prepend=x[0])) * white(260, seed)
        y = steps.cumsum() + white(260, 99)
        assert rms(fp.denoise(y, x), steps.cumsum()) < 1.4


def test_a_point_is_weak_only_beside_better_ones_on_both_sides():
    precision = np.where((K > 500) | (K == 100), 1.0, 100.0)
    assert K[GridData(WAVE, precision).complete().own < 1].tolist() == [100]


def test_the_crests_of_a_chirp_up_to_the_highest_frequency_are_no_outliers():
    truth = signal("QuadChirp", 4096, 3)
    assert error(fp.denoise(truth + white(4096)), truth) < 0.15


@pytest.mark.parametrize("period", [2.3, 3.1, 4.4, 12])
def test_a_tone_is_signal(period):
    truth = 30 * np.sin(2 * np.pi * K / period)
    assert rms(fp.denoise(truth + white(1000)), truth) < 0.3


@pytest.mark.parametrize("gaps", [lost(0.2), np.where((K > 300) & (K < 400), np.nan, 0)])
def test_a_cycle_is_followed_through_gaps(gaps):
    truth = 3 * np.sin(2 * np.pi * K / 12)
    assert rms(fp.denoise(truth + 0.3 * white(1000) + gaps), truth, np.isnan(gaps)) < 0.1


@pytest.mark.parametrize(("x", "gaps"), [(K, lost(0.1)), (SCATTERED, 0)])
def test_a_bright_curve_does_not_leak_into_its_gaps(x, gaps):
    truth = 1e5 * np.sin(9 * x / 1000)
    fit = fp.denoise(truth + white(1000) + gaps, x)
    assert fit.sigma == pytest.approx(1, abs=0.12)
    assert rms(fit, truth) < 0.4


def test_a_bright_image_does_not_leak_into_its_gaps():
    across = np.linspace(0, 1, 128)
    truth = 1e5 * np.outer(np.sin(5 * across), np.cos(4 * across))
    assert rms(fp.denoise(truth + white(truth.shape) + lost(0.02, truth.shape)), truth) < 0.4


def test_a_rough_signal_is_kept_and_the_band_allows_for_noise():
    truth, noise = signal("Blocks", 2048, 7), autoregressive(2048, 0.7)
    either, stated = fp.denoise(truth + noise), fp.denoise(truth + noise, noise="correlated")
    assert 'noise="correlated"' in either.notes[0]
    assert error(stated, truth) < 0.3 < error(either, truth) < 1.1
    assert covered(either, truth).mean() > 0.92
    walk = 30 * white(2048, 3).cumsum()
    assert error(fp.denoise(walk + white(2048)), walk) < 1.1
    assert not fp.denoise(truth + noise, noise="white").notes


def test_a_wild_reading_with_its_error_bar_does_no_harm():
    sigma, y = np.where(K % 50 == 7, 10, 0.3), 1 + 0.3 * white(1000)
    fit = fp.denoise(np.where(sigma > 1, 21, y), sigma=sigma)
    assert abs(fit.mean - 1).max() < 0.15
    ignored = fp.denoise(np.where(sigma > 1, 1e9, y), sigma=np.where(sigma > 1, np.inf, 0.3))
    assert np.array_equal(ignored.mean, fp.denoise(np.where(sigma > 1, np.nan, y), sigma=0.3).mean)


def test_narrow_lines_with_their_own_larger_error_bars_stay():
    rate = 4 + 3000.0 * (K % 100 == 50)
    y = np.random.default_rng(0).poisson(rate)
    assert np.allclose(fp.denoise(y, sigma=np.sqrt(rate)).mean[50::100], 3004, rtol=0.1)


@pytest.mark.parametrize("noise", ["poisson", "gaussian"])
def test_the_background_beside_a_million_counts(noise):
    rate = 1 + 1e6 * (K >= 200) * np.exp(-abs(K - 200) / 40)
    fit = fp.denoise(np.random.default_rng(0).poisson(rate), noise=noise)
    assert fit.mean[:200].mean() == pytest.approx(1, abs=0.3)


def test_six_decades_of_decay_keep_their_relative_error():
    truth = 10 ** (-6 * K / 1000)
    fit = fp.denoise(truth * (1 + 0.05 * white(1000)))
    assert np.sqrt(np.mean((fit.mean / truth - 1) ** 2)) < 0.02


def test_a_lone_spike_is_kept_and_named_unless_told():
    y = WAVE + white(1000) + 100 * (K == 400)
    kept, removed = fp.denoise(y), fp.denoise(y, noise="robust")
    assert (kept.mean[400], removed.mean[400]) == pytest.approx((y[400], WAVE[400]), abs=1)
    assert "index 400" in kept.notes[0]
    assert K[kept.outliers].tolist() == K[removed.outliers].tolist() == [400]


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_are_discounted_unasked(seed):
    y = 3 * WAVE + np.random.default_rng(seed).standard_t(3, 1000)
    medians = [np.mean((median_filter(y, span) - 3 * WAVE) ** 2) for span in range(5, 80, 6)]
    fit = fp.denoise(y)
    assert "heavy tails" in fit.notes[-1]
    assert error(fit, 3 * WAVE) < min(medians)


@pytest.mark.parametrize("truth", [0 * K, 5 * WAVE, 3 * np.sin(K / 2), 10.0 * (K // 170 % 2)])
def test_the_overall_mean_is_as_sure_as_the_datas(truth):
    lower, upper = fp.denoise(truth + white(1000), sigma=1).interval(np.mean)
    assert upper - lower == pytest.approx(2 * 1.96 / np.sqrt(1000), rel=0.1)


def test_sweeps_up_and_down_are_not_averaged():
    fit = fp.denoise(np.sign(K - 499.5) + 0.1 * white(1000), np.minimum(K, 999 - K))
    assert rms(fit, np.sign(K - 499.5)) < 0.03
    assert "order of their rows" in fit.notes[0]


@pytest.mark.parametrize("x", [17 * 10**17 + np.arange(1000), np.arange(1000).astype("M8[M]")])
def test_vast_integers_and_months_are_positions(x):
    fit = fp.denoise(5 * WAVE + white(1000), x)
    assert np.array_equal(fit.x, x)
    assert np.allclose(fit.mean, fp.denoise(5 * WAVE + white(1000)).mean, atol=0.02)


@pytest.mark.parametrize(("x", "gaps"), [(K, lost(0.2)), (SCATTERED, 0)])
def test_a_users_prior_takes_gaps_and_uneven_positions(x, gaps):
    truth = 5 * np.sin(x / 50)
    fit = fp.denoise(truth + white(1000) + gaps, x, prior=fp.Cauchy(), draws=100)
    assert rms(fit, truth) < 0.25
    assert covered(fit, truth).mean() > 0.9


def test_units_masks_and_names_are_honoured():
    y, sigma = WAVE[:60] + 0.3 * white(60), np.linspace(0.2, 0.4, 60)
    plain = fp.denoise(y, sigma=sigma).mean
    assert np.allclose(fp.denoise(y * units.V, sigma=1000 * sigma * units.mV).mean, plain)

    hidden = K[:60] == 9
    gappy = fp.denoise(np.where(hidden, np.nan, y)).mean
    assert np.array_equal(fp.denoise(Masked(y + 99 * hidden, mask=hidden)).mean, gappy)
    assert np.allclose(fp.denoise([y, np.ma.array(y + 99 * hidden, mask=hidden)]).mean[1], gappy)

    image, sds = (
        xr.DataArray(own.reshape(10, 10), dims=["a", "b"]) for own in (WAVE[:100], 1 + K[:100])
    )
    assert np.array_equal(fp.denoise(image, sigma=sds.T).mean, fp.denoise(image, sigma=sds).mean)
