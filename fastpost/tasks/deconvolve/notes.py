"""What a linear problem's fit says of itself."""

import math

import numpy as np

from ...checks import Array, Floats
from ...models.deconvolution.maps import BlurMap, LinearMap
from ...noise.likelihood import MARGIN
from ..denoise.notes import CORRELATED, VARYING, named, tail_notes
from .noise import Measured, Settled

# Residuals are not noise if their mean square or their correlation is this far off, and beyond
# chance. A smaller misfit hardly moves the band.
MISFIT, CORRELATION = 1.5, 0.5


def fit_notes(
    operator: LinearMap, data: Measured, settled: Settled, fitted: Floats
) -> tuple[str, ...]:
    notes, noise = [], settled.noise
    if (padding := np.isnan(settled.y) & ~np.isnan(data.y) & ~settled.data.outliers).any():
        notes.append(f"Left out {padding.sum():,} equal values at the ends, as padding.")
    if settled.data.law is not None:
        notes += tail_notes(settled.data.law, settled.data.outliers, data.kind)
    elif settled.data.outliers.any():
        notes.append(f"Left out what no function explains: y at {_places(settled.data.outliers)}.")
    if data.sigma is None and data.kind != "poisson" and not data.added and np.ptp(settled.sd) > 0:
        notes.append(VARYING)
    if noise.spectra is not None:
        notes.append(CORRELATED)
    if settled.doubt is not None:
        notes.append(
            "The data cannot tell a rough function from correlated noise. The mean keeps it, and "
            'the band allows for either. To settle it, pass noise="white" or noise="correlated".'
        )
    if misfit := _misfit(
        (settled.y - fitted) / np.maximum(settled.sd, settled.resolution), noise.spectra is None
    ):
        blurred = isinstance(operator, BlurMap)
        cause = "whether the kernel is too wide for these data" if blurred else "the operator"
        notes.append(
            f"The residuals are not noise: {misfit}. The band is then too narrow. "
            f"Check {cause}, and what was said of the noise."
        )
    if not isinstance(operator, BlurMap):
        probe = np.random.default_rng(0).standard_normal(data.y.shape) * ~np.isnan(data.y)
        if (unseen := operator.adjoint(probe) == 0).any():
            notes.append(
                f"The operator sees nothing of f at {_places(unseen)}. The fit there is the "
                "prior's guess from the rest."
            )
    return tuple(notes)


def _misfit(scores: Floats, white: bool) -> str | None:
    count, power = np.sum(~np.isnan(scores)), np.nanmean(scores**2)
    if power > MISFIT and count * (power - 1 - math.log(power)) / 2 > 2 * MARGIN:
        return f"they are {math.sqrt(power):.3g} times its sd"
    correlation = np.nansum(scores[..., 1:] * scores[..., :-1]) / count / max(power, 1)
    if white and correlation > CORRELATION and count * correlation**2 / 2 > 2 * MARGIN:
        return f"neighbours have a correlation of {correlation:.2f}"
    return None


def _places(mask: Array) -> str:
    return f"index {named(np.argwhere(mask))}"
