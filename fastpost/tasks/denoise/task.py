"""Denoising: a signal, a batch of signals or an image in, a `Fit` out."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import checks
from ...bases import Wavelet
from ...checks import Floats, InputError
from ...families import Family
from ...fit.fit import Fit, SampledCurves
from ...noise.level import noise_level
from ...parallel import check_executor, thread_count
from ...priors import SeriesPrior
from ...sampling import driver
from .batch import denoise_batch
from .curves import MixtureCurves
from .inputs import check_signals, checked_data, checked_sigma
from .signal import Denoised, Denoiser

if TYPE_CHECKING:
    from ...models.base import Model
    from ...sampling.run import Run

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
    """
    data, axis = checked_data(y, x, axis)
    values, counts = (
        data.values,
        checks.choice("noise", noise, ("gaussian", "poisson")) == "poisson",
    )
    check_signals(values, axis, counts, known_noise=counts or sigma is not None)
    sd = checked_sigma(sigma, values, axis, counts)
    seed = checks.seed(seed)
    threads = thread_count(threads)
    check_executor(executor)
    denoiser = Denoiser(
        data.positions,
        counts,
        rho=checks.fraction("rho", rho, or_one=True),
        wavelets=() if wavelet is None else (Wavelet(wavelet).name,),
        threads=threads if axis is None else 1,
    )
    sample = functools.partial(
        driver.sample,
        draws=_chain_length(draws, values.size, STORED_DRAWS if prior is None else BAND_DRAWS),
        chains=CHAINS,
        seed=seed,
        threads=threads,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )
    driver.check_out(out, overwrite)

    if prior is not None:
        posterior = _under_prior(values, sd, denoiser, prior, sample)
    else:
        if axis is None:
            result = denoiser(values, sd)
        else:
            result = denoise_batch(denoiser, values, sd, axis, threads, executor)
        posterior = _mixed(result, counts) | {"run": None if out is None else sample(result.model)}
    indices = np.arange(float(values.shape[-1 if axis is None else axis]))
    labels = data.x_label or "", data.y_label or ""
    shown = indices if data.x is None else data.x
    return Fit(x=shown, y=values, axis=axis, labels=labels, seed=seed, **posterior)


def _chain_length(draws: int | None, points: int, usual: int) -> int:
    if draws is not None:
        return checks.count("draws", draws)
    return min(max(MOST_VALUES // (CHAINS * points), FEWEST_DRAWS), usual)


def _mixed(result: Denoised, counts: bool) -> dict[str, Any]:
    """The fields of a fit under the default priors."""
    curves = MixtureCurves(result.model, nonnegative=counts)
    mean, sd = curves.moments()
    sigma = np.sqrt(mean) if counts else _compact(result.sigma)
    return {"mean": mean, "sd": sd, "sigma": sigma, "curves": curves, "notes": result.notes}


def _under_prior(
    y: Floats,
    sigma: Floats | None,
    denoiser: Denoiser,
    prior: SeriesPrior | Family,
    sample: Callable[[Model], Run],
) -> dict[str, Any]:
    """The fields of a fit under the user's prior."""
    from .given_prior import basis_model, exact_moments

    if not isinstance(prior, SeriesPrior | Family):
        raise InputError(f"prior must be a SeriesPrior or a family, not {prior!r}")
    if y.ndim > 1 or denoiser.counts:
        raise InputError("prior applies to one signal with Gaussian noise; leave it out for this")
    positions = denoiser.positions
    if sigma is None:
        sigma = np.full(y.shape, noise_level(y if positions is None else y[np.argsort(positions)]))
    if not sigma.all():
        raise InputError("no noise was found in y, so prior needs sigma")
    model = basis_model(y, positions, sigma, prior, Wavelet(*denoiser.wavelets), denoiser.rho)
    mean, sd = exact_moments(model, denoiser.threads)
    run = sample(model)
    return {
        "mean": mean,
        "sd": sd,
        "sigma": _compact(sigma),
        "curves": SampledCurves(run),
        "run": run,
    }


def _compact(sigma: Floats) -> Floats | float:
    """One number if the level is the same everywhere."""
    return sigma.min() if sigma.min() == sigma.max() else sigma
