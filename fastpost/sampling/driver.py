"""`sample`: one driver for every model, which knows none of them."""

import contextlib
import dataclasses
import math
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from .. import checks
from ..checks import InputError
from ..models.base import IndependentModel, Posterior
from ..parallel import check_executor, thread_count
from ..progress import Progress, bars_shown
from ..store.base import Position, Store
from ..store.disk import PathLike, checked_destination
from ..store.memory import MemoryStore
from ..store.plan import Keep, Plan, joined_variables, kept_indices
from . import diagnostics
from .blocks import Loop
from .interruption import writing
from .run import Run
from .strand import Strand, restore_strands, start_strands

if TYPE_CHECKING:
    from ..store.layout import Contents
    from ..store.reader import ChainFile

MOST_CHAINS = 1024
# Full diagnostics of this much take about a second.
CLOSELY_CHECKED_BYTES = 2**28
# Pieces kept in flight on an executor, unless `threads` says otherwise.
REMOTE_PIECES = 32
# Each round towards a target ESS aims this far past it, and grows the run by at most this much.
OVERSHOOT, MOST_GROWTH = 1.2, 10.0
# A run gives up on its target once it has this many draws for each effective one wanted.
MOST_DRAWS_PER_EFFECTIVE = 2000
STORE_LESS = "store less with fewer draws and a larger thin=, dtype='float32' or keep="


def sample(
    model: Posterior,
    draws: int = 1000,
    *,
    chains: int = 4,
    warmup: int | None = None,
    thin: int = 1,
    seed: int | None = 0,
    threads: int | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    keep: Keep = None,
    dtype: DTypeLike = "float64",
    target_ess: float | None = None,
    executor: Executor | None = None,
    warn: bool = True,
) -> Run:
    """Draw from a model's posterior. The draws depend on the seed, never on where they are made.

    Parameters
    ----------
    draws, chains, warmup, thin
        Each chain discards `warmup` sweeps, then keeps every `thin`-th until it has `draws`.
    seed
        None takes a fresh one, which `run.plan.seed` records.
    threads
        By default all cores. With `executor`, the pieces of work kept in flight.
    out, overwrite
        A chain file to stream to, which `resume` can continue, and whether it may replace one.
    progress
        Whether to show a bar. By default, long runs in a terminal do.
    keep, dtype
        What to store: indices of "f", names of variables, or a mapping from names to indices
        (None for all); `[]` stores no draws. Means and sds still cover everything.
    target_ess
        Go on past `draws` until all that is stored has this bulk and tail ESS.
    executor
        Any `concurrent.futures.Executor`, such as a Dask client's, to do the sampling.
    warn
        Whether to check the chains briefly, and give a `ConvergenceWarning` if they disagree.
    """
    if not isinstance(model, Posterior):
        raise InputError(f"model must be a model such as SequenceModel, not {type(model).__name__}")
    with contextlib.suppress(TypeError):
        dtype = np.dtype(dtype).name
    plan = dataclasses.replace(
        plan_for(model, draws, chains, checks.seed(seed), keep),
        warmup=model.warmup if warmup is None else checks.count("warmup", warmup, least=0),
        thin=checks.count("thin", thin),
        dtype=checks.choice("dtype", dtype, ("float64", "float32")),
        target_ess=None if target_ess is None else checks.positive("target_ess", target_ess),
    )
    if plan.target_ess and not plan.kept:
        raise InputError("target_ess needs stored draws to measure, but keep stores none")
    driver = Driver(model, plan, threads, executor, STORE_LESS, warn)
    with bars_shown(progress):
        if out is None:
            return driver.in_memory()
        with writing(out):
            return driver.to_file(checked_destination(out, overwrite))


