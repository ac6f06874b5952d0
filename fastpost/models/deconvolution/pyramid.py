"""Shifted wavelet bases of signals and images of any shape."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...bases import orthogonal_filters
from ...checks import Array, Floats
from ...kernels.pyramid import transform
from ...values import Value

Shape = tuple[int, ...]

# The fewest smooth coefficients that are left along the shortest axis of a signal or an image.
COARSEST = {1: 3, 2: 6}
# The room left beyond a signal or an image, as a share of its length, in which the periodic
# wavelets can pass smoothly from one end to the other.
MARGINS = {1: 1 / 8, 2: 1 / 32}


def corner(shape: Shape) -> tuple[slice, ...]:
    """The index of the first entries along each axis."""
    return tuple(slice(length) for length in shape)


def with_margin(shape: Iterable[int], window: Shape) -> Shape:
    """A shape, lengthened by the margins that suit `window`."""
    share = MARGINS[len(window)]
    return tuple(int(n) + math.ceil(share * m) for n, m in zip(shape, window, strict=True))


def depth_for(shape: Shape) -> int:
    """The number of levels that suits a shape."""
    return max((min(shape) // COARSEST[len(shape)]).bit_length() - 1, 1)


@dataclass(frozen=True, eq=False, repr=False)
class Pyramid(Value, kind="pyramid"):
    """The layout of `depth` levels of coefficients on a periodic grid, flattened.

    A band is one level in one orientation. Band 0 is the smooth part, and the others run from
    coarse to fine.
    """

    shape: Shape
    depth: int

    @classmethod
    def covering(cls, shape: Shape) -> "Pyramid":
        """The smallest pyramid of a suitable depth whose grid holds `shape`."""
        depth = depth_for(shape)
        return cls(tuple(-(-length >> depth) << depth for length in shape), depth)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def orientations(self) -> int:
        return (1 << len(self.shape)) - 1

    @functools.cached_property
    def levels(self) -> Array:
        """Each band's level: 0 for the smooth part, 1 for the coarsest details."""
        return -(-np.arange(self.depth * self.orientations + 1) // self.orientations)

    @functools.cached_property
    def parents(self) -> Array:
        """For each band but the first, the band of its orientation one level coarser."""
        return np.maximum(np.arange(1, len(self.levels)) - self.orientations, 0)

    @functools.cached_property
    def bands(self) -> Array:
        """Each coefficient's band."""
        bands = np.zeros(self.shape, np.uint8)
        for level in range(self.depth):
            halves = [length >> (self.depth - level) for length in self.shape]
            blocks = list(np.ndindex((2,) * len(halves)))[1:]
            for band, block in enumerate(blocks, 1 + level * self.orientations):
                spans = zip(block, halves, strict=True)
                bands[tuple(slice(i * half, (i + 1) * half) for i, half in spans)] = band
        return bands.ravel()

    @functools.cached_property
    def counts(self) -> Array:
        """The number of coefficients in each band."""
        return np.bincount(self.bands)

    def sums(self, values: Floats) -> Floats:
        """The sum over each band of one value per coefficient."""
        return np.asarray(np.bincount(self.bands, values), dtype=np.float64)


class ShiftedBasis:
    """An orthonormal wavelet basis, moved round its grid, and seen on a corner of that grid."""

    def __init__(self, pyramid: Pyramid, wavelet: str, shift: Shape, domain: Shape) -> None:
        self.pyramid = pyramid
        self.filters = np.array(orthogonal_filters(wavelet).filter_bank[2:])
        self.rows = (-1, pyramid.shape[-1])
        places = np.arange(pyramid.size).reshape(pyramid.shape)
        self.grid_places = np.roll(places, shift, tuple(range(len(shift))))
        self.places = self.grid_places[corner(domain)].copy()

    def synthesise(self, coefficients: Floats) -> Floats:
        values = coefficients.copy()
        transform(values.reshape(self.rows), self.filters, self.pyramid.depth, True)
        return values.take(self.places)

    def analyse(self, values: Floats) -> Floats:
        """The adjoint of `synthesise`, and its inverse where the domain fills the grid."""
        return self._decompose(values, self.places, self.filters)

    def averages(self, field: Floats) -> Floats:
        """A weighted mean, over each wavelet's support, of values on the whole grid."""
        return self._decompose(field, self.grid_places, self.filters**2)

    def _decompose(self, values: Floats, places: Array, filters: Floats) -> Floats:
        coefficients = np.zeros(self.pyramid.size)
        coefficients[places] = values
        transform(coefficients.reshape(self.rows), filters, self.pyramid.depth, False)
        return coefficients
