"""Denoising: a signal, a batch of signals or an image in, a `Fit` out."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...bases import Wavelet
from ...blas import one_blas_thread
from ...checks import Floats, InputError
from ...families import Family
from ...fit.curves import Curves, SampledCurves, StudentCurves
from ...fit.fit import Fit
from ...models.base import IndependentModel
from ...priors import SeriesPrior
from ...sampling.driver import plan_for
from ..base import Needs, Prepared, Task
from ..inputs import Observations
from ..options import Options, checked_labels
from .batch import denoise_batch
from .given_prior import under_prior
from .grid import Grid, sweeps_both_ways
from .inputs import check_signals, checked_data, checked_sigma, observed
from .signal import Denoiser

# The memory that one thread takes for each point, as measured on long signals.
POINT_BYTES = 400
# A user's prior also keeps a table for each coefficient, and there are up to two for each point.
TABLE_BYTES = 2 * 2300
KINDS = ("gaussian", "white", "correlated", "robust", "poisson")
SWEPT = "x rises and falls in runs, so the points were fitted in the order of their rows."
CHAINS = 4
# Each chain's draws by default. Under a user's prior the band rests on them, so there are more.
STORED_DRAWS, BAND_DRAWS = 100, 500
# They are cut, as far as this, to hold at most this many values.
FEWEST_DRAWS, MOST_VALUES = 25, 2**26


def denoise(
    y: Any,
    x: Any = None,
    sigma: Any = None,
    noise: str = "gaussian",
    *,
    axis: int | None = None,
    prior: SeriesPrior | Family | None = None,
    wavelet: str | None = None,
    rho: float = 1.0,
    draws: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    labels: tuple[str, str] | None = None,
) -> Fit:
    """Recover a signal or an image from noisy values, with its uncertainty.

    Parameters
    ----------
    y
        A signal or an image. NaN and masked values are missing.
    x
        The positions of a signal's points, in any order. They may be uneven or repeated.
    sigma
        The sd of independent noise: one number, or one for each point, where infinity gives no
        weight. By default the noise's level, variation, spectrum and tails are found from the data.
    noise
        By default, power above a white floor is signal. "white" and "correlated" say what the
        noise is, "robust" also removes lone spikes, and "poisson" is for counts.
    axis
        Take `y` as separate signals along this axis.
    prior
        A prior for the coefficients in one basis, used exactly as given; or a family, whose scale
        is learnt for each level. By default priors are learnt in many bases, which are mixed.
    wavelet
        Use this orthogonal wavelet only. With `prior` it is "sym8" by default.
    rho
        The power, in (0, 1], to which the likelihood is raised.
    draws, out, overwrite, progress
        `out` names an HDF5 file for four resumable chains of `draws` curves each.
    seed
        Fixes the draws. The mean and the sd involve no chance.
    threads, executor
        Where to compute; an executor takes the signals of a batch. Neither changes the result.
    labels
        The names of x and y, for plots, in place of those that came with the data.
    """
    data, axis = checked_data(y, x, axis)
    counts = checks.choice("noise", noise, KINDS) == "poisson"
    sd = checked_sigma(sigma, y, data.values, axis, noise)
    check_signals(observed(data.values, sd), axis, counts, known_noise=counts or sd is not None)
    options = Options(
        prior=prior,
        rho=rho,
        seed=checks.seed(seed),
        labels=checked_labels(labels, data.x_label, data.y_label),
        draws=draws,
        executor=executor,
        threads=threads,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )
    if prior is not None and (data.values.ndim > 1 or counts):
        raise InputError("prior applies to one signal with Gaussian noise; leave it out for this")
    return Denoise(options, data, sd, noise, axis, wavelet and Wavelet(wavelet).name).run()


@dataclass(frozen=True, eq=False, repr=False)
class Denoise(Task, kind="denoise"):
    data: Observations
    sigma: Floats | None
    noise: str
    axis: int | None
    wavelet: str | None

    @property
    def _draws(self) -> int:
        usual = STORED_DRAWS if self.options.prior is None else BAND_DRAWS
        affordable = MOST_VALUES // (CHAINS * self.data.values.size)
        return self.options.draws or min(max(affordable, FEWEST_DRAWS), usual)

    def needs(self) -> Needs:
        size, sampled = self.data.values.size, bool(self.options.out or self.options.prior)
        memory = POINT_BYTES + TABLE_BYTES * (self.options.prior is not None)
        return Needs(memory * size, 8 * CHAINS * self._draws * size * sampled)

    def prepare(self) -> Prepared:
        options, axis, positions = self.options, self.axis, self.data.positions
        y, counts = observed(self.data.values, self.sigma), self.noise == "poisson"
        sigma = None if self.sigma is None else _finite(self.sigma)
        swept = positions is not None and sweeps_both_ways(positions)
        positions = None if swept else positions
        grid = None if positions is None else Grid.of(positions)
        threads = options.threads if axis is None else 1
        denoiser = Denoiser(positions, grid, self.noise, options.rho, self.wavelet, threads)
        curves: Curves
        with one_blas_thread():
            if options.prior is not None:
                result, exactly = under_prior(denoiser, y, sigma, options.prior)
                curves = SampledCurves(exactly=exactly)
            else:
                if axis is None:
                    result = denoiser(y, sigma)
                else:
                    result = denoise_batch(
                        denoiser, y, sigma, axis, options.threads, options.executor
                    )
                assert isinstance(result.model, IndependentModel)
                cells = grid.positions if grid and axis is None else None
                curves = StudentCurves(model=result.model, grid=cells, nonnegative=counts)
        indices = np.arange(float(y.shape[-1 if axis is None else axis]))
        fit = Fit(
            x=indices if self.data.x is None else self.data.x,
            curves=curves,
            sigma=_compact(result.sigma if self.sigma is None else self.sigma),
            y=self.data.values,
            flagged=np.flatnonzero(result.outliers),
            axis=axis,
            in_row_order=swept,
            notes=(SWEPT,) * swept + result.notes,
            labels=options.labels,
            seed=options.seed,
        )
        return Prepared(
            result.model, plan_for(result.model, self._draws, CHAINS, options.seed), fit
        )


def _finite(sigma: Floats) -> Floats:
    """Where a point has no weight, any sd will do."""
    usable = np.isfinite(sigma) & (sigma > 0)
    return np.where(usable, sigma, np.median(sigma[usable]))


def _compact(sigma: Floats) -> Floats | float:
    """One number if the level is the same everywhere."""
    return sigma.min() if sigma.min() == sigma.max() else sigma
