"""Likelihoods for `RegressionModel`: the law of each observation y, given the curve f there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, broadcast, positive, real_array, require
from .kernels.likelihoods import BinomialCount, Observation, PoissonCount, StudentNoise
from .values import Value

# With larger counts, rounding errors in the log likelihood near 1.
MOST_POINTS = 1e14


class Likelihood(Value, ABC):
    """The law of an observation, given the curve's value at its cell."""

    @property
    @abstractmethod
    def kernel(self) -> Observation:
        """The log likelihood in the form that compiled code takes."""

    def parameters(self, y: Floats) -> Floats:
        """A known number for each cell, for the kernel. Refuses a `y` that cannot occur."""
        return np.ones_like(y)

    def guess(self, y: Floats, parameters: Floats) -> Floats:
        """A rough f for each cell, from which the search for the mode starts."""
        return np.zeros_like(y)


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(Likelihood, kind="poisson_likelihood"):
    """y is a count with the mean `exposure` times exp(f)."""

    exposure: ArrayLike = 1.0

    def __post_init__(self) -> None:
        self.settle(exposure=_sizes("exposure", self.exposure))

    @property
    def kernel(self) -> Observation:
        return PoissonCount()

    def parameters(self, y: Floats) -> Floats:
        exposure = broadcast("exposure", self.exposure, y.shape)
        _sizes("y", np.nan_to_num(y))
        require("y", y, ~(y > MOST_POINTS), f"be at most {MOST_POINTS:g}")
        require("y", y, ~(y > 0) | (exposure > 0), "be 0 where the exposure is")
        return exposure

    def guess(self, y: Floats, parameters: Floats) -> Floats:
        added = min(0.5, y.mean()) or 0.5
        return np.asarray(np.log(y + added) - np.log(np.where(parameters > 0, parameters, 1)))


@dataclass(frozen=True, eq=False, repr=False)
class Binomial(Likelihood, kind="binomial_likelihood"):
    """y is the number of successes in `trials`, each with the log odds f."""

    trials: ArrayLike = 1

    def __post_init__(self) -> None:
        trials = _sizes("trials", self.trials)
        whole = (trials == trials.round()) & (trials <= MOST_POINTS)
        require("trials", trials, whole, f"be whole and at most {MOST_POINTS:g}")
        self.settle(trials=trials)

    @property
    def kernel(self) -> Observation:
        return BinomialCount()

    def parameters(self, y: Floats) -> Floats:
        trials = broadcast("trials", self.trials, y.shape)
        require("y", y, ~((y < 0) | (y > trials)), "lie between 0 and the number of trials")
        require("y", y, ~(y % 1 > 0), "count successes, and not be their share")
        return trials

    def guess(self, y: Floats, parameters: Floats) -> Floats:
        return np.asarray(np.log((y + 0.5) / (parameters - y + 0.5)))


@dataclass(frozen=True, eq=False, repr=False)
class Student(Likelihood, kind="student_likelihood"):
    """y is f plus `scale` times Student's t with `df` degrees of freedom."""

    df: float
    scale: ArrayLike = 1.0

    def __post_init__(self) -> None:
        scale = real_array("scale", self.scale)
        require("scale", scale, scale > 0, "be positive")
        self.settle(df=positive("df", self.df), scale=scale)

    @property
    def kernel(self) -> Observation:
        return StudentNoise(self.df)

    def parameters(self, y: Floats) -> Floats:
        return broadcast("scale", self.scale, y.shape)

    def guess(self, y: Floats, parameters: Floats) -> Floats:
        # A running median, since a curve that starts at an outlier may stay there.
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(y, 2, "wrap"), 5)
        return np.asarray(np.median(windows, axis=1))


def _sizes(name: str, values: ArrayLike) -> Floats:
    sizes = real_array(name, values)
    require(name, sizes, sizes >= 0, "not be negative")
    return sizes
