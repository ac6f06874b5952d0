"""The orthonormal bases in which a function may be sparse: wavelets, and local cosines."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import cosines
from ...kernels.denoising.shrinkage import Neighbourhood, pool
from ...noise.model import FREQUENCIES
from ...parallel import slices
from ...values import Value
from ...wavelets import Pyramid, Shape, WaveletBasis, orthogonal_filters

# In a context, the weights beside 1 for a coefficient's own band. Siblings are an image's other
# directions. For a cosine, the frames before and after count as parents do.
SIBLINGS, PARENTS, CHILDREN = 0.15, 0.35, 0.6
# A neighbour's weight falls by this factor with each step.
DECAY = 0.33
# Binary 0101...: its multiples spread evenly modulo every power of two.
STRIDE = 0x5555
# For one, two and three axes: the most levels, and the least mirrored samples on both ends.
DEPTHS, MARGINS = (14, 6, 4), (512, 48, 12)
COSINE_SHIFTS = 4
# So many samples stay in cache.
CACHED = 2**15
# Cosines learn a prior for each of this many octaves, and one for all below.
OCTAVES = 2


@dataclass(frozen=True)
class Bases(Value, ABC):
    """One basis at several shifts, of data that are padded to `padded`.

    Arrays have a row for each shift, and the transforms work in place.
    """

    shape: Shape

    @property
    @abstractmethod
    def padded(self) -> Shape: ...

    @property
    def margins(self) -> list[tuple[int, int]]:
        spares = np.subtract(self.padded, self.shape).tolist()
        return [(spare // 2, spare - spare // 2) for spare in spares]

    def mirrored(self, values: Floats) -> Floats:
        return np.pad(values, self.margins, "symmetric")

    def cropped(self, padded: Floats) -> Floats:
        sides = zip(self.margins, self.shape, strict=True)
        index: Any = ..., *(slice(first, first + length) for (first, _), length in sides)
        return np.asarray(padded[index])

    @property
    @abstractmethod
    def neighbourhood(self) -> Neighbourhood:
        """Its band 0 is not shrunk."""

    @abstractmethod
    def analyse(self, values: Floats, shifts: range, *, squared: bool = False) -> Floats:
        """The coefficients or, if `squared`, the mean of the values under each function."""

    @abstractmethod
    def synthesise(self, coefficients: Floats, shifts: range, *, squared: bool = False) -> Floats:
        """The transpose of `analyse`."""

    @abstractmethod
    def powers(self, spectra: Floats) -> Floats:
        """Each coefficient's variance, under stationary noise with a spectrum along each axis."""


@dataclass(frozen=True)
class Wavelets(Bases, kind="shifted_wavelets"):
    name: str
    pyramid: Pyramid

    @classmethod
    def around(cls, shape: Shape, name: str) -> "Wavelets":
        return cls(shape, name, _pyramid_around(shape))

    @property
    def padded(self) -> Shape:
        return self.pyramid.shape

    @property
    def neighbourhood(self) -> Neighbourhood:
        return _wavelet_neighbourhood(self.pyramid)

    def basis(self, shifts: range) -> WaveletBasis:
        return _shifted(self.pyramid, self.name, shifts)

    def analyse(self, values: Floats, shifts: range, *, squared: bool = False) -> Floats:
        return (self.basis(shifts).squared if squared else self.basis(shifts)).analyse(values)

    def synthesise(self, coefficients: Floats, shifts: range, *, squared: bool = False) -> Floats:
        basis = self.basis(shifts).squared if squared else self.basis(shifts)
        return basis.synthesise(coefficients)

    def powers(self, spectra: Floats) -> Floats:
        return self.band_powers(spectra)[self.pyramid.band_of]

    def band_powers(self, spectra: Floats) -> Floats:
        powers, bands = np.ones(len(self.pyramid.bands)), self.pyramid.bands
        for axis, (spectrum, depth) in enumerate(zip(spectra, self.pyramid.depths, strict=True)):
            by_level = _responses(self.name)[:depth] @ spectrum
            levels = np.minimum([band.level for band in bands], len(by_level) - 1)
            powers *= by_level[levels, [int(band.details[axis]) for band in bands]]
        return powers


@functools.lru_cache(maxsize=4)
def _pyramid_around(shape: Shape) -> Pyramid:
    """That of the data, mirrored out to a shape that can be halved often enough."""
    deepest, margin = DEPTHS[len(shape) - 1], MARGINS[len(shape) - 1]
    least = [length + min(length, margin) for length in shape]
    depths = [max(min(length.bit_length() - 2, deepest), 1) for length in least]
    padded = (-(-length >> depth) << depth for length, depth in zip(least, depths, strict=True))
    return Pyramid(tuple(padded), tuple(depths))


@functools.lru_cache(maxsize=64)
def _shifted(pyramid: Pyramid, name: str, shifts: range) -> WaveletBasis:
    # The bits are so mixed that consecutive shifts take all the phases of the finest level in turn.
    offsets = [((k >> 2 ^ k >> 1 ^ k) & 1 | k << 1, k >> 1 ^ (k & 1) << 1, k) for k in shifts]
    return pyramid.basis(
        name, [tuple(STRIDE * k for k in own)[-len(pyramid.shape) :] for own in offsets]
    )


@functools.cache
def _responses(name: str) -> Floats:
    """For each level, smooth part and details, the share of its variance from each frequency.

    Coarser levels than the frequencies resolve are taken to be like the last.
    """
    filters, passed, responses = orthogonal_filters(name), np.ones(FREQUENCIES.size), []
    for level in range(FREQUENCIES.size.bit_length() - 1):
        waves = np.exp(2j * np.pi * np.outer(range(filters.shape[1]), FREQUENCIES * 2**level))
        responses.append(passed * abs(filters @ waves) ** 2)
        passed = responses[-1][0]
    return np.asarray(responses / np.sum(responses, axis=-1, keepdims=True))


