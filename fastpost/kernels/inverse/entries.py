"""Case C: theta is a whole matrix.

Under a flat or Gaussian prior the matrix integrates out. Any other prior h is the sum of a
Gaussian curve that touches it from below and a remainder. An entry is *free* while it belongs to
the curve, and then integrates out as well; otherwise it is held while f moves.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import exp, log
from ..families import Density, log_density
from ..jit import Array, Floats, borrowing_kernel, helper, inline
from ..random import fill_normal
from ..vectors import copy, weighted_dot
from .coefficient import refresh
from .lines import POINT, Lines, jump, log_posterior
from .matrix import Dense, colour, locate, orthogonalise, renew_lines, stretch, weigh_normally
from .slices import doubt
from .theta import Parameters

# The surrogate's variances average about this many of the latest warm-up sweeps.
MEMORY = 30
# New lines for n coefficients cost as much as about n / 8 scans along old ones. So making them in
# this many of every n sweeps adds half to the time.
RENEWALS = 4
# Refusals gather on a few lines, so this share of all can mean that some coefficient is stuck.
INTOLERABLE = 0.1


class Entries(NamedTuple):
    """The matrix in units of the noise, flattened. Those outside a band have no width."""

    theta: Floats
    free: Array
    centres: Floats  # of a free entry, given T
    widths: Floats
    # The curve is exp(log_peak - precision theta^2 / 2).
    log_peaks: Floats
    precisions: Floats


@borrowing_kernel
def run_sweeps(
    problem: Dense,
    typical: Lines,
    entries: Entries,
    h: Density | None,
    parameters: Parameters,
    gibbs: bool,
    unit: float,
    variances: Floats,
    accepted_in_warmup: Floats,
    first: int,
    warmup: int,
    rng: Generator,
    out: tuple[Floats, Floats, Floats],
    acceptance: Floats,
) -> None:
    """Fill rows of theta, f and f's conditional mean, where each has columns.

    A sweep scans the `typical` lines, if there are any, and makes new ones as often as that fails.
    """
    target, f, moving = problem.target, problem.f, gibbs or h is not None
    point, noisy = target.room[POINT], out[0].shape[1] > 0
    exact = out[2].shape[1] > 0  # The mean is known just where f's conditional law is Gaussian.
    for row in range(acceptance.size):
        warming, acceptance[row] = first + row < warmup, 1.0
        if moving or row == 0:
            _integrate_out(entries, gibbs, problem)
        _weigh_rows(problem, variances, warming / min(first + row + 1, MEMORY))
        if exact:
            if moving or row == 0:
                weigh_normally(problem)
                orthogonalise(problem)
            fill_normal(rng, problem.anchor)
            colour(problem)
        else:
            locate(problem)
            height, passed = log_posterior(target, point), 0
            for k in typical.order:
                height, took = jump(target, typical, f[:0], k, height, rng)
                passed += took
            acceptance[row] = passed / max(typical.order.size, 1)
            needed = doubt(accepted_in_warmup[0], min(first + row, warmup), INTOLERABLE)
            accepted_in_warmup[0] += acceptance[row] * warming
            if rng.random() < max(needed, RENEWALS / f.size) or not typical.order.size:
                if noisy and not gibbs:
                    stretch(problem, rng)
                acceptance[row] = renew_lines(problem, rng)
        copy(point[: f.size], f)
        copy(f, out[1][row])
        copy(problem.means[: out[2].shape[1]], out[2][row])
        if h is not None:
            _update_held(entries, h, parameters, problem.y, f, rng)
        if noisy and (moving or not warming):
            _draw_free(entries, problem.y, f, unit, out[0][row], rng)


@helper
def _integrate_out(entries: Entries, hold_all: bool, problem: Dense) -> None:
    spreads, size = problem.target.spreads, problem.f.size
    for i in range(problem.y.size):
        for j in range(size):
            at = i * size + j
            free = entries.free[at] and not hold_all
            problem.values[at] = entries.centres[at] if free else entries.theta[at]
            if i < len(spreads):
                spreads[i, j] = entries.widths[at] ** 2 if free else 0.0


@helper
def _weigh_rows(problem: Dense, variances: Floats, rate: float) -> None:
    """Move the surrogate's variances towards the present ones, and weigh its residuals by them."""
    spreads, f = problem.target.spreads, problem.f
    for group in range(variances.size * (rate > 0)):
        variance = 1 + weighted_dot(spreads[group], f, f)
        variances[group] *= exp(rate * log(variance / variances[group]))
    for i in range(problem.y.size):
        problem.lines.weights[f.size + i] = 1 / variances[min(i, variances.size - 1)]


