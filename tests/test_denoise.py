"""Accuracy and honesty of the default denoiser, on every kind of noise and shape."""

import numpy as np
import pandas as pd
import pytest
import pywt
from scipy.ndimage import gaussian_filter

import fastpost as fp
from tests.signals import autoregressive, covered, error, signal, smoothed, white

pytestmark = pytest.mark.filterwarnings("error")

REGULAR = signal("Piece-Regular", 1024, 6)
NOISY = REGULAR + white(1024)
PHOTO = pywt.data.camera()[100:164, 200:290] / 15


@pytest.fixture(scope="module")
def fit():
    return fp.denoise(NOISY)


@pytest.mark.parametrize(
    ("name", "limit"),
    [("Blocks", 0.0325), ("Bumps", 0.13), ("HeaviSine", 0.035), ("Doppler", 0.06)],
)
def test_the_error_is_low_and_the_band_holds(name, limit):
    truth = signal(name, 2048, 7)
    fits = [fp.denoise(truth + white(2048, seed)) for seed in range(4)]
    steepest = np.argsort(abs(np.gradient(truth)))[-20:]
    inside = np.array([covered(fit, truth) for fit in fits])
    assert np.mean([error(fit, truth) for fit in fits]) < limit
    assert inside.mean() > 0.93
    assert inside[:, steepest].mean() > 0.85
    assert sum(covered(fit, truth, simultaneous=True).all() for fit in fits) >= 3
    assert all(not fit.notes and abs(fit.sigma - 1) < 0.06 for fit in fits)


def test_pure_noise_gives_a_flat_line():
    assert np.median([np.ptp(fp.denoise(white(1500, seed)).mean) for seed in range(5)]) < 0.15


def test_mean_sd_band_and_draws_describe_one_distribution(fit):
    draws = fit.draws(3000)
    lower, upper = fit.band(0.95)
    assert abs((draws.mean(axis=0) - fit.mean) / fit.sd).max() < 4.5 / np.sqrt(3000)
    assert np.allclose(draws.std(axis=0), fit.sd, rtol=0.08)
    assert np.mean((lower < draws) & (draws < upper)) == pytest.approx(0.95, abs=0.005)
    lower, upper = fit.band(0.9, simultaneous=True)
    whole = ((lower < draws) & (draws < upper)).all(axis=1)
    assert whole.mean() == pytest.approx(0.9, abs=0.03)


def test_the_interval_of_an_area_is_about_that_of_the_datas_sum(fit):
    lower, upper = fit.interval(lambda f: f[100:500].sum())
    assert lower < REGULAR[100:500].sum() < upper
    assert 0.7 < (upper - lower) / (2 * 1.96 * np.sqrt(400)) < 1.6


@pytest.mark.parametrize("points", [2, 3, 5, 8, 23, 24, 65])
def test_a_few_points_are_enough(points):
    fit = fp.denoise(white(points))
    assert fit.draws(3).shape == (3, points)
    assert np.mean([covered(fp.denoise(white(points, seed)), 0) for seed in range(20)]) > 0.7


@pytest.mark.parametrize("lengths", [(149, 150, 151), (1000, 1001, 1024, 1025)])
def test_neighbouring_lengths_are_fitted_alike(lengths):
    def mean_error(points):
        truth = 3 * np.sin(np.linspace(0, 9, points))
        return np.mean([error(fp.denoise(truth + white(points, s)), truth) for s in range(3)])

    errors = [mean_error(points) for points in lengths]
    assert max(errors) < 1.35 * min(errors)


@pytest.mark.parametrize(
    "y", [np.full(256, 5.0), np.arange(300), signal("Blocks", 512, 1), np.ones((9, 40))]
)
def test_data_without_noise_come_back_with_a_note(y):
    fit = fp.denoise(y)
    assert np.array_equal(fit.mean, y)
    assert np.array_equal(fit.draws(2)[1], y)
    assert fit.sigma == 0
    assert "No noise" in repr(fit)


def test_padding_does_not_hide_the_noise():
    assert fp.denoise(np.append(np.zeros(2000), NOISY)).sigma == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("gap", [slice(560, 590), slice(570, 580)])
