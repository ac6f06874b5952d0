"""The grid on which a signal or an image is a wavelet series, and its shifted bases."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ... import wavelets
from ...checks import Array, Floats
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
class WaveletGrid(Value, kind="wavelet_grid"):
    """The layout of `depth` levels of coefficients on a periodic grid, flattened.

    A band is one level in one orientation. Band 0 is the smooth part, and the others run from
    coarse to fine.
    """

    shape: Shape
    depth: int

    @classmethod
    def covering(cls, shape: Shape) -> "WaveletGrid":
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
    def layout(self) -> wavelets.Pyramid:
        return wavelets.Pyramid(self.shape, (self.depth,) * len(self.shape))

    @property
    def bands(self) -> Array:
        """Each coefficient's band."""
        return self.layout.band_of

    @functools.cached_property
    def counts(self) -> Array:
        """The number of coefficients in each band."""
        return np.bincount(self.bands)

    def sums(self, values: Floats) -> Floats:
        """The sum over each band of one value per coefficient."""
        return np.asarray(np.bincount(self.bands, values), dtype=np.float64)


class ShiftedBasis:
    """An orthonormal wavelet basis, moved round its grid, and seen on a corner of that grid."""

    def __init__(self, pyramid: WaveletGrid, wavelet: str, shift: Shape, domain: Shape) -> None:
        self.pyramid, self._corner = pyramid, corner(domain)
        self._basis = pyramid.layout.basis(wavelet, [shift])

    def synthesise(self, coefficients: Floats) -> Floats:
        return np.ascontiguousarray(self._basis.synthesise(coefficients.copy())[0][self._corner])

    def analyse(self, values: Floats) -> Floats:
        """The adjoint of `synthesise`, and its inverse where the domain fills the grid."""
        padded = np.zeros(self.pyramid.shape)
        padded[self._corner] = values
        return self._basis.analyse(padded).ravel()

    def averages(self, field: Floats) -> Floats:
        """A weighted mean, over each wavelet's support, of values on the whole grid."""
        return self._basis.squared.analyse(field.copy()).ravel()
