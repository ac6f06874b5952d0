"""Orthonormal wavelet bases of a mirrored signal or image, at several shifts at once.

A signal is an image of one row. A transform is a list of levels, finest first, each shaped
(band, shift, row, column). Band 0 is the level's smooth part and the others are its details.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...bases import orthogonal_filters
from ...checks import Array, Floats
from ...kernels.wavelets import merge, split

Levels = list[Floats]

# Binary 0101...: its multiples spread evenly modulo every power of two.
STRIDE = 0x5555
# The most levels, and the least mirrored samples on both ends together.
SIGNAL_DEPTH, SIGNAL_MARGIN = 14, 4096
IMAGE_DEPTH, IMAGE_MARGIN = 6, 48


def filter_pair(wavelet: str) -> Floats:
    """The low-pass and the high-pass filter."""
    filters = orthogonal_filters(wavelet)
    return np.array([filters.rec_lo, filters.rec_hi])


@dataclass(frozen=True)
class Padding:
    """Data of some shape, mirrored out to a shape that the transform can halve."""

    shape: tuple[int, ...]
    padded: tuple[int, ...]
    depths: tuple[int, ...]

    @classmethod
    def around(cls, shape: tuple[int, ...]) -> "Padding":
        """The padding for a signal or an image."""
        sides = (1, *shape)[-2:]
        planar = len(shape) == 2
        deepest, margin = (IMAGE_DEPTH, IMAGE_MARGIN) if planar else (SIGNAL_DEPTH, SIGNAL_MARGIN)
        padded, depths = list(sides), [0, 0]
        for axis in (0, 1) if planar else (1,):
            least = sides[axis] + min(sides[axis], margin)
            depths[axis] = max(min(least.bit_length() - 2, deepest), 1)
            padded[axis] = -(-least // 2 ** depths[axis]) * 2 ** depths[axis]
        return cls(shape, tuple(padded), tuple(depths))

    @property
    def planar(self) -> bool:
        """Whether both axes are transformed."""
        return len(self.shape) == 2

    @property
    def margins(self) -> list[tuple[int, int]]:
        """The mirrored samples before and after the data, along rows and columns."""
        spares = np.subtract(self.padded, (1, *self.shape)[-2:]).tolist()
        return [(spare // 2, spare - spare // 2) for spare in spares]

    def mirror(self, values: Floats) -> Floats:
        """The data with their mirror images around them."""
        return np.ascontiguousarray(np.pad(np.atleast_2d(values), self.margins, "symmetric"))

    def crop(self, padded: Floats) -> Floats:
        """The data's part of the last two axes."""
        (top, bottom), (left, right) = self.margins
        inside = padded[..., top : self.padded[0] - bottom, left : self.padded[1] - right]
        return inside.reshape(*padded.shape[:-2], *self.shape)


@dataclass(frozen=True)
class ShiftedBases:
    """One wavelet's bases at the given shifts.

    With `squared`, the filters are squared. `analyse` then takes the variances of independent
    samples to those of the coefficients, and `synthesise` spreads each coefficient's value over
    its wavelet's support. Both neglect the covariances between neighbours at each level.
    """

    padding: Padding
    wavelet: str
    shifts: Sequence[int]
    squared: bool = False

    @functools.cached_property
    def _filters(self) -> Floats:
        filters = filter_pair(self.wavelet)
        return filters * filters if self.squared else filters

    @functools.cached_property
    def _steps(self) -> list[list[tuple[int, Array]]]:
        """For each level, the axes that it halves, with each shift's phase along them."""
        shifts = np.array(self.shifts)
        # Across the rows of an image, each pair of bits is so mixed that any four consecutive
        # shifts take all four phases of the finest level.
        offsets = (shifts >> 1 ^ (shifts & 1) << 1) * STRIDE, shifts * STRIDE
        depths = self.padding.depths
        return [
            [(axis, offsets[axis] >> level & 1) for axis in (1, 0) if level < depths[axis]]
            for level in range(max(depths))
        ]

    def analyse(self, padded: Floats) -> Levels:
        """The transform of one padded array in each basis."""
        bands = padded[None, None]
        if len(self.shifts) > 1:
            bands = np.repeat(bands, len(self.shifts), axis=1)
        levels = []
        for steps in self._steps:
            bands = bands[:1]
            for axis, phases in steps:
                lines = _along(bands, axis)
                halves = np.empty((2, *lines.shape[:-1], lines.shape[-1] // 2))
                split(lines, self._filters, phases, halves[0], halves[1])
                bands = _along(halves.reshape(-1, *halves.shape[2:]), axis)
            levels.append(bands)
        return levels

    def synthesise(self, levels: Levels) -> Floats:
        """The padded arrays, one for each shift. This overwrites the finer smooth bands."""
        smooth: Floats = levels[-1][0]
        for bands, steps in zip(reversed(levels), reversed(self._steps), strict=True):
            bands[0] = smooth
            for axis, phases in reversed(steps):
                halves = _along(bands, axis)
                count = len(halves) // 2
                lines = np.empty((count, *halves.shape[1:-1], 2 * halves.shape[-1]))
                merge(halves[:count], halves[count:], self._filters, phases, lines)
                bands = _along(lines, axis)
            smooth = bands[0]
        return smooth

    def variance_of_samples(self, variances: Levels) -> Floats:
        """The sum over coefficients of variance times wavelet squared, exactly, for one shift."""
        total = np.zeros(self.padding.padded)
        # Along each axis: the scaling function so far, where it starts, and its stride.
        functions, starts, strides = [np.ones(1)] * 2, [0, 0], [1, 1]
        for bands, steps in zip(variances, self._steps, strict=True):
            choices = [[function] for function in functions]
            for axis, phases in steps:
                choices[axis] = [_refined(functions[axis], f, strides[axis]) for f in self._filters]
                starts[axis] += strides[axis] * (phases[0] - self._filters.shape[1] // 2 + 1)
                functions[axis], strides[axis] = choices[axis][0], 2 * strides[axis]
            for band, (down, along) in enumerate(itertools.product(*choices)):
                if band > 0 or bands is variances[-1]:
                    lines = _superposed(bands[band, 0], along, starts[1], strides[1])
                    total += _superposed(lines.T, down, starts[0], strides[0]).T
        return total


def _refined(function: Floats, taps: Floats, stride: int) -> Floats:
    """Copies of a function, `stride` apart and weighted by the taps."""
    result = np.zeros(function.size + (taps.size - 1) * stride)
    for index, tap in enumerate(taps):
        result[index * stride :][: function.size] += tap * function
    return result


def _superposed(weights: Floats, function: Floats, start: int, stride: int) -> Floats:
    """Along periodic rows, the sum over k of weights[k] function(t - start - k stride)^2."""
    if stride == 1:
        return weights
    count = weights.shape[1]
    places = np.arange(function.size) % (count * stride)
    pieces = np.bincount(places, function, min(-(-function.size // stride), count) * stride)
    pieces = pieces.reshape(-1, stride) ** 2
    earlier = np.arange(count)[:, None] - np.arange(len(pieces))
    return np.roll((weights[:, earlier] @ pieces).reshape(len(weights), -1), start, axis=1)


def _along(bands: Floats, axis: int) -> Floats:
    """Bring the rows' axis last, for the kernels, or take it back."""
    return bands if axis == 1 else np.ascontiguousarray(bands.swapaxes(-1, -2))