def plan_for(model: Posterior, draws: int, chains: int, seed: int, keep: Keep = None) -> Plan:
    """The plan that keeps every sweep after the model's own warm-up, in float64."""
    if checks.count("chains", chains) > MOST_CHAINS:
        raise InputError(f"chains must be at most {MOST_CHAINS}, not {chains}")
    variables = joined_variables(parts := model.samplers)
    return Plan(
        variables=variables,
        kept=kept_indices(keep, variables),
        part_width=next(iter(parts[0].variables().values())).shape[0] if parts[1:] else None,
        draws=checks.count("draws", draws),
        chains=int(chains),
        warmup=model.warmup,
        thin=1,
        seed=seed,
        dtype="float64",
        independent=isinstance(model, IndependentModel),
    )


@dataclasses.dataclass(frozen=True)
class Driver:
    """A model and a plan, with the means of sampling, which have no effect on the draws.

    `remedy` tells a caller whose run cannot fit how to store less. To write a file, the caller
    must be `writing` it.
    """

    model: Posterior
    plan: Plan
    threads: int | None
    executor: Executor | None
    remedy: str
    warn: bool = True

    def __post_init__(self) -> None:
        check_executor(self.executor)
        thread_count(self.threads)

    def in_memory(self) -> Run:
        store = MemoryStore(self.plan, self.remedy)
        return self._judged(self._complete(store, *self._start()))

    def to_file(self, path: Path, **more_contents: object) -> Run:
        from ..store.layout import Contents

        contents = Contents.of({"model": self.model} | more_contents)
        return self._complete_file(path, contents, *self._start())

    def onward_from(self, file: "ChainFile") -> Run:
        _, strands = self._start()
        restore_strands(strands, file.snapshots(), file.checkpoint.moments)
        return self._complete_file(file.path, file, file.checkpoint.position, strands)

    def _start(self) -> tuple[Position, list[Strand]]:
        with Progress("starting the chains"):
            return Position(0, np.zeros(self.plan.chains)), start_strands(self.model, self.plan)

    def _complete(self, store: Store, position: Position, strands: list[Strand]) -> Run:
        """Sample to the end of the plan, and on to its target ESS."""
        remote = self.executor and self.threads is None
        workers = REMOTE_PIECES if remote else thread_count(self.threads)
        loop = Loop(strands, store, position, self.model.shortest_block, workers, self.executor)
        while True:
            loop.run()
            run = Run(store.saved(), self.model)
            if (draws := draws_needed(run)) == run.draws:
                return run
            store.resize(dataclasses.replace(store.plan, draws=draws), position, strands)

    def _complete_file(
        self, path: Path, source: "Contents | ChainFile", position: Position, strands: list[Strand]
    ) -> Run:
        from ..store.writer import FileStore

        with contextlib.closing(FileStore(path, source, self.remedy)) as store:
            store.open(self.plan, position, strands)
            self._complete(store, position, strands)
            return self._judged(Run(store.finish(), self.model))

    def _judged(self, run: Run) -> Run:
        if not self.warn or run.draws < diagnostics.FEWEST_DRAWS:
            return run
        plan = run.plan
        affordable = plan.kept and plan.stored_bytes() <= CLOSELY_CHECKED_BYTES
        if self.model.may_stick and affordable:
            problem = run.summary().problem
        else:
            problem = diagnostics.verdict(run, lambda name: diagnostics.screened(run, name))
        if plan.target_ess and not plan.most_draws and run.summary().least_ess < plan.target_ess:
            reached = f"{run.draws} draws a chain reach {run.summary().least_ess:.0f}"
            problem = f"gave up on target_ess={plan.target_ess:g}, as {reached}"
        diagnostics.warn_of(problem)
        return run


def draws_needed(run: Run) -> int:
    """The draws a chain should have, going by the ESS so far."""
    if (target := run.plan.target_ess) is None:
        return run.draws
    most = run.plan.most_draws or math.ceil(MOST_DRAWS_PER_EFFECTIVE * target / run.chains)
    if run.draws >= most:
        return run.draws
    ess = run.summary().least_ess if run.draws >= diagnostics.FEWEST_DRAWS else 0.0
    if not ess < target:
        return run.draws
    return min(math.ceil(run.draws * min(OVERSHOOT * target / max(ess, 1e-9), MOST_GROWTH)), most)
