"""Case B: theta is the singular values, so each frequency is a posterior of its own."""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import exp, log
from ..jit import Array, Floats, borrowing_kernel, inline
from .diagonal import (
    SETTLING_SWEEPS,
    choose_to_follow,
    draw_coefficient,
    log_following,
    log_marginal,
    log_staying,
    squared,
)
from .moves import (
    MOST_CUTS,
    Coefficients,
    Parameters,
    cut_bracket,
    is_thorough,
    log_parameter_density,
    open_bracket,
    propose_parameter,
    refresh,
)
from .together import TAKEN, is_careful, jump_together

# A frequency whose joint jumps were accepted less often than this gets every move in each sweep.
EASY_JUMPS = 0.6

INDEPENDENT, FLIP, STRETCH, SLIDE_REAL, SLIDE_IMAGINARY = range(5)


class Place(NamedTuple):
    """Where a frequency's real part lies in an array. Any imaginary part lies just before it."""

    at: int
    paired: bool


class Frequency(NamedTuple):
    """y = gain f + N(0, 1), with gain = theta / noise."""

    y: complex
    scale: complex
    noise: float
    place: Place  # of theta


@inline
def _read(array: Floats, place: Place) -> complex:
    return complex(array[place.at], array[place.at - 1] if place.paired else 0.0)


@inline
def _write(array: Floats, place: Place, value: complex) -> None:
    array[place.at] = value.real
    if place.paired:
        array[place.at - 1] = value.imag


@inline
def _unturn(y: complex, gain: complex) -> tuple[complex, float]:
    """The same target with a real gain."""
    size = abs(gain)
    return (y * gain.conjugate() * (1 / size) if size > 0 else y), size


@borrowing_kernel
def advance_spectral(
    y: Floats,
    noise: float,
    layout: Array,
    prior: Coefficients,
    parameters: Parameters,
    gibbs: bool,
    theta: Floats,
    f: Floats,
    accepted_in_warmup: Floats,
    work: Floats,
    first: int,
    warmup: int,
    rng: Generator,
    out: tuple[Floats, Floats, Floats],
    acceptance: Floats,
) -> None:
    """Fill rows of theta, f and f's conditional mean. y is in units of the noise.

    A row of `layout` holds a frequency's `Place` in f and then in theta. If `work` has room, each
    sweep starts with a jump of all frequencies together.
    """
    for row in range(acceptance.size):
        sweep, accepted = first + row, 0
        if work.size:
            jump_together(prior, parameters, y, noise, layout, theta, f, work, rng)
        careful = is_careful(sweep) or not work.size
        for b in range(len(layout)):
            jumped = work.size > 0 and work[TAKEN, layout[b, 0]] > 0
            if not careful and accepted_in_warmup[b] > EASY_JUMPS * min(sweep, warmup):
                accepted += jumped
                accepted_in_warmup[b] += jumped and sweep < warmup
                continue
            own = Place(layout[b, 0], layout[b, 1] > 0)
            place = Place(layout[b, 2], layout[b, 3] > 0)
            frequency = Frequency(_read(y, own), _read(prior.scales, own), noise, place)
            value, pair, took = _read(theta, place), _read(f, own), True
            if parameters.widths[place.at] > 0 and (prior.gaussian or sweep >= SETTLING_SWEEPS):
                # With one of a pair in its spike, only the paper's step lets theta's phase drift.
                if gibbs or (place.paired and not prior.gaussian):
                    value = _draw_given_f(frequency, parameters, value, pair, rng)
                if not gibbs:
                    thorough = work.size > 0 or is_thorough(sweep, warmup, accepted_in_warmup[b])
                    value, pair, took = _move(
                        frequency, prior, parameters, value, pair, thorough, rng
                    )
            took = jumped if work.size else took
            accepted += took
            accepted_in_warmup[b] += took and sweep < warmup
            _write(theta, place, value)
            _write(f, own, pair)
            turned, gain = _unturn(frequency.y, value * (1 / noise))
            for k in range(own.at - own.paired, own.at + 1):
                datum = turned.real if k == own.at else turned.imag
                f[k], out[2][row, k] = draw_coefficient(
                    prior.family, prior.gaussian, prior.scales[k], datum, gain, f[k], rng
                )
        for k in range(f.size):
            out[1][row, k] = f[k]
        for j in range(theta.size):
            out[0][row, j] = theta[j]
        acceptance[row] = accepted / len(layout)


@inline
def _draw_given_f(
    frequency: Frequency, parameters: Parameters, value: complex, f: complex, rng: Generator
) -> complex:
    """The paper's step: y is linear in theta, so its likelihood is Gaussian."""
    place = frequency.place
    precision = squared(f) / frequency.noise**2
    shift = frequency.y * f.conjugate() * (1 / frequency.noise)
    drawn = 0j
    for j in range(place.at - place.paired, place.at + 1):
        unit = 1 + 0j if j == place.at else 1j
        known = parameters.widths[j] ** -2
        gain = math.sqrt(known + precision)
        y = (known * parameters.centres[j] + (shift * unit.conjugate()).real) / gain
        if parameters.scales.size:
            old = (value * unit.conjugate()).real
            drawn += unit * refresh(parameters.family, parameters.scales[j], y, gain, old, rng)
        else:
            drawn += unit * ((y + rng.standard_normal()) / gain)
    return drawn


