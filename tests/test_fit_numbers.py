"""The numbers that people quote from a fit: values between points, slopes and peaks."""

import numpy as np
import pytest

import fastpost as fp
from tests.signals import covered, peak_scores, white

X = np.linspace(0, 10, 500)


def line(x, centre=4.007, width=0.3):
    return 40 * np.exp(-(((x - centre) / width) ** 2) / 2)


@pytest.fixture(scope="module")
def fit():
    return fp.denoise(line(X) + 2 + X / 2 + white(X.size), X)


def test_values_between_points(fit):
    assert np.allclose(fit.at(X[::7]).mean, fit.mean[::7])
    assert np.allclose(fit.at(X[::7]).sd, fit.sd[::7], rtol=0.15)
    between = X[1:] - 0.01
    assert covered(fit.at(between), line(between) + 2 + between / 2).mean() > 0.9


def test_the_band_is_wider_in_a_gap_than_beside_it():
    x = np.delete(X, slice(200, 300))
    truth = np.delete(white(500, 1).cumsum(), slice(200, 300))
    fit = fp.denoise(truth + white(400), x, sigma=1)
    assert fit.at(5).sd[0] > 3 * np.median(fit.sd)


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives(order):
    truth = 20 * 1.3**order * np.sin(1.3 * X + order * np.pi / 2)
    found = fp.denoise(20 * np.sin(1.3 * X[::-1]) + white(500), X[::-1]).derivative(order)
    assert np.median(abs(found.mean - truth[::-1])) < 0.1 * abs(truth).max()
    assert covered(found, truth[::-1]).mean() > 0.9


def test_a_peak_on_a_slope(fit):
    (peak,) = fit.peaks()
    truth = {"position": 4.007, "height": 40, "width": 0.7064, "area": 30.08}
    for name, value in truth.items():
        assert abs(peak[name] - value) < 3 * peak[f"{name}_sd"] < 0.1 * value
    assert peak["position_sd"] < (X[1] - X[0]) / 2
    assert peak["probability"] == 1


def test_peaks_errors_are_as_large_as_their_sds():
    spreads = np.sqrt(np.mean(peak_scores(np.random.default_rng(0), 40) ** 2, axis=0))
    assert np.all((spreads > 0.7) & (spreads < 1.3))


def test_noise_has_no_peaks():
    assert sum(fp.denoise(white(500, seed)).peaks().size for seed in range(10)) == 0


def test_every_task_has_them():
    sample = fp.density(np.append(white(3000), 6 + white(3000, 1)))
    assert sample.peaks()["position"] == pytest.approx([0, 6], abs=0.2)
    assert sample.at(0).mean[0] == pytest.approx(0.2, abs=0.02)
    blurred = np.convolve(line(X[:300]), [0.25, 0.5, 0.25], "same") + white(300)
    sharp = fp.deconvolve(blurred, [1, 2, 1], x=X[:300])
    assert sharp.peaks()["position"] == pytest.approx([4.007], abs=0.03)
    assert sharp.derivative().at(3.707).mean[0] == pytest.approx(80.9, rel=0.2)


def test_dates_stay_dates():
    days = np.datetime64("2020-01-01") + np.arange(500)
    fit = fp.denoise(line(X) + white(500), days)
    assert abs(fit.peaks()["position"][0] - days[200]) < np.timedelta64(24, "h")
    assert fit.at(days[[3]]).mean == pytest.approx(fit.mean[3])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.at([3, 11]), "within the fit's range"),
        (lambda fit: fit.at([]), "list of positions"),
        (lambda fit: fit.at(np.datetime64("2020-01-01")), "same kind"),
        (lambda fit: fit.derivative(3), "1 or 2"),
        (lambda _: fp.denoise(white((9, 9))).peaks(), "one signal"),
    ],
)
def test_bad_questions_are_named(fit, ask, message):
    with pytest.raises(fp.InputError, match=message):
        ask(fit)
