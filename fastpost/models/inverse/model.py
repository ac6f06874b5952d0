"""Trabs' model: Y = K_theta f + eps Z, with the operator seen through T = theta + delta W."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...checks import (
    Array,
    Floats,
    InputError,
    broadcast,
    choice,
    count,
    fraction,
    positive,
    real_array,
    require,
)
from ...families import Family, Gaussian
from ...kernels.families import HUGE
from ...operators import (
    Convolution,
    Formula,
    Matrix,
    Operator,
    Parametric,
    SingularValues,
    check_operator,
    observed_operators,
)
from ...priors import HierarchicalGaussian, Polynomial, SeriesPrior
from ..base import Posterior, Sampler
from .learnt import LearntScales
from .samplers import (
    EntriesSampler,
    InverseSampler,
    ParametricSampler,
    SpectralSampler,
    WhitenedModel,
)

# In units of the noise: the largest y that floats resolve, and the largest entry of the operator
# whose square is safe to work with.
LARGEST_SIGNAL_TO_NOISE, LARGEST_GAIN = 1e15, 1e100
# Where T lies outside the operator's domain, this many thetas are tried, at this multiple of delta.
DOMAIN_TRIALS, DOMAIN_REACH = 200, 2.0


@dataclass(frozen=True, eq=False, repr=False)
class InverseModel(Posterior, kind="inverse_model"):
    """The posterior of f and theta. It records "f" and "theta".

    Parameters
    ----------
    y
        The coefficients of Y.
    operator
        One of `fastpost.operators`, which says what theta is.
    noise
        eps, the sd of the noise on each coefficient of Y.
    prior
        The prior on the coefficients of f. Under a bare family their scales are
        tau k^(-1/2 - S), and a run also records "tau" and the "smoothness" S.
        `HierarchicalGaussian` learns S alone.
    theta_observed
        T.
    theta_noise
        delta: one number, or one for each entry of T. Zero is a known operator.
    theta_prior
        Independent priors on the entries of theta. None is flat.
    size
        The number of coefficients at which the prior on f is cut off. By default all are kept.
    rho
        The power of the likelihood of Y and T, in (0, 1].
    sampler
        "collapsed" moves theta and f together. "gibbs" is the paper's sampler, which moves each
        with the other held still, and so freezes when `noise` is far below `theta_noise`.
    """

    y: ArrayLike
    operator: Operator
    noise: float
    prior: SeriesPrior | Family | HierarchicalGaussian
    theta_observed: ArrayLike
    theta_noise: ArrayLike = 0.0
    theta_prior: SeriesPrior | None = None
    _: KW_ONLY
    size: int | None = None
    rho: float = 1.0
    sampler: str = "collapsed"

    def __post_init__(self) -> None:
        check_operator(self.operator)
        if not isinstance(self.prior, SeriesPrior | Family | HierarchicalGaussian):
            raise InputError(
                f"prior must be a SeriesPrior, a family or HierarchicalGaussian, not {self.prior!r}"
            )
        if not isinstance(self.theta_prior, SeriesPrior | None):
            raise InputError(f"theta_prior must be a SeriesPrior or None, not {self.theta_prior!r}")
        theta_noise = real_array("theta_noise", self.theta_noise)
        if theta_noise.any():
            require("theta_noise", theta_noise, theta_noise > 0, "be positive, or zero throughout")
        self.settle(
            y=real_array("y", self.y, ndim=1),
            noise=positive("noise", self.noise),
            theta_observed=real_array("theta_observed", self.theta_observed),
            theta_noise=theta_noise,
            size=None if self.size is None else count("size", self.size),
            rho=fraction("rho", self.rho, or_one=True),
            sampler=choice("sampler", self.sampler, ("collapsed", "gibbs")),
        )
        self.parts()

    @property
    def warmup(self) -> int:
        """One parameter at a time needs little tuning."""
        return 500 if self.may_stick else 150

    @property
    def may_stick(self) -> bool:
        simple = isinstance(self.operator, Formula | SingularValues | Convolution)
        return not (simple and self.sampler == "collapsed" and isinstance(self.prior, SeriesPrior))

    def parts(self) -> Sequence[Sampler]:
        if isinstance(self.prior, SeriesPrior):
            return [self._sampler]
        rate = self.prior.rate if isinstance(self.prior, HierarchicalGaussian) else None
        return [LearntScales(self._sampler, rate)]

    def _first_prior(self, values: Array) -> SeriesPrior:
        """Scales that are learnt start at their widest, as a coefficient in the spike may stay."""
        if isinstance(self.prior, Family):
            tau = max(np.abs(self.y).max(), self.noise) / (abs(values).max() or 1)
            return SeriesPrior(self.prior, Polynomial(0, tau))
        if isinstance(self.prior, HierarchicalGaussian):
            return SeriesPrior(Gaussian(), Polynomial(0))
        return self.prior

    @cached_property
    def _sampler(self) -> InverseSampler:
        y, theta = np.asarray(self.y), np.asarray(self.theta_observed)
        theta_noise = broadcast("theta_noise", self.theta_noise, theta.shape)
        home = self._inside_domain(theta, theta_noise, y.size)
        values = observed_operators(self.operator, home[np.newaxis], y.size)[0]
        size = values.shape[-1] if self.size is None else self.size
        if size > values.shape[-1]:
            raise InputError(
                f"size is {size}, but the operator takes {values.shape[-1]} coefficients"
            )
        if abs(y).max() > LARGEST_SIGNAL_TO_NOISE * self.noise:
            raise InputError(f"noise must exceed the rounding error of y, but is {self.noise}")
        if abs(values).max() > LARGEST_GAIN * self.noise:
            raise InputError(
                f"at theta_observed the operator is too large: {abs(values).max():.3g} is over "
                f"{LARGEST_GAIN:g} times noise"
            )
        # An array of scales may cover the coefficients that `size` cuts off.
        prior = self._first_prior(values)
        uncut = getattr(prior.scales, "shape", None) == values.shape[-1:]
        scales = prior.scales_for(values.shape[-1] if uncut else size)[:size]
        if scales.max() > HUGE / max(abs(values).max() / self.noise, 1):
            raise InputError(f"the prior's scales must be below {HUGE:g}, also in noise sds")
        # A power of a Gaussian likelihood is one with more noise.
        inflation = self.rho**-0.5
        model = WhitenedModel(
            y=(y if values.ndim == 2 else y[:size]) / (self.noise * inflation),
            noise=self.noise * inflation,
            home=home,
            values=values[..., :size],
            prior=prior,
            scales=scales,
            theta=theta,
            theta_noise=theta_noise * inflation,
            theta_prior=self.theta_prior,
            gibbs=self.sampler == "gibbs",
        )
        if isinstance(self.operator, Matrix):
            return EntriesSampler(model, self.operator)
        if isinstance(self.operator, SingularValues | Convolution):
            return SpectralSampler(model, self.operator)
        return ParametricSampler(model, self.operator, y.size)

    def _inside_domain(self, theta: Floats, theta_noise: Floats, rows: int) -> Floats:
        """T, unless its noise took it where the operator fails, as with a width below zero."""
        if not (isinstance(self.operator, Formula | Parametric) and theta_noise.any()):
            return theta
        trial, rng = theta, np.random.default_rng(0)
        for _ in range(DOMAIN_TRIALS):
            with np.errstate(all="ignore"):
                if (abs(self.operator.evaluate(trial, rows)) <= LARGEST_GAIN * self.noise).all():
                    return trial
            trial = np.asarray(rng.normal(theta, DOMAIN_REACH * theta_noise))
        return theta
