"""The noise's level: constant, a function of the signal, or of the place.

Each model predicts a frame's sigma from the other frames, and the best prediction wins.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats
from ..kernels.noise import fill_level_table
from ..windows import window_sums
from .frames import Frames
from .likelihood import MARGIN, Evidence, profiles_for
from .model import VarianceLaw
from .readings import Reading

# The step of the grid of log sigma. A frame knows its own to about 0.13.
LOG_STEP = 0.2
# A frame may hold what no profile describes. It then only bounds sigma from above.
LOG_STRAY_SHARE = -7.0
# The profiles of least chance, which together have this much, are not worth their time.
NEGLIGIBLE = 0.01
# In frames, or for an image in squares of the root of a frame's area twice over.
REACHES = (1.0, 3.0, 9.0, 27.0)
# The prior sd of a local log sigma about the overall one, and of a frame's about its neighbours'.
LOCAL_SPREAD, FRAME_SPREAD = 2.0, 0.25
MOST_CANDIDATE_FRAMES = 512
# In one frame of noise in twenty, the middle third of the contrasts is so much above the top third.
LEVEL_RATIO = 3.0
# What each frame gains from a level that varies by 8%, which a signal's leaks could also cause.
SLIGHT_GAIN = 0.2


class Level(NamedTuple):
    """One sd, a law, or an sd for each point."""

    sd: Floats | float
    law: VarianceLaw | None = None


@dataclass(frozen=True)
class LevelLikelihood:
    """Each frame's log likelihood, less its greatest, at log sigma = first + LOG_STEP k."""

    table: Array
    first: float
    # Each frame's own log sigma, and whether its contrasts level off, as noise makes them.
    own: Floats
    floored: Array

    @classmethod
    def of(cls, frames: Frames, length: int, reading: Reading) -> "LevelLikelihood":
        whitened = (
            frames.contrasts if reading.whitener is None else frames.contrasts @ reading.whitener.T
        )
        profiles, degrees = profiles_for(length), whitened.shape[1]
        chances = np.zeros(profiles.chances.size)
        chances[reading.allowed] = reading.chances
        chances[profiles.hiding] = 0
        order = np.argsort(chances)
        likely = order[chances[order].cumsum() > NEGLIGIBLE * chances.sum()]
        evidence = Evidence.of(whitened, profiles, likely)
        offsets = np.log(chances[likely]) - evidence.log_determinants / 2
        each = np.log(evidence.squares / degrees) / 2
        own = each[np.arange(len(each)), (offsets - degrees * each).argmax(axis=1)]
        low, high = np.quantile(own, [0.002, 0.998])
        grid = np.arange(low - 1, high + 1, LOG_STEP)
        table = np.empty((len(own), grid.size))
        fill_level_table(evidence.squares, offsets, degrees, grid, table)
        lower, upper = (
            (np.mean(part**2, axis=1) for part in np.array_split(whitened, 3, axis=1)[1:])
            if degrees > 2
            else (own, own)
        )
        found = cls(table, grid[0], own, (lower < LEVEL_RATIO * upper) & (frames.jumps <= 2))
        return found.with_strays(LOG_STRAY_SHARE)

    def with_strays(self, log_shares: Floats | float) -> "LevelLikelihood":
        """The same, if with these chances a frame only bounds sigma from above."""
        bounds = np.where(self.grid > self.own[:, None], self.table, 0)
        return replace(self, table=np.logaddexp(self.table, log_shares + bounds))

    @property
    def grid(self) -> Floats:
        return self.first + LOG_STEP * np.arange(self.table.shape[1])

    def peak(self, logs: Floats) -> Floats:
        """Where sums of the table's rows are greatest, by a parabola through the top three."""
        top = logs.argmax(axis=-1, keepdims=True).clip(1, logs.shape[-1] - 2)
        left, middle, right = (np.take_along_axis(logs, top + k, -1) for k in (-1, 0, 1))
        offset = (right - left) / np.maximum(2 * (2 * middle - left - right), 1e-9)
        return np.asarray(self.first + LOG_STEP * (top + offset.clip(-1, 1)))[..., 0]

    def at(self, log_sigmas: Floats, rows: Array | None = None) -> Floats:
        """Each frame's log likelihood, with the frames along the last axis."""
        places = (log_sigmas - self.first) / LOG_STEP
        nearest = places.round().clip(1, self.table.shape[1] - 2).astype(int)
        rows = np.arange(len(self.table)) if rows is None else rows
        left, middle, right = (self.table[rows, nearest + k] for k in (-1, 0, 1))
        t = (places - nearest).clip(-1, 1)
        return np.asarray(middle + t * (right - left) / 2 + t * t * (left + right - 2 * middle) / 2)

    def near(self, log_sigmas: Floats) -> float:
        """The log likelihood of all frames, if each one's own log sigma is only about this."""
        offsets = (self.grid - log_sigmas.clip(*self.grid[[0, -1]])[:, None]) / FRAME_SPREAD
        prior = np.exp(-(offsets**2) / 2)
        chances = np.sum(prior * np.exp(self.table), axis=1) / prior.sum(axis=1)
        return float(np.log(chances + np.finfo(float).tiny).sum())


