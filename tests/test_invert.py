import numpy as np
import pylops
import pytest
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import fastpost as fp
from tests.test_deconvolve import coverage, error, noise, wave

SIZE = 100
TRUTH = wave(np.arange(SIZE) / SIZE)
INTEGRAL = np.tril(np.ones((SIZE, SIZE)))


@pytest.mark.parametrize(
    "operator",
    [
        INTEGRAL,
        sparse.coo_matrix(INTEGRAL),
        aslinearoperator(INTEGRAL),
        pylops.MatrixMult(INTEGRAL),
    ],
    ids=["dense", "sparse", "scipy", "pylops"],
)
def test_every_kind_of_operator_gives_a_derivative(operator, tmp_path):
    fit = fp.invert(INTEGRAL @ TRUTH + 0.1 * noise(SIZE), operator, out=tmp_path / "run.h5")
    assert error(fit, TRUTH) < 0.1**2
    assert coverage(fit, TRUTH) > 0.9
    assert fit.sigma == pytest.approx(0.1, rel=0.25)
    assert fp.resume(tmp_path / "run.h5", 410).draws == 410


def test_the_noise_is_found_in_data_that_have_no_order():
    matrix = noise((300, SIZE), 1)
    fit = fp.invert(matrix @ TRUTH + 0.01 * noise(300), matrix)
    assert fit.sigma == pytest.approx(0.01, rel=0.15)
    assert fit.fitted.shape == (300,)
    assert error(fit, TRUTH) < 1e-6


def test_a_large_operator_is_never_written_out(tmp_path):
    rows, columns = np.mgrid[:24, :31]
    truth = np.sin(rows / 5) + (columns > 15)
    operator = pylops.Smoothing2D((3, 3), truth.shape)
    fit = fp.invert(operator @ truth + 0.02 * noise(truth.shape), operator, out=tmp_path / "run.h5")
    assert fit.mean.shape == fit.fitted.shape == truth.shape
    assert error(fit, truth) < 0.05**2
    assert fp.resume(tmp_path / "run.h5", 405, model=fit.model).draws == 405


def test_a_singular_operator_leaves_the_prior_where_it_sees_nothing():
    operator, truth = np.diag(np.arange(SIZE) < 60), np.sin(np.arange(SIZE) / 7)
    fit = fp.invert(operator @ truth + 0.02 * noise(SIZE), operator)
    assert abs(fit.mean - truth)[:60].max() < 0.06
    assert fit.sd[80:].min() > 10 * fit.sd[:55].max()
    assert coverage(fit, truth) > 0.85


@pytest.mark.parametrize("sd", [0, 0.02])
def test_an_operator_that_sees_only_the_sum_leaves_the_shape_open(sd):
    fit = fp.invert(TRUTH.sum() + sd * noise(SIZE), np.ones((SIZE, SIZE)))
    assert fit.mean.sum() == pytest.approx(TRUTH.sum(), abs=0.01)
    assert np.median(np.subtract(*fit.band()[::-1])) > abs(TRUTH.mean())


def test_one_value_is_enough_with_sigma():
    fit = fp.invert([5.0], np.ones((1, 10)), sigma=0.1, draws=400)
    assert fit.interval(np.sum) == pytest.approx((4.8, 5.2), abs=0.08)


@pytest.mark.parametrize("banded", [False, True])
def test_an_operators_noise_enters_the_band(banded):
    lags = abs(np.subtract.outer(np.arange(SIZE), np.arange(SIZE)))
    blur, sd = np.exp(-lags / 2) / 4 * (lags < 8), 0.01 if banded else 0.004
    measured = blur + sd * noise(blur.shape, 1) * (lags < 8 if banded else 1)
    measured = sparse.csr_array(measured) if banded else measured
    y = blur @ TRUTH + 0.005 * noise(SIZE)
    assert coverage(fp.invert(y, measured, sd, sigma=0.005), TRUTH) > 0.9
    assert coverage(fp.invert(y, measured, sigma=0.005), TRUTH) < 0.7


def large(**methods):
    return {"y": noise(600), "operator": LinearOperator((600, 600), np.cumsum, **methods)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"operator": np.zeros((SIZE, 5))}, "operator is zero"),
        ({"operator": sparse.csr_array((SIZE, 5))}, "operator is zero"),
        ({"operator": np.ones((7, 5))}, "100 values, but operator has 7 rows"),
        ({"operator": np.ones(SIZE)}, "2-dimensional"),
        ({"operator": INTEGRAL * np.nan}, "finite"),
        ({"operator": aslinearoperator(1j * INTEGRAL)}, "must be real"),
        (large(), "needs rmatvec"),
        (large(rmatvec=np.cumsum), "not the adjoint"),
        ({"shape": (7, 7)}, "shape must be"),
        ({"x": np.arange(5)}, "x must hold"),
        ({"operator_sigma": -1}, "must not be negative"),
        ({"operator_sigma": [1, 2]}, "operator_sigma must be one number"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(fp.InputError, match=message):
        fp.invert(**{"y": TRUTH, "operator": INTEGRAL} | options)