@inline
def _move(
    frequency: Frequency,
    prior: Coefficients,
    parameters: Parameters,
    value: complex,
    f: complex,
    thorough: bool,
    rng: Generator,
) -> tuple[complex, complex, bool]:
    """Move theta, with f integrated out or travelling along. Also says if the first move took.

    When T cannot tell theta from zero, its sign is a second mode and its size spreads over
    many decades: hence the flip and the stretch.
    """
    place = frequency.place
    follows = choose_to_follow(value * (1 / frequency.noise), f, frequency.scale, rng)
    if place.paired and follows and not prior.gaussian:
        value, f = _turn(frequency, prior, parameters, value, f, rng)
    height, took = _weigh(frequency, prior, follows, value, f), False
    for move in range(SLIDE_IMAGINARY + place.paired if thorough else 1):
        level = height - rng.standard_exponential()
        low, high = 0.0, 0.0
        if move != INDEPENDENT:
            level += _log_given_t(parameters, place, value)
            low, high = open_bracket(rng)
        for _ in range(MOST_CUTS if move >= STRETCH else 1):
            step = low + (high - low) * rng.random()
            trial = _propose(parameters, place, move, value, step, rng)
            trial_f = _carry(f, move, value, trial, step) if follows else f
            trial_height = _weigh(frequency, prior, follows, trial, trial_f)
            others = 0.0 if move == INDEPENDENT else _log_given_t(parameters, place, trial)
            log_jacobian = (1 + place.paired) * step if move == STRETCH else 0.0
            if trial_height + others + log_jacobian > level:
                value, f, height = trial, trial_f, trial_height
                took |= move == INDEPENDENT
                break
            low, high = cut_bracket(low, high, step)
    return value, f, took


@inline
def _propose(
    parameters: Parameters, place: Place, move: int, value: complex, step: float, rng: Generator
) -> complex:
    if move == FLIP:
        return -value
    if move == STRETCH:
        return value * exp(step)
    if move == SLIDE_REAL:
        return complex(value.real + step * parameters.widths[place.at], value.imag)
    if move == SLIDE_IMAGINARY:
        return complex(value.real, value.imag + step * parameters.widths[place.at - 1])
    real = propose_parameter(parameters, place.at, value.real, rng)
    if place.paired:
        return complex(real, propose_parameter(parameters, place.at - 1, value.imag, rng))
    return complex(real, 0.0)


@inline
def _log_given_t(parameters: Parameters, place: Place, value: complex) -> float:
    height = log_parameter_density(parameters, place.at, value.real)
    if place.paired:
        height += log_parameter_density(parameters, place.at - 1, value.imag)
    return height


@inline
def _carry(f: complex, move: int, value: complex, trial: complex, step: float) -> complex:
    """f * value / trial. A real factor is applied as such, or rounding would blur a spike."""
    if move in (FLIP, STRETCH):
        return -f if move == FLIP else f * exp(-step)
    return f * (value * trial.conjugate() * (1 / squared(trial)))


@inline
def _weigh(
    frequency: Frequency, prior: Coefficients, follows: bool, value: complex, f: complex
) -> float:
    """What y says of a value of theta."""
    gain, scale = value * (1 / frequency.noise), frequency.scale
    if prior.gaussian:
        y, size = _unturn(frequency.y, gain)
        return log_marginal(y.real, size * scale.real) + log_marginal(y.imag, size * scale.imag)
    if follows:
        return log_following(prior.family, gain, f, scale)
    return log_staying(frequency.y, gain, f, scale)


@inline
def _turn(
    frequency: Frequency,
    prior: Coefficients,
    parameters: Parameters,
    value: complex,
    f: complex,
    rng: Generator,
) -> tuple[complex, complex]:
    """Turn f one way and theta the other, between the phases at which f can have a mode.

    Those are a pure cosine, a pure sine, and the phase that lines theta up with T. Round each,
    the tangent of the proposed angle is Cauchy.
    """
    size, product, place = math.hypot(f.real, f.imag), value * f, frequency.place
    observed = _read(parameters.centres, place)
    aligned = product * observed.conjugate()
    axes = (1 + 0j, 1j, aligned * (1 / abs(aligned)) if abs(aligned) > 0 else 1 + 0j)
    widths = (
        min(frequency.scale.imag / size, 1.0),
        min(frequency.scale.real / size, 1.0),
        min(parameters.widths[place.at] / math.sqrt(abs(value) * abs(observed)), 1.0),
    )
    pick = int(6 * rng.random())
    offset = complex(1.0, widths[pick // 2] * math.tan(math.pi * (rng.random() - 0.5)))
    trial_f = axes[pick // 2] * offset * ((size if pick % 2 else -size) / abs(offset))
    trial = product * trial_f.conjugate() * (1 / squared(trial_f))
    log_ratio = 0.0
    for sign, theta, pair in ((1.0, trial, trial_f), (-1.0, value, f)):
        density = 0.0
        for mode in range(3):
            along = pair * axes[mode].conjugate() * (1 / size)
            density += 1 / (widths[mode] * along.real**2 + along.imag * (along.imag / widths[mode]))
        height = log_following(prior.family, theta * (1 / frequency.noise), pair, frequency.scale)
        log_ratio += sign * (height + _log_given_t(parameters, place, theta) - log(density))
    return (trial, trial_f) if log_ratio > -rng.standard_exponential() else (value, f)
