"""Denoising: a signal, a batch of signals or an image in, a `Fit` out."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...bases import Wavelet
from ...checks import Floats, InputError
from ...families import Family
from ...fit.curves import Curves, NormalCurves, SampledCurves
from ...fit.fit import Fit
from ...models.base import Posterior
from ...noise.level import noise_level
from ...priors import SeriesPrior
from ...progress import Progress
from ...sampling.driver import plan_for
from ..base import Needs, Prepared, Task
from ..inputs import Observations
from ..options import Options, checked_labels
from .batch import denoise_batch
from .given_prior import basis_model, exact_moments
from .inputs import check_signals, checked_data, checked_sigma
from .signal import Denoiser

# The memory that one thread takes for each point, as measured on long signals.
POINT_BYTES = 400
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
        The sd of independent noise: one number, or one for each point. By default the noise's
        level, variation and correlation are found from the data.
    noise
        "gaussian", or "poisson" for counts.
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
    values, counts = (
        data.values,
        checks.choice("noise", noise, ("gaussian", "poisson")) == "poisson",
    )
    check_signals(values, axis, counts, known_noise=counts or sigma is not None)
    sd = checked_sigma(sigma, values, axis, counts)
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
    if prior is not None and (values.ndim > 1 or counts):
        raise InputError("prior applies to one signal with Gaussian noise; leave it out for this")
    wavelets = () if wavelet is None else (Wavelet(wavelet).name,)
    return Denoise(options, data, sd, counts, axis, wavelets).run()


@dataclass(frozen=True, eq=False, repr=False)
class Denoise(Task, kind="denoise"):
    data: Observations
    sigma: Floats | None
    counts: bool
    axis: int | None
    wavelets: tuple[str, ...]

    @property
    def _draws(self) -> int:
        usual = STORED_DRAWS if self.options.prior is None else BAND_DRAWS
        affordable = MOST_VALUES // (CHAINS * self.data.values.size)
        return self.options.draws or min(max(affordable, FEWEST_DRAWS), usual)

    def needs(self) -> Needs:
        size, sampled = self.data.values.size, bool(self.options.out or self.options.prior)
        return Needs(POINT_BYTES * size, 8 * CHAINS * self._draws * size * sampled)

    def prepare(self) -> Prepared:
        options, y, axis = self.options, self.data.values, self.axis
        threads = options.threads if axis is None else 1
        denoiser = Denoiser(self.data.positions, self.counts, options.rho, self.wavelets, threads)
        model: Posterior
        curves: Curves
        if options.prior is None:
            result = (
                denoise_batch(denoiser, y, self.sigma, axis, options.threads, options.executor)
                if axis is not None
                else denoiser(y, self.sigma)
            )
            model, sigma, notes = result.model, result.sigma, result.notes
            curves = NormalCurves(model=result.model, nonnegative=self.counts)
            sigma = np.sqrt(curves.moments(None)[0]) if self.counts else sigma
        else:
            positions, notes = self.data.positions, ()
            ordered = y if positions is None else y[np.argsort(positions)]
            sigma = np.full(y.shape, noise_level(ordered)) if self.sigma is None else self.sigma
            if not sigma.all():
                raise InputError("no noise was found in y, so prior needs sigma")
            with Progress("denoising"):
                basis = Wavelet(*self.wavelets)
                model = basis_model(y, positions, sigma, options.prior, basis, options.rho)
                curves = SampledCurves(exactly=exact_moments(model, threads))
        indices = np.arange(float(y.shape[-1 if axis is None else axis]))
        fit = Fit(
            x=indices if self.data.x is None else self.data.x,
            curves=curves,
            sigma=sigma if self.counts else _compact(sigma),
            y=y,
            axis=axis,
            notes=notes,
            labels=options.labels,
            seed=options.seed,
        )
        return Prepared(model, plan_for(model, self._draws, CHAINS, options.seed), fit)


def _compact(sigma: Floats) -> Floats | float:
    """One number if the level is the same everywhere."""
    return sigma.min() if sigma.min() == sigma.max() else sigma
