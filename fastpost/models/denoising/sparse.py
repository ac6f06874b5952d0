"""The posterior under the sparse prior: in many bases, mixed at each point by their evidence."""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from ...parallel import slices
from ...progress import Progress
from ...windows import window_sums
from .bases import CACHED, Bases
from .prior import SparsePrior

# Shifts are transformed together as far as they stay in cache, and at least so many, which then
# share a pass over the blend. The priors are learnt from the first such batch.
FEWEST_SHIFTS = 4


class Mixing(NamedTuple):
    """A basis' log weight at a point is `temper` times the sum of its log evidence, which counts
    exp(-distance / reach)."""

    shifts: int
    reach: float = 1.0
    temper: float = 0.0


class Blend:
    """A running mixture at each point: its mean, and its variance within and between its parts."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._totals = np.zeros((5, *shape))
        self._totals[0] = -np.inf
        _, _, self.mean, self.within, self.between = self._totals

    @property
    def log_weight(self) -> Floats:
        return np.asarray(self._totals[0] + np.log(self._totals[1]))

    def add(self, log_weights: Array, means: Floats, variances: Array) -> None:
        """One part, or several along a first axis."""
        rows = (own.reshape(-1, self.mean.size) for own in (log_weights, means, variances))
        shrinkage.blend(*rows, self._totals.reshape(5, -1))  # type: ignore[call-arg]


class Blended(NamedTuple):
    """A blend on the data's grid, and the posterior variances of its first shift's coefficients."""

    log_weight: Floats
    mean: Floats
    within: Floats
    between: Floats
    coefficients: Floats


def sparse_posterior(
    bases: Bases,
    padded: Floats,
    variance: Floats,
    spectra: Floats | None,
    mixing: Mixing,
    bar: Progress,
) -> Blended:
    """The blend of a basis' shifts.

    The noise on the `padded` values has one `variance` or one for each value within the padding,
    and `spectra` unless it is white. Band 0 has a flat prior.
    """
    around, blend, unit = bases.neighbourhood, Blend(bases.padded), float(variance.min())
    varying = bases.mirrored(variance / unit).ravel() if variance.size > 1 else None
    powers = np.ones(padded.size) if spectra is None else bases.powers(spectra)
    noise, values = powers[None].astype(np.float32), padded.ravel() / math.sqrt(unit)
    batch = min(max(CACHED // padded.size, FEWEST_SHIFTS), mixing.shifts)
    room, flat = np.empty(3 * batch * padded.size, np.float32), np.argmax(around.bands > 0)
    all_means = np.empty((batch, padded.size))
    for piece in slices(mixing.shifts, batch):
        shifts = range(mixing.shifts)[piece]
        means = all_means[: len(shifts)]
        work = room[: 3 * means.size].reshape(3, *means.shape)
        (variances, evidence), cells = work[:2], work[2].view(np.uint32)
        if varying is not None:
            means[:] = varying
            own = powers * bases.analyse(means, shifts, squared=True)
            noise = np.minimum(own, shrinkage.LARGEST**2).astype(np.float32)
        means[:] = values
        shrinkage.classify(bases.analyse(means, shifts), noise, around, cells)
        if piece.start == 0:
            prior = SparsePrior(cells, int(around.bands.max()) + 1, math.prod(bases.shape))
        unshrunk = means[:, :flat].copy()
        prior.shrink(cells, noise, means, work[:2])
        means[:, :flat], variances[:, :flat], evidence[:, :flat] = unshrunk, noise[:, :flat], 0
        if piece.start == 0:
            first_variances = unit * variances[0].astype(float)

        evidence *= mixing.temper
        if mixing.temper:
            local = bases.synthesise(evidence, shifts, squared=True)
            window_sums(local, mixing.reach, range(1, local.ndim), copy=False)
        bases.synthesise(variances, shifts, squared=True)
        blend.add(evidence, bases.synthesise(means, shifts), variances)
        bar.advance(len(shifts))
    log_weight, mean, within, between = map(
        bases.cropped, (blend.log_weight, blend.mean, blend.within, blend.between)
    )
    return Blended(
        log_weight, math.sqrt(unit) * mean, unit * within, unit * between, first_variances
    )
