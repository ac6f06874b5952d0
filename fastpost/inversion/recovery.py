"""From an operator and data to a sampled posterior."""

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
from ..parallel import thread_count
from ..priors import SeriesPrior
from . import pilot
from .problem import Problem, check_prior
from .tuning import Tuner, first_model

MOST_COEFFICIENTS = 2**22
CHAINS = 2
# Up to each number of coefficients: the bases in the mixture, and each one's rounds of warm-up
# and of draws in a chain. Larger problems make do with fewer.
EFFORTS = ((2**13, 12, 15, 50), (2**17, 6, 20, 40), (MOST_COEFFICIENTS, 4, 20, 25))
# Below this many coefficients a sweep is mostly Python, which threads would only slow.
THREADS_PAY = 2**13


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearFit(Fit):
    """A `Fit` with `fitted`: the data that its mean predicts, so residuals are y - fitted."""

    fitted: Floats


@dataclass(frozen=True)
class Options:
    """The keywords of both tasks, checked."""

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
        tuner = Tuner(problem, *first_model(problem, options.prior), int(options.seed), threads)
        recruits = pilot.recruit(tuner.settle(), members, problem.pyramid.depth)
        model = dataclasses.replace(tuner.model, members=recruits, warmup_rounds=warmup)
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
            keep=["f"],
        )
    sigma = tuner.sd * tuner.model.noise * (model.report.unit > 0)
    return {
        "mean": run.mean("f"),
        "sd": run.sd("f"),
        "sigma": float(sigma.max()) if sigma.min() == sigma.max() else sigma,
        "fitted": run.mean("fitted"),
        "curves": (_NonnegativeCurves if problem.nonnegative else SampledCurves)(run),
        "run": run,
        "seed": int(options.seed),
    }


class _NonnegativeCurves(SampledCurves):
    def clip(self, end: Floats) -> Floats:
        return np.maximum(end, 0)
