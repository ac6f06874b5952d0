"""The noise's tails: normal, perhaps with a few lone spikes, or Student's."""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats
from ..kernels.noise import fill_protrusions
from ..windows import window_sums
from .frames import LENGTH, path_along
from .likelihood import MARGIN

# On normal noise, large protrusions are as common as normals of this sd are, by simulation.
PROTRUSION_SD = 1.2
# A point is suspect if it protrudes by this many of those.
SUSPECT_SDS = 2.75
# A quarter of a frame of noise protrudes by 1 of those, and seldom by this many.
CROWDED = 1.5
# The last is the normal law.
DEGREES_OF_FREEDOM = np.array([1, 1.5, 2, 3, 4, 6, 9, 1e6])
# One spike this far from another does not crowd it, but one on each side does.
LONE_REACH = 2.0
EM_STEPS = 6
MOST_SCORES = 2**14


class Tails(NamedTuple):
    """Student's law, whose scale is relative to the sd that was assumed."""

    df: float
    scale: float

    def tamed(self, residuals: Floats, variances: Floats) -> Floats:
        """Residuals as Fisher's scoring sees them: nearly normal, with less than their variance.

        `variances` are those of the predictions, which excuse a residual.
        """
        weights = (self.df + 3) / (self.df + residuals**2 / (self.scale**2 + variances))
        return weights * residuals

    def limit(self, count: int) -> float:
        """About one in fifty samples of this size has a value beyond this."""
        return float(self.scale * math.sqrt(self.df) * (count * math.exp(MARGIN)) ** (1 / self.df))

    @property
    def sd(self) -> float:
        """That of the tamed residuals: the root of the inverse information."""
        return self.scale * math.sqrt((self.df + 3) / (self.df + 1))


def spike_scores(y: Floats, positions: Floats | None, sd: Floats | float) -> Floats:
    """How far each point protrudes, in sds. Where many do, as in a high tone, that is the unit."""
    scores = _protrusions(y, positions) / np.where(sd > 0, sd, np.inf)
    order = slice(None) if positions is None else np.argsort(positions, kind="stable")
    sizes = np.pad(abs(scores).ravel()[order], (0, -y.size % LENGTH), "symmetric")
    usual = np.pad(np.sort(sizes.reshape(-1, LENGTH))[:, 3 * LENGTH // 4], 1, "edge")
    units = np.empty(y.size)
    units[order] = np.max([usual[:-2], usual[1:-1], usual[2:]], axis=0).repeat(LENGTH)[: y.size]
    return np.asarray(
        scores / np.maximum(units.reshape(y.shape) / CROWDED, max(np.median(usual), 1))
    )


def _protrusions(y: Floats, positions: Floats | None) -> Floats:
    """Each spike's signed height, scaled to the noise's own law. It must show along every axis."""
    found = np.zeros((y.ndim, y.size))
    for axis, row in enumerate(found):
        path = (
            path_along(y.shape, axis) if positions is None else np.argsort(positions, kind="stable")
        )
        seen = np.flatnonzero(~np.isnan(y.ravel()[path]))
        path = path[seen]
        if path.size > 3:
            heights = np.empty(path.size)
            fill_protrusions(
                y.ravel()[path],
                seen.astype(float) if positions is None else positions[path],
                heights,
            )
            row[path] = heights / PROTRUSION_SD
    return np.asarray(found.min(axis=0).clip(0) + found.max(axis=0).clip(max=0)).reshape(y.shape)


def lone(spikes: Array) -> Array:
    """Those that are not in a crowd, which is a burst of signal or of noise."""
    return np.asarray(spikes & (window_sums(spikes.astype(float), LONE_REACH) < 1.5))


def outlying_sds(count: int) -> float:
    """Fewer than one in fifty samples of so many normals has one as large as this."""
    return math.sqrt(2 * (math.log(count) + MARGIN) - math.log(2 * math.pi * MARGIN))


def may_be_heavy(scores: Floats) -> bool:
    """Whether suspects protrude both ways, as noise does, and further than a normal's would.

    A normal's squares pass any threshold by less than 2 on average.
    """
    suspects = scores[abs(scores) > SUSPECT_SDS]
    excess = np.sum(suspects**2 - SUSPECT_SDS**2 - 3)
    return bool(excess > 0 and suspects.min() < 0 < suspects.max())


def fit_tails(scores: Floats) -> Tails | None:
    """Student's law, if it explains these standardised residuals better than a normal does.

    Either may leave a point as a spike, which costs its place, its sign and a density of 1 / size.
    """
    scores = scores[:: -(-scores.size // MOST_SCORES)]
    squares, df = scores**2, DEGREES_OF_FREEDOM[:, None]
    spike = -np.log(2 * scores.size * np.maximum(abs(scores), 1) * outlying_sds(scores.size))
    gammas = np.array([[math.lgamma((each + 1) / 2) - math.lgamma(each / 2)] for each in df[:, 0]])
    scales = np.ones(df.shape)
    for _ in range(EM_STEPS):
        ratios = squares / (df * scales)
        logs = gammas - ((df + 1) * np.log1p(ratios) + np.log(math.pi * df * scales)) / 2
        totals = np.logaddexp(logs, spike)
        weights = np.exp(logs - totals) / (1 + ratios) + 1e-300
        scales = (weights @ squares / weights.sum(axis=1))[:, None] + 1e-300
    best = (sums := totals.sum(axis=1)).argmax()
    return (
        Tails(float(df[best, 0]), math.sqrt(scales[best, 0]))
        if sums[best] > sums[-1] + MARGIN
        else None
    )
