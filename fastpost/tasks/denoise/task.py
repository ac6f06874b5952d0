"""Denoising: a signal, an image, a volume or several of them in, a `Fit` out."""

import functools
import os
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ... import checks
from ...bases import Wavelet
from ...blas import one_blas_thread
from ...checks import Floats, InputError, floats
from ...families import Family
from ...fit.curves import Curves, SampledCurves, StudentCurves
from ...fit.fit import Fit
from ...models.base import IndependentModel
from ...models.denoising.posterior import Settings
from ...priors import SeriesPrior
from ...sampling.driver import plan_for
from ...values import UNSTORED
from ..base import Needs, Prepared, Task
from ..inputs import Observations
from ..options import Options, checked_labels
from .batch import denoise_batch
from .channels import denoise_channels
from .given_prior import under_prior
from .grid import Grid, sweeps_both_ways
from .inputs import Layout, check_signals, checked_data, checked_layout, checked_sigma, observed
from .signal import NO_SAMPLE, Denoiser, Sample
from .tiles import denoise_tiles, lazy_array

# The memory that one thread takes for each point, as measured on long signals.
POINT_BYTES = 700
# Channels take this much for each value, beside the work on one component.
CHANNEL_BYTES = 32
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
    channel_axis: int | None = None,
    spacing: Any = None,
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
    """Recover a signal, an image or a volume from noisy values, with its uncertainty.

    Parameters
    ----------
    y
        A signal, an image or a volume. NaN and masked values are missing. A Dask array, or a large
        memory map or HDF5 dataset, gives a mean and an sd that are Dask arrays.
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
    channel_axis
        The axis of colours, of a spectral cube's spectrum, or of spectra that share their parts.
    spacing
        The distance between samples along each axis of an image or a volume.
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
    whole = {"x": x, "prior": prior, "out": out, "executor": executor}
    tiled = lazy_array(y, next((name for name, own in whole.items() if own is not None), None))
    options = Options(
        prior=prior,
        rho=rho,
        seed=checks.seed(seed),
        labels=checked_labels(labels, None, None),
        draws=draws,
        executor=executor,
        threads=threads,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )
    noise, wavelet = checks.choice("noise", noise, KINDS), wavelet and Wavelet(wavelet).name
    shape = (floats("y", y, copy=False) if tiled is None else tiled).shape
    layout = checked_layout(shape, axis, channel_axis, spacing, x is not None)
    if tiled is not None:
        options = replace(options, threads=1, progress=False)
    task = functools.partial(_checked, options, x, noise, layout, wavelet, labels)
    if tiled is None:
        return task(y, sigma).run()
    return denoise_tiles(task, tiled, sigma, layout, noise == "poisson")


def _checked(
    options: Options,
    x: Any,
    noise: str,
    layout: Layout,
    wavelet: str | None,
    labels: Any,
    y: Any,
    sigma: Any,
    sample: Sample = NO_SAMPLE,
) -> "Denoise":
    data, counts = checked_data(y, x, layout), noise == "poisson"
    sd = checked_sigma(sigma, y, data.values, layout.axis, noise)
    apart = layout.axis if layout.channel_axis is None else None
    check_signals(observed(data.values, sd), apart, counts, known_noise=counts or sd is not None)
    if options.prior is not None and (data.values.ndim > 1 or counts):
        raise InputError("prior applies to one signal with Gaussian noise; leave it out for this")
    options = replace(options, labels=checked_labels(labels, data.x_label, data.y_label))
    return Denoise(options, data, sd, noise, layout.axis, wavelet, *layout[1:], sample)


@dataclass(frozen=True, eq=False, repr=False)
class Denoise(Task, kind="denoise"):
    data: Observations
    sigma: Floats | None
    noise: str
    axis: int | None
    wavelet: str | None
    channel_axis: int | None = None
    spacing: Floats | None = None
    sample: Sample = field(default=NO_SAMPLE, metadata=UNSTORED)

    @property
    def _draws(self) -> int:
        usual = STORED_DRAWS if self.options.prior is None else BAND_DRAWS
        affordable = MOST_VALUES // (CHAINS * self.data.values.size)
        return self.options.draws or min(max(affordable, FEWEST_DRAWS), usual)

    def needs(self) -> Needs:
        size, sampled = self.data.values.size, bool(self.options.out or self.options.prior)
        memory = POINT_BYTES + TABLE_BYTES * (self.options.prior is not None)
        if self.channel_axis is not None:
            memory = CHANNEL_BYTES + memory // self.data.values.shape[self.channel_axis]
        return Needs(memory * size, 8 * CHAINS * self._draws * size * sampled)

    def _work(self) -> tuple[Denoiser, Floats, Floats | None]:
        """The denoiser, and the values and the sds that it takes."""
        positions, options = self.data.positions, self.options
        positions = None if positions is None or sweeps_both_ways(positions) else positions
        settings = Settings(self.wavelet, options.threads, self.spacing, self.sample.counts)
        grid = None if positions is None else Grid.of(positions)
        denoiser = Denoiser(positions, grid, self.noise, options.rho, settings, self.sample.noise)
        sigma = None if self.sigma is None else _finite(self.sigma)
        return denoiser, observed(self.data.values, self.sigma), sigma

    def sampled(self) -> Sample:
        """What these data have to teach the other parts of a larger whole."""
        denoiser, y, sigma = self._work()
        return denoiser.sampled(y, sigma)

    def prepare(self) -> Prepared:
        options, axis, (denoiser, y, sigma) = self.options, self.axis, self._work()
        grid, counts = denoiser.grid, self.noise == "poisson"
        swept = self.data.positions is not None and grid is None
        curves: Curves
        with one_blas_thread():
            if options.prior is not None:
                result, exactly = under_prior(denoiser, y, sigma, options.prior)
                curves = SampledCurves(exactly=exactly)
            else:
                if self.channel_axis is not None:
                    result = denoise_channels(denoiser, y, sigma, self.channel_axis)
                elif axis is not None:
                    result = denoise_batch(denoiser, y, sigma, axis, options.executor)
                else:
                    result = denoiser(y, sigma)
                assert isinstance(result.model, IndependentModel)
                cells = grid.positions if grid and axis is None else None
                curves = StudentCurves(model=result.model, grid=cells, nonnegative=counts)
        details = {"channel_axis": self.channel_axis, "spacing": self.spacing}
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
            details={key: own for key, own in details.items() if own is not None} or None,
            labels=options.labels,
            seed=options.seed,
        )
        return Prepared(
            result.model, plan_for(result.model, self._draws, CHAINS, options.seed), fit
        )


def _finite(sigma: Floats) -> Floats:
    """Where a point has no weight, any sd will do."""
    usable = np.isfinite(sigma) & (sigma > 0)
    return sigma if usable.all() else np.where(usable, sigma, np.median(sigma[usable]))


def _compact(sigma: Floats) -> Floats | float:
    """One number if the level is the same everywhere."""
    return sigma.min() if sigma.min() == sigma.max() else sigma
