"""The posterior under the sparse prior, in eight shifts of one basis, for many signals at once."""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from ...kernels.denoising.lanes import LANES
from .bases import Bases
from .prior import CONTEXTS, ENERGIES, horseshoes, learnt_scales


class Shrunk(NamedTuple):
    """Each signal's fields on the data's grid: what the mean lacks of the data, the variance, and
    the basis' log weight. Then its first shift's coefficients' variances, and its counts of cells."""

    fields: Floats
    coefficients: Array
    counts: Array

    def row(self, signal: int) -> "Shrunk":
        return Shrunk(self.fields[:, signal], self.coefficients[signal], self.counts[signal])


def sparse_posterior(
    bases: Bases, padded: Floats, variance: Floats | None, spectra: Floats | None, shared: Array | None
) -> Shrunk:
    """The noise on each of the `padded` signals has `spectra` unless it is white, and a `variance`
    for each value within the padding, unless that is 1. `shared` counts give the prior, if any."""
    signals, bands = len(padded), bases.bands
    room = np.empty((3 * signals + 2, bands.size, LANES), np.float32)
    fields, spare = room[:-2].reshape(3, signals, -1, LANES), room[-2:]
    work = room[-4:].reshape(2, -1, 2 * LANES).view(np.float64)  # Those fields are filled later.
    noise = np.ones((signals, 1 if spectra is None and variance is None else bands.size, LANES), np.float32)
    if variance is not None:
        bounded = np.minimum(bases.mirrored(variance), shrinkage.LARGEST**2)
        bases.analyse(bounded, noise, work, squared=True)
    if spectra is not None:
        noise *= np.array([bases.powers(own) for own in spectra], np.float32)[..., None]
    bases.analyse(padded, fields[0], work)

    cells = np.empty(fields[0].shape, np.uint16)
    shrinkage.classify(fields[0], noise, bases.neighbourhood, spare, cells)
    counts = np.zeros((signals, int(bands.max()) + 1, CONTEXTS.size * ENERGIES.size), np.uint32)
    if shared is None:
        shrinkage.count_cells(cells, bands, counts)
    else:
        counts[:] = shared
    scales = learnt_scales(counts, math.prod(bases.shape) / cells[0].size)
    shrinkage.shrink(cells, bands, scales, horseshoes().table, noise, fields)
    first_variances = fields[1, ..., 0].copy()
    return Shrunk(bases.mixed(fields, spare), first_variances, counts)


def mixture(parts: Floats, temper: float) -> tuple[Floats, Floats]:
    """The mean and the variance of parts (mean, variance, log weight), whose last fields become
    their weights. Weights that follow the data add their `temper` times the variance between."""
    mixed = np.empty(parts.shape[1:])
    shrinkage.mix(parts.reshape(len(parts), 3, -1), temper, mixed.reshape(3, -1))
    return mixed[0], mixed[1]
