"""Series priors f = sum of sigma_k zeta_k phi_k, and the named decays of the scales sigma_k."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, InputError, positive, real, real_array, require
from .families import Family, Shape, checked_shape
from .kernels.families import LARGEST_LOG
from .values import Value


def log_ranks(size: int) -> Floats:
    """log k for k = 1, ..., size."""
    return np.asarray(np.log(np.arange(1.0, size + 1)))


def wavelet_levels(size: int) -> Floats:
    """The level l of each wavelet coefficient: 0 for the constant, then 2^l of each level."""
    return np.frexp(np.maximum(np.arange(size), 1))[1] - 1.0


class Decay(Value, ABC):
    """Scales for any number of coefficients."""

    @abstractmethod
    def log_scales(self, size: int) -> Floats:
        """The logs of the first scales, which stay exact where the scales underflow."""


@dataclass(frozen=True)
class _RegularDecay(Decay):
    smoothness: float
    tau: float = 1.0

    def __post_init__(self) -> None:
        self.settle(smoothness=real("smoothness", self.smoothness), tau=positive("tau", self.tau))


@dataclass(frozen=True)
class _FastDecay(Decay):
    power: float = 2.0

    def __post_init__(self) -> None:
        self.settle(power=positive("power", self.power))


class Polynomial(_RegularDecay, kind="polynomial"):
    """sigma_k = tau k^(-1/2 - smoothness), for k = 1, 2, ..."""

    def log_scales(self, size: int) -> Floats:
        return math.log(self.tau) - (0.5 + self.smoothness) * log_ranks(size)


class LogPower(_FastDecay, kind="log_power"):
    """sigma_k = exp(-(log k)^power), for k = 1, 2, ..."""

    def log_scales(self, size: int) -> Floats:
        return -(log_ranks(size) ** self.power)


class Geometric(_RegularDecay, kind="geometric"):
    """s_l = tau 2^(-l (1/2 + smoothness)) on wavelet level l."""

    def log_scales(self, size: int) -> Floats:
        return math.log(self.tau) - (0.5 + self.smoothness) * math.log(2) * wavelet_levels(size)


class LevelPower(_FastDecay, kind="level_power"):
    """s_l = 2^(-l^power) on wavelet level l."""

    def log_scales(self, size: int) -> Floats:
        return -math.log(2) * wavelet_levels(size) ** self.power


@dataclass(frozen=True, eq=False, repr=False)
class SeriesPrior(Value, kind="series_prior"):
    """Independent coefficients f_k = sigma_k zeta_k, with each zeta_k from `family`.

    `scales` is a named decay, one number, or one for each coefficient. A scale of zero fixes
    its coefficient at zero.
    """

    family: Family
    scales: Decay | ArrayLike

    def __post_init__(self) -> None:
        if not isinstance(self.family, Family):
            raise InputError(f"family must be one such as Student(3), not {self.family!r}")
        if not isinstance(self.scales, Decay):
            scales = real_array("scales", self.scales)
            require("scales", scales, scales >= 0, "not be negative")
            self.settle(scales=scales)

    def scales_for(self, size: int) -> Floats:
        """The scales of `size` coefficients."""
        if isinstance(self.scales, Decay):
            return np.exp(self.scales.log_scales(size))
        if np.shape(self.scales) not in ((), (size,)):
            raise InputError(
                f"the prior's scales have shape {np.shape(self.scales)}, "
                f"but there are {size} coefficients"
            )
        return np.full(size, self.scales, dtype=np.float64)

    def log_scales_for(self, size: int) -> Floats:
        """The logs of those scales."""
        if isinstance(self.scales, Decay):
            return self.scales.log_scales(size)
        with np.errstate(divide="ignore"):
            return np.log(self.scales_for(size))

    def logpdf(self, f: ArrayLike) -> Floats:
        """The joint log density of the coefficients along the last axis.

        One whose scale is zero adds nothing if it is zero, and is otherwise impossible.
        """
        values = np.atleast_1d(real_array("f", f))
        log_scales = self.log_scales_for(values.shape[-1])
        free = log_scales > -np.inf
        with np.errstate(divide="ignore"):
            log_z = np.log(abs(values[..., free])) - log_scales[free]
        logs = self.family.logpdf(np.exp(log_z.clip(max=LARGEST_LOG))) - log_scales[free]
        far = log_z > LARGEST_LOG  # Beyond the floats, the tail goes on as a power.
        logs[far] -= (self.family.tail_index + 1) * (log_z[far] - LARGEST_LOG)
        return np.where(values[..., ~free].any(axis=-1), -np.inf, logs.sum(axis=-1))[()]

    def sample(self, rng: np.random.Generator, size: Shape) -> Floats:
        """`size` coefficients, or an array of that shape with coefficients along its last axis."""
        shape = checked_shape(size) or (1,)
        return self.scales_for(shape[-1]) * self.family.sample(rng, shape)


@dataclass(frozen=True)
class HierarchicalGaussian(Value, kind="hierarchical_gaussian"):
    """f_k ~ N(0, k^(-1 - 2 S)) given the smoothness S, which is exponential with this rate."""

    rate: float = 1.0

    def __post_init__(self) -> None:
        self.settle(rate=positive("rate", self.rate))
