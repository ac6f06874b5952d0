"""Operators K_theta for `InverseModel`, `galerkin` and `lepski`.

Each acts on coefficients in an orthonormal basis, and says what theta stands for. The cases are
those of Trabs, "Bayesian inverse problems with unknown operators".
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .bases import Trigonometric
from .checks import Array, Floats, InputError, choice, count, positive, real_array
from .kernels.inverse import spectra
from .values import NEWER, Value

__all__ = ["Blur", "Convolution", "Heat", "Matrix", "Operator", "Parametric", "SingularValues"]


class Operator(Value, ABC):
    """A linear map from the coefficients of f to those of Y, which depends on theta."""

    @abstractmethod
    def evaluate(self, theta: Floats, rows: int) -> Array:
        """K_theta for a Y of `rows` coefficients: a matrix, or a diagonal matrix's diagonal."""

    def theta_dimensions(self) -> int | None:
        """How many axes one theta has, if the operator fixes that."""
        return None

    def evaluate_each(self, thetas: Floats, rows: int) -> Array:
        """`evaluate` for each theta along the first axis."""
        return np.stack([self.evaluate(theta, rows) for theta in thetas])

    def apply(self, theta: ArrayLike, f: ArrayLike) -> Floats:
        """K_theta f: the mean of Y."""
        f, theta = real_array("f", f, ndim=1), real_array("theta", theta)
        values = self.evaluate(theta, len(theta) if isinstance(self, Matrix) else f.size)
        if values.shape[-1] != f.size:
            raise InputError(
                f"f has {f.size} coefficients, but the operator takes {values.shape[-1]}"
            )
        return values @ f if values.ndim == 2 else multiply(values, f)


def multiply(diagonal: Array, f: Floats) -> Floats:
    """A diagonal operator times f. Complex entries turn the pairs of a trigonometric series."""
    if not np.iscomplexobj(diagonal):
        return np.asarray(diagonal * f)
    quarter_turn = np.zeros_like(f)
    quarter_turn[..., 1::2], quarter_turn[..., 2::2] = f[..., 2::2], -f[..., 1::2]
    return np.asarray(diagonal.real * f + diagonal.imag * quarter_turn)


def made_real(values: Array, y: Floats) -> tuple[Floats, Floats]:
    """The same problem under real singular values: complex ones turn each pair of y back."""
    if np.iscomplexobj(values):
        return abs(values), multiply(np.exp(-1j * np.angle(values)), y)
    return values, y


class _Stacked(Operator):
    """An operator that evaluates many thetas at once."""

    @abstractmethod
    def evaluate_each(self, thetas: Floats, rows: int) -> Array: ...

    def evaluate(self, theta: Floats, rows: int) -> Array:
        return np.asarray(self.evaluate_each(theta[np.newaxis], rows)[0])

    def _require_shape(self, thetas: Floats, shape: tuple[int, ...], rows: int) -> None:
        if thetas.shape[1:] != shape:
            wanted = f"have shape {shape} for {rows} coefficients" if shape else "be one number"
            raise InputError(f"theta of {self!r} must {wanted}, but has shape {thetas.shape[1:]}")


class Formula(_Stacked):
    """Case A, with singular values that compiled code computes from one parameter."""

    @abstractmethod
    def spectrum(self, size: int) -> spectra.Spectrum:
        """The formula for the first singular values."""

    def theta_dimensions(self) -> int:
        return 0

    def evaluate_each(self, thetas: Floats, rows: int) -> Array:
        self._require_shape(thetas, (), rows)
        values, spectrum = np.empty((len(thetas), rows)), self.spectrum(rows)
        for theta, own in zip(np.array(thetas).reshape(-1, 1), values, strict=True):
            spectra.evaluate(spectrum, theta, own, 0, rows)
        return values


@dataclass(frozen=True)
class Heat(Formula, kind="heat"):
    """Case A. The heat equation on [0, 1] with cold ends and diffusivity theta, after `time`.

    In the sine basis its singular values are exp(-theta pi^2 k^2 time), for k = 1, 2, ...
    """

    time: float = 0.1

    def __post_init__(self) -> None:
        self.settle(time=positive("time", self.time))

    def spectrum(self, size: int) -> spectra.Spectrum:
        return spectra.Spectrum(spectra.HEAT, self.time * (math.pi * np.arange(1, size + 1)) ** 2)


@dataclass(frozen=True)
class Blur(Formula, kind="blur"):
    """Case A. Periodic convolution on [0, 1] with a kernel of width theta >= 0.

    In the trigonometric basis, frequency j has the singular value exp(-(2 pi j theta)^2 / 2) for
    a "gaussian" kernel of sd theta, and 1 / (1 + (2 pi j theta)^2) for the "laplace" kernel
    exp(-|t| / theta) / (2 theta). Both kernels wrap round the circle. In a `dimension` above 1,
    the length of j takes its place.
    """

    shape: str = "gaussian"
    dimension: int = field(default=1, metadata=NEWER)

    def __post_init__(self) -> None:
        choice("shape", self.shape, ("gaussian", "laplace"))
        self.settle(dimension=count("dimension", self.dimension))

    def spectrum(self, size: int) -> spectra.Spectrum:
        rates = ((2 * math.pi * Trigonometric(self.dimension).frequencies(size)) ** 2).sum(axis=1)
        if self.shape == "gaussian":
            return spectra.Spectrum(spectra.GAUSSIAN_BLUR, rates / 2)
        return spectra.Spectrum(spectra.LAPLACE_BLUR, rates)


