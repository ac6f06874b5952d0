"""Denoising under the user's own series prior, in one periodic wavelet basis."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...bases import Wavelet
from ...checks import Floats, InputError
from ...families import Family
from ...models.denoising.completion import REACH
from ...models.denoising.gaps import Gaps
from ...models.denoising.posterior import GridData
from ...models.denoising.single_basis import BasisModel
from ...models.sequence.exact import exact
from ...models.sequence.model import SequenceModel
from ...noise import tails
from ...noise.estimate import white_sd
from ...priors import SeriesPrior
from ...progress import Progress
from ...windows import window_means
from .notes import tail_notes
from .signal import Denoised, Denoiser

# In units of the noise.
LOWEST_LOG_SCALE = -5


def under_prior(
    denoiser: Denoiser, y: Floats, sigma: Floats | None, prior: SeriesPrior | Family
) -> tuple[Denoised, tuple[Floats, Floats]]:
    """The sequence model of the data's coefficients in their own units, with its exact moments.

    The grid is taken to span [0, 1]. A length that is not a power of two is mirrored out to one.
    Empty cells are filled by the stationary models, and the noise is raised for their lack.
    """
    grid, order = denoiser.grid, denoiser.order
    if sigma is None:
        ordered = (
            (y,)
            if order is None or denoiser.positions is None
            else (y[order], denoiser.positions[order])
        )
        sigma = np.full(y.shape, white_sd(*ordered))
    if not sigma.all():
        raise InputError("no noise was found in y, so prior needs sigma")
    outliers = abs(tails.spike_scores(y, denoiser.positions, sigma)) > tails.outlying_sds(y.size)
    y, unit = np.where(outliers & (denoiser.kind == "robust"), np.nan, y), sigma.max()
    values, precision = y / unit, ~np.isnan(y) * (unit / sigma) ** 2
    values, precision = (values, precision) if grid is None else grid.pooled(values, precision)
    data = GridData(values, precision, None, grid and grid.displacements).complete()
    share = np.maximum(window_means(data.own, np.ones(values.size), REACH), data.own.mean() / 2)
    variance = data.variance / (share if data.own.min() < 1 else 1)

    basis, spare = (
        Wavelet(denoiser.settings.wavelet or "sym8"),
        2 ** max(values.size - 1, 1).bit_length() - values.size,
    )
    margins = spare // 2, spare - spare // 2
    padded, variances = (np.pad(field, margins, "symmetric") for field in (data.values, variance))
    coefficients, transform = basis.analyse(unit * padded), basis.on(padded.size)
    # Noise that varies is levelled by the singular values, which are 1 where it does not.
    top = variances.max()
    relative = (
        1.0 if variances.min() == top else np.sqrt(transform.squared.analyse(variances / top)[0])
    )
    n = padded.size / (unit**2 * top)
    under = functools.partial(
        SequenceModel, coefficients / relative, n, singular_values=1 / relative, rho=denoiser.rho
    )
    sequence = under(
        _learnt(prior, under, n**-0.5, coefficients) if isinstance(prior, Family) else prior
    )

    cells = np.arange(y.size) if grid is None else grid.cells
    gap_variance = (precision == 0) * data.gap_variance * unit**2
    gaps = Gaps.of(gap_variance[cells]) if gap_variance[cells].any() else None
    model = BasisModel(sequence, basis, cells + margins[0], unit * data.offsets[cells], gaps)
    with Progress("integrating"):
        posterior = exact(sequence, threads=denoiser.settings.threads)
    mean = basis.synthesise(posterior.mean)[model.cells] + model.offsets
    spread = (
        transform.variance_of_samples(padded.size * posterior.sd**2)[model.cells]
        + gap_variance[cells]
    )
    return Denoised(model, sigma, outliers, tail_notes(None, outliers, denoiser.kind)), (
        mean,
        np.sqrt(spread),
    )


def _learnt(
    family: Family, under: Callable[[SeriesPrior], SequenceModel], sd: float, coefficients: Floats
) -> SeriesPrior:
    """The prior with each level's scale of greatest evidence, out of a ladder in steps of e."""
    size, top = coefficients.size, max(abs(coefficients).max() / sd, 1)
    ladder = sd * np.exp(np.arange(LOWEST_LOG_SCALE, np.log(top) + 1))
    starts, evidence = np.append(0, 2 ** np.arange(size.bit_length() - 1)), []
    with Progress("learning the scales", ladder.size) as bar:
        for scale in ladder:
            posterior: Any = exact(under(SeriesPrior(family, np.full(size, scale))))
            evidence.append(np.add.reduceat(posterior.log_evidences, starts))
            bar.advance()
    best = ladder[np.argmax(evidence, axis=0)]
    return SeriesPrior(family, np.repeat(best, np.diff(starts, append=size)))
