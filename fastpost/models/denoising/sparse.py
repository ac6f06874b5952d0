"""The posterior under the sparse prior: in many bases, mixed at each point by their evidence."""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...kernels.denoising import shrinkage
from ...parallel import slices
from ...progress import Progress
from ...windows import window_sums
from .bases import Bases
from .prior import SparsePrior

# Shifts are transformed together until they hold this many samples, which stay in cache. The priors
# are learnt from the first such batch.
BATCH_SAMPLES = 2**15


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

    def add(self, log_weight: Floats, mean: Floats, within: Floats, between: Floats) -> None:
        fields = (field.ravel() for field in (log_weight, mean, within, between))
        shrinkage.blend(*fields, self._totals.reshape(5, -1))  # type: ignore[call-arg]


def sparse_posterior(
    bases: Bases,
    padded: Floats,
    variance: Floats,
    spectra: Floats | None,
    mixing: Mixing,
    bar: Progress,
) -> tuple[Blend, Floats]:
    """The blend of a basis' shifts, and the first shift's posterior variances of its coefficients.

    The noise on the `padded` values has one `variance` or one for each value within the padding,
    and `spectra` unless it is white. Band 0 has a flat prior.
    """
    around, blend, alone = bases.neighbourhood, Blend(bases.shape), np.zeros(bases.shape)
    varying = bases.mirrored(variance).ravel() if variance.size > 1 else None
    powers = (variance.item() if varying is None else 1.0) * (
        1.0 if spectra is None else bases.powers(spectra)
    )
    batch, flat = (
        min(max(BATCH_SAMPLES // padded.size, 1), mixing.shifts),
        np.argmax(around.bands > 0),
    )
    room, all_cells = np.empty(3 * batch * padded.size), np.empty((batch, padded.size), np.uint32)
    for piece in slices(mixing.shifts, batch):
        shifts = range(mixing.shifts)[piece]
        cells = all_cells[: len(shifts)]
        means, variances, evidence = moments = room[: 3 * cells.size].reshape(3, *cells.shape)
        means[:], variances[:] = padded.ravel(), powers
        bases.analyse(means, shifts)
        if varying is not None:
            evidence[:] = varying
            variances *= bases.analyse(evidence, shifts, squared=True)
        shrinkage.classify(means, variances, around, cells)
        if piece.start == 0:
            prior = SparsePrior(cells, int(around.bands.max()) + 1, math.prod(bases.shape))
        unshrunk = moments[:2, :, :flat].copy()
        prior.shrink(cells, moments)
        moments[:2, :, :flat], evidence[:, :flat] = unshrunk, 0.0
        if piece.start == 0:
            first_variances = variances[0].astype(np.float32)

        log_weights = np.broadcast_to(alone, (len(shifts), *bases.shape))
        if mixing.temper:
            local = bases.synthesise(evidence, shifts, squared=True)
            local *= mixing.temper
            log_weights = bases.cropped(
                window_sums(local, mixing.reach, range(1, local.ndim), copy=False)
            )
        means = bases.cropped(bases.synthesise(means, shifts))
        variances = bases.cropped(bases.synthesise(variances, shifts, squared=True))
        for fields in zip(log_weights, means, variances, strict=True):
            blend.add(*fields, alone)
        bar.advance(len(shifts))
    return blend, first_variances
