"""A coefficient's context: the mean size of its neighbours, siblings, parents and children."""

import functools

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from .shifted import Levels
from .windows import window_sums

# Weights beside 1 for the coefficient's own band. Siblings are an image's other directions.
SIBLINGS, PARENTS, CHILDREN = 0.15, 0.35, 0.6
# A neighbour's weight falls by e over this many coefficients.
REACH = 0.9


def classify(levels: Levels, noise_variances: Levels) -> list[Array]:
    """The cell of each detail coefficient: the bins of its context and of its energy."""
    sizes = [
        abs(bands[1:]) / np.sqrt(variances[1:])
        for bands, variances in zip(levels, noise_variances, strict=True)
    ]
    axes = 1 if len(sizes[0]) == 1 else 2
    cells = []
    for level, own in enumerate(sizes):
        field, weight = _family_sum(sizes, level)
        masses = weight * _window_masses(own.shape[-2:], axes)
        lines = (-1, masses.size)
        sums = window_sums(field, REACH, axes).reshape(lines)
        cells.append(np.empty(own.shape, np.uint16))
        shrinkage.classify(own.reshape(lines), sums, masses, cells[-1].reshape(lines))
    return cells


def _family_sum(sizes: Levels, level: int) -> tuple[Floats, float]:
    """The weighted sum of the sizes at each place of a level, and the sum of the weights."""
    own = sizes[level]
    field, weight = own.copy(), 1.0
    if len(own) > 1:
        field += SIBLINGS * (own.sum(axis=0) - own)
        weight += SIBLINGS * (len(own) - 1)
    if level + 1 < len(sizes):
        parents = PARENTS * _matched(sizes[level + 1], len(own))
        for part in _interleaved(field, parents.shape):
            part += parents
        weight += PARENTS
    if level > 0:
        parts = _interleaved(_matched(sizes[level - 1], len(own)), own.shape)
        field += CHILDREN / len(parts) * sum(parts[1:], parts[0])
        weight += CHILDREN
    return field, weight


def _matched(sizes: Floats, bands: int) -> Floats:
    """Another level's sizes, averaged over its directions unless they are the same ones."""
    return sizes if len(sizes) == bands else sizes.mean(axis=0, keepdims=True)


def _interleaved(fine: Floats, coarse_shape: tuple[int, ...]) -> list[Floats]:
    """Views of a finer level that each hold one child of every coarser coefficient."""
    down, across = fine.shape[-2] // coarse_shape[-2], fine.shape[-1] // coarse_shape[-1]
    return [fine[..., row::down, first::across] for row in range(down) for first in range(across)]


@functools.lru_cache(maxsize=32)
def _window_masses(shape: tuple[int, ...], axes: int) -> Floats:
    return window_sums(np.ones(shape), REACH, axes).ravel()
