"""The sparse prior's loops: each coefficient's context, its posterior, and the mixing of bases.

A coefficient's size is its absolute value over its noise's sd, and its energy is the square of
that. Its cell is the bin of its context and the bin of its energy. Values are binned by their
leading bits, which gives a logarithm for free. Arrays have the shape (signal, coefficient, lane),
and white noise of variance 1 has a single coefficient.
"""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import bits_of_float, exp, log
from ..jit import Array, Floats, Indices, borrowing_kernel, inline, kernel, summing_kernel
from .lanes import LANES, greatest, load, store, total

# Bins split each doubling of (offset + value) into 2^bits equal parts.
ENERGY_BINNING, CONTEXT_BINNING = (2.0, 4, 256), (0.5, 2, 32)
ENERGY_BINS, CONTEXT_BINS = ENERGY_BINNING[2], CONTEXT_BINNING[2]
# Coefficients are float32, which is twice as fast, so no size may pass this.
LARGEST = 1e16


class Neighbourhood(NamedTuple):
    """Which coefficients inform each other's scales.

    Coefficient k counts `parents[k]` with the weight `upward[k]`, and is counted by it with
    `downward[k]`. Then each row of `windows`, (start, stop, length, inner), pools a block with its
    row of `decays`. `shares` are 1 over the sum of the weights that each gives to the others.
    """

    parents: Array
    upward: Array
    downward: Array
    windows: Indices
    decays: Floats
    shares: Array


@inline
def _bin(value: float, binning: tuple[float, int, int]) -> int:
    offset, bits, bins = binning
    return min((bits_of_float(offset + value) - bits_of_float(offset)) >> (52 - bits), bins - 1)


@borrowing_kernel
def window_sums(
    values: Array, start: int, stop: int, length: int, inner: int, decay: float
) -> None:
    """`kernels.windows` for lanes, between two rows: a filter forwards, and then one backwards."""
    for first in range(start, stop, length * inner):
        last = first + (length - 1) * inner
        if inner == 1:  # The running sum stays in a register.
            running = load(values, first)
            for row in range(first + 1, last + 1):
                running = load(values, row) + decay * running
                store(values, row, running)
            for row in range(last - 1, first - 1, -1):
                running = (1 - decay**2) * load(values, row) + decay * running
                store(values, row, running)
            continue
        for row in range(first, last):
            store(values, row + inner, load(values, row + inner) + decay * load(values, row))
        for row in range(last - 1, first - 1, -1):
            store(
                values, row, (1 - decay**2) * load(values, row) + decay * load(values, row + inner)
            )


@borrowing_kernel
def pool(sizes: Array, around: Neighbourhood, sums: Array) -> None:
    """The weighted sum of the sizes around each coefficient, with its own."""
    parents, upward, downward, windows, decays, _ = around
    for k in range(len(sizes)):
        store(sums, k, load(sizes, k) + upward[k] * load(sizes, parents[k]))
    for k in range(len(sizes)):
        store(sums, parents[k], load(sums, parents[k]) + downward[k] * load(sizes, k))
    for k in range(len(windows)):
        window_sums(sums, windows[k, 0], windows[k, 1], windows[k, 2], windows[k, 3], decays[k])


@kernel
def classify(
    coefficients: Array, noise: Array, around: Neighbourhood, spare: Array, cells: Array
) -> None:
    """Give each coefficient its cell."""
    sizes, sums, shares, varies = spare[0], spare[1], around.shares, noise.shape[1] > 1
    for signal in range(len(cells)):
        own, given = coefficients[signal], noise[signal]
        for k in range(len(sizes)):
            size = abs(load(own, k))
            store(sizes, k, min(size / math.sqrt(load(given, k)) if varies else size, LARGEST))
        pool(sizes, around, sums)
        for k in range(len(sizes)):
            store(sums, k, max((load(sums, k) - load(sizes, k)) * shares[k], 0))
        cell, each, context = cells[signal].ravel(), sizes.ravel(), sums.ravel()
        for k in range(cell.size):
            energy = _bin(each[k] * each[k], ENERGY_BINNING)
            cell[k] = _bin(context[k], CONTEXT_BINNING) * ENERGY_BINS + energy


@borrowing_kernel
def count_cells(cells: Array, bands: Array, counts: Array) -> None:
    """`counts` has the shape (signal, band, cell)."""
    for signal in range(len(cells)):
        for k in range(len(bands)):
            for lane in range(LANES):
                counts[signal, bands[k], cells[signal, k, lane]] += 1


