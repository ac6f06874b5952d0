"""Inversion of any linear map: data and an operator in, a `Fit` out."""

import dataclasses
import math
import os
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError, floats
from ...families import Family
from ...fit.fit import Fit
from ...models.deconvolution.maps import LinearMap
from ...models.deconvolution.pyramid import Shape, WaveletGrid, with_margin
from ...noise.estimate import white_sd
from ...priors import SeriesPrior
from ..inputs import aligned, observations
from ..options import Options, checked_labels
from .matrices import as_map, checked_operator, error_variances
from .noise import NoiseModel, stated_noise
from .problem import Problem, check_size
from .recovery import LinearTask


def invert(
    y: Any,
    operator: Any,
    operator_sigma: Any = 0.0,
    *,
    shape: int | Shape | None = None,
    x: Any = None,
    sigma: Any = None,
    noise: str = "gaussian",
    nonnegative: bool = False,
    prior: Family | SeriesPrior | None = None,
    rho: float = 1.0,
    draws: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    labels: tuple[str, str] | None = None,
) -> Fit:
    """Recover a signal or an image f from y = operator @ f + noise, with its uncertainty.

    Parameters
    ----------
    y
        One value for each of the operator's rows, in any shape. NaN and masked values are missing.
    operator
        An array, a sparse matrix, or a scipy or PyLops `LinearOperator`, of any shape and rank.
    operator_sigma
        The sd of the operator's entries, if they were measured: one number or a matrix.
    shape
        The shape of f, if it is an image. By default a PyLops operator's `dims`, or the shape of
        y if the operator is square.
    x
        The positions of the values of f, for plots and files.
    sigma, noise
        The noise's sd, as one number or one for each value of y, or noise="poisson" for counts.
        By default one level is found from the data.
    nonnegative, prior, rho, draws, seed, threads, out, overwrite, progress, labels
        As in `deconvolve`.
    """
    data = observations(y).values
    operator = checked_operator(operator)
    rows = operator.shape[0]
    if data.size != rows:
        raise InputError(f"y has {data.size} values, but operator has {rows} rows")
    domain = _domain(shape, operator, data.shape)
    if len(domain) == 2 and x is not None:
        raise InputError("x does not apply to an image")
    check_size(_pyramid(domain).size)
    axis = observations(np.zeros(domain[-1]), x, name="f")
    sd = None if sigma is None else floats("sigma", aligned("sigma", sigma, y))
    stated_noise(data, sd, noise)
    variances = error_variances(operator, operator_sigma, domain)
    options = Options(
        prior=prior,
        rho=rho,
        seed=checks.seed(seed),
        labels=checked_labels(labels, axis.x_label, None),
        draws=draws,
        threads=threads,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )
    shown = np.arange(float(domain[-1])) if axis.x is None else axis.x
    linear = as_map(operator, domain)
    return Invert(
        options, data, shown, domain, sd, noise, bool(nonnegative), linear, variances
    ).run()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Invert(LinearTask, kind="invert"):
    """`error_variances` are those of the operator's entries: one for all, or a matrix."""

    operator: LinearMap
    error_variances: LinearMap | float

    def problem(self) -> Problem:
        flat = self.y.ravel()
        noise = stated_noise(self.y, self.sigma, self.noise)
        noise = noise or NoiseModel(np.full(flat.size, white_sd(flat)), known=False)
        noise = dataclasses.replace(noise, sd=noise.sd.ravel())
        if self.error_variances:
            noise = _with_operator_noise(noise, self.error_variances)
        pyramid = _pyramid(self.shape)
        return Problem(
            flat, self.operator, pyramid, self.shape, noise, self.nonnegative, indirect=True
        )


def _pyramid(shape: Shape) -> WaveletGrid:
    return WaveletGrid.covering(with_margin(shape, shape))


def _domain(shape: Any, operator: Any, data_shape: Shape) -> Shape:
    """The shape of f."""
    rows, columns = operator.shape
    if shape is None:
        natural = getattr(operator, "dims", data_shape if rows == columns else ())
        sides = tuple(int(length) for length in natural if length > 1)
        return sides if len(sides) == 2 else (int(columns),)
    sides = tuple(checks.count("shape", length) for length in np.atleast_1d(shape))
    if len(sides) not in (1, 2) or math.prod(sides) != columns:
        raise InputError(
            f"shape must be that of a signal or an image of {columns} values, one for each of "
            f"the operator's columns, not {shape}"
        )
    return sides


def _with_operator_noise(noise: NoiseModel, variances: LinearMap | float) -> NoiseModel:
    """y = (A + E) f + noise, so to the measured operator A, E f is more noise."""

    def revise(function: Floats, fitted: Floats) -> Floats:
        own = noise.sd if noise.revise is None else noise.revise(function, fitted)
        squares = function**2
        added = (
            variances * squares.sum() if isinstance(variances, float) else variances.apply(squares)
        )
        return np.asarray(np.sqrt(own**2 + added))

    return dataclasses.replace(noise, revise=revise, least_rate=None)
