"""What is known of the noise on a linear problem's data, as the trial runs improve on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats, InputError

# A rate is taken to be at least this many counts, or this share of the mean count if that is less.
LEAST_RATE, LEAST_RATE_SHARE = 0.5, 0.25


@dataclass(frozen=True)
class NoiseModel:
    """Noise of `sd` at each point, times a factor that is learnt unless it is `known`."""

    sd: Floats
    known: bool
    spectrum: Floats | None = None
    """The relative power at each frequency of a real FFT, if the noise is correlated."""
    revise: Callable[[Floats, Floats], Floats] | None = None
    """A better `sd`, from an estimate of the function and the data that it predicts."""


def stated_noise(y: Floats, sigma: Floats | None, noise: Any) -> NoiseModel | None:
    """The noise that a task's arguments describe, or None if it must be found."""
    seen = ~np.isnan(y)
    counts = checks.choice("noise", noise, ("gaussian", "poisson")) == "poisson"
    least = 1 if counts or sigma is not None else 4
    if seen.sum() < least:
        need = "a value that is" if least == 1 else f"sigma, or at least {least} values that are"
        raise InputError(f"y needs {need} not missing")
    if counts:
        if sigma is not None:
            raise InputError("sigma does not apply to Poisson counts, whose noise is known")
        checks.require("y", y, ~(y < 0), "be counts, which are not negative")
        return _counting_noise(y)
    if sigma is None:
        return None
    if sigma.shape not in ((), y.shape):
        raise InputError(f"sigma must be one number or have shape {y.shape}, not {sigma.shape}")
    checks.require("sigma", sigma, (sigma > 0) | (~seen if sigma.ndim else False), "be positive")
    return NoiseModel(np.where(seen, sigma, np.nanmax(sigma)), known=True)


def _counting_noise(y: Floats) -> NoiseModel:
    """Normal noise whose variance is the fitted rate: Poisson's quasi-likelihood.

    Weights from the counts themselves would favour low counts, so they only start it off.
    """
    mean = max(np.nanmean(y), 1 / y.size)
    least = min(LEAST_RATE, LEAST_RATE_SHARE * mean)
    first = np.sqrt(np.nan_to_num(y, nan=mean) + min(mean, 3))
    return NoiseModel(first, True, revise=lambda _, rates: np.sqrt(np.maximum(rates, least)))
