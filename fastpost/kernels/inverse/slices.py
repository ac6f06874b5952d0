"""Slice sampling on the scale of Cauchy's distribution function, and how often to afford it.

That scale has unlimited reach, and needs few cuts if the law resembles the posterior.
Where no such law is known, one is drawn round the present point.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import log
from ..jit import inline
from ..quantiles import cauchy_quantile

# A bracket cut this often has closed on the current point.
MOST_CUTS = 200
# A law round the present point is this many sds wide, as that point may be on the slice's far side.
WIDENING = 2.0


class Bracket(NamedTuple):
    """Angles, from that whose tangent is the present `place`."""

    low: float
    high: float
    place: float
    known: bool


@inline
def open_bracket(rng: Generator, place: float) -> Bracket:
    known = not math.isnan(place)
    place = place if known else cauchy_quantile(rng.random())
    return Bracket(-math.atan2(1.0, -place), math.atan2(1.0, place), place, known)


@inline
def try_bracket(bracket: Bracket, rng: Generator) -> tuple[float, float, Bracket]:
    """A step, the log Jacobian to add to its height, and what is left if it is refused."""
    low, high, place, known = bracket
    angle = low + (high - low) * rng.random()
    step = (1 + place * place) / (1 / math.tan(angle) - place)
    log_jacobian = log((1 + (place + step) ** 2) / (1 + place * place)) if known else 0.0
    low, high = (angle, high) if angle < 0 else (low, angle)
    return step if known else WIDENING * step, log_jacobian, Bracket(low, high, place, known)


@inline
def doubt(accepted: float, sweeps: int, intolerable: float) -> float:
    """The share of sweeps that need dearer moves: all, once this share of cheap ones is refused."""
    return ((1 - accepted / (sweeps + 1)) / intolerable) ** 2
