"""Moves of f under y_i ~ N((K f)_i, 1 + sum over j of spreads_ij f_j^2).

That is the likelihood with a noisy matrix integrated out; a known one has no spreads. Every move
runs along a line, guided by a Gaussian that nearly matches the posterior:

- its noise has fixed variances, learnt in warm-up;
- its prior has precisions drawn, given f, as if the family were Student's. What that leaves of
  the true prior, the residue h(z) (df + z^2)^((df + 1) / 2), is constant for a Student prior.

The ratio of posterior to guide corrects each move, so all are exact.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .borrowing import borrowing_kernel
from .elementary import log
from .families import HUGE, log_density
from .givens import Triangle, absorb, dot, new_triangle, reset, solve
from .inverse_moves import MOST_CUTS, Coefficients, cut_bracket, open_bracket, refresh
from .jit import Floats, inline, summing_kernel

# The log of the largest factor whose square the line's quadratics can hold accurately.
LONGEST_STRETCH = 10.0


class Linear(NamedTuple):
    """The data, in units of the noise. `spreads` has a row for each of y, or one for all."""

    y: Floats
    matrix: Floats
    spreads: Floats
    variances: Floats  # the guide's, for each row of spreads
    band: tuple[int, int]  # the diagonals below and above the main one that are not all zero


class Guide(NamedTuple):
    """The guiding Gaussian, and room to work."""

    roots: Floats  # of the prior's precisions
    triangle: Triangle
    covariance: Floats
    residual: Floats  # y - K f
    direction: Floats
    image: Floats  # K direction
    # For each row of spreads, the squared residual and the variance as quadratics along the line.
    quadratics: Floats


def new_guide(linear: Linear) -> Guide:
    rows, size = linear.matrix.shape
    return Guide(
        roots=np.zeros(size),
        triangle=new_triangle(size),
        covariance=np.zeros((size, size)),
        residual=np.zeros(rows),
        direction=np.zeros(size),
        image=np.zeros(rows),
        quadratics=np.zeros((6, len(linear.spreads))),
    )


@inline
def _draw_root(prior: Coefficients, k: int, value: float, rng: Generator) -> float:
    scale = max(prior.scales[k], 1 / HUGE)
    if prior.gaussian or prior.scales[k] == 0:
        return float(1 / scale)
    gamma = rng.standard_gamma((prior.df + 1) / 2)
    return math.sqrt(2 * gamma / (prior.df * scale * scale + value * value))


@borrowing_kernel
def draw_roots(prior: Coefficients, f: Floats, roots: Floats, rng: Generator) -> None:
    for k in range(f.size):
        roots[k] = _draw_root(prior, k, f[k], rng)


@summing_kernel
def log_residue(prior: Coefficients, f: Floats, direction: Floats, step: float, but: int) -> float:
    """The log residue at f + step * direction, leaving out coefficient `but` if there is one."""
    if prior.gaussian:
        return 0.0
    total, family, scales, df = 0.0, prior.family, prior.scales, prior.df
    for k in range(f.size):
        value, scale = f[k] + step * direction[k], max(scales[k], 1 / HUGE)
        term = log_density(family, value / scales[k])
        term += (df + 1) / 2 * log(df * scale * scale + value * value)
        total += term if scales[k] > 0 and k != but else 0.0
    return total


@borrowing_kernel
def factorise(linear: Linear, guide: Guide) -> float:
    """Factor the guide, and return the terms of its log evidence that depend on the matrix."""
    reset(guide.triangle, guide.roots)
    evidence = 0.0
    for i in range(linear.y.size):
        weight = 1 / math.sqrt(linear.variances[min(i, linear.variances.size - 1)])
        evidence -= 0.5 * absorb(guide.triangle, linear.matrix[i], linear.y[i], weight) ** 2
    for k in range(guide.roots.size):
        evidence -= math.log(guide.triangle.matrix[k, k])
    return evidence


@borrowing_kernel
def colour(guide: Guide, scales: Floats, x: Floats) -> None:
    """Replace x by R^-1 x, which takes white noise to the guide's."""
    solve(guide.triangle, x, x.size)
    for k in range(x.size):
        x[k] = x[k] if scales[k] > 0 else 0.0


@borrowing_kernel
def conditional_mean(guide: Guide, scales: Floats, mean: Floats) -> None:
    for k in range(mean.size):
        mean[k] = guide.triangle.rhs[k]
    colour(guide, scales, mean)


@borrowing_kernel
def draw_from_guide(guide: Guide, scales: Floats, f: Floats, rng: Generator) -> None:
    """The guide is the posterior itself, given the matrix, when the prior is Gaussian."""
    for k in range(f.size):
        f[k] = guide.triangle.rhs[k] + rng.standard_normal()
    colour(guide, scales, f)


