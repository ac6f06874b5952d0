"""The posterior under the sparse prior, in eight shifts of one basis, for many signals at once."""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...kernels.denoising import shrinkage
from ...kernels.denoising.lanes import LANES
from .bases import Bases, Cosines
from .prior import CONTEXTS, ENERGIES, horseshoes, learnt_scales


class Shrunk(NamedTuple):
    """For each signal, its first shift's coefficients' variances, and its counts of cells."""

    variances: Array
    counts: Array


def room_for(bases: Bases, signals: int) -> int:
    """The float32s that `sparse_posterior` works in."""
    return (3 * signals + 2) * bases.bands.size * LANES


def sparse_posterior(
    bases: Bases,
    padded: Floats,
    variance: Floats | None,
    spectra: Floats | None,
    shared: Array | None,
    room: Array,
    out: Floats,
) -> Shrunk:
    """Give `out` three fields for each signal: what the mean removes from the data, the variance,
    and the basis' log weight.

    The noise on the `padded` signals has `spectra` unless it is white, and a `variance` for each
    value within the padding, unless that is 1. `shared` counts, if any, join each signal's own.
    """
    signals, bands = len(padded), bases.bands
    room = room[: room_for(bases, signals)].reshape(-1, bands.size, LANES)
    fields, spare = room[:-2].reshape(3, signals, -1, LANES), room[-2:]
    work = room[-4:].reshape(2, -1, 2 * LANES).view(np.float64)  # Those fields are filled later.
    plain = spectra is None and variance is None
    noise = np.ones((signals, 1 if plain else bands.size, LANES), np.float32)
    if variance is not None:
        bounded = np.minimum(bases.mirrored(variance), shrinkage.LARGEST**2)
        bases.analyse(bounded, noise, work, squared=True)
    if spectra is not None:
        noise *= np.array([bases.powers(own) for own in spectra], np.float32)[..., None]
    bases.analyse(padded, fields[0], work)

    cells = np.empty(fields[0].shape, np.uint16)
    shrinkage.classify(fields[0], noise, bases.neighbourhood, spare, cells)
    counts = np.zeros((signals, int(bands.max()) + 1, CONTEXTS.size * ENERGIES.size), np.uint32)
    shrinkage.count_cells(cells, bands, counts)
    scales = learnt_scales(
        counts if shared is None else counts + shared, math.prod(bases.shape) / cells[0].size
    )
    shrinkage.shrink(cells, bands, scales, horseshoes().table, noise, fields)
    first = fields[1, :, : bands.size * isinstance(bases, Cosines), 0].copy()
    bases.mix(fields, spare, out)
    return Shrunk(first, counts)


def mixture(parts: Floats, temper: float) -> tuple[Floats, Floats]:
    """The mean and the variance of parts (mean, variance, log weight), whose last fields become
    their weights. Weights that follow the data add their `temper` times the variance between."""
    mixed = np.empty(parts.shape[1:])
    shrinkage.mix(parts.reshape(len(parts), 3, -1), temper, mixed.reshape(3, -1))
    return mixed[0], mixed[1]
