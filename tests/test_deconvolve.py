import numpy as np
import pandas as pd
import pytest
import pywt
from scipy import signal

import fastpost as fp

LOPSIDED = np.array([1, 6, 4, 3, 2, 1, 0.5]) / 17.5


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def blurred(function, size, kernel=LOPSIDED):
    """A function of [0, 1], and its blur, into which values from beyond the ends enter."""
    before = len(kernel) - 1 - kernel.argmax()
    whole = function((np.arange(size + len(kernel) - 1) - before) / size)
    return whole[before : before + size], np.convolve(whole, kernel, "valid")


def bell(width):
    values = signal.windows.gaussian(8 * width + 1, width)
    return values / values.sum()


def wave(t):
    return np.sin(7 * t) + (t > 0.7)


def error(fit, truth):
    return np.mean((fit.mean - truth) ** 2)


def coverage(fit, truth):
    lower, upper = fit.band()
    return np.mean((lower <= truth) & (truth <= upper))


@pytest.fixture(scope="module")
def plain():
    truth, clean = blurred(wave, 200)
    y = clean + 0.05 * noise(200)
    return truth, y, fp.deconvolve(y, LOPSIDED)


def test_beats_tikhonov_tuned_against_the_truth():
    truth = pywt.data.demo_signal("Bumps", 1024)
    kernel = np.exp(-abs(np.fft.fftfreq(1024)) / 0.005)
    transfer = np.fft.rfft(kernel / kernel.sum())
    y = np.fft.irfft(np.fft.rfft(truth) * transfer) + 0.01 * noise(1024)
    roughness = np.sin(np.pi * np.fft.rfftfreq(1024)) ** 2 * np.logspace(-5, 1, 30)[:, None]
    tikhonov = np.fft.irfft(np.fft.rfft(y) * transfer / (transfer**2 + roughness))
    fit = fp.deconvolve(y, kernel, boundary="periodic")
    assert error(fit, truth) < 0.65 * np.mean((tikhonov - truth) ** 2, axis=1).min()
    assert coverage(fit, truth) > 0.9
    assert fit.sigma == pytest.approx(0.01, rel=0.1)
    assert fit.origin == 0


def test_steps_under_a_mild_blur_are_not_overfitted():
    kernel = np.exp(-np.arange(60) / 9) / np.exp(-np.arange(60) / 9).sum()
    truth, clean = blurred(lambda t: np.floor(5 * t) % 3, 600, kernel)
    fit = fp.deconvolve(clean + 0.003 * noise(600), kernel)
    assert fit.sigma == pytest.approx(0.003, rel=0.15)
    assert coverage(fit, truth) > 0.9


def test_awkward_lengths_are_alike():
    errors = []
    for size in (149, 151, 1000, 1001):
        truth, clean = blurred(lambda t: np.sin(7 * t), size)
        fit = fp.deconvolve(clean + 0.05 * noise(size), LOPSIDED)
        assert fit.mean.shape == fit.sd.shape == fit.x.shape == fit.fitted.shape == (size,)
        errors.append(error(fit, truth))
    assert 1 / 2 < errors[0] / errors[1] < 2
    assert 1 / 2 < errors[2] / errors[3] < 2
    assert max(errors) < 0.05**2 / 3


def test_a_periodic_blur_of_prime_length():
    truth = np.sin(2 * np.pi * np.arange(101) / 101) ** 5
    clean = sum(weight * np.roll(truth, lag - 1) for lag, weight in enumerate(LOPSIDED))
    fit = fp.deconvolve(clean + 0.01 * noise(101), LOPSIDED, boundary="periodic")
    assert abs(fit.mean - truth).max() < 0.04


def test_an_image_with_a_lopsided_kernel_and_a_hole():
    rows, columns = np.mgrid[-4:46, -5:62]
    whole = 1.0 * (np.hypot(rows - 20, columns - 30) < 12) + columns / 30
    kernel = np.outer(LOPSIDED[:6], LOPSIDED)
    truth = whole[4:-1, 5:-1]
    y = signal.convolve2d(whole, kernel / kernel.sum(), "valid") + 0.02 * noise((45, 61))
    before = np.mean((y - truth) ** 2)
    y[36:42, 4:10] = np.nan
    fit = fp.deconvolve(y, kernel)
    assert fit.origin == (1, 1)
    assert fit.draws(3).shape == (3, 45, 61)
    assert error(fit, truth) < before / 4
    assert coverage(fit, truth) > 0.9