@borrowing_kernel
def move_coefficients(
    linear: Linear, prior: Coefficients, guide: Guide, f: Floats, thorough: bool, rng: Generator
) -> bool:
    """One sweep from a factored guide. Says whether its independent proposal was accepted.

    Thorough sweeps also slice along each of the guide's axes. Unless the prior is Gaussian,
    each coefficient then jumps between its modes while the others make room for it, which
    leaves the factor out of date.
    """
    size, direction = f.size, guide.direction
    for i in range(linear.y.size):
        guide.residual[i] = linear.y[i] - dot(linear.matrix[i], f)
    draw_from_guide(guide, prior.scales, direction, rng)
    for k in range(size):
        direction[k] -= f[k]
    none = f.size
    _aim(linear, guide, f, none)
    level = log_residue(prior, f, direction, 0.0, none) - rng.standard_exponential()
    took = log_residue(prior, f, direction, 1.0, none) + _log_misfit(linear, guide, 1.0) > level
    if took:
        _step(guide, f, 1.0)
    for k in range(size if thorough else 0):
        if prior.scales[k] > 0:
            _axis(guide, prior.scales, k)
            _slice(linear, prior, guide, f, 0.0, rng)
    if thorough and linear.spreads.any():
        _stretch(linear, prior, guide, f, rng)
    if not prior.gaussian:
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
    slope, curvature = _aim(linear, guide, f, none)
    level = log_residue(prior, f, direction, 0.0, none) - rng.standard_exponential()
    low, high = open_bracket(rng)
    if stretched and high - low > LONGEST_STRETCH:
        low, high = LONGEST_STRETCH * low / (high - low), LONGEST_STRETCH * high / (high - low)
    for _ in range(MOST_CUTS):
        place = low + (high - low) * rng.random()
        step = math.expm1(place) if stretched else place
        height = step * (slope - 0.5 * curvature * step) + _log_misfit(linear, guide, step)
        height += stretched * place + log_residue(prior, f, direction, step, none)
        if height > level:
            _step(guide, f, step)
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
    slope, curvature = _aim(linear, guide, f, k)
    gain = math.sqrt(curvature)
    y = gain * f[k] + slope / gain if gain > 0 else 0.0
    trial = refresh(prior.family, prior.scales[k], y, gain, f[k], rng)
    step = trial - f[k]
    level = log_residue(prior, f, direction, 0.0, k) - rng.standard_exponential()
    if log_residue(prior, f, direction, step, k) + _log_misfit(linear, guide, step) > level:
        _step(guide, f, step)
        f[k] = trial  # The sum would round a spike away.
    guide.roots[k] = _draw_root(prior, k, f[k], rng)
    _set_variance(guide, k, 1 / (curvature + guide.roots[k] ** 2))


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


@inline
def _columns(linear: Linear, i: int) -> range:
    """The band's columns in row i; unsigned, so that loops over them vectorise."""
    below, above = linear.band
    return range(
        np.uint64(max(i - below, 0)), np.uint64(min(i + above + 1, linear.matrix.shape[1]))
    )


@summing_kernel
def _aim(linear: Linear, guide: Guide, f: Floats, but: int) -> tuple[float, float]:
    """Prepare a line. Returns the guide's slope and curvature, less one coefficient's prior."""
    direction, quadratics, spreads = guide.direction, guide.quadratics, linear.spreads
    slope = curvature = 0.0
    for g in range(len(spreads)):
        constant, cross, square = 1.0, 0.0, 0.0
        for j in _columns(linear, g):
            constant += spreads[g, j] * f[j] * f[j]
            cross += spreads[g, j] * f[j] * direction[j]
            square += spreads[g, j] * direction[j] * direction[j]
        quadratics[0, g] = quadratics[1, g] = quadratics[2, g] = 0.0
        quadratics[3, g], quadratics[4, g], quadratics[5, g] = constant, cross, square
    for i in range(linear.y.size):
        g, residual, image = min(i, len(spreads) - 1), guide.residual[i], 0.0
        for j in _columns(linear, i):
            image += linear.matrix[i, j] * direction[j]
        guide.image[i] = image
        quadratics[0, g] += residual * residual
        quadratics[1, g] -= residual * image
        quadratics[2, g] += image * image
        slope += residual * image / linear.variances[g]
        curvature += image * image / linear.variances[g]
    for j in range(f.size):
        scaled = guide.roots[j] * direction[j] if j != but else 0.0
        slope -= scaled * (guide.roots[j] * f[j])
        curvature += scaled * scaled
    return slope, curvature


@summing_kernel
def _log_misfit(linear: Linear, guide: Guide, step: float) -> float:
    """The change, over a step along the line, in the log of the likelihood over the guide's."""
    quadratics, total = guide.quadratics, 0.0
    rows = linear.y.size / linear.variances.size
    for g in range(linear.variances.size):
        growth = step * (2 * quadratics[1, g] + step * quadratics[2, g])
        before = quadratics[3, g]
        after = max(before + step * (2 * quadratics[4, g] + step * quadratics[5, g]), 1.0)
        total += rows * log(after / before) + quadratics[0, g] * (1 / after - 1 / before)
        total += growth * (1 / after - 1 / linear.variances[g])
    return -0.5 * total


@borrowing_kernel
def _step(guide: Guide, f: Floats, step: float) -> None:
    for j in range(f.size):
        f[j] += step * guide.direction[j]
    for i in range(guide.residual.size):
        guide.residual[i] -= step * guide.image[i]
