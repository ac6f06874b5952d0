"""A user's own prior on one wavelet basis, sampled exactly. The default fit supplies the noise."""

import math

import numpy as np

from ...checks import Floats, InputError
from ...families import Family, PExponential
from ...models.deconvolution.series.hamiltonian import LEAST_POWER
from ...models.deconvolution.series.likelihood import LinearLikelihood
from ...models.deconvolution.series.model import SeriesModel
from ...models.deconvolution.series.prior import BandPrior
from ...models.deconvolution.series.pyramid import GridBasis, WaveletGrid
from ...models.deconvolution.solver import Solver, root_mean_square
from ...priors import SeriesPrior
from .noise import Settled

WAVELET = "sym5"
# Before the data speak, a log scale falls by this much a level, as Brownian motion's does,
# give or take the spread. Scales that the user gives are held by a spread of almost nothing.
SLOPE, SPREAD, NO_SPREAD = 0.9, 0.7, 1e-6
# The least scale, in the function's units. Smaller ones would overflow when inverted.
LEAST_LOG_SCALE = -60.0


def under_prior(
    solver: Solver, settled: Settled, prior: Family | SeriesPrior, rho: float
) -> SeriesModel:
    """A family's scales are learnt. A series prior's are fixed, in the user's units."""
    operator, mean, as_given = (
        solver.operator,
        settled.solution.mean,
        isinstance(prior, SeriesPrior),
    )
    pyramid = WaveletGrid.around(operator.domain, getattr(operator, "periodic", False))
    offset = 0.0 if as_given or solver.nonnegative else float(mean.mean())
    unit = root_mean_square(mean - offset) or float(settled.sd.max())
    guess, y, slab = (mean - offset) / unit, settled.y, np.zeros(pyramid.counts.size)
    if isinstance(prior, SeriesPrior):
        # A band takes the scale of its level's first coefficient, among functions of mean square 1.
        firsts = [pyramid.counts[pyramid.levels < level].sum() for level in pyramid.levels]
        log_scales = prior.log_scales_for(pyramid.size)[firsts] + math.log(pyramid.size**0.5 / unit)
        bands = BandPrior(pyramid, np.maximum(log_scales, LEAST_LOG_SCALE), NO_SPREAD)
    else:
        log_scales = math.log(pyramid.size / pyramid.counts[0]) / 2 - SLOPE * pyramid.levels
        bands, slab = BandPrior(pyramid, log_scales, SPREAD), _tail_limits(pyramid, guess)
    flat = operator.apply(np.ones(operator.domain)).reshape(y.shape)
    weights = (
        ~np.isnan(y) * unit / settled.sd * math.sqrt(rho / settled.noise.spectrum(np.zeros(1))[0])
    )
    floor = 0.0 if solver.nonnegative else -math.inf
    likelihood = LinearLikelihood(operator, np.nan_to_num(y - offset * flat) / unit, weights, floor)
    family = prior.family if isinstance(prior, SeriesPrior) else prior
    return SeriesModel(likelihood, bands, family, WAVELET, slab, guess, offset, unit)


def _tail_limits(pyramid: WaveletGrid, guess: Floats) -> Floats:
    """Precisions that trim each band near the guess's largest coefficient there, or an edge's.

    Nothing in the data checks a heavy tail in a band that the operator erases.
    """
    largest = np.zeros(pyramid.counts.size)
    np.maximum.at(
        largest, pyramid.bands, GridBasis(pyramid, WAVELET, guess.shape).analyse(guess) ** 2
    )
    for band, parent in enumerate(pyramid.parents, 1):
        largest[band] = max(largest[band], largest[parent] / 4**guess.ndim)
    return 1 / np.maximum(largest, 1e-12)


def check_prior(prior: object) -> None:
    if (
        isinstance(prior, SeriesPrior)
        and isinstance(prior.scales, np.ndarray)
        and prior.scales.ndim
    ):
        raise InputError("prior's scales must be one number or a decay such as Geometric(1)")
    family = prior.family if isinstance(prior, SeriesPrior) else prior
    if isinstance(family, PExponential) and family.p < LEAST_POWER:
        raise InputError(f"prior's p must be at least {LEAST_POWER}: Horseshoe() is sparser still")