def test_a_gap_widens_the_band_there_and_nowhere_else(fit, gap):
    y = NOISY.copy()
    y[gap] = np.nan
    gappy = fp.denoise(y)
    far = abs(np.arange(1024) - 580) > 80
    assert gappy.sd[gap].mean() > 1.2 * fit.sd[gap].mean()
    assert np.allclose(gappy.sd[far], fit.sd[far], rtol=0.25)
    assert np.median(gappy.sd[far] / fit.sd[far]) == pytest.approx(1, abs=0.03)
    assert covered(gappy, REGULAR)[gap].all()


def test_half_the_points_may_be_missing(fit):
    missing = white(1024, 1) > 0
    gappy = fp.denoise(np.ma.array(NOISY, mask=missing))
    assert np.mean((gappy.mean - REGULAR)[~missing] ** 2) < 2.5 * error(fit, REGULAR)
    assert covered(gappy, REGULAR)[missing].mean() > 0.93


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-12, 0), (1, 1e6), (-1e290, 0)])
def test_integers_and_units_do_not_matter(factor, offset):
    ecg = pywt.data.ecg().astype(np.int32)
    plain, changed = fp.denoise(ecg), fp.denoise(ecg * float(factor) + offset)
    assert np.allclose((changed.mean - offset) / factor, plain.mean, rtol=0, atol=1e-6)
    assert np.allclose(changed.sd / abs(factor), plain.sd, rtol=1e-6)


def test_one_end_does_not_leak_into_the_other():
    ramp = np.linspace(0, 100, 700)
    fits = [fp.denoise(ramp + white(700, seed)) for seed in range(5)]
    ends = np.r_[:10, -10:0]
    assert np.mean([(fit.mean - ramp)[ends] ** 2 for fit in fits]) < 0.08
    assert np.mean([covered(fit, ramp)[ends] for fit in fits]) > 0.9


def test_a_very_strong_signal_loses_no_digits():
    truth = signal("HeaviSine", 1024, 1e7)
    assert error(fp.denoise(truth + white(1024)), truth) < 0.4


# The frame at a sudden rise takes the quiet side's level, and keeps its noise.
@pytest.mark.parametrize(
    ("sd", "limit"), [(np.linspace(0.2, 2, 1024), 1.3), (np.repeat([0.4, 2.0], 512), 2)]
)
def test_the_band_follows_noise_that_varies(sd, limit):
    y = REGULAR + sd * white(1024)
    found, told = fp.denoise(y), fp.denoise(y, sigma=sd)
    assert np.median(abs(np.log(found.sigma / sd))) < 0.1
    assert error(found, REGULAR) < limit * error(told, REGULAR)
    assert covered(found, REGULAR).mean() > 0.93
    assert np.median(found.sd[-300:]) > 1.8 * np.median(found.sd[:300])


def test_each_point_counts_by_its_own_sigma():
    sd = np.where(white(1024, 1) > 0, 0.5, 5.0)
    y, even = REGULAR + sd * white((4, 1024)), np.sqrt(np.mean(sd**2))
    weighted, unweighted = fp.denoise(y, sigma=sd), fp.denoise(y, sigma=even)
    assert error(weighted, REGULAR) < 0.3 * error(unweighted, REGULAR)
    assert covered(weighted, REGULAR).mean() > 0.93


@pytest.mark.parametrize("noise", [smoothed(2048, np.ones(4)), smoothed(2048, np.hanning(11))])
def test_filtered_noise_is_noticed_and_removed(noise):
    truth = signal("Blocks", 2048, 7)
    fit = fp.denoise(truth + noise)
    assert "correlated" in fit.notes[0]
    assert error(fit, truth) < 0.3
    assert covered(fit, truth).mean() > 0.93


@pytest.mark.parametrize("step", [0.1, 0.3, 0.9])
def test_a_tone_is_told_from_correlated_noise(step):
    truth = 3 * np.sin(step * np.arange(1000))
    fit = fp.denoise(truth + autoregressive(1000, 0.8), noise="correlated")
    assert error(fit, truth) < 0.7
    assert covered(fit, truth).mean() > 0.93


def test_a_smooth_random_signal_is_not_taken_for_noise():
    truth = 5 * smoothed(2048, np.hanning(21), seed=1)
    assert error(fp.denoise(truth + white(2048)), truth) < 0.35