def fit_level(
    frames: Frames, length: int, reading: Reading, shape: tuple[int, ...], varying: bool
) -> Level:
    likelihood = LevelLikelihood.of(frames, length, reading)
    total = likelihood.table.sum(axis=0)
    constant = Level(math.exp(likelihood.peak(total)))
    if not varying or len(frames.means) < 3:
        return constant
    # A sharp feature fills a frame, and must not pass for a rise in the noise.
    likelihood = likelihood.with_strays(np.where(likelihood.floored, -np.inf, 0)[:, None])
    total = likelihood.table.sum(axis=0)
    others = likelihood.peak(total - likelihood.table)
    score = max(likelihood.at(others).sum(), likelihood.near(others))
    score += max(MARGIN, SLIGHT_GAIN * len(frames.means))
    local_score, log_sd = _local(likelihood, frames.middles, shape)
    # Frames that are all alike have no law to find.
    if (
        total.max() - likelihood.table.max(axis=1).sum() > -len(frames.means)
        and local_score < score
    ):
        return constant
    law_score, law = _law(likelihood, frames)
    if law_score > max(score, local_score - MARGIN):
        return Level(constant.sd, law)
    return Level(np.exp(log_sd)) if local_score > score else constant


def _local(
    likelihood: LevelLikelihood, middles: Array, shape: tuple[int, ...]
) -> tuple[float, Floats]:
    """The score and the log sd of a level that is pooled over nearby frames."""
    side = (math.prod(shape) / len(middles) * 4 ** (len(shape) - 1)) ** (1 / len(shape))
    counts = tuple(math.ceil(length / side) for length in shape)
    cell_of = np.ravel_multi_index(
        (np.array(np.unravel_index(middles, shape)) // side).astype(int), counts
    )
    best, field = _averaged(likelihood, cell_of, counts)
    best = best if len(shape) == 1 else -math.inf  # In an image, what changes so fast is texture.
    cells = np.zeros((math.prod(counts), likelihood.table.shape[1]))
    np.add.at(cells, cell_of, likelihood.table)
    prior = ((likelihood.grid - likelihood.peak(cells.sum(axis=0))) / LOCAL_SPREAD) ** 2 / 2
    for reach in REACHES:
        pooled = window_sums(cells.reshape(*counts, -1), reach, range(len(shape))) - prior
        others = likelihood.peak(pooled.reshape(cells.shape) - cells)
        if (score := likelihood.at(others[cell_of]).sum()) > best:
            best, field = score, likelihood.peak(pooled)
    for axis, length in enumerate(shape):
        places = np.clip((np.arange(length) + 0.5) / side - 0.5, 0, counts[axis] - 1)
        below = places.astype(int)
        lower, upper = (field.take(index, axis, mode="clip") for index in (below, below + 1))
        field = lower + (upper - lower) * (places - below).reshape(
            -1, *[1] * (len(shape) - 1 - axis)
        )
    return best, field


def _averaged(
    likelihood: LevelLikelihood, cell_of: Array, counts: tuple[int, ...]
) -> tuple[float, Floats]:
    """The same for a level that changes from frame to frame, where pooling finds only the least."""
    # A frame whose contrasts do not level off counts only where there is no other.
    weights, tiny = likelihood.floored + NEGLIGIBLE**2, np.finfo(float).tiny
    mass, total = (
        np.bincount(cell_of, each, math.prod(counts)).reshape(counts)
        for each in (weights, weights * likelihood.peak(likelihood.table))
    )
    masses, totals = window_sums(mass, REACHES[0] / 2), window_sums(total, REACHES[0] / 2)
    others = ((totals - total) / (masses - mass + tiny)).ravel()[cell_of]
    return likelihood.near(others), (totals + tiny * total.sum() / mass.sum()) / (masses + tiny)


def _law(likelihood: LevelLikelihood, frames: Frames) -> tuple[float, VarianceLaw]:
    """The score and the best of the laws of shot noise and of noise in proportion to the signal."""
    means, lowest = frames.means, np.min(frames.means - frames.spreads)
    rows = np.arange(0, len(means), -(-len(means) // MOST_CANDIDATE_FRAMES))
    laws = [
        VarianceLaw(floor * (np.ptp(means) or 1) ** power, 1.0, origin, power)
        for origin in {lowest, min(means.min(), 0)}
        for power in (1.0, 2.0)
        for floor in np.geomspace(1, 1e-7, 22) ** power
    ]
    # A floor far below the quietest frame's variance cannot be learnt, and is not assumed.
    laws = [
        law for law in laws if 16 * law.floor >= (means.min() - law.origin) ** law.power
    ] or laws
    shapes = np.log([law.sd(means[rows]) for law in laws])
    own = likelihood.peak(likelihood.table[rows])
    scales = np.median(own - shapes, axis=1)[:, None] + np.arange(-4, 3) * LOG_STEP / 2
    scores = likelihood.at(shapes[:, None] + scales[..., None], rows).sum(axis=-1)
    best, step = np.unravel_index(scores.argmax(), scores.shape)
    around = scales[best, step] + np.linspace(-0.5, 0.5, 11)[:, None] * LOG_STEP
    scores = likelihood.at(np.log(laws[best].sd(means)) + around).sum(axis=1)
    gain = math.exp(2 * around[scores.argmax(), 0])
    # The cost of naming the law stands in for leaving each frame out.
    return scores.max() - math.log(len(laws)), laws[best]._replace(
        floor=gain * laws[best].floor, gain=gain
    )
