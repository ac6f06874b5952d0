"""A sweep over f under a matrix, made of moves along the lines of `lines`."""

import math

from numpy.random import Generator

from ..families import log_density
from ..givens import dot, solve
from ..jit import Floats, borrowing_kernel, inline
from .lines import (
    Linear,
    Surrogate,
    draw_from_surrogate,
    draw_root,
    factorise,
    log_misfit,
    log_residue,
    prepare_line,
    take_step,
)
from .moves import MOST_CUTS, Coefficients, cut_bracket, open_bracket, refresh

# The log of the largest factor whose square the line's quadratics can hold accurately.
LONGEST_STRETCH = 10.0
# A coefficient within this many prior scales of zero counts as in its spike.
SPIKE_REACH = 5.0


@borrowing_kernel
def move_coefficients(
    linear: Linear,
    prior: Coefficients,
    surrogate: Surrogate,
    f: Floats,
    thorough: bool,
    rng: Generator,
) -> bool:
    """One sweep from a factored surrogate. Says whether its independent proposal was accepted.

    Thorough sweeps also slice along each of the surrogate's axes. Unless the prior is Gaussian,
    pairs of coefficients, mostly neighbours, then try to swap modes, and each jumps between its
    own. That leaves the factor out of date.
    """
    size, direction = f.size, surrogate.direction
    for i in range(linear.y.size):
        surrogate.residual[i] = linear.y[i] - dot(linear.matrix[i], f)
    draw_from_surrogate(surrogate, prior.scales, direction, rng)
    for k in range(size):
        direction[k] -= f[k]
    none = f.size
    prepare_line(linear, surrogate, f, none)
    level = log_residue(prior, f, direction, 0.0, none) - rng.standard_exponential()
    took = log_residue(prior, f, direction, 1.0, none) + log_misfit(linear, surrogate, 1.0) > level
    if took:
        take_step(surrogate, f, 1.0)
    for k in range(size if thorough else 0):
        if prior.scales[k] > 0:
            _axis(surrogate, prior.scales, k)
            _slice(linear, prior, surrogate, f, 0.0, rng)
    if thorough and linear.spreads.any():
        _stretch(linear, prior, surrogate, f, rng)
    if not prior.gaussian:
        _invert(surrogate, prior.scales)
        for _ in range(size):
            k, offset = int(size * rng.random()), int(size ** rng.random())
            j = k + offset if rng.random() < 0.5 else k - offset
            if 0 <= j < size and _swap(linear, prior, surrogate, f, k, j, rng):
                factorise(linear, surrogate)
                _invert(surrogate, prior.scales)
        for k in range(size):
            if prior.scales[k] > 0 and surrogate.covariance[k, k] > 0:
                _jump(linear, prior, surrogate, f, k, rng)
    return took


@inline
def _stretch(
    linear: Linear, prior: Coefficients, surrogate: Surrogate, f: Floats, rng: Generator
) -> None:
    """Rescale all of f, and then each coefficient if the rows' variances differ.

    Where y is near zero, f sets the size of its own noise, and so spreads over many decades.
    """
    for only in range(-1, f.size if len(linear.spreads) > 1 else 0):
        stretched = 0.0
        for k in range(f.size):
            surrogate.direction[k] = f[k] if only in (-1, k) else 0.0
            stretched += surrogate.direction[k] != 0
        if stretched:
            _slice(linear, prior, surrogate, f, stretched, rng)


@borrowing_kernel
def _slice(
    linear: Linear,
    prior: Coefficients,
    surrogate: Surrogate,
    f: Floats,
    stretched: float,
    rng: Generator,
) -> None:
    """Slice along the prepared line; on a log scale, if that stretches so many coefficients."""
    direction, none = surrogate.direction, f.size
    slope, curvature = prepare_line(linear, surrogate, f, none)
    level = log_residue(prior, f, direction, 0.0, none) - rng.standard_exponential()
    low, high = open_bracket(rng)
    if stretched and high - low > LONGEST_STRETCH:
        low, high = LONGEST_STRETCH * low / (high - low), LONGEST_STRETCH * high / (high - low)
    for _ in range(MOST_CUTS):
        place = low + (high - low) * rng.random()
        step = math.expm1(place) if stretched else place
        height = step * (slope - 0.5 * curvature * step) + log_misfit(linear, surrogate, step)
        height += stretched * place + log_residue(prior, f, direction, step, none)
        if height > level:
            take_step(surrogate, f, step)
            break
        low, high = cut_bracket(low, high, place)


@inline
def _jump(
    linear: Linear, prior: Coefficients, surrogate: Surrogate, f: Floats, k: int, rng: Generator
) -> None:
    """Move f_k under its true prior, and the others along their regression on it."""
    direction = surrogate.direction
    for j in range(f.size):
        direction[j] = surrogate.covariance[k, j] / surrogate.covariance[k, k]
    slope, curvature = prepare_line(linear, surrogate, f, k)
    gain = math.sqrt(curvature)
    y = gain * f[k] + slope / gain if gain > 0 else 0.0
    trial = refresh(prior.family, prior.scales[k], y, gain, f[k], rng)
    step = trial - f[k]
    level = log_residue(prior, f, direction, 0.0, k) - rng.standard_exponential()
    if log_residue(prior, f, direction, step, k) + log_misfit(linear, surrogate, step) > level:
        take_step(surrogate, f, step)
        f[k] = trial  # The sum would round a spike away.
    surrogate.roots[k] = draw_root(prior, k, f[k], rng)
    _set_variance(surrogate, k, 1 / (curvature + surrogate.roots[k] ** 2))


