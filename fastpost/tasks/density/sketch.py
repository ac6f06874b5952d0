"""A sample's distribution function, small enough to keep and exact enough to stand in for it."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...checks import Array, Floats
from ...kernels.density.binning import mark_needed
from ...values import Value

# Up to this many distinct values are kept exactly.
MOST_EXACT = 2**16
# A thinned sketch has at least this many quantiles.
QUANTILES = 4096


@dataclass(frozen=True)
class Sketch(Value, kind="sketch"):
    """Weight that lies at increasing knots, or evenly between them. Sketches add up.

    `at` and `after` have two rows: sums of the points' weights, and of their squares.
    """

    knots: Floats = field(default_factory=lambda: np.zeros(0))
    at: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    after: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    """The weight between each knot and the next; zero for the last."""
    missing: int = 0
    whole: bool = True
    """Whether every weight was a whole number."""

    @classmethod
    def of_points(cls, values: Floats, weights: Floats | None = None) -> "Sketch":
        """Sketch values by sorting them. NaN in either array marks a missing point."""
        missing = np.isnan(values if weights is None else values + weights)
        if weights is None:
            knots, counts = np.unique(values[~missing], return_counts=True)
            at = np.array([counts, counts], dtype=np.float64)
        else:
            kept = ~missing & (weights > 0)
            knots, which = np.unique(values[kept], return_inverse=True)
            weights = weights[kept]
            at = np.array([np.bincount(which, weights), np.bincount(which, weights**2)], np.float64)
        whole = weights is None or bool((weights == weights.round()).all())
        return cls(knots, at, np.zeros_like(at), int(missing.sum()), whole).thinned()

    @classmethod
    def of_bins(cls, edges: Floats, weights: Array) -> "Sketch":
        """Spread weights, one row or two, between edges. Empty bins at the ends are dropped."""
        filled = np.flatnonzero(np.atleast_2d(weights)[0])
        if filled.size == 0:
            return cls()
        first, end = filled[0], filled[-1] + 1
        after = np.zeros((2, end - first + 1))
        after[:, :-1] = weights[..., first:end]
        return cls(edges[first : end + 1], np.zeros_like(after), after)

    @property
    def total(self) -> float:
        return float(self.at[0].sum() + self.after[0].sum())

    @property
    def unit(self) -> float:
        """The weight that carries one point's information, by Kish's formula."""
        return float(self.at[1].sum() + self.after[1].sum()) / self.total

    def upto(self, x: Floats, row: int = 0) -> Floats:
        """The weight at or below each x."""
        return np.asarray(np.interp(x, *self._polyline(row)))

    def quantile(self, weight: Array) -> Floats:
        """Where the weight from below reaches the given values."""
        x, cumulative = self._polyline(0)
        return np.asarray(np.interp(weight, cumulative, x))

    def __add__(self, other: "Sketch") -> "Sketch":
        missing, whole = self.missing + other.missing, self.whole and other.whole
        if self.knots.size == 0 or other.knots.size == 0:
            return replace(self if self.knots.size else other, missing=missing, whole=whole)
        knots = np.union1d(self.knots, other.knots)
        at, after = np.zeros((2, 2, knots.size))
        for part in (self, other):
            places = np.searchsorted(knots, part.knots)
            inner = slice(places[0], places[-1])
            share = np.diff(knots)[inner] / np.diff(part.knots).repeat(np.diff(places))
            at[:, places] += part.at
            after[:, inner] += part.after[:, :-1].repeat(np.diff(places), axis=1) * share
        return Sketch(knots, at, after, missing, whole).thinned()

    def thinned(self) -> "Sketch":
        """Without the knots that tell nothing beyond sampling noise, if there are many."""
        if self.knots.size <= MOST_EXACT:
            return self
        below = np.cumsum(self.at[0] + self.after[0]) - self.after[0] - self.at[0]
        needed, unit = np.zeros(self.knots.size, np.bool_), 1.0 if self.whole else self.unit
        mark_needed(self.knots, below, below + self.at[0], unit, self.total / QUANTILES, needed)
        kept = np.flatnonzero(needed)
        at = self.at[:, kept]
        after = np.add.reduceat(self.after + self.at * ~needed, kept, axis=1)
        # A merged stretch also takes half of each end, so that rounded values leave no steps.
        merged = np.append(np.diff(kept) > 1, False)
        after += merged * (at + np.roll(at, -1, axis=1)) / 2
        at *= 1 - merged / 2 - np.roll(merged, 1) / 2
        return replace(self, knots=self.knots[kept], at=at, after=after)

    def _polyline(self, row: int) -> tuple[Floats, Floats]:
        steps = np.column_stack([self.at[row], self.after[row]]).ravel()
        return self.knots.repeat(2), np.append(0.0, np.cumsum(steps[:-1]))
