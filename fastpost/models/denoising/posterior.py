"""The denoiser's posterior on a grid: wavelets, local cosines and splines, mixed by Stein's risk.

Each of them gives a mean m and a variance v. By Tweedie's formula v is also the noise's variance
times dm / dy, so (y - m)^2 + 2 v estimates the squared error plus that variance, without bias.
"""

import collections
import functools
import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from ...noise.tones import extended
from ...parallel import threaded_map
from ...progress import Progress
from ...windows import window_means, window_sums
from .bases import MIXINGS, Bases, Cosines, Wavelets
from .completion import REACH, Completed, completed, refilled
from .sparse import Shrunk, mixture, room_for, sparse_posterior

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
# The log prior odds for the spline. It has two parameters, so its risk is the least flattered.
SPLINE_ODDS = 1.0
# Below this many samples, threads only queue for the interpreter.
THREADED_SAMPLES = 2**15

# What the sparse priors are learnt from: each basis' counts of its coefficients' cells.
Counts = Mapping[tuple[object, ...], Array]
NO_COUNTS: Counts = {}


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
    counts: Counts = NO_COUNTS


class Settings(NamedTuple):
    """With a `wavelet`, that alone is used. `shared` counts are from other data like these."""

    wavelet: str | None = None
    threads: int | None = 1
    spacing: Floats | None = None
    shared: Counts = NO_COUNTS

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


Job = tuple[GridData, Completed]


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


def _fitted(jobs: dict[int, Job], settings: Settings) -> dict[int, GridPosterior]:
    """Those whose noise is of one kind make a stack."""
    kinds: dict[tuple[bool, bool], dict[int, Job]] = collections.defaultdict(dict)
    found: dict[int, GridPosterior] = {}
    for k, (grid, data) in jobs.items():
        kinds[grid.spectra is None, np.ptp(data.variance * grid.skew) == 0][k] = grid, data
    for (_, constant), stack in kinds.items():
        found |= dict(zip(stack, _stacked(list(stack.values()), constant, settings), strict=True))
    return found


def _stacked(jobs: list[Job], constant: bool, settings: Settings) -> list[GridPosterior]:
    """Each is scaled to its least noise. Cosines have no constant among them, so its level goes."""
    values = np.array([data.values for _, data in jobs])
    variances = np.array([data.variance * grid.skew for grid, data in jobs])
    spectra = None if jobs[0][0].spectra is None else np.array([grid.spectra for grid, _ in jobs])
    each, bases = tuple(range(1, values.ndim)), settings.bases(values.shape[1:])
    units = variances.min(axis=each, keepdims=True)
    values -= np.average(values, each, None if constant else 1 / variances, keepdims=True)
    values /= np.sqrt(units)
    relative = None if constant else variances / units
    margin = max(own.margins[0][1] * isinstance(own, Cosines) for own in bases)
    longer = np.array([extended(own, margin) for own in values]) if margin else values
    # Two more parts are for a spline and a pilot. Each thread reuses its room.
    parts, local = np.empty((len(jobs), len(bases) + 2, 3, *values.shape[1:])), threading.local()
    size = max(room_for(own, len(jobs)) for own in bases)

    def shrunk(index: int) -> Shrunk:
        own, shared = bases[index], settings.shared.get(bases[index].key)
        if not hasattr(local, "room"):
            local.room = np.empty(size, np.float32)
        if isinstance(own, Wavelets):
            padded = own.mirrored(values)
        else:
            padded = longer[:, margin - own.margins[0][0] :][:, : own.padded[0]].copy()
        found = sparse_posterior(
            own, padded, relative, spectra, shared, local.room, parts[:, index]
        )
        bar.advance()
        return found

    threads = settings.threads if values[0].size >= THREADED_SAMPLES else 1
    with Progress("denoising", len(bases)) as bar:
        results = dict(zip(bases, threaded_map(shrunk, range(len(bases)), threads), strict=True))
    vars(local).clear()
    return [_mixed(*job, units.flat[k], parts[k], results, k) for k, job in enumerate(jobs)]


