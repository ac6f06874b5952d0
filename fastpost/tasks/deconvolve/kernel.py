"""A measured kernel made ready for use: denoised, normalised, trimmed, and given an origin."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from ... import checks
from ...checks import Floats, InputError
from ...fit.curves import StudentCurves
from ...fit.fit import Fit
from ...models.deconvolution.errors import RootErrors
from ...models.deconvolution.maps import BlurMap, takes_differences, transfer_of
from ...models.denoising.model import DenoisedModel
from ...wavelets import Shape

# Tails that hold less than this share of a kernel's absolute sum are dropped.
NEGLIGIBLE_TAIL = 1e-9
# Values this close to the peak, relative to it, or within this many sds of it, tie with it.
TIE_SHARE, TIE_SDS = 1e-9, 2.0
# The examples of a noisy kernel's error.
ERROR_EXAMPLES = 100
# A kernel with a shorter side has too few values to be denoised, or to show a pedestal.
SHORTEST_DENOISED = 16
# Far from its peak, a pedestal keeps its level to within this share. A Lorentzian's halves.
FLAT = 0.2
# A pedestal with less than this share of the kernel's sum is left alone.
LEAST_PEDESTAL = 0.01


@dataclass(frozen=True)
class Kernel:
    """The best estimate of a kernel and, if it is noisy, examples of its error."""

    values: Floats
    errors: Floats | None = None

    @classmethod
    def measured(cls, values: Floats, sd: Floats | None) -> "Kernel":
        """Noise left in it would pass for sharp detail. `sd` is None for counts."""
        counts, sd = sd is None, np.sqrt(np.maximum(values, 1)) if sd is None else sd
        if not sd.any():
            return cls(values)
        if np.all(abs(values) <= sd) and abs(values.sum()) <= sd.mean() * sd.size**0.5:
            raise InputError("kernel is lost in its noise, kernel_sigma, so y says nothing about f")
        if min(values.shape) < SHORTEST_DENOISED or not sd.all():
            normals = np.random.default_rng(0).standard_normal((ERROR_EXAMPLES, *sd.shape))
            return cls(values, sd * normals)
        from ..denoise.task import denoise

        fit = denoise(values, noise="poisson") if counts else denoise(values, sigma=sd)
        return cls(fit.mean, fit.draws(ERROR_EXAMPLES) - fit.mean)

    def total(self) -> float | None:
        """The sum, unless it is too near zero to divide by."""
        return None if takes_differences(self.values.ravel()) else float(self.values.sum())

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

    def surrounds(self, index: Shape) -> bool:
        """Whether values above a tenth of the peak reach that far, both ways along every axis."""
        places = np.nonzero(abs(self.values) > abs(self.values).max() / 10)
        return all(own.min() <= at <= own.max() for own, at in zip(places, index, strict=True))

    def support(self, origin: Shape) -> tuple[slice, ...]:
        """All but its negligible tails, and the origin in any case."""
        spans = []
        for axis, at in enumerate(origin):
            masses = np.moveaxis(abs(self.values), axis, 0).reshape(self.values.shape[axis], -1)
            shares = masses.sum(axis=1).cumsum() / masses.sum()
            first, last = np.searchsorted(shares, [NEGLIGIBLE_TAIL, 1 - NEGLIGIBLE_TAIL])
            spans.append(slice(min(int(first), at), max(int(last), at) + 1))
        return tuple(spans)

    def rolled(self, shift: Any) -> "Kernel":
        axes = range(-self.values.ndim, 0)
        errors = None if self.errors is None else np.roll(self.errors, shift, axes)
        return Kernel(np.roll(self.values, shift, axes), errors)

    def as_fit(self, origin: int | Shape) -> Fit:
        """On an axis of lags."""
        size = float(abs(self.values).max())
        errors = RootErrors.like(
            0 * self.values[None] if self.errors is None else self.errors / size
        )
        sd = size * np.sqrt(errors.variance)
        model = DenoisedModel(self.values, sd, size, (errors,))
        lags = np.arange(float(self.values.shape[-1])) - np.ravel(origin)[-1]
        return Fit(
            x=lags, curves=StudentCurves(model=model), sigma=math.nan, labels=("lag", "kernel")
        )


def pedestal_of(values: Floats) -> Floats:
    """The level of the half that lies farthest from the peak, if that is flat, or else zero.

    Zeros at the ends are padding, or channels that were off, and have no pedestal.
    """
    live = tuple(slice(own.min(), own.max() + 1) for own in np.nonzero(values))
    pedestal, inner = np.zeros(values.shape), values[live]
    if min(inner.shape) < SHORTEST_DENOISED:
        return pedestal
    sides = zip(inner.shape, Kernel(inner).peak(), strict=True)
    distances = sum(np.ix_(*(((np.arange(n) - at) / n) ** 2 for n, at in sides)))
    far = inner.flat[np.argsort(distances, None, kind="stable")[inner.size // 2 :]]
    level, error = far.mean(), np.diff(far).std() / math.sqrt(2 * far.size)
    nearer, farther = (half.mean() for half in np.array_split(far, 2))
    # The difference of the halves has twice the error of the level.
    flat = abs(nearer - farther) < max(FLAT * abs(level), 6 * error) and abs(level) > 5 * error
    if flat and LEAST_PEDESTAL * abs(inner).mean() < abs(level) < abs(inner).max() / 2:
        pedestal[live] = level
    return pedestal


def effects_of(errors: Floats, blur: BlurMap, f: Floats) -> Floats:
    """The change in f that each error e of the kernel k would make: f * e / k, to first order.

    The division is Wiener's, so it fades at the frequencies where k is lost in its error.
    """
    transfers = np.array([transfer_of(error, blur.origin, blur.domain) for error in errors])
    power = abs(blur.transfer) ** 2 + np.mean(abs(transfers) ** 2, axis=0)
    ratio = fft.rfftn(f) * blur.transfer.conj() / np.where(power > 0, power, 1)
    return np.asarray(fft.irfftn(transfers * ratio, blur.domain)[:, *blur.shown])


def narrowed(values: Floats, origin: Shape, share: float) -> Floats:
    """Drawn in towards its origin, with the same sum."""
    from scipy.ndimage import affine_transform

    offset = np.multiply(origin, 1 - 1 / share)
    drawn = affine_transform(values, np.eye(values.ndim) / share, offset, mode="grid-constant")
    return np.asarray(drawn * values.sum() / drawn.sum())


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
        kind = "an index" if len(shape) == 1 else "an index for each axis"
        raise InputError(f"origin must be 'peak', 'centre' or {kind}, not {origin!r}")
    if not ((index >= 0) & (index < shape)).all():
        raise InputError(f"origin must lie within the kernel's shape {shape}, not at {origin!r}")
    return tuple(map(int, index))


def checked_kernel(kernel: Any, window: Shape) -> Floats:
    values = checks.real_array("kernel", kernel)
    if values.ndim != len(window):
        raise InputError(
            f"kernel must have as many axes as y, but their shapes are {values.shape} and {window}"
        )
    if not values.any():
        raise InputError("kernel is zero everywhere, so y says nothing about f")
    return values