@summing_kernel
def choose_scales(
    counts: Array, worth: float, evidences: Array, rules: Array, log_odds: Floats, scales: Array
) -> None:
    """Each context's expected rung on the ladder of scales, for each row of counts of cells.

    `evidences` has the log evidence of each energy under each scale. `rules` has, for each context,
    the rung that each candidate rule gives it, and `log_odds` is the rules' prior. A count is
    `worth` this share of an independent coefficient.
    """
    by_scale, weights = np.empty(evidences.shape[1]), np.empty(log_odds.size)
    for row in range(len(counts)):
        for rule in range(weights.size):
            weights[rule] = log_odds[rule]
        for context in range(CONTEXT_BINS):
            own, seen = counts[row, context * ENERGY_BINS :], 0
            for energy in range(ENERGY_BINS):
                seen |= own[energy]
            if not seen:
                continue
            by_scale[:] = 0.0
            for energy in range(ENERGY_BINS):
                for rung in range(by_scale.size // LANES if own[energy] else 0):
                    gain = load(evidences, energy * (by_scale.size // LANES) + rung)
                    store(by_scale, rung, load(by_scale, rung) + own[energy] * gain)
            for rule in range(weights.size):
                weights[rule] += worth * by_scale[rules[context, rule]]
        top, mass = weights.max(), 0.0
        for rule in range(weights.size):
            weights[rule] = exp(max(weights[rule] - top, -200.0))  # Subnormal numbers are slow.
            mass += weights[rule]
        for context in range(CONTEXT_BINS):
            expected = 0.0
            for rule in range(weights.size):
                expected += weights[rule] * rules[context, rule]
            scales[row, context] = round(expected / mass)


@borrowing_kernel
def shrink(
    cells: Array, bands: Array, scales: Array, table: Array, noise: Array, fields: Array
) -> None:
    """Turn the first field, the coefficients, into what their posterior means lack of them, and
    give the other two their variances and log evidences. `table` has all three for unit noise."""
    varies = noise.shape[1] > 1
    for signal in range(len(cells)):
        removed, variances, evidences = fields[0, signal], fields[1, signal], fields[2, signal]
        own, given = cells[signal], noise[signal]
        for k in range(len(bands)):
            rungs = scales[signal, bands[k]]
            for lane in range(LANES):
                cell = np.uint64(own[k, lane])
                found = table[rungs[cell // np.uint64(ENERGY_BINS)], cell % np.uint64(ENERGY_BINS)]
                removed[k, lane] *= found[0]
                variances[k, lane], evidences[k, lane] = found[1], found[2]
        for k in range(len(bands) * varies):
            store(variances, k, load(variances, k) * load(given, k))


@borrowing_kernel
def mix_lanes(fields: Array, signal: int, temper: float, mixed: Floats) -> None:
    """At each of a signal's points, mix the lanes' (mean, variance, log evidence) into one.

    Weights that follow the data add their `temper` times the variance between the lanes.
    """
    means, variances, evidences = fields[0, signal], fields[1, signal], fields[2, signal]
    for k in range(mixed.shape[1]):
        logs = temper * load(evidences, k)
        top = greatest(logs)
        weights = 1 + max(logs - top, -30) * 2.0**-10
        for _ in range(10):  # The exponential, to a part in a thousand.
            weights = weights * weights
        mass = total(weights)
        weights = weights * (1 / mass)
        mean = total(weights * load(means, k))
        offsets = load(means, k) - mean
        variance = total(weights * (load(variances, k) + temper * offsets * offsets))
        mixed[0, k], mixed[1, k], mixed[2, k] = mean, variance, top + log(np.float64(mass))


@kernel
def mix(parts: Floats, temper: float, mixed: Floats) -> None:
    """The same for triples along a first axis, whose log weights become their weights."""
    for start in range(0, parts.shape[2], 512):  # These stay in cache.
        piece = slice(start, start + 512)
        mean, variance, mass = mixed[0][piece], mixed[1][piece], np.zeros(512)
        top = mixed[2][piece]
        mean[:], variance[:], top[:] = 0.0, 0.0, -np.inf
        for part in range(len(parts)):
            logs = parts[part, 2][piece]
            for k in range(logs.size):
                top[k] = max(top[k], logs[k])
        for part in range(len(parts)):
            logs = parts[part, 2][piece]
            for k in range(logs.size):
                logs[k] = exp(max(logs[k] - top[k], -200.0))
                mass[k] += logs[k]
        for part in range(len(parts)):
            own, weights = parts[part, 0][piece], parts[part, 2][piece]
            for k in range(own.size):
                weights[k] /= mass[k]
                mean[k] += weights[k] * own[k]
        for part in range(len(parts)):
            own, spread, weights = (
                parts[part, 0][piece],
                parts[part, 1][piece],
                parts[part, 2][piece],
            )
            for k in range(own.size):
                variance[k] += weights[k] * (spread[k] + temper * (own[k] - mean[k]) ** 2)


@kernel
def raise_near_ends(variances: Floats, noise: Floats, power: float) -> None:
    """A fit of leverage h averages about h^-power points along the middle axis. Within half that of
    an end, half of them are mirrored repeats."""
    outer, length, inner = variances.shape
    for line in range(outer):
        for column in range(2 * inner):
            for k in range(length):
                at = line, k if column < inner else length - 1 - k, column % inner
                distance = 2 * k * exp(power * log(variances[at] / noise[at]))
                raised = min(variances[at] * (1 + exp(-distance)), noise[at])
                variances[at] = max(variances[at], raised)
                if distance > 8:
                    break
