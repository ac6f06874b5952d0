"""`density`: the density of a sample of any size, with no tuning."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError
from ...families import Cauchy, Family
from ...fit.curves import SampledCurves
from ...fit.fit import Fit
from ...likelihoods import MOST_POINTS
from ...priors import SeriesPrior
from ...progress import Progress, bars_shown
from ...sampling.driver import plan_for
from ...store.disk import PathLike
from ..base import Needs, Prepared, Task
from ..inputs import label
from ..options import Options, checked_labels
from .design import design
from .dispersion import with_observed_noise
from .histogram import histogram
from .sketch import MOST_EXACT, Sketch
from .sources import as_source, reduce, size_of
from .ties import Untied, untie

DEFAULT_FAMILY = Cauchy()
CHAINS = 4
# For a small sample: the draws that a chain starts with, and the effective draws that are enough at
# the worst point. Both grow with the square of the model's effort.
DRAWS, ENOUGH = 150, 60
MOST_DRAWS = 6000
# Limits on a sample's range and on its bulk, so that the density and its square are floats.
WIDEST, BULK_WIDTHS = 1e305, (1e-140, 1e140)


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
    labels: tuple[str, str] | None = None,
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
    labels
        The names of x and y, for plots, in place of those that came with the data.
    """
    limits = _checked_bounds(bounds)
    options = Options(
        prior=prior,
        rho=rho,
        seed=checks.seed(seed),
        labels=checked_labels(labels, label(samples) if edges is None else None, None),
        threads=threads,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )
    if edges is None:
        sketch = _read(samples, weights, threads, progress)
        _check_sample(sketch, limits)
    else:
        sketch, limits = _of_counts(samples, edges, weights, limits)
    return EstimateDensity(options, sketch, edges is not None, limits).run()


@dataclass(frozen=True, eq=False, repr=False)
class EstimateDensity(Task, kind="density"):
    """The sample is read first, so that a file need hold only its sketch."""

    sketch: Sketch
    binned: bool
    bounds: tuple[float, float]
    remedy = "free some room"

    def needs(self) -> Needs:
        return Needs(work=0, draws=0)  # Whatever the sample's size, a sketch's model is small.

    def prepare(self) -> Prepared:
        options, prior = self.options, self.options.prior or DEFAULT_FAMILY
        with Progress("choosing the splines"):
            untied = Untied(self.sketch, binned=True) if self.binned else untie(self.sketch)
            untied = replace(untied, sketch=with_observed_noise(untied.sketch, untied.binned))
            model = design(untied.sketch, untied.binned, self.bounds, prior, options.rho)
        draws = round(DRAWS * model.effort**2)
        plan = replace(
            plan_for(model, draws, CHAINS, options.seed),
            target_ess=ENOUGH * model.effort**2,
            most_draws=MOST_DRAWS,
        )
        fit = Fit(
            x=model.x,
            curves=SampledCurves(nonnegative=True),
            sigma=math.nan,
            histogram=histogram(untied.sketch, untied.binned, self.bounds),
            notes=_notes(self.sketch, untied),
            details={
                "n": self.sketch.total,
                "missing": self.sketch.missing,
                "point_masses": untied.masses,
                "rounding": untied.step,
            },
            labels=options.labels,
            seed=options.seed,
        )
        return Prepared(model, plan, fit)


def _read(samples: Any, weights: Any, threads: int | None, progress: bool | None) -> Sketch:
    samples = as_source("samples", samples)
    weights = None if weights is None else as_source("weights", weights)
    with bars_shown(progress), Progress("reading", size_of(samples)) as bar:
        return reduce(samples, weights, threads, bar.advance)


def _of_counts(
    counts: Any, edges: Any, weights: Any, limits: tuple[float, float]
) -> tuple[Sketch, tuple[float, float]]:
    """The sketch of a histogram, and the bounds narrowed to its edges."""
    if weights is not None:
        raise InputError("give weights or edges, not both: with edges, samples holds the counts")
    counts = checks.real_array("samples", counts, ndim=1, copy=False)
    edges = checks.real_array("edges", edges, ndim=1, copy=False)
    if edges.size != counts.size + 1:
        raise InputError(f"{counts.size} counts need {counts.size + 1} edges, not {edges.size}")
    checks.require("edges", edges, np.append(True, edges[1:] > edges[:-1]), "increase")
    counted = (counts >= 0) & (counts == counts.round())
    checks.require("samples", counts, counted, "be whole counts when edges are given")
    sketch = Sketch.of_bins(*_merged(edges, counts))
    _check_sample(sketch, limits)
    return sketch, (max(limits[0], edges[0]), min(limits[1], edges[-1]))


def _merged(edges: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """About `MOST_EXACT` bins at most: none merges more than its share of bins or of points."""
    shares = np.cumsum(counts)
    shares *= MOST_EXACT / 4 / (shares[-1] or 1)
    kept = np.zeros(edges.size, np.bool_)
    kept[:: 1 if counts.size <= MOST_EXACT else 2 * counts.size // MOST_EXACT] = True
    filled, passing = counts > 0, np.flatnonzero(np.floor(shares, out=shares)[1:] > shares[:-1]) + 1
    ends = np.r_[passing, filled.argmax(), counts.size - 1 - filled[::-1].argmax()]
    kept[ends] = kept[ends + 1] = kept[-1] = True
    return edges[kept], np.add.reduceat(counts, np.flatnonzero(kept)[:-1])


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
