"""The default prior of a wavelet coefficient, how it is learnt, and the posterior that it gives.

In units of its noise, a coefficient is N(0, v). The law of v depends on the coefficient's level
and on its context c: the mean size of its neighbours, parents and children, whose noise is
independent of its own. At first v / s^2 is beta-prime, which is a horseshoe with a sharper spike
and the same Cauchy tails, at the scale

    s^2 = a + b c^2 (c^2 / (c^2 + KNEE))^3,

with a and b learnt for each level. Where a context is common, EM then fits the law's shape as
well. The variances lie on a grid, so every posterior is a finite mixture of normals.
"""

import functools

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from ...kernels.denoising.shrinkage import CONTEXT_BINS, ENERGY_BINS

SPIKE_SHAPE, TAIL_SHAPE = 0.1, 0.5
# Squared contexts well below this are mostly noise, and hardly raise the scale.
KNEE = 7.0
# In EM, the horseshoe counts as much as this many coefficients of each context.
PRIOR_COUNT = 150
EM_STEPS = 20
# The log prior odds for the least a and b, a level of noise alone, against any other pair.
EMPTY_ODDS = 4.5

LOG_VARIANCES = np.arange(-5.0, 18.0)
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
LIKELIHOODS = np.exp(-np.outer(1 - GAINS, ENERGIES) / 2) * np.sqrt(1 - GAINS)[:, None] + 1e-100


def posterior_table(priors: Floats) -> Floats:
    """The posterior's mean over the datum, its variance and its log evidence, for every cell."""
    evidence, first, second = (priors * GAINS ** np.arange(3)[:, None, None]) @ LIKELIHOODS
    gain = first / evidence
    variance = gain + ENERGIES * np.maximum(second / evidence - gain**2, 0)
    gain[:, -1] = 1.0  # The last bin has no upper end, so shrinking there could err without bound.
    return np.stack([gain, variance, np.log(evidence)]).reshape(3, -1)


def tally(cells: Array) -> Array:
    """How many coefficients fall in each bin of context (rows) and of energy (columns)."""
    counts = np.bincount(cells.ravel(), minlength=CONTEXT_BINS * ENERGY_BINS)
    return counts.reshape(CONTEXT_BINS, ENERGY_BINS)


def learn(counts: Array, repeats: float) -> Floats:
    """The law of v in each context, from a tally that counts each datum `repeats` times."""
    contexts, energies = np.flatnonzero(counts.any(axis=1)), np.flatnonzero(counts.any(axis=0))
    seen, likelihoods = counts[contexts][:, energies] / repeats, LIKELIHOODS[:, energies]
    priors = _horseshoes()[_learn_scales(seen, likelihoods, contexts)]
    laws, start = priors[contexts], PRIOR_COUNT * priors[contexts]
    for _ in range(EM_STEPS if seen.sum() >= PRIOR_COUNT / 2 else 0):
        laws = start + laws * ((seen / (laws @ likelihoods)) @ likelihoods.T)
        laws /= laws.sum(axis=1, keepdims=True)
    priors[contexts] = laws
    return priors


def _learn_scales(seen: Floats, likelihoods: Floats, contexts: Array) -> Array:
    """Each context's scale: the posterior mean of its log, over the pairs (a, b)."""
    by_scale = seen @ np.log(_horseshoes() @ likelihoods).T
    candidates = _candidate_scales()
    log_posterior = by_scale[np.arange(contexts.size), candidates[:, contexts]].sum(axis=1)
    log_posterior[0] += EMPTY_ODDS
    weights = np.exp(log_posterior - log_posterior.max())
    return np.asarray(np.rint(weights @ candidates / weights.sum()), int)


@functools.cache
def _horseshoes() -> Floats:
    """The law of v at each scale. All variances below the grid count as its first."""
    below = 100
    log_ratios = np.arange(LOG_VARIANCES[0] - below, LOG_VARIANCES[-1] + 1)
    log_ratios = log_ratios - LOG_SQUARED_SCALES[:, None]
    mass = np.exp(
        SPIKE_SHAPE * log_ratios - (SPIKE_SHAPE + TAIL_SHAPE) * np.logaddexp(0, log_ratios)
    )
    mass[:, below] += mass[:, :below].sum(axis=1)
    return np.asarray(mass[:, below:] / mass[:, below:].sum(axis=1, keepdims=True))


@functools.cache
def _candidate_scales() -> Array:
    """The index of the scale for each pair (a, b) and each context."""
    squares = CONTEXTS**2
    rise = np.exp(LOG_SLOPES)[:, None] * squares * (squares / (squares + KNEE)) ** 3
    squared_scales = (np.exp(LOG_FLOORS)[:, None, None] + rise).reshape(-1, CONTEXT_BINS)
    edges = (LOG_SQUARED_SCALES[1:] + LOG_SQUARED_SCALES[:-1]) / 2
    return np.asarray(np.searchsorted(edges, np.log(squared_scales)))