@helper
def _draw_free(
    entries: Entries, y: Floats, f: Floats, unit: float, out: Floats, rng: Generator
) -> None:
    """Draw each row's free entries given T, correct them by that row's y, and record the row."""
    for i in range(y.size):
        row = slice(i * f.size, (i + 1) * f.size)
        theta, free, drawn = entries.theta[row], entries.free[row], out[row]
        centres, widths = entries.centres[row], entries.widths[row]
        fill_normal(rng, drawn)
        variance, surprise = 1.0, y[i] - rng.standard_normal()
        for j in range(f.size):
            held, fresh = theta[j], centres[j] + widths[j] * drawn[j]
            theta[j] = value = fresh if free[j] else held
            variance += (free[j] * widths[j] * f[j]) ** 2
            surprise -= value * f[j]
        share = surprise / variance
        for j in range(f.size):
            theta[j] += free[j] * widths[j] * widths[j] * f[j] * share
            drawn[j] = theta[j] * unit


@helper
def _update_held(
    entries: Entries, h: Density, parameters: Parameters, y: Floats, f: Floats, rng: Generator
) -> None:
    """Update each entry under its true prior, with the other free ones integrated out."""
    theta, free = entries.theta, entries.free
    for i in range(y.size):
        residual, variance = y[i], 1.0
        for j in range(f.size):
            mean, spread = _contribution(entries, i * f.size + j, f[j])
            residual, variance = residual - mean, variance + spread
        for j in range(f.size):
            at = i * f.size + j
            if entries.widths[at] == 0:
                continue
            mean, spread = _contribution(entries, at, f[j])
            residual, variance = residual + mean, max(variance - spread, 1.0)
            known = parameters.widths[at] ** -2
            precision = known + f[j] ** 2 / variance
            shift = known * parameters.centres[at] + residual * f[j] / variance
            if free[at]:
                total = precision + entries.precisions[at]
                theta[at] = shift / total + rng.standard_normal() / math.sqrt(total)
            gain, scale = math.sqrt(precision), parameters.scales[at]
            theta[at] = scale * refresh(h, shift / gain, gain * scale, theta[at] / scale, rng)
            log_curve = entries.log_peaks[at] - 0.5 * entries.precisions[at] * theta[at] ** 2
            log_share = log_curve - log_density(h, theta[at] / scale)
            free[at] = log_share > log(rng.random())
            mean, spread = _contribution(entries, at, f[j])
            residual, variance = residual - mean, variance + spread


@inline
def _contribution(entries: Entries, at: int, f: float) -> tuple[float, float]:
    """The mean and variance that an entry adds to its row's y."""
    if entries.free[at]:
        return entries.centres[at] * f, (entries.widths[at] * f) ** 2
    return entries.theta[at] * f, 0.0


@borrowing_kernel
def touch_from_below(
    h: Density, parameters: Parameters, places: Floats, log_peaks: Floats, precisions: Floats
) -> None:
    """The Gaussian curves that touch h(theta / scale) at the given places.

    A mixture of normals has log h convex in theta^2, so a tangent lies below it everywhere.
    """
    nudge = 1e-4
    for at in range(places.size):
        z, square = places[at] / parameters.scales[at], places[at] ** 2
        inner = log_density(h, z * math.sqrt(1 - nudge))
        outer = log_density(h, z * math.sqrt(1 + nudge))
        precisions[at] = max(inner - outer, 0.0) / (nudge * square)
        log_peaks[at] = log_density(h, z) + 0.5 * precisions[at] * square


@borrowing_kernel
def fix_lines(problem: Dense) -> None:
    """Make the lines for the present weights, to serve as typical ones."""
    orthogonalise(problem)
