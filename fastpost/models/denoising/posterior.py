"""The denoiser's posterior on a grid: wavelets, local cosines and splines, mixed by Stein's risk.

Each of them gives a mean m and a variance v. By Tweedie's formula v is also the noise's variance
times dm / dy, so (y - m)^2 + 2 v estimates the squared error plus that variance, without bias.
"""

import collections
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from ...parallel import threaded_map
from ...progress import Progress
from ...windows import window_means, window_sums
from . import stationary
from .bases import MIXINGS, Bases, Cosines, Wavelets
from .completion import REACH, Completed, completed, refilled
from .sparse import Shrunk, mixture, sparse_posterior

# For a signal, and for an image or a volume. Haar's gain most from further shifts.
WAVELETS = ("haar", "haar", "db2", "sym4", "sym10"), ("haar", "db2", "sym4", "sym8")
COSINE_LENGTHS = (32, 128, 512, 2048)
# A part's weight is exp(-risk / 4), at which Leung and Barron show that a mixture is as good as
# its best part. The risk is summed over this reach.
RISK_TEMPER, RISK_REACH = 0.25, 300.0
# The one calibration. An average over many bases errs by less than each one's posterior expects:
# by this share of the variance where it smooths most, and by none where it follows the data. In an
# image, the texture that all of them lose makes up for that. A volume has most to average.
AVERAGING_GAINS = (0.2, 0.0, 0.4)
# Doubt about a feature can leave a cell with this many times its noise's variance.
MOST_LEVERAGE = 2.0
# Cosines with less than this share of the weight are left out of the draws.
LEAST_SHARE = 0.02
# Below this many samples, threads only queue for the interpreter.
THREADED_SAMPLES = 2**15

# What the sparse priors are learnt from: each basis' counts of its coefficients' cells.
Counts = Mapping[tuple[object, ...], Array]


class Cycles(NamedTuple):
    """Cosines, their first shift's coefficients' variances, and their weight at each cell."""

    bases: Cosines
    variances: Array
    weights: Floats


class GridPosterior(NamedTuple):
    """The mean and the variance at each cell, and the data as they were completed."""

    mean: Floats
    variance: Floats
    data: Completed
    cycles: Sequence[Cycles] = ()
    counts: Counts = {}


class Settings(NamedTuple):
    """With a `wavelet`, that alone is used. `shared` counts stand in for the data's own."""

    wavelet: str | None = None
    threads: int | None = 1
    spacing: Floats | None = None
    shared: Counts = {}

    def bases(self, shape: tuple[int, ...]) -> list[Bases]:
        planar = len(shape) > 1
        names = (self.wavelet,) * (2 - planar) if self.wavelet else WAVELETS[planar]
        lengths = () if planar or self.wavelet else COSINE_LENGTHS
        return [
            *(Wavelets.around(shape, name, turn, self.spacing) for turn, name in enumerate(names)),
            *(Cosines(shape, length) for length in lengths if length < shape[0]),
        ]


@dataclass(frozen=True)
class GridData:
    """Values on an even grid, NaN where their `precision` is 0.

    `spectra` are those of correlated noise. A signal's points may lie `displacements` from their
    cells' centres. The noise is judged to be `skew` times its variance in the sparse bases.
    Counts come with a `pilot` estimate's mean and variance.
    """

    values: Floats
    precision: Floats
    spectra: Floats | None = None
    displacements: Floats | None = None
    follows_signal: bool = False
    skew: Floats | float = 1.0
    pilot: Floats | None = None

    @functools.cached_property
    def gain(self) -> float:
        """The noise's power at low frequencies, where smoothing leaves it, over its mean power."""
        return 1.0 if self.spectra is None else float(self.spectra[:, 0].prod())

    @functools.cached_property
    def level_variance(self) -> float:
        """That of the data's weighted mean."""
        return float(self.gain / self.precision.sum())

    def complete(self) -> Completed:
        return completed(
            self.values, self.precision, self.displacements, self.gain, self.follows_signal
        )

    def posterior(self, wavelet: str | None, threads: int | None) -> GridPosterior:
        return posteriors([self], Settings(wavelet, threads))[0]


def posteriors(grids: Sequence[GridData], settings: Settings) -> list[GridPosterior]:
    """Of data of one shape, which go through the bases together but learn their own priors."""
    with Progress("fitting the stationary models"):
        data = [grid.complete() for grid in grids]
    data = [own._replace(spline=None) for own in data] if settings.wavelet else data
    found = _fitted(dict(enumerate(zip(grids, data, strict=True))), settings)
    # The stationary models must be rough everywhere to follow a jump. A first fit need not.
    again = {
        k: (grid, refilled(data[k], grid.values, grid.displacements, found[k].mean))
        for k, grid in enumerate(grids)
        if data[k].own.min() < 1
    }
    found |= _fitted(again, settings)
    return [found[k] for k in range(len(grids))]


def _fitted(
    jobs: dict[int, tuple[GridData, Completed]], settings: Settings
) -> dict[int, GridPosterior]:
    """Those whose noise is of one kind make a stack."""
    kinds, found = collections.defaultdict(list), {}
    for k, (grid, data) in jobs.items():
        kinds[grid.spectra is None, np.ptp(data.variance * grid.skew) == 0].append(k)
    for (white, constant), members in kinds.items():
        grids, data = zip(*(jobs[k] for k in members), strict=True)
        variances = np.array([own.variance * grid.skew for grid, own in zip(grids, data)])
        spectra = None if white else np.array([grid.spectra for grid in grids])
        shrunk = _shrunk(np.array([own.values for own in data]), variances, constant, spectra, settings)
        for row, k in enumerate(members):
            found[k] = _mixed(*jobs[k], {bases: own.row(row) for bases, own in shrunk.items()})
    return found


