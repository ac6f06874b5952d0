"""What a linear problem's fit notices, and inputs on which a careless one goes wrong."""

import numpy as np
import pytest
from scipy import linalg, signal

import fastpost as fp
from tests.signals import autoregressive
from tests.test_deconvolve import LOPSIDED, bell, blurred, coverage, error, noise, wave

INTEGRAL = np.tril(np.ones((300, 300))) / 300


def lines(size, *heights):
    places = np.linspace(0, size, len(heights) + 2)[1:-1, None].round()
    return np.array(heights) @ np.exp(-((np.arange(size) - places) ** 2) / 8)


def test_a_bright_line_leaves_weak_ones_alone():
    fits = [
        fp.deconvolve(
            np.convolve(lines(400, 10, 10, 0, tall), bell(2), "same") + 0.3 * noise(400), bell(2)
        )
        for tall in (0, 1e4)
    ]
    for fit in fits:
        np.testing.assert_allclose(fit.mean[[80, 160]], 10, atol=2)
    assert fits[1].sd[[80, 160]].max() < 1.5 * fits[0].sd[[80, 160]].max()


def test_draws_and_thinning_leave_the_distribution_as_it_is():
    y = blurred(wave, 100)[1] + 0.05 * noise(100)
    fit, few = fp.deconvolve(y, LOPSIDED), fp.deconvolve(y, LOPSIDED, draws=24, seed=5)
    np.testing.assert_array_equal([few.mean, few.sd], [fit.mean, fit.sd])
    thinned = fp.sample(fit.model, 200, thin=20)
    np.testing.assert_allclose(thinned.sd() / fit.sd, 1, atol=0.25)
    assert few.run.draws == 24
    for run in thinned, fit.run:
        assert repr(run.summary()).endswith("independent by construction")


def test_spikes_come_back_where_the_data_can_show_them():
    kernel, truth = 1 / (1 + np.arange(-30, 31) ** 2 / 9), np.zeros(300)
    truth[[60, 68, 150, 230]] = 300, 200, 100, 150
    y = np.convolve(truth, kernel / kernel.sum(), "same") + 0.1 * noise(300)
    assert error(fp.deconvolve(y, kernel), truth) < truth.var() / 100


def test_a_kernel_that_is_too_wide_gives_a_bounded_fit_that_says_so():
    truth, clean = blurred(lambda t: 100 + lines(t.size, 400, 200, 500), 300, bell(3))
    y = clean + 2 * noise(300)
    fit = fp.deconvolve(y, bell(7))
    assert "too wide" in " ".join(fit.notes)
    assert len(fp.deconvolve(y, bell(3)).notes) == 1
    assert abs(fit.mean - truth).max() < np.ptp(truth) / 2


@pytest.mark.parametrize("counts", [False, True])
def test_a_kernels_pedestal_is_found(counts):
    truth, clean = blurred(lambda t: lines(t.size, 4, 2, 5), 300, bell(3))
    y, response = clean + 0.02 * noise(300), 3e4 * np.pad(bell(3), 60) + 40
    response = np.random.default_rng(0).poisson(response) if counts else response + noise(145)
    fit = fp.deconvolve(y, response, "poisson" if counts else 0, origin=72)
    assert float(fit.notes[1].split("of ")[1].split(",")[0]) == pytest.approx(40, abs=2)
    assert error(fit, truth) < np.mean((y - truth) ** 2) / 10


@pytest.mark.parametrize("kernel", [1 / (1 + np.arange(-30, 31) ** 2 / 25), np.ones(31)], ids=len)
def test_tails_and_boxes_are_no_pedestals(kernel):
    assert len(fp.deconvolve(blurred(wave, 60, kernel)[1] + 0.1 * noise(60), kernel).notes) == 1


def test_a_kernel_on_the_images_canvas_has_its_centre_as_origin():
    truth, canvas = 1.0 * (np.hypot(*np.mgrid[-20:20, -20:20]) < 9), np.zeros((40, 40))
    canvas[20, 20:25] = 0.2
    y = sum(np.roll(truth, lag, axis=1) for lag in range(5)) / 5 + 0.01 * noise(truth.shape)
    fit = fp.deconvolve(y, canvas)
    assert fit.origin == (20, 20)
    assert error(fit, truth) < 0.03**2


