"""Patches that look alike share a Gaussian prior, which sharpens the fit of an image or a volume.

A first fit finds the groups. In one pass a group's covariance is learnt from its own data, and in
the next it is diagonal in cosines, with the variances that the first pass left.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import groups as kernels
from ...parallel import threaded_map
from ...progress import Progress
from ...wavelets import Shape
from ...windows import window_means


class Search(NamedTuple):
    """Patches of about `samples` are sought within `reach` of a block of `tile` along each axis.

    Each that starts a group of `members` lies a share `stride` of its side from the last.
    """

    samples: int
    members: int
    stride: float
    reach: int
    tile: int


# For an image and for a volume: the two passes.
SEARCHES = (
    (Search(64, 100, 1.0, 20, 4), Search(64, 32, 0.75, 20, 5)),
    (Search(64, 160, 1.0, 6, 3), Search(64, 32, 0.75, 5, 4)),
)
# Each step squares the share of a noise component that is kept, or of a signal's that is lost.
SHARPENINGS = 6
# Groups average only over about this reach, so on a plain they leave this share of the noise in
# their detail. Their leverage leaves out what comes of choosing them, in an image and in a volume.
REACH, FLOOR, UNCOUNTED = 4.0, 0.005, (0.025, 0.01)
# Beyond this many sds, the squares of the signal would round the noise away.
GREATEST_RANGE = 2.0**20

Shrinker = Callable[[Floats, Callable[[], Floats], Shape], tuple[Floats, Floats]]


def regrouped(
    y: Floats,
    noise: Floats,
    first: Floats,
    variance: Floats,
    steps: Floats,
    threads: int | None,
    passes: int = 2,
) -> Floats:
    """A better mean than the `first`, of this `variance`, under white `noise` of that variance.

    `steps` are the axes' spacings.
    """

    def nearby(values: Floats) -> Floats:
        return window_means(values, np.ones(y.shape), REACH)

    variance, sd = nearby(variance / noise), np.sqrt(nearby(noise))
    uncounted = UNCOUNTED[y.ndim - 2]
    if np.ptp(first) > GREATEST_RANGE * sd.min() or 2 * variance.max() < uncounted:
        return first
    mean = first
    for search, shrink in zip(SEARCHES[y.ndim - 2][:passes], (_learnt, _in_cosines), strict=False):
        sides = _sides(search.samples, steps, y.shape)
        mean, leverage = _one_pass(np.array([y, mean, sd]), search, sides, shrink, threads)
    # They count in full where their variance is below the first fit's, and not at twice that.
    share = np.clip(2 * variance / (nearby(leverage) + uncounted) - 1, 0, 1)
    # A group has one level of noise, which must be about that of all its samples.
    share *= np.clip(3 - 2 * sd**2 * nearby(1 / noise), 0, 1)
    change = mean - first - nearby(mean - first)
    power = nearby(change**2 / noise)
    return np.asarray(first + share * change * (1 - FLOOR / np.maximum(power, FLOOR)))


def _sides(samples: int, steps: Floats, shape: Shape) -> Shape:
    """A patch's, as near a cube as two samples along each axis and the data's own shape allow."""
    sides = np.minimum(shape, 2)
    while (growing := sides < shape).any() and sides.prod() < 0.9 * samples:
        sides[np.where(growing, sides * steps, np.inf).argmin()] += 1
    return tuple(sides.tolist())


def _one_pass(
    fields: Floats, search: Search, sides: Shape, shrink: Shrinker, threads: int | None
) -> tuple[Floats, Floats]:
    """The mean and the leverage at each sample, from the data, a guide and the noise's sd.

    A group's weight is 1 over its own leverage.
    """
    tiles, shape = [], fields.shape[1:]
    for length, side in zip(shape, sides, strict=True):
        step = round(search.stride * side)
        starts = np.append(np.arange(0, length - side, step), length - side)
        tiles.append(np.array_split(starts, -(-starts.size // search.tile)))

    def fitted(starts: tuple[Array, ...]) -> tuple[tuple[slice, ...], Floats]:
        block = tuple(
            slice(max(own[0] - search.reach, 0), own[-1] + side + search.reach)
            for own, side in zip(starts, sides, strict=True)
        )
        within = [own - part.start for own, part in zip(starts, block, strict=True)]
        sums = _block_sums(fields[:, *block], within, sides, search.members, shrink)
        bar.advance()
        return block, sums

    totals = np.zeros((*shape, 3))
    with Progress("grouping patches", math.prod(map(len, tiles))) as bar:
        for block, sums in threaded_map(fitted, list(itertools.product(*tiles)), threads):
            totals[block] += sums
    return totals[..., 0] / totals[..., 1], totals[..., 2] / totals[..., 1]


def _block_sums(
    fields: Floats, starts: list[Array], sides: Shape, count: int, shrink: Shrinker
) -> Floats:
    """At each sample, the weighted sum of its estimates, that of the weights, and their count."""
    y, guide, sd = fields
    index, level = np.arange(y.size).reshape(y.shape), guide.mean()
    offsets, leaders = index[tuple(map(slice, sides))].ravel(), index[np.ix_(*starts)].ravel()
    corners = index[tuple(map(slice, np.subtract(y.shape, sides) + 1))].ravel()

    def patches(values: Array, places: Array) -> Array:
        found = np.empty((places.size, offsets.size), values.dtype)
        kernels.gather(values.ravel(), places.ravel(), offsets, found)
        return found.reshape(*places.shape, -1)

    y, guide = y - level, guide - level
    candidates, own = patches(guide.astype(np.float32), corners), corners.searchsorted(leaders)
    distances = np.einsum("ij,ij->i", candidates, candidates) / 2 - candidates[own] @ candidates.T
    distances[np.arange(own.size), own] = -np.inf
    groups = np.empty((own.size, min(count, corners.size)), np.int64)
    kernels.nearest(distances, corners, groups)
    sds = patches(sd, leaders).mean(axis=1)[:, None, None]
    means, weights = shrink(patches(y, groups) / sds, lambda: patches(guide, groups) / sds, sides)
    sums = np.zeros((y.size, 3))
    kernels.scatter(sds * means + level, groups, offsets, weights, sums)
    return sums.reshape(*y.shape, 3)


def _learnt(data: Floats, _: Callable[[], Floats], sides: Shape) -> tuple[Floats, Floats]:
    """Remove the principal components below Marchenko and Pastur's edge, which noise reaches.

    Newton and Schulz's steps turn a Wiener filter into that projection, faster than `eigh` would.
    """
    count, size = data.shape[1:]
    centred, identity = data - data.mean(axis=1, keepdims=True), np.eye(size)
    edge = (math.sqrt(count) + math.sqrt(size)) ** 2
    removed = edge * np.linalg.inv(centred.swapaxes(1, 2) @ centred + edge * identity)
    for _step in range(SHARPENINGS):
        removed = removed @ removed @ (3 * identity - 2 * removed)
    rank = size - np.trace(removed, axis1=1, axis2=2)
    return data - centred @ removed, size / (1 + rank)


def _in_cosines(data: Floats, guide: Callable[[], Floats], sides: Shape) -> tuple[Floats, Floats]:
    """Wiener's filter, in cosines along each axis of the patches and across the group."""
    within, across = _cosines(sides), _cosines(data.shape[1:2])
    coefficients, gains = (across @ own @ within.T for own in (data, guide()))
    gains *= gains
    gains /= gains + 1
    gains[:, 0, 0] = 1
    return across.T @ (gains * coefficients) @ within, 1 / gains.mean(axis=(1, 2))


@functools.cache
def _cosines(sides: Shape) -> Floats:
    waves = (np.cos(np.pi * np.outer(range(n), np.arange(n) + 0.5) / n) for n in sides)
    matrix = functools.reduce(np.kron, waves)
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
