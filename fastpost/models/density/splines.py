"""The model behind `density`: a log density that is a sum of B-splines of many widths."""

import dataclasses
import functools
import math
from dataclasses import dataclass

import numpy as np

from ...checks import Floats
from ...families import Family
from ...kernels.density.atoms import Atoms
from ...kernels.density.counts import fill_densities
from ...kernels.density.scales import Hierarchy
from ...kernels.jit import Indices
from ..base import ACCEPTANCE, Draws, Model, State, Variable
from .log_series import LogSeries

DEGREE = 5
# The constant, linear and quadratic terms come first, so that a normal density costs no splines.
POLYNOMIALS = 3
FIRST_SCALE = 0.3
MOST_ROUNDS = 2
PILOT_SWEEPS = 80
# From this many points, the first levels have at least these scales: learnt ones mix too slowly.
HUGE_SIZE, COARSE_SCALES = 1e8, (0.5, 0.5, 0.5, 0.15, 0.045, 0.0135)
# A spline is a feature if its height is this many standard errors.
CLEAR = 8
# A feature's height times ROOM is the least scale near it. That shrinks by these factors for each
# knot along, each level finer and each level coarser.
ROOM, ALONG, FINER, COARSER = 0.25, 0.5, 0.15, 0.5


@dataclass(frozen=True, eq=False, repr=False)
class SplineDensity(Model, kind="spline_density"):
    """counts_i ~ Poisson(exposure_i exp(g(points_i))) on [0, 1], where g is a quadratic plus

        the sum over j of c_j B(2^levels_j t - knots_j),  with c_j / scales_j from `family`,

    and B is the centred cardinal B-spline with peak 1. Splines whose scale is NaN come last, by
    level, and learn one scale for each level. A draw "f" is `factors` times exp(g(`shown`)),
    normalised as a density on `x`.
    """

    counts: Floats
    exposure: Floats
    points: Floats
    levels: Indices
    knots: Indices
    family: Family
    scales: Floats
    x: Floats
    shown: Floats
    factors: Floats
    degree: int = DEGREE
    polynomial_scale: float = 5.0
    # The levels' log scales walk down from the polynomials' with this drift and sd, and stay above
    # floor / sqrt(n).
    decay: float = 1.0
    spread: float = 1.5
    floor: float = 0.003
    # A draw is zero at a grid point that holds less than this many points and this share. In a gap,
    # chains would else disagree over whether the density is 1e-10 or 1e-30.
    least_points: float = 0.003
    least_share: float = 1e-6

    @property
    def warmup(self) -> int:
        return 100

    @property
    def work(self) -> int:
        """The cost of a sweep, in units of about 10 ns."""
        return int(self._series.atoms.values.size // 2 + 120 * self.levels.size)

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable(self.x.shape, ("x",))}

    def start(self, rng: np.random.Generator) -> State:
        return self._series.start()

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        coefficients = np.empty((len(sweeps), POLYNOMIALS + self.levels.size))
        self._series.advance(state, rng, sweeps, warmup, coefficients, out[ACCEPTANCE])
        if sweeps.start >= warmup:
            widths = np.convolve(np.diff(self.x), [0.5, 0.5])
            least = min(self.least_points / self.counts.sum(), self.least_share)
            fill_densities(self._shown_atoms, coefficients, self.factors, widths, least, out["f"])

    def with_room_at_features(self) -> "SplineDensity":
        """The same model with wide, fixed scales round the sharp features that a pilot run finds.

        Under a level's small scale, a feature takes a few huge coefficients. Many such sets fit
        about equally well, and a chain seldom passes from one to another.
        """
        series = self._series
        state, draws = series.start(), np.empty((PILOT_SWEEPS, series.scales.size))
        sweeps, unused = range(PILOT_SWEEPS), np.empty(PILOT_SWEEPS)
        series.advance(state, np.random.default_rng(0), sweeps, PILOT_SWEEPS, draws, unused)
        heights = (np.median(abs(draws[PILOT_SWEEPS // 2 :]), axis=0) * series.peaks)[POLYNOMIALS:]
        clear = heights * np.sqrt(series.totals[POLYNOMIALS:] + 1) > CLEAR
        widths = 0.5**self.levels
        middles, finer = self.knots * widths, self.levels[:, None] - self.levels[clear]
        apart = abs(middles[:, None] - middles[clear]) / np.maximum(widths[:, None], widths[clear])
        falls = ALONG**apart * np.where(finer > 0, FINER, COARSER) ** abs(finer)
        room = ROOM * (heights[clear] * falls).max(axis=1, initial=0)
        scales = np.where(room > 2 * state["scales"][POLYNOMIALS:], room, np.nan)
        if self.counts.sum() >= HUGE_SIZE:
            least = np.append(COARSE_SCALES, np.nan)[self.levels.clip(max=len(COARSE_SCALES))]
            scales = np.fmax(scales, least)
        order = np.argsort(np.isnan(scales), kind="stable")
        return dataclasses.replace(
            self, levels=self.levels[order], knots=self.knots[order], scales=scales[order]
        )

    @functools.cached_property
    def _series(self) -> LogSeries:
        learnt = np.isnan(self.scales)
        starts = np.flatnonzero(np.diff(np.where(learnt, self.levels, -1), prepend=-1, append=-1))
        floor = self.floor / math.sqrt(max(self.counts.sum(), 1))
        hierarchy = Hierarchy(
            POLYNOMIALS + starts, self.polynomial_scale, self.decay, self.spread, floor
        )
        scales = np.append(
            np.full(POLYNOMIALS, self.polynomial_scale), np.where(learnt, FIRST_SCALE, self.scales)
        )
        atoms = self._atoms(self.points)
        return LogSeries(
            atoms, self.counts, self.exposure, self.family, scales, MOST_ROUNDS, hierarchy
        )

    @functools.cached_property
    def _shown_atoms(self) -> Atoms:
        return self._atoms(self.shown)

    def _atoms(self, points: Floats) -> Atoms:
        widths, reach = 0.5**self.levels, (self.degree + 1) / 2
        first = np.searchsorted(points, (self.knots - reach) * widths, side="right")
        lengths = np.searchsorted(points, (self.knots + reach) * widths) - first
        atom = np.repeat(np.arange(lengths.size), lengths)
        under = np.arange(atom.size) + (first + lengths - np.cumsum(lengths))[atom]
        splines = b_spline(points[under] / widths[atom] - self.knots[atom], self.degree)
        splines /= b_spline(np.zeros(1), self.degree)
        legendre = np.polynomial.legendre.legvander(2 * points - 1, POLYNOMIALS - 1).T.ravel()
        lengths = np.append(np.full(POLYNOMIALS, points.size), lengths)
        spans = np.zeros((lengths.size, 2, 3), np.uint64)
        spans[:, 0].T[:] = np.pad(first, (POLYNOMIALS, 0)), np.cumsum(lengths) - lengths, lengths
        return Atoms(spans, np.append(legendre, splines))


def b_spline(t: Floats, degree: int) -> Floats:
    """The centred cardinal B-spline times degree!, from the truncated powers on its outer side."""
    depth = (degree + 1) / 2 - abs(t)
    terms = (
        (-1) ** k * math.comb(degree + 1, k) * np.maximum(depth - k, 0) ** degree
        for k in range((degree + 1) // 2)
    )
    return np.asarray(sum(terms))
