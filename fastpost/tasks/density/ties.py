"""What repeated values mean: a point mass, rounding, or mere duplicates."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...checks import Floats
from .sketch import Sketch

# A point mass is this many times heavier than the values beside it.
PROMINENCE = 8
# More point masses than this are heaps, left by rounding part of the sample more coarsely.
MOST_MASSES = 10
# A small share, such as clipped values or a code for "missing", is a point mass at this size.
FEWEST_COPIES = 20
# With fewer distinct values than this, gaps cannot show whether they are regular.
FEW_VALUES = 20
# Of random gaps, about 6% are within this log ratio of what their neighbours foretell.
GAP_TOLERANCE = 0.07
REGULAR_SHARE = 0.25


@dataclass(frozen=True)
class Untied:
    """A sample with its ties explained."""

    sketch: Sketch
    binned: bool
    """Whether the sketch's knots are the edges of bins, within which nothing is known."""
    masses: dict[float, float] = field(default_factory=dict)
    """The share of the sample at each point mass, which the sketch leaves out."""
    step: float | None = None
    """The typical width of the rounding."""


def untie(sketch: Sketch) -> Untied:
    """Set point masses aside, and spread rounded values over the intervals they stand for."""
    prominent, masses = _prominent(sketch), {}
    heavy = prominent & (sketch.at[0] >= min(sketch.total / 200, np.sqrt(sketch.total) * 5))
    if heavy.sum() > MOST_MASSES:
        return _heaped(sketch, sketch.knots[heavy])
    light = prominent & (sketch.at[0] >= FEWEST_COPIES * (1 if sketch.whole else sketch.unit))
    if (heavy | light).sum() <= MOST_MASSES:
        heavy |= light
    if heavy.any() and (~heavy).sum() >= 2:
        shares = sketch.at[0, heavy] / sketch.total
        masses = dict(zip(sketch.knots[heavy].tolist(), shares.tolist(), strict=True))
        kept = ~heavy | (sketch.after[0] + np.roll(sketch.after[0], 1) > 0)
        at = sketch.at * ~heavy
        sketch = replace(
            sketch, knots=sketch.knots[kept], at=at[:, kept], after=sketch.after[:, kept]
        )
    if _is_rounded(sketch):
        step = float(np.median(np.diff(sketch.knots[sketch.at[0] > 0])))
        return Untied(_spread(sketch), True, masses, step)
    if sketch.whole and not sketch.after.any() and not lattice_step(sketch.knots):
        # Copies of a value that was not rounded are one observation with a weight.
        sketch = replace(sketch, at=np.array([sketch.at[0], sketch.at[0] ** 2]))
    return Untied(sketch, False, masses)


def lattice_step(values: Floats) -> float:
    """The step of the lattice on which distinct sorted values lie; zero if there is none."""
    gaps = np.diff(values)
    gaps = gaps[gaps < 100 * gaps.min()]
    multiples = np.round(gaps / gaps.min())
    step = float(gaps.sum() / multiples.sum())
    return step if gaps.size >= 8 and abs(gaps / step - multiples).max() < 0.1 else 0.0


def _prominent(sketch: Sketch) -> np.typing.NDArray[np.bool_]:
    """The knots that hold far more than the nearest values do."""
    weights = sketch.at[0]
    if not sketch.whole:  # Count the points, so that one heavy weight is no point mass.
        weights = weights**2 / np.maximum(sketch.at[1], np.finfo(float).tiny)
    points = np.flatnonzero(weights)
    if points.size == 0:
        return np.zeros(weights.size, np.bool_)
    beside = np.pad(weights[points], 2)
    left, right = beside[1:-3], beside[3:-1]
    if points.size > 2 * FEW_VALUES:  # Look past a neighbour that is itself a point mass.
        left = np.where(left >= PROMINENCE * beside[:-4], beside[:-4], left)
        right = np.where(right >= PROMINENCE * beside[4:], beside[4:], right)
    typical = np.sort(weights[points])[: max(points.size - MOST_MASSES, 1)].mean()
    usual = np.maximum(np.maximum(left, right), typical)
    heavy = np.zeros(weights.size, np.bool_)
    heavy[points] = weights[points] >= PROMINENCE * usual
    return heavy


def _is_rounded(sketch: Sketch) -> bool:
    """Whether the weight lies on repeated values, at gaps that are equal or change steadily."""
    values = sketch.knots[sketch.at[0] > 0]
    if sketch.at[0].sum() < 0.9 * sketch.total or values.size < 2:
        return False
    if sketch.whole and sketch.total < 1.1 * values.size:
        return False
    if values.size < FEW_VALUES:
        return True
    ratios = np.diff(np.log(np.diff(values)))
    regular = np.minimum(abs(ratios[1:]), abs(np.diff(ratios))) < GAP_TOLERANCE
    return bool(regular.mean() > REGULAR_SHARE)


def _spread(sketch: Sketch) -> Sketch:
    """Each value's weight, spread half way to its neighbours unless a gap is plainly empty."""
    points = sketch.at[0] > 0
    values = sketch.knots[points]
    gaps = np.diff(values)
    padded = np.pad(gaps, 1, mode="reflect")
    before, after = padded[:-2], padded[2:]
    # Rounding to significant digits makes the step ten times wider at each power of ten.
    empty = (gaps > 1.6 * np.maximum(before, after)) | (gaps > 10.5 * np.minimum(before, after))
    middles = values[:-1] + gaps / 2
    ends = np.where(empty, values[:-1] + np.minimum(before, gaps) / 2, middles)
    starts = np.where(empty, values[1:] - np.minimum(after, gaps) / 2, middles)
    starts = np.append(2 * values[0] - ends[0], starts)
    ends = np.append(ends, 2 * values[-1] - starts[-1])
    return _rebinned(sketch, np.union1d(starts, ends))


def _heaped(sketch: Sketch, heaps: Floats) -> Untied:
    """The whole sample, rounded as coarsely as its heaps are."""
    step = float(np.median(np.diff(heaps)))
    middles = heaps[:-1] + np.diff(heaps) / 2
    # Beyond the heaps, only the bins that hold a knot are made, however far off they lie.
    outer = [middles]
    for edge, beyond in (
        (middles[0], sketch.knots[sketch.knots <= middles[0]]),
        (middles[-1], sketch.knots[sketch.knots > middles[-1]]),
    ):
        bins = np.ceil((beyond - edge) / step)
        outer.append(edge + step * np.union1d(bins - 1, bins))
    return Untied(_rebinned(sketch, np.unique(np.concatenate(outer))), True, step=step)


def _rebinned(sketch: Sketch, edges: Floats) -> Sketch:
    weights = np.diff([sketch.upto(edges, row) for row in (0, 1)])
    # Whole weights of rounded values are counts, and each one is a point.
    return Sketch.of_bins(edges, weights[0] if sketch.whole else weights)
