"""Denoising under the user's own series prior, in one periodic wavelet basis."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...bases import Wavelet
from ...checks import Floats, InputError
from ...families import Family
from ...models.denoising.shifted import Padding, ShiftedBases
from ...models.denoising.single_basis import BasisModel
from ...models.sequence.exact import exact
from ...models.sequence.model import SequenceModel
from ...priors import SeriesPrior
from .grid import cells_of

# In units of the noise.
LOWEST_LOG_SCALE = -5


def basis_model(
    y: Floats,
    positions: Floats | None,
    sd: Floats,
    prior: SeriesPrior | Family,
    basis: Wavelet,
    rho: float,
) -> BasisModel:
    """The sequence model of the data's coefficients, in the data's own units.

    The grid is taken to span [0, 1]. A length that is not a power of two is mirrored out to one.
    A bare family has its scale learnt for each level.
    """
    cells = np.arange(y.size) if positions is None else cells_of(positions)[0]
    if np.isnan(y).any() or np.any(np.bincount(cells) != 1):
        raise InputError(
            "prior needs evenly spaced x and no missing values; leave it out for these"
        )
    order, spare = np.argsort(cells), 2 ** max(y.size - 1, 1).bit_length() - y.size
    margins = spare // 2, spare - spare // 2
    values, sds = (np.pad(field[order], margins, "symmetric") for field in (y, sd))
    coefficients = basis.analyse(values)
    # Noise that varies is levelled by the singular values, which are 1 where it does not.
    unit = sd.max()
    levels = _unshifted(basis, values.size, squared=True).analyse((sds[None] / unit) ** 2)
    variances = np.hstack([levels[-1][0, 0, 0], *(bands[1, 0, 0] for bands in levels[::-1])])
    relative = 1.0 if sd.min() == unit else np.sqrt(variances)
    n = values.size / unit**2
    under = functools.partial(
        SequenceModel, coefficients / relative, n, singular_values=1 / relative, rho=rho
    )
    if isinstance(prior, Family):
        prior = _learnt(prior, under, n**-0.5, coefficients)
    return BasisModel(under(prior), basis, cells + margins[0])


def _learnt(
    family: Family, under: Callable[[SeriesPrior], SequenceModel], sd: float, coefficients: Floats
) -> SeriesPrior:
    """The prior with each level's scale of greatest evidence, out of a ladder in steps of e."""
    size, top = coefficients.size, max(abs(coefficients).max() / sd, 1)
    ladder = sd * np.exp(np.arange(LOWEST_LOG_SCALE, np.log(top) + 1))
    starts = np.append(0, 2 ** np.arange(size.bit_length() - 1))
    posteriors: Iterator[Any] = (
        exact(under(SeriesPrior(family, np.full(size, scale)))) for scale in ladder
    )
    evidence = [np.add.reduceat(posterior.log_evidences, starts) for posterior in posteriors]
    best = ladder[np.argmax(evidence, axis=0)]
    return SeriesPrior(family, np.repeat(best, np.diff(starts, append=size)))


def exact_moments(model: BasisModel, threads: int | None) -> tuple[Floats, Floats]:
    """The posterior's mean and sd at the user's points, by quadrature."""
    posterior = exact(model.sequence, threads=threads)
    size = posterior.sd.size
    variances = size * posterior.sd**2
    # Only the coarsest level's smooth band is read, and there it holds the constant.
    levels = [
        variances[: size >> level].reshape(2, 1, 1, -1) for level in range(size.bit_length() - 1)
    ]
    variance = _unshifted(model.basis, size).variance_of_samples(levels)[0]
    return model.basis.synthesise(posterior.mean)[model.cells], np.sqrt(variance[model.cells])


def _unshifted(basis: Wavelet, size: int, squared: bool = False) -> ShiftedBases:
    """The same basis as PyWavelets' periodic one."""
    padding = Padding((size,), (1, size), (0, size.bit_length() - 1))
    return ShiftedBases(padding, basis.name, [0], squared)
