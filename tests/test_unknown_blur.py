"""Kernels and operators that the data improve."""

import numpy as np
import pytest
import pywt
from scipy import linalg, signal, special

import fastpost as fp
from tests.test_deconvolve import bell, blurred, coverage, error, noise

LAGS = np.arange(-20, 21)


def gaussian(width):
    values = np.exp(-(LAGS**2) / 2 / width**2)
    return values / values.sum()


def stairs(t):
    return np.array([0, 3, 1, 4, -1, 2, 2])[np.clip(6 * t + 0.3, 0, 6).astype(int)] + t


def holds(fit, theta):
    lower, upper = np.quantile(fit.theta, [0.025, 0.975], axis=0)
    return np.all((lower <= theta) & (theta <= upper))


@pytest.mark.parametrize("measured", [2.4, 3.7])
def test_edges_show_the_width(measured):
    truth, clean = blurred(stairs, 220, gaussian(3))
    y = clean + 0.02 * noise(220)
    fit = fp.deconvolve(y, "gaussian", theta=measured, theta_sigma=0.6)
    assert holds(fit, 3)
    assert fit.theta.std() < 0.6 / 6
    assert error(fit, truth) < 2 * error(fp.deconvolve(y, gaussian(3)), truth)
    assert fit.kernel.mean[fit.kernel.x == 0] == pytest.approx(gaussian(3).max(), rel=0.02)
    assert fit.notes[0].startswith("Theta is ")


def test_theta_agrees_with_quadrature_that_is_told_where_the_edges_are():
    t = np.linspace(0, 1, 260)
    levels = np.floor(6 * t + 0.3)[:, None] == np.arange(7)
    basis, widths = np.column_stack([levels, t]), np.linspace(4.5, 5.5, 401)
    y = np.convolve(stairs(t), gaussian(5), "valid") + 0.01 * noise(220)

    def log_evidence(width):
        design = signal.convolve(basis, gaussian(width)[:, None], "valid") / 0.01
        misfit = np.linalg.lstsq(design, y / 0.01)[1][0]
        return -(misfit + np.linalg.slogdet(design.T @ design)[1] + ((width - 4.2) / 0.8) ** 2) / 2

    chances = special.softmax([log_evidence(width) for width in widths])
    mean = chances @ widths
    sd = np.sqrt(chances @ (widths - mean) ** 2)
    theta = fp.deconvolve(y, gaussian, theta=4.2, theta_sigma=0.8, sigma=0.01).theta
    assert abs(theta.mean() - mean) < 2 * sd
    assert 1 < theta.std() / sd < 4  # It knows less, and spares the highest edge.


@pytest.mark.parametrize(
    "shape",
    [
        lambda t: np.sin(40 * t),
        lambda t: np.exp(-(((t % 0.3 - 0.15) / 0.02) ** 2)),
        lambda t: np.tanh(60 * t - 30),
    ],
)
def test_a_smooth_function_leaves_the_width_open(shape):
    truth, clean = blurred(shape, 220, gaussian(3))
    fit = fp.deconvolve(clean + 0.005 * noise(220), "gaussian", theta=3.3, theta_sigma=0.6)
    assert fit.theta.std() > 0.6 / 2  # Too wide a blur can still be ruled out.
    assert holds(fit, 3)
    assert coverage(fit, truth) > 0.9


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("gaussian", gaussian(2.5)),
        ("exponential", np.exp(-abs(np.arange(-48, 49)) / 2.5)),
        ("lorentzian", 1 / (1 + (np.arange(-59, 60) / 2.5) ** 2)),
        ("box", [0.75, 1, 0.75]),
    ],
)
def test_a_named_kernel_is_its_formula(name, values):
    y = blurred(stairs, 60, bell(4))[1] + 0.05 * noise(60)
    fit = fp.deconvolve(y, name, theta=2.5)
    shared = np.interp(np.arange(len(values)) - len(values) // 2, fit.kernel.x, fit.kernel.mean)
    np.testing.assert_allclose(shared, values / np.sum(values), atol=1e-8)
    assert np.all(fit.theta == 2.5)


def test_an_uncertain_lag_stays_uncertain_and_enters_the_band():
    def response(theta):
        return np.exp(-((LAGS - theta[1]) ** 2) / 2 / theta[0] ** 2)

    truth, clean = blurred(lambda t: np.sin(40 * t), 150, gaussian(2))
    y, options = clean + 0.01 * noise(150), {"theta": [2, 1], "origin": 20}
    fit = fp.deconvolve(y, response, theta_sigma=[0, 0.8], **options)
    assert fit.theta.std(axis=0) == pytest.approx([0, 0.8], abs=0.1)
    assert coverage(fit, truth) > 0.9 > 0.3 > coverage(fp.deconvolve(y, response, **options), truth)


def test_invert_takes_a_function_of_theta(tmp_path):
    def operator(width):
        return linalg.convolution_matrix(gaussian(width), 200, "valid")

    y = operator(3) @ stairs(np.arange(200) / 200) + 0.02 * noise(160)
    fit = fp.invert(y, operator, theta=2.5, theta_sigma=0.5, out=tmp_path / "run.h5", draws=10)
    assert holds(fit, 3)
    assert fit.theta.std() < 0.1
    np.testing.assert_array_equal(fp.load(tmp_path / "run.h5").fit().theta, fit.theta)


def test_a_photograph_shows_its_blur_along_each_axis():
    whole = pywt.data.camera().reshape(128, 4, 128, 4).mean(axis=(1, 3))
    kernel, truth = np.outer(bell(1), bell(2)), whole[4:-4, 8:-8]
    y = signal.convolve(whole, kernel, "valid") + noise(truth.shape)
    fit = fp.deconvolve(y, "gaussian", theta=[1.25, 1.6], theta_sigma=[0.25, 0.35])
    assert np.median(fit.theta, axis=0) == pytest.approx([1, 2], rel=0.12)
    assert error(fit, truth) < 1.15 * error(fp.deconvolve(y, kernel), truth)


def test_edges_improve_a_measured_kernel():
    kernel, ratios = np.diff(-np.exp(-np.arange(31) / 5)), []
    kernel /= kernel.sum()
    for seed in range(3):
        _, clean = blurred(stairs, 300, kernel)
        measured = kernel + 0.004 * noise(30, seed)
        fit = fp.deconvolve(clean + 0.005 * noise(300, 9), measured, 0.004, origin=0)
        alone = fp.denoise(measured, sigma=0.004).mean
        ratios.append(np.std(fit.kernel.mean - kernel) / np.std(alone / alone.sum() - kernel))
        assert coverage(fit.kernel, kernel) > 0.8
    assert np.mean(ratios) < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "gaussian"}, "theta, the measured parameters, is needed"),
        ({"kernel": "voigt", "theta": 1}, "kernel must be one of"),
        ({"kernel": "box", "theta": -1}, "be a width"),
        ({"kernel": "box", "theta": [1, 2]}, "one for each axis"),
        ({"kernel": "box", "theta": 1, "theta_sigma": -1}, "must not be negative"),
        ({"kernel": "box", "theta": 1, "kernel_sigma": 1}, "give theta_sigma"),
        ({"kernel": [1, 2], "theta": 1}, "theta applies only"),
        ({"kernel": lambda w: [np.nan], "theta": 1}, "must be finite"),
        ({"kernel": lambda w: np.ones(int(w)), "theta": 5, "theta_sigma": 1}, "one shape"),
        ({"kernel": fp.operators.Heat(0.1)}, "InverseModel"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(fp.InputError, match=message):
        fp.deconvolve(noise(30), **options)
