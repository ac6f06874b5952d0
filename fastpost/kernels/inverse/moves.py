"""One-dimensional moves that the samplers of inverse problems share."""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import exp, log
from ..families import Density, log_density, pull
from ..jit import Floats, borrowing_kernel, inline
from ..quantiles import cauchy_quantile, t2_quantile

# Neither mode is ever proposed less often than this.
LEAST_WEIGHT = 0.1
# A likelihood flatter than this says nothing that floats can express.
LEAST_GAIN = 1e-140
NEWTON_STEPS = 30
# A bracket cut this often has closed on the current point.
MOST_CUTS = 200
# Where warm-up accepted this share of independent proposals, the dearer moves run only once
# in so many sweeps.
EASY_ACCEPTANCE, THOROUGH_PERIOD = 0.8, 32


class Coefficients(NamedTuple):
    """The prior on f. `df` belongs to the Student law that stands in for it in block moves."""

    family: Density
    scales: Floats
    gaussian: bool
    df: float


class Parameters(NamedTuple):
    """What T and the prior say of theta: N(centres, widths^2), times h(theta / scales).

    A flat or Gaussian prior is part of the first factor, and leaves `scales` empty.
    """

    centres: Floats
    widths: Floats
    family: Density
    scales: Floats


@inline
def log_parameter_density(parameters: Parameters, j: int, value: float) -> float:
    """The log density of theta_j given T, up to a constant."""
    height = -0.5 * ((value - parameters.centres[j]) / parameters.widths[j]) ** 2
    if parameters.scales.size:
        height += log_density(parameters.family, value / parameters.scales[j])
    return float(height)


@inline
def propose_parameter(parameters: Parameters, j: int, value: float, rng: Generator) -> float:
    """A step that is reversible for the law of theta_j given T, and nearly independent."""
    centre, width = parameters.centres[j], parameters.widths[j]
    if parameters.scales.size:
        scale = parameters.scales[j]
        return refresh(parameters.family, scale, centre / width, 1 / width, value, rng)
    return float(centre + width * rng.standard_normal())


@inline
def is_thorough(sweep: int, warmup: int, accepted: float) -> bool:
    """Whether a sweep needs more than its independent proposal, given warm-up's acceptances."""
    return sweep < warmup or accepted <= EASY_ACCEPTANCE * warmup or sweep % THOROUGH_PERIOD == 0


@inline
def open_bracket(rng: Generator) -> tuple[float, float]:
    """A slice sampler's interval round 0, in sds. Its length has a heavy tail, to reach far."""
    length = 3 / (1 - rng.random())
    low = -length * rng.random()
    return low, low + length


@inline
def cut_bracket(low: float, high: float, refused: float) -> tuple[float, float]:
    """The part of the interval on 0's side of a refused point."""
    return (refused, high) if refused < 0 else (low, refused)


@borrowing_kernel
def refresh(
    family: Density, scale: float, y: float, gain: float, value: float, rng: Generator
) -> float:
    """A reversible update for exp(-(y - gain f)^2 / 2) h(f / scale), which may have two modes.

    A random walk runs between two independent proposals. Those come from a mixture of a Cauchy
    spike at zero and a t2 bump at the outer mode.
    """
    if scale == 0.0:
        return 0.0
    sd = 1 / max(abs(gain), LEAST_GAIN)
    spike = min(scale, sd)
    centre, width = _outer_mode(family, scale, abs(y) * sd, sd)
    centre = math.copysign(centre, y * gain)
    weight = LEAST_WEIGHT
    if scale < sd:
        log_odds = log_target(family, scale, y, gain, centre) + 0.5 * y * y
        odds = exp(log_odds + log(width) - log(scale) + 0.5 * math.log(2 * math.pi))
        weight = min(max(1 / (1 + odds), LEAST_WEIGHT), 1 - LEAST_WEIGHT)
    height = log_target(family, scale, y, gain, value)
    for step in range(3):
        if step == 1:
            reach, normal = min(sd, spike + abs(value)) * 1.5, rng.standard_normal()
            trial = value + reach * normal
            stretch = reach / (min(sd, spike + abs(trial)) * 1.5)
            log_hastings = log(stretch) + 0.5 * normal * normal * (1 - stretch * stretch)
        else:
            p = rng.random()
            if rng.random() < weight:
                trial = spike * cauchy_quantile(p)
            else:
                trial = centre + width * t2_quantile(p)
            log_hastings = log(mixture(weight, spike, centre, width, value))
            log_hastings -= log(mixture(weight, spike, centre, width, trial))
        trial_height = log_target(family, scale, y, gain, trial)
        if trial_height + log_hastings - height > -rng.standard_exponential():
            value, height = trial, trial_height
    return value


@inline
def log_target(family: Density, scale: float, y: float, gain: float, value: float) -> float:
    return log_density(family, value / scale) - 0.5 * (y - gain * value) ** 2


@inline
def mixture(weight: float, spike: float, centre: float, width: float, value: float) -> float:
    spread = 1 + ((value - centre) / width) ** 2
    bump = (1 - weight) / (2 * width * spread * math.sqrt(spread))
    return weight / (math.pi * (spike + value * (value / spike))) + bump


@inline
def _outer_mode(family: Density, scale: float, x: float, sd: float) -> tuple[float, float]:
    """The place and width of the mode nearest x >= 0, where f + sd^2 pull(f / s) / s = x.

    Newton's method runs on the logs of both sides, which power laws make nearly linear.
    """
    place, width, nudge = x, sd, 1e-3
    for _ in range(NEWTON_STEPS):
        if not place > nudge * min(scale, sd):
            break
        drag = sd * (sd / scale) * pull(family, place / scale)
        if drag < 0.1 * sd and place == x:
            break
        farther = sd * (sd / scale) * pull(family, place * (1 + nudge) / scale)
        if not math.isfinite(farther):
            place = math.sqrt(place) * math.sqrt(scale)
            continue
        slope = 1 + (farther - drag) / (nudge * place)
        if slope < 0.25:  # The outer mode has flattened out.
            break
        width = sd / math.sqrt(slope)
        if abs(place + drag - x) < 0.2 * slope * width:
            break
        place *= exp((place + drag) / (place * slope) * log(x / (place + drag)))
    return place, width
