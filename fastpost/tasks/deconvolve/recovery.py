"""From an operator and data to a sampled posterior."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ... import checks
from ...blas import one_blas_thread
from ...checks import Floats
from ...families import Family
from ...fit.fit import Fit, SampledCurves
from ...models.deconvolution.model import LinearModel
from ...parallel import thread_count
from ...priors import SeriesPrior
from ...sampling import driver
from . import pilot
from .problem import MOST_COEFFICIENTS, Problem, check_prior
from .tuning import Tuner, first_model


class Effort(NamedTuple):
    """The mixture's components, each one's sweeps in a chain, and the most steps in a sweep."""

    components: int
    warmup: int
    draws: int
    steps: int


CHAINS = 2
# Up to each number of coefficients. Larger problems make do with fewer components.
EFFORTS = {
    1500: Effort(20, 12, 25, 3),
    2**12: Effort(14, 10, 28, 2),
    2**14: Effort(16, 15, 19, 4),
    2**17: Effort(8, 15, 30, 6),
    MOST_COEFFICIENTS: Effort(4, 20, 25, 6),
}
# Below this many coefficients a sweep is mostly Python, which threads would only slow.
THREADS_PAY = 2**13
NO_NOISE = "No noise was found: a constant explains the data."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearFit(Fit):
    """A `Fit` with `fitted`: the data that its mean predicts, so residuals are y - fitted.

    `model` is the posterior that was sampled, for `sample` and `resume`.
    """

    fitted: Floats
    model: LinearModel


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
        checks.count("draws", 1 if self.draws is None else self.draws)
        thread_count(self.threads)
        driver.check_out(self.out, self.overwrite)


def recover(problem: Problem, options: Options) -> dict[str, Any]:
    """The fields of a `LinearFit` that sampling provides."""
    size = problem.pyramid.size
    effort = next(effort for most, effort in EFFORTS.items() if size <= most)
    draws = int(options.draws or effort.components * effort.draws)
    components = min(effort.components, math.ceil(draws / effort.warmup))
    threads = thread_count(options.threads) if size > THREADS_PAY else 1
    with one_blas_thread():
        tuner = Tuner(problem, *first_model(problem, options.prior), options.seed, threads)
        weights = tuner.settle()
        allotted = pilot.allot(tuner.model, weights, components)
        model = replace(
            tuner.model, components=allotted, warmup_rounds=effort.warmup, most_steps=effort.steps
        )
        if options.rho < 1:
            noise = model.noise / options.rho**0.5
            model = replace(model, noise=noise, least_noise=None)
        run = driver.sample(
            model,
            draws,
            chains=CHAINS,
            seed=options.seed,
            threads=threads,
            out=options.out,
            overwrite=options.overwrite,
            progress=options.progress,
            keep=["f"],
        )
    sigma = tuner.sd * tuner.model.noise * (model.readout.unit > 0)
    return {
        "mean": run.mean("f"),
        "sd": run.sd("f"),
        "sigma": float(sigma.max()) if sigma.min() == sigma.max() else sigma,
        "fitted": run.mean("fitted"),
        "curves": (_NonnegativeCurves if problem.nonnegative else SampledCurves)(run),
        "notes": problem.noise.notes + (() if model.readout.unit else (NO_NOISE,)),
        "model": model,
        "run": run,
        "seed": options.seed,
    }


class _NonnegativeCurves(SampledCurves):
    def clip(self, end: Floats) -> Floats:
        return np.maximum(end, 0)