@inline
def _swap(
    linear: Linear,
    prior: Coefficients,
    surrogate: Surrogate,
    f: Floats,
    k: int,
    j: int,
    rng: Generator,
) -> bool:
    """Hand the work of an outlying f_k to an f_j in its spike, while the others make room.

    Alike columns give a mode each, and single jumps would have to pass through both at once.
    The spike keeps its value in prior scales, and the bump its residual in likelihood sds, so
    the swap of (j, k) undoes this one.
    """
    scales, roots = prior.scales, surrogate.roots
    if not (abs(f[k]) > SPIKE_REACH * scales[k] and abs(f[j]) < SPIKE_REACH * scales[j]):
        return False
    old_roots, none = (roots[k], roots[j]), f.size
    roots[k] = roots[j] = 0.0
    slope_k, curvature_k = _aim_pair(linear, surrogate, f, k, j, 1.0, 0.0)
    slope_j, curvature_j = _aim_pair(linear, surrogate, f, k, j, 0.0, 1.0)
    exchange = math.sqrt(curvature_k / curvature_j)
    both = _aim_pair(linear, surrogate, f, k, j, 1.0, exchange)[1]
    coupling = (both / 2 - curvature_k) / exchange
    spike = scales[k] * (f[j] / scales[j])
    step = (slope_j - coupling * (spike - f[k]) - slope_k / exchange) / curvature_j
    slope, curvature = _aim_pair(linear, surrogate, f, k, j, spike - f[k], step)
    roots[k], roots[j] = old_roots
    surrogate.direction[k] = surrogate.direction[j] = 0.0
    bump, height = f[j] + step, slope - 0.5 * curvature + log_misfit(linear, surrogate, 1.0)
    height += log_residue(prior, f, surrogate.direction, 1.0, none)
    height -= log_residue(prior, f, surrogate.direction, 0.0, none)
    height += log_density(prior.family, bump / scales[j]) + math.log(
        scales[k] / scales[j] * exchange
    )
    level = log_density(prior.family, f[k] / scales[k]) - rng.standard_exponential()
    if not (height > level and abs(bump) > SPIKE_REACH * scales[j]):
        return False
    take_step(surrogate, f, 1.0)
    f[k], f[j] = spike, bump
    roots[k], roots[j] = draw_root(prior, k, spike, rng), draw_root(prior, j, bump, rng)
    return True


@borrowing_kernel
def _aim_pair(
    linear: Linear, surrogate: Surrogate, f: Floats, k: int, j: int, step_k: float, step_j: float
) -> tuple[float, float]:
    """`prepare_line` along steps in f_k and f_j, as the others follow by regression."""
    covariance = surrogate.covariance
    j_on_k, k_on_j = covariance[k, j] / covariance[k, k], covariance[j, k] / covariance[j, j]
    share_k = (step_k - k_on_j * step_j) / (1 - j_on_k * k_on_j) / covariance[k, k]
    share_j = (step_j - j_on_k * step_k) / (1 - j_on_k * k_on_j) / covariance[j, j]
    for i in range(f.size):
        surrogate.direction[i] = share_k * covariance[k, i] + share_j * covariance[j, i]
    surrogate.direction[k], surrogate.direction[j] = step_k, step_j
    return prepare_line(linear, surrogate, f, f.size)


@borrowing_kernel
def _axis(surrogate: Surrogate, scales: Floats, k: int) -> None:
    for j in range(scales.size):
        surrogate.direction[j] = j == k
    solve(surrogate.triangle, surrogate.direction, k + 1)
    for j in range(k + 1):
        surrogate.direction[j] *= scales[j] > 0


@borrowing_kernel
def _invert(surrogate: Surrogate, scales: Floats) -> None:
    """The surrogate's covariance, as the sum of the squares of its axes."""
    covariance, axis = surrogate.covariance, surrogate.direction
    for k in range(scales.size):
        _axis(surrogate, scales, k)
        for i in range(scales.size):
            covariance[k, i] = covariance[i, k] = 0.0
        for i in range(k + 1):
            share = axis[i]
            for j in range(k + 1):
                covariance[i, j] += share * axis[j]


@borrowing_kernel
def _set_variance(surrogate: Surrogate, k: int, variance: float) -> None:
    """Give f_k a new variance, in the rows of the covariance that the sweep has yet to read."""
    covariance, direction = surrogate.covariance, surrogate.direction
    change = variance - covariance[k, k]
    for i in range(k + 1, direction.size):
        share = change * direction[i]
        for j in range(direction.size):
            covariance[i, j] += share * direction[j]
        covariance[i, k] = variance * direction[i]
