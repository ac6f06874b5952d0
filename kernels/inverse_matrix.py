"""A sweep over f under a matrix, made of moves along the lines of `inverse_lines`."""

import math

from numpy.random import Generator

from .families import log_density
from .givens import dot, solve
from .inverse_lines import (
    Guide,
    Linear,
    aim,
    draw_from_guide,
    draw_root,
    factorise,
    log_misfit,
    log_residue,
    take_step,
)
from .inverse_moves import MOST_CUTS, Coefficients, cut_bracket, open_bracket, refresh
from .jit import Floats, borrowing_kernel, inline

# The log of the largest factor whose square the line's quadratics can hold accurately.
LONGEST_STRETCH = 10.0
# A coefficient within this many prior scales of zero counts as in its spike.
SPIKE_REACH = 5.0


@borrowing_kernel
def move_coefficients(
    linear: Linear, prior: Coefficients, guide: Guide, f: Floats, thorough: bool, rng: Generator
) -> bool:
    """One sweep from a factored guide. Says whether its independent proposal was accepted.

    Thorough sweeps also slice along each of the guide's axes. Unless the prior is Gaussian,
    pairs of coefficients, mostly neighbours, then try to swap modes, and each jumps between its
    own. That leaves the factor out of date.
    """
    size, direction = f.size, guide.direction
    for i in range(linear.y.size):
        guide.residual[i] = linear.y[i] - dot(linear.matrix[i], f)
    draw_from_guide(guide, prior.scales, direction, rng)
    for k in range(size):
        direction[k] -= f[k]
    none = f.size
    aim(linear, guide, f, none)
    level = log_residue(prior, f, direction, 0.0, none) - rng.standard_exponential()
    took = log_residue(prior, f, direction, 1.0, none) + log_misfit(linear, guide, 1.0) > level
    if took:
        take_step(guide, f, 1.0)
    for k in range(size if thorough else 0):
        if prior.scales[k] > 0:
            _axis(guide, prior.scales, k)
            _slice(linear, prior, guide, f, 0.0, rng)
    if thorough and linear.spreads.any():
        _stretch(linear, prior, guide, f, rng)
    if not prior.gaussian:
        _invert(guide, prior.scales)
        for _ in range(size):
            k, offset = int(size * rng.random()), int(size ** rng.random())
            j = k + offset if rng.random() < 0.5 else k - offset
            if 0 <= j < size and _swap(linear, prior, guide, f, k, j, rng):
                factorise(linear, guide)
                _invert(guide, prior.scales)
        for k in range(size):
            if prior.scales[k] > 0 and guide.covariance[k, k] > 0:
                _jump(linear, prior, guide, f, k, rng)
    return took


@inline
def _stretch(linear: Linear, prior: Coefficients, guide: Guide, f: Floats, rng: Generator) -> None:
    """Rescale all of f, and then each coefficient if the rows' variances differ.

    Where y is near zero, f sets the size of its own noise, and so spreads over many decades.
    """
    for only in range(-1, f.size if len(linear.spreads) > 1 else 0):
        stretched = 0.0
        for k in range(f.size):
            guide.direction[k] = f[k] if only in (-1, k) else 0.0
            stretched += guide.direction[k] != 0
        if stretched:
            _slice(linear, prior, guide, f, stretched, rng)


@borrowing_kernel
def _slice(
    linear: Linear, prior: Coefficients, guide: Guide, f: Floats, stretched: float, rng: Generator
) -> None:
    """Slice along the guide's direction; on a log scale, if that stretches so many coefficients."""
    direction, none = guide.direction, f.size
    slope, curvature = aim(linear, guide, f, none)
    level = log_residue(prior, f, direction, 0.0, none) - rng.standard_exponential()
    low, high = open_bracket(rng)
    if stretched and high - low > LONGEST_STRETCH:
        low, high = LONGEST_STRETCH * low / (high - low), LONGEST_STRETCH * high / (high - low)
    for _ in range(MOST_CUTS):
        place = low + (high - low) * rng.random()
        step = math.expm1(place) if stretched else place
        height = step * (slope - 0.5 * curvature * step) + log_misfit(linear, guide, step)
        height += stretched * place + log_residue(prior, f, direction, step, none)
        if height > level:
            take_step(guide, f, step)
            break
        low, high = cut_bracket(low, high, place)


@inline
def _jump(
    linear: Linear, prior: Coefficients, guide: Guide, f: Floats, k: int, rng: Generator
) -> None:
    """Move f_k under its true prior, and the others along their regression on it."""
    direction = guide.direction
    for j in range(f.size):
        direction[j] = guide.covariance[k, j] / guide.covariance[k, k]
    slope, curvature = aim(linear, guide, f, k)
    gain = math.sqrt(curvature)
    y = gain * f[k] + slope / gain if gain > 0 else 0.0
    trial = refresh(prior.family, prior.scales[k], y, gain, f[k], rng)
    step = trial - f[k]
    level = log_residue(prior, f, direction, 0.0, k) - rng.standard_exponential()
    if log_residue(prior, f, direction, step, k) + log_misfit(linear, guide, step) > level:
        take_step(guide, f, step)
        f[k] = trial  # The sum would round a spike away.
    guide.roots[k] = draw_root(prior, k, f[k], rng)
    _set_variance(guide, k, 1 / (curvature + guide.roots[k] ** 2))


