"""From an operator and data to a posterior."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from ...blas import one_blas_thread
from ...checks import Array, Floats, InputError
from ...fit.curves import Curves, SampledCurves, StudentCurves
from ...fit.fit import Fit
from ...models.base import IndependentModel, Model
from ...models.deconvolution.errors import RootErrors
from ...models.deconvolution.maps import LinearMap
from ...models.deconvolution.positivity import DrawnModel
from ...models.deconvolution.series.model import SeriesModel
from ...models.deconvolution.solver import Solver
from ...models.denoising.model import BatchModel, DenoisedModel
from ...parallel import threaded_map
from ...progress import Progress
from ...sampling.driver import plan_for
from ..base import Needs, Prepared, Task
from ..denoise.batch import batch_notes, signals_along
from .given_prior import check_prior, under_prior
from .noise import Measured, NoiseSearch, Settled
from .notes import fit_notes
from .parameters import Parametric
from .solvers import solvers_for

CHAINS, DRAWS = 2, 400
# Draws are cut, as far as this, to hold at most this many values.
FEWEST_DRAWS, MOST_VALUES = 100, 2**26
# The memory that the work takes for each value of a signal and of an image, roughly.
SIGNAL_BYTES, IMAGE_BYTES = 6000, 600
MOST_UNKNOWNS = 2**24
DOUBT_EXAMPLES = 32
NO_NOISE = "No noise was found: a constant explains the data."


class Recovered(NamedTuple):
    """One signal's or image's posterior, and what goes with it in a `Fit`."""

    model: Model
    fitted: Floats
    sigma: Floats
    outliers: Array
    notes: tuple[str, ...]
    details: dict[str, Any]
    theta: Floats | None = None
    kernel: Fit | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LinearTask(Task):
    """What `deconvolve` and `invert` share. f is wanted on a grid of this `shape`, at `x`.

    With `axis`, y holds many signals along it, and `shape` is each one's.
    """

    y: Floats
    x: Array
    shape: tuple[int, ...]
    sigma: Floats | None
    noise: str
    nonnegative: bool
    axis: int | None
    always_has_run: ClassVar[bool] = True
    indirect: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_prior(self.options.prior)
        if self.options.prior is not None and self.axis is not None:
            raise InputError("prior applies to one signal or image; leave it out for a batch")

    @abstractmethod
    def recovered(self, data: Measured, threads: int | None) -> Recovered: ...

    @property
    def _size(self) -> int:
        return math.prod(self.shape) * (
            self.y.size // self.y.shape[self.axis] if self.axis is not None else 1
        )

    @property
    def _draws(self) -> int:
        affordable = MOST_VALUES // (CHAINS * self._size)
        return self.options.draws or min(max(affordable, FEWEST_DRAWS), DRAWS)

    def needs(self) -> Needs:
        signal = len(self.shape) == 1
        options = self.options
        sampled = options.out or options.prior or options.draws or (self.nonnegative and signal)
        work = (SIGNAL_BYTES if signal else IMAGE_BYTES) * self._size
        return Needs(work, 8 * CHAINS * self._draws * self._size * bool(sampled))

    def prepare(self) -> Prepared:
        options = self.options
        with one_blas_thread():
            if self.axis is None:
                result = self.recovered(Measured(self.y, self.sigma, self.noise), options.threads)
            else:
                result = self._of_batch(self.axis)
        model, sigma = result.model, result.sigma
        curves: Curves = SampledCurves(nonnegative=self.nonnegative)
        if isinstance(model, IndependentModel):
            parts = model.signals if isinstance(model, BatchModel) else (model,)
            if any(isinstance(part, DrawnModel) for part in parts):
                curves = SampledCurves(exactly=model.moments(), nonnegative=True)
            else:
                curves = StudentCurves(model=model, nonnegative=self.nonnegative)
        fit = Fit(
            x=self.x,
            curves=curves,
            sigma=float(sigma.max()) if sigma.min() == sigma.max() else sigma,
            y=self.y,
            predicted=result.fitted if isinstance(model, IndependentModel) else None,
            flagged=np.flatnonzero(result.outliers),
            indirect=self.indirect,
            axis=self.axis,
            notes=result.notes,
            details=result.details,
            theta=result.theta,
            kernel=result.kernel,
            labels=options.labels,
            seed=options.seed,
        )
        return Prepared(model, plan_for(model, self._draws, CHAINS, options.seed, keep=["f"]), fit)

    def settled(
        self, operator: LinearMap, data: Measured, positions: Floats | None, threads: int | None
    ) -> tuple[Solver, Settled]:
        with Progress("measuring the noise"):
            search = NoiseSearch.of(data, operator)
        sd = float(np.median(search.first.sd))
        solvers = solvers_for(operator, data.y, sd, positions, self.nonnegative, threads)
        found = [(solver, search.settled(solver)) for solver in solvers]
        return max(found, key=lambda pair: pair[1].solution.log_evidence)

    def with_theta(
        self,
        operator_at: Callable[[Floats], LinearMap | None],
        theta: tuple[Floats, Floats],
        data: Measured,
        positions: Floats | None,
        threads: int | None,
    ) -> Recovered:
        measured, sd = (np.atleast_1d(own) for own in theta)
        solver, first = self.settled(
            cast(LinearMap, operator_at(measured)), data, positions, threads
        )
        family = Parametric(operator_at, solver.with_operator, measured, sd)
        found = family.inferred(solver, first)
        result = self.finished(data, found.solver, found.settled)
        if isinstance(model := result.model, DenoisedModel) and model.floor is None and sd.any():
            # Over theta, the variance of f is mostly that under the blurs that hide more.
            wider = cast(DenoisedModel, self.finished(data, *found.widest).model)
            result = result._replace(model=replace(wider, mean=model.mean))
        result = widened(result, found.changes)
        draws = found.draws.reshape(-1, *theta[0].shape)
        ends = zip(np.median(found.draws, axis=0), found.draws.std(axis=0), strict=True)
        note = "Theta is " + ", ".join(f"{middle:.4g} ± {spread:.2g}" for middle, spread in ends)
        return result._replace(theta=draws, notes=(f"{note}.",) * bool(sd.any()) + result.notes)

    def finished(self, data: Measured, solver: Solver, settled: Settled) -> Recovered:
        operator, options = solver.operator, self.options
        if (level := _constant_in(operator, data)) is not None and (
            level >= 0 or not self.nonnegative
        ):
            nothing = np.zeros(self.shape)
            flat = DrawnModel(nothing[None] + level) if self.nonnegative else None
            flat_model = flat or DenoisedModel(nothing + level, nothing, 1.0, ())
            y = np.nan_to_num(data.y, nan=float(np.nanmean(data.y)))
            return Recovered(flat_model, y, 0 * y, settled.data.outliers, (NO_NOISE,), {})
        model: Model
        if options.prior is None:
            model, mean = solver.posterior(settled.y, settled.noise, settled.solution, options.rho)
        else:
            model = under_prior(solver, settled, options.prior, options.rho)
            mean = settled.solution.mean
        fitted = operator.apply(mean).reshape(data.y.shape)
        notes = fit_notes(operator, data, settled, fitted)
        result = Recovered(model, fitted, settled.sd, settled.data.outliers, notes, {})
        if settled.doubt is None:
            return result
        # Such noise is stationary, so any shift of the change is as likely.
        doubt = settled.doubt[operator.shown]
        shifts = np.linspace(0, doubt.size, DOUBT_EXAMPLES, endpoint=False).astype(int)
        return widened(result, np.array([np.roll(doubt, shift) for shift in shifts]))

    def _of_batch(self, axis: int) -> Recovered:
        signals = signals_along(self.y, axis)
        sds = [None] * len(signals) if self.sigma is None else list(signals_along(self.sigma, axis))

        def one(index: int) -> Recovered:
            result = self.recovered(Measured(signals[index], sds[index], self.noise), 1)
            bar.advance()
            return result

        with Progress("recovering signals", len(signals)) as bar:
            results = threaded_map(one, range(len(signals)), self.options.threads)
        models = tuple(cast(IndependentModel, result.model) for result in results)
        shape = (*self.y.shape[:axis], *self.shape, *self.y.shape[axis + 1 :])
        fitted, sigma, outliers = (
            BatchModel((), self.y.shape, axis).joined([result[field] for result in results])  # type: ignore[misc]
            for field in (1, 2, 3)
        )
        model = BatchModel(models, shape, axis)
        shared = tuple(note for note in results[0].notes if all(note in r.notes for r in results))
        own = [tuple(note for note in result.notes if note not in shared) for result in results]
        notes = shared + batch_notes(own, model)
        return Recovered(
            model, fitted, sigma, outliers, notes, results[0].details, kernel=results[0].kernel
        )


def widened(result: Recovered, examples: Floats) -> Recovered:
    """With a further error, of which these are equally likely examples."""
    model = result.model
    if isinstance(model, DenoisedModel):
        errors = RootErrors.like(examples / model.unit)
        sd = np.hypot(model.sd, model.unit * np.sqrt(errors.variance))
        model = replace(model, sd=sd, errors=(*model.errors, errors))
    elif isinstance(model, DrawnModel):
        # In opposite pairs, and no larger than the draw, so that its mean and its sign stay.
        changes = np.resize(examples, model.examples.shape).clip(-model.examples, model.examples)
        model = DrawnModel(np.concatenate([model.examples + changes, model.examples - changes]))
    elif isinstance(model, SeriesModel):
        model = replace(model, further=RootErrors.like(examples / model.unit))
    return result._replace(model=model)


def check_size(size: int) -> None:
    if size > MOST_UNKNOWNS:
        raise InputError(
            f"this has {size:,} unknown values, but the limit is {MOST_UNKNOWNS:,}: "
            "bin the data, or take them in pieces"
        )


def _constant_in(operator: LinearMap, data: Measured) -> float | None:
    """The constant f that gives the data to rounding error, if the operator could show another."""
    seen = ~np.isnan(data.y.ravel())
    y, flat = data.y.ravel()[seen], operator.apply(np.ones(operator.domain)).ravel()[seen]
    ramp = np.linspace(0, 1, math.prod(operator.domain)).reshape(operator.domain)
    sloped, top = operator.apply(ramp).ravel()[seen], abs(flat).argmax()
    if data.sigma is not None or data.kind == "poisson" or not flat[top]:
        return None

    def is_flat(values: Floats) -> bool:
        return bool(abs(values - values[top] / flat[top] * flat).max() <= 1e-13 * abs(values).max())

    return float(y[top] / flat[top]) if is_flat(y) and not is_flat(sloped) else None