@pytest.mark.parametrize("kernel", [np.ones(8), np.ones(9), LOPSIDED], ids=len)
def test_a_spike_returns_to_its_place(kernel):
    origin = 1 if kernel is LOPSIDED else (len(kernel) - 1) // 2
    y = np.convolve(np.arange(128) == 40, kernel / kernel.sum())[origin : origin + 128]
    fit = fp.deconvolve(y + 1e-3 * noise(128), kernel)
    assert fit.mean.argmax() == 40
    assert fit.mean[40] == pytest.approx(1, abs=0.1)
    assert (fit.origin, fit.normalisation) == (origin, pytest.approx(kernel.sum()))
    assert f"origin is index {origin}" in fit.notes[0]


def test_the_origin_and_normalisation_can_be_set():
    y = np.convolve(np.arange(128) == 40, 3 * LOPSIDED)[:128]
    fit = fp.deconvolve(y, 3 * LOPSIDED, origin=0, normalise=False)
    assert (fit.mean.argmax(), fit.origin, fit.normalisation) == (40, 0, 1)
    assert fit.mean[40] == pytest.approx(1, abs=0.01)


def test_a_kernel_in_the_order_of_an_fft_is_recognised():
    centred = np.exp(-(np.arange(-32, 32) ** 2) / 8)
    y = np.sin(np.arange(64) / 5) + 0.02 * noise(64)
    wrapped, usual = fp.deconvolve(y, np.fft.ifftshift(centred)), fp.deconvolve(y, centred)
    assert (wrapped.origin, usual.origin) == (0, 32)
    np.testing.assert_allclose(wrapped.mean, usual.mean, atol=0.05)


def test_a_kernel_that_sums_to_zero_is_not_normalised():
    truth, clean = blurred(wave, 100, np.array([1.0, -1.0]))
    fit = fp.deconvolve(clean + 0.002 * noise(100), [1, -1], sigma=0.002)
    assert "near zero" in fit.notes[0]
    assert np.std(fit.mean - truth) < 0.05


@pytest.mark.parametrize("level", [0.5, 0.0])
def test_constant_data_come_back_with_a_note(level):
    fit = fp.deconvolve(np.full(64, level), np.ones(9))
    np.testing.assert_allclose([fit.mean, *fit.band()], level, atol=1e-12)
    assert fit.sigma == 0
    assert "No noise" in fit.notes[-1]


def test_the_ends_of_a_ramp_do_not_ring():
    truth, clean = blurred(lambda t: 10 * t, 300, bell(5))
    assert abs(fp.deconvolve(clean + 0.05 * noise(300), bell(5)).mean - truth).max() < 0.1


def test_a_gap_widens_the_band_there_alone(plain):
    truth, y, whole = plain
    fit = fp.deconvolve(
        np.ma.array(y, mask=(abs(np.arange(200) - 60) < 15) | (y == y[10])), LOPSIDED
    )
    widening = fit.sd / whole.sd
    assert np.median(widening[52:68]) > 1.25
    assert np.median(widening[100:]) < 1.3
    assert coverage(fit, truth) > 0.9


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e100, 0), (-1, 1e6)])
def test_the_answer_follows_the_units(plain, unit, offset):
    _, y, usual = plain
    fit = fp.deconvolve(unit * y + offset, LOPSIDED / unit)
    assert np.mean(((fit.mean - offset) / unit - usual.mean) ** 2) < np.mean(usual.sd**2) / 8
    assert fit.sigma / abs(unit) == pytest.approx(usual.sigma, rel=0.05)


def test_integers_and_series_give_the_same_answer():
    counts = pywt.data.ecg()[:200]
    series = pd.Series(counts, pd.Index(np.arange(200) / 360, name="time"), name="voltage")
    fit = fp.deconvolve(series, [1, 2, 1])
    np.testing.assert_array_equal(fit.mean, fp.deconvolve(1.0 * counts, [1, 2, 1]).mean)
    np.testing.assert_array_equal(fit.x, series.index)
    assert fit.labels == ("time", "voltage")


@pytest.mark.parametrize("given", [False, True])
def test_the_band_follows_noise_that_varies(given):
    truth, clean = blurred(lambda t: np.sin(40 * t), 600)
    sd = np.geomspace(0.01, 0.3, 600)
    fit = fp.deconvolve(clean + sd * noise(600), LOPSIDED, sigma=sd if given else None)
    assert fit.sd[-150:].mean() > 2.5 * fit.sd[:150].mean()
    assert np.median(fit.sigma / sd) == pytest.approx(1, rel=0.2)
    assert coverage(fit, truth) > 0.9


