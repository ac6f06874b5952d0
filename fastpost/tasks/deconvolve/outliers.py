"""Outliers among a linear problem's data: spikes that no function explains."""

from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...models.deconvolution.maps import LinearMap
from ...noise import tails
from ...noise.estimate import live_points

# From fewer points than a frame of the noise's model, no spike or spectrum can be told.
FEWEST_POINTS = 32
# A kernel whose neighbours hold less of its peak than 1 - this could make any spike.
MOST_SHARPNESS = 0.9
NORMAL_QUARTILE = 0.6745


class Cleaned(NamedTuple):
    """The data with their outliers missing or, under a heavy-tailed `law`, drawn in."""

    y: Floats
    outliers: Array
    law: tails.Tails | None = None

    @classmethod
    def without(cls, y: Floats, outliers: Array) -> "Cleaned":
        return cls(np.where(outliers, np.nan, y), outliers)


def by_residuals(
    y: Floats, fitted: Floats, sd: Floats, before: Cleaned, kind: str, known: bool
) -> Cleaned:
    """From the spikes that a fit has left."""
    if (seen := live_points(y)).sum() < FEWEST_POINTS:
        return before
    scores = (y - fitted) / sd
    if kind == "poisson":  # On this scale a low count's law has normal tails.
        scores = 2 * (np.sqrt(y + 3 / 8) - np.sqrt(np.maximum(fitted, 0) + 3 / 8))
    spikes, limit = tails.spike_scores(scores, None, 1.0), tails.outlying_sds(seen.sum())
    # A misfit that is everywhere makes no point an outlier.
    spread = max(np.median(abs(scores[seen])) / NORMAL_QUARTILE, 1.0)
    far = abs(scores) > limit * spread
    heavy = not known and (before.law or tails.may_be_heavy(spikes[seen]))
    if heavy and (law := tails.fit_tails(scores[seen] / spread)):
        return Cleaned(fitted + sd * spread * law.tamed(scores / spread, 0 * sd), far, law)
    return Cleaned.without(y, far & (before.outliers | (spikes * np.sign(scores) > limit)))


def makes_any_spike(operator: LinearMap) -> bool:
    """Whether its rows are nearly orthogonal, as in sampling or binning, so none checks another."""
    probe = np.random.default_rng(0).standard_normal(operator.rows)
    echo = operator.apply(operator.adjoint(probe)).ravel()
    return bool(probe @ echo > MOST_SHARPNESS * np.linalg.norm(probe) * np.linalg.norm(echo))


def sharper_than(kernel: Floats, image: Floats) -> Array:
    """Whether a pixel's neighbours share less than half as much of its height as a blurred point's.

    Its height is that above the pixels two steps away.
    """
    padded = np.pad(kernel, 2)
    near, far = (_rises(padded, step).flat[abs(padded).argmax()] for step in (1, 2))
    sharpness = near / far if far else 0.0
    filled = np.nan_to_num(image, nan=float(np.nanmedian(image)))
    sharper = abs(_rises(filled, 1)) > (1 + sharpness) / 2 * abs(_rises(filled, 2))
    return np.asarray(sharper & (sharpness < MOST_SHARPNESS))


def _rises(values: Floats, step: int) -> Floats:
    around = [np.roll(values, way, axis) for axis in range(values.ndim) for way in (step, -step)]
    return np.asarray(values - np.mean(around, axis=0))
