"""The denoiser's posterior on a grid: wavelets, local cosines and splines, mixed by Stein's risk.

Each of them gives a mean m and a variance v. By Tweedie's formula v is also the noise's variance
times dm / dy, so (y - m)^2 + 2 v estimates the squared error plus that variance, without bias.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...parallel import threaded_map
from ...progress import Progress
from ...windows import window_means, window_sums
from . import stationary
from .bases import COSINE_SHIFTS, Bases, Cosines, Wavelets
from .completion import REACH, Completed, completed, refilled
from .sparse import Blend, Blended, Mixing, sparse_posterior

# For a signal, and for an image.
WAVELETS = (("haar", "db2", "sym4", "sym10"), ("haar", "db2", "sym4", "sym8"))
MIXINGS = (Mixing(shifts=16, reach=24.0, temper=0.6), Mixing(shifts=8, reach=2.0, temper=0.3))
PILOT_SHIFTS = 4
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


class Part(NamedTuple):
    """One model's mean and variance at each cell. Cosines keep their coefficients' too."""

    mean: Floats
    variance: Floats
    cosines: tuple[Cosines, Floats] | None = None


class GridPosterior(NamedTuple):
    """The mean and the variance at each cell, the data as completed, and each part's weights."""

    mean: Floats
    variance: Floats
    data: Completed
    parts: list[tuple[Part, Floats]]


@dataclass(frozen=True)
class GridData:
    """Values on an even grid, NaN where their `precision` is 0.

    `spectra` are those of correlated noise. A signal's points may lie `displacements` from their
    cells' centres. The noise is judged to be `skew` times its variance in the sparse bases.
    Counts come with a `pilot` estimate.
    """

    values: Floats
    precision: Floats
    spectra: Floats | None = None
    displacements: Floats | None = None
    follows_signal: bool = False
    skew: Floats | float = 1.0
    pilot: Part | None = None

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
        """With a `wavelet`, that alone is used."""
        shape, planar = self.values.shape, self.values.ndim > 1
        names = (wavelet,) if wavelet else WAVELETS[planar]
        bases: list[Bases] = [Wavelets.around(shape, name) for name in names]
        bases += [
            Cosines(shape, n) for n in COSINE_LENGTHS if n < shape[0] and not (planar or wavelet)
        ]
        threads = threads if self.values.size >= THREADED_SAMPLES else 1
        with Progress("fitting the stationary models"):
            data = self.complete()
        data = data._replace(spline=None) if wavelet else data
        if data.own.min() < 1:
            # The stationary models must be rough everywhere to follow a jump. A pilot need not.
            pilot = self._fitted(
                data, bases, MIXINGS[planar]._replace(shifts=PILOT_SHIFTS), threads
            )
            data = refilled(data, self.values, self.displacements, pilot.mean)
        return self._fitted(data, bases, MIXINGS[planar], threads)

    def _fitted(
        self, data: Completed, bases: list[Bases], mixing: Mixing, threads: int | None
    ) -> GridPosterior:
        variance = data.variance * self.skew
        variance = variance.ravel()[:1] if variance.min() == variance.max() else variance
        margin = max(own.margins[0][1] if isinstance(own, Cosines) else 0 for own in bases)
        # Cosines have no constant among them, so the overall level gets a flat prior of its own.
        level = np.average(data.values, weights=1 / data.variance)
        extended = stationary.extended(data.values - level, margin) if margin else data.values

        def mixed(own: Bases) -> Blended:
            if isinstance(own, Wavelets):
                return sparse_posterior(
                    own, own.mirrored(data.values), variance, self.spectra, mixing, bar
                )
            padded = extended[margin - own.margins[0][0] :][: own.padded[0]]
            return sparse_posterior(own, padded, variance, self.spectra, Mixing(COSINE_SHIFTS), bar)

        shifts = (mixing.shifts if isinstance(own, Wavelets) else COSINE_SHIFTS for own in bases)
        with Progress("denoising", sum(shifts)) as bar:
            blends = threaded_map(mixed, bases, threads)
        wavelets, parts = Blend(data.values.shape), []
        # Weights that follow the data add their temper times the variance between the bases.
        for own, blend in zip(bases, blends, strict=True):
            if isinstance(own, Cosines):
                spread = _as_observed(blend.within, data) + self.level_variance
                parts.append(Part(level + blend.mean, spread, (own, blend.coefficients)))
            else:
                within = blend.within + mixing.temper * blend.between
                wavelets.add(blend.log_weight.copy(), blend.mean, within)
        within = wavelets.within + mixing.temper * wavelets.between
        parts.append(Part(wavelets.mean, _as_observed(within, data)))
        if variance.size > 1:
            known = self.pilot or Part(data.values, data.variance)
            parts = [_held_to(known, part, data) for part in parts]
        if self.pilot is not None:
            parts.append(self.pilot)
        if data.spline is not None:
            parts.append(Part(data.spline.mean, data.spline.variance))
        mean, variance, _, cycles = self._mixture(parts, data)
        gain = AVERAGING_GAINS[mean.ndim - 1]
        variance = variance * (1 - gain * np.maximum(1 - variance / data.variance, 0))
        return GridPosterior(mean, variance, data, cycles)

    def _mixture(self, parts: list[Part], data: Completed) -> GridPosterior:
        if len(parts) == 1:
            return GridPosterior(parts[0].mean, parts[0].variance, data, [])
        scale = RISK_TEMPER * (data.own == 1) / (data.variance * self.gain)
        blend, log_weights = Blend(data.values.shape), []
        for mean, variance, _ in parts:
            risks = scale * ((data.values - mean) ** 2 + 2 * variance)
            log_weights.append(-window_sums(risks, RISK_REACH))
            blend.add(log_weights[-1], mean, variance)
        total = blend.log_weight
        weighted = [
            (part, np.exp(own - total))
            for part, own in zip(parts, log_weights, strict=True)
            if part.cosines
        ]
        variance = blend.within + 2 * RISK_TEMPER * blend.between
        return GridPosterior(
            blend.mean, variance, data, [each for each in weighted if each[1].mean() > LEAST_SHARE]
        )


def _held_to(known: Part, part: Part, data: Completed) -> Part:
    """A basis spreads loud noise over the quiet cells nearby, where what is `known` is better."""
    excess = np.maximum(data.own * part.variance / (MOST_LEVERAGE * known.variance), 1)
    mean = known.mean + (part.mean - known.mean) / excess
    return part._replace(mean=mean, variance=part.variance / excess)


def _as_observed(variance: Floats, data: Completed) -> Floats:
    """A basis' variance, had it known that its padding and some of its cells were no fresh data.

    A fit of leverage h averages about 1 / h points. Within half that of an end, half are repeats.
    What the neighbours say of a cell has a precision in proportion to the share that are observed.
    """
    leverage = variance / data.variance
    for axis in range(variance.ndim):
        for end in (np.moveaxis(leverage, axis, -1)[..., ::step] for step in (1, -1)):
            near = end[..., : min(end.shape[-1], math.ceil(4 * end.min() ** (-1 / end.ndim)))]
            repeats = np.exp(-2 * np.arange(near.shape[-1]) * near ** (1 / end.ndim))
            near[:] = np.maximum(near, np.minimum(near * (1 + repeats), 1))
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
