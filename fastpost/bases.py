"""Orthonormal bases of L2[0, 1], with fast transforms along the last axis.

`analyse` takes a function's values on `grid(points)` to its coefficients, and `synthesise`
takes coefficients back to values. So the mean square of the values is the sum of squares of the
coefficients, and noise of sd sigma on each value has precision n = points / sigma^2.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import Floats, InputError, count, real_array
from .values import Value
from .wavelets import Pyramid, WaveletBasis, orthogonal_filters


class Basis(Value, ABC):
    """Functions phi_1, phi_2, ... on [0, 1]."""

    def grid(self, points: int) -> Floats:
        """The midpoints of equal cells, where values are taken."""
        return (np.arange(points) + 0.5) / points

    def analyse(self, values: ArrayLike) -> Floats:
        """The coefficients of a function, as many as it has values."""
        array = np.atleast_1d(real_array("values", values))
        return self._forward(array) / math.sqrt(array.shape[-1])

    def synthesise(self, coefficients: ArrayLike, points: int | None = None) -> Floats:
        """The values of a series at `points` places; by default one for each coefficient."""
        array = np.atleast_1d(real_array("coefficients", coefficients))
        size = array.shape[-1]
        points = size if points is None else count("points", points, least=size)
        padded = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, points - size)])
        return self._inverse(padded) * math.sqrt(points)

    @abstractmethod
    def _forward(self, values: Floats) -> Floats:
        """The orthogonal transform, which may overwrite its argument."""

    @abstractmethod
    def _inverse(self, coefficients: Floats) -> Floats:
        """Its inverse."""


@dataclass(frozen=True)
class Wavelet(Basis, kind="wavelet"):
    """Periodic wavelets in PyWavelets' order: the constant, then 2^l for each level l."""

    name: str = "sym8"

    def __post_init__(self) -> None:
        orthogonal_filters(self.name)

    def on(self, points: int) -> WaveletBasis:
        """The transform of so many points."""
        if points.bit_count() != 1:
            raise InputError(f"a wavelet basis needs a power of two of points, not {points}")
        return Pyramid((points,), (points.bit_length() - 1,)).basis(self.name)

    def _forward(self, values: Floats) -> Floats:
        return self.on(values.shape[-1]).analyse(values).reshape(values.shape)

    def _inverse(self, coefficients: Floats) -> Floats:
        return self.on(coefficients.shape[-1]).synthesise(coefficients).reshape(coefficients.shape)


@dataclass(frozen=True)
class Sine(Basis):
    """sqrt(2) sin(pi k t), the heat equation's eigenbasis."""

    def _forward(self, values: Floats) -> Floats:
        from scipy.fft import dst

        return np.asarray(dst(values, type=2, norm="ortho"))

    def _inverse(self, coefficients: Floats) -> Floats:
        from scipy.fft import idst

        return np.asarray(idst(coefficients, type=2, norm="ortho"))


@dataclass(frozen=True)
class Cosine(Basis):
    """sqrt(2) cos(pi (k - 1/2) t), the Volterra operator's eigenbasis."""

    def _forward(self, values: Floats) -> Floats:
        from scipy.fft import dct

        return np.asarray(dct(values, type=4, norm="ortho"))

    def _inverse(self, coefficients: Floats) -> Floats:
        return self._forward(coefficients)


@dataclass(frozen=True)
class Trigonometric(Basis):
    """1, then sqrt(2) sin(2 pi j t) and sqrt(2) cos(2 pi j t) for j = 1, 2, ..."""

    def _forward(self, values: Floats) -> Floats:
        points = values.shape[-1]
        spectrum = np.fft.rfft(values, norm="ortho") * _midpoint_factors(points)
        pairs = np.stack([-spectrum.imag, spectrum.real], axis=-1)
        return np.asarray(pairs.reshape(*values.shape[:-1], -1)[..., 1 : points + 1])

    def _inverse(self, coefficients: Floats) -> Floats:
        points = coefficients.shape[-1]
        pairs = np.pad(coefficients, [(0, 0)] * (coefficients.ndim - 1) + [(1, 1 - points % 2)])
        spectrum = (pairs[..., 1::2] - 1j * pairs[..., ::2]) / _midpoint_factors(points)
        return np.fft.irfft(spectrum, points, norm="ortho")


def _midpoint_factors(points: int) -> np.typing.NDArray[np.complex128]:
    """Moves a real FFT's origin back half a cell, and doubles the power of paired frequencies."""
    frequency = np.arange(points // 2 + 1)
    paired = (frequency > 0) & (2 * frequency < points)
    return np.asarray(np.sqrt(1.0 + paired) * np.exp(-1j * np.pi * frequency / points))
