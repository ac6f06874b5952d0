"""What `deconvolve` and `invert` share: from an operator and data to a sampled posterior."""

import dataclasses
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from .. import checks, driver
from ..checks import Floats, InputError
from ..families import Family
from ..fit import Fit, SampledCurves
from ..linear import pilot
from ..linear.likelihood import LinearLikelihood
from ..linear.maps import LinearMap
from ..linear.noise import NoiseModel
from ..linear.problem import Units, band_prior, check_prior, choose_units, root_mean_square
from ..linear.pyramid import Pyramid, Shape
from ..linear.report import KernelDoubt, Report
from ..models.linear import LinearModel, Member
from ..parallel import thread_count
from ..priors import SeriesPrior

MOST_COEFFICIENTS = 2**22
CHAINS = 2
# Up to each number of coefficients: the bases in the mixture, and each one's rounds of warm-up
# and of draws in a chain. Larger problems make do with fewer.
EFFORTS = ((2**13, 12, 15, 50), (2**17, 6, 20, 40), (MOST_COEFFICIENTS, 4, 20, 25))
# Below this many coefficients a sweep is mostly Python, which threads would only slow.
THREADS_PAY = 2**13
# As shares of the data's variation: the least noise to start from, and the least to believe in.
FIRST_NOISE, LEAST_NOISE = 1e-4, 1e-6
# Trials are repeated, up to this many times, while they move the noise level by this factor.
MOST_TRIALS, UNSETTLED = 5, 2.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearFit(Fit):
    """A `Fit` with `fitted`: the data that its mean predicts, so residuals are y - fitted."""

    fitted: Floats


@dataclass(frozen=True)
class Options:
    """The keywords of both tasks, checked."""

    nonnegative: bool
    prior: Family | SeriesPrior | None
    rho: float
    draws: int | None
    seed: int
    threads: int | None
    out: str | os.PathLike[str] | None
    overwrite: bool
    progress: bool | None

    def __post_init__(self) -> None:
        check_prior(self.prior)
        checks.fraction("rho", self.rho, or_one=True)
        checks.count("seed", self.seed, least=0)
        checks.count("draws", 1 if self.draws is None else self.draws)
        thread_count(self.threads)
        driver.check_out(self.out, self.overwrite)


@dataclass(frozen=True)
class Problem:
    """y = operator f + noise, where the user wants f within `window`."""

    y: Floats
    operator: LinearMap
    pyramid: Pyramid
    window: Shape
    noise: NoiseModel
    doubt: KernelDoubt | None = None


@dataclass(frozen=True)
class _Stage:
    """A model for the trial runs, and how its units relate to the user's."""

    problem: Problem
    units: Units
    model: LinearModel
    sd: Floats

    def function(self) -> Floats:
        return self.units.offset + self.units.unit * self.model.guess


def recover(problem: Problem, options: Options) -> dict[str, Any]:
    """The fields of a `LinearFit` that sampling provides."""
    size = problem.pyramid.size
    if size > MOST_COEFFICIENTS:
        raise InputError(
            f"this needs {size:,} wavelet coefficients, but the limit is {MOST_COEFFICIENTS:,}: "
            "bin the data, or take them in pieces"
        )
    members, warmup, rounds = next(effort[1:] for effort in EFFORTS if size <= effort[0])
    threads = thread_count(options.threads) if size > THREADS_PAY else 1
    # The matrices are too small for the BLAS's own threads to pay.
    with threadpool_limits(1, "blas"):
        stage, trials = _settle(_first_stage(problem, options), options, threads)
        recruits = pilot.recruit(trials, members, problem.pyramid.depth)
        model = dataclasses.replace(stage.model, members=recruits, warmup_rounds=warmup)
        if options.rho < 1:
            noise = model.noise / options.rho**0.5
            model = dataclasses.replace(model, noise=noise, least_noise=None)
        run = driver.sample(
            model,
            options.draws or members * rounds,
            chains=CHAINS,
            seed=options.seed,
            threads=threads,
            out=options.out,
            overwrite=options.overwrite,
            progress=options.progress,
        )
    mean, whole = run.mean("f"), stage.function()
    sigma = stage.sd * stage.model.noise * (stage.units.unit > 0)
    return {
        "mean": mean,
        "sd": run.sd("f"),
        "sigma": float(sigma.max()) if sigma.min() == sigma.max() else sigma,
        "fitted": problem.operator.apply(whole),
        "curves": (_NonnegativeCurves if options.nonnegative else SampledCurves)(run),
        "run": run,
        "seed": int(options.seed),
    }


