"""A small call of every task, and a comparison of two fits."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

import fastpost as fp

_rng = np.random.default_rng(0)
_y = np.sin(np.arange(32) / 5) + _rng.normal(0, 0.1, 32)
_series = pd.Series(_y, pd.date_range("2020", periods=32, name="day"), name="level [m]")
_sample = np.r_[_rng.random(150), 3 + _rng.random(150), [9.0] * 30, np.nan]
_matrix = sparse.diags_array([0.3, 0.7], offsets=[0, 1], shape=(32, 33))

TASKS = {
    "denoise": partial(fp.denoise, _series.mask(_y > 1), draws=20),
    "denoise counts": partial(fp.denoise, _rng.poisson(3, (10, 12)), noise="poisson", draws=20),
    "denoise a batch": partial(fp.denoise, _y.reshape(2, 16), axis=1, draws=20),
    "denoise under a prior": partial(fp.denoise, _y, prior=fp.Cauchy(), draws=20),
    "deconvolve": partial(fp.deconvolve, _series, [5, 3, 2], 0.1, nonnegative=True, draws=20),
    "invert": partial(fp.invert, _y.reshape(4, 8), _matrix, 0.01, sigma=0.1, draws=20),
    "density": partial(fp.density, _sample, (0, None), labels=("mass", "")),
}

PARTS = {
    name: lambda fit, name=name: getattr(fit, name)
    for name in "x y mean sd sigma fitted histogram axis labels notes details origin".split()  # noqa: SIM905
} | {
    "type of x": lambda fit: fit.x.dtype,
    "band": lambda fit: fit.band(0.8),
    "draws": lambda fit: fit.draws(5),
}


def differences(fit, other):
    """The names of the parts in which two fits differ at all."""
    found = []
    for name, part in PARTS.items():
        try:
            np.testing.assert_equal(part(fit), part(other))
        except AssertionError:
            found.append(name)
    return found
