"""The shape of one coefficient's posterior, exp(-(x - u)^2 / 2) h(u / s) / s with x >= 0.

It has a mode near zero, a mode near x, or both, and their widths may differ by any factor. So
each mode's basin gets a coordinate of its own, t, with u = mode + width sign(t) (e^|t| - 1):
linear at the mode and logarithmic away from it, which makes the density smooth and short-tailed.
"""

import math
from typing import NamedTuple

from ..elementary import exp
from ..families import Density, bend, log_density, pull, turning_point
from ..jit import Floats, inline, kernel

# The columns of a problem: x, s, the user's units of u near zero and near x (they differ only
# where s was raised to a floor), and the log of what that did to the mass near x.
DATUM, SCALE, INNER_UNIT, OUTER_UNIT, PENALTY = range(5)

# Beyond this many noise sds outside [0, x], the likelihood alone ends the posterior.
REACH = 10.0
# At a pole or cusp of the prior the width is so small that what lies within it hardly counts.
CUSP_WIDTH = 1e-8
# A basin this far below the other, in logs, changes nothing. The outer one can carry the variance
# with a mass as small as s^2.
INNER_NEGLIGIBLE, OUTER_NEGLIGIBLE = 80.0, 1400.0


class Frame(NamedTuple):
    """What the density near a mode depends on. `tilt` is its log's slope there, nearly zero."""

    mode: float
    width: float
    inverse_scale: float
    level: float
    slope: float
    tilt: float


class Basin(NamedTuple):
    """A mode and its slopes: `height` is the log density of t at 0, `low` and `high` bound t."""

    frame: Frame
    height: float
    low: float
    high: float
    unit: float


@inline
def offset_at(frame: Frame, t: float) -> float:
    """u - mode."""
    return math.copysign(frame.width * (exp(abs(t)) - 1), t)


@inline
def standardised(frame: Frame, offset: float) -> float:
    """u / s, at u = mode + offset."""
    return (frame.mode + offset) * frame.inverse_scale


@inline
def log_fall_given(family: Density, frame: Frame, offset: float, log_prior: float) -> float:
    """`log_fall`, given the prior's log density at the standardised point."""
    anchor, step = frame.mode * frame.inverse_scale, offset * frame.inverse_scale
    prior = bend(family, log_prior - frame.level, anchor, frame.slope, step)
    return prior + offset * (frame.tilt - offset / 2)


@inline
def log_fall(family: Density, frame: Frame, offset: float) -> float:
    """The log density of u at mode + offset, less that at the mode."""
    return log_fall_given(family, frame, offset, log_density(family, standardised(frame, offset)))


@inline
def is_cusp(family: Density, mode: float) -> bool:
    """Whether the density is infinitely steep at a mode."""
    return mode == 0 and math.isinf(pull(family, 0.0))


@inline
def _descent(family: Density, x: float, s: float, u: float) -> float:
    """Minus the slope of the log density."""
    return u - x + pull(family, u / s) / s


@inline
def _crossing(family: Density, x: float, s: float, low: float, high: float, sign: float) -> float:
    """A mode (sign 1) or a valley (sign -1), to a twentieth in the log density."""
    while True:
        floor = max(low, 1e-3 * min(s, 1.0))
        middle = math.sqrt(floor) * math.sqrt(high) if high > 4 * floor else (low + high) / 2
        descent = sign * _descent(family, x, s, middle)
        if abs(descent) * (high - low) < 0.05 or not low < middle < high:
            return middle
        low, high = (low, middle) if descent > 0 else (middle, high)


@inline
def _climb(family: Density, x: float, s: float, turn: float, u: float) -> float:
    """The nearest mode above `turn`. The pull falls there, so this iteration never overshoots."""
    while True:
        previous, u = u, max(x - pull(family, u / s) / s, turn)
        if not abs(u - previous) > 0.01 + 1e-15 * u:
            return u


@kernel
def _basin(
    family: Density, x: float, s: float, mode: float, low: float, high: float, unit: float
) -> Basin:
    z, turn = mode / s, turning_point(family)
    # A tangent helps only far from zero. In a narrow spike it would swamp the tails.
    slope = pull(family, z) if z > 1 else 0.0
    if z > turn:
        width = 2.0
    elif is_cusp(family, mode):
        width = CUSP_WIDTH * min(s, 1.0)
    else:
        curvature = (pull(family, 1.001 * z) - slope) / (0.001 * z) if z > 1 else 1.0
        width = 2 * min(1.0, s / math.sqrt(max(curvature, 1.0)))
    tilt = x - mode - slope / s
    if 1 / width < abs(tilt) < 1e-13 * x:  # The floats near the mode are coarser than its width.
        tilt = 0.0
    level = log_density(family, z)
    height = level - (x - mode) ** 2 / 2 + math.log(width) - math.log(s)
    ends = (
        -math.log1p((mode - low) / width),
        math.log1p((high - mode + REACH * (high == x)) / width),
    )
    return Basin(Frame(mode, width, 1 / s, level, slope, tilt), height, ends[0], ends[1], unit)


@kernel
def find_basins(family: Density, problem: Floats) -> tuple[int, tuple[Basin, Basin]]:
    """How many basins count, and those basins from the left. A single one is given twice."""
    x, s = problem[DATUM], problem[SCALE]
    turn = min(turning_point(family) * s, x)
    if turn == x or (turn > 0 and _descent(family, x, s, turn) >= 0):
        inner = _crossing(family, x, s, 0.0, turn, 1.0)
    else:
        inner = _climb(family, x, s, turn, turn)
    outer = _climb(family, x, s, turn, x)
    if outer - inner < 1 or outer == turn:
        only = _basin(family, x, s, inner, -REACH, x, problem[INNER_UNIT])
        return 1, (only, only)
    valley = _crossing(family, x, s, inner, outer, -1.0)
    near = _basin(family, x, s, inner, -REACH, valley, problem[INNER_UNIT])
    far = _basin(family, x, s, outer, valley, x, problem[OUTER_UNIT])
    far = Basin(far.frame, far.height + problem[PENALTY], far.low, far.high, far.unit)
    if near.height < far.height - INNER_NEGLIGIBLE:
        return 1, (far, far)
    if far.height < near.height - OUTER_NEGLIGIBLE:
        return 1, (near, near)
    return 2, (near, far)
