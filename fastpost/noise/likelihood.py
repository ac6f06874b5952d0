"""The one criterion of the noise's model: the predictive likelihood of the frames.

Once whitened, a frame's contrasts are independent normals of variance sigma^2 (1 + s_k). The
signal's share s falls with the degree k, along one of many profiles, or else it hides the noise and
only bounds sigma from above. Each frame draws its own profile, with chances that are learnt from
the other frames.
"""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats
from ..kernels.noise import spread_over_levels, weigh_profiles
from .frames import even_polynomials, trend_size

# A profile falls as a random walk's does, to one of these powers: a kink's is 2.
POWERS = (1, 2, 4, 8)
# A signal of limited bandwidth stands at one of these heights, then falls tenfold with each degree.
HEIGHTS = 10.0 ** np.array([1, 2, 3, 4, 5, 7])
# Either meets the noise at one of so many degrees.
CROSSINGS = 12
# A richer model must gain this much log likelihood: odds of about 50 to 1.
MARGIN = 4.0
# The step of the grid of log sigma. A frame knows its own to about 0.13.
LOG_STEP = 0.1
# Hidden noise may lie anywhere within this much of log sigma below what hides it.
DEPTH = 2.45
# The sds by which frames' log sigmas may scatter about a model of the level.
SCATTERS = (0.0, 0.25, 1.0)


class Profiles(NamedTuple):
    """A row of 1 + s for each profile, the first being noise alone, its prior chance, the power by
    which it falls, and whether it hides the noise."""

    variances: Floats
    chances: Floats
    powers: Floats
    hiding: Array

    def chosen(self, rows: Array) -> "Profiles":
        variances, chances, powers, hiding = (field[rows] for field in self)
        return Profiles(variances, chances / chances.sum(), powers, hiding)


@functools.cache
def profiles_for(length: int) -> Profiles:
    lags, polynomials = np.arange(length), even_polynomials(length)[trend_size(length) :]
    walk = -((polynomials @ abs(lags[:, None] - lags)) * polynomials).sum(axis=1)
    walk /= walk[-1]
    crossings, ends = np.geomspace(walk[0], 1, CROSSINGS), np.linspace(0.15, 0.9, CROSSINGS)
    edges = 10.0 ** (np.arange(walk.size) - ends[:, None] * walk.size)
    rows = [(np.inf, 1 + 0 * walk)]
    rows += [(power, 1 + (walk / at) ** power) for power in POWERS for at in crossings]
    rows += [(np.inf, 1 + 1 / (1 / height + edge)) for height in HEIGHTS for edge in edges]
    hiding = np.arange(len(rows) + len(POWERS) + 1) >= len(rows)
    powers, variances = zip(*rows, *((power, walk**power) for power in (0, *POWERS)), strict=True)
    # Half of the frames hold no signal, and a rough one is as likely as not to hide the noise.
    chances = np.where(hiding & (np.array(powers) > 0), CROSSINGS / 3, 1.0)
    chances[0] = chances[1:].sum()
    return Profiles(np.array(variances), chances / chances.sum(), np.array(powers), hiding)


class Weighed(NamedTuple):
    """Frames under each profile, after any leading axes: their log sigmas and their posterior
    chances. Then each frame's log likelihood whatever its sigma, and the profiles' own chances."""

    log_sigmas: Floats
    shares: Floats
    scores: Floats
    chances: Floats

    @classmethod
    def of(cls, contrasts: Floats, profiles: Profiles, worth: float = 1.0) -> "Weighed":
        """`contrasts` are by (reading, frame, degree). The prior is `worth` so many frames."""
        squares = contrasts**2 @ (1 / profiles.variances.T / contrasts.shape[-1])
        chances = np.tile(worth * profiles.chances, (len(contrasts), 1))
        found = cls(squares, np.empty_like(squares), np.empty(squares.shape[:2]), chances)
        weigh_profiles(contrasts.shape[-1], np.log(profiles.variances).sum(axis=1), *found)
        return found


