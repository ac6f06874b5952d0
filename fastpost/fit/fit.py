"""What every task returns: a function's posterior, in the user's units."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..axes import axis_array, on_axis, positions_on
from ..checks import Array, Floats, InputError
from ..models.base import Posterior
from ..sampling.run import Run
from ..values import UNSTORED, Value
from . import plots
from .curves import Curves
from .resampled import Knots, ResampledCurves

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Value, kind="fit"):
    """A posterior of a function: its mean and sd at `x`, its bands and its draws.

    `y` is the data, which lie on `x` unless they are `indirect`, and `sigma` their noise's level.
    `flagged` lists the outliers among them. Points are `in_row_order` if x turns back on itself.
    Under an operator, `predicted` is the data that the mean gives, `theta` has draws of the
    operator's parameters, and `kernel` is the fit of a blur's kernel.
    `histogram` is a density's heights and edges. With `axis`, the mean is a batch of signals along
    it. `notes` says in words what the task noticed, and `details` holds what it chose, such as a
    kernel's origin. `run` is the chain, where one was sampled. All the rest is settled before it
    starts, and goes into its file.
    """

    x: Array
    curves: Curves
    sigma: Floats | float
    y: Floats | None = None
    predicted: Floats | None = None
    indirect: bool = False
    flagged: Array | None = None
    in_row_order: bool = False
    histogram: tuple[Floats, Floats] | None = None
    axis: int | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] | None = None
    theta: Floats | None = None
    kernel: "Fit | None" = None
    labels: tuple[str, str] = ("", "")
    seed: int = 0
    run: Run | None = field(default=None, metadata=UNSTORED)

    @functools.cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self.curves.moments(self.run)

    @property
    def mean(self) -> Floats:
        return self._moments[0]

    @property
    def sd(self) -> Floats:
        return self._moments[1]

    @property
    def fitted(self) -> Floats | None:
        """The data that the mean predicts, so that the residuals are y - fitted."""
        if self.y is None or self.predicted is not None:
            return self.predicted
        if self.run is None or "fitted" not in self.run.plan.variables:
            return self.mean
        return self.run.mean("fitted").reshape(self.y.shape)

    @property
    def outliers(self) -> Array | None:
        """Whether each value of y is an outlier: a lone spike, or far out in the noise's tails."""
        if self.y is None:
            return None
        outliers = np.zeros(self.y.shape, bool)
        if self.flagged is not None:
            outliers.flat[self.flagged] = True
        return outliers

    @property
    def model(self) -> Posterior | None:
        """The posterior that was sampled, for `sample` and `resume`."""
        return None if self.run is None else self.run.model

    @property
    def origin(self) -> Any:
        """The index of a deconvolution's kernel that has no lag."""
        return (self.details or {}).get("origin")

    @property
    def normalisation(self) -> float | None:
        """The number by which that kernel was divided."""
        return (self.details or {}).get("normalisation")

    def draws(self, count: int = 200, *, seed: int | None = None) -> Floats:
        """Whole curves, shaped (count, *mean.shape)."""
        rng = np.random.default_rng(self.seed if seed is None else seed)
        return self.curves.draws(self.run, checks.count("count", count), rng)

    def band(self, level: float = 0.95, simultaneous: bool = False) -> tuple[Floats, Floats]:
        """Lower and upper ends that hold each point, or the whole curve, with this probability."""
        level = checks.fraction("level", level)
        if not simultaneous:
            return self.curves.pointwise(self.run, level)
        spread = np.where(self.sd > 0, self.sd, 1)
        farthest = self._over_draws(lambda curve: np.max(abs(curve - self.mean) / spread))
        reach = np.quantile(farthest, level) * self.sd
        return self.curves.clip(self.mean - reach), self.curves.clip(self.mean + reach)

    def interval(self, functional: Callable[[Floats], Any], level: float = 0.95) -> tuple[Any, Any]:
        """The central credible interval of any function of the curve."""
        level = checks.fraction("level", level)
        if not callable(functional):
            raise InputError(f"functional must be a function, not {functional!r}")
        values = self._over_draws(functional)
        lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return lower, upper

    def at(self, x: Any) -> "Fit":
        """The fit at other positions within its range, in gaps too."""
        x, knots = np.atleast_1d(axis_array(x)), self._knots("at")
        if x.ndim != 1 or x.size == 0:
            raise InputError(f"x must be a list of positions, but has shape {x.shape}")
        places, own = positions_on(self.x, x), positions_on(self.x, self.x)
        inside = (own.min() <= places) & (places <= own.max())
        span = f"{self.x.min()} to {self.x.max()}"
        checks.require("x", x, inside, f"lie within the fit's range, {span}")
        curves = ResampledCurves(knots=knots, x=own, order=0, seed=self.seed)
        # The knots of scattered points are near them, not at them.
        misses = self.mean - curves.through(knots.curves.moments(self.run)[0])
        shift = np.interp(places, np.sort(own), misses[np.argsort(own)])
        curves = replace(curves, x=places, shift=shift, nonnegative=self.curves.nonnegative)
        return self._derived(x, curves, self.labels)

    def derivative(self, order: int = 1) -> "Fit":
        """The first or the second derivative with respect to x, which for times is in seconds."""
        if checks.count("order", order) > 2:
            raise InputError(f"order must be 1 or 2, not {order}")
        knots, own = self._knots("derivative"), positions_on(self.x, self.x)
        curves = ResampledCurves(knots=knots, x=own, order=int(order), seed=self.seed)
        name = " of ".join(filter(None, ["second " * (order == 2) + "derivative", self.labels[1]]))
        return self._derived(self.x, curves, (self.labels[0], name))

    def peaks(self) -> Array:
        """A structured array with a row for each peak, in order of position.

        Its fields are `position`, `height`, `width` and `area`, each with its `_sd`, and
        `probability`. Height and area are above the straight line between the peak's feet, and the
        width is at half that height.
        """
        from .peaks import peak_table

        curves, x, index = self._knots("peaks")
        mean, sd = (field[index] for field in curves.moments(self.run))
        batches = (batch[:, index] for batch in curves.batches(self.run, x.size, self.seed))
        table = peak_table(x, mean, sd, batches)
        table["position"] = on_axis(self.x, table["position"])
        fields = [(name, column.dtype) for name, column in table.items()]
        return np.asarray(np.rec.fromarrays(list(table.values()), fields))

    def _knots(self, method: str) -> Knots:
        if self.mean.ndim != 1:
            raise InputError(f"{method} is for one signal, but the fit has shape {self.mean.shape}")
        if self.in_row_order:
            raise InputError(f"{method} needs one value at each x: fit each sweep on its own")
        return Knots.of(self.curves, positions_on(self.x, self.x))

    def _derived(self, x: Array, curves: Curves, labels: tuple[str, str]) -> "Fit":
        kept: Any = {"notes": self.notes, "seed": self.seed, "run": self.run}
        return Fit(x=x, curves=curves, sigma=float(np.median(self.sigma)), labels=labels, **kept)

    def plot(self, ax: "Axes | None" = None, *, level: float = 0.95, draws: int = 0) -> "Axes":
        """Draw the data, the mean and the band, with `draws` single curves, over the residuals."""
        level, draws = checks.fraction("level", level), checks.count("draws", draws, least=0)
        return plots.draw(self, self._across_gaps, ax, level, draws)

    def _across_gaps(self) -> "Fit":
        """The fit on its own grid, if that has places where there are no points."""
        if self.mean.ndim > 1 or self.in_row_order or self.x.min() == self.x.max():
            return self
        curves, x, _ = self._knots("plot")
        if curves is self.curves or x.size <= np.unique(self.x).size:
            return self
        return self._derived(on_axis(self.x, x), curves, self.labels)

    def _over_draws(self, function: Callable[[Floats], Any]) -> Floats:
        batches = self.curves.batches(self.run, self.mean.size, self.seed)
        return np.array([function(curve) for batch in batches for curve in batch], dtype=float)

    def __repr__(self) -> str:
        points = " x ".join(f"{length:,}" for length in self.mean.shape)
        parts = [f"{points} points", f"median sd {np.median(self.sd):.3g}"]
        if not np.isnan(self.sigma).any():
            low, high = np.min(self.sigma), np.max(self.sigma)
            parts.append(f"noise {low:.3g}" + f" to {high:.3g}" * bool(high > low))
        return "\n  ".join([f"Fit({', '.join(parts)})", *self.notes])
