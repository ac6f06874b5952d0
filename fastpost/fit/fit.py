"""What every task returns: a function's posterior, in the user's units."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..checks import Array, Floats
from ..models.base import Posterior
from ..progress import Progress
from ..sampling.run import Run
from ..values import UNSTORED, Value
from . import plots
from .curves import Curves

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The draws behind a simultaneous band or a functional's interval: as many as hold this many values,
# within these limits.
SUMMARY_VALUES, FEWEST_DRAWS, SUMMARY_DRAWS = 2**27, 200, 1000
# They are made in pieces of about this many values, to bound memory.
PIECE_VALUES = 2**23


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Value, kind="fit"):
    """A posterior of a function: its mean and sd at `x`, its bands and its draws.

    `y` is the data, which lie on `x` unless they are `indirect`, and `sigma` their noise's level.
    `histogram` is a density's heights and edges. With `axis`, the mean is a batch of signals along
    it. `notes` says in words what the task noticed, and `details` holds what it chose, such as a
    kernel's origin. `run` is the chain, where one was sampled. All the rest is settled before it
    starts, and goes into its file.
    """

    x: Array
    curves: Curves
    sigma: Floats | float
    y: Floats | None = None
    indirect: bool = False
    histogram: tuple[Floats, Floats] | None = None
    axis: int | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] | None = None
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
        if self.y is None:
            return None
        if self.run is None or "fitted" not in self.run.plan.variables:
            return self.mean
        return self.run.mean("fitted").reshape(self.y.shape)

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
            raise checks.InputError(f"functional must be a function, not {functional!r}")
        values = self._over_draws(functional)
        lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return lower, upper

    def plot(self, ax: "Axes | None" = None, *, level: float = 0.95, draws: int = 0) -> "Axes":
        """Draw the data, the mean and the band, with `draws` single curves."""
        level, draws = checks.fraction("level", level), checks.count("draws", draws, least=0)
        ax = plots.new_axes() if ax is None else ax
        batch, mean = self.axis is not None, self.mean
        if mean.ndim > 1 and not (batch and mean.size <= plots.MOST_SIGNALS * self.x.size):
            panels = (self._rows(field) if batch else field for field in (mean, self.sd))
            plots.draw_images(ax, *panels, equal_sides=not batch)
            return ax
        picture = plots.Picture(
            self.x,
            self._rows(mean),
            np.array([self._rows(end) for end in self.band(level)]),
            level,
            None if self.y is None or self.indirect else self._rows(self.y),
            [self._rows(curve) for curve in self.draws(draws)] if draws else [],
            self.histogram,
            self.labels,
        )
        plots.draw_curves(ax, picture)
        return ax

    def _rows(self, values: Floats) -> Floats:
        """One row for each signal."""
        along = -1 if self.axis is None else self.axis
        return np.moveaxis(values, along, -1).reshape(-1, self.x.size)

    def _over_draws(self, function: Callable[[Floats], Any]) -> Floats:
        """A function of each of the draws behind a summary."""
        rng, size = np.random.default_rng(self.seed), max(PIECE_VALUES // self.mean.size, 1)
        count = min(max(SUMMARY_VALUES // self.mean.size, FEWEST_DRAWS), SUMMARY_DRAWS)
        values: list[Any] = []
        with Progress("drawing curves", count) as bar:
            for done in range(0, count, size):
                values += map(function, self.curves.draws(self.run, min(size, count - done), rng))
                bar.advance(len(values) - done)
        return np.array(values, dtype=float)

    def __repr__(self) -> str:
        points = " x ".join(f"{length:,}" for length in self.mean.shape)
        parts = [f"{points} points", f"median sd {np.median(self.sd):.3g}"]
        if self.histogram is None:
            low, high = np.min(self.sigma), np.max(self.sigma)
            parts.append(f"noise {low:.3g}" + f" to {high:.3g}" * bool(high > low))
        return "\n  ".join([f"Fit({', '.join(parts)})", *self.notes])
