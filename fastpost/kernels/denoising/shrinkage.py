"""The loops of the denoiser: each coefficient's context, its posterior, and the mixing of bases.

A coefficient's size is its absolute value over its noise's sd, and its energy is the square of
that. Values are binned by their leading bits, which gives a logarithm for free.
"""

import numpy as np

from ..elementary import bits_of_float, exp
from ..jit import Array, Floats, inline, kernel

# Bins split each doubling of (offset + value) into 2^bits equal parts.
ENERGY_OFFSET, ENERGY_BITS, ENERGY_BINS = 8.0, 5, 512
CONTEXT_OFFSET, CONTEXT_BITS, CONTEXT_BINS = 0.5, 2, 32


@inline
def _bin(value: float, offset: float, bits: int, bins: int) -> int:
    return min((bits_of_float(offset + value) - bits_of_float(offset)) >> (52 - bits), bins - 1)


@kernel
def classify(sizes: Floats, sums: Floats, masses: Floats, cells: Array) -> None:
    """Give each coefficient its cell: the bin of its context, and the bin of its own energy.

    `sums` are weighted sums of the sizes around each coefficient, in which its own has weight 1.
    The weights add up to `masses`, which all rows share. The context is the others' mean.
    """
    for row in range(sizes.shape[0]):
        size, total, cell = sizes[row], sums[row], cells[row]
        for k in range(masses.size):
            context = max(total[k] - size[k], 0.0) / (masses[k] - 1)
            cell[k] = ENERGY_BINS * _bin(
                context, CONTEXT_OFFSET, CONTEXT_BITS, CONTEXT_BINS
            ) + _bin(size[k] * size[k], ENERGY_OFFSET, ENERGY_BITS, ENERGY_BINS)


@kernel
def shrink(cells: Array, table: Floats, mean: Floats, variance: Floats, evidence: Floats) -> None:
    """Turn coefficients and their noise variances, in place, into posterior means and variances."""
    for k in range(cells.size):
        mean[k] *= table[0, cells[k]]
        variance[k] *= table[1, cells[k]]
        evidence[k] = table[2, cells[k]]


@kernel
def deviate(
    cells: Array,
    posteriors: Array,
    priors: Floats,
    likelihoods: Floats,
    gains: Floats,
    share: float,
    uniforms: Floats,
    normals: Floats,
) -> None:
    """Turn `normals`, shaped (draw, coefficient), into draws of each posterior less its mean.

    A row of `posteriors` holds the datum, its noise's variance, the mean gain and the variance.
    Only `share` of that variance is drawn through a random gain; the rest is normal. A cell's
    context counts on through the levels, as the rows of `priors` do.
    """
    cumulative, root = np.empty(gains.size), np.sqrt(share)
    for k in range(cells.size):
        context, energy = divmod(cells[k], ENERGY_BINS)
        total = 0.0
        for pick in range(gains.size):
            total += priors[context, pick] * likelihoods[pick, energy]
            cumulative[pick] = total
        datum, noise, mean_gain = posteriors[k, 0], posteriors[k, 1], posteriors[k, 2]
        normal_part = (1 - share) * posteriors[k, 3]
        for draw in range(uniforms.shape[0]):
            pick = 0
            while cumulative[pick] < uniforms[draw, k] * total:
                pick += 1
            # The last bin is not shrunk.
            gain = gains[pick] if energy < ENERGY_BINS - 1 else 1.0
            normals[draw, k] *= np.sqrt(normal_part + share * gain * noise)
            normals[draw, k] += root * (gain - mean_gain) * datum


@kernel
def window_sums(values: Floats, decay: float, sums: Floats) -> None:
    """sums[:, k] = sum over j of decay^|k - j| values[:, j]."""
    rows, length = values.shape
    for row in range(rows):
        source, target = values[row], sums[row]
        for k in range(length):
            target[k] = -source[k]
        forward = backward = 0.0
        for k in range(length):
            opposite = np.uint64(length - 1 - k)
            forward = decay * forward + source[k]
            backward = decay * backward + source[opposite]
            target[k] += forward
            target[opposite] += backward


@kernel
def blend(
    log_weight: Floats,
    mean: Floats,
    within: Floats,
    between: Floats,
    centre: Floats,
    totals: Floats,
) -> None:
    """Add a component to a running mixture at each point.

    The rows of `totals` are the largest log weight so far and, relative to it, the sums of the
    weights, of the weighted first and second moments of the bases' means about `centre`, and of
    the weighted variances within the bases. `between` is the variance among a component's own.
    """
    top, weights, first, second, inner = totals[0], totals[1], totals[2], totals[3], totals[4]
    for k in range(centre.size):
        gap, offset = log_weight[k] - top[k], mean[k] - centre[k]
        ratio = exp(-abs(gap))
        old, new = (ratio, 1.0) if gap > 0 else (1.0, ratio)
        top[k] = log_weight[k] if gap > 0 else top[k]
        weights[k] = old * weights[k] + new
        first[k] = old * first[k] + new * offset
        second[k] = old * second[k] + new * (offset * offset + between[k])
        inner[k] = old * inner[k] + new * within[k]