@functools.lru_cache(maxsize=2)
def _wavelet_neighbourhood(pyramid: Pyramid) -> Neighbourhood:
    parents, windows = np.zeros(pyramid.size, np.uint32), []
    upward, downward = np.zeros((2, pyramid.size), np.float32)
    for band in pyramid.bands[1:]:
        start, stop = band.span.start, band.span.stop
        coarser = [other for other in pyramid.bands[1:] if other.level == band.level + 1]
        if coarser:
            parent = next((other for other in coarser if other.details == band.details), coarser[0])
            ratios = np.floor_divide(band.shape, parent.shape)
            places = (
                np.arange(length) // ratio for length, ratio in zip(band.shape, ratios, strict=True)
            )
            indices = np.ravel_multi_index(np.ix_(*places), parent.shape).ravel()
            parents[band.span] = parent.span.start + indices
            upward[band.span], downward[band.span] = PARENTS, CHILDREN / ratios.prod()
        for axis, length in enumerate(band.shape):
            windows.append((start, stop, length, math.prod(band.shape[axis + 1 :]), DECAY))
        level = [other.span for other in pyramid.bands[1:] if other.level == band.level]
        if len(level) > 1 and band.span == level[-1]:
            windows.append((level[0].start, stop, len(level), stop - start, SIBLINGS))
    return _with_masses(pyramid.band_of, parents, upward, downward, windows)


def _with_masses(
    bands: Array,
    parents: Array,
    upward: Array,
    downward: Array,
    windows: list[tuple[int, int, int, int, float]],
) -> Neighbourhood:
    blocks, decays = np.array([row[:4] for row in windows]), np.array([row[4] for row in windows])
    ones, masses, shares = np.ones((3, bands.size), np.float32)
    around = Neighbourhood(bands, parents, upward, downward, blocks, decays, shares)
    pool(ones, around, masses, shares)
    shares[:] = 1 / np.where(masses > 1, masses - 1, 1)
    return around


@dataclass(frozen=True)
class Cosines(Bases, kind="local_cosines"):
    """Malvar's local cosines: frames of one length, folded into each other, and then a DCT-IV.

    The window is derived from Kaiser's with this `beta`, which keeps leakage below -100 dB.
    """

    length: int
    beta: float = 12.0

    @property
    def padded(self) -> Shape:
        return ((self.shape[0] // self.length + 3) * self.length,)

    @property
    def neighbourhood(self) -> Neighbourhood:
        return _cosine_neighbourhood(self.padded[0], self.length)

    def analyse(self, values: Floats, shifts: range, *, squared: bool = False) -> Floats:
        for row, shift in zip(values, shifts, strict=True):
            _roll(row, shift * self._stride)
            cosines.fold(
                row, _window(self.length, self.beta) ** (1 + squared), 1.0, 1.0 if squared else -1.0
            )
        return self._transformed(values, squared)

    def synthesise(self, coefficients: Floats, shifts: range, *, squared: bool = False) -> Floats:
        for row, shift in zip(self._transformed(coefficients, squared), shifts, strict=True):
            cosines.fold(
                row, _window(self.length, self.beta) ** (1 + squared), 1.0 if squared else -1.0, 1.0
            )
            _roll(row, -shift * self._stride)
        return coefficients

    def powers(self, spectra: Floats) -> Floats:
        edges = np.linspace(0, FREQUENCIES.size, self.length + 1)
        totals = np.interp(edges, range(FREQUENCIES.size + 1), np.append(0, spectra[0].cumsum()))
        # The window spreads each frequency over the neighbouring cosines.
        means = np.pad(np.diff(totals) / np.diff(edges), 2, "symmetric")
        spread = np.convolve(means, np.array([1, 4, 6, 4, 1]) / 16, "valid")
        return np.tile(spread, self.padded[0] // self.length)

    @property
    def _stride(self) -> int:
        return self.length // COSINE_SHIFTS + 1

    def _transformed(self, rows: Floats, squared: bool) -> Floats:
        """The DCT-IV of each frame. SciPy's takes longer to import than a fit does."""
        frames = rows.reshape(-1, self.length)
        if squared:
            frames[:] = frames.mean(axis=1, keepdims=True)
            return rows
        turns = np.exp(-1j * np.pi * (np.arange(self.length // 2) + 1 / 8) / self.length)
        for piece in slices(len(frames), CACHED // self.length):
            pairs = np.empty((len(frames[piece]), turns.size), complex)
            cosines.twist(frames[piece], turns, pairs, False)
            cosines.twist(frames[piece], turns, np.fft.fft(pairs, norm="ortho", out=pairs), True)
        return rows


def _roll(row: Floats, by: int) -> None:
    if by:
        row[:] = np.concatenate([row[-by:], row[:-by]])


@functools.cache
def _window(length: int, beta: float) -> Floats:
    """The window after a frame's start, and its mirror image from before it."""
    totals = np.kaiser(length + 1, beta).cumsum()
    rising = np.sqrt(totals[:-1] / totals[-1])
    return np.array([rising[length // 2 :], rising[length // 2 - 1 :: -1]])


@functools.lru_cache(maxsize=8)
def _cosine_neighbourhood(size: int, length: int) -> Neighbourhood:
    octaves = np.frexp(np.arange(length) * 2**OCTAVES // length)[1]
    bands = np.tile(1 + octaves.astype(np.uint8), size // length)
    parents = np.roll(np.arange(size, dtype=np.uint32), length)
    weights = np.full(size, PARENTS, np.float32)
    return _with_masses(bands, parents, weights, weights, [(0, size, length, 1, DECAY)])
