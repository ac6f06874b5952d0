"""Lines through the posterior of f under y_i ~ N((K f)_i, 1 + sum over j of spreads_ij f_j^2).

That is the likelihood with a noisy matrix integrated out; a known one has no spreads. Every move
runs along a line, guided by a Gaussian that nearly matches the posterior:

- its noise has fixed variances, learnt in warm-up;
- its prior has precisions drawn, given f, as if the family were Student's. What that leaves of
  the true prior, the residue h(z) (df + z^2)^((df + 1) / 2), is constant for a Student prior.

The ratio of posterior to surrogate corrects each move, so all are exact.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..elementary import log
from ..families import HUGE, log_density
from ..givens import Triangle, absorb, new_triangle, reset, solve
from ..jit import Floats, borrowing_kernel, inline, summing_kernel
from .moves import Coefficients


class Linear(NamedTuple):
    """The data, in units of the noise. `spreads` has a row for each of y, or one for all."""

    y: Floats
    matrix: Floats
    spreads: Floats
    variances: Floats  # the surrogate's, for each row of spreads
    band: tuple[int, int]  # the diagonals below and above the main one that are not all zero


class Surrogate(NamedTuple):
    """The surrogate Gaussian, and room to work."""

    roots: Floats  # of the prior's precisions
    triangle: Triangle
    covariance: Floats
    residual: Floats  # y - K f
    direction: Floats
    image: Floats  # K direction
    # For each row of spreads, the squared residual and the variance as quadratics along the line.
    quadratics: Floats


def new_surrogate(linear: Linear) -> Surrogate:
    rows, size = linear.matrix.shape
    return Surrogate(
        roots=np.zeros(size),
        triangle=new_triangle(size),
        covariance=np.zeros((size, size)),
        residual=np.zeros(rows),
        direction=np.zeros(size),
        image=np.zeros(rows),
        quadratics=np.zeros((6, len(linear.spreads))),
    )


@inline
def draw_root(prior: Coefficients, k: int, value: float, rng: Generator) -> float:
    scale = max(prior.scales[k], 1 / HUGE)
    if prior.gaussian or prior.scales[k] == 0:
        return float(1 / scale)
    gamma = rng.standard_gamma((prior.df + 1) / 2)
    return math.sqrt(2 * gamma / (prior.df * scale * scale + value * value))


@borrowing_kernel
def draw_roots(prior: Coefficients, f: Floats, roots: Floats, rng: Generator) -> None:
    for k in range(f.size):
        roots[k] = draw_root(prior, k, f[k], rng)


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
def factorise(linear: Linear, surrogate: Surrogate) -> float:
    """Factor the surrogate, and return the terms of its log model that depend on the matrix."""
    reset(surrogate.triangle, surrogate.roots)
    model = 0.0
    for i in range(linear.y.size):
        weight = 1 / math.sqrt(linear.variances[min(i, linear.variances.size - 1)])
        model -= 0.5 * absorb(surrogate.triangle, linear.matrix[i], linear.y[i], weight) ** 2
    for k in range(surrogate.roots.size):
        model -= math.log(surrogate.triangle.matrix[k, k])
    return model


@borrowing_kernel
def colour(surrogate: Surrogate, scales: Floats, x: Floats) -> None:
    """Replace x by R^-1 x, which takes white noise to the surrogate's."""
    solve(surrogate.triangle, x, x.size)
    for k in range(x.size):
        x[k] = x[k] if scales[k] > 0 else 0.0


@borrowing_kernel
def conditional_mean(surrogate: Surrogate, scales: Floats, mean: Floats) -> None:
    for k in range(mean.size):
        mean[k] = surrogate.triangle.rhs[k]
    colour(surrogate, scales, mean)


@borrowing_kernel
def draw_from_surrogate(surrogate: Surrogate, scales: Floats, f: Floats, rng: Generator) -> None:
    """The surrogate is the posterior itself, given the matrix, when the prior is Gaussian."""
    for k in range(f.size):
        f[k] = surrogate.triangle.rhs[k] + rng.standard_normal()
    colour(surrogate, scales, f)


@inline
def _columns(linear: Linear, i: int) -> range:
    """The band's columns in row i; unsigned, so that loops over them vectorise."""
    below, above = linear.band
    return range(
        np.uint64(max(i - below, 0)), np.uint64(min(i + above + 1, linear.matrix.shape[1]))
    )


@summing_kernel
def prepare_line(linear: Linear, surrogate: Surrogate, f: Floats, but: int) -> tuple[float, float]:
    """Prepare a line. Returns the surrogate's slope and curvature, less one coefficient's prior."""
    direction, quadratics, spreads = surrogate.direction, surrogate.quadratics, linear.spreads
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
        g, residual, image = min(i, len(spreads) - 1), surrogate.residual[i], 0.0
        for j in _columns(linear, i):
            image += linear.matrix[i, j] * direction[j]
        surrogate.image[i] = image
        quadratics[0, g] += residual * residual
        quadratics[1, g] -= residual * image
        quadratics[2, g] += image * image
        slope += residual * image / linear.variances[g]
        curvature += image * image / linear.variances[g]
    for j in range(f.size):
        scaled = surrogate.roots[j] * direction[j] if j != but else 0.0
        slope -= scaled * (surrogate.roots[j] * f[j])
        curvature += scaled * scaled
    return slope, curvature


@summing_kernel
def log_misfit(linear: Linear, surrogate: Surrogate, step: float) -> float:
    """The change, over a step along the line, in the log of the likelihood over the surrogate's."""
    quadratics, total = surrogate.quadratics, 0.0
    rows = linear.y.size / linear.variances.size
    for g in range(linear.variances.size):
        growth = step * (2 * quadratics[1, g] + step * quadratics[2, g])
        before = quadratics[3, g]
        after = max(before + step * (2 * quadratics[4, g] + step * quadratics[5, g]), 1.0)
        total += rows * log(after / before) + quadratics[0, g] * (1 / after - 1 / before)
        total += growth * (1 / after - 1 / linear.variances[g])
    return -0.5 * total


@borrowing_kernel
def take_step(surrogate: Surrogate, f: Floats, step: float) -> None:
    for j in range(f.size):
        f[j] += step * surrogate.direction[j]
    for i in range(surrogate.residual.size):
        surrogate.residual[i] -= step * surrogate.image[i]
