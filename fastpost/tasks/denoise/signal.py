"""Denoising one signal or image: the noise and the signal are estimated in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...models.base import Model
from ...models.denoising.posterior import Counts, Settings
from ...noise import counts, tails
from ...noise.estimate import estimate_noise, live_points, too_small
from ...noise.model import Noise
from ...progress import Progress
from .estimate import Estimate, Problem, estimates
from .grid import Grid
from .notes import noise_notes, tail_notes

MOST_REFITS = 4
# Levels within this ratio of each other are taken as one.
SAME_LEVEL = 1.1


class Denoised(NamedTuple):
    """A posterior, the noise's sd at each point, the outliers, and what was noticed."""

    model: Model
    sigma: Floats
    outliers: Array
    notes: tuple[str, ...]


class Sample(NamedTuple):
    """What parts of some data have shown: counts for the priors, and the noise if it is steady."""

    counts: Counts
    noise: Noise | None = None

    @classmethod
    def pooled(cls, samples: Sequence["Sample"]) -> "Sample":
        counts: dict[tuple[object, ...], Array] = {}
        for own in samples:
            counts |= {key: counts.get(key, 0) + each for key, each in own.counts.items()}
        noises = [own.noise for own in samples if own.noise]
        sds, spectra = (
            [own.sd for own in noises],
            [own.spectra for own in noises if own.spectra is not None],
        )
        if (
            len(noises) < len(samples)
            or np.max(sds) > SAME_LEVEL * np.min(sds)
            or 0 < len(spectra) < len(sds)
        ):
            return cls(counts)
        return cls(
            counts, Noise(np.array(np.mean(sds)), np.mean(spectra, axis=0) if spectra else None)
        )


NO_SAMPLE = Sample({})


class _Screened(NamedTuple):
    """The data with their outliers dealt with, and the law of the noise's tails if it is heavy."""

    y: Floats
    noise: Noise
    outliers: Array
    law: tails.Tails | None


