"""Orthonormal bases of L2 on [0, 1] or on a cube, with fast transforms along the last axes.

`analyse` takes a function's values on `grid(points)` to its coefficients, and `synthesise`
takes coefficients back to values. So the mean square of the values is the sum of squares of the
coefficients, and noise of sd sigma on each of N values has precision n = N / sigma^2.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .checks import Array, Floats, InputError, count, real_array
from .priors import Decay, wavelet_levels
from .values import NEWER, Value
from .wavelets import Pyramid, WaveletBasis, orthogonal_filters


class Basis(Value, ABC):
    """Functions phi_1, phi_2, ... on [0, 1]^`dimension`, from coarse to fine."""

    dimension: int = 1

    def grid(self, points: int) -> Floats:
        """The midpoints of equal cells along each axis, where values are taken."""
        return (np.arange(points) + 0.5) / points

    def analyse(self, values: ArrayLike) -> Floats:
        """The coefficients of a function, which has as many points along each of its axes."""
        array = np.atleast_1d(real_array("values", values))
        points = array.shape[-1]
        if array.shape[-self.dimension :] != (points,) * self.dimension:
            raise InputError(
                f"values must end in {self.dimension} axes of one length, not shape {array.shape}"
            )
        return self._forward(array) / math.sqrt(points**self.dimension)

    def synthesise(self, coefficients: ArrayLike, points: int | None = None) -> Floats:
        """The values of a series at `points` places along each axis; by default the fewest."""
        array = np.atleast_1d(real_array("coefficients", coefficients))
        size = array.shape[-1]
        least = _root(size, self.dimension)
        least += self._size(least) < size
        points = least if points is None else count("points", points, least=least)
        padded = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, self._size(points) - size)])
        return self._inverse(padded, points) * math.sqrt(points**self.dimension)

    def scales(self, decay: Decay, size: int) -> Floats:
        """Scales for `size` coefficients, with the smoothness that a decay gives in one dimension.

        The k-th coefficient there stands for numbers (k - 1)^d + 1 to k^d, sharing its variance.
        """
        if not isinstance(decay, Decay):
            raise InputError(f"decay must be one such as Polynomial(1), not {decay!r}")
        side = _root(count("size", size), self.dimension)
        members = np.diff(np.arange(side + 1) ** self.dimension)
        shared = np.exp(decay.log_scales(side)) / np.sqrt(self._sharers(members))
        return np.repeat(shared, members)[:size]

    def _sharers(self, members: Array) -> Array:
        return members

    def _size(self, points: int) -> int:
        """The number of coefficients of a grid."""
        return int(points**self.dimension)

    @abstractmethod
    def _forward(self, values: Floats) -> Floats:
        """The orthogonal transform, which may overwrite its argument."""

    @abstractmethod
    def _inverse(self, coefficients: Floats, points: int) -> Floats:
        """Its inverse."""


def _root(size: int, dimension: int) -> int:
    """The side of the least cube that holds so many."""
    side = round(size ** (1 / dimension))
    return int(side + (side**dimension < size))


@dataclass(frozen=True)
class Wavelet(Basis, kind="wavelet"):
    """Periodic wavelets in PyWavelets' order: the constant, then (2^d - 1) 2^(l d) of level l."""

    name: str = "sym8"
    dimension: int = field(default=1, metadata=NEWER)

    def __post_init__(self) -> None:
        orthogonal_filters(self.name)
        self.settle(dimension=count("dimension", self.dimension))

    def on(self, points: int) -> WaveletBasis:
        """The transform of so many points along each axis."""
        if points.bit_count() != 1:
            raise InputError(f"a wavelet basis needs a power of two of points, not {points}")
        shape, depths = (points,) * self.dimension, (points.bit_length() - 1,) * self.dimension
        return Pyramid(shape, depths).basis(self.name)

    def _sharers(self, members: Array) -> Array:
        """A whole level shares evenly."""
        shares = (2**self.dimension - 1) * 2 ** (
            wavelet_levels(members.size) * (self.dimension - 1)
        )
        return np.append(1, shares[1:])

    def _forward(self, values: Floats) -> Floats:
        leading = values.shape[: -self.dimension]
        return self.on(values.shape[-1]).analyse(values).reshape(*leading, -1)

    def _inverse(self, coefficients: Floats, points: int) -> Floats:
        values = self.on(points).synthesise(coefficients)
        return values.reshape(coefficients.shape[:-1] + values.shape[1:])