def test_correlated_noise_is_mostly_found_in_a_few_hundred_points():
    truth = signal("Doppler", 300, 7)
    fits = [fp.denoise(truth + autoregressive(300, 0.7, seed)) for seed in range(6)]
    assert np.mean([covered(fit, truth) for fit in fits]) > 0.85


@pytest.mark.parametrize("sd", [0.2, 0.3])
def test_rounding_does_not_hide_faint_noise(sd):
    truth = 10 * np.exp(-(np.linspace(-10, 10, 1000) ** 2))
    y = np.round(truth + sd * white(1000))
    fit = fp.denoise(y)
    assert error(fit, truth) < 0.2 * np.mean((y - truth) ** 2)
    assert covered(fit, truth).mean() > 0.93
    assert np.allclose(fp.denoise(7 - y / 3).mean, 7 - fit.mean / 3)


@pytest.mark.parametrize("rate", [0.05, 0.3])
def test_rare_counts_are_noise_even_if_not_declared(rate):
    fit = fp.denoise(np.random.default_rng(0).poisson(rate, 1000))
    assert error(fit, rate) < 0.1 * rate


def test_an_images_shot_noise_is_found_in_any_units():
    rate = pywt.data.camera()[100:230, 150:310] / 5
    fit = fp.denoise(100 + 4.0 * np.random.default_rng(0).poisson(rate))
    assert np.median(abs(np.log(fit.sigma / 4 / np.sqrt(rate)))) < 0.1
    assert abs(np.mean(fit.mean - 100 - 4 * rate)) < 0.5


@pytest.mark.parametrize("x", [np.sort(white(800, 2)), np.repeat(np.linspace(-2, 2, 80), 10)])
def test_uneven_steps_on_a_steep_slope_are_not_noise(x):
    fit = fp.denoise(300 * np.sin(2 * x) + white(800), x)
    assert fit.sigma == pytest.approx(1, abs=0.15)


def test_the_band_holds_past_the_last_value():
    truth = 5 * np.sin(np.arange(1000) / 50)
    y = np.where(np.arange(1000) < 900, truth + white(1000), np.nan)
    assert covered(fp.denoise(y), truth)[900:].all()


@pytest.mark.parametrize(("peak", "limit"), [(1, 0.06), (10, 0.11), (1000, 0.2)])
def test_counts_from_low_to_high(peak, limit):
    rate = peak * (REGULAR - REGULAR.min()) / np.ptp(REGULAR)
    fits = [fp.denoise(np.random.default_rng(s).poisson(rate), noise="poisson") for s in range(3)]
    draws = fits[0].draws(1000)
    assert np.mean([error(fit, rate) for fit in fits]) < limit * rate.mean()
    assert np.mean([covered(fit, rate) for fit in fits]) > 0.87
    assert min(draws.min(), fits[0].band(simultaneous=True)[0].min()) >= 0
    assert abs((draws.mean(axis=0) - fits[0].mean) / fits[0].sd).max() < 0.3
    assert np.median(draws.std(axis=0) / fits[0].sd) == pytest.approx(1, abs=0.05)


def test_no_counts_at_all_leave_a_small_rate_possible():
    lower, upper = fp.denoise(np.zeros(200), noise="poisson").band()
    assert not lower.any()
    assert 0.005 < np.median(upper) < 0.05


def test_the_order_of_x_is_kept_and_does_not_matter(fit):
    x = np.linspace(30, 20, 1024) ** 2
    shuffle = np.random.default_rng(0).permutation(1024)
    shuffled = fp.denoise(NOISY[::-1][shuffle], x[shuffle])
    assert np.array_equal(shuffled.x, x[shuffle])
    assert np.allclose(shuffled.mean, fit.mean[::-1][shuffle], atol=0.05)


def test_scattered_positions_beat_taking_them_as_even():
    x = np.sort(np.random.default_rng(0).random(800))
    truth = 40 * np.sin(12 * x)
    y = truth + white(800, 1)
    fit = fp.denoise(y, x)
    assert error(fit, truth) < 0.4 * error(fp.denoise(y), truth)
    assert covered(fit, truth).mean() > 0.93