def test_correlated_noise_is_not_sharpened():
    kernel = bell(6)
    truth, clean = blurred(lambda t: np.sin(7 * t), 1000, kernel)
    interpolated = np.interp(np.arange(1000) / 3.9, np.arange(260), 0.1 * noise(260))
    fit = fp.deconvolve(clean + interpolated, kernel)
    assert "correlated" in fit.notes[-1]
    assert error(fit, truth) < interpolated.var() / 3
    assert coverage(fit, truth) > 0.9


def test_a_rough_function_is_not_taken_for_noise():
    truth, clean = blurred(lambda t: noise(t.size, 1), 256, np.array([1, 4, 6, 4, 1]) / 16)
    fit = fp.deconvolve(clean + 0.01 * noise(256), [1, 4, 6, 4, 1])
    assert fit.sigma < 0.03
    assert coverage(fit, truth) > 0.85


def test_a_blurred_random_walk_is_not_taken_for_correlated_noise():
    for seed in range(3):
        y = np.convolve(noise(1048, seed).cumsum(), bell(3), "valid") + 0.005 * noise(1024, 9)
        assert fp.deconvolve(y, bell(3)).sigma == pytest.approx(0.005, rel=0.15)


def test_a_fast_chirp_is_not_taken_for_noise():
    kernel = np.exp(-np.arange(30) / 5) / np.exp(-np.arange(30) / 5).sum()
    truth, clean = blurred(lambda t: np.sin(400 * t**2), 256, kernel)
    fit = fp.deconvolve(clean + 0.01 * noise(256), kernel)
    assert fit.sigma == pytest.approx(0.01, rel=0.4)
    assert error(fit, truth) < truth.var() / 20


def test_an_image_without_noise_is_sharpened():
    whole, kernel = np.hypot(*np.mgrid[-24:24, -24:24]) < 10, np.outer(bell(1), bell(1))
    truth, y = whole[4:-4, 4:-4], signal.convolve2d(whole, kernel, "valid")
    assert error(fp.deconvolve(y, kernel), truth) < np.mean((y - truth) ** 2) / 2


def test_a_fresh_seed_is_recorded():
    fit = fp.deconvolve(noise(20), LOPSIDED, 0.01, seed=None, draws=8)
    again = fp.deconvolve(noise(20), LOPSIDED, 0.01, seed=fit.seed, draws=8)
    np.testing.assert_array_equal(fit.mean, again.mean)


def test_low_counts_keep_their_total():
    truth, rates = blurred(lambda t: 0.3 + 8 * np.exp(-(((t - 0.4) / 0.05) ** 2)), 400)
    y = np.random.default_rng(0).poisson(rates)
    fit = fp.deconvolve(y, LOPSIDED, noise="poisson")
    assert fit.mean.sum() == pytest.approx(y.sum(), rel=0.03)
    assert coverage(fit, truth) > 0.9


def test_a_nonnegative_fit_is_better_and_never_negative():
    kernel = bell(3)
    truth, clean = blurred(lambda t: np.exp(-(((t % 0.4 - 0.3) / 0.03) ** 2)), 160, kernel)
    y = clean + 0.01 * noise(160)
    free, held = fp.deconvolve(y, kernel), fp.deconvolve(y, kernel, nonnegative=True)
    assert held.draws(200).min() >= 0
    assert held.band(simultaneous=True)[0].min() >= 0
    assert error(held, truth) < np.mean((np.maximum(free.mean, 0) - truth) ** 2)


