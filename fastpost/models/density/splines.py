"""The model behind `density`: a log density that is a sum of B-splines of many widths."""

import dataclasses
import functools
import math
from dataclasses import dataclass

import numpy as np

from ...checks import Floats
from ...families import Family
from ...kernels.jit import Indices
from ...kernels.regression.atoms import Atoms, synthesise
from ...kernels.regression.scales import Hierarchy
from ...likelihoods import Poisson
from ..base import ACCEPTANCE, Draws, Model, State, Variable
from ..regression.sampler import SeriesSampler

DEGREE = 5
# The constant, linear and quadratic terms come first, so that a normal density costs no splines.
POLYNOMIALS = 3
# In a pilot run, the levels' log scales walk down from the polynomials' with this drift and sd,
# and stay above this many standard errors of the whole sample.
DECAY, SPREAD, FLOOR = 1.0, 1.5, 0.003
# A spline's height times ROOM is the least scale near it. That shrinks by these factors for each
# knot along, and for each level up or down. It counts where it is twice the level's own.
ROOM, ALONG, ACROSS = 0.5, 0.5, 0.1
# The pilots' sweeps for a small sample. Their scales are noted after each so many, and the first
# fifth of those are discarded.
PILOT_SWEEPS, NOTED = (100, 250), 10
# A spline stands at a cliff if its middle third is empty although it spans this many points, which
# a level density does once in 38,000 splines, or 200 fits. No count bounds its height, so it is
# taken as the second number.
CLIFF_POINTS, CLIFF_HEIGHT = 26, 10.0
# Room uses the data twice, and would turn a chance clump into a spike. So a height counts only if
# it is this many times the relative error of the count that its spline spans.
CLEAR = 8.0


@dataclass(frozen=True, eq=False, repr=False)
class SplineDensity(Model, kind="spline_log_density"):
    """counts_i ~ Poisson(exposure_i exp(g(points_i))) on [0, 1], where g is a quadratic plus

        the sum over j of c_j B(2^levels_j t - knots_j),  with c_j / scales_j from `family`,

    and B is the centred cardinal B-spline with peak 1. A draw "f" is `factors` times
    exp(g(`shown`)), normalised as a density on `x`.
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
    # A draw is zero at a grid point that holds less than this many points and this share. In a gap,
    # chains would else disagree over whether the density is 1e-10 or 1e-30.
    least_points: float = 0.003
    least_share: float = 1e-6

    @property
    def effort(self) -> float:
        """1 for up to 1,000 points, and 3 for 1e9, which leave more scales to find and to fit."""
        return max(math.log10(self.counts.sum()) / 3, 1.0)

    @property
    def warmup(self) -> int:
        return round(30 * self.effort**2)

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
            self._fill_densities(coefficients, out["f"])

    def _fill_densities(self, coefficients: Floats, heights: Floats) -> None:
        widths, every = np.convolve(np.diff(self.x), [0.5, 0.5]), np.arange(coefficients.shape[1])
        heights[:] = 0
        for own, curve in zip(coefficients, heights, strict=True):
            synthesise(self._shown_atoms, every, own, curve)
        heights[:] = self.factors * np.exp(heights - heights.max(axis=1, keepdims=True))
        masses, least = (
            heights * widths,
            min(self.least_points / self.counts.sum(), self.least_share),
        )
        kept = masses >= least * masses.sum(axis=1, keepdims=True)
        heights *= kept / (masses * kept).sum(axis=1, keepdims=True)

    def with_learnt_scales(self) -> "SplineDensity":
        """The model with the scales that pilot runs find, starting from these: empirical Bayes.

        Under a level's small scale, a sharp feature takes a few huge coefficients, and many such
        sets fit about equally well. So splines near the features of a first run get room, and a
        second run learns each level's scale from the rest.
        """
        usual, heights = self._pilot(0, PILOT_SWEEPS[0])
        widths = np.asarray(0.5**self.levels, np.float64)
        middles = widths * self.knots
        spanned = self._held(middles, widths * (self.degree + 1) / 2)
        cliffs = (self._held(middles, widths) == 0) & (middles > 0) & (middles < 1)
        heights *= heights * np.sqrt(spanned) > CLEAR
        heights = np.maximum(heights, CLIFF_HEIGHT * (cliffs & (spanned >= CLIFF_POINTS)))
        apart = abs(middles[:, None] - middles) / np.maximum(widths[:, None], widths)
        falls = ALONG**apart * ACROSS ** abs(self.levels[:, None] - self.levels)
        room = ROOM * (heights * falls).max(axis=1)
        roomy = room > 2 * usual
        order = np.argsort(~roomy, kind="stable")
        scales = np.where(roomy, room, usual)[order]
        model = dataclasses.replace(
            self, levels=self.levels[order], knots=self.knots[order], scales=scales
        )
        return dataclasses.replace(model, scales=model._pilot(roomy.sum(), PILOT_SWEEPS[1])[0])

    def _pilot(self, fixed: int, sweeps: int) -> tuple[Floats, Floats]:
        """Typical scales and heights, when all but the first `fixed` learn their level's scale."""
        starts = np.flatnonzero(np.diff(self.levels[fixed:], prepend=-1, append=-1))
        floor = FLOOR / math.sqrt(max(self.counts.sum(), 1))
        walk = self.polynomial_scale, DECAY, SPREAD, floor
        pilot = self._sampler(Hierarchy(POLYNOMIALS + fixed + starts, *walk))
        state, rng = pilot.start(), np.random.default_rng(0)
        notes = round(sweeps * self.effort / NOTED)
        draws, scales = np.empty((notes, NOTED, pilot.scales.size)), []
        for note, rows in enumerate(draws):
            noted = range(note * NOTED, (note + 1) * NOTED)
            pilot.advance(state, rng, noted, notes * NOTED, rows, np.empty(NOTED))
            scales.append(np.log(state["scales"][POLYNOMIALS:]))
        heights = np.median(abs(draws[notes // 5 :, :, POLYNOMIALS:]), axis=(0, 1))
        return np.exp(np.mean(scales[notes // 5 :], axis=0)), heights

    def _held(self, middles: Floats, reaches: Floats) -> Floats:
        """The counts within reach of each middle."""
        first, end = np.searchsorted(self.points, [middles - reaches, middles + reaches])
        below = np.append(0, np.cumsum(self.counts))
        return np.asarray(below[end] - below[first])

    @functools.cached_property
    def _series(self) -> SeriesSampler:
        return self._sampler(Hierarchy(np.zeros(0, np.int64)))

    def _sampler(self, hierarchy: Hierarchy) -> SeriesSampler:
        scales = np.r_[np.inf, np.full(POLYNOMIALS - 1, self.polynomial_scale), self.scales]
        data = self._atoms(self.points), self.counts, Poisson(self.exposure), 1.0
        return SeriesSampler(*data, self.family, scales, hierarchy)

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