class _NonnegativeCurves(SampledCurves):
    def clip(self, end: Floats) -> Floats:
        return np.maximum(end, 0)


def _first_stage(problem: Problem, options: Options) -> _Stage:
    noise, pyramid, seen = problem.noise, problem.pyramid, ~np.isnan(problem.y)
    centred = not isinstance(options.prior, SeriesPrior)
    typical = float(np.median(noise.sd[seen]))
    units = choose_units(problem.operator, pyramid, problem.y, typical, centred=centred)
    variation = root_mean_square(units.data[seen]) * units.unit or typical or 1.0
    sd = noise.sd
    if not noise.known and sd.max() < FIRST_NOISE * variation:
        sd = np.full(sd.shape, FIRST_NOISE * variation)
    sd = np.maximum(sd, LEAST_NOISE * variation)
    prior = band_prior(options.prior, pyramid, units.unit)
    unshifted = (0,) * len(pyramid.shape)
    model = LinearModel(
        LinearLikelihood(
            problem.operator,
            units.data,
            seen * (units.unit or 1) / sd,
            None if noise.spectrum is None else noise.spectrum**-0.5,
        ),
        prior,
        tuple(Member(name, unshifted, prior.centres) for name in pilot.WAVELETS[len(unshifted)]),
        np.zeros(problem.operator.domain),
        Report(problem.window, units.offset, units.unit, options.nonnegative, problem.doubt),
        least_noise=None if noise.known or not units.unit else LEAST_NOISE * variation / sd.max(),
    )
    return _Stage(problem, units, dataclasses.replace(model, guess=pilot.first_guess(model)), sd)


def _settle(stage: _Stage, options: Options, threads: int) -> tuple[_Stage, list[pilot.Trial]]:
    """Run trials, each from the last one's findings, until the model stops changing."""
    revise = stage.problem.noise.revise
    fewest = 2 if revise or options.nonnegative else 1
    for done in range(1, MOST_TRIALS + 1):
        before = stage.model
        trials = pilot.rehearse(before, int(options.seed), threads)
        stage = dataclasses.replace(stage, model=_updated(before, trials))
        settled = 1 / UNSETTLED < stage.model.noise / before.noise < UNSETTLED
        if revise:
            function = stage.function()
            stage = _reweighted(stage, revise(function, stage.problem.operator.apply(function)))
        if options.nonnegative and not before.likelihood.wall:
            if settled or done >= MOST_TRIALS - 1:
                stage = _walled(stage)
        elif settled and done >= fewest:
            break
    return stage, trials


def _updated(model: LinearModel, trials: list[pilot.Trial]) -> LinearModel:
    merits = pilot.merits(trials)
    return dataclasses.replace(
        model,
        members=tuple(trial.member for trial in trials),
        guess=np.average([trial.mean for trial in trials], 0, merits),
        noise=model.noise if model.least_noise is None else merits @ [t.noise for t in trials],
    )


def _reweighted(stage: _Stage, sd: Floats) -> _Stage:
    weights = stage.model.likelihood.weights * stage.sd / sd
    likelihood = dataclasses.replace(stage.model.likelihood, weights=weights)
    # A factor that is learnt has already made up for what the old levels lacked.
    factor = 1.0 if stage.model.least_noise is None else np.median(stage.sd / sd)
    model = dataclasses.replace(
        stage.model, likelihood=likelihood, noise=stage.model.noise * factor
    )
    return dataclasses.replace(stage, model=model, sd=sd)


def _walled(stage: _Stage) -> _Stage:
    """Hold the function above zero as firmly as the data hold its smooth part."""
    model, units = stage.model, stage.units
    diagonal = model.target(model.members[-1]).curvature.diagonal
    firmness = np.quantile(diagonal[model.prior.pyramid.bands == 0], 0.75)
    floor = -units.offset / (units.unit or 1)
    likelihood = dataclasses.replace(model.likelihood, wall=firmness**0.5, floor=floor)
    guess = np.maximum(model.guess, floor)
    walled = dataclasses.replace(model, likelihood=likelihood, guess=guess, least_noise=None)
    return dataclasses.replace(stage, model=walled)