@dataclass(frozen=True)
class Levels:
    """Each frame's likelihood, over e^score, of log sigma = first + LOG_STEP k, but for the blur
    that comes of its few `degrees` of freedom. Its contrasts are `floored`, or level off by their
    middle, with some chance."""

    masses: Floats
    scores: Floats
    first: float
    degrees: int
    floored: Floats

    @classmethod
    def of(cls, weighed: Weighed, row: int, profiles: Profiles) -> "Levels":
        log_sigmas, shares = weighed.log_sigmas[row], weighed.shares[row]
        own = log_sigmas[np.arange(len(shares)), shares.argmax(axis=1)]
        first = own.min() - DEPTH
        degrees = profiles.variances.shape[1]
        masses = np.zeros((len(own), int((own.max() + 1 + 1 / degrees - first) / LOG_STEP)))
        places = (log_sigmas - first) / LOG_STEP
        spread_over_levels(places, shares, profiles.hiding, LOG_STEP / DEPTH, masses)
        floored = shares @ (profiles.variances[:, degrees // 2] < 1.5)
        return cls(masses, weighed.scores[row], first, degrees, floored)

    def chosen(self, rows: Array) -> "Levels":
        return replace(
            self, masses=self.masses[rows], scores=self.scores[rows], floored=self.floored[rows]
        )

    def mixed(self, other: "Levels", chances: Floats, scores: Floats) -> "Levels":
        """With each frame's chance of being under the `other` levels instead, and its new score."""
        places = np.rint((self.grid - other.first) / LOG_STEP).astype(int)
        others = other.masses.take(places, axis=1, mode="clip") * (places < other.grid.size)
        masses = self.masses + chances[:, None] * (others - self.masses)
        return replace(self, masses=masses, scores=scores, floored=(1 - chances) * self.floored)

    def as_bounds(self) -> "Levels":
        """The same, if a frame that may not be floored is nearly as likely at any lower level."""
        below = np.arange(self.grid.size) < self.tables[0].argmax(axis=1)[:, None]
        bounds = LOG_STEP * np.exp(self.tables[0].max(axis=1, keepdims=True)) * below
        chances = (1 - self.floored[:, None]) ** 2
        return replace(self, masses=self.masses + chances * (bounds - self.masses))

    @property
    def grid(self) -> Floats:
        return self.first + LOG_STEP * np.arange(self.masses.shape[1])

    @functools.cached_property
    def tables(self) -> Floats:
        """The log likelihoods, by (scatter, frame, level)."""
        return np.asarray(np.log(self.masses @ _blurs(self.masses.shape[1], self.degrees) + 1e-30))

    @property
    def scatter(self) -> float:
        """That which suits the frames best, about one level."""
        return SCATTERS[int(self.tables.sum(axis=1).max(axis=1).argmax())]

    def moments(self) -> Floats:
        """The logs of the evidence, and of it times the means of 1 / variance and of variance."""
        totals, fine = (
            self.tables.sum(axis=1),
            np.linspace(self.first, self.grid[-1], 8 * self.grid.size - 7),
        )
        logs, powers = self.at(totals, np.tile(fine[:, None], len(SCATTERS))), np.array([0, -2, 2])
        sums = np.exp(np.outer(powers, fine - fine[0])) @ np.exp(logs - logs.max()).mean(axis=1)
        return np.asarray(np.log(sums) + powers * fine[0] + logs.max() + self.scores.sum())

    def peak(self, logs: Floats) -> Floats:
        """Where sums of a table's rows are greatest, by a parabola through the top three."""
        rows = logs.reshape(-1, logs.shape[-1])
        top = rows.argmax(axis=1).clip(1, rows.shape[1] - 2)
        left, middle, right = rows[np.arange(len(rows)), top + np.arange(-1, 2)[:, None]]
        offset = (right - left) / np.maximum(2 * (2 * middle - left - right), 1e-9)
        return np.asarray(self.first + LOG_STEP * (top + offset.clip(-1, 1))).reshape(
            logs.shape[:-1]
        )

    def at(self, table: Floats, log_sigmas: Floats) -> Floats:
        """Each row of a table at its own log sigmas, whose last axis runs over those rows."""
        places = (log_sigmas - self.first) / LOG_STEP
        nearest = places.round().clip(1, table.shape[1] - 2).astype(int)
        left, middle, right = (table[np.arange(len(table)), nearest + k] for k in (-1, 0, 1))
        t = (places - nearest).clip(-1, 1)
        return np.asarray(middle + t * (right - left) / 2 + t * t * (left + right - 2 * middle) / 2)


@functools.lru_cache(maxsize=64)
def _blurs(size: int, degrees: int) -> Floats:
    """For each scatter, the density of a frame's own log sigma (row) given the model's (column)."""
    offsets = LOG_STEP * np.arange(-2 * size, 2 * size + 1)
    own = np.exp(np.maximum(degrees * (offsets + (1 - np.exp(2 * offsets.clip(max=9))) / 2), -200))
    normals = np.exp(-np.minimum((offsets / (np.array(SCATTERS)[:, None] + 1e-9)) ** 2 / 2, 200))
    blurs = np.array([np.convolve(own / own.sum(), each / each.sum(), "same") for each in normals])
    steps = 2 * size + np.subtract.outer(range(size), range(size))
    return np.asarray(blurs[:, steps] / LOG_STEP, order="C")
