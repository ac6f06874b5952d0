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


@dataclass(frozen=True)
class Denoiser:
    """The settings that all signals of a batch share. `kind` is the user's word for the noise."""

    positions: Floats | None = None
    grid: Grid | None = None
    kind: str = "gaussian"
    rho: float = 1.0
    wavelet: str | None = None
    threads: int | None = 1

    def __call__(self, y: Floats, sigma: Floats | None) -> Denoised:
        if self.kind == "poisson":
            return self._of_counts(y)
        noise = self.noise_in(y) if sigma is None else Noise(sigma)
        limit, seen = tails.outlying_sds(y.size), ~np.isnan(y)
        sd = noise.sd if noise.sd.any() or noise.rival is None else noise.rival.sd
        scores = tails.spike_scores(y, self.positions, sd)
        outliers, law = abs(scores) > limit, None
        if self.kind == "robust" or (sigma is None and tails.may_be_heavy(scores[seen])):
            suspects = abs(scores) > tails.SUSPECT_SDS
            pilot = self.estimate(np.where(suspects, np.nan, y), noise)
            residuals, leverage = pilot.standardised(y, sd)
            scores = residuals / np.sqrt(
                np.where(suspects, 1 + leverage, np.maximum(1 - leverage, 0.5))
            )
            telling = seen & (leverage < 0.5)
            law = tails.fit_tails(scores[telling]) if noise.sd.all() and telling.any() else None
            if law is not None:
                lone = (abs(scores) > law.limit(y.size)) & (self.kind != "robust")
                outliers, unknown = abs(scores) > limit, leverage > tails.SUSPECT_SDS**2
                y = np.where(lone | unknown, y, pilot.mean + sd * law.tamed(residuals, leverage))
                noise = Noise(law.sd * sd) if sigma is not None else self.noise_in(y)
            elif self.kind == "robust":
                outliers = suspects & (abs(scores) > limit)
                y = np.where(outliers, np.nan, y)
                noise = self.noise_in(y) if sigma is None else noise
        estimate = self.estimate(y, noise)
        for _ in range(
            MOST_REFITS if sigma is None and noise.sd.all() and not noise.rounded else 0
        ):
            if (revised := _revised(noise, y, estimate)) is noise:
                break
            noise, estimate = replace(revised, law=None), self.estimate(y, revised)
        if law is None and self.kind != "robust" and outliers.any():
            outliers = tails.lone(outliers) & _unforeseen(*estimate.standardised(y, noise.sd))
        notes = noise_notes(noise) * (sigma is None) + tail_notes(law, outliers, self.kind)
        return Denoised(estimate.model(), noise.sd, outliers, notes)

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

    def _of_counts(self, y: Floats) -> Denoised:
        """The variance is the rate, which is first estimated on Anscombe's scale of even noise."""
        roots = self.estimate(counts.stabilised(y), Noise(np.full(y.shape, counts.STABLE_SD)))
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
