"""Case C: theta is a whole matrix.

Under a flat or Gaussian prior the matrix integrates out. Any other prior h is the sum of a
Gaussian curve that touches it from below and a remainder. An entry is *free* while it belongs to
the curve, and then integrates out as well; otherwise it is held while f moves.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import exp, log
from ..families import log_density
from ..givens import dot
from ..jit import Array, Floats, borrowing_kernel
from .lines import Linear, Surrogate, conditional_mean, draw_from_surrogate, draw_roots, factorise
from .matrix import move_coefficients
from .moves import Coefficients, Parameters, is_thorough, refresh

# The surrogate's variances average about this many of the latest warm-up sweeps.
MEMORY = 30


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
def advance_entries(
    linear: Linear,
    surrogate: Surrogate,
    entries: Entries,
    noise: float,
    prior: Coefficients,
    parameters: Parameters,
    gibbs: bool,
    f: Floats,
    accepted_in_warmup: Floats,
    first: int,
    warmup: int,
    rng: Generator,
    out: tuple[Floats, Floats, Floats],
    acceptance: Floats,
) -> None:
    """Fill rows of theta, f and f's conditional mean, where each has columns."""
    moving = gibbs or parameters.scales.size > 0
    exact = out[2].shape[1] > 0  # The mean is known just where f's conditional law is Gaussian.
    for row in range(acceptance.size):
        sweep = first + row
        if moving or row == 0:
            _integrate_out(entries, gibbs, linear)
        learning = 0 < sweep < warmup and not exact
        if learning:
            _learn_variances(linear, f, 1 / min(sweep, MEMORY))
        if moving or row == 0 or learning or not prior.gaussian:
            draw_roots(prior, f, surrogate.roots, rng)
            factorise(linear, surrogate)
        if exact:
            conditional_mean(surrogate, prior.scales, out[2][row])
            draw_from_surrogate(surrogate, prior.scales, f, rng)
            acceptance[row] = 1.0
        else:
            thorough = is_thorough(sweep, warmup, accepted_in_warmup[0])
            acceptance[row] = move_coefficients(linear, prior, surrogate, f, thorough, rng)
        accepted_in_warmup[0] += acceptance[row] * (sweep < warmup)
        if parameters.scales.size:
            _update_held(entries, parameters, linear.y, f, rng)
        if out[0].shape[1]:
            _draw_free(entries, linear.y, f, rng)
        for at in range(out[0].shape[1]):
            out[0][row, at] = entries.theta[at] * noise
        for k in range(f.size):
            out[1][row, k] = f[k]


@borrowing_kernel
def _integrate_out(entries: Entries, hold_all: bool, linear: Linear) -> None:
    rows, size = linear.matrix.shape
    for i in range(rows):
        for j in range(size):
            at = i * size + j
            free = entries.free[at] and not hold_all
            linear.matrix[i, j] = entries.centres[at] if free else entries.theta[at]
            if i < len(linear.spreads):
                linear.spreads[i, j] = entries.widths[at] ** 2 if free else 0.0


@borrowing_kernel
def _learn_variances(linear: Linear, f: Floats, rate: float) -> None:
    for g in range(linear.variances.size):
        variance = 1.0
        for j in range(f.size):
            variance += linear.spreads[g, j] * f[j] ** 2
        linear.variances[g] *= exp(rate * log(variance / linear.variances[g]))


@borrowing_kernel
def _draw_free(entries: Entries, y: Floats, f: Floats, rng: Generator) -> None:
    """Draw each row's free entries given T, and then correct them by that row's y."""
    for i in range(y.size):
        start, variance = i * f.size, 1.0
        for j in range(f.size):
            at = start + j
            if entries.free[at]:
                entries.theta[at] = entries.centres[at] + entries.widths[at] * rng.standard_normal()
                variance += (entries.widths[at] * f[j]) ** 2
        surprise = y[i] - dot(entries.theta[start : start + f.size], f) - rng.standard_normal()
        for j in range(f.size):
            if entries.free[start + j]:
                entries.theta[start + j] += (
                    entries.widths[start + j] ** 2 * f[j] * surprise / variance
                )


@borrowing_kernel
def _update_held(
    entries: Entries, parameters: Parameters, y: Floats, f: Floats, rng: Generator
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
            theta[at] = refresh(parameters.family, scale, shift / gain, gain, theta[at], rng)
            log_curve = entries.log_peaks[at] - 0.5 * entries.precisions[at] * theta[at] ** 2
            log_share = log_curve - log_density(parameters.family, theta[at] / scale)
            free[at] = log_share > -rng.standard_exponential()
            mean, spread = _contribution(entries, at, f[j])
            residual, variance = residual - mean, variance + spread


@borrowing_kernel
def _contribution(entries: Entries, at: int, f: float) -> tuple[float, float]:
    """The mean and variance that an entry adds to its row's y."""
    if entries.free[at]:
        return entries.centres[at] * f, (entries.widths[at] * f) ** 2
    return entries.theta[at] * f, 0.0


@borrowing_kernel
def touch_from_below(
    parameters: Parameters, places: Floats, log_peaks: Floats, precisions: Floats
) -> None:
    """The Gaussian curves that touch h(theta / scale) at the given places.

    A mixture of normals has log h convex in theta^2, so a tangent lies below it everywhere.
    """
    nudge = 1e-4
    for at in range(places.size):
        z, square = places[at] / parameters.scales[at], places[at] ** 2
        inner = log_density(parameters.family, z * math.sqrt(1 - nudge))
        outer = log_density(parameters.family, z * math.sqrt(1 + nudge))
        precisions[at] = max(inner - outer, 0.0) / (nudge * square)
        log_peaks[at] = log_density(parameters.family, z) + 0.5 * precisions[at] * square
