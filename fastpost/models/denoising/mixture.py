"""The posteriors in many wavelet bases, mixed at each point by their local evidence."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from ...parallel import slices, threaded_map
from ...progress import Progress
from . import context, ends, prior, spectrum
from .shifted import Levels, Padding, ShiftedBases
from .windows import window_sums


class Recipe(NamedTuple):
    """Which bases are mixed, and how.

    A basis' log weight at a point is `temper` times the sum of its log evidence, which counts
    exp(-distance / reach).
    """

    wavelets: tuple[str, ...]
    shifts: int
    reach: float
    temper: float


SIGNAL = Recipe(("haar", "db2", "sym4", "sym10"), shifts=16, reach=24.0, temper=0.6)
IMAGE = Recipe(("haar", "db2", "sym4", "sym8"), shifts=8, reach=2.0, temper=0.3)
# The bases all see the same noise, so at a faint jump they disagree by less than they err. The
# variance grows by this times the squared share of it that lies between them.
DISAGREEMENT = 3.5
# Up to this many points, twice the shifts cost next to nothing.
SHORT_SIGNAL = 1024
# The priors are learnt from this many of the shifts.
LEARNING_SHIFTS = 4
# Shifts are transformed together until they hold this many samples, which stay in cache.
BATCH_SAMPLES = 2**16
# Below this many samples, threads only queue for the interpreter.
THREADED_SAMPLES = 2**15


class Moments(NamedTuple):
    """The mixture's mean and variance at each point, and each wavelet's priors and mean weight."""

    mean: Floats
    variance: Floats
    priors: Floats
    shares: Floats


class Part(NamedTuple):
    """Some of the bases at each point: their weight, mean, and variance within and between them."""

    log_weight: Floats
    mean: Floats
    within: Floats
    between: Floats


@dataclass(frozen=True)
class Component:
    """The data in one wavelet's bases at some shifts. Each list has an entry for each level."""

    bases: ShiftedBases
    data: Levels
    noise_variances: Levels
    cells: list[Array]

    def shrink(self, tables: list[Floats]) -> tuple[Levels, Levels]:
        """Turn the data into posterior means. Returns the variances and the log evidences.

        The coarsest smooth part has a flat prior.
        """
        variances, evidence = ([np.empty(bands.shape) for bands in self.data] for _ in range(2))
        variances[-1][0], evidence[-1][0] = self.noise_variances[-1][0], 0.0
        for level, cells in enumerate(self.cells):
            variances[level][1:] = self.noise_variances[level][1:]
            details = (part[level][1:].ravel() for part in (self.data, variances, evidence))
            shrinkage.shrink(cells.ravel(), tables[level], *details)
        return variances, evidence

    def spread(self, levels: Levels) -> Floats:
        """Share out a value of each coefficient among the samples under its wavelet."""
        return dataclasses.replace(self.bases, squared=True).synthesise(levels)


