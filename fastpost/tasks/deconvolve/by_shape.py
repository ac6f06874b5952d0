"""Kernels that are functions of parameters: by name, or the user's own."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError
from ...models.deconvolution.maps import BlurMap
from ...wavelets import Shape
from .inputs import called
from .kernel import ERROR_EXAMPLES, Kernel, checked_kernel, checked_origin
from .noise import Measured
from .parameters import REACH
from .recovery import LinearTask, Recovered, check_size

# Each is a function of the lags over the widths, and a reach in widths. The first three leave out
# less than a hundred-millionth, and a Lorentzian's tails beyond hold half a percent.
NAMED: dict[str, tuple[Callable[[list[Floats]], Floats], float]] = {
    "gaussian": (lambda u: np.exp(-sum(a * a for a in u) / 2), 6.0),
    "exponential": (lambda u: np.exp(-np.sqrt(sum(a * a for a in u))), 19.0),
    "box": (lambda u: np.ones(()), 0.5),
    "lorentzian": (lambda u: (1 + sum(a * a for a in u)) ** (-(len(u) + 1) / 2), 128.0),
}


def named_kernel(name: str, widths: Floats, widest: Floats, window: Shape) -> Floats | None:
    """On a grid that holds the `widest`, but reaches no further than the data do."""
    if widths.min() <= 0:
        return None
    profile, reach = NAMED[name]
    widths, widest = (np.broadcast_to(own, len(window)) for own in (widths, widest))
    halves = [min(math.ceil(reach * w), n - 1) for w, n in zip(widest, window, strict=True)]
    lags = np.ix_(*(np.arange(-half, half + 1.0) for half in halves))
    if name == "box":  # The share of each sample that it covers.
        return np.asarray(
            math.prod(
                np.clip(w / 2 + 0.5 - abs(u), 0, 1) for u, w in zip(lags, widths, strict=True)
            )
        )
    return profile([u / w for u, w in zip(lags, widths, strict=True)])


@dataclass(frozen=True, eq=False, repr=False)
class DeconvolveByShape(LinearTask, kind="deconvolve_by_shape"):
    """`origin` is as the user gave it, or None for the peak at the measured theta."""

    kernel: str | Callable[[Any], Any]
    theta: Floats
    theta_sd: Floats
    origin: Any
    periodic: bool
    normalise: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.kernel, str):
            checks.require("theta", self.theta, self.theta > 0, "be a width, which is positive")
            if self.theta.size not in (1, len(self.shape)):
                raise InputError(f"theta must be one width or one for each axis, not {self.theta}")
        check_size(math.prod(self._blur.domain))

    def _values_at(self, theta: Floats) -> Floats | None:
        if isinstance(self.kernel, str):
            widest = self.theta + (REACH + 1) * self.theta_sd
            values = named_kernel(self.kernel, theta, widest, self.shape)
            return None if values is None else values / values.sum()
        with np.errstate(all="ignore"):
            values = checks.floats("kernel", called(self.kernel, theta, self.theta), infinite=True)
        if not (np.isfinite(values).all() and values.any()):
            return None
        return values / ((self.normalise and Kernel(values).total()) or 1)

    @functools.cached_property
    def _blur(self) -> BlurMap:
        if (values := self._values_at(np.atleast_1d(self.theta))) is None:
            raise InputError(f"kernel({self.theta}) must be finite, and not zero everywhere")
        values = checked_kernel(values, self.shape)
        origin = "centre" if self.origin is None and isinstance(self.kernel, str) else self.origin
        index = Kernel(values).peak() if origin is None else checked_origin(origin, values.shape)
        return BlurMap.of(values, index, self.shape, self.periodic)

    def _blur_at(self, theta: Floats) -> BlurMap | None:
        if (values := self._values_at(theta)) is None:
            return None
        if values.shape != self._blur.kernel.shape:
            raise InputError(
                f"kernel must give one shape for every theta, but gave {self._blur.kernel.shape} "
                f"and, at {theta}, {values.shape}"
            )
        return replace(self._blur, kernel=values)

    def recovered(self, data: Measured, threads: int | None) -> Recovered:
        result = self.with_theta(self._blur_at, (self.theta, self.theta_sd), data, None, threads)
        assert result.theta is not None
        drawn = (self._values_at(np.atleast_1d(own)) for own in result.theta[:ERROR_EXAMPLES])
        kernels = np.array([values for values in drawn if values is not None])
        index = self._blur.origin
        origin = index[0] if len(index) == 1 else index
        kernel = Kernel(kernels.mean(axis=0), kernels - kernels.mean(axis=0)).as_fit(origin)
        return result._replace(details={"origin": origin, "normalisation": 1.0}, kernel=kernel)
