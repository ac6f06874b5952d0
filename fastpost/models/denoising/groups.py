"""Patches that look alike share a Gaussian prior, which sharpens the fit of an image or a volume.

A first fit finds the groups. In one pass a group's covariance is learnt from its own data, and in
the next it is diagonal in cosines, with the variances that the first pass left. The two err in
different ways, and are averaged. A patch spans all channels, which lie along a first axis.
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
from ...windows import window_sums


class Search(NamedTuple):
    """Patches of about `samples` are sought within `reach` of a block of `tile` along each axis.

    Each that starts a group of `members` lies a share `stride` of its side from the last. Matching
    favours patches whose noise is alike, so its variance counts as `noise`.
    """

    samples: int
    members: int
    stride: float
    reach: int
    tile: int
    noise: float


# For an image and for a volume: the two passes.
SEARCHES = (
    (Search(100, 96, 1.0, 24, 5, 1.05), Search(49, 32, 0.7, 14, 8, 1.05)),
    (Search(125, 160, 1.0, 6, 3, 1.15), Search(64, 32, 0.75, 5, 4, 1.15)),
)
# Each step squares the share of a noise component that is kept, or of a signal's that is lost.
SHARPENINGS = 5
# Groups average only over about this reach. Their leverage leaves out what comes of choosing them,
# in an image and in a volume.
REACH, UNCOUNTED = 4.0, (0.04, 0.02)
# A group whose power is beyond this many times the noise's would lose that in float32.
GREATEST_POWER = 2.0**18

# From groups of data and of a guide to what is removed from the data, and the leverages.
Shrinker = Callable[[Array, Callable[[], Array], Shape], tuple[Array, Array]]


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

    `steps` are the spacings of the last axes. An axis before them has channels.
    """
    given, shape = y.shape, y.shape[-len(steps) :]
    y, noise, first, variance = (own.reshape(-1, *shape) for own in (y, noise, first, variance))
    masses = window_sums(np.ones(shape), REACH)

    def nearby(values: Floats) -> Floats:
        return window_sums(values, REACH, range(1, y.ndim)) / masses

    variance, sd = nearby(variance / noise), np.sqrt(nearby(noise).mean(axis=0, keepdims=True))
    means, leverages = [first], []
    for search, shrink in zip(
        SEARCHES[len(steps) - 2][:passes], (_learnt, _in_cosines), strict=False
    ):
        # What is learnt costs the cube of a patch's values, so channels then share its samples.
        samples = search.samples / (len(y) if shrink is _learnt else 1)
        sides = len(y), *_sides(samples, steps, shape)
        removed, leverage = _one_pass(y, means[-1], sd[0], search, sides, shrink, threads)
        means.append(y - removed)
        leverages.append(leverage)
    # They count in full where their variance is below the first fit's, and not at twice that.
    # What the other channels need of the groups, a smooth one gains from too.
    variance = np.maximum(variance, variance.mean(axis=0))
    share = np.clip(2 * variance / (nearby(leverages[-1]) + UNCOUNTED[len(steps) - 2]) - 1, 0, 1)
    share *= nearby(leverages[0]) < 0.5  # Else the first pass kept the data, and was no guide.
    # A group has one level of noise, which must be about that of all its samples.
    share *= np.clip(3 - 2 * sd**2 * nearby(1 / noise), 0, 1)
    change = np.mean(means[1:], axis=0) - first
    return np.asarray(first + share * (change - nearby(change))).reshape(given)


def _sides(samples: float, steps: Floats, shape: Shape) -> Shape:
    """A patch's: between a cube in samples and one in space, and at least two along each axis."""
    sides = np.minimum(shape, 2)
    while (growing := sides < shape).any() and sides.prod() < 0.92 * samples:
        sides[np.where(growing, sides * np.sqrt(steps), np.inf).argmin()] += 1
    return tuple(sides.tolist())