@dataclass(frozen=True)
class Denoiser:
    """The settings that all signals of a batch share. `kind` is the user's word for the noise,
    which may be `known` from a sample. Without `grouping`, an image's similar patches are left
    to the caller."""

    positions: Floats | None = None
    grid: Grid | None = None
    kind: str = "gaussian"
    rho: float = 1.0
    settings: Settings = field(default_factory=Settings)
    known: Noise | None = None
    grouping: bool = True

    def alone(self) -> "Denoiser":
        """The same on one thread."""
        return replace(self, settings=self.settings._replace(threads=1))

    def sampled(self, y: Floats, sigma: Floats | None) -> Sample:
        if self.kind == "poisson":
            even = Noise(np.full(y.shape, counts.STABLE_SD))
            return Sample(self.estimate(counts.stabilised(y), even).posterior.counts)
        y, noise, _, law = self._screened(y, sigma)
        steady = sigma is None and noise.constant and noise.sd.all() and not (law or noise.rival)
        level = Noise(np.array(noise.sd.flat[0]), noise.spectra) if steady else None
        return Sample(self.estimate(y, noise).posterior.counts, level)

    def __call__(self, y: Floats, sigma: Floats | None) -> Denoised:
        return self.together([y], [sigma])[0]

    def together(
        self, signals: Sequence[Floats], sigmas: Sequence[Floats | None]
    ) -> list[Denoised]:
        """Signals of one shape, each with its own noise and priors."""
        if self.kind == "poisson":
            return self._of_counts(signals)
        screened = [self._screened(*own) for own in zip(signals, sigmas, strict=True)]
        fits = self.estimates([Problem(own.y, own.noise) for own in screened])
        unknown = sigmas[0] is None and self.known is None
        return [self._finished(*own, unknown) for own in zip(screened, fits, strict=True)]

    def _finished(self, screened: _Screened, estimate: Estimate, unknown: bool) -> Denoised:
        y, noise, outliers, law = screened
        if unknown and noise.sd.all() and not noise.rounded:
            noise, estimate = self._refitted(y, noise, estimate)
        if law is None and self.kind != "robust" and outliers.any():
            outliers = tails.lone(outliers) & _unforeseen(*estimate.standardised(y, noise.sd))
        estimate = self._sharpened(estimate) if noise.sd.all() else estimate
        notes = noise_notes(noise) * unknown + tail_notes(law, outliers, self.kind)
        return Denoised(estimate.model(), noise.sd, outliers, notes)

    def _screened(self, y: Floats, sigma: Floats | None) -> _Screened:
        """Find the spikes, and judge them by a fit that has not seen them."""
        if unknown := sigma is None and self.known is None:
            noise = self.noise_in(y)
        else:
            noise = Noise(sigma) if self.known is None else self.known  # type: ignore[arg-type]
            noise = replace(noise, sd=np.broadcast_to(noise.sd, y.shape))
        robust, limit = self.kind == "robust", tails.outlying_sds(y.size)
        sd = noise.sd if noise.sd.any() or noise.rival is None else noise.rival.sd
        scores, seen = tails.spike_scores(y, self.positions, sd), ~np.isnan(y)
        as_they_are = _Screened(y, noise, abs(scores) > limit, None)
        if not (robust or (unknown and tails.may_be_heavy(scores[seen]))):
            return as_they_are

        suspects = abs(scores) > tails.SUSPECT_SDS
        pilot = self.estimate(np.where(suspects, np.nan, y), noise)
        residuals, leverage = pilot.standardised(y, sd)
        variances = np.where(suspects, 1 + leverage, np.maximum(1 - leverage, 0.5))
        scores, telling = residuals / np.sqrt(variances), seen & (leverage < 0.5)
        if noise.sd.all() and telling.any() and (law := tails.fit_tails(scores[telling])):
            lone = (abs(scores) > law.limit(y.size)) & (not robust)
            kept = lone | (leverage > tails.SUSPECT_SDS**2)
            y = np.where(kept, y, pilot.mean + sd * law.tamed(residuals, leverage))
            noise = self.noise_in(y) if unknown else Noise(law.sd * sd)
            return _Screened(y, noise, abs(scores) > limit, law)
        if not robust:
            return as_they_are
        outliers = suspects & (abs(scores) > limit)
        y = np.where(outliers, np.nan, y)
        return _Screened(y, self.noise_in(y) if unknown else noise, outliers, None)

    def _refitted(self, y: Floats, noise: Noise, estimate: Estimate) -> tuple[Noise, Estimate]:
        """Revise the noise in the light of the signal, and the signal in turn."""
        for _ in range(MOST_REFITS):
            if (revised := _revised(noise, y, estimate)) is noise:
                break
            noise, estimate = replace(revised, law=None), self.estimate(y, revised)
        return noise, estimate

    @property
    def order(self) -> Array | None:
        return None if self.grid is None else np.argsort(self.grid.cells, kind="stable")

    def noise_in(self, y: Floats) -> Noise:
        with Progress("measuring the noise"):
            if (order := self.order) is None or self.positions is None:
                return estimate_noise(y, None, self.kind)
            return estimate_noise(y[order], self.positions[order], self.kind).at(np.argsort(order))

    def estimates(self, problems: Sequence[Problem]) -> list[Estimate]:
        return estimates(problems, self.grid, self.rho, self.settings)

    def estimate(self, y: Floats, noise: Noise) -> Estimate:
        return self.estimates([Problem(y, noise)])[0]

    def _sharpened(self, estimate: Estimate) -> Estimate:
        return (
            estimate.sharpened(self.settings)
            if self.grouping and not self.settings.wavelet
            else estimate
        )

    def _of_counts(self, signals: Sequence[Floats]) -> list[Denoised]:
        """The variance is the rate, which is first estimated on Anscombe's scale of even noise."""
        even, problems, found = Noise(np.full(signals[0].shape, counts.STABLE_SD)), [], []
        stabilised = [Problem(counts.stabilised(y), even) for y in signals]
        for y, roots in zip(signals, map(self._sharpened, self.estimates(stabilised)), strict=True):
            pilot = counts.Rates.of(roots.mean, roots.sd, y)
            problems.append(Problem(y, pilot.noise, pilot))
        for (y, noise, _), estimate in zip(problems, self.estimates(problems), strict=True):
            scores = tails.spike_scores(counts.stabilised(y), self.positions, counts.STABLE_SD)
            outliers = tails.lone(abs(scores) > tails.outlying_sds(y.size))
            model = replace(estimate.model(), floor=0.0)
            found.append(Denoised(model, noise.sd, outliers, tail_notes(None, outliers, self.kind)))
        return found


def _unforeseen(residuals: Floats, leverage: Floats) -> Array:
    """Whether the other points fail to predict each. A cycle's crest protrudes, but is foreseen."""
    return (leverage > 0.9) | (residuals**2 > tails.SUSPECT_SDS**2 * (1 - leverage))


def _revised(noise: Noise, y: Floats, estimate: Estimate) -> Noise:
    """The noise in the light of the signal, or the same object if that changes nothing."""
    residuals, leverage = estimate.standardised(y, noise.sd)
    seen = live_points(y)
    freedom = np.maximum(1 - leverage[seen], 0).sum()
    share = np.sum(residuals[seen] ** 2) / max(freedom, 1)
    if too_small(share, freedom):  # A tone passed for noise.
        return Noise(np.sqrt(share * np.mean(noise.sd**2)) * np.ones(y.shape), noise.spectra)
    return noise.under(estimate.mean, y)
