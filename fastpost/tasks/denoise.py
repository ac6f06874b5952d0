"""Denoising: a signal, a batch of signals or an image in, a `Fit` out."""

from __future__ import annotations

import collections
import functools
import math
import os
import secrets
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..bases import Wavelet
from ..checks import Array, Floats, InputError
from ..denoising.signal import Denoised, Denoiser
from ..families import Family
from ..fit import Curves, Fit, SampledCurves
from ..models.mixture import BatchModel, IndependentModel
from ..noise import noise_level
from ..parallel import thread_count, threaded_map
from ..priors import SeriesPrior
from .inputs import Observations, floats, observations

if TYPE_CHECKING:
    from ..models.base import Model
    from ..run import Run

# An array with a side shorter than this is a few signals, not an image.
SHORTEST_SIDE = 8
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
    data, axis = _checked_data(y, x, axis)
    counts = checks.choice("noise", noise, ("gaussian", "poisson")) == "poisson"
    sd = _checked_sigma(sigma, data.values, axis, counts)
    _check_signals(data.values, axis, counts, known_noise=counts or sd is not None)
    wavelets = () if wavelet is None else (Wavelet(wavelet).name,)
    rho = checks.fraction("rho", rho, or_one=True)
    seed = secrets.randbits(63) if seed is None else checks.count("seed", seed, least=0)
    threads = thread_count(threads)
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if draws is None:
        affordable = max(MOST_VALUES // (CHAINS * data.values.size), FEWEST_DRAWS)
        draws = min(affordable, STORED_DRAWS if prior is None else BAND_DRAWS)
    draws = checks.count("draws", draws)
    if out is not None:
        from ..driver import check_out

        check_out(out, overwrite)

    def sample(model: Model) -> Run:
        from .. import driver

        options = {"out": out, "overwrite": overwrite, "progress": progress}
        return driver.sample(model, draws, chains=CHAINS, seed=seed, threads=threads, **options)

    describe = functools.partial(
        Fit,
        x=np.arange(float(data.values.shape[axis if axis is not None else -1]))
        if data.x is None
        else data.x,
        y=data.values,
        axis=axis,
        labels=(data.x_label or "", data.y_label or ""),
        seed=seed,
    )
    denoiser = Denoiser(data.positions, counts, rho, wavelets, threads if axis is None else 1)
    if prior is not None:
        return describe(**_under_prior(data, sd, denoiser, prior, sample))
    if axis is None:
        result = denoiser(data.values, sd)
    else:
        result = _batch(denoiser, data.values, sd, axis, threads, executor)
    curves = _MixtureCurves(result.model, counts)
    mean, spread = curves.moments()
    return describe(
        mean=mean,
        sd=spread,
        sigma=np.sqrt(mean) if counts else _compact(result.sigma),
        curves=curves,
        notes=result.notes,
        run=None if out is None else sample(result.model),
    )


@dataclass(frozen=True)
class _MixtureCurves(Curves):
    """Draws of centre + spread z. Summaries take z as normal, and cut rates off at zero."""

    model: IndependentModel
    nonnegative: bool

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.model.curves(count, rng)

    def pointwise(self, level: float) -> tuple[Floats, Floats]:
        centre, spread = self.model.moments()
        reach = NormalDist().inv_cdf((1 + level) / 2) * spread
        return self.clip(centre - reach), self.clip(centre + reach)

    def clip(self, end: Floats) -> Floats:
        return np.maximum(end, 0) if self.nonnegative else end

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the sd."""
        centre, spread = self.model.moments()
        if not self.nonnegative:
            return centre.copy(), spread.copy()
        from scipy.special import ndtr

        ratio = centre / spread
        below, density = ndtr(-ratio), np.exp(-(ratio**2) / 2) / math.sqrt(2 * math.pi)
        lift = density - ratio * below
        variance = 1 - below - ratio * lift - lift**2
        return np.maximum(centre + spread * lift, 0), spread * np.sqrt(np.maximum(variance, 0))


def _batch(
    denoiser: Denoiser,
    values: Floats,
    sd: Floats | None,
    axis: int,
    threads: int,
    executor: Executor | None,
) -> Denoised:
    """Each signal on its own."""
    signals = _signals(values, axis)
    jobs = list(
        zip(signals, [None] * len(signals) if sd is None else _signals(sd, axis), strict=True)
    )
    run = functools.partial(_run, denoiser)
    results = (
        threaded_map(run, jobs, threads) if executor is None else list(executor.map(run, jobs))
    )
    model = BatchModel(tuple(result.model for result in results), values.shape, axis)
    tally = collections.Counter(note for result in results for note in result.notes)
    notes = tuple(f"{count} of {len(results)} signals: {note}" for note, count in tally.items())
    return Denoised(model, model.joined([result.sigma for result in results]), notes)


def _run(denoiser: Denoiser, job: tuple[Floats, Floats | None]) -> Denoised:
    return denoiser(*job)


def _signals(values: Floats, axis: int) -> Floats:
    return np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])


def _under_prior(
    data: Observations,
    sd: Floats | None,
    denoiser: Denoiser,
    prior: SeriesPrior | Family,
    sample: Callable[[Model], Run],
) -> dict[str, Any]:
    """The parts of a fit under the user's prior."""
    from ..denoising.single import basis_model, exact_moments

    y, positions = data.values, data.positions
    if not isinstance(prior, SeriesPrior | Family):
        raise InputError(f"prior must be a SeriesPrior or a family, not {prior!r}")
    if y.ndim > 1 or denoiser.counts:
        raise InputError("prior applies to one signal with Gaussian noise; leave it out for this")
    if sd is None:
        sd = np.full(y.shape, noise_level(y if positions is None else y[np.argsort(positions)]))
    if not sd.all():
        raise InputError("no noise was found in y, so prior needs sigma")
    model = basis_model(y, positions, sd, prior, Wavelet(*denoiser.wavelets), denoiser.rho)
    mean, spread = exact_moments(model, denoiser.threads)
    run = sample(model)
    return {
        "mean": mean,
        "sd": spread,
        "sigma": _compact(sd),
        "curves": SampledCurves(run),
        "run": run,
    }


def _compact(sd: Floats) -> Floats | float:
    return sd.min() if sd.min() == sd.max() else sd


def _checked_data(y: Any, x: Any, axis: int | None) -> tuple[Observations, int | None]:
    """The data, and the axis along which they are a batch of signals, if they are."""
    if axis is not None and not isinstance(axis, int | np.integer):
        raise InputError(f"axis must be a whole number, not {axis!r}")
    shape = floats("y", y).shape
    if axis is None and len(shape) > 2:
        raise InputError(f"y has shape {shape}: pass axis to take it as a batch of signals")
    if axis is None and len(shape) == 2:
        if min(shape) < SHORTEST_SIDE:
            axis = int(shape[1] >= shape[0])
        elif x is not None:
            raise InputError("x does not apply to an image: pass axis to take y as signals")
        else:
            return Observations(floats("y", y), None, None, None), None
    data = observations(y, x, axis=-1 if axis is None else axis)
    return data, None if axis is None or len(shape) == 1 else int(axis) % len(shape)


def _checked_sigma(sigma: Any, values: Floats, axis: int | None, counts: bool) -> Floats | None:
    """An sd for each point. Where a value is missing, any will do."""
    if sigma is None:
        return None
    if counts:
        raise InputError("sigma does not apply to Poisson counts, whose noise is known")
    sd = floats("sigma", sigma)
    if axis is not None and sd.shape == (values.shape[axis],):
        sd = sd.reshape(-1, *[1] * (values.ndim - 1 - axis))
    try:
        usable = np.broadcast_to(sd > 0, values.shape) | np.isnan(values)
    except ValueError:
        raise InputError(
            f"sigma must be one number or have shape {values.shape}, not {sd.shape}"
        ) from None
    checks.require(
        "sigma",
        sd if sd.ndim == 0 else np.broadcast_to(sd, values.shape),
        usable.all() if sd.ndim == 0 else usable,
        "be positive",
    )
    return np.broadcast_to(np.where(sd > 0, sd, np.nanmax(sd)), values.shape).copy()


def _check_signals(values: Floats, axis: int | None, counts: bool, known_noise: bool) -> None:
    if counts:
        checks.require("y", values, ~(values < 0), "be counts, which are not negative")
    least = 1 if known_noise else 2
    observed: Array = np.sum(~np.isnan(values), axis=axis)
    if observed.min() < least:
        which = "y" if axis is None else "each signal in y"
        need = "a value that is" if known_noise else "two values that are"
        raise InputError(f"{which} needs at least {need} not missing")
