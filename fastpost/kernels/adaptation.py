"""Robbins and Monro's adaptation of a step's length during warm-up, for every sampler."""

import math
from typing import NamedTuple

from .jit import inline


class Adaptation(NamedTuple):
    """A log step moves by rate / sqrt(sweep + delay) times (acceptance - target)."""

    target: float
    rate: float = 1.0
    delay: float = 1.0


# The best acceptance rate of a random walk in one dimension.
WALK_ACCEPTANCE = 0.44


@inline
def adaptation_gain(rule: Adaptation, sweep: int, warmup: int) -> float:
    """It falls through the warm-up, and is zero after it."""
    return rule.rate / math.sqrt(sweep + rule.delay) if sweep < warmup else 0.0


@inline
def step_factor(rule: Adaptation, sweep: int, warmup: int, acceptance: float) -> float:
    """What to multiply a step by, after a move that had this acceptance."""
    return math.exp(adaptation_gain(rule, sweep, warmup) * (acceptance - rule.target))
