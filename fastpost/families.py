"""The families of series priors: the law h of each standardised coefficient."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from .checks import InputError, positive
from .kernels.families import Density, HorseshoeDensity, PowerDensity, StudentDensity
from .values import Value

# With more degrees of freedom, rounding errors in the density pass 1e-8.
MOST_DEGREES_OF_FREEDOM = 1e8
# Outside this range the density's mass lies beyond the floats, or its edge is a step.
POWERS = (0.05, 100.0)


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


@dataclass(frozen=True)
class Student(Family):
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


@dataclass(frozen=True)
class Cauchy(Family):
    """h(z) = 1 / (pi (1 + z^2))."""

    @property
    def kernel(self) -> Density:
        return Student(1).kernel

    @property
    def tail_index(self) -> float:
        return 1.0


@dataclass(frozen=True)
class Horseshoe(Family):
    """N(0, L^2), with L standard half-Cauchy."""

    @property
    def kernel(self) -> Density:
        return HorseshoeDensity()

    @property
    def tail_index(self) -> float:
        return 1.0


@dataclass(frozen=True)
class PExponential(Family):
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


@dataclass(frozen=True)
class Laplace(Family):
    """h(z) = exp(-|z|) / 2."""

    @property
    def kernel(self) -> Density:
        return PExponential(1).kernel


@dataclass(frozen=True)
class Gaussian(Family):
    """The standard normal."""

    @property
    def kernel(self) -> Density:
        return PExponential(2).kernel
