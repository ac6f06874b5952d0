"""Denoising one signal or image: the noise and the signal are estimated in turn."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...models.base import Model
from ...noise import counts, tails
from ...noise.estimate import estimate_noise, live_points, too_small
from ...noise.model import Noise
from ...progress import Progress
from .estimate import Estimate, estimate_signal
from .grid import Grid
from .notes import noise_notes, tail_notes

MOST_REFITS = 4


class Denoised(NamedTuple):
    """A posterior, the noise's sd at each point, the outliers, and what was noticed."""

    model: Model
    sigma: Floats
    outliers: Array
    notes: tuple[str, ...]


class _Screened(NamedTuple):
    """The data with their outliers dealt with, and the law of the noise's tails if it is heavy."""

    y: Floats
    noise: Noise
    outliers: Array
    law: tails.Tails | None


@dataclass(frozen=True)
class Denoiser:
    """The settings that all signals of a batch share. `kind` is the user's word for the noise."""

    positions: Floats | None = None
    grid: Grid | None = None
    kind: str = "gaussian"
    rho: float = 1.0
    wavelet: str | None = None
    threads: int | None = 1
    spacing: Floats | None = None

    def __call__(self, y: Floats, sigma: Floats | None) -> Denoised:
        if self.kind == "poisson":
            return self._of_counts(y)
        unknown = sigma is None
        noise = self.noise_in(y) if sigma is None else Noise(sigma)
        y, noise, outliers, law = self._screened(y, noise, unknown)
        estimate = self.estimate(y, noise)
        if unknown and noise.sd.all() and not noise.rounded:
            noise, estimate = self._refitted(y, noise, estimate)
        if law is None and self.kind != "robust" and outliers.any():
            outliers = tails.lone(outliers) & _unforeseen(*estimate.standardised(y, noise.sd))
        estimate = self._sharpened(estimate) if noise.sd.all() else estimate
        notes = noise_notes(noise) * unknown + tail_notes(law, outliers, self.kind)
        return Denoised(estimate.model(), noise.sd, outliers, notes)

    def _screened(self, y: Floats, noise: Noise, unknown: bool) -> _Screened:
        """Find the spikes, and judge them by a fit that has not seen them."""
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

    def estimate(self, y: Floats, noise: Noise, rates: counts.Rates | None = None) -> Estimate:
        return estimate_signal(y, noise, self.grid, rates, self.rho, self.wavelet, self.threads)

    def _sharpened(self, estimate: Estimate) -> Estimate:
        return estimate if self.wavelet else estimate.sharpened(self.spacing, self.threads)

    def _of_counts(self, y: Floats) -> Denoised:
        """The variance is the rate, which is first estimated on Anscombe's scale of even noise."""
        roots = self.estimate(counts.stabilised(y), Noise(np.full(y.shape, counts.STABLE_SD)))
        roots = self._sharpened(roots)
        pilot = counts.Rates.of(roots.mean, roots.sd, y)
        estimate = self.estimate(y, pilot.noise, pilot)
        scores = tails.spike_scores(counts.stabilised(y), self.positions, counts.STABLE_SD)
        outliers = tails.lone(abs(scores) > tails.outlying_sds(y.size))
        model = replace(estimate.model(), floor=0.0)
        return Denoised(model, pilot.noise.sd, outliers, tail_notes(None, outliers, self.kind))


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
