"""The model behind `density`: a log density that is a sum of B-splines of many widths."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..families import Family
from ..kernels.atoms import Atoms, Indices
from ..kernels.counts import fill_densities
from ..kernels.density_scales import Hierarchy
from .base import ACCEPTANCE, Draws, Model, State, Variable
from .log_series import FIXED_SCALES, LogSeries

DEGREE = 5
# The constant, linear and quadratic terms come first, so that a normal density costs no splines.
POLYNOMIALS = 3
POLYNOMIAL_SCALE = 5.0
# The prior of the levels' log scales: a walk with this drift and sd, above a floor / sqrt(n).
TOP, DECAY, SPREAD, FLOOR = 5.0, 1.0, 1.5, 0.003


@dataclass(frozen=True, eq=False, repr=False)
class SplineDensity(Model):
    """counts_i ~ Poisson(exposure_i exp(g(points_i))) on [0, 1], where g is a quadratic plus

        the sum over j of c_j B(2^levels_j t - knots_j),  with c_j / s(levels_j) from `family`,

    and B is the centred cardinal B-spline with peak 1. The `scales` s of the levels are learnt
    unless given. A draw "f" is `factors` times exp(g(`shown`)), normalised as a density on `x`.
    """

    counts: Floats
    exposure: Floats
    points: Floats
    levels: Indices
    knots: Indices
    family: Family
    scales: Floats | None
    x: Floats
    shown: Floats
    factors: Floats

    @property
    def warmup(self) -> int:
        return 200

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
            fill_densities(self._shown_atoms, coefficients, self.factors, widths, out["f"])

    @functools.cached_property
    def _series(self) -> LogSeries:
        if self.scales is None:
            floor = min(FLOOR / math.sqrt(self.counts.sum()), FLOOR)
            changes = np.flatnonzero(np.diff(self.levels, prepend=-1, append=-1))
            hierarchy = Hierarchy(POLYNOMIALS + changes, TOP, DECAY, SPREAD, floor)
            scales = np.full(self.levels.size, 0.3)
        else:
            hierarchy, scales = FIXED_SCALES, self.scales[self.levels]
        scales = np.append(np.full(POLYNOMIALS, POLYNOMIAL_SCALE), scales)
        atoms = self._atoms(self.points)
        return LogSeries(atoms, self.counts, self.exposure, self.family, scales, hierarchy)

    @functools.cached_property
    def _shown_atoms(self) -> Atoms:
        return self._atoms(self.shown)

    def _atoms(self, points: Floats) -> Atoms:
        widths, reach = 0.5**self.levels, (DEGREE + 1) / 2
        first = np.searchsorted(points, (self.knots - reach) * widths, side="right")
        lengths = np.searchsorted(points, (self.knots + reach) * widths) - first
        atom = np.repeat(np.arange(lengths.size), lengths)
        under = np.arange(atom.size) + (first + lengths - np.cumsum(lengths))[atom]
        splines = b_spline(points[under] / widths[atom] - self.knots[atom]) / b_spline(np.zeros(1))
        legendre = np.polynomial.legendre.legvander(2 * points - 1, POLYNOMIALS - 1).T.ravel()
        lengths = np.append(np.full(POLYNOMIALS, points.size), lengths)
        spans = np.zeros((lengths.size, 2, 3), np.uint64)
        spans[:, 0].T[:] = np.pad(first, (POLYNOMIALS, 0)), np.cumsum(lengths) - lengths, lengths
        return Atoms(spans, np.append(legendre, splines))


def b_spline(t: Floats) -> Floats:
    """The centred cardinal B-spline times DEGREE!, from the truncated powers on its outer side."""
    depth = (DEGREE + 1) / 2 - abs(t)
    terms = (
        (-1) ** k * math.comb(DEGREE + 1, k) * np.maximum(depth - k, 0) ** DEGREE
        for k in range((DEGREE + 1) // 2)
    )
    return np.asarray(sum(terms))
