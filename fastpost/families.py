"""The families of series priors: the law h of each standardised coefficient."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .checks import Floats, InputError, positive
from .kernels.families import Density, HorseshoeDensity, PowerDensity, StudentDensity
from .kernels.horseshoe import draw_mixing_variances
from .values import Value

# With more degrees of freedom, rounding errors in the density pass 1e-8.
MOST_DEGREES_OF_FREEDOM = 1e8
# Outside this range the density's mass lies beyond the floats, or its edge is a step.
POWERS = (0.05, 100.0)
# Sizes of z are held within this range, so that its square and its mixing variance stay finite.
SIZES = (1e-50, 1e50)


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


@dataclass(frozen=True)
class Laplace(ScaleMixture, kind="laplace"):
    """h(z) = exp(-|z|) / 2."""

    @property
    def kernel(self) -> Density:
        return PExponential(1).kernel

    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        return 1 / rng.wald(1 / sizes, 1)


@dataclass(frozen=True)
class Gaussian(ScaleMixture, kind="gaussian"):
    """The standard normal."""

    @property
    def kernel(self) -> Density:
        return PExponential(2).kernel

    def _variances_given(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        return np.ones(len(sizes))
