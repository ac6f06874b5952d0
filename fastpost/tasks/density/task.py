"""`density`: the density of a sample of any size, with no tuning."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError
from ...families import Family, Student
from ...fit.fit import Fit, SampledCurves
from ...models.density.log_series import MOST_POINTS
from ...parallel import thread_count
from ...priors import SeriesPrior
from ...progress import Progress
from ...sampling.driver import PathLike, check_out
from ..inputs import label
from .design import design
from .dispersion import with_observed_noise
from .effort import sample_enough
from .histogram import histogram
from .sketch import Sketch
from .sources import as_source, reduce, size_of
from .ties import Untied, untie

DEFAULT_FAMILY = Student(1.5)
# A posterior that adapts to smoothness shrinks faint features away, so its bands cover too little.
STRETCH = 1.2
# Limits on a sample's range and on its bulk, so that the density and its square are floats.
WIDEST, BULK_WIDTHS = 1e305, (1e-140, 1e140)


@dataclass(frozen=True)
class DensityCurves(SampledCurves):
    """A run's densities, moved `stretch` times as far from their mean."""

    x: Floats
    stretch: float

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        curves = self._stretched(super().draws(count, rng))
        return np.asarray(curves / np.reshape(np.trapezoid(curves, self.x), (-1, 1)))

    def pointwise(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = map(self._stretched, super().pointwise(level))
        return lower, upper

    def clip(self, end: Floats) -> Floats:
        return np.maximum(end, 0)

    def _stretched(self, curves: Floats) -> Floats:
        """Linear above the mean, and a power below it so as to stay positive."""
        mean = self.run.mean("f")
        ratios = curves / np.where(mean > 0, mean, 1)
        return mean * np.where(ratios > 1, 1 + self.stretch * (ratios - 1), ratios**self.stretch)


def density(
    samples: Any,
    bounds: tuple[float | None, float | None] | None = None,
    *,
    weights: Any = None,
    edges: Any = None,
    prior: Family | SeriesPrior | None = None,
    rho: float = 1.0,
    seed: int | None = 0,
    threads: int | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Fit:
    """Estimate the density of a sample, on a grid `fit.x` that is finest where it needs to be.

    Parameters
    ----------
    samples
        An array, memmap, h5py dataset or Dask array, or an iterable of chunks in any order. It
        is read once. NaN marks a missing value.
    bounds
        Where the density ends, such as `(0, None)`.
    weights
        One for each sample, in the same form. Whole weights of values on a grid are counts.
    edges
        Given these, `samples` holds the counts between them, as from `numpy.histogram`.
    prior
        The family of the log density's coefficients, whose scales are then learnt; or a
        `SeriesPrior`, whose scale for each wavelet level is taken as it is.
    rho
        The power of the likelihood. Below 1 it widens the band.
    out, overwrite
        A chain file for the draws, and whether it may replace one.
    """
    limits = _checked_bounds(bounds)
    rho = checks.fraction("rho", rho, or_one=True)
    prior = DEFAULT_FAMILY if prior is None else prior
    if not isinstance(prior, Family | SeriesPrior):
        raise InputError(f"prior must be a family such as Cauchy() or a SeriesPrior, not {prior!r}")
    seed = checks.seed(seed)
    thread_count(threads)
    check_out(out, overwrite)

    if edges is None:
        sketch = _read(samples, weights, threads, progress)
        _check_sample(sketch, limits)
        untied = untie(sketch)
    else:
        sketch, limits = _of_counts(samples, edges, weights, limits)
        untied = Untied(sketch, binned=True)
    untied = replace(untied, sketch=with_observed_noise(untied.sketch, untied.binned))
    model = design(untied.sketch, untied.binned, limits, prior, rho)
    run = sample_enough(
        model, seed=seed, threads=threads, out=out, overwrite=overwrite, progress=progress
    )
    stretch = STRETCH if isinstance(prior, Family) else 1.0
    return Fit(
        x=model.x,
        mean=run.mean("f"),
        sd=stretch * run.sd("f"),
        sigma=math.nan,
        curves=DensityCurves(run, model.x, stretch),
        histogram=histogram(untied.sketch, untied.binned, limits),
        notes=_notes(sketch, untied),
        details={
            "n": sketch.total,
            "missing": sketch.missing,
            "point_masses": untied.masses,
            "rounding": untied.step,
        },
        labels=(label(samples) or "" if edges is None else "", ""),
        run=run,
        seed=run.plan.seed,
    )


def _read(samples: Any, weights: Any, threads: int | None, progress: bool | None) -> Sketch:
    samples = as_source("samples", samples)
    weights = None if weights is None else as_source("weights", weights)
    with Progress("Reading", size_of(samples), progress) as bar:
        return reduce(samples, weights, threads, bar.advance)


def _of_counts(
    counts: Any, edges: Any, weights: Any, limits: tuple[float, float]
) -> tuple[Sketch, tuple[float, float]]:
    """The sketch of a histogram, and the bounds narrowed to its edges."""
    if weights is not None:
        raise InputError("give weights or edges, not both: with edges, samples holds the counts")
    counts = checks.real_array("samples", counts, ndim=1)
    edges = checks.real_array("edges", edges, ndim=1)
    if edges.size != counts.size + 1:
        raise InputError(f"{counts.size} counts need {counts.size + 1} edges, not {edges.size}")
    checks.require("edges", edges, np.diff(edges, prepend=-np.inf) > 0, "increase")
    counted = (counts >= 0) & (counts == counts.round())
    checks.require("samples", counts, counted, "be whole counts when edges are given")
    sketch = Sketch.of_bins(edges, counts)
    _check_sample(sketch, limits)
    return sketch, (max(limits[0], edges[0]), min(limits[1], edges[-1]))


def _checked_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if bounds is None else bounds
        low, high = (
            -math.inf if low is None else float(low),
            math.inf if high is None else float(high),
        )
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be two numbers, of which either may be None, not {bounds!r}"
        ) from None
    if not low < high:
        raise InputError(f"bounds must be a lower and then a higher number, not {bounds!r}")
    return low, high


def _check_sample(sketch: Sketch, limits: tuple[float, float]) -> None:
    if sketch.knots.size == 0:
        reason = (
            f": all {sketch.missing} values are missing" if sketch.missing else ", or has no weight"
        )
        raise InputError(f"samples is empty{reason}")
    least, greatest = sketch.knots[[0, -1]]
    if least < limits[0] or greatest > limits[1]:
        raise InputError(f"samples run from {least} to {greatest}, outside the bounds {limits}")
    if least == greatest:
        raise InputError(f"samples is constant: every value is {least:g}, so there is no density")
    bulk = np.ptp(sketch.quantile(sketch.total * np.array([0.25, 0.75])) / 2)
    width = greatest / 2 - least / 2
    if width > WIDEST * min(bulk or 1, 1) or not BULK_WIDTHS[0] < (bulk or width) < BULK_WIDTHS[1]:
        raise InputError(
            f"samples run from {least} to {greatest}, too near the floats' limits: rescale them"
        )
    if sketch.total / sketch.unit > MOST_POINTS:
        raise InputError(
            f"samples counts {sketch.total:g} points, and the limit is {MOST_POINTS:g}"
        )


def _notes(sketch: Sketch, untied: Untied) -> tuple[str, ...]:
    notes = [
        f"a point mass at {value:g} holds {100 * share:.3g}% of the sample, and the curve omits it"
        for value, share in untied.masses.items()
    ]
    if sketch.missing:
        notes.append(f"{sketch.missing} missing value{'s' * (sketch.missing > 1)} left out")
    if untied.step is not None:
        notes.append(f"the values are rounded to about {untied.step:.3g}; nothing finer is shown")
    if untied.sketch.unit > 1.1 or not sketch.whole:
        worth = untied.sketch.total / untied.sketch.unit
        notes.append(f"with its weights or repeats, the sample is worth {worth:.0f} points")
    return tuple(notes)
