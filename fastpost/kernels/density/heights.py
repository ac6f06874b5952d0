"""From the coefficients of a log density to its heights."""

import math

import numpy as np

from ..elementary import exp
from ..jit import Floats, kernel
from ..regression.atoms import Atoms, synthesise


@kernel
def fill_densities(
    atoms: Atoms, coefficients: Floats, factors: Floats, widths: Floats, least: float, out: Floats
) -> None:
    """Turn each row of coefficients into `factors` times exp(series), with unit integral.

    It is zero at points that would hold less than the share `least` of that integral.
    """
    every = np.arange(coefficients.shape[1])
    for row in range(coefficients.shape[0]):
        curve = out[row]
        curve.fill(0.0)
        synthesise(atoms, every, coefficients[row], curve)
        top, integral, kept = -math.inf, 0.0, 0.0
        for i in range(curve.size):
            top = max(top, curve[i])
        for i in range(curve.size):
            curve[i] = factors[i] * exp(curve[i] - top)
        for i in range(curve.size):
            integral += curve[i] * widths[i]
        for i in range(curve.size):
            curve[i] *= curve[i] * widths[i] >= least * integral
            kept += curve[i] * widths[i]
        for i in range(curve.size):
            curve[i] /= kept