@pytest.mark.parametrize("kernel", [bell(3), LOPSIDED], ids=len)
def test_a_spike_that_no_blur_explains_is_an_outlier(kernel):
    y = blurred(wave, 300, kernel)[1] + 0.02 * noise(300)
    plain, fit = fp.deconvolve(y, kernel), fp.deconvolve(y + 3 * (np.arange(300) == 77), kernel)
    assert np.flatnonzero(fit.outliers).tolist() == [77]
    assert "index 77" in fit.notes[-1]
    assert np.mean((fit.mean - plain.mean) ** 2 / plain.sd**2) < 0.3


def test_a_hot_pixel_is_an_outlier_and_a_star_is_not():
    truth, kernel = np.zeros((40, 40)), np.outer(bell(1), bell(1))
    truth[10, 10] = 500
    y = signal.convolve(truth, kernel, "same") + noise(truth.shape)
    y[25, 30] = 500
    fit = fp.deconvolve(y, kernel)
    assert np.argwhere(fit.outliers).tolist() == [[25, 30]]
    assert fit.mean[7:14, 7:14].sum() == pytest.approx(500, rel=0.1)


@pytest.mark.parametrize("kind", ["padded", "rounded", "exact"])
def test_data_that_show_no_noise_in_places_raise_no_false_alarm(kind):
    _, clean = blurred(lambda t: 1 + np.sin(9 * t), 1000, bell(2))
    y, sd = {
        "padded": ((clean + 0.05 * noise(1000)) * (np.arange(1000) > 400), 0.05),
        "rounded": (np.round(3 * clean), 12**-0.5),
        "exact": (clean, 0),
    }[kind]
    fit = fp.deconvolve(y, bell(2))
    assert np.median(np.broadcast_to(fit.sigma, 1000)[500:]) == pytest.approx(sd, rel=0.2, abs=1e-5)
    assert not any("tails" in note or "not noise" in note for note in fit.notes)


def test_heavy_tails_are_discounted():
    truth, clean = blurred(lambda t: np.sin(20 * t), 600, bell(3))
    heavy = 0.05 * np.random.default_rng(0).standard_t(2, 600)
    fit = fp.deconvolve(clean + heavy, bell(3))
    assert "heavy tails" in fit.notes[-1]
    assert error(fit, truth) < 0.05**2 / 10
    assert coverage(fit, truth) > 0.85


def test_residuals_that_are_not_noise_are_reported():
    y = blurred(wave, 300, bell(3))[1] + 0.05 * noise(300)
    assert "residuals are not noise" in fp.deconvolve(y, bell(3), sigma=0.02).notes[-1]


def test_a_nonnegative_laplace_inversion_fits_its_data_and_holds_its_total():
    matrix = np.exp(-np.geomspace(0.003, 30, 120)[:, None] / np.logspace(-2, 1, 60))
    truth, held = lines(60, 1, 0.6), 0
    for seed in range(8):
        y = matrix @ truth + 0.01 * noise(120, seed)
        fit = fp.invert(y, matrix, nonnegative=True)
        np.testing.assert_allclose(fit.fitted, matrix @ fit.mean)
        assert np.mean((y - fit.fitted) ** 2) < 1.1 * np.mean((y - matrix @ truth) ** 2)
        lower, upper = fit.interval(np.sum)
        held += lower <= truth.sum() <= upper
    assert held >= 6
    assert fit.draws().min() == 0
    assert np.mean(fit.band()[0][truth < 1e-6] == 0) > 0.7


def test_a_nonnegative_image_has_a_mean_that_fits():
    whole, kernel = 1.0 * (np.hypot(*np.mgrid[-24:24, -24:24]) < 8), np.outer(bell(1), bell(1))
    y = signal.convolve2d(whole, kernel, "valid") + 0.03 * noise((40, 40))
    fit = fp.deconvolve(y, kernel, nonnegative=True)
    np.testing.assert_allclose(
        fit.fitted[4:-4, 4:-4], signal.convolve2d(fit.mean, kernel, "valid"), atol=1e-4
    )
    assert np.std(y - fit.fitted) == pytest.approx(0.03, rel=0.1)
    assert fit.draws(20).min() == 0


