"""The families of series priors: the law h of each standardised coefficient."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, InputError, count, floats, positive, require
from .kernels.families import (
    TABLE_END,
    Density,
    HorseshoeDensity,
    PowerDensity,
    StudentDensity,
    fill_log_density,
)
from .kernels.horseshoe import draw_mixing_variances
from .values import Value

# With more degrees of freedom, rounding errors in the density pass 1e-8.
MOST_DEGREES_OF_FREEDOM = 1e8
# Outside this range the density's mass lies beyond the floats, or its edge is a step.
POWERS = (0.05, 100.0)
# Sizes of z are held within this range, so that its square and its mixing variance stay finite.
SIZES = (1e-50, 1e50)
TABLE_NODES = 2**14

Shape = int | tuple[int, ...]


def checked_shape(size: Shape) -> tuple[int, ...]:
    lengths = size if isinstance(size, tuple | list) else (size,)
    return tuple(count("size", length, least=0) for length in lengths)


class Family(Value, ABC):
    """A symmetric density h that decreases away from zero."""

    @property
    @abstractmethod
    def kernel(self) -> Density:
        """The density in the form that compiled code takes."""

    @property
    def tail_index(self) -> float:
        """The a with P(|z| > t) of order t^-a; infinite for lighter tails."""
        return math.inf

    @property
    def scale_mixture(self) -> "ScaleMixture":
        """The most similar family whose mixing variances can be drawn."""
        return Student(self.tail_index) if math.isfinite(self.tail_index) else Laplace()

    def logpdf(self, z: ArrayLike) -> Floats:
        """log h(z), normalised, for each number."""
        values = floats("z", z, infinite=True)
        require("z", values, ~np.isnan(values), "not be missing")
        logs = np.empty(values.size)
        fill_log_density(self.kernel, values.ravel(), logs)
        return np.where(np.isinf(values), -np.inf, logs.reshape(values.shape))[()]

    def sample(self, rng: np.random.Generator, size: Shape = ()) -> Floats:
        """Independent draws, in an array of this shape."""
        if not isinstance(rng, np.random.Generator):
            raise InputError(f"rng must be one from numpy.random.default_rng, not {rng!r}")
        return np.asarray(self._draw(rng, checked_shape(size)))[()]

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """By inversion, which needs only the density."""
        normals, nodes = rng.standard_normal(shape), np.linspace(0, TABLE_END, TABLE_NODES)
        sizes = np.sinh(np.interp(abs(normals), nodes, self.quantile_table()))
        return np.asarray(np.copysign(sizes, normals))

    def quantile_table(self) -> Floats:
        """asinh of the quantiles at equally spaced normal ones from 0, by quadrature."""
        from scipy.special import ndtri_exp

        log_z = np.sinh(np.linspace(math.asinh(600), math.asinh(-30), TABLE_NODES))
        log_masses = self.logpdf(np.exp(log_z)) + log_z + np.log(-np.gradient(log_z))
        trapezoids = np.logaddexp(log_masses[:-1], log_masses[1:])
        log_tails = np.logaddexp.accumulate(trapezoids)[::-1]
        normals = -ndtri_exp(log_tails - log_tails[0] - math.log(2))
        nodes = np.linspace(0, TABLE_END, TABLE_NODES)
        return np.asarray(np.interp(nodes, normals, np.arcsinh(np.exp(log_z[:0:-1]))))


class ScaleMixture(Family):
    """z is N(0, u), for a random mixing variance u."""

    @property
    def scale_mixture(self) -> "ScaleMixture":
        return self

    def mixing_variances(self, z: Floats, rng: np.random.Generator) -> Floats:
        """A draw of each u given its z."""
        return self._variances_given(abs(z).clip(*SIZES), rng)

    @abstractmethod
    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats: ...


@dataclass(frozen=True)
class Student(ScaleMixture, kind="student"):
    """Student's t with `df` degrees of freedom."""

    df: float

    def __post_init__(self) -> None:
        self.settle(df=positive("df", self.df))
        if self.df > MOST_DEGREES_OF_FREEDOM:
            raise InputError(f"df must be at most {MOST_DEGREES_OF_FREEDOM:g}: use Gaussian()")

    @property
    def kernel(self) -> Density:
        gammas = math.lgamma((self.df + 1) / 2) - math.lgamma(self.df / 2)
        return StudentDensity(self.df, gammas - math.log(self.df * math.pi) / 2)

    @property
    def tail_index(self) -> float:
        return self.df

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.standard_t(self.df, shape)

    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        return (self.df + sizes**2) / rng.chisquare(self.df + 1, len(sizes))


@dataclass(frozen=True)
class Cauchy(ScaleMixture, kind="cauchy"):
    """h(z) = 1 / (pi (1 + z^2))."""

    @property
    def kernel(self) -> Density:
        return Student(1).kernel

    @property
    def tail_index(self) -> float:
        return 1.0

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.standard_cauchy(shape)

    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        return Student(1).mixing_variances(sizes, rng)


@dataclass(frozen=True)
class Horseshoe(ScaleMixture, kind="horseshoe"):
    """N(0, L^2), with L standard half-Cauchy."""

    @property
    def kernel(self) -> Density:
        return HorseshoeDensity()

    @property
    def tail_index(self) -> float:
        return 1.0

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.standard_normal(shape) * rng.standard_cauchy(shape)

    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        variances = np.empty(len(sizes))
        draw_mixing_variances(sizes, rng, variances)
        return variances


@dataclass(frozen=True)
class PExponential(Family, kind="p_exponential"):
    """h(z) is proportional to exp(-|z|^p / p): Laplace at p = 1 and Gaussian at p = 2."""

    p: float

    def __post_init__(self) -> None:
        self.settle(p=positive("p", self.p))
        if not POWERS[0] <= self.p <= POWERS[1]:
            raise InputError(f"p must lie between {POWERS[0]:g} and {POWERS[1]:g}, not {self.p}")

    @property
    def kernel(self) -> Density:
        p = self.p
        return PowerDensity(p, -math.log(2) - math.log(p) / p - math.lgamma(1 + 1 / p))

    @property
    def scale_mixture(self) -> ScaleMixture:
        return Gaussian() if self.p > 1.5 else Laplace()

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        # A mixture of uniforms, since a gamma variate of shape 1 / p can underflow.
        reach = (self.p * rng.standard_gamma(1 + 1 / self.p, shape)) ** (1 / self.p)
        return np.asarray(reach * rng.uniform(-1, 1, shape))


@dataclass(frozen=True)
class Laplace(ScaleMixture, kind="laplace"):
    """h(z) = exp(-|z|) / 2."""

    @property
    def kernel(self) -> Density:
        return PExponential(1).kernel

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.laplace(size=shape)

    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        return 1 / rng.wald(1 / sizes, 1)


@dataclass(frozen=True)
class Gaussian(ScaleMixture, kind="gaussian"):
    """The standard normal."""

    @property
    def kernel(self) -> Density:
        return PExponential(2).kernel

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return rng.standard_normal(shape)

    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        return np.ones(len(sizes))
