"""Denoising under the user's own series prior, in one periodic wavelet basis."""

import numpy as np

from ..bases import Wavelet
from ..checks import Floats, InputError
from ..models.basis import BasisModel, variance_of_coefficients, variance_of_values
from ..models.exact import exact
from ..models.sequence import SequenceModel
from ..priors import SeriesPrior
from .grid import cells_of


def basis_model(
    y: Floats, positions: Floats | None, sd: Floats, prior: SeriesPrior, basis: Wavelet, rho: float
) -> BasisModel:
    """The sequence model of the data's coefficients, in the data's own units.

    The grid is taken to span [0, 1]. A length that is not a power of two is mirrored out to one.
    """
    cells = np.arange(y.size) if positions is None else cells_of(positions)
    if np.isnan(y).any() or np.any(np.bincount(cells) != 1):
        raise InputError(
            "prior needs evenly spaced x and no missing values; leave it out for these"
        )
    order, spare = np.argsort(cells), 2 ** (y.size - 1).bit_length() - y.size
    margins = spare // 2, spare - spare // 2
    values, sds = (np.pad(field[order], margins, "symmetric") for field in (y, sd))
    coefficients = basis.analyse(values)
    # Noise that varies is levelled by the singular values, which are 1 where it does not.
    unit = sd.max()
    relative = (
        1.0
        if sd.min() == unit
        else np.sqrt(values.size * variance_of_coefficients(basis, (sds / unit) ** 2))
    )
    sequence = SequenceModel(
        coefficients / relative, values.size / unit**2, prior, 1 / relative, rho
    )
    return BasisModel(sequence, basis, cells + margins[0])


def exact_moments(model: BasisModel, threads: int | None) -> tuple[Floats, Floats]:
    """The posterior's mean and sd at the user's points, by quadrature."""
    posterior = exact(model.sequence, threads=threads)
    variance = variance_of_values(model.basis, posterior.sd**2)
    return model.basis.synthesise(posterior.mean)[model.cells], np.sqrt(variance[model.cells])
