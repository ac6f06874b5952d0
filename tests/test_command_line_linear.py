"""The commands for linear problems, against the functions that they call."""

import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose

import fastpost as fp
from tests.test_command_line import X, Y, run, save  # noqa: F401

# ruff: noqa: F811
MATRIX = np.exp(-np.linspace(0, 3, Y.size)[:, None] * np.linspace(0, 4, 30))


@pytest.mark.parametrize("name", ["m.npy", "m.csv", "m.txt"])
def test_invert_reads_its_matrix_whole(run, name):
    y = MATRIX @ np.sin(np.arange(30) / 5) + Y - np.sin(X)
    save("y.csv", t=X, v=y)
    if name == "m.npy":
        np.save(name, MATRIX)
    else:
        np.savetxt(name, MATRIX, delimiter="," if name == "m.csv" else " ")
    assert_allclose(run(f"invert y.csv {name}").table["mean"], fp.invert(y, MATRIX).mean, atol=1e-6)


def test_invert_puts_its_result_at_the_given_positions(run):
    np.save("m.npy", MATRIX)
    save("rates.csv", rate=(rates := np.geomspace(0.1, 10, 30)))
    assert_allclose(run("invert a.csv m.npy --positions rates.csv").table["x"], rates)


def test_invert_gives_an_image_or_says_what_is_wrong(run):
    np.save("m.npy", MATRIX)
    assert run("invert a.csv m.npy --shape 5,6 -o f.npz --plot f.png").code == 0
    assert np.load("f.npz")["mean"].shape == (5, 6)
    assert "the matrix has 96 rows" in run("invert kernel.csv m.npy").err
    assert "'--shape': give numbers" in run("invert a.csv m.npy --shape five").err


def test_a_kernel_by_name(run):
    fit = fp.deconvolve(Y, "gaussian", theta=2, theta_sigma=0.3)
    line = "deconvolve a.csv gaussian --theta 2 --theta-sigma 0.3"
    assert_allclose(run(line).table["mean"], fit.mean, atol=1e-6)
    assert json.loads(run(f"{line} --json").out)["theta"] == pytest.approx(np.median(fit.theta))
    assert "--theta 3" in run("deconvolve a.csv gaussian").err


def test_the_zero_of_a_kernels_own_axis_is_its_origin(run):
    save("lags.csv", t=(X[1] - X[0]) * np.arange(-1, 4), k=[1, 3, 4, 2, 1])
    assert "origin is index 1," in run("deconvolve a.csv lags.csv").err
    save("turned.csv", t=(X[1] - X[0]) * np.arange(3, -2, -1), k=[1, 2, 4, 3, 1])
    assert run("deconvolve a.csv turned.csv").out == run("deconvolve a.csv lags.csv").out


def test_a_stack_is_deconvolved_whole_and_colours_are_asked_about(run):
    stack, kernel = np.random.default_rng(0).normal(size=(9, 12, 14)), np.ones((3, 5, 5))
    for name, values in ("stack", stack), ("psf", kernel):
        tifffile.imwrite(f"{name}.tif", values, photometric="minisblack")
    assert run("deconvolve stack.tif psf.tif -o f.npz --plot f.png").code == 0
    assert_allclose(np.load("f.npz")["mean"], fp.deconvolve(stack, kernel).mean)
    tifffile.imwrite("colour.tif", np.uint8(99 + 9 * stack[..., :3]), photometric="rgb")
    assert "--dataset" in run("deconvolve colour.tif gaussian --theta 1").err
