"""Galerkin's projection estimator, and the choice of its level J (Trabs, sections 3 to 5).

A level j has a space V_j of the first `size` coefficients, and a resolution:

| basis           | size           | resolution |
|-----------------|----------------|------------|
| "wavelet"       | 2^((j + 1) d)  | 2^j        |
| "trigonometric" | (2 j + 1)^d    | j          |
| "sine"          | j^d            | j          |
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .bordering import solve_nested
from .checks import (
    Array,
    Floats,
    InputError,
    choice,
    count,
    fraction,
    positive,
    real_array,
    require,
)
from .kernels import galerkin as kernels
from .kernels.givens import new_triangle
from .operators import Matrix, Operator, check_operator, multiply, observed_operators

# A default threshold is the first multiple of the trend in the estimates' noise, plus the second
# of any excess, which lies in few directions and so has heavier tails. Both come from simulations
# of diagonal and dense operators with t = 1 or 2, s from 1.2 to 3, and eps from 1e-5 to 1e-2.
NOISE_MULTIPLE, EXCESS_MULTIPLE = 2.25, 6.0
# That noise is measured, for a matrix, by solving for this many vectors of random signs.
PROBES = 8
# Within these limits, matrix products beat rotations.
MOST_BORDERED_LEVELS, LEAST_BORDERED_SIZE = 12, 128


class Level(NamedTuple):
    """A level J, and the number of coefficients up to it: `InverseModel`'s `size`."""

    level: int
    size: int


class LepskiChoice(NamedTuple):
    """What `lepski` chose. For a batch of data sets, all but `levels` gain its leading axes."""

    level: Array
    size: Array
    estimate: Floats  # at that level, padded with zeros
    constant: Floats  # Delta
    levels: Array  # the candidates


class _Scale(NamedTuple):
    """The spaces V_j of one basis."""

    basis: str
    dimension: int

    def size(self, level: int) -> int:
        if self.basis == "wavelet":
            return 1 << (level + 1) * self.dimension
        return int((2 * level + 1 if self.basis == "trigonometric" else level) ** self.dimension)

    def resolution(self, levels: Array) -> Floats:
        return np.asarray(2.0**levels if self.basis == "wavelet" else 1.0 * levels)

    def level_below(self, resolution: float) -> Level:
        """The last level, if any beyond the first, whose resolution is at most this."""
        exact = math.log2(resolution) if self.basis == "wavelet" else resolution
        level = max(math.floor(exact * (1 + 1e-12)), 1)
        return Level(level, self.size(level))


def _scale(basis: str, dimension: int) -> _Scale:
    basis = choice("basis", basis, ("wavelet", "trigonometric", "sine"))
    return _Scale(basis, count("dimension", dimension))


class _Batch(NamedTuple):
    """Data sets in rows, with an operator for each or one for all."""

    y: Floats
    operators: Floats
    shape: tuple[int, ...]
    banded: bool

    def largest_size(self, least_squares: bool) -> int:
        return int(self.operators.shape[-1] if least_squares else min(self.operators.shape[1:]))


def _borrow(name: str, values: ArrayLike) -> Floats:
    """`real_array` without the copy, since operators can be large and are only read."""
    plain = type(values) is np.ndarray and values.dtype == np.float64 and values.size > 0
    return np.asarray(values) if plain and np.isfinite(values).all() else real_array(name, values)


def _batch(y: ArrayLike, operator: Operator, theta_observed: ArrayLike) -> _Batch:
    check_operator(operator)
    y, theta = np.atleast_1d(real_array("y", y)), _borrow("theta_observed", theta_observed)
    shape, dimensions = y.shape[:-1], operator.theta_dimensions()
    if theta.ndim <= (dimensions or 0):
        thetas = theta[np.newaxis]
    elif theta.shape[: len(shape)] == shape:
        thetas = theta.reshape(-1, *theta.shape[len(shape) :])
    else:
        raise InputError(
            f"theta_observed must start with the batch's shape {shape}, but has shape {theta.shape}"
        )
    values, y = observed_operators(operator, thetas, y.shape[-1]), y.reshape(-1, y.shape[-1])
    if np.iscomplexobj(values):  # Turn each pair back, which leaves real singular values.
        y, values = multiply(np.exp(-1j * np.angle(values)), y), abs(values)
    banded = isinstance(operator, Matrix) and operator.bandwidth is not None
    return _Batch(np.ascontiguousarray(y), np.ascontiguousarray(values), shape, banded)


