"""The orthonormal bases in which a function may be sparse: wavelets, and local cosines."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage, transforms
from ...kernels.denoising.lanes import LANES
from ...kernels.denoising.shrinkage import Neighbourhood
from ...noise.model import FREQUENCIES
from ...values import Value
from ...wavelets import Pyramid, Shape, orthogonal_filters

# In a context, the weights beside 1 for a coefficient's own band. Siblings are an image's other
# directions. For a cosine, the frames before and after count as parents do.
SIBLINGS, PARENTS, CHILDREN = 0.15, 0.35, 0.6
# A neighbour's weight falls by this factor with each step.
DECAY = 0.33
# For one, two and three axes: the most levels, and the least mirrored samples on both ends.
DEPTHS, MARGINS = (14, 6, 4), (256, 48, 12)


class Mixing(NamedTuple):
    """A shift's log weight at a point is `temper` times the sum of its log evidence, which counts
    exp(-distance / reach)."""

    reach: float
    temper: float


# For a signal, and for an image or a volume.
MIXINGS = Mixing(24.0, 0.6), Mixing(2.0, 0.3)


@dataclass(frozen=True)
class Bases(Value, ABC):
    """Eight shifts of a basis, for data that are padded to `padded`.

    Arrays have a row for each signal, and coefficients have a lane for each shift.
    """

    shape: Shape

    @property
    @abstractmethod
    def padded(self) -> Shape: ...

    @property
    def margins(self) -> list[tuple[int, int]]:
        spares = (padded - own for padded, own in zip(self.padded, self.shape, strict=True))
        return [(spare // 2, spare - spare // 2) for spare in spares]

    def mirrored(self, values: Floats) -> Floats:
        """Along the last axes."""
        for axis, (before, after) in enumerate(self.margins, -len(self.shape)):
            places = np.arange(-before, self.shape[axis] + after) % (2 * self.shape[axis])
            values = values.take(np.minimum(places, 2 * self.shape[axis] - 1 - places), axis)
        return values

    def cropped(self, padded: Floats) -> Floats:
        sides = zip(self.margins, self.shape, strict=True)
        index: Any = ..., *(slice(first, first + length) for (first, _), length in sides)
        return np.asarray(padded[index])

    @property
    @abstractmethod
    def key(self) -> tuple[object, ...]:
        """Bases with the same have the same bands, and can share a prior."""

    @property
    @abstractmethod
    def bands(self) -> Array:
        """Each coefficient's. Band 0 is not shrunk."""

    @property
    @abstractmethod
    def neighbourhood(self) -> Neighbourhood: ...

    @abstractmethod
    def analyse(self, values: Floats, out: Array, work: Floats, *, squared: bool = False) -> None:
        """Give `out` the coefficients or, if `squared`, the values' mean under each function."""

    @abstractmethod
    def mix(self, fields: Array, spare: Array, out: Floats) -> None:
        """From the coefficients' (mean, variance, log evidence) to the points', over all shifts."""

    @abstractmethod
    def powers(self, spectra: Floats) -> Floats:
        """Each coefficient's variance, under stationary noise with a spectrum along each axis."""


