"""Case A: a few parameters set the singular values, or a whole matrix.

While theta moves, f is tied to an *anchor*, so that each theta has its own f. Under singular
values that is the product gain * f or f itself (see `inverse_diagonal`); under a matrix it is
the white noise behind f's draw from the surrogate Gaussian (see `lines`).
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..adaptation import WALK_ACCEPTANCE, Adaptation, step_factor
from ..givens import dot
from ..jit import Floats, borrowing_kernel, inline
from .batched import LANES, independence_steps
from .diagonal import (
    SETTLING_SWEEPS,
    choose_to_follow,
    draw_coefficient,
    log_marginal,
)
from .lines import (
    Linear,
    Surrogate,
    colour,
    conditional_mean,
    draw_from_surrogate,
    draw_roots,
    factorise,
    log_residue,
)
from .matrix import move_coefficients
from .moves import (
    MOST_CUTS,
    Coefficients,
    Parameters,
    cut_bracket,
    is_thorough,
    log_parameter_density,
    open_bracket,
    propose_parameter,
)
from .spectra import Spectrum, evaluate
from .together import Anchor, refresh_together, weigh_together

WALK = Adaptation(WALK_ACCEPTANCE)
# A dense operator's data and surrogate; None for singular values.
Dense = tuple[Linear, Surrogate] | None


class Target(NamedTuple):
    y: Floats  # in units of the noise
    noise: float
    spectrum: Spectrum
    prior: Coefficients
    parameters: Parameters
    gibbs: bool


class Point(NamedTuple):
    """A theta, the flattened operator there, and an f."""

    theta: Floats
    values: Floats
    f: Floats


class WarmupMemory(NamedTuple):
    history: Floats  # warm-up's latest thetas, whose differences show the posterior's ridges
    steps: Floats  # of the paper's random walk
    accepted_in_warmup: Floats


@borrowing_kernel
def advance_parametric(
    target: Target,
    dense: Dense,
    point: Point,
    trial: Point,
    anchor: Anchor,
    memory: WarmupMemory,
    lanes: Floats,
    work: Floats,
    first: int,
    warmup: int,
    rng: Generator,
    out: tuple[Floats, Floats, Floats],
    acceptance: Floats,
) -> None:
    """Fill rows of theta, f and f's conditional mean. Steps are batched if `lanes` has room."""
    prior, theta, f, height = target.prior, point.theta, point.f, math.nan
    done = 0
    for row in range(acceptance.size):
        sweep, took = first + row, 1.0
        if row < done:
            continue
        if (
            dense is None
            and lanes.size
            and not is_thorough(sweep, warmup, memory.accepted_in_warmup[0])
        ):
            if math.isnan(height):
                height = _drop_anchor(target, dense, point, anchor, rng)
            done = min(row + LANES - sweep % LANES, acceptance.size)
            height = independence_steps(
                target.y, target.noise, target.spectrum, prior.scales, target.parameters,
                theta, point.values, height, lanes, rng, (row, done), out, acceptance,
            )  # fmt: skip
            continue
        if dense is not None:
            draw_roots(prior, f, dense[1].roots, rng)
        if target.parameters.widths[0] > 0 and (prior.gaussian or sweep >= SETTLING_SWEEPS):
            if target.gibbs:
                took = _walk(target, point, trial, memory.steps, sweep, warmup, rng)
            else:
                if math.isnan(height) or not prior.gaussian:
                    height = _drop_anchor(target, dense, point, anchor, rng)
                height, took = _independence_step(target, dense, point, trial, anchor, height, rng)
                if is_thorough(sweep, warmup, memory.accepted_in_warmup[0]):
                    height = _slice(target, dense, point, trial, anchor, memory, height, rng)
        if sweep < warmup:
            memory.accepted_in_warmup[0] += took
            for j in range(theta.size):
                memory.history[sweep % len(memory.history), j] = theta[j]
        if dense is not None:
            _factorise_at(target, dense, point.values)
            if prior.gaussian:
                conditional_mean(dense[1], prior.scales, out[2][row])
                draw_from_surrogate(dense[1], prior.scales, f, rng)
            else:
                move_coefficients(dense[0], prior, dense[1], f, not prior.gaussian, rng)
        elif not prior.gaussian:
            refresh_together(prior, target.y, point.values, target.noise, f, work, sweep, rng)
        else:
            for k in range(f.size):
                gain = point.values[k] / target.noise
                f[k], out[2][row, k] = draw_coefficient(
                    prior.family, prior.gaussian, prior.scales[k], target.y[k], gain, f[k], rng
                )
        for j in range(theta.size):
            out[0][row, j] = theta[j]
        for k in range(f.size):
            out[1][row, k] = f[k]
        acceptance[row] = took


@inline
def _independence_step(
    target: Target,
    dense: Dense,
    point: Point,
    trial: Point,
    anchor: Anchor,
    height: float,
    rng: Generator,
) -> tuple[float, float]:
    """Propose theta from T alone. Returns the new height, and 1 if it was accepted."""
    for j in range(point.theta.size):
        trial.theta[j] = propose_parameter(target.parameters, j, point.theta[j], rng)
    evaluate(target.spectrum, trial.theta, trial.values)
    trial_height = _weigh(target, dense, anchor, trial)
    if trial_height > height - rng.standard_exponential():
        _accept(point, trial)
        return trial_height, 1.0
    return height, 0.0


