"""The sparse prior's loops: each coefficient's context, its posterior, and the mixing of bases.

A coefficient's size is its absolute value over its noise's sd, and its energy is the square of
that. Its cell is its band, the bin of its context and the bin of its energy. Values are binned by
their leading bits, which gives a logarithm for free.
"""

from typing import NamedTuple

import numpy as np

from ..elementary import bits_of_float, log, rough_exp
from ..jit import Array, Floats, Indices, inline, kernel, summing_kernel
from ..windows import window_sums

# Bins split each doubling of (offset + value) into 2^bits equal parts.
ENERGY_OFFSET, ENERGY_BITS, ENERGY_BINS = 8.0, 5, 512
CONTEXT_OFFSET, CONTEXT_BITS, CONTEXT_BINS = 0.5, 2, 32
# Sizes, variances and evidences are float32, which is twice as fast, so no size may pass this.
LARGEST = 1e18
# Mixtures are updated this many points at a time, which stay in cache.
TILE = 512


class Neighbourhood(NamedTuple):
    """Which coefficients inform each other's scales.

    Coefficient k counts `parents[k]` with the weight `upward[k]`, and is counted by it with
    `downward[k]`. Then each row of `windows`, (start, stop, length, inner), pools a block with its
    row of `decays`. `shares` are 1 over the sum of the weights that each gives to the others.
    """

    bands: Array
    parents: Array
    upward: Array
    downward: Array
    windows: Indices
    decays: Floats
    shares: Array


@inline
def _bin(value: float | np.float32, offset: float, bits: int, bins: int) -> int:
    return min((bits_of_float(offset + value) - bits_of_float(offset)) >> (52 - bits), bins - 1)


@kernel
def pool(sizes: Array, around: Neighbourhood, sums: Array, spare: Array) -> None:
    """The weighted sum of the sizes around each coefficient, with its own."""
    parents, upward, downward = around.parents, around.upward, around.downward
    for k in range(sizes.size):
        spare[k] = 0
    for k in range(sizes.size):
        sums[k] = sizes[k] + upward[k] * sizes[parents[k]]
        spare[parents[k]] += downward[k] * sizes[k]
    for k in range(sizes.size):
        sums[k] += spare[k]
    for row in range(len(around.windows)):
        start, stop, length, inner = around.windows[row]
        window_sums(sums[start:stop], length, inner, np.float32(around.decays[row]), spare)


@kernel
def classify(coefficients: Floats, variances: Array, around: Neighbourhood, cells: Array) -> None:
    """Give each row of coefficients its cells. The rows of their noise's `variances` take turns."""
    bands, shares = around.bands, around.shares
    work = np.empty((3, cells.shape[1]), np.float32)
    sizes, sums, spare = work[0], work[1], work[2]
    for row in range(len(cells)):
        own, noise, cell = coefficients[row], variances[row % len(variances)], cells[row]
        for k in range(sizes.size):
            sizes[k] = np.float32(min(abs(own[k]), LARGEST)) / np.sqrt(noise[k])
        pool(sizes, around, sums, spare)
        for k in range(sizes.size):
            others = max((sums[k] - sizes[k]) * shares[k], np.float32(0))
            context = _bin(others, CONTEXT_OFFSET, CONTEXT_BITS, CONTEXT_BINS)
            energy = _bin(sizes[k] * sizes[k], ENERGY_OFFSET, ENERGY_BITS, ENERGY_BINS)
            cell[k] = (bands[k] * CONTEXT_BINS + context) * ENERGY_BINS + energy


@kernel
def count_cells(cells: Array, counts: Array) -> None:
    for cell in cells:
        counts[cell] += 1


@summing_kernel
def _posterior(
    law: Floats, likelihoods: Floats, gains: Floats, energy: float
) -> tuple[float, float, float]:
    """The mean over the datum, the variance and the log evidence, in units of the noise."""
    evidence = first = second = 0.0
    for pick in range(gains.size):
        weight = law[pick] * likelihoods[pick]
        evidence += weight
        first += weight * gains[pick]
        second += weight * gains[pick] * gains[pick]
    gain = first / evidence
    return gain, gain + energy * max(second / evidence - gain * gain, 0.0), log(evidence)


@kernel
def shrink(
    cells: Array,
    laws: Floats,
    likelihoods: Floats,
    gains: Floats,
    energies: Floats,
    slots: Array,
    table: Array,
    noise: Array,
    means: Floats,
    spreads: Array,
) -> None:
    """Turn rows of coefficients into posterior means. `spreads` gets variances and log evidences.

    Few cells occur, so each is worked out when first met, into the row of `table` that `slots` then
    names. The last slot holds the number of rows in use.
    """
    for row in range(len(cells)):
        own, mean, variance, evidence = cells[row], means[row], spreads[0, row], spreads[1, row]
        given = noise[row % len(noise)]
        for k in range(own.size):
            slot = slots[own[k]]
            if slot == 0:
                context, energy = own[k] // ENERGY_BINS, own[k] % ENERGY_BINS
                slots[-1] += 1
                slot = slots[own[k]] = slots[-1]
                found = _posterior(laws[context], likelihoods[energy], gains, energies[energy])
                # The last bin has no upper end, so shrinking there could err without bound.
                table[slot, 0] = 0.0 if energy == ENERGY_BINS - 1 else 1 - found[0]
                table[slot, 1], table[slot, 2] = found[1], found[2]
            mean[k] -= mean[k] * table[slot, 0]
            variance[k], evidence[k] = given[k] * table[slot, 1], table[slot, 2]


@kernel
def blend(log_weights: Array, means: Floats, withins: Array, totals: Floats) -> None:
    """Add components, a row each, to a running mixture at each point.

    The rows of `totals` are the largest log weight so far, the sum of the weights relative to it,
    and the mixture's mean, its variance within the components, and that between them.
    """
    for start in range(0, totals.shape[1], TILE):
        part = slice(start, start + TILE)
        top, weights, centre = totals[0][part], totals[1][part], totals[2][part]
        inner, outer = totals[3][part], totals[4][part]
        for row in range(len(means)):
            log_weight, mean, within = log_weights[row][part], means[row][part], withins[row][part]
            for k in range(mean.size):
                gap, offset = log_weight[k] - top[k], mean[k] - centre[k]
                ratio = rough_exp(-min(abs(gap), 200.0))  # Subnormal numbers are slow.
                old, new = (ratio * weights[k], 1.0) if gap > 0 else (weights[k], ratio)
                share = new / (old + new)
                top[k], weights[k] = max(np.float64(log_weight[k]), top[k]), old + new
                centre[k] += share * offset
                inner[k] += share * (within[k] - inner[k])
                outer[k] += share * ((1 - share) * offset * offset - outer[k])
