"""Local sums and means under a two-sided exponential window."""

import math

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage


def window_sums(values: Floats, reach: float, axes: int) -> Floats:
    """Sums weighted by exp(-distance / reach) along each of the last `axes` axes, 1 or 2."""
    for _ in range(axes):
        lines = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
        sums = np.empty(lines.shape)
        shrinkage.window_sums(lines, math.exp(-1 / reach), sums)
        values = sums.reshape(values.shape).swapaxes(-1, -axes)
    return np.ascontiguousarray(values)


def window_means(values: Floats, weights: Array, reach: float) -> Floats:
    """Weighted local means over all axes, and zero where no weight is within reach."""
    totals, masses = window_sums(np.stack([weights * values, weights]), reach, values.ndim)
    return np.asarray(totals / np.maximum(masses, np.finfo(float).tiny))
