"""The model for a sketched sample: its bins, its splines and the grid that shows it."""

import math

import numpy as np

from ...checks import Floats
from ...families import Family
from ...kernels.jit import Indices
from ...models.density.splines import DEGREE, SplineDensity
from ...priors import SeriesPrior, wavelet_levels
from .axis import GRAIN, Axis
from .resolution import Tree, cut_points, grow_tree
from .sketch import Sketch

COARSEST_LEVEL = 2
# A bin is steep if it holds this many times as much as the next.
STEEP = 1.5
# Across one of the sample's own bins, the log density changes by at most this much.
MOST_TILT = 6.0
# The scale from which every level's is learnt.
FIRST_SCALE = 0.3
# A named decay is followed for this many levels, and is zero beyond.
DECAY_LEVELS = 16
# The weights' dispersion at a bin is taken over about this many points' worth on each side.
DISPERSION_POINTS = 25


def design(
    sketch: Sketch,
    binned: bool,
    bounds: tuple[float, float],
    prior: Family | SeriesPrior,
    rho: float,
) -> SplineDensity:
    axis = Axis.around(sketch, bounds)
    sketch = axis.on_unit(sketch)
    tree = grow_tree(sketch, binned)
    # The error of taking a bin's density at its middle must shrink as the noise does.
    parts = 2 ** int(np.clip(math.log10(sketch.total / sketch.unit) / 2 - 0.4, 1, 4))
    edges = cut_points(tree, parts, margin=DEGREE // 2)
    cuts = _sloped(sketch, edges) if binned and sketch.knots.size > 3 else edges
    dispersion = _dispersion(sketch, cuts)
    levels, knots = _splines(tree)
    weights, points = np.diff(sketch.upto(cuts)), (edges[:-1] + edges[1:]) / 2
    # Between the middles of bins the curve could soar unseen, so it is shown only at them.
    x, shown, factors = axis.shown(np.r_[0, points, 1])
    # Past the middle of a steep outermost bin, it could soar too.
    steep = weights[[0, -1]] > STEEP * weights[[1, -2]]
    model = SplineDensity(
        counts=rho * weights / dispersion,
        exposure=np.diff(edges) / dispersion,
        points=points,
        levels=levels,
        knots=knots,
        family=prior.family if isinstance(prior, SeriesPrior) else prior,
        scales=_scales(prior, levels),
        x=x,
        shown=shown.clip(*np.where(steep, points[[0, -1]], [0, 1])),
        factors=factors,
    )
    return model if isinstance(prior, SeriesPrior) else model.with_learnt_scales()


def _splines(tree: Tree) -> Indices:
    """The levels and knots of the splines: one at each end of a cell, and more beyond 0 and 1."""
    splines, beyond = [], np.arange(DEGREE // 2 + 1)
    for level in range(min(COARSEST_LEVEL, len(tree) - 1), len(tree)):
        knots = np.union1d(tree[level], tree[level] + 1)
        if knots[0] == 0:
            knots = np.union1d(knots, -beyond)
        if knots[-1] == 2**level:
            knots = np.union1d(knots, 2**level + beyond)
        splines.append([np.full(knots.size, level), knots])
    return np.concatenate(splines, axis=1)


def _sloped(bins: Sketch, edges: Floats) -> Floats:
    """Where to cut flat bins, to weigh each as if it leant towards its heavier neighbour.

    Flat bins would add the rounding's variance to the density. Slopes are limited as in van
    Leer's scheme, so that a peak or a cliff does not tilt.
    """
    widths, weights = np.diff(bins.knots).clip(GRAIN), bins.after[:, :-1]
    log_heights = np.log(weights[0] + bins.unit / 2) - np.log(widths)
    slopes = np.pad(np.diff(log_heights) / (widths[:-1] + widths[1:]) * 2, 1, mode="edge")
    left, right = slopes[:-1], slopes[1:]
    limit = 2 * np.minimum(abs(left), abs(right)) * (left * right > 0)
    tilts = (np.clip((left + right) / 2, -limit, limit) * widths).clip(-MOST_TILT, MOST_TILT)
    cut = (np.searchsorted(bins.knots, edges) - 1).clip(0, widths.size - 1)
    along, tilts = ((edges - bins.knots[cut]) / widths[cut]).clip(0, 1), tilts[cut]
    shares = np.divide(np.expm1(tilts * along), np.expm1(tilts), out=along.copy(), where=tilts != 0)
    return np.asarray(edges + (shares - along) * widths[cut])


def _dispersion(sketch: Sketch, edges: Floats) -> Floats:
    """The weight that is worth one point in each bin: Kish's ratio over the points nearby."""
    if np.array_equal(sketch.at[0], sketch.at[1]) and np.array_equal(*sketch.after):
        return np.ones(edges.size - 1)
    weights, squares = sketch.upto(edges), sketch.upto(edges, row=1)
    reach = DISPERSION_POINTS * sketch.unit
    first = (np.searchsorted(weights, weights[:-1] - reach, side="right") - 1).clip(0)
    last = np.searchsorted(weights, weights[1:] + reach).clip(max=edges.size - 1)
    return np.asarray((squares[last] - squares[first]) / (weights[last] - weights[first]))


def _scales(prior: Family | SeriesPrior, levels: Indices) -> Floats:
    """The height 2^(l/2) s_l that a wavelet prior gives each level l."""
    if isinstance(prior, Family):
        return np.full(levels.size, FIRST_SCALE)
    scales = prior.scales
    size = scales.size if isinstance(scales, np.ndarray) and scales.ndim else 2**DECAY_LEVELS
    level_of = wavelet_levels(size).astype(np.int64)
    means = np.bincount(level_of, prior.scales_for(size)) / np.bincount(level_of)
    return np.asarray(np.append(means, 0)[levels.clip(max=means.size)] * 2 ** (levels / 2))