@pytest.mark.parametrize("length", [9, 201])
def test_a_kernels_noise_enters_the_band(length):
    kernel = np.exp(-abs(np.arange(length) - length // 2) / 2)
    kernel /= kernel.sum()
    truth, clean = blurred(lambda t: np.sin(90 * t) + np.sin(200 * t), 300, kernel)
    y, measured = clean + 0.002 * noise(300), kernel + 0.02 * noise(length, 1)
    assert coverage(fp.deconvolve(y, measured, 0.02, length // 2), truth) > 0.9
    assert coverage(fp.deconvolve(y, measured, 0.0, length // 2), truth) < 0.7


def test_rho_widens_the_band(plain):
    _, y, usual = plain
    assert np.median(fp.deconvolve(y, LOPSIDED, rho=0.04).sd / usual.sd) > 1.5


@pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")
def test_priors_are_used(plain):
    truth, y, _ = plain
    assert coverage(fp.deconvolve(y, LOPSIDED, prior=fp.Horseshoe()), truth) > 0.9
    # The data cannot move this prior, whose 256 coefficients sum to an sd of 16 scales.
    tight = fp.SeriesPrior(fp.Gaussian(), 1e-6)
    assert np.std(fp.deconvolve(y, LOPSIDED, prior=tight, sigma=1).draws()) == pytest.approx(
        16e-6, rel=0.1
    )


def test_a_saved_run_resumes(plain, tmp_path):
    _, y, usual = plain
    fp.deconvolve(y, LOPSIDED, draws=70, out=tmp_path / "run.h5")
    np.testing.assert_array_equal(fp.resume(tmp_path / "run.h5", 400)["f"][:], usual.run["f"][:])


@pytest.mark.parametrize("options", [{}, {"noise": "poisson", "kernel_sigma": "poisson"}])
def test_a_fluorescence_decay_leaves_counting_noise(shared_data, options):
    y, response = (fp.read(shared_data / name).y for name in ("Atto550_DNA.txt", "irf.txt"))
    fit = fp.deconvolve(y, response, **options)
    assert (fit.origin, fit.normalisation) == (1015, pytest.approx(response.sum(), rel=0.03))
    assert "pedestal of 0.7" in fit.notes[1]
    live = slice(210, 3880)
    residuals = (y - fit.fitted)[live] / np.sqrt(fit.fitted[live])
    assert residuals.std() == pytest.approx(1, abs=0.1)
    assert fit.sigma[1040] > 20 * fit.sigma[3500]


def test_a_detectors_crosstalk_is_not_sharpened(shared_data):
    y, response = (fp.read(shared_data / f"{name}loss_spectrum.msa").y for name in ("core", "low"))
    fit = fp.deconvolve(y, response, origin=200)
    assert np.std(np.diff(fit.mean[:800])) < np.std(np.diff(y[:800]))
    assert np.std((y - fit.fitted) / fit.sigma) == pytest.approx(1, abs=0.1)


def test_real_spectra_with_varying_and_with_correlated_noise(shared_data):
    varying = fp.deconvolve(fp.read(shared_data / "J_MUR_MARS_17_0001.ttt").values[:, 4], bell(3))
    assert varying.sigma.max() > 3 * varying.sigma.min()
    correlated = fp.deconvolve(fp.read(shared_data / "LS4.txt").y[:1000], bell(6))
    assert "correlated" in " ".join(correlated.notes)
    assert np.std(correlated.y - correlated.fitted) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": np.zeros(5)}, "kernel is zero everywhere"),
        ({"kernel": np.ones((3, 3))}, "as many axes"),
        ({"kernel": [1, np.nan]}, r"kernel\[1\] is nan"),
        ({"kernel": []}, "kernel is empty"),
        ({"y": np.ones((4, 4, 4, 4))}, "up to three axes"),
        ({"y": np.full(9, np.nan)}, "not missing"),
        ({"y": np.ones(2**24 + 1)}, "the limit is"),
        ({"y": -np.ones(9), "noise": "poisson"}, "not negative"),
        ({"noise": "poisson", "sigma": 1}, "sigma does not apply"),
        ({"sigma": 0}, "sigma must be positive"),
        ({"sigma": [1, 2]}, "sigma must be one number"),
        ({"kernel_sigma": -1}, "kernel_sigma must not be negative"),
        ({"kernel_sigma": "normal"}, "kernel_sigma must be one of"),
        ({"kernel_sigma": 50}, "lost in its noise"),
        ({"origin": 7}, "origin must lie within"),
        ({"origin": 1.5}, "origin must be"),
        ({"boundary": "mirror"}, "boundary must be"),
        ({"x": np.arange(20) ** 2}, "evenly spaced"),
        ({"prior": "cauchy"}, "prior must be"),
        ({"prior": fp.PExponential(0.5)}, "at least 0.8"),
        ({"rho": 2}, "rho must"),
    ],
)
def test_bad_input_is_refused_before_a_file_is_made(options, message, tmp_path):
    with pytest.raises(fp.InputError, match=message):
        fp.deconvolve(**{"y": noise(20), "kernel": LOPSIDED} | options, out=tmp_path / "run.h5")
    assert not list(tmp_path.iterdir())
