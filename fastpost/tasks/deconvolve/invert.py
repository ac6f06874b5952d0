"""Inversion of any linear map: data and an operator in, a `Fit` out."""

import dataclasses
import math
import os
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ... import checks
from ...axes import positions_on
from ...checks import Floats, InputError
from ...families import Family
from ...fit.fit import Fit
from ...models.deconvolution.maps import LinearMap
from ...priors import SeriesPrior
from ...wavelets import Shape
from ..inputs import observations
from ..options import Options, checked_labels
from .inputs import called, checked_data, checked_theta, refuse_series_operator
from .matrices import as_map, checked_operator, error_variances, is_opaque
from .noise import Measured
from .recovery import LinearTask, Recovered, check_size


def invert(
    y: Any,
    operator: Any,
    operator_sigma: Any = 0.0,
    *,
    theta: Any = None,
    theta_sigma: Any = 0.0,
    shape: int | Shape | None = None,
    x: Any = None,
    axis: int | None = None,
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
        An array, a sparse matrix, or a scipy or PyLops `LinearOperator`, of any shape and rank; or
        a function that gives one for a theta.
    operator_sigma
        The sd of the operator's entries, if they were measured: one number or a matrix.
    shape
        The shape of f, if it is an image. By default a PyLops operator's `dims`, or the shape of
        y if the operator is square.
    x
        The positions of the values of f. If they are uneven, the prior follows their distances or
        their order, whichever the data prefer.
    theta, theta_sigma, axis, sigma, noise, nonnegative, prior, rho
        As in `deconvolve`.
    draws, seed, threads, out, overwrite, progress, labels
        As in `deconvolve`.
    """
    observed, sd, axis = checked_data(y, None, sigma, noise, axis)
    refuse_series_operator("operator", operator)
    function = operator if callable(operator) and not is_opaque(operator) else None
    parameters = checked_theta(theta, theta_sigma, bool(function), "operator is a function", axis)
    if function and parameters:
        operator = called(function, np.atleast_1d(parameters[0]), parameters[0])
    data, operator = observed.values, checked_operator(operator)
    own = data.shape if axis is None else (data.shape[axis],)
    if math.prod(own) != operator.shape[0]:
        raise InputError(
            f"y has {math.prod(own)} values, but operator has {operator.shape[0]} rows"
        )
    domain = _domain(shape, operator, own)
    if len(domain) > 1 and (x is not None or axis is not None):
        raise InputError("x and axis do not apply to an image")
    check_size(math.prod(domain))
    places = observations(np.zeros(domain[-1]), x, name="f")
    variances = error_variances(operator, operator_sigma, domain)
    options = Options(
        prior=prior,
        rho=rho,
        seed=checks.seed(seed),
        labels=checked_labels(labels, places.x_label, None),
        draws=draws,
        threads=threads,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )
    shown = np.arange(float(domain[-1])) if places.x is None else places.x
    linear = as_map(operator, domain)
    if not linear.adjoint(np.random.default_rng(0).random(linear.rows)).any():
        raise InputError("operator is zero, so y says nothing about f")
    return Invert(
        options,
        data,
        shown,
        domain,
        sd,
        noise,
        bool(nonnegative),
        axis,
        linear,
        variances,
        function,
        parameters,
    ).run()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Invert(LinearTask, kind="invert"):
    """`error_variances` are those of the operator's entries: one for all, or a matrix.

    The operator may be a `function` of `theta`, which holds its measured values and their sds.
    """

    operator: LinearMap
    error_variances: LinearMap | float
    function: Callable[[Any], Any] | None
    theta: tuple[Floats, Floats] | None

    indirect: ClassVar[bool] = True

    def recovered(self, data: Measured, threads: int | None) -> Recovered:
        own = data.y.shape
        if len(self.shape) == 1:
            sigma = None if data.sigma is None else data.sigma.ravel()
            data = data._replace(y=data.y.ravel(), sigma=sigma)
        data = data._replace(added=self._added if self.error_variances else None)
        positions = positions_on(self.x, self.x)
        if self.theta is None:
            result = self.finished(data, *self.settled(self.operator, data, positions, threads))
        else:
            result = self.with_theta(self._operator_at, self.theta, data, positions, threads)
        fields = "fitted", "sigma", "outliers"
        return result._replace(**{name: getattr(result, name).reshape(own) for name in fields})

    def _operator_at(self, theta: Floats) -> LinearMap | None:
        assert self.function is not None
        assert self.theta is not None
        with np.errstate(all="ignore"):
            operator = called(self.function, theta, self.theta[0])
        if isinstance(operator, np.ndarray) and not np.isfinite(operator).all():
            return None
        if (operator := checked_operator(operator)).shape != (
            self.operator.rows,
            math.prod(self.shape),
        ):
            raise InputError(f"operator must keep its shape, but at {theta} has {operator.shape}")
        return as_map(operator, self.shape)

    def _added(self, f: Floats) -> Floats | float:
        """y = (A + E) f + noise, so to the measured operator A, E f is more noise."""
        variances = self.error_variances
        return variances * np.sum(f**2) if isinstance(variances, float) else variances.apply(f**2)


def _domain(shape: Any, operator: Any, data_shape: Shape) -> Shape:
    """The shape of f."""
    rows, columns = operator.shape
    if shape is None:
        natural = getattr(operator, "dims", data_shape if rows == columns else ())
        sides = tuple(int(length) for length in natural if length > 1)
        return sides if len(sides) in (2, 3) else (int(columns),)
    sides = tuple(checks.count("shape", length) for length in np.atleast_1d(shape))
    if len(sides) not in (1, 2, 3) or math.prod(sides) != columns:
        raise InputError(
            f"shape must be that of a signal or an image of {columns} values, one for each of "
            f"the operator's columns, not {shape}"
        )
    return sides
