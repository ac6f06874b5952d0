"""The result of sampling: draws in memory or on disk, and their summaries, taken in slabs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Array, Floats, InputError
from ..kernels.sampling.moments import accumulate
from ..parallel import slices, thread_count, threaded_map

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..models.base import Posterior
    from .plan import Plan
    from .stores import Tally
    from .summary import Summary

Result = TypeVar("Result")

# The values that a thread reads at a time, and that it then works on at a time.
SLAB_VALUES, BATCH_VALUES = 2**22, 2**17
# More threads than this would only multiply the slabs in memory.
SLAB_THREADS = 4


class NotStoredError(InputError, KeyError):
    """A run has no draws by that name."""

    __str__ = InputError.__str__


class Run:
    """Chains of draws. `run["f"]` is shaped (chain, draw, ...), and lazy when on disk."""

    def __init__(
        self,
        plan: Plan,
        tally: Tally,
        arrays: Mapping[str, Any],
        moments: dict[str, Floats],
        model: Posterior | Callable[[], Posterior],
        path: Path | None = None,
    ) -> None:
        self.plan, self.path, self.chains = plan, path, plan.chains
        #: The draws of each chain so far, and whether those are all that were planned.
        self.draws, self.complete = plan.draws_after(tally.sweeps), tally.sweeps >= plan.sweeps
        #: Each chain's share of proposals accepted since warm-up.
        self.acceptance: Floats = tally.accepted / max(tally.sweeps - plan.warmup, 1)
        self._arrays, self._moments, self._model = arrays, dict(moments), model

    @property
    def model(self) -> Posterior:
        """The posterior that was sampled. A file's is rebuilt only when asked for."""
        return self._model() if callable(self._model) else self._model

    def __getitem__(self, name: str) -> Any:
        if name not in self._arrays:
            raise NotStoredError(
                f"the run stores no draws of {name!r}, only of {list(self._arrays)}"
            )
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def chain_moments(self, name: str) -> tuple[Floats, Floats]:
        """Each chain's means and variances, shaped (chain, flattened variable)."""
        self._require_draws()
        if name not in self._moments:
            self._moments[name] = self._sum_up(self[name])
        return self._moments[name][:, 0], self._moments[name][:, 1] / self.draws

    def _sum_up(self, draws: Any) -> Floats:
        columns, inner = math.prod(draws.shape[2:3]), math.prod(draws.shape[3:])
        narrowest = self.plan.part_width or columns
        width = max(self._whole_parts(SLAB_VALUES // (self.draws * inner)), narrowest)
        sums = np.zeros((self.chains, 2, columns * inner))

        def add(task: tuple[int, slice]) -> None:
            chain, span = task
            mean, squares = sums[chain, :, span.start * inner : span.stop * inner]
            for rows in slices(self.draws, max(SLAB_VALUES // mean.size, 1)):
                slab = np.ascontiguousarray(draws[(chain, rows, span)[: draws.ndim]], np.float64)
                accumulate(slab.reshape(-1, mean.size), rows.start, mean, squares)

        tasks = [(chain, span) for chain in range(self.chains) for span in slices(columns, width)]
        threaded_map(add, tasks, slab_threads(draws))
        return sums

    def _whole_parts(self, width: int) -> int:
        """At most this many columns, and at least one. Whole parts read fastest from a file."""
        part = self.plan.part_width or 1
        return width - width % part or max(width, 1)

    def _shaped(self, name: str, flat: Floats) -> Floats:
        variable = self.plan.variables.get(name)
        return flat.reshape(variable.shape if variable else ())[()]

    def mean(self, name: str = "f") -> Floats:
        """The posterior mean, from conditional means where the model records them."""
        better = (key for key, found in self.plan.variables.items() if found.mean_of == name)
        return self._shaped(name, self.chain_moments(next(better, name))[0].mean(axis=0))

    def sd(self, name: str = "f") -> Floats:
        """The sd of the draws. Under heavy tails it settles slowly: prefer quantiles."""
        means, variances = self.chain_moments(name)
        return self._shaped(name, np.sqrt(variances.mean(axis=0) + means.var(axis=0)))

    def quantile(self, name: str, q: ArrayLike) -> Floats:
        """Quantiles of the stored draws, shaped (*q.shape, ...)."""
        levels = checks.real_array("q", q)
        checks.require("q", levels, (levels >= 0) & (levels <= 1), "lie in [0, 1]")

        def of_series(series: Floats) -> Floats:
            pooled = series.reshape(len(series), -1)
            pooled.sort()
            return sorted_quantiles(pooled, levels.ravel())

        found = np.concatenate(self.map_series(name, of_series))
        return found.T.reshape((*levels.shape, *self[name].shape[2:]))[()]

    def map_series(self, name: str, function: Callable[[Floats], Result]) -> list[Result]:
        """Call a function on copies of the draws, shaped (some scalars, chain, draw), in order."""
        self._require_draws()
        draws, length = self[name], self.chains * self.draws
        width = self._whole_parts(SLAB_VALUES // (length * math.prod(draws.shape[3:])))

        def of_slab(span: slice) -> list[Result]:
            slab = draws[(slice(None), slice(None), span)[: draws.ndim]]
            scalars = slab.reshape(self.chains, self.draws, -1).transpose(2, 0, 1)
            batches = slices(len(scalars), max(BATCH_VALUES // length, 1))
            return [function(np.array(scalars[batch], np.float64, order="C")) for batch in batches]

        spans = slices(math.prod(draws.shape[2:3]), width)
        return [each for slab in threaded_map(of_slab, spans, slab_threads(draws)) for each in slab]

    def _require_draws(self) -> None:
        if self.draws == 0:
            raise InputError("the run is still warming up, so it has no draws yet")

    @functools.cached_property
    def _summary(self) -> Summary:
        from .summary import summarise

        return summarise(self)

    def summary(self) -> Summary:
        """Means, quantiles, R-hat, ESS and Monte Carlo errors, with a verdict on convergence."""
        return self._summary

    def plot_trace(self, name: str = "f", indices: Array | list[int] | None = None) -> Figure:
        """Traces and histograms of some scalars: by default, those that mix worst."""
        from .trace_plot import plot_trace

        return plot_trace(self, name, indices)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}{list(v.shape)}" for name, v in self.plan.variables.items())
        planned = "" if self.complete else f" of {self.plan.draws}"
        place = f" in {self.path}" if self.path else ""
        return f"<Run of {self.chains} chains x {self.draws}{planned} draws: {shapes}{place}>"


def sorted_quantiles(rows: Floats, levels: Floats) -> Floats:
    """NumPy's default quantiles of rows that are already sorted."""
    places = levels * (rows.shape[1] - 1)
    below, above = rows[:, np.floor(places).astype(int)], rows[:, np.ceil(places).astype(int)]
    return np.asarray(below + (above - below) * (places % 1))


def slab_threads(draws: Any) -> int:
    return min(thread_count(None), SLAB_THREADS) if draws.size > BATCH_VALUES else 1
