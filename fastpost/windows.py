"""Local sums and means under the window exp(-distance / reach)."""

import math

import numpy as np

from .checks import Array, Floats
from .kernels import windows


def window_sums(
    values: Array, reach: float, axes: range | None = None, *, copy: bool = True
) -> Floats:
    """Along the given axes, or all of them. Without a `copy`, the values keep their precision."""
    sums = np.array(values, np.float64, order="C") if copy else values
    decay = sums.dtype.type(math.exp(-1 / reach))
    for axis in range(sums.ndim) if axes is None else axes:
        length, inner = sums.shape[axis], math.prod(sums.shape[axis:][1:])
        spare = np.empty(length * inner, sums.dtype)
        windows.window_sums(sums.ravel(), length, inner, decay, spare)
    return sums


def window_means(values: Array, weights: Array, reach: float) -> Floats:
    """Weighted means. Where no weight is within reach, they tend to the overall one."""
    masses, totals = window_sums(weights, reach), window_sums(weights * values, reach)
    least = np.finfo(float).eps * masses.max()
    return np.asarray((totals + least * totals.sum() / masses.sum()) / (masses + least))
