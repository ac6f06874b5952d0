"""A fit that is too large for memory: its mean, sd and bands are Dask arrays."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..checks import InputError
from ..sampling.run import Run
from .curves import Curves
from .fit import Fit


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise InputError(
        "a lazy fit has only a mean, an sd and pointwise bands: for draws, peaks or a plot, "
        "denoise a part of the data as a NumPy array"
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LazyCurves(Curves):
    mean: Any
    sd: Any

    draws = batches = _refuse

    def moments(self, run: Run | None) -> tuple[Any, Any]:
        return self.mean, self.sd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LazyFit(Fit):
    plot = _knots = _refuse

    def __repr__(self) -> str:
        points = " x ".join(f"{length:,}" for length in self.mean.shape)
        noise = f", noise {self.sigma:.3g}" if np.ndim(self.sigma) == 0 else ""
        return "\n  ".join([f"Fit({points} points, not yet computed{noise})", *self.notes])