def _project(
    batch: _Batch, sizes: Array, cutoff: ArrayLike | None, least_squares: bool, probes: int = 1
) -> tuple[Floats, Floats]:
    """The estimates at each of the rising sizes, and what each does to white noise."""
    cutoffs = np.full(sizes.size, math.inf)
    if cutoff is not None:
        given = real_array("cutoff", cutoff)
        require("cutoff", given, given > 0, "be positive")
        if given.shape not in ((), sizes.shape):
            raise InputError(f"cutoff must be one number or {sizes.size}, not {given.size}")
        cutoffs[:] = given
    estimates = np.zeros((len(batch.y), sizes.size, sizes[-1]))
    gains = np.zeros(estimates.shape[:2])
    if batch.operators.ndim == 2:
        kernels.project_diagonal(batch.operators, batch.y, sizes, cutoffs, estimates, gains)
        return estimates, gains
    signs = np.sign(np.random.default_rng(0).standard_normal((probes, sizes[-1])))
    few_and_large = sizes.size <= MOST_BORDERED_LEVELS and sizes[-1] >= LEAST_BORDERED_SIZE
    if few_and_large and cutoff is None and not (least_squares or batch.banded):
        for b, y in enumerate(batch.y):
            right = np.vstack([y[: sizes[-1]], signs]).T
            with np.errstate(all="ignore"):
                solved = solve_nested(batch.operators[b % len(batch.operators)], right, sizes)
            if solved is None:
                break
            estimates[b] = solved[..., 0]
            gains[b] = np.sqrt((solved[..., 1:] ** 2).sum(axis=1).mean(axis=1))
        else:
            return estimates, gains
    kernels.project_dense(
        *(batch.operators, batch.y, sizes, cutoffs, bool(least_squares)),
        *(new_triangle(sizes[-1]), signs, estimates, gains),
    )
    return estimates, gains


def galerkin(
    y: ArrayLike,
    operator: Operator,
    theta_observed: ArrayLike,
    size: ArrayLike | None = None,
    *,
    cutoff: ArrayLike | None = None,
    least_squares: bool = False,
) -> Floats:
    """The projection estimator (3.6): the solution of K_T f = Y on the first `size` coefficients.

    It is zero where that system is singular, or where the spectral norm of its inverse exceeds
    `cutoff`, the paper's tau / sigma_j. With `least_squares` it is Remark 7's estimator, which
    uses every row of a matrix.

    `size` may be a rising sequence, with one `cutoff` for each; the estimates then share their
    work, and are padded with zeros. Leading axes of `y` and `theta_observed` are replications.
    The result has those axes, then one for the sizes if there are several, then coefficients.
    """
    batch = _batch(y, operator, theta_observed)
    largest = batch.largest_size(least_squares)
    given = np.asarray(largest if size is None else size)
    sizes = np.array([count("size", each) for each in given.ravel().tolist()], dtype=np.int64)
    if given.ndim > 1 or not sizes.size or (np.diff(sizes) <= 0).any():
        raise InputError(f"size must be a number or a rising sequence, not {size!r}")
    if sizes[-1] > largest:
        raise InputError(f"size is {sizes[-1]}, but the operator allows at most {largest}")
    estimates, _ = _project(batch, sizes, cutoff, least_squares)
    return estimates.reshape(*batch.shape, *given.shape, -1)


def lepski(
    y: ArrayLike,
    operator: Operator,
    noise: float,
    theta_observed: ArrayLike,
    theta_noise: float = 0.0,
    *,
    ill_posedness: float,
    basis: str = "wavelet",
    dimension: int = 1,
    least_smoothness: float = 1.0,
    max_level: int | None = None,
    constant: float | None = None,
    cutoff: ArrayLike | None = None,
    least_squares: bool = False,
) -> LepskiChoice:
    """Section 5's level: the least j whose `galerkin` estimate is near all those above it.

    Near means |f_i - f_j| <= Delta eps (log eps)^2 r_i^(t + d/2), with r the resolution, t the
    `ill_posedness` and d the `dimension`. Delta is `constant`. By default it is calibrated on
    the observed operator, so that the median threshold is 2.25 times the noise in its level's
    estimate; a level far from that trend gets a threshold that follows its own noise.

    The candidates run from 1 to `max_level`, as far as the data reach. By default they end at
    the resolution eps^(-1 / (`least_smoothness` + t + d/2)), where data of 10 or more count eps
    in their own power of ten. Pass the chosen `size` to `InverseModel` for the empirical Bayes
    posterior.
    """
    batch, scale = _batch(y, operator, theta_observed), _scale(basis, dimension)
    noise, theta_noise = (
        fraction("noise", noise),
        positive("theta_noise", theta_noise, or_zero=True),
    )
    power = positive("ill_posedness", ill_posedness, or_zero=True) + scale.dimension / 2
    rate = positive("least_smoothness", least_smoothness, or_zero=True) + power
    unit = 10.0 ** math.floor(math.log10(max(abs(batch.y).max(), 1)))
    reach = (noise / unit) ** (-1 / rate)
    top = scale.level_below(reach).level if max_level is None else count("max_level", max_level)
    sizes = _sizes(scale, top, batch.largest_size(least_squares))
    levels = np.arange(1, sizes.size + 1)
    probes = PROBES if constant is None else 1
    estimates, gains = _project(batch, sizes, cutoff, least_squares, probes)
    shape = noise * math.log(noise) ** 2 * scale.resolution(levels) ** power
    if constant is None:
        spreads = gains * _effective_noise(operator, estimates, sizes, noise, theta_noise)
        constants, thresholds = _calibrate(spreads, shape)
    else:
        constants = np.full(len(estimates), positive("constant", constant))
        thresholds = np.outer(constants, shape)
    chosen = np.empty(len(estimates), dtype=np.int64)
    kernels.choose_levels(estimates, sizes, thresholds, chosen)
    return LepskiChoice(
        level=levels[chosen].reshape(batch.shape)[()],
        size=sizes[chosen].reshape(batch.shape)[()],
        estimate=estimates[np.arange(chosen.size), chosen].reshape(*batch.shape, -1),
        constant=constants.reshape(batch.shape)[()],
        levels=levels,
    )


