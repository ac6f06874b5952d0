"""The sparse prior's loops: each coefficient's context, its posterior, and the mixing of bases.

A coefficient's size is its absolute value over its noise's sd, and its energy is the square of
that. Its cell is its band, the bin of its context and the bin of its energy. Values are binned by
their leading bits, which gives a logarithm for free.
"""

from typing import NamedTuple

import numpy as np

from ..elementary import bits_of_float, exp, log
from ..jit import Array, Floats, Indices, inline, kernel, summing_kernel
from ..windows import window_sums

# Bins split each doubling of (offset + value) into 2^bits equal parts.
ENERGY_OFFSET, ENERGY_BITS, ENERGY_BINS = 8.0, 5, 512
CONTEXT_OFFSET, CONTEXT_BITS, CONTEXT_BINS = 0.5, 2, 32


class Neighbourhood(NamedTuple):
    """Which coefficients inform each other's scales.

    Coefficient k counts `parents[k]` with the weight `upward[k]`, and is counted by it with
    `downward[k]`. Then each row of `windows`, (start, stop, length, inner), pools a block with its
    row of `decays`. `masses` are the sums of the weights that each coefficient gives to others.
    """

    bands: Array
    parents: Array
    upward: Array
    downward: Array
    windows: Indices
    decays: Floats
    masses: Floats


@inline
def _bin(value: float, offset: float, bits: int, bins: int) -> int:
    return min((bits_of_float(offset + value) - bits_of_float(offset)) >> (52 - bits), bins - 1)


@kernel
def pool(sizes: Floats, around: Neighbourhood, sums: Floats, spare: Floats) -> None:
    """The weighted sum of the others' sizes, for each coefficient."""
    parents, upward, downward = around.parents, around.upward, around.downward
    for k in range(sizes.size):
        sums[k] = sizes[k] + upward[k] * sizes[parents[k]]
    for k in range(sizes.size):
        sums[parents[k]] += downward[k] * sizes[k]
    for row in range(len(around.windows)):
        start, stop, length, inner = around.windows[row]
        window_sums(sums[start:stop], length, inner, around.decays[row], spare)
    for k in range(sizes.size):
        sums[k] = max(sums[k] - sizes[k], 0.0)


@kernel
def classify(coefficients: Floats, variances: Floats, around: Neighbourhood, cells: Array) -> None:
    """Give each row of coefficients its cells."""
    size, bands, masses = cells.shape[1], around.bands, around.masses
    sizes, sums, spare = np.empty(size), np.empty(size), np.empty(size)
    for row in range(len(cells)):
        own, noise, cell = coefficients[row], variances[row], cells[row]
        for k in range(sizes.size):
            sizes[k] = abs(own[k]) / np.sqrt(noise[k])
        pool(sizes, around, sums, spare)
        for k in range(sizes.size):
            context = _bin(sums[k] / masses[k], CONTEXT_OFFSET, CONTEXT_BITS, CONTEXT_BINS)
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
    table: Floats,
    out: Floats,
) -> None:
    """Turn out[0] and out[1], coefficients and noise variances, into posterior means and variances.

    out[2] gets the log evidences. Few cells occur, so each is worked out when first met, into the
    row of `table` that `slots` then names. Row 0 holds the number of rows in use.
    """
    mean, variance, evidence = out[0], out[1], out[2]
    for k in range(cells.size):
        if slots[cells[k]] == 0:
            context, energy = cells[k] // ENERGY_BINS, cells[k] % ENERGY_BINS
            table[0, 0] += 1
            slot = int(table[0, 0])
            slots[cells[k]] = slot
            found = _posterior(laws[context], likelihoods[energy], gains, energies[energy])
            table[slot, 0], table[slot, 1], table[slot, 2] = found
            # The last bin has no upper end, so shrinking there could err without bound.
            if energy == ENERGY_BINS - 1:
                table[slot, 0] = 1.0
    for k in range(cells.size):
        row = slots[cells[k]]
        mean[k] *= table[row, 0]
        variance[k] *= table[row, 1]
        evidence[k] = table[row, 2]


@kernel
def blend(
    log_weight: Floats, mean: Floats, within: Floats, between: Floats, totals: Floats
) -> None:
    """Add a component to a running mixture at each point.

    The rows of `totals` are the largest log weight so far, the sum of the weights relative to it,
    and the mixture's mean, its variance within the components, and that between them.
    """
    top, weights, centre, inner, outer = totals[0], totals[1], totals[2], totals[3], totals[4]
    for k in range(mean.size):
        gap, offset = log_weight[k] - top[k], mean[k] - centre[k]
        ratio = exp(-abs(gap))
        old, new = (ratio * weights[k], 1.0) if gap > 0 else (weights[k], ratio)
        share = new / (old + new)
        top[k], weights[k] = max(log_weight[k], top[k]), old + new
        centre[k] += share * offset
        inner[k] += share * (within[k] - inner[k])
        outer[k] += share * (between[k] - outer[k] + (1 - share) * offset * offset)
