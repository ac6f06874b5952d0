"""The model for a sketched sample: its bins, its splines and the grid that shows it."""

import math

import numpy as np

from ...checks import Floats
from ...families import Family
from ...models.spline_density import DEGREE, SplineDensity
from ...priors import Decay, SeriesPrior, wavelet_levels
from .axis import Axis
from .resolution import Tree, cut_points, grow_tree
from .sketch import Sketch

COARSEST_LEVEL = 2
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
    parts = 2 ** int(np.clip(math.log10(sketch.total / sketch.unit) // 2 - 1, 1, 4))
    edges = cut_points(tree, parts, margin=DEGREE // 2)
    if binned:
        edges = sketch.snapped(edges)
    dispersion = _dispersion(sketch, edges)
    levels, knots = _splines(tree)
    x, shown, factors = axis.shown(cut_points(tree, max(parts, 4), margin=DEGREE // 2))
    return SplineDensity(
        counts=rho * np.diff(sketch.upto(edges)) / dispersion,
        exposure=np.diff(edges) / dispersion,
        points=(edges[:-1] + edges[1:]) / 2,
        levels=levels,
        knots=knots,
        family=prior.family if isinstance(prior, SeriesPrior) else prior,
        scales=_level_scales(prior, levels.max() + 1) if isinstance(prior, SeriesPrior) else None,
        x=x,
        shown=shown,
        factors=factors,
    )


def _splines(tree: Tree) -> Floats:
    """The levels and knots of the splines: one at each end of a cell, and more beyond 0 and 1."""
    splines, beyond = [], np.arange(1, DEGREE // 2 + 1)
    for level in range(min(COARSEST_LEVEL, len(tree) - 1), len(tree)):
        knots, last = np.union1d(tree[level], tree[level] + 1), 2**level
        knots = np.concatenate(
            [
                -beyond[: beyond.size * (knots[0] == 0)],
                knots,
                last + beyond[: beyond.size * (knots[-1] == last)],
            ]
        )
        splines.append([np.full(knots.size, level), knots])
    return np.concatenate(splines, axis=1)


def _dispersion(sketch: Sketch, edges: Floats) -> Floats:
    """The weight that is worth one point in each bin: Kish's ratio over the points nearby."""
    if np.array_equal(sketch.at[0], sketch.at[1]) and np.array_equal(*sketch.after):
        return np.ones(edges.size - 1)
    weights, squares = sketch.upto(edges), sketch.upto(edges, row=1)
    reach = DISPERSION_POINTS * sketch.unit
    first = (np.searchsorted(weights, weights[:-1] - reach, side="right") - 1).clip(0)
    last = np.searchsorted(weights, weights[1:] + reach).clip(max=edges.size - 1)
    return np.asarray((squares[last] - squares[first]) / (weights[last] - weights[first]))


def _level_scales(prior: SeriesPrior, depth: int) -> Floats:
    """The heights 2^(l/2) s_l that a wavelet prior gives each level; zero beyond its last."""
    size = (
        np.size(prior.scales)
        if not isinstance(prior.scales, Decay) and np.ndim(prior.scales)
        else 2 ** min(depth, 16)
    )
    levels = wavelet_levels(size).astype(np.int64)
    means = np.bincount(levels, prior.scales_for(size)) / np.bincount(levels)
    return np.asarray(np.pad(means, (0, depth))[:depth] * 2 ** (np.arange(depth) / 2))