def _sizes(scale: _Scale, top: int, largest: int) -> Array:
    """The sizes of levels 1 to `top`, as far as they fit."""
    sizes: list[int] = []
    while len(sizes) < top and (size := scale.size(len(sizes) + 1)) <= largest:
        sizes.append(size)
    if not sizes:
        raise InputError(f"level 1 needs {scale.size(1)} coefficients, but there are {largest}")
    return np.array(sizes)


def _effective_noise(
    operator: Operator, estimates: Floats, sizes: Array, noise: float, theta_noise: float
) -> Floats:
    """The sd of Y - K_T f. The noise in a matrix adds delta |f_k| for each entry of a row."""
    if not isinstance(operator, Matrix):
        return np.asarray(noise)
    entries = sizes if operator.bandwidth is None else 1 + np.sum(operator.bandwidth)
    energy = np.einsum("bk,bk->b", estimates[:, 0], estimates[:, 0])
    added = theta_noise**2 * np.outer(energy, np.minimum(entries / sizes, 1))
    return np.asarray(np.sqrt(noise**2 + added))


def _calibrate(spreads: Floats, shape: Floats) -> tuple[Floats, Floats]:
    """Delta and the thresholds, from the size of the noise in each level's estimate.

    A level that T happens to make nearly singular has more noise than the trend, and must not
    overrule those below it. Under a severely ill-posed operator the first levels have far less,
    and must still be told apart. One that is cut off has no spread, and no say.
    """
    middle = shape.size - 1 - (spreads > 0).sum(axis=1) // 2
    medians = np.sort(spreads / shape)[np.arange(len(spreads)), middle]
    trend = np.outer(medians, shape)
    widened = NOISE_MULTIPLE * trend + EXCESS_MULTIPLE * np.maximum(spreads - trend, 0)
    thresholds = np.minimum(widened, EXCESS_MULTIPLE * spreads)
    return NOISE_MULTIPLE * medians, np.where(spreads > 0, thresholds, math.inf)


def mild_level(
    noise: float,
    smoothness: float,
    ill_posedness: float,
    *,
    basis: str = "wavelet",
    dimension: int = 1,
) -> Level:
    """Theorem 10's level: resolution (eps log(1 / eps))^(-2 / (2 s + 2 t + d)), rounded down."""
    scale, noise = _scale(basis, dimension), fraction("noise", noise)
    power = positive("smoothness", smoothness) + scale.dimension / 2
    power += positive("ill_posedness", ill_posedness, or_zero=True)
    return scale.level_below((-noise * math.log(noise)) ** (-1 / power))


def severe_level(
    noise: float,
    theta_noise: float,
    rate: float,
    ill_posedness: float,
    *,
    basis: str = "wavelet",
    dimension: int = 1,
) -> Level:
    """Theorem 12's level: resolution (-log(max(eps, delta)) / (2 r))^(1 / t), rounded down.

    It is for singular values exp(-r resolution^t), with r the `rate` and t the `ill_posedness`.
    """
    worst = max(fraction("noise", noise), positive("theta_noise", theta_noise, or_zero=True))
    base = -math.log(fraction("theta_noise", worst)) / (2 * positive("rate", rate))
    resolution = base ** (1 / positive("ill_posedness", ill_posedness))
    return _scale(basis, dimension).level_below(resolution)