@dataclass(frozen=True)
class Mixture:
    """Values on an even grid, with noise of known variance, in every basis of a recipe.

    `noise_variance` has one entry, or one for each value. `powers` is the noise's spectrum, for an
    image along each axis, or None if that is flat. `wavelets` and `shifts` replace the recipe's.
    """

    values: Floats
    noise_variance: Floats
    powers: Floats | None = None
    wavelets: tuple[str, ...] = ()
    shifts: int = 0

    @functools.cached_property
    def padding(self) -> Padding:
        return Padding.around(self.values.shape)

    @property
    def recipe(self) -> Recipe:
        usual = IMAGE if self.padding.planar else SIGNAL
        shifts = usual.shifts * (2 if self.values.size <= SHORT_SIGNAL else 1)
        return usual._replace(
            wavelets=self.wavelets or usual.wavelets, shifts=self.shifts or shifts
        )

    @functools.cached_property
    def _padded(self) -> Floats:
        padded = self.padding.mirror(self.values)
        if self.padding.planar:
            return padded
        # A slope's error comes from the noise at low frequencies.
        variances = self.noise_variance * (1 if self.powers is None else self.powers.max())
        return ends.unkinked(padded[0], self.padding.margins[1], (variances[0], variances[-1]))[
            None
        ]

    @functools.cached_property
    def _padded_variance(self) -> Floats:
        return self.padding.mirror(self.noise_variance)

    def component(self, wavelet: str, shifts: range) -> Component:
        """The data in one wavelet's bases."""
        bases = ShiftedBases(self.padding, wavelet, shifts)
        data = bases.analyse(self._padded)
        if self.noise_variance.size == 1:
            variances = [np.full((len(bands), 1, 1, 1), self.noise_variance) for bands in data]
        else:
            variances = dataclasses.replace(bases, squared=True).analyse(self._padded_variance)
        if self.powers is not None:
            factors = self._band_powers(wavelet, self.powers)
            variances = [level * factor for level, factor in zip(variances, factors, strict=True)]
        return Component(bases, data, variances, context.classify(data, variances))

    def _band_powers(self, wavelet: str, powers: Floats) -> list[Floats]:
        """The noise's relative variance in each band of each level."""
        depths = self.padding.depths[-powers.ndim :]
        bands = [spectrum.level_variances(wavelet, max(depths), powers, band) for band in (0, 1)]
        by_axis = np.stack(bands, axis=-1).reshape(len(depths), -1, 2)
        levels = []
        for level in range(max(depths)):
            # An axis that can be halved no further stays at its last smooth part.
            factors = [
                axis[level] if level < depth else axis[depth - 1, :1]
                for axis, depth in zip(by_axis, depths, strict=True)
            ]
            levels.append(functools.reduce(np.outer, factors).reshape(-1, 1, 1, 1))
        return levels

    def moments(self, threads: int | None = 1) -> Moments:
        """Learn the priors, and mix the posteriors."""
        threads = threads if self._padded.size >= THREADED_SAMPLES else 1
        with Progress("denoising", len(self.recipe.wavelets) * self.recipe.shifts) as bar:
            mixed = threaded_map(functools.partial(self._mix, bar), self.recipe.wavelets, threads)
        priors, parts = zip(*mixed, strict=True)
        blend = _Blend(self.values)
        for part in parts:
            blend.add(part)
        log_total, mean, within, between = blend.result()
        shares = np.array([np.exp(part.log_weight - log_total).mean() for part in parts])
        variance = within + between
        variance = self.widened(variance, 1 + DISAGREEMENT * (between / variance) ** 2)
        if not self.padding.planar:
            variance = self.widened(variance, ends.end_factors(variance, self.noise_variance))
        return Moments(mean, variance, np.array(priors), shares)

    def widened(self, variance: Floats, factor: Floats | float) -> Floats:
        """A variance times a factor, but not raised past the noise's, which the data alone have."""
        return np.asarray(np.maximum(variance, np.minimum(variance * factor, self.noise_variance)))

    def _mix(self, bar: Progress, wavelet: str) -> tuple[Floats, Part]:
        """One wavelet's priors, and the blend of its shifts."""
        recipe, blend = self.recipe, _Blend(self.values)
        priors = self._learn(wavelet)
        tables = [prior.posterior_table(level) for level in priors]
        alone = np.zeros(self.values.shape)
        for shifts in self._batches(recipe.shifts):
            bar.advance(len(shifts))
            component = self.component(wavelet, shifts)
            variances, evidence = component.shrink(tables)
            local = window_sums(component.spread(evidence), recipe.reach, self.values.ndim)
            local *= recipe.temper
            fields = local, component.bases.synthesise(component.data), component.spread(variances)
            for log_weight, mean, variance in zip(*map(self.padding.crop, fields), strict=True):
                blend.add(Part(log_weight, mean, variance, between=alone))
            del component, variances, evidence  # Or they would outlast the making of the next.
        return priors, blend.result()

    def _learn(self, wavelet: str) -> Floats:
        """The law of a coefficient's variance, for each level and context."""
        cells = [self.component(wavelet, shifts).cells for shifts in self._batches(LEARNING_SHIFTS)]
        repeats = LEARNING_SHIFTS * self._padded.size / self.values.size
        tallies = (sum(map(prior.tally, level)) for level in zip(*cells, strict=True))
        return np.array([prior.learn(np.asarray(tally), repeats) for tally in tallies])

    def _batches(self, shifts: int) -> list[range]:
        size = max(BATCH_SAMPLES // self._padded.size, 1)
        return [range(shifts)[piece] for piece in slices(shifts, size)]


class _Blend:
    """A running mixture at each point. Its moments are taken about the data, to keep digits."""

    def __init__(self, data: Floats) -> None:
        self._data = data
        self._totals = np.zeros((5, data.size))
        self._totals[0] = -np.inf

    def add(self, part: Part) -> None:
        log_weight, mean, within, between = (field.ravel() for field in part)
        shrinkage.blend(log_weight, mean, within, between, self._data.ravel(), self._totals)

    def result(self) -> Part:
        top, weight, *sums = self._totals.reshape(-1, *self._data.shape)
        offset, square, within = (total / weight for total in sums)
        between = np.maximum(square - offset**2, 0)
        return Part(top + np.log(weight), self._data + offset, within, between)
