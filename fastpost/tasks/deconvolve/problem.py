"""A user's linear problem, put in units where the function is of order one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...checks import Floats, InputError
from ...families import Family, PExponential
from ...models.deconvolution.hamiltonian import LEAST_POWER
from ...models.deconvolution.maps import LinearMap
from ...models.deconvolution.prior import BandPrior
from ...models.deconvolution.pyramid import Shape, ShiftedBasis, WaveletGrid
from ...models.deconvolution.readout import KernelError
from ...priors import SeriesPrior
from .noise import NoiseModel

MOST_COEFFICIENTS = 2**22
# Before the data speak, a log scale falls by this much a level, as Brownian motion's does,
# give or take the spread. Scales that the user gives are held by a spread of almost nothing.
SLOPE, SPREAD, NO_SPREAD = 0.9, 0.7, 1e-6
# An operator is blind to a function's level, or to its shape, if it passes less than this share.
LEAST_GAIN = 1e-2
# Differences below this share of the data's size are rounding errors.
ROUNDING = 1e-13
# The least scale, in the function's units. Smaller ones would overflow when inverted.
LEAST_LOG_SCALE = -60.0


@dataclass(frozen=True)
class Problem:
    """y = operator f + noise, where the user wants f within `window`.

    The last three fields are for its `Fit`.
    """

    y: Floats
    operator: LinearMap
    pyramid: WaveletGrid
    window: Shape
    noise: NoiseModel
    nonnegative: bool
    kernel_error: KernelError | None = None
    indirect: bool = False
    notes: tuple[str, ...] = ()
    details: dict[str, Any] | None = None


@dataclass(frozen=True)
class Units:
    """f = offset + unit * g, and `data` is what g must explain, with 0 where it is missing.

    The operator multiplies the size of a typical function by `gain`.
    """

    offset: float
    unit: float
    gain: float
    data: Floats


def root_mean_square(values: Floats) -> float:
    largest = abs(values).max()
    return float(largest * np.sqrt(np.mean((values / largest) ** 2))) if largest else 0.0


def default_log_scales(pyramid: WaveletGrid) -> Floats:
    """The log scales of a rough function of order one."""
    return math.log(pyramid.size / pyramid.counts[0]) / 2 - SLOPE * pyramid.levels


def choose_units(problem: Problem, noise: float, *, centred: bool) -> Units:
    """The constant that fits best, and the size of what is left. The unit is 0 if nothing is."""
    operator, pyramid, y = problem.operator, problem.pyramid, problem.y
    seen = ~np.isnan(y)
    basis = ShiftedBasis(pyramid, "sym4", (0,) * len(pyramid.shape), operator.domain)
    normals = np.random.default_rng(0).standard_normal(pyramid.size)
    typical = basis.synthesise(np.exp(default_log_scales(pyramid))[pyramid.bands] * normals)
    image = operator.apply(typical)[seen] / root_mean_square(typical)
    gain = root_mean_square(image)
    if not math.isfinite(gain):
        raise InputError("the operator returned values that are not finite")
    if gain == 0:
        raise InputError("the operator is zero wherever y is observed, so y says nothing about f")
    flat = operator.apply(np.ones(operator.domain)) / gain
    offset, left, least = 0.0, np.where(seen, y, 0.0), noise
    if centred and root_mean_square(flat[seen]) > LEAST_GAIN:
        projection = flat[seen] / (flat[seen] @ flat[seen])
        offset = float(projection @ y[seen])
        left = np.where(seen, y - offset * flat, 0.0)
        if root_mean_square(image - projection @ image * flat[seen]) < LEAST_GAIN * gain:
            # Only the level is seen, so flat data are no sign of a flat function.
            least = max(noise, root_mean_square(y[seen]))
    size = max(root_mean_square(left[seen]), least)
    if size <= ROUNDING * abs(y[seen]).max():
        return Units(offset / gain, 0.0, gain, np.zeros(y.shape))
    return Units(offset / gain, size / gain, gain, left / size * gain)


def band_prior(prior: Family | SeriesPrior | None, pyramid: WaveletGrid, unit: float) -> BandPrior:
    """A family's scales are learnt. A series prior's are fixed, in the user's units."""
    if not isinstance(prior, SeriesPrior):
        return BandPrior(pyramid, default_log_scales(pyramid), SPREAD)
    # A band takes the scale of its level's first coefficient, among functions of mean square 1.
    firsts = np.array([pyramid.counts[pyramid.levels < level].sum() for level in pyramid.levels])
    log_scales = prior.log_scales_for(pyramid.size)[firsts]
    log_scales += math.log(pyramid.size) / 2 - math.log(unit or 1)
    return BandPrior(pyramid, np.maximum(log_scales, LEAST_LOG_SCALE), NO_SPREAD)


def check_size(size: int) -> None:
    if size > MOST_COEFFICIENTS:
        raise InputError(
            f"this needs {size:,} wavelet coefficients, but the limit is {MOST_COEFFICIENTS:,}: "
            "bin the data, or take them in pieces"
        )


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
