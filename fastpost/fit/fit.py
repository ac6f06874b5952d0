"""What every task returns: a function's posterior, in the user's units."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..checks import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..sampling.run import Run

# The draws behind a simultaneous band or a functional's interval: as many as hold this many values,
# within these limits.
SUMMARY_VALUES, FEWEST_DRAWS, SUMMARY_DRAWS = 2**27, 200, 1000
# They are made in pieces of about this many values, to bound memory.
PIECE_VALUES = 2**23


class Curves(ABC):
    """A distribution of whole curves or images."""

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """`count` curves, stacked along a new first axis."""

    @abstractmethod
    def pointwise(self, level: float) -> tuple[Floats, Floats]:
        """The ends of the central interval that holds `level` of the mass at each point."""

    def clip(self, end: Floats) -> Floats:
        """A band's end, brought within the values that a curve can take."""
        return end


@dataclass(frozen=True)
class SampledCurves(Curves):
    """The draws of a run's variable "f"."""

    run: Run

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        stored = self.run["f"]
        chains, length = stored.shape[:2]
        picks = rng.choice(chains * length, count, replace=count > chains * length)
        return np.array([stored[divmod(int(pick), length)] for pick in picks], dtype=np.float64)

    def pointwise(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = self.run.quantile("f", [(1 - level) / 2, (1 + level) / 2])
        return lower, upper


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """A posterior of a function: its mean and sd at `x`, its bands and its draws.

    `sigma` is the noise level used, `y` the data where they lie on `x`, and `histogram` a
    density's heights and edges. With `axis`, the mean is a batch of signals along it.
    `notes` says in words what the task noticed, and `details` holds what it chose, such as a
    kernel's origin. `run` is the chain, where one was sampled.
    """

    x: Array
    mean: Floats
    sd: Floats
    sigma: Floats | float
    curves: Curves
    y: Floats | None = None
    histogram: tuple[Floats, Floats] | None = None
    axis: int | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] | None = None
    labels: tuple[str, str] = ("", "")
    run: Run | None = None
    seed: int = 0

    def draws(self, count: int = 200, *, seed: int | None = None) -> Floats:
        """Whole curves, shaped (count, *mean.shape)."""
        rng = np.random.default_rng(self.seed if seed is None else seed)
        return self.curves.draws(checks.count("count", count), rng)

    def band(self, level: float = 0.95, simultaneous: bool = False) -> tuple[Floats, Floats]:
        """Lower and upper ends that hold each point, or the whole curve, with this probability."""
        level = checks.fraction("level", level)
        if not simultaneous:
            return self.curves.pointwise(level)
        spread = np.where(self.sd > 0, self.sd, 1)
        farthest = [np.max(abs(curve - self.mean) / spread) for curve in self._summary_draws()]
        reach = np.quantile(farthest, level) * self.sd
        return self.curves.clip(self.mean - reach), self.curves.clip(self.mean + reach)

    def interval(self, functional: Callable[[Floats], Any], level: float = 0.95) -> tuple[Any, Any]:
        """The central credible interval of any function of the curve."""
        level = checks.fraction("level", level)
        if not callable(functional):
            raise checks.InputError(f"functional must be a function, not {functional!r}")
        values = np.array([functional(curve) for curve in self._summary_draws()], dtype=float)
        lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return lower, upper

    def plot(self, ax: Axes | None = None, *, level: float = 0.95, draws: int = 0) -> Axes:
        """Draw the data, the mean and the band, with `draws` single curves."""
        from ..plots import plot_fit

        return plot_fit(self, ax, level=level, draws=draws)

    def _summary_draws(self) -> Iterator[Floats]:
        rng, size = np.random.default_rng(self.seed), max(PIECE_VALUES // self.mean.size, 1)
        count = min(max(SUMMARY_VALUES // self.mean.size, FEWEST_DRAWS), SUMMARY_DRAWS)
        for done in range(0, count, size):
            yield from self.curves.draws(min(size, count - done), rng)

    def __repr__(self) -> str:
        points = " x ".join(f"{length:,}" for length in self.mean.shape)
        parts = [f"{points} points", f"median sd {np.median(self.sd):.3g}"]
        if self.histogram is None:
            low, high = np.min(self.sigma), np.max(self.sigma)
            parts.append(f"noise {low:.3g}" + f" to {high:.3g}" * bool(high > low))
        return "\n  ".join([f"Fit({', '.join(parts)})", *self.notes])