def test_repeated_positions_pool_their_values():
    x = np.tile(np.arange(256), 4)
    truth = signal("Bumps", 256, 5)[x]
    y = truth + white(1024)
    pooled = fp.denoise(y, x, sigma=1)
    assert np.allclose(pooled.mean[:256], fp.denoise(y.reshape(4, -1).mean(axis=0), sigma=0.5).mean)
    assert np.array_equal(pooled.draws(1)[0, :256], pooled.draws(1)[0, -256:])


def test_one_of_several_repeats_may_be_missing():
    y = np.append(white(99), np.nan)
    assert covered(fp.denoise(y, np.arange(100) // 4), 0).all()


def test_a_crowd_of_peaks_is_not_taken_for_noise():
    rng, x = np.random.default_rng(3), np.arange(400)
    truth = sum(rng.uniform(200, 900) / (1 + ((x - at) / 1.5) ** 2) for at in rng.choice(x, 35))
    assert error(fp.denoise(truth + white(400)), truth) < 1.1


def test_a_series_lends_its_dates_and_name():
    dates = pd.date_range("2021", periods=64)
    fit = fp.denoise(pd.Series(NOISY[:64], dates, name="flow"))
    assert np.array_equal(fit.x, dates)
    assert fit.labels[1] == "flow"


def test_tempering_is_the_same_as_more_noise():
    assert np.allclose(fp.denoise(NOISY, sigma=1, rho=0.25).sd, fp.denoise(NOISY, sigma=2).sd)


@pytest.mark.parametrize("shape", [(45, 61), (64, 9)])
def test_an_image_of_any_shape(shape):
    truth = PHOTO[: shape[0], : shape[1]]
    fit = fp.denoise(truth + white(shape))
    assert error(fit, truth) < 0.3
    assert covered(fit, truth).mean() > 0.88
    assert np.allclose(fit.draws(600).std(axis=0), fit.sd, rtol=0.2)


def test_the_camera_image():
    truth = pywt.data.camera()
    fit = fp.denoise(truth + 20 * white(truth.shape))
    assert 10 * np.log10(255**2 / error(fit, truth)) > 30.1
    assert covered(fit, truth).mean() > 0.93


def test_a_hole_in_an_image_is_filled_with_a_wider_band():
    y = PHOTO + white(PHOTO.shape)
    y[20:32, 30:42] = np.nan
    fit = fp.denoise(y)
    whole = fp.denoise(PHOTO + white(PHOTO.shape))
    assert fit.sd[20:32, 30:42].mean() > 1.25 * whole.sd[20:32, 30:42].mean()
    assert covered(fit, PHOTO)[20:32, 30:42].mean() > 0.85


def test_correlated_noise_in_an_image():
    truth = pywt.data.camera()[:200, 100:230] / 15
    noise = gaussian_filter(white(truth.shape), (0, 1))
    fit = fp.denoise(truth + noise / noise.std())
    assert error(fit, truth) < 0.25
    assert covered(fit, truth).mean() > 0.93


def test_real_spectra_keep_their_ends_and_lose_their_noise(shared_data):
    esca = np.loadtxt(shared_data / "esca.asc")
    fit = fp.denoise(esca)
    assert np.all(abs(fit.mean - esca)[np.r_[:8, -8:0]] < 3 * np.max(fit.sigma))

    interpolated = np.loadtxt(shared_data / "LS4.txt", skiprows=19, max_rows=3988)[:, 1]
    fit = fp.denoise(interpolated)
    assert "correlated" in fit.notes[0]
    assert np.std(interpolated - fit.mean) < 5  # Its fringes, of sd 20, are signal.
    assert 3 < np.median(fit.sd) < 15  # The band allows for the noise that is kept.


def test_real_bands_follow_the_noise(shared_data):
    counts = np.loadtxt(shared_data / "Atto550_DNA.txt", skiprows=10)[:, 1]
    fit = fp.denoise(counts)
    lit = slice(1050, 3800)
    assert np.median(abs(np.log(fit.sigma[lit] / np.sqrt(fit.mean[lit])))) < 0.15
    assert np.median(fit.sd[1030:1100]) > 15 * np.median(fit.sd[3000:3500])

    lines = (shared_data / "J_MUR_MARS_17_0001.ttt").read_text("latin-1").replace(",", ".")
    fit = fp.denoise(np.loadtxt(lines.splitlines()[7:], delimiter=";")[:, 4])
    assert fit.sigma.max() > 3 * fit.sigma.min()