def test_a_volume_is_sharpened():
    whole = 1.0 * (np.linalg.norm(np.mgrid[-14:14, -14:14, -14:14], axis=0) < 7)
    kernel = np.multiply.outer(bell(1)[2:-2], np.outer(bell(1)[2:-2], bell(1)[2:-2]))
    truth, y = whole[2:-2, 2:-2, 2:-2], signal.convolve(whole, kernel / kernel.sum(), "valid")
    fit = fp.deconvolve(y + 0.02 * noise(y.shape), kernel)
    assert error(fit, truth) < np.mean((y - truth) ** 2) / 2
    assert fit.draws(2).shape == (2, *y.shape)


def test_unseen_columns_are_named_and_a_steep_tail_keeps_its_own_error():
    truth = 1e6 * np.exp(-np.arange(40) / 3.3)
    matrix = linalg.convolution_matrix([0.2, 0.6, 0.2], 40, "same") * (np.arange(40) >= 3)
    fit = fp.invert(np.random.default_rng(0).poisson(matrix @ truth), matrix, noise="poisson")
    assert "sees nothing of f at index 0, 1, 2." in fit.notes[-1]
    assert np.all(fit.sd[30:] < 2 * np.sqrt(truth[30:]))
    assert coverage(fit, truth) > 0.8


@pytest.mark.parametrize("kind", ["gaussian", "correlated"])
def test_noise_with_a_memory_is_not_differentiated(kind):
    truth = np.sin(7 * np.arange(300) / 300)
    fit = fp.invert(INTEGRAL @ truth + 1e-3 * autoregressive(300, 0.8, 1), INTEGRAL, noise=kind)
    assert "correlated" in " ".join(fit.notes)
    assert error(fit, truth) < 0.03**2 or kind == "gaussian"  # Unasked, the mean may keep it.
    assert coverage(fit, truth) > 0.9


def test_uneven_positions_count_only_where_they_suit():
    x = np.sort(np.random.default_rng(0).random(80))
    matrix = np.exp(-((np.linspace(0, 1, 100)[:, None] - x) ** 2) / 0.002)
    y = matrix @ np.sin(9 * x) + 0.05 * noise(100)
    assert (
        error(fp.invert(y, matrix, x=x), np.sin(9 * x))
        < error(fp.invert(y, matrix), np.sin(9 * x)) / 10
    )
    y = matrix @ np.sin(np.arange(80) / 9) + 0.05 * noise(100)
    on_decades = fp.invert(y, matrix, x=np.logspace(-4, 0, 80))
    np.testing.assert_array_equal(on_decades.mean, fp.invert(y, matrix).mean)


def test_a_wide_smooth_operator_and_a_wide_kernel_stay_affordable():
    t = np.linspace(0, 1, 5000)
    matrix = np.exp(-((np.linspace(0, 1, 60)[:, None] - t) ** 2) / 0.005)
    fit = fp.invert(matrix @ np.sin(9 * t) + noise(60), matrix)
    assert error(fit, np.sin(9 * t)) < 0.01**2


@pytest.mark.parametrize("nonnegative", [False, True])
def test_a_batch_is_its_signals_one_by_one(nonnegative):
    y = 1 + blurred(wave, 50)[1][:, None] + 0.05 * noise((50, 3))
    batch = fp.deconvolve(y, LOPSIDED, axis=0, nonnegative=nonnegative)
    alone = fp.deconvolve(y[:, 1], LOPSIDED, nonnegative=nonnegative)
    for name in "mean", "sd", "fitted":
        np.testing.assert_allclose(getattr(batch, name)[:, 1], getattr(alone, name))
    assert batch.notes == alone.notes
    inverted = fp.invert(y.T, np.eye(50, 60) + np.eye(50, 60, 10), axis=1)
    assert (inverted.band()[0].shape, inverted.fitted.shape) == ((3, 60), (3, 50))


def test_plots_show_the_data_against_what_the_mean_predicts():
    from matplotlib.figure import Figure

    y = blurred(wave, 50)[1] + 0.05 * noise(50)
    for fit in fp.deconvolve(y, LOPSIDED), fp.invert(y, INTEGRAL[:50, :40]):
        fit.plot((figure := Figure()).subplots())
        drawn = [line.get_ydata() for ax in figure.axes for line in ax.lines]
        assert all(any(np.array_equal(line, own) for line in drawn) for own in (y, fit.fitted))