@inline
def _swap(
    linear: Linear, prior: Coefficients, guide: Guide, f: Floats, k: int, j: int, rng: Generator
) -> bool:
    """Hand the work of an outlying f_k to an f_j in its spike, while the others make room.

    Alike columns give a mode each, and single jumps would have to pass through both at once.
    The spike keeps its value in prior scales, and the bump its residual in likelihood sds, so
    the swap of (j, k) undoes this one.
    """
    scales, roots = prior.scales, guide.roots
    if not (abs(f[k]) > SPIKE_REACH * scales[k] and abs(f[j]) < SPIKE_REACH * scales[j]):
        return False
    old_roots, none = (roots[k], roots[j]), f.size
    roots[k] = roots[j] = 0.0
    slope_k, curvature_k = _aim_pair(linear, guide, f, k, j, 1.0, 0.0)
    slope_j, curvature_j = _aim_pair(linear, guide, f, k, j, 0.0, 1.0)
    exchange = math.sqrt(curvature_k / curvature_j)
    both = _aim_pair(linear, guide, f, k, j, 1.0, exchange)[1]
    coupling = (both / 2 - curvature_k) / exchange
    spike = scales[k] * (f[j] / scales[j])
    step = (slope_j - coupling * (spike - f[k]) - slope_k / exchange) / curvature_j
    slope, curvature = _aim_pair(linear, guide, f, k, j, spike - f[k], step)
    roots[k], roots[j] = old_roots
    guide.direction[k] = guide.direction[j] = 0.0
    bump, height = f[j] + step, slope - 0.5 * curvature + log_misfit(linear, guide, 1.0)
    height += log_residue(prior, f, guide.direction, 1.0, none)
    height -= log_residue(prior, f, guide.direction, 0.0, none)
    height += log_density(prior.family, bump / scales[j]) + math.log(
        scales[k] / scales[j] * exchange
    )
    level = log_density(prior.family, f[k] / scales[k]) - rng.standard_exponential()
    if not (height > level and abs(bump) > SPIKE_REACH * scales[j]):
        return False
    take_step(guide, f, 1.0)
    f[k], f[j] = spike, bump
    roots[k], roots[j] = draw_root(prior, k, spike, rng), draw_root(prior, j, bump, rng)
    return True


@borrowing_kernel
def _aim_pair(
    linear: Linear, guide: Guide, f: Floats, k: int, j: int, step_k: float, step_j: float
) -> tuple[float, float]:
    """`aim` along steps in f_k and f_j, with the others following their regression on both."""
    covariance = guide.covariance
    j_on_k, k_on_j = covariance[k, j] / covariance[k, k], covariance[j, k] / covariance[j, j]
    share_k = (step_k - k_on_j * step_j) / (1 - j_on_k * k_on_j) / covariance[k, k]
    share_j = (step_j - j_on_k * step_k) / (1 - j_on_k * k_on_j) / covariance[j, j]
    for i in range(f.size):
        guide.direction[i] = share_k * covariance[k, i] + share_j * covariance[j, i]
    guide.direction[k], guide.direction[j] = step_k, step_j
    return aim(linear, guide, f, f.size)


@borrowing_kernel
def _axis(guide: Guide, scales: Floats, k: int) -> None:
    for j in range(scales.size):
        guide.direction[j] = j == k
    solve(guide.triangle, guide.direction, k + 1)
    for j in range(k + 1):
        guide.direction[j] *= scales[j] > 0


@borrowing_kernel
def _invert(guide: Guide, scales: Floats) -> None:
    """The guide's covariance, as the sum of the squares of its axes."""
    covariance, axis = guide.covariance, guide.direction
    for k in range(scales.size):
        _axis(guide, scales, k)
        for i in range(scales.size):
            covariance[k, i] = covariance[i, k] = 0.0
        for i in range(k + 1):
            share = axis[i]
            for j in range(k + 1):
                covariance[i, j] += share * axis[j]


@borrowing_kernel
def _set_variance(guide: Guide, k: int, variance: float) -> None:
    """Give f_k a new variance, in the rows of the covariance that the sweep has yet to read."""
    covariance, direction = guide.covariance, guide.direction
    change = variance - covariance[k, k]
    for i in range(k + 1, direction.size):
        share = change * direction[i]
        for j in range(direction.size):
            covariance[i, j] += share * direction[j]
        covariance[i, k] = variance * direction[i]
