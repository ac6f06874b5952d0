"""From the sampler's function to the user's."""

import functools
from dataclasses import dataclass

import numpy as np

from ...checks import Array, Floats
from ...values import Value
from .maps import BlurMap, filtered, transfer_of
from .pyramid import Shape, corner


@dataclass(frozen=True, eq=False, repr=False)
class KernelError(Value, kind="kernel_error"):
    """The effect of a kernel's error, of which `errors` holds equally likely examples.

    If the true kernel is k + e, then f * (k + e) = g * k for g = f + f * e / k. The sampler
    finds g, and f = g - g * e / k to first order. The division is Wiener's, so it fades at the
    frequencies where k is lost in its error. Unlike alternating draws of f and the kernel, this
    does not slow down when the data are far more precise than the kernel.
    """

    blur: BlurMap
    errors: Floats

    @functools.cached_property
    def _inverse(self) -> Array:
        power = sum(abs(self._transfer(error)) ** 2 for error in self.errors) / len(self.errors)
        total = abs(self.blur.transfer) ** 2 + power
        return np.asarray(self.blur.transfer.conj() / np.where(total > 0, total, 1))

    def disturb(self, values: Floats, rng: np.random.Generator) -> Floats:
        error = self._transfer(self.errors[rng.integers(len(self.errors))])
        change = filtered(values, error * self._inverse, values.shape)
        return values + change if rng.random() < 0.5 else values - change

    def _transfer(self, error: Floats) -> Array:
        return transfer_of(error, self.blur.origin, self.blur.domain)


@dataclass(frozen=True, eq=False, repr=False)
class Readout(Value, kind="readout"):
    """f = offset + unit * values, within `window`, with the kernel's error and no negative dips."""

    window: Shape
    offset: float = 0.0
    unit: float = 1.0
    nonnegative: bool = False
    kernel_error: KernelError | None = None

    def in_units(self, values: Floats) -> Floats:
        return self.offset + self.unit * values

    def present(self, function: Floats, rng: np.random.Generator) -> Floats:
        shown = function if self.kernel_error is None else self.kernel_error.disturb(function, rng)
        return (np.maximum(shown, 0) if self.nonnegative else shown)[corner(self.window)]
