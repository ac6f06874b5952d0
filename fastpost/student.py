"""Student's law with six degrees of freedom and variance 1, whose integrals are all elementary."""

import numpy as np

from .checks import Floats

DF = 6
# The mass within t of zero, as a polynomial in t / sqrt(4 + t^2).
_CENTRAL = np.polynomial.Polynomial([0, 15, 0, -10, 0, 3]) / 8


def scale(rng: np.random.Generator) -> float:
    """A draw of the factor that turns standard normals into this law."""
    return float(np.sqrt((DF - 2) / rng.chisquare(DF)))


def reach(level: float) -> float:
    """The half-width of the central interval with this mass."""
    low, high = 0.0, 1.0
    for _ in range(np.finfo(float).nmant):
        middle = (low + high) / 2
        low, high = (middle, high) if _CENTRAL(middle) < level else (low, middle)
    return float(2 * low / np.sqrt(1 - low**2))


def moments_above_zero(centre: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of max(centre + t, 0)."""
    radius = np.hypot(2, centre)
    below, first = (1 - _CENTRAL(centre / radius)) / 2, 12 / radius**5
    lift = first - centre * below
    # The mean square of what is cut off.
    cut = below * (1 + centre**2) - 0.75 * centre * first
    return np.maximum(centre + lift, 0), np.maximum(1 - cut - 2 * centre * lift - lift**2, 0)
