"""The sparse prior of a coefficient, how it is learnt, and the posterior that it gives.

In units of its noise, a coefficient is N(0, v). The law of v depends on the coefficient's band
and on its context c: the mean size of its neighbours, whose noise is independent of its own. At
first v / s^2 is beta-prime, which is a horseshoe with a sharper spike and the same Cauchy tails,
at the scale

    s^2 = a + b c^2 (c^2 / (c^2 + KNEE))^3,

with a and b learnt for each band. Where a context is common, EM then fits the law's shape as well.
The variances lie on a grid, so every posterior is a finite mixture of normals.
"""

import functools

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import scales, shrinkage
from ...kernels.denoising.shrinkage import CONTEXT_BINS, ENERGY_BINS

SPIKE_SHAPE, TAIL_SHAPE = 0.1, 0.5
# Squared contexts well below this are mostly noise, and hardly raise the scale.
KNEE = 7.0
# In EM, the horseshoe counts as much as this many coefficients of each context.
PRIOR_COUNT = 150.0
EM_STEPS = 8
# The log prior odds for the least a and b, a band of noise alone, against any other pair.
EMPTY_ODDS = 4.5

LOG_VARIANCES = np.arange(-5.0, 19.0)
LOG_SQUARED_SCALES = np.arange(-18.0, 18.0, 0.5)
LOG_FLOORS, LOG_SLOPES = np.arange(-16.0, 16.0), np.arange(-7.5, 5.0, 1.5)


def _bin_centres(offset: float, bits: int, bins: int) -> Floats:
    octave, part = np.divmod(np.arange(bins), 2**bits)
    return np.asarray(offset * 2.0**octave * (1 + (part + 0.5) / 2**bits) - offset)


CONTEXTS = _bin_centres(shrinkage.CONTEXT_OFFSET, shrinkage.CONTEXT_BITS, CONTEXT_BINS)
ENERGIES = _bin_centres(shrinkage.ENERGY_OFFSET, shrinkage.ENERGY_BITS, ENERGY_BINS)
VARIANCES = np.append(0.0, np.exp(LOG_VARIANCES[1:]))
# Given v, a coefficient with datum z is N(gain z, gain).
GAINS = VARIANCES / (1 + VARIANCES)
# The floor keeps products clear of subnormal numbers, which are slow.
LIKELIHOODS = np.exp(-np.outer(ENERGIES, 1 - GAINS) / 2) * np.sqrt(1 - GAINS) + 1e-100


class SparsePrior:
    """Learnt from the cells of several bases, which all hold the same so many points."""

    def __init__(self, cells: Array, bands: int, points: int) -> None:
        counts = np.zeros((bands, CONTEXT_BINS, ENERGY_BINS), np.uint32)
        shrinkage.count_cells(cells.ravel(), counts.ravel())
        laws, worth = np.empty((bands, CONTEXT_BINS, GAINS.size)), points / cells.size
        scales.learn(counts, worth, _horseshoes(), LIKELIHOODS, PRIOR_COUNT, EM_STEPS, laws)
        #: The law of v in each band and context.
        self.laws = laws.reshape(-1, GAINS.size)
        self._slots = np.zeros(counts.size + 1, np.uint32)
        self._table = np.empty((counts.size + 1, 3), np.float32)

    def shrink(self, cells: Array, noise: Array, means: Floats, spreads: Array) -> None:
        """Turn coefficients with `noise` of these variances into their posterior means, in place,
        and fill the two `spreads` with their variances and log evidences."""
        law = self.laws, LIKELIHOODS, GAINS, ENERGIES
        shrinkage.shrink(cells, *law, self._slots, self._table, noise, means, spreads)


@functools.cache
def _horseshoes() -> scales.Horseshoes:
    below = 100  # All variances below the grid count as its first.
    log_ratios = np.arange(LOG_VARIANCES[0] - below, LOG_VARIANCES[-1] + 1)
    log_ratios = log_ratios - LOG_SQUARED_SCALES[:, None]
    mass = np.exp(
        SPIKE_SHAPE * log_ratios - (SPIKE_SHAPE + TAIL_SHAPE) * np.logaddexp(0, log_ratios)
    )
    mass[:, below] += mass[:, :below].sum(axis=1)
    laws = mass[:, below:] / mass[:, below:].sum(axis=1, keepdims=True)

    squares = CONTEXTS**2
    rise = np.exp(LOG_SLOPES)[:, None] * squares * (squares / (squares + KNEE)) ** 3
    squared_scales = (np.exp(LOG_FLOORS)[:, None, None] + rise).reshape(-1, CONTEXT_BINS)
    edges = (LOG_SQUARED_SCALES[1:] + LOG_SQUARED_SCALES[:-1]) / 2
    rules = np.searchsorted(edges, np.log(squared_scales.T)).astype(np.uint8)
    log_odds = EMPTY_ODDS * (np.arange(len(squared_scales)) == 0)
    return scales.Horseshoes(laws, np.log(LIKELIHOODS @ laws.T), rules, log_odds)
