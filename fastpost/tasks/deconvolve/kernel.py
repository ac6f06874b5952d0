"""A measured kernel made ready for use: denoised, normalised, trimmed, and given an origin."""

from dataclasses import dataclass

import numpy as np

from ...checks import Floats, InputError
from ...models.deconvolution.maps import BlurMap
from ...models.deconvolution.pyramid import Shape, WaveletGrid, depth_for, with_margin

# A kernel whose sum is a smaller share of its absolute sum takes differences, and is left as it is.
LEAST_SUM = 0.05
# Tails that hold less than this share of a kernel's absolute sum are dropped.
NEGLIGIBLE_TAIL = 1e-9
# Values this close to the peak, relative to it, or within this many sds of it, tie with it.
TIE_SHARE, TIE_SDS = 1e-9, 2.0


@dataclass(frozen=True)
class Kernel:
    """The best estimate of a kernel and, if it is noisy, examples of its error."""

    values: Floats
    errors: Floats | None = None

    def total(self) -> float | None:
        """The sum, unless it is too near zero to divide by."""
        total = float(self.values.sum())
        return total if abs(total) >= LEAST_SUM * abs(self.values).sum() else None

    def normalised(self, total: float) -> "Kernel":
        """Divided by its sum, as the true kernel would be by its own."""
        values = self.values / total
        if self.errors is None:
            return Kernel(values)
        sums = self.errors.sum(axis=tuple(range(1, self.errors.ndim)), keepdims=True)
        return Kernel(values, (self.errors - sums * values) / total)

    def peak(self) -> Shape:
        """The index of the largest value, or the middle of those that tie for it."""
        sizes = abs(self.values)
        top = np.unravel_index(sizes.argmax(), sizes.shape)
        sd = 0.0 if self.errors is None else self.errors.std(axis=0)[top]
        ties = np.nonzero(sizes >= sizes[top] * (1 - TIE_SHARE) - TIE_SDS * sd)
        return tuple(int(np.median(indices)) for indices in ties)

    def trimmed(self, origin: Shape) -> tuple["Kernel", Shape]:
        """Without its negligible tails, and the origin's new index."""
        spans = []
        for axis, at in enumerate(origin):
            masses = np.moveaxis(abs(self.values), axis, 0).reshape(self.values.shape[axis], -1)
            shares = masses.sum(axis=1).cumsum() / masses.sum()
            first, last = np.searchsorted(shares, [NEGLIGIBLE_TAIL, 1 - NEGLIGIBLE_TAIL])
            spans.append(slice(min(int(first), at), max(int(last), at) + 1))
        errors = None if self.errors is None else self.errors[(slice(None), *spans)].copy()
        moved = tuple(at - span.start for at, span in zip(origin, spans, strict=True))
        return Kernel(self.values[tuple(spans)].copy(), errors), moved


def unwrapping_shift(values: Floats, window: Shape, periodic: bool) -> Shape:
    """The roll that brings together a kernel laid out for an FFT, with its peak at the ends."""
    if values.shape != window:
        return (0,) * values.ndim
    sizes = abs(values)
    top = tuple(map(int, np.unravel_index(sizes.argmax(), sizes.shape)))
    shift = []
    for axis, length in enumerate(window):
        line = np.moveaxis(sizes, axis, -1)[top[:axis] + top[axis + 1 :]]
        joined = min(line[0], line[-1]) > max(2 * line[length // 2], line.max() / 100)
        shift.append(length // 2 - top[axis] if periodic or joined else 0)
    return tuple(shift)


def checked_origin(origin: object, shape: Shape) -> Shape:
    """The index that the user gave, or the centre."""
    if isinstance(origin, str) and origin in ("centre", "center"):
        return tuple((length - 1) // 2 for length in shape)
    index = np.atleast_1d(np.asarray(origin))
    if index.dtype.kind not in "iu" or index.shape != (len(shape),):
        kind = "an index" if len(shape) == 1 else "a pair of indices"
        raise InputError(f"origin must be 'peak', 'centre' or {kind}, not {origin!r}")
    if not ((index >= 0) & (index < shape)).all():
        raise InputError(f"origin must lie within the kernel's shape {shape}, not at {origin!r}")
    return tuple(map(int, index))


def blur_on_grid(
    kernel: Floats, origin: Shape, window: Shape, periodic: bool
) -> tuple[BlurMap, WaveletGrid]:
    """The convolution and its wavelets' grid. Open ends add the unseen values that blur in."""
    if periodic:
        return BlurMap(window, kernel, origin, window), WaveletGrid.covering(window)
    from scipy.fft import next_fast_len

    needed = with_margin(np.add(window, kernel.shape) - 1, window)
    depth = depth_for(window)
    domain = tuple(next_fast_len(-(-length >> depth), real=True) << depth for length in needed)
    return BlurMap(domain, kernel, origin, window), WaveletGrid(domain, depth)
