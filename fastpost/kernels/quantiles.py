"""Quantiles of the laws that proposals come from, in forms that vectorise."""

import math

import numpy as np

from .elementary import polynomial
from .jit import inline

# tan(pi u / 2) is u / (1 - u^2) times this polynomial in u^2, to twelve digits.
TANGENT = tuple(
    np.polynomial.Chebyshev.interpolate(
        lambda square: np.tan(np.pi / 2 * square**0.5) * (1 - square) / square**0.5, 8, (0, 1)
    )
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .tolist()
)


@inline
def cauchy_quantile(level: float) -> float:
    u = 2 * level - 1
    return u * polynomial(TANGENT, u * u) / (1 - u * u)


@inline
def t2_quantile(level: float) -> float:
    """Of Student's t with two degrees of freedom."""
    return (2 * level - 1) / math.sqrt(2 * level * (1 - level))