@dataclass(frozen=True)
class Wavelets(Bases, kind="shifted_wavelets"):
    """Each `turn` has other shifts."""

    name: str
    pyramid: Pyramid
    turn: int = 0

    @classmethod
    def around(cls, shape: Shape, name: str, turn: int = 0, spacing: Any = None) -> "Wavelets":
        """An axis of wider `spacing` is first halved when the others have caught up with it."""
        steps = np.ones(len(shape)) if spacing is None else spacing
        delays = tuple(round(math.log2(step / min(steps))) for step in steps)
        return cls(shape, name, _pyramid_around(shape, delays), turn)

    @property
    def padded(self) -> Shape:
        return self.pyramid.shape

    @property
    def key(self) -> tuple[object, ...]:
        return self.name, self.turn, self.pyramid.depths

    @property
    def bands(self) -> Array:
        return self.pyramid.band_of

    @property
    def neighbourhood(self) -> Neighbourhood:
        return _wavelet_neighbourhood(self.pyramid)

    def analyse(self, values: Floats, out: Array, work: Floats, *, squared: bool = False) -> None:
        plan = _plan(self.pyramid, self.name, self.turn, squared, back=False)
        transforms.analyse_wavelets(values.reshape(len(out), -1), *plan, work, out)

    def synthesise(self, coefficients: Array, spare: Array, *, squared: bool = False) -> None:
        plan = _plan(self.pyramid, self.name, self.turn, squared, back=True)
        transforms.synthesise_wavelets(coefficients, *plan, spare)

    def mix(self, fields: Array, spare: Array, out: Floats) -> None:
        (reach, temper), rows = MIXINGS[len(self.shape) > 1], fields[0].size // LANES
        for index, field in enumerate(fields):
            self.synthesise(field, spare, squared=index > 0)
        for axis, (length, delay) in enumerate(zip(self.padded, self.pyramid.delays, strict=True)):
            inner, decay = math.prod(self.padded[axis + 1 :]), math.exp(-(2**delay) / reach)
            shrinkage.window_sums(fields[2].reshape(rows, -1), 0, rows, length, inner, decay)
        mixed = spare.view(np.float64).ravel()[: 3 * self.pyramid.size].reshape(3, -1)
        for signal, own in enumerate(out):
            shrinkage.mix_lanes(fields, signal, temper, mixed)
            own[:] = self.cropped(mixed.reshape(3, *self.padded))

    def powers(self, spectra: Floats) -> Floats:
        return self.band_powers(spectra)[self.pyramid.band_of]

    def band_powers(self, spectra: Floats) -> Floats:
        powers, bands = np.ones(len(self.pyramid.bands)), self.pyramid.bands
        for axis, spectrum in enumerate(spectra):
            by_level = np.vstack([np.ones(2), _responses(self.name) @ spectrum])
            halvings = [(self.padded[axis] // band.shape[axis]).bit_length() - 1 for band in bands]
            rows = np.minimum(halvings, len(by_level) - 1)
            powers *= by_level[rows, [int(band.details[axis]) for band in bands]]
        return powers


@functools.lru_cache(maxsize=4)
def _pyramid_around(shape: Shape, delays: Shape) -> Pyramid:
    """That of the data, mirrored out to a shape that can be halved often enough."""
    deepest, margin = DEPTHS[len(shape) - 1], MARGINS[len(shape) - 1]
    least = [length + min(length, margin) for length in shape]
    depths = [
        min(n.bit_length() - 2, deepest - delay) for n, delay in zip(least, delays, strict=True)
    ]
    depths = [max(depth, 1) for depth in depths]
    padded = (-(-length >> depth) << depth for length, depth in zip(least, depths, strict=True))
    # No level may pass with nothing to halve.
    return Pyramid(
        tuple(padded), tuple(depths), tuple(min(own, depths[delays.index(0)]) for own in delays)
    )


def shifts_of(turn: int, axes: int) -> list[Shape]:
    """Their bits are so mixed that any eight take all the phases of the finest level in turn.

    The multiples of binary 0101... spread evenly modulo every power of two.
    """
    counts = range(LANES * turn, LANES * (turn + 1))
    offsets = [((k >> 2 ^ k >> 1 ^ k) & 1 | k << 1, k >> 1 ^ (k & 1) << 1, k) for k in counts]
    return [tuple(0x5555 * k for k in own)[-axes:] for own in offsets]


@functools.lru_cache(maxsize=64)
def _plan(
    pyramid: Pyramid, name: str, turn: int, squared: bool, back: bool
) -> tuple[Array, Array, int]:
    """A transform's steps, its taps by (step, pair, 2, 2, lane), and the place of the first pair.

    A lane's phase moves its filters by a sample, so they take one more pair than they fill.
    """
    basis = pyramid.basis(name, shifts_of(turn, len(pyramid.shape)))
    filters, steps = basis.filters ** (1 + squared), pyramid.steps[2]
    pairs = filters.shape[1] // 2 + 1
    first, odd = divmod(2 - pairs, 2)
    moved = np.array([np.pad(filters, ((0, 0), (k, 2 - k))) for k in (odd, odd + 1)])
    taps = moved.reshape(2, 2, pairs, 2)[basis.phases].transpose(1, 3, 2, 4, 0)
    steps = np.column_stack([steps, np.append(steps[1:].prod(axis=1), 0)])
    if back:
        return steps, taps[:, ::-1].swapaxes(2, 3).astype(np.float32, "C"), 1 - first - pairs
    return steps, taps.copy(), first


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
    return _with_shares(parents, upward, downward, windows)


def _with_shares(
    parents: Array, upward: Array, downward: Array, windows: list[tuple[int, int, int, int, float]]
) -> Neighbourhood:
    blocks, decays = np.array([row[:4] for row in windows]), np.array([row[4] for row in windows])
    around = Neighbourhood(parents, upward, downward, blocks, decays, np.empty_like(upward))
    ones, masses = np.ones((2, parents.size, LANES), np.float32)
    shrinkage.pool(ones, around, masses)
    around.shares[:] = 1 / np.where(masses[:, 0] > 1, masses[:, 0] - 1, 1)
    return around


@dataclass(frozen=True)
class Cosines(Bases, kind="local_cosines"):
    """Malvar's local cosines: frames of one length, folded into each other, and then a DCT-IV.

    The window is derived from Kaiser's with this `beta`, which keeps leakage below -100 dB.
    """

    length: int
    beta: float = 12.0

    @property
    def frames(self) -> int:
        """At every shift, two of their windows cover each of the data."""
        return -(-self.shape[0] // self.length) + 2

    @property
    def padded(self) -> Shape:
        return ((self.frames + 2) * self.length,)

    @property
    def key(self) -> tuple[object, ...]:
        return (self.length,)

    @property
    def bands(self) -> Array:
        """The top two octaves, and all below."""
        return np.tile(np.array([1, 2, 3, 3], np.uint8).repeat(self.length // 4), self.frames)

    @property
    def neighbourhood(self) -> Neighbourhood:
        return _cosine_neighbourhood(self.frames * self.length, self.length)

    def analyse(self, values: Floats, out: Array, work: Floats, *, squared: bool = False) -> None:
        transforms.analyse_cosines(values, *_cosine_plan(self.length, self.beta), squared, out)

    def synthesised(self, coefficients: Array, *, squared: bool = False) -> Floats:
        """Summed over the shifts."""
        out, plan = (
            np.zeros((len(coefficients), *self.padded)),
            _cosine_plan(self.length, self.beta),
        )
        transforms.synthesise_cosines(coefficients, *plan, squared, out)
        return self.cropped(out)

    def of_first_shift(self, coefficients: Floats, *, squared: bool = False) -> Floats:
        lanes = np.zeros((1, coefficients.size, LANES), np.float32)
        lanes[..., 0] = coefficients
        return np.asarray(self.synthesised(lanes, squared=squared)[0])

    def mix(self, fields: Array, spare: Array, out: Floats) -> None:
        for index in range(2):
            np.divide(self.synthesised(fields[index], squared=index > 0), LANES, out=out[:, index])

    def powers(self, spectra: Floats) -> Floats:
        edges = np.linspace(0, FREQUENCIES.size, self.length + 1)
        totals = np.interp(edges, range(FREQUENCIES.size + 1), np.append(0, spectra[0].cumsum()))
        # The window spreads each frequency over the neighbouring cosines.
        means = np.pad(np.diff(totals) / np.diff(edges), 2, "symmetric")
        return np.tile(np.convolve(means, np.array([1, 4, 6, 4, 1]) / 16, "valid"), self.frames)


@functools.cache
def _cosine_plan(length: int, beta: float) -> tuple[Floats, Floats, Array]:
    """The window, the turns and the order that the kernels take."""
    totals, half = np.kaiser(length + 1, beta).cumsum(), np.arange(length // 2)
    rising = np.sqrt(totals[:-1] / totals[-1])
    twists = np.exp(-1j * np.pi * (half + 1 / 8) / length) / half.size**0.25
    roots, bits = np.exp(-2j * np.pi * half / half.size), half.size.bit_length() - 1
    order = half.reshape([2] * bits).T.ravel()
    turns = np.array([twists.real, twists.imag, roots.real, roots.imag])
    return np.append(rising, rising[::-1]), turns, order


@functools.lru_cache(maxsize=8)
def _cosine_neighbourhood(size: int, length: int) -> Neighbourhood:
    parents = np.roll(np.arange(size, dtype=np.uint32), length)
    weights = np.full(size, PARENTS, np.float32)
    return _with_shares(parents, weights, weights, [(0, size, length, 1, DECAY)])
