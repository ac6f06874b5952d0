"""The grid on which a signal or an image is a wavelet series."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from .... import wavelets
from ....checks import Array, Floats
from ....values import Value
from ....wavelets import Shape

# The fewest smooth coefficients that are left along the shortest axis of a signal or an image.
COARSEST = {True: 3, False: 6}
# The room left beyond a signal or an image, as a share of its length, in which the periodic
# wavelets can pass smoothly from one end to the other.
MARGINS = {True: 1 / 8, False: 1 / 32}


def corner(shape: Shape) -> tuple[slice, ...]:
    """The index of the first entries along each axis."""
    return tuple(slice(length) for length in shape)


@dataclass(frozen=True, eq=False, repr=False)
class WaveletGrid(Value, kind="wavelet_grid"):
    """The layout of `depth` levels of coefficients on a periodic grid, flattened.

    A band is one level in one orientation. Band 0 is the smooth part, and the others run from
    coarse to fine.
    """

    shape: Shape
    depth: int

    @classmethod
    def around(cls, shape: Shape, periodic: bool) -> "WaveletGrid":
        """The smallest pyramid of a suitable depth whose grid holds `shape` and its margins."""
        signal = len(shape) == 1
        sides = [math.ceil(length * (1 + MARGINS[signal] * (not periodic))) for length in shape]
        depth = max((min(sides) // COARSEST[signal]).bit_length() - 1, 1)
        return cls(tuple(-(-length >> depth) << depth for length in sides), depth)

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


class GridBasis:
    """An orthonormal wavelet basis, seen on a corner of its grid."""

    def __init__(self, pyramid: WaveletGrid, wavelet: str, domain: Shape) -> None:
        self.pyramid, self._corner = pyramid, corner(domain)
        self._basis = pyramid.layout.basis(wavelet)

    def synthesise(self, coefficients: Floats) -> Floats:
        return np.ascontiguousarray(self._basis.synthesise(coefficients.copy())[0][self._corner])

    def analyse(self, values: Floats) -> Floats:
        """The adjoint of `synthesise`, and its inverse where the domain fills the grid."""
        padded = np.zeros(self.pyramid.shape)
        padded[self._corner] = values
        return self._basis.analyse(padded).ravel()
