"""From an operator and data to a sampled posterior."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...blas import one_blas_thread
from ...checks import Array, Floats
from ...fit.curves import SampledCurves
from ...fit.fit import Fit
from ...progress import Progress
from ...sampling.driver import plan_for
from ..base import Needs, Prepared, Task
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
# The memory that each component takes for a coefficient, as measured on large images.
COMPONENT_BYTES = 150
NO_NOISE = "No noise was found: a constant explains the data."


@dataclass(frozen=True, eq=False, repr=False)
class LinearTask(Task):
    """What `deconvolve` and `invert` share. f is wanted on a grid of this `shape`, at `x`."""

    y: Floats
    x: Array
    shape: tuple[int, ...]
    sigma: Floats | None
    noise: str
    nonnegative: bool

    def __post_init__(self) -> None:
        check_prior(self.options.prior)

    @abstractmethod
    def problem(self) -> Problem: ...

    def needs(self) -> Needs:
        size = math.prod(self.shape)
        effort = _effort(min(size, MOST_COEFFICIENTS))
        work = COMPONENT_BYTES * effort.components * size
        return Needs(work, 8 * CHAINS * self._draws(effort) * size)

    def sampling_threads(self) -> int | None:
        return self.options.threads if math.prod(self.shape) > THREADS_PAY else 1

    def prepare(self) -> Prepared:
        options = self.options
        with Progress("measuring the noise"):
            problem = self.problem()
        effort = _effort(problem.pyramid.size)
        draws = self._draws(effort)
        with one_blas_thread():
            first, sd = first_model(problem, options.prior)
            tuner = Tuner(problem, first, sd, options.seed, self.sampling_threads())
            weights = tuner.settle()
        count = min(effort.components, math.ceil(draws / effort.warmup))
        model = replace(
            tuner.model,
            components=pilot.allot(tuner.model, weights, count),
            warmup_rounds=effort.warmup,
            most_steps=effort.steps,
        )
        if options.rho < 1:
            model = replace(model, noise=model.noise / options.rho**0.5, least_noise=None)
        sigma = tuner.sd.reshape(self.y.shape) * tuner.model.noise * (model.readout.unit > 0)
        fit = Fit(
            x=self.x,
            curves=SampledCurves(nonnegative=self.nonnegative),
            sigma=float(sigma.max()) if sigma.min() == sigma.max() else sigma,
            y=self.y,
            indirect=problem.indirect,
            notes=problem.notes + problem.noise.notes + (NO_NOISE,) * (not model.readout.unit),
            details=problem.details,
            labels=options.labels,
            seed=options.seed,
        )
        return Prepared(model, plan_for(model, draws, CHAINS, options.seed, keep=["f"]), fit)

    def _draws(self, effort: Effort) -> int:
        return self.options.draws or effort.components * effort.draws


def _effort(size: int) -> Effort:
    return next(effort for most, effort in EFFORTS.items() if size <= most)