@borrowing_kernel
def _slice(
    target: Target,
    dense: Dense,
    point: Point,
    trial: Point,
    anchor: Anchor,
    memory: WarmupMemory,
    height: float,
    rng: Generator,
) -> float:
    """Slice along each axis, and along as many differences of past thetas."""
    parameters, history, theta = target.parameters, memory.history, point.theta
    for move in range(2 * theta.size):
        one, other = int(rng.random() * len(history)), int(rng.random() * len(history))
        level = height + _log_given_t(parameters, theta) - rng.standard_exponential()
        low, high = open_bracket(rng)
        for _ in range(MOST_CUTS):
            step = low + (high - low) * rng.random()
            for j in range(theta.size):
                ridge, axis = (
                    history[one, j] - history[other, j],
                    parameters.widths[j] * (j == move),
                )
                trial.theta[j] = theta[j] + step * (axis if move < theta.size else ridge)
            evaluate(target.spectrum, trial.theta, trial.values)
            trial_height = _weigh(target, dense, anchor, trial)
            if trial_height + _log_given_t(parameters, trial.theta) > level:
                _accept(point, trial)
                height = trial_height
                break
            low, high = cut_bracket(low, high, step)
    return height


@borrowing_kernel
def _walk(
    target: Target,
    point: Point,
    trial: Point,
    steps: Floats,
    sweep: int,
    warmup: int,
    rng: Generator,
) -> float:
    """The paper's step: a random walk on each parameter, with f held still."""
    parameters, theta, accepted = target.parameters, point.theta, 0
    _accept(trial, point)
    height = _log_likelihood(target, point) + _log_given_t(parameters, theta)
    for j in range(theta.size):
        trial.theta[j] = theta[j] + steps[j] * rng.standard_normal()
        evaluate(target.spectrum, trial.theta, trial.values)
        trial_height = _log_likelihood(target, trial) + _log_given_t(parameters, trial.theta)
        took = trial_height > height - rng.standard_exponential()
        if took:
            _accept(point, trial)
            height, accepted = trial_height, accepted + 1
        trial.theta[j] = theta[j]
        steps[j] *= step_factor(WALK, sweep, warmup, took)
    return accepted / theta.size


@inline
def _log_likelihood(target: Target, point: Point) -> float:
    values, f, total = point.values, point.f, 0.0
    for i in range(target.y.size):
        if values.size > target.y.size or f.size < target.y.size:
            fitted = dot(values[i * f.size : (i + 1) * f.size], f)
        else:
            fitted = values[i] * f[i]
        total -= 0.5 * (target.y[i] - fitted / target.noise) ** 2
    return total


@inline
def _log_given_t(parameters: Parameters, theta: Floats) -> float:
    total = 0.0
    for j in range(theta.size):
        total += log_parameter_density(parameters, j, theta[j])
    return total


@inline
def _accept(point: Point, trial: Point) -> None:
    for j in range(point.theta.size):
        point.theta[j] = trial.theta[j]
    for at in range(point.values.size):
        point.values[at] = trial.values[at]
    for k in range(point.f.size):
        point.f[k] = trial.f[k]


@borrowing_kernel
def _factorise_at(target: Target, dense: tuple[Linear, Surrogate], values: Floats) -> float:
    linear, surrogate = dense
    rows, size = linear.matrix.shape
    for i in range(rows):
        for j in range(size):
            linear.matrix[i, j] = values[i * size + j] / target.noise
    return factorise(linear, surrogate)


@borrowing_kernel
def _drop_anchor(
    target: Target, dense: Dense, point: Point, anchor: Anchor, rng: Generator
) -> float:
    """Tie f to the present theta, and return its height."""
    f, prior = point.f, target.prior
    if dense is not None and not prior.gaussian:
        _factorise_at(target, dense, point.values)
        triangle = dense[1].triangle
        for k in range(f.size):
            anchor.values[k] = dot(triangle.matrix[k], f) - triangle.rhs[k]
    elif not prior.gaussian:
        for k in range(f.size):
            gain = point.values[k] / target.noise
            anchor.follows[k] = choose_to_follow(gain, f[k], prior.scales[k], rng)
            anchor.values[k] = gain * f[k] if anchor.follows[k] else f[k]
    return _weigh(target, dense, anchor, point)


@inline
def _weigh(target: Target, dense: Dense, anchor: Anchor, point: Point) -> float:
    """What y says of the point's theta, as a log density. Also puts the point's f in place."""
    prior, f, height = target.prior, point.f, 0.0
    if dense is not None:
        height = _factorise_at(target, dense, point.values)
        for k in range(f.size):
            f[k] = dense[1].triangle.rhs[k] + anchor.values[k]
        colour(dense[1], prior.scales, f)
        return height + log_residue(prior, f, f, 0.0, f.size)
    if not prior.gaussian:
        return weigh_together(prior, target.y, point.values, target.noise, anchor, f)
    for k in range(f.size):
        height += log_marginal(target.y[k], point.values[k] / target.noise * prior.scales[k])
    return height
