"""How finely to model each part of [0, 1]: a tree of dyadic cells, split where the sample asks."""

import math

import numpy as np

from ...checks import Floats
from ...kernels.jit import Indices
from .dispersion import DIFFERENCE, roughness
from .sketch import Sketch

# All cells are split down to the first level, unless points are fewer, and none past the second.
LEAST_DEPTH, MOST_DEPTH = 5, 36
# A cell is split if it holds this share of the sample and this many points,
CROWDED_SHARE, CROWDED_COUNT = 1 / 40, 8
# or if the counts round it are this many standard errors from a polynomial.
ROUGH = 4.75
# Roughness is looked for in cells down to this share of the sample, and within rough cells.
SEARCHED_SHARE = 1 / 2048
MOST_CELLS = 1200

Tree = list[Indices]
"""For each level l, the k of its cells [k, k + 1] / 2^l."""


def grow_tree(sketch: Sketch, binned: bool) -> Tree:
    """The cells for a sketch on [0, 1]. If they are too many, only the roughest are split."""
    searched, scores = _search(sketch, binned)
    threshold = ROUGH
    while True:
        tree = _closure(
            [cells[score > threshold] for cells, score in zip(searched, scores, strict=True)]
        )
        if sum(map(len, tree)) <= MOST_CELLS or threshold > sketch.total:
            return tree
        threshold *= 1.5


def cut_points(tree: Tree, parts: int, margin: int) -> Floats:
    """Points that cut each cell, and `margin` cells of its size on both sides, into equal parts."""
    steps = np.arange(-margin * parts, (margin + 1) * parts + 1) / parts
    points = [(cells[:, None] + steps).ravel() / 2**level for level, cells in enumerate(tree)]
    return np.unique(np.concatenate(points).clip(0, 1))


def _search(sketch: Sketch, binned: bool) -> tuple[Tree, list[Floats]]:
    """Candidate cells by level, and how strongly each asks to be split."""
    unit, total = sketch.unit, sketch.total
    crowd = max(total * CROWDED_SHARE, CROWDED_COUNT * unit)
    least_depth = min(math.log2(total / unit) + 0.5, LEAST_DEPTH)
    searched: Tree = []
    scores, cells = [], np.zeros(1, np.int64)
    while cells.size and len(searched) < MOST_DEPTH:
        size = 2 ** len(searched)
        ends = np.array([cells, cells + 1]) / size
        weights = np.diff(sketch.upto(ends), axis=0)[0]
        score = _roughness(sketch, cells, size) if size > DIFFERENCE.size else np.zeros(cells.size)
        score[(weights > crowd) | (len(searched) < least_depth)] = math.inf
        resolvable = _resolvable(sketch, ends, binned)
        score[~resolvable] = 0
        searched.append(cells)
        scores.append(score)
        promising = weights > max(total * SEARCHED_SHARE, 2 * CROWDED_COUNT * unit)
        cells = _children(cells[(promising & resolvable) | (score > ROUGH)])
    return searched, scores


def _roughness(sketch: Sketch, cells: Indices, size: int) -> Floats:
    """Of the seven cells round each cell, or the nearest seven within [0, 1]."""
    first = np.clip(cells - DIFFERENCE.size // 2, 0, size - DIFFERENCE.size)
    edges = (first[:, None] + np.arange(DIFFERENCE.size + 1)) / size
    return roughness(sketch, edges)


def _resolvable(sketch: Sketch, ends: Floats, binned: bool) -> np.typing.NDArray[np.bool_]:
    """Whether halves can differ: cells hold several bins, or are wider than their middle one."""
    middle = np.searchsorted(sketch.knots, ends.mean(axis=0)).clip(1, sketch.knots.size - 1)
    width = (sketch.knots[middle] - sketch.knots[middle - 1]) * (sketch.after[0, middle - 1] > 0)
    if binned:  # An empty stretch beside a bin shows no more detail than the bin does.
        width = np.maximum(width, np.diff(sketch.knots)[sketch.after[0, :-1] > 0].min())
    knots_inside = np.diff(np.searchsorted(sketch.knots, ends), axis=0)[0]
    return np.asarray((ends[1] - ends[0] > 1.4 * width) | (knots_inside > 3))


def _closure(split: Tree) -> Tree:
    """The tree in which these cells and all their ancestors are split."""
    tree, cells = [], np.zeros(0, np.int64)
    for wanted in reversed(split):
        cells = np.union1d(wanted, cells // 2)
        tree.append(_children(cells))
    return [np.zeros(1, np.int64), *(cells for cells in reversed(tree) if cells.size)]


def _children(cells: Indices) -> Indices:
    return (2 * cells[:, None] + np.arange(2)).ravel()
