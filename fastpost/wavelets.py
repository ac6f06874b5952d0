"""The orthonormal, periodic wavelet transform of an array with any number of axes."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pywt

from .checks import Array, Floats, InputError
from .kernels import wavelets as kernels
from .values import Value

Shape = tuple[int, ...]


@functools.cache
def orthogonal_filters(name: str) -> Floats:
    """PyWavelets' low-pass and high-pass filter of that name, orthogonal to rounding error."""
    if name not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(name).orthogonal:
        raise InputError(f"wavelet must name an orthogonal wavelet such as 'sym8', not {name!r}")
    low_pass = np.array(pywt.Wavelet(name).rec_lo)
    if name == "dmey":
        # The tabulated Meyer filter is off by 2e-3. Dividing its spectrum by the root of its power
        # over each pair of aliased frequencies restores orthogonality, in a longer filter.
        spectrum = np.fft.fft(np.pad(low_pass, 225))
        power = (abs(spectrum) ** 2 + abs(np.fft.fftshift(spectrum)) ** 2) / 2
        low_pass = np.fft.ifft(spectrum / np.sqrt(power)).real
    return np.array([low_pass, pywt.qmf(low_pass)])


class Band(NamedTuple):
    """The coefficients of one level, 0 for the finest, that are details along the same axes."""

    span: slice
    shape: Shape
    level: int
    details: tuple[bool, ...]


@dataclass(frozen=True)
class Pyramid(Value, kind="pyramid"):
    """The flat layout of the coefficients of a grid whose axes are each halved `depths` times.

    The smooth part comes first, and then the bands from coarse to fine, as in PyWavelets. With
    `delays`, each axis sits out so many levels first.
    """

    shape: Shape
    depths: Shape
    delays: Shape = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def _halved(self) -> Array:
        """Whether each level halves each axis."""
        starts = np.array(self.delays or 0)
        levels = np.arange(max(starts + self.depths))[:, None]
        return np.asarray((starts <= levels) & (levels < starts + self.depths))

    def _shape_after(self, levels: int) -> Shape:
        return tuple((self.shape >> self._halved[:levels].sum(axis=0)).tolist())

    @functools.cached_property
    def bands(self) -> list[Band]:
        depth = len(self._halved)
        kinds = [(depth - 1, (False,) * len(self.shape))]
        for level in reversed(range(depth)):
            choices = [(False, True)[: 1 + own] for own in self._halved[level]]
            kinds += [(level, details) for details in itertools.product(*choices)][1:]
        bands, start = [], 0
        for level, details in kinds:
            shape = self._shape_after(level + 1)
            bands.append(Band(slice(start, start + math.prod(shape)), shape, level, details))
            start += math.prod(shape)
        return bands

    @functools.cached_property
    def band_of(self) -> Array:
        """The index of each coefficient's band."""
        sizes = [math.prod(band.shape) for band in self.bands]
        return np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)

    @functools.cached_property
    def steps(self) -> tuple[Array, Array, Array]:
        """Each halving's count along its axis, that axis, and its (outer, length, inner)."""
        rows = []
        for level, halved in enumerate(self._halved):
            shape = list(self._shape_after(level))
            size = math.prod(shape)
            for axis in reversed(np.flatnonzero(halved)):
                inner = math.prod(shape[axis + 1 :])
                count, outer = self._halved[:level, axis].sum(), size // (shape[axis] * inner)
                rows.append((count, axis, outer, shape[axis], inner))
                shape[axis] //= 2
        table = np.array(rows, np.int64).reshape(-1, 5)
        return table[:, 0], table[:, 1], table[:, 2:].copy()

    def basis(self, wavelet: str, shifts: Sequence[Shape] = ()) -> "WaveletBasis":
        """One wavelet's basis, or several that are moved along each axis by these shifts."""
        levels, axes, _ = self.steps
        offsets = np.array(shifts or [(0,) * len(self.shape)], np.int64)
        phases = np.ascontiguousarray(offsets[:, axes] >> levels & 1)
        return WaveletBasis(self, orthogonal_filters(wavelet), phases)


class WaveletBasis(NamedTuple):
    """Both transforms work in place on C-ordered arrays, which take the shifts in turn."""

    pyramid: Pyramid
    filters: Floats
    phases: Array

    def analyse(self, values: Floats) -> Floats:
        """A row of coefficients for each array."""
        return self._transform(values, back=False)

    def synthesise(self, coefficients: Floats) -> Floats:
        """An array for each row."""
        return self._transform(coefficients, back=True).reshape(-1, *self.pyramid.shape)

    def _transform(self, values: Floats, back: bool) -> Floats:
        rows = values.reshape(-1, self.pyramid.size)
        filters, kind = self.filters.astype(rows.dtype), rows.dtype
        work = np.empty(rows.shape[1], kind), np.empty((2, kernels.TILE + filters.shape[1]), kind)
        kernels.transform(rows, self.pyramid.steps[2], self.phases, filters, back, *work)
        return rows

    @property
    def squared(self) -> "WaveletBasis":
        """With squared filters, `analyse` averages values under each wavelet, and `synthesise`
        shares out each coefficient's value. Both neglect the covariances within a level."""
        return self._replace(filters=self.filters**2)

    def variance_of_samples(self, variances: Floats) -> Floats:
        """The sum over coefficients of variance times wavelet squared, exactly, for one shift."""
        shape, axes = self.pyramid.shape, range(len(self.pyramid.shape))
        total: Array = np.zeros(1)
        for band in self.pyramid.bands:
            unit, spaced = np.zeros(self.pyramid.size), np.zeros(shape)
            unit[band.span.start] = 1
            strides = (slice(None, None, n // m) for n, m in zip(shape, band.shape, strict=True))
            spaced[tuple(strides)] = variances[band.span].reshape(band.shape)
            total = total + np.fft.rfftn(self.synthesise(unit)[0] ** 2) * np.fft.rfftn(spaced)
        return np.maximum(np.fft.irfftn(total, shape, axes), 0)
