"""Case B: theta is the singular values, so each frequency is a posterior of its own."""

import math
from typing import NamedTuple

from numpy.random import Generator

from .borrowing import borrowing_kernel
from .elementary import exp
from .inverse_diagonal import (
    SETTLING_SWEEPS,
    choose_to_follow,
    draw_coefficient,
    log_following,
    log_marginal,
    log_staying,
    squared,
)
from .inverse_moves import (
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
from .jit import Array, Floats, inline

INDEPENDENT, TURN, STRETCH, SLIDE_REAL, SLIDE_IMAGINARY = range(5)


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
    """The same problem with a real gain."""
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
    tally: Floats,
    first: int,
    warmup: int,
    rng: Generator,
    out: tuple[Floats, Floats, Floats],
    acceptance: Floats,
) -> None:
    """Fill rows of theta, f and f's conditional mean. y is in units of the noise.

    A row of `layout` holds a frequency's `Place` in f and then in theta.
    """
    for row in range(acceptance.size):
        sweep, accepted = first + row, 0
        for b in range(len(layout)):
            own = Place(layout[b, 0], layout[b, 1] > 0)
            place = Place(layout[b, 2], layout[b, 3] > 0)
            frequency = Frequency(_read(y, own), _read(prior.scales, own), noise, place)
            value, pair, took = _read(theta, place), _read(f, own), True
            if parameters.widths[place.at] > 0 and (prior.gaussian or sweep >= SETTLING_SWEEPS):
                if gibbs:
                    value = _draw_given_f(frequency, parameters, value, pair, rng)
                else:
                    thorough = is_thorough(sweep, warmup, tally[b])
                    value, pair, took = _move(
                        frequency, prior, parameters, value, pair, thorough, rng
                    )
            accepted += took
            tally[b] += took and sweep < warmup
            _write(theta, place, value)
            _write(f, own, pair)
            turned, gain = _unturn(frequency.y, value * (1 / noise))
            for k in range(own.at - own.paired, own.at + 1):
                datum = turned.real if k == own.at else turned.imag
                f[k], out[2][row, k] = draw_coefficient(
                    prior.family, prior.gaussian, prior.scales[k], datum, gain, f[k], rng
                )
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
    many decades: hence the turn and the stretch.
    """
    place = frequency.place
    follows = choose_to_follow(value * (1 / frequency.noise), f, frequency.scale, rng)
    product, took = value * f, False
    height, f = _weigh(frequency, prior, follows, product, f, value)
    for move in range(SLIDE_IMAGINARY + place.paired if thorough else 1):
        level = height - rng.standard_exponential()
        low, high = 0.0, 0.0
        if move != INDEPENDENT:
            level += _log_given_t(parameters, place, value)
            low, high = open_bracket(rng)
        for _ in range(MOST_CUTS if move >= STRETCH else 1):
            step = low + (high - low) * rng.random()
            trial = _propose(parameters, place, move, value, step, rng)
            trial_height, trial_f = _weigh(frequency, prior, follows, product, f, trial)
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
    if move == TURN:
        return value * (1j if rng.random() < 0.5 else -1j) if place.paired else -value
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
def _weigh(
    frequency: Frequency,
    prior: Coefficients,
    follows: bool,
    product: complex,
    f: complex,
    value: complex,
) -> tuple[float, complex]:
    """What y says of a value of theta, and where f then lies."""
    gain, scale = value * (1 / frequency.noise), frequency.scale
    if prior.gaussian:
        y, size = _unturn(frequency.y, gain)
        return log_marginal(y.real, size * scale.real) + log_marginal(y.imag, size * scale.imag), f
    if not follows:
        return log_staying(frequency.y, gain, f, scale), f
    f = product * value.conjugate() * (1 / squared(value))
    return log_following(prior.family, gain, f, scale), f