def _shrunk(
    values: Floats, variances: Floats, constant: bool, spectra: Floats | None, settings: Settings
) -> dict[Bases, Shrunk]:
    """In units of each signal's least noise."""
    each, bases = tuple(range(1, values.ndim)), settings.bases(values.shape[1:])
    units = variances.min(axis=each, keepdims=True)
    # Cosines have no constant among them, so the overall level gets a flat prior of its own.
    level = np.average(values, each, 1 / variances, keepdims=True)
    values, relative = (values - level) / np.sqrt(units), None if constant else variances / units
    margin = max(own.margins[0][1] * isinstance(own, Cosines) for own in bases)
    extended = np.array([stationary.extended(own, margin) for own in values]) if margin else values

    def shrunk(own: Bases) -> Shrunk:
        if isinstance(own, Wavelets):
            padded = own.mirrored(values)
        else:
            padded = extended[:, margin - own.margins[0][0] :][:, : own.padded[0]].copy()
        found = sparse_posterior(own, padded, relative, spectra, settings.shared.get(own.key))
        bar.advance()
        return found

    threads = settings.threads if values[0].size >= THREADED_SAMPLES else 1
    with Progress("denoising", len(bases)) as bar:
        return dict(zip(bases, threaded_map(shrunk, bases, threads), strict=True))


def _mixed(grid: GridData, data: Completed, shrunk: dict[Bases, Shrunk]) -> GridPosterior:
    """The wavelets are mixed by their evidence, and then with the other parts by their risk."""
    y, noise = data.values, data.variance * grid.skew
    cosines = [own for own in shrunk if isinstance(own, Cosines)]
    wavelets = np.array([own.fields for bases, own in shrunk.items() if bases not in cosines])
    sparse = [shrunk[own].fields for own in cosines] + [mixture(wavelets, MIXINGS[y.ndim > 1].temper)]
    others = [own[:2] for own in (grid.pilot, data.spline) if own is not None]
    parts, unit = np.empty((len(sparse) + len(others), 3, *y.shape)), noise.min()
    for index, (removed, variance) in enumerate(sparse):
        level_variance = grid.level_variance * (index < len(cosines))
        part = y - np.sqrt(unit) * removed, _as_observed(unit * variance, data) + level_variance
        parts[index, :2] = part if noise.max() == unit else _held_to(grid.pilot, *part, data)
    for index, other in enumerate(others, len(sparse)):
        parts[index, :2] = other
    scale = -RISK_TEMPER * (data.own == 1) / (data.variance * grid.gain)
    for mean, variance, log_weight in parts if len(parts) > 1 else ():
        np.multiply(scale, (y - mean) ** 2 + 2 * variance, out=log_weight)
        window_sums(log_weight, RISK_REACH, copy=False)
    mean, variance = mixture(parts, 2 * RISK_TEMPER) if len(parts) > 1 else parts[0, :2]
    variance *= 1 - AVERAGING_GAINS[y.ndim - 1] * np.maximum(1 - variance / data.variance, 0)
    cycles = [
        Cycles(own, unit * shrunk[own].coefficients.astype(float), weights.copy())
        for own, weights in zip(cosines, parts[:, 2], strict=False)
        if weights.mean() > LEAST_SHARE
    ]
    counts = {bases.key: own.counts for bases, own in shrunk.items()}
    return GridPosterior(mean, variance, data, cycles, counts)


def _held_to(
    pilot: Floats | None, mean: Floats, variance: Floats, data: Completed
) -> tuple[Floats, Floats]:
    """A basis spreads loud noise over the quiet cells nearby, where the pilot or the datum is better."""
    known, known_variance = (data.values, data.variance) if pilot is None else pilot
    excess = np.maximum(data.own * variance / (MOST_LEVERAGE * known_variance), 1)
    return known + (mean - known) / excess, variance / excess


def _as_observed(variance: Floats, data: Completed) -> Floats:
    """A basis' variance, had it known that its padding and some of its cells were no fresh data.

    What the neighbours say of a cell has a precision in proportion to the share that are observed.
    """
    leverage = variance / data.variance
    for axis, length in enumerate(leverage.shape):
        lines = leverage.reshape(-1, length, leverage[(0,) * (axis + 1)].size)
        shrinkage.raise_near_ends(lines, 1 / leverage.ndim)
    if data.own.min() == 1:
        return np.asarray(leverage * data.variance)
    reach = REACH ** (1 / variance.ndim) / variance.ndim
    share = window_means(data.own, np.ones(variance.shape), reach)
    # Filled values are smooth, and make the fit look surer than it is around them.
    around = np.maximum(leverage, window_means(leverage, data.own, reach))
    leverage = np.where(data.own < 1, around, leverage)
    precision = share * np.maximum(1 / leverage - 1, 0) + data.own * np.minimum(1 / leverage, 1)
    most = leverage * data.variance + data.gap_variance + data.own * data.variance
    return np.asarray(data.variance / np.maximum(precision, data.variance / most))