def _mixed(
    grid: GridData,
    data: Completed,
    unit: float,
    parts: Floats,
    shrunk: dict[Bases, Shrunk],
    row: int,
) -> GridPosterior:
    """The wavelets are mixed by their evidence, and then with the other parts by their risk.

    A part is what it removes from the data, its variance and its log weight.
    """
    y, cosines = data.values, [own for own in shrunk if isinstance(own, Cosines)]
    last = len(shrunk) - len(cosines) - 1
    parts[last, 0], parts[last, 1] = mixture(parts[: last + 1], MIXINGS[y.ndim > 1].temper)
    varies = np.ptp(data.variance * grid.skew) > 0
    for index, (removed, variance, _) in enumerate(parts[last : len(shrunk)]):
        removed *= np.sqrt(unit)
        variance *= unit
        _as_observed(variance, data)
        variance += grid.level_variance * (index > 0)
        if varies:
            _hold_to(grid.pilot, removed, variance, data)
    others = [own for own in (grid.pilot, data.spline) if own is not None]
    for part, other in zip(parts[len(shrunk) :], others, strict=False):
        part[0], part[1] = y - other[0], other[1]
    parts = parts[last : len(shrunk) + len(others)]
    scale = -RISK_TEMPER * (data.own == 1) / (data.variance * grid.gain)
    for removed, variance, log_weight in parts:
        np.square(removed, out=log_weight)
        log_weight += 2 * variance
        log_weight *= scale
        window_sums(log_weight, RISK_REACH, copy=False)
    parts[-1, 2] += SPLINE_ODDS * (data.spline is not None)
    removed, variance = mixture(parts, 2 * RISK_TEMPER)
    variance *= 1 - AVERAGING_GAINS[y.ndim - 1] * np.maximum(1 - variance / data.variance, 0)
    cycles = [
        Cycles(own, unit * shrunk[own].variances[row].astype(float), weights.copy())
        for own, weights in zip(cosines, parts[1:, 2], strict=False)
        if weights.mean() > LEAST_SHARE
    ]
    counts = {bases.key: own.counts[row] for bases, own in shrunk.items()}
    return GridPosterior(y - removed, variance, data, cycles, counts)


def _hold_to(pilot: Floats | None, removed: Floats, variance: Floats, data: Completed) -> None:
    """A basis spreads loud noise over the quiet cells, where the pilot or the datum is better."""
    known, known_variance = (
        (0, data.variance) if pilot is None else (data.values - pilot[0], pilot[1])
    )
    excess = np.maximum(data.own * variance / (MOST_LEVERAGE * known_variance), 1)
    removed[:], variance[:] = known + (removed - known) / excess, variance / excess


def _as_observed(variance: Floats, data: Completed) -> None:
    """Raise a basis' variance, as its padding and some of its cells are no fresh data.

    What the neighbours say of a cell has a precision in proportion to the share that are observed.
    """
    for axis, length in enumerate(variance.shape):
        lines = -1, length, math.prod(variance.shape[axis + 1 :])
        shrinkage.raise_near_ends(
            variance.reshape(lines), data.variance.reshape(lines), 1 / variance.ndim
        )
    if data.own.min() == 1:
        return
    leverage = variance / data.variance
    reach = REACH ** (1 / variance.ndim) / variance.ndim
    share = window_means(data.own, np.ones(variance.shape), reach)
    # Filled values are smooth, and make the fit look surer than it is around them.
    around = np.maximum(leverage, window_means(leverage, data.own, reach))
    leverage = np.where(data.own < 1, around, leverage)
    precision = share * np.maximum(1 / leverage - 1, 0) + data.own * np.minimum(1 / leverage, 1)
    most = leverage * data.variance + data.gap_variance + data.own * data.variance
    variance[:] = data.variance / np.maximum(precision, data.variance / most)