@dataclass(frozen=True)
class Parametric(Operator, kind="parametric"):
    """Case A. Your own function from theta to singular values (1-D) or to a matrix (2-D).

    It gets a float, or an array shaped like `theta_observed`. Where it returns NaN, theta has
    no prior mass.
    """

    function: Callable[[Any], ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"function must be callable, not {self.function!r}")

    def evaluate(self, theta: Floats, rows: int) -> Array:
        values = np.asarray(self.function(theta.copy() if theta.ndim else float(theta)))
        if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.size:
            raise InputError(
                "the operator's function must return real singular values or a real matrix, "
                f"not {values.dtype} of shape {values.shape}"
            )
        return values.astype(np.float64, copy=False)


@dataclass(frozen=True)
class SingularValues(_Stacked, kind="singular_values"):
    """Case B. theta holds one singular value, of either sign, for each coefficient."""

    def theta_dimensions(self) -> int:
        return 1

    def evaluate_each(self, thetas: Floats, rows: int) -> Array:
        self._require_shape(thetas, (rows,), rows)
        return thetas


@dataclass(frozen=True)
class Convolution(_Stacked, kind="convolution"):
    """Case B. Periodic convolution with an unknown kernel g, in the trigonometric basis.

    Let c_j and s_j be the integrals of g(t) cos(2 pi j t) and g(t) sin(2 pi j t). Then theta is
    (c_0, c_1, c_2, ...) for a symmetric kernel, and otherwise (c_0, s_1, c_1, s_2, c_2, ...).
    In several dimensions j runs through the basis' frequencies, and symmetric means g(-t) = g(t).
    """

    symmetric: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.symmetric, bool | np.bool_):
            raise InputError(f"symmetric must be True or False, not {self.symmetric!r}")
        self.settle(symmetric=bool(self.symmetric))

    def theta_dimensions(self) -> int:
        return 1

    def evaluate_each(self, thetas: Floats, rows: int) -> Array:
        if rows % 2 == 0:
            raise InputError(
                "a convolution takes the constant and whole pairs of a sine and a cosine, "
                f"so an odd number of coefficients, not {rows}"
            )
        frequency = (np.arange(rows) + 1) // 2
        self._require_shape(thetas, (rows // 2 + 1 if self.symmetric else rows,), rows)
        if self.symmetric:
            return thetas[:, frequency]
        return np.asarray(
            thetas[:, 2 * frequency] + 1j * (frequency > 0) * thetas[:, 2 * frequency - 1]
        )


@dataclass(frozen=True)
class Matrix(_Stacked, kind="matrix"):
    """Case C. theta is the whole matrix, of any shape, with a row for each coefficient of Y.

    `bandwidth` is the number of diagonals on each side of the main one, or a pair (below,
    above). Entries outside the band are known to be zero, whatever was observed there.
    """

    bandwidth: int | tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.bandwidth is None:
            return
        sides = self.bandwidth if isinstance(self.bandwidth, tuple | list) else [self.bandwidth] * 2
        if len(sides) != 2:
            raise InputError(f"bandwidth must be one number or two, not {self.bandwidth!r}")
        self.settle(bandwidth=tuple(count("bandwidth", side, least=0) for side in sides))

    def theta_dimensions(self) -> int:
        return 2

    def sides(self, rows: int, columns: int) -> tuple[int, int]:
        """How many diagonals below and above the main one may differ from zero."""
        below, above = self.bandwidth if isinstance(self.bandwidth, tuple) else (rows, columns)
        return min(below, rows), min(above, columns)

    def band(self, rows: int, columns: int) -> Array:
        """True for the entries that are not known to be zero."""
        below, above = self.sides(rows, columns)
        return np.triu(np.tri(rows, columns, above, dtype=bool), -below)

    def evaluate_each(self, thetas: Floats, rows: int) -> Array:
        if thetas.ndim != 3:
            raise InputError(
                f"theta of {self!r} must be a matrix, but has shape {thetas.shape[1:]}"
            )
        return thetas if self.bandwidth is None else thetas * self.band(*thetas.shape[1:])


def observed_operators(operator: Operator, thetas: Floats, rows: int) -> Array:
    """K_T for each observation T along the first axis, checked against the length of y."""
    values = operator.evaluate_each(thetas, rows)
    if values.shape[1] != rows:
        raise InputError(f"y has {rows} coefficients, but the operator gives {values.shape[1]}")
    if isinstance(operator, Formula | Parametric):
        finite = np.isfinite(values).reshape(len(thetas), -1).all(axis=1)
        if not finite.all():
            raise InputError(
                f"theta_observed must lie in the operator's domain, but at "
                f"{thetas[np.argmin(finite)]} the operator is not finite"
            )
    return values


def check_operator(operator: object) -> None:
    if not isinstance(operator, Operator):
        raise InputError(
            "operator must be one such as operators.Heat(time) or operators.Parametric(function), "
            f"not a {'class' if isinstance(operator, type) else type(operator).__name__}; "
            "for an array, pass Matrix() or SingularValues() here and the array as theta_observed"
        )