def _one_pass(
    y: Floats,
    guide: Floats,
    sd: Floats,
    search: Search,
    sides: Shape,
    shrink: Shrinker,
    threads: int | None,
) -> tuple[Floats, Floats]:
    """What is removed from each sample, and its leverage. A group's weight is 1 over its own."""
    tiles, sd = [], sd * math.sqrt(search.noise)
    for length, side in zip(y.shape, sides, strict=True):
        starts = np.append(
            np.arange(0, length - side, max(round(search.stride * side), 1)), length - side
        )
        tiles.append(np.array_split(starts, -(-starts.size // search.tile)))

    def fitted(starts: tuple[Array, ...]) -> tuple[tuple[slice, ...], Floats]:
        block = tuple(
            slice(max(own[0] - search.reach, 0), own[-1] + side + search.reach)
            for own, side in zip(starts, sides, strict=True)
        )
        within = [own - part.start for own, part in zip(starts, block, strict=True)]
        sums = _block_sums(
            y[block], guide[block], sd[block[1:]], within, sides, search.members, shrink
        )
        bar.advance()
        return block, sums

    totals = np.zeros((3, *y.shape))
    with Progress("grouping patches", math.prod(map(len, tiles))) as bar:
        for block, sums in threaded_map(fitted, list(itertools.product(*tiles)), threads):
            totals[:, *block] += sums
    # Weights and counts lie at the patches' corners, and now spread over their samples.
    corners = totals[1:]
    for axis, side in enumerate(sides, 1):
        corners = np.moveaxis(corners.cumsum(axis), axis, 0)
        corners[side:] = corners[side:] - corners[:-side]
        corners = np.moveaxis(corners, 0, axis)
    return totals[0] / corners[0], corners[1] / corners[0]


def _block_sums(
    y: Floats,
    guide: Floats,
    sd: Floats,
    starts: list[Array],
    sides: Shape,
    count: int,
    shrink: Shrinker,
) -> Floats:
    """Weighted sums of what is removed from each sample, of the weights, and of the patches."""
    index, level = (
        np.arange(y.size).reshape(y.shape),
        guide.mean(axis=tuple(range(1, y.ndim)), keepdims=True),
    )
    offsets, leaders = index[tuple(map(slice, sides))].ravel(), index[np.ix_(*starts)].ravel()
    corners = index[tuple(map(slice, np.subtract(y.shape, sides) + 1))].ravel()

    def patches(values: Array, places: Array) -> Array:
        found = np.empty((places.size, offsets.size), np.float32)
        kernels.gather(values, places.ravel(), offsets, found)
        return found.reshape(*places.shape, -1)

    unit, bound = sd.max(), GREATEST_POWER
    y, guide = (
        np.clip((own - level) / unit, -bound, bound).astype(np.float32).ravel()
        for own in (y, guide)
    )
    candidates, own = patches(guide, corners), corners.searchsorted(leaders)
    distances = candidates[own] @ candidates.T
    np.subtract(np.einsum("ij,ij->i", candidates, candidates) / 2, distances, out=distances)
    distances[np.arange(own.size), own] = -np.inf
    groups = np.empty((own.size, min(count, corners.size)), np.int64)
    kernels.nearest(distances, corners, groups)
    sds = (sd.ravel()[leaders[:, None] + offsets[offsets < sd.size]].mean(axis=1) / unit).astype(
        np.float32
    )[:, None, None]
    removed, leverages = shrink(
        patches(y, groups) / sds, lambda: patches(guide, groups) / sds, sides
    )
    sums = np.zeros((3, y.size), np.float32)
    kernels.scatter(removed, groups, offsets, sds.ravel() / leverages, 1 / leverages, sums)
    return np.asarray(sums * np.array([[unit], [1], [1]])).reshape(3, *index.shape)


def _learnt(data: Array, _: Callable[[], Array], sides: Shape) -> tuple[Array, Array]:
    """Remove the principal components below Marchenko and Pastur's edge, which noise reaches.

    Newton and Schulz's steps turn a Wiener filter into that projection, faster than `eigh` would.
    """
    from scipy.linalg.lapack import spotrf, strtri

    count, size = data.shape[1:]
    data -= data.mean(axis=1, keepdims=True)
    edge = (math.sqrt(count) + math.sqrt(size)) ** 2
    removed, leverages = np.zeros_like(data), np.ones(len(data), np.float32)
    for k, own in enumerate(data):  # One at a time, which stays in cache.
        own, out = (own, removed[k]) if count < size else (own.T, removed[k].T)
        gram = own @ own.T * np.float32(1 / edge)
        if np.trace(gram) < GREATEST_POWER:
            gram.flat[:: len(gram) + 1] += 1
            root = strtri(spotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0]
            noise = root @ root.T
            for _step in range(SHARPENINGS):
                square = noise @ noise
                noise = square @ noise
                kernels.sharpen(square, noise)
            out[:], leverages[k] = noise @ own, (1 + len(gram) - np.trace(noise)) / size
    return removed, leverages


def _in_cosines(data: Array, guide: Callable[[], Array], sides: Shape) -> tuple[Array, Array]:
    """Wiener's filter, in cosines along each axis of a channel's patches and across the group."""
    within, across = _cosines(sides[1:]), _cosines(data.shape[1:2])
    coefficients, lacks = (
        across @ (own.reshape(-1, len(within)) @ within.T).reshape(data.shape)
        for own in (data, guide())
    )
    lacks *= lacks
    lacks += 1
    np.divide(1, lacks, out=lacks)
    lacks[:, 0, :: len(within)] = 0
    coefficients *= lacks
    removed = (across.T @ coefficients).reshape(-1, len(within)) @ within
    return removed.reshape(data.shape), 1 - lacks.mean(axis=(1, 2))


@functools.cache
def _cosines(sides: Shape) -> Array:
    waves = (np.cos(np.pi * np.outer(range(n), np.arange(n) + 0.5) / n) for n in sides)
    matrix = functools.reduce(np.kron, waves)
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True), np.float32)
