"""The sparse prior of a coefficient, how it is learnt, and the posterior that it gives.

In units of its noise, a coefficient is N(0, v), and v / s^2 is beta-prime: a horseshoe with a
sharper spike and the same Cauchy tails. The scale follows the coefficient's context c, which is the
mean size of its neighbours, whose noise is independent of its own:

    s^2 = a + b c^2 (c^2 / (c^2 + KNEE))^3,

with a and b learnt for each band. The scales lie on a ladder, so one table holds every posterior.
"""

import functools
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage

SPIKE_SHAPE, TAIL_SHAPE = 0.1, 0.5
# Squared contexts well below this are mostly noise, and hardly raise the scale.
KNEE = 7.0
# The log prior odds for the least a and b, a band of noise alone, against any other pair.
EMPTY_ODDS = 4.5
LOG_SQUARED_SCALES = np.arange(-18.0, 18.0, 0.5)


def _bin_centres(offset: float, bits: int, bins: int) -> Floats:
    octave, part = np.divmod(np.arange(bins), 2**bits)
    return np.asarray(offset * 2.0**octave * (1 + (part + 0.5) / 2**bits) - offset)


CONTEXTS, ENERGIES = (
    _bin_centres(*own) for own in (shrinkage.CONTEXT_BINNING, shrinkage.ENERGY_BINNING)
)


class Horseshoes(NamedTuple):
    """`table` has, for each rung and energy, the share of the datum that the posterior mean
    lacks, the variance and the log evidence. Its last rung is a flat prior. The rest is what
    `choose_scales` needs."""

    table: Array
    evidences: Floats
    rules: Array
    log_odds: Floats


def learnt_scales(counts: Array, worth: float) -> Array:
    """The rung of each band and context, from counts of cells. Band 0 has the flat prior."""
    scales = np.empty((*counts.shape[:-1], CONTEXTS.size), np.uint8)
    rows = counts.reshape(-1, counts.shape[-1])
    shrinkage.choose_scales(rows, worth, *horseshoes()[1:], scales.reshape(len(rows), -1))
    scales[..., 0, :] = LOG_SQUARED_SCALES.size
    return scales


@functools.cache
def horseshoes() -> Horseshoes:
    # The posterior is a mixture of normals over a grid of v. Its long lower tail adds only zeros.
    log_variances = np.arange(-105.0, 19.0)
    ratios = log_variances - LOG_SQUARED_SCALES[:, None]
    laws = np.exp(SPIKE_SHAPE * ratios - (SPIKE_SHAPE + TAIL_SHAPE) * np.logaddexp(0, ratios))
    laws /= laws.sum(axis=1, keepdims=True)
    lacks = 1 / (1 + np.exp(log_variances))  # Given v and a datum z, it is N(z - lack z, 1 - lack).
    likelihoods = np.exp(np.maximum(-np.outer(lacks, ENERGIES) / 2, -200)) * np.sqrt(lacks[:, None])
    evidence, first, second = ((laws * lacks**power) @ likelihoods for power in range(3))
    lack = first / evidence
    variance = 1 - lack + ENERGIES * np.maximum(second / evidence - lack**2, 0)
    lack[:, -1] = 0  # The last bin has no upper end, so shrinking there could err without bound.
    table = np.stack([lack, variance, np.log(evidence)], axis=-1)
    flat = np.broadcast_to([0, 1, 0], table[:1].shape)

    squares, floors, slopes = CONTEXTS**2, np.arange(-16.0, 16.0), np.arange(-7.5, 5.0, 1.5)
    rise = np.exp(slopes)[:, None] * squares * (squares / (squares + KNEE)) ** 3
    squared_scales = (np.exp(floors)[:, None, None] + rise).reshape(-1, CONTEXTS.size)
    edges = (LOG_SQUARED_SCALES[1:] + LOG_SQUARED_SCALES[:-1]) / 2
    return Horseshoes(
        np.vstack([table, flat]).astype(np.float32),
        np.log(evidence).T.copy(),
        np.searchsorted(edges, np.log(squared_scales.T)).astype(np.uint8, "C"),
        EMPTY_ODDS * (np.arange(len(squared_scales)) == 0),
    )
