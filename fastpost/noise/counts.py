"""Counting noise, whose variance is the rate. On Anscombe's scale its level is even."""

import functools
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from .model import Noise, VarianceLaw

STABLE_SD = 0.5
# The share of a count's variance that the sparse bases take from the count itself. It allows for
# Poisson's long upper tail, and keeps a lone count among zeros from passing for a peak.
OWN_SHARE = 0.25
# Above this rate, the mean on Anscombe's scale is the root of the rate plus 1/8, to 1e-4.
HIGH_RATE = 20


def stabilised(counts: Floats) -> Floats:
    return np.sqrt(counts + 3 / 8)


class Rates(NamedTuple):
    """A first estimate of the rates, with its variance, and the noise that they imply.

    The sparse bases judge that noise to be `skew` times its variance.
    """

    mean: Floats
    variance: Floats
    noise: Noise
    skew: Floats

    @classmethod
    def of(cls, mean: Floats, sd: Floats, counts: Floats) -> "Rates":
        """From the posterior of the stabilised counts."""
        rate = rate_at(mean)
        # Even where none was seen, the rate may well be one count in the whole record.
        least = 1 / np.sum(~np.isnan(counts))
        upper = rate_at(mean + sd) + least
        noise = Noise(np.sqrt(upper), law=VarianceLaw(0.0, 1.0, 0.0, 1.0))
        skew = 1 + OWN_SHARE * np.nan_to_num(counts / upper - 1)
        return cls(rate, (upper - rate) ** 2, noise, skew)


def rate_at(mean: Floats) -> Floats:
    means, rates = _low_means()
    return np.where(mean > means[-1], mean**2 - 1 / 8, np.interp(mean, means, rates))


@functools.cache
def _low_means() -> tuple[Floats, Floats]:
    """The exact mean on Anscombe's scale at each low rate."""
    rates, counts = HIGH_RATE * np.linspace(0, 1, 100)[:, None] ** 2, np.arange(4.0 * HIGH_RATE)
    chances = np.exp(-rates) * rates**counts / np.maximum(counts, 1).cumprod()
    return chances @ stabilised(counts), rates[:, 0]
