"""Draws in memory or on disk, and their moments and quantiles, taken in slabs."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats, InputError
from ..kernels.sampling.moments import accumulate
from ..parallel import slices, thread_count, threaded_map
from ..progress import Progress
from ..store.base import Saved

Result = TypeVar("Result")

# The values that a thread reads at a time, and that it then works on at a time.
SLAB_VALUES, BATCH_VALUES = 2**22, 2**17
# More threads than this would only multiply the slabs in memory.
SLAB_THREADS = 4


class NotStoredError(InputError, KeyError):
    """A run has no draws by that name."""

    __str__ = InputError.__str__


class Chains:
    """Chains of draws. `run["f"]` is shaped (chain, draw, ...), and lazy when on disk."""

    def __init__(self, saved: Saved) -> None:
        plan, position = saved.plan, saved.position
        self.plan, self.path, self.chains = plan, saved.path, plan.chains
        #: The draws of each chain so far, and whether those are all that will be made.
        self.draws = plan.draws_after(position.sweeps)
        may_grow = saved.underway and plan.target_ess
        self.complete = 0 < plan.sweeps <= position.sweeps and not may_grow
        #: Each chain's share of proposals accepted since warm-up.
        self.acceptance: Floats = position.accepted / max(position.sweeps - plan.warmup, 1)
        self._arrays, self._moments = saved.arrays, dict(saved.moments)

    def __getitem__(self, name: str) -> Any:
        if name not in self._arrays:
            raise NotStoredError(f"the run stores no draws of {name!r}, only of {list(self)}")
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def chain_moments(self, name: str) -> tuple[Floats, Floats]:
        """Each chain's means and variances, shaped (chain, flattened variable)."""
        self._require_draws()
        if name not in self._moments:
            self._moments[name] = self._sum_up(name)
        return self._moments[name][:, 0], self._moments[name][:, 1] / self.draws

    def _sum_up(self, name: str) -> Floats:
        draws = self[name]
        columns, inner = math.prod(draws.shape[2:3]), math.prod(draws.shape[3:])
        narrowest = self.plan.part_width or columns
        width = max(self._whole_parts(SLAB_VALUES // (self.draws * inner)), narrowest)
        sums = np.zeros((self.chains, 2, columns * inner))

        def add(task: tuple[int, slice]) -> None:
            chain, span = task
            mean, squares = sums[chain, :, span.start * inner : span.stop * inner]
            for rows in slices(self.draws, max(SLAB_VALUES // mean.size, 1)):
                box = (slice(chain, chain + 1), rows, span)[: draws.ndim]
                slab = np.ascontiguousarray(read(box), np.float64)
                accumulate(slab.reshape(-1, mean.size), rows.start, mean, squares)
                bar.advance(slab.size)

        tasks = [(chain, span) for chain in range(self.chains) for span in slices(columns, width)]
        with _reading_all(draws) as read, Progress("averaging", draws.size) as bar:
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
            slab = read((slice(None), slice(None), span)[: draws.ndim])
            bar.advance(slab.size)
            scalars = slab.reshape(self.chains, self.draws, -1).transpose(2, 0, 1)
            batches = slices(len(scalars), max(BATCH_VALUES // length, 1))
            return [function(np.array(scalars[batch], np.float64, order="C")) for batch in batches]

        spans = slices(math.prod(draws.shape[2:3]), width)
        with _reading_all(draws) as read, Progress("summarising", draws.size) as bar:
            slabs = threaded_map(of_slab, spans, slab_threads(draws))
        return [each for slab in slabs for each in slab]

    def _require_draws(self) -> None:
        if self.draws == 0:
            raise InputError("the run has no draws yet: it is warming up, or was stopped then")


def _reading_all(draws: Any) -> Any:
    """A context with a function that reads each draw once. A file then checks them for damage."""
    return nullcontext(draws.__getitem__) if isinstance(draws, np.ndarray) else draws.reading_all()


def sorted_quantiles(rows: Floats, levels: Floats) -> Floats:
    """NumPy's default quantiles of rows that are already sorted."""
    places = levels * (rows.shape[1] - 1)
    below, above = rows[:, np.floor(places).astype(int)], rows[:, np.ceil(places).astype(int)]
    return np.asarray(below + (above - below) * (places % 1))


def slab_threads(draws: Any) -> int:
    return min(thread_count(None), SLAB_THREADS) if draws.size > BATCH_VALUES else 1