@dataclass(frozen=True)
class Sine(Basis):
    """sqrt(2) sin(pi k t), the heat equation's eigenbasis."""

    def _forward(self, values: Floats) -> Floats:
        from scipy.fft import dst

        return np.asarray(dst(values, type=2, norm="ortho"))

    def _inverse(self, coefficients: Floats, points: int) -> Floats:
        from scipy.fft import idst

        return np.asarray(idst(coefficients, type=2, norm="ortho"))


@dataclass(frozen=True)
class Cosine(Basis):
    """sqrt(2) cos(pi (k - 1/2) t), the Volterra operator's eigenbasis."""

    def _forward(self, values: Floats) -> Floats:
        from scipy.fft import dct

        return np.asarray(dct(values, type=4, norm="ortho"))

    def _inverse(self, coefficients: Floats, points: int) -> Floats:
        return self._forward(coefficients)


@dataclass(frozen=True)
class Trigonometric(Basis):
    """1, then sqrt(2) sin(2 pi j . t) and sqrt(2) cos(2 pi j . t) for each j, leaving out -j.

    The largest entry of |j| rises, so the first (2 J + 1)^d functions are those up to J. In several
    dimensions, a grid of an even side has the coefficients of the odd one below it.
    """

    dimension: int = 1

    def __post_init__(self) -> None:
        self.settle(dimension=count("dimension", self.dimension))

    def frequencies(self, size: int) -> Array:
        """The vector j of each of the first coefficients, in rows."""
        reach = _root(count("size", size), self.dimension) // 2
        cube = np.indices((2 * reach + 1,) * self.dimension).reshape(self.dimension, -1) - reach
        half = cube[::-1, cube.shape[1] // 2 :]  # The last entry that is not zero is positive.
        ordered = half.T[np.lexsort([(half**2).sum(axis=0), abs(half).max(axis=0)])]
        return np.asarray(ordered.repeat(2, axis=0)[1 : size + 1])

    def _size(self, points: int) -> int:
        return points if self.dimension == 1 else int((points - 1 | 1) ** self.dimension)

    def _waves(self, points: int) -> tuple[Array, Array]:
        """Each j, and what moves an FFT's origin back half a cell and doubles a pair's power."""
        j = self.frequencies(self._size(points) | 1)[::2].T
        paired = j.any(axis=0) & (2 * j[-1] < points)
        return j, np.sqrt(1.0 + paired) * np.exp(-1j * np.pi * j.sum(axis=0) / points)

    def _forward(self, values: Floats) -> Floats:
        points, axes = values.shape[-1], range(-self.dimension, 0)
        j, factors = self._waves(points)
        waves = np.fft.rfftn(values, axes=axes, norm="ortho")[..., *j] * factors
        pairs = np.stack([-waves.imag, waves.real], axis=-1)
        return np.asarray(pairs.reshape(*waves.shape[:-1], -1)[..., 1 : self._size(points) + 1])

    def _inverse(self, coefficients: Floats, points: int) -> Floats:
        *leading, size = coefficients.shape
        (j, factors), shape = self._waves(points), (points,) * self.dimension
        pairs = np.pad(coefficients, [(0, 0)] * len(leading) + [(1, 1 - size % 2)])
        spectrum = np.zeros((*leading, *shape[1:], points // 2 + 1), complex)
        # Where the last entry of j is zero, the real FFT expects -j as well.
        doubled = 1 + (j.any(axis=0) & (j[-1] == 0))
        spectrum[..., *j] = (pairs[..., 1::2] - 1j * pairs[..., ::2]) * (doubled / factors)
        return np.fft.irfftn(spectrum, shape, range(-self.dimension, 0), norm="ortho")
