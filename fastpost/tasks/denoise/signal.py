"""Denoising one signal or image: from the user's points to a grid, and back."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from ...checks import Array, Floats
from ...models.base import IndependentModel
from ...models.denoising.mixture import Mixture
from ...models.denoising.model import MixtureModel
from ...models.denoising.windows import window_means
from ...noise.level import Noise, estimate_noise
from ...progress import Progress
from . import gaps
from .grid import cells_of, off_centre

# Priors learnt from a faint signal leave the variance too small. It is raised by up to this share,
# and by half of that at this many degrees of freedom.
FAINT_ALLOWANCE, HALFWAY_FREEDOM = 0.6, 60.0
# A noise level found from n points is uncertain: this over n widens a band as Student's t does.
STUDENT_WIDENING = 4.0
# The share of a count's variance that is taken from the count itself, not from a pilot fit. It
# keeps a lone count among zeros from passing for a peak.
OWN_SHARE = 0.25


@dataclass(frozen=True)
class Denoised:
    """A posterior, the noise's sd at each point, and what was noticed."""

    model: IndependentModel
    sigma: Floats
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Denoiser:
    """The settings that all signals of a batch share."""

    positions: Floats | None = None
    counts: bool = False
    rho: float = 1.0
    wavelets: tuple[str, ...] = ()
    threads: int | None = 1

    def __call__(self, y: Floats, sigma: Floats | None) -> Denoised:
        cells, offsets = (None, None) if self.positions is None else cells_of(self.positions)
        with Progress("measuring the noise"):
            noise, notes = self._noise(y, sigma, cells)
        if not noise.sd.any():
            return Denoised(self._noiseless(y, cells), noise.sd, notes)
        origin, unit = np.nanmedian(y), np.median(noise.sd)
        values, variances = _gridded((y - origin) / unit, (noise.sd / unit) ** 2 / self.rho, cells)
        mixture = Mixture(values, variances, noise.powers, self.wavelets)
        # Where variances follow the data themselves, to weigh by them would bias the fit.
        follows_data = self.counts or (sigma is None and y.ndim == 2)
        if not (follows_data and np.isfinite(variances).all()):
            mixture = gaps.completed(mixture, self.threads)
        mean, variance, priors, shares = mixture.moments(self.threads)

        freedom = np.sum(variance / mixture.noise_variance)
        variance = mixture.widened(variance, 1 + FAINT_ALLOWANCE / (1 + freedom / HALFWAY_FREEDOM))
        if np.isnan(y).any():
            variance += gaps.gap_variance(mean, variance, ~np.isnan(values))
        if self.counts:
            # Like a gamma posterior, allow for one count more than was seen.
            variance *= 1 + variance / (variance + np.maximum(origin / unit + mean, 0) ** 2)
        elif sigma is None:
            variance *= (1 + STUDENT_WIDENING / np.sum(~np.isnan(y))) ** 2

        if cells is not None and offsets is not None:
            # Where the fit follows a single datum, it is at that datum's place already.
            pooled = np.maximum(1 - variance[cells] / variances.take(cells, mode="clip"), 0) ** 2
            mean, variance = off_centre(mean, cells, pooled * offsets), variance[cells]
        model = _model(mixture, priors, shares, cells, origin + unit * mean, unit * variance**0.5)
        floored = dataclasses.replace(model, floor=0.0 if self.counts else None)
        return Denoised(floored, noise.sd, notes)

    def _noise(
        self, y: Floats, sigma: Floats | None, cells: Array | None
    ) -> tuple[Noise, tuple[str, ...]]:
        if sigma is not None:
            return Noise(sigma), ()
        order = slice(None) if cells is None else np.argsort(cells, kind="stable")
        places = None if self.positions is None else self.positions[order]
        noise = Noise(self._count_sd(y[order])) if self.counts else estimate_noise(y[order], places)
        sd = np.empty(y.shape)
        sd[order] = noise.sd
        return Noise(sd, noise.powers), () if self.counts else _notes(noise)

    def _count_sd(self, counts: Floats) -> Floats:
        """The root of the counts' mean, from a rough fit, blended with the counts themselves."""
        observed = ~np.isnan(counts)
        # Even where none was seen, the rate may well be one count in the whole record.
        least = 1 / observed.sum()
        filled = gaps.inpainted(np.nan_to_num(counts), observed)
        local = window_means(filled, np.ones(filled.shape), 1.0)
        rough = Mixture(filled, (filled + local) / 2 + least, shifts=gaps.PILOT_SHIFTS)
        rate = np.maximum(rough.moments(self.threads).mean, 0) + least
        own = OWN_SHARE if observed.all() and self.positions is None else 0.0
        return np.asarray(np.sqrt(own * filled + (1 - own) * rate))

    def _noiseless(self, y: Floats, cells: Array | None) -> MixtureModel:
        """The data themselves, interpolated where they are missing."""
        values, _ = _gridded(y, np.ones(y.shape), cells)
        observed = ~np.isnan(values)
        mean, sd = gaps.inpainted(values, observed), np.zeros(values.shape)
        if not observed.all():
            unit = abs(mean).max() or 1.0
            sd = unit * np.sqrt(gaps.gap_variance(mean / unit, sd, observed))
        flat = Mixture(np.zeros(values.shape), np.ones(1), wavelets=("db2",), shifts=1)
        _, _, priors, shares = flat.moments()
        points = slice(None) if cells is None else cells
        return _model(flat, priors, shares, cells, mean[points], sd[points])


def _gridded(y: Floats, variance: Floats, cells: Array | None) -> tuple[Floats, Floats]:
    """Each cell's weighted mean and its variance, which is infinite if the cell is empty.

    Variances that all agree are given as one.
    """
    precision = np.where(np.isnan(y), 0, 1 / variance)
    if cells is not None:
        sums = np.bincount(cells, precision * np.nan_to_num(y))
        precision = np.bincount(cells, precision)
        y = sums / np.where(precision > 0, precision, np.nan)
    if precision.min() == precision.max():
        precision = precision.ravel()[:1]
    with np.errstate(divide="ignore"):
        return y, 1 / precision


def _model(
    mixture: Mixture, priors: Floats, shares: Floats, cells: Array | None, *moments: Floats
) -> MixtureModel:
    data = mixture.values, mixture.noise_variance, mixture.powers, mixture.recipe.wavelets
    centre, spread = moments
    return MixtureModel(*data, priors, shares, cells, centre, spread)


def _notes(noise: Noise) -> tuple[str, ...]:
    if not noise.sd.any():
        return ("No noise was found, so the fit is the data. Pass sigma if there is some.",)
    varies = ("The noise level varies, and the band follows it.",)
    correlated = ("The noise is correlated. Pass sigma to treat it as independent.",)
    return varies * (not noise.constant) + correlated * (not noise.white)
