"""`sample` and `resume`: one driver for every model, which knows none of them."""

import contextlib
import dataclasses
import logging
import math
import os
import shlex
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from .. import checks
from ..checks import InputError
from ..models.base import Posterior
from ..parallel import check_executor, thread_count
from . import diagnostics
from .blocks import Loop
from .memory import MemoryStore, check_memory
from .plan import Keep, Plan, joined_variables, kept_indices
from .run import Run
from .stores import Store, Tally
from .strand import Strand, start_strands

if TYPE_CHECKING:
    from ..store.reader import ChainFile

PathLike = str | os.PathLike[str]

DTYPES = ("float64", "float32")
MOST_CHAINS = 1024
# Full diagnostics of this much take about a second.
CLOSELY_CHECKED_BYTES = 2**28
# Pieces kept in flight on an executor, unless `threads` says otherwise.
REMOTE_PIECES = 32
# Each round towards a target ESS aims this far past it, and grows the run by at most this much.
OVERSHOOT, MOST_GROWTH = 1.2, 10.0
# A run gives up on its target once it has this many draws for each effective one wanted.
MOST_DRAWS_PER_EFFECTIVE = 2000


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
    parts = list(model.parts())
    variables = joined_variables(parts)
    plan = Plan(
        variables=variables,
        kept=kept_indices(keep, variables),
        part_width=next(iter(parts[0].variables().values())).shape[0] if parts[1:] else None,
        draws=checks.count("draws", draws),
        chains=checks.count("chains", chains),
        warmup=model.warmup if warmup is None else checks.count("warmup", warmup, least=0),
        thin=checks.count("thin", thin),
        seed=checks.seed(seed),
        dtype=_dtype_name(dtype),
        target_ess=None if target_ess is None else checks.positive("target_ess", target_ess),
    )
    if plan.chains > MOST_CHAINS:
        raise InputError(f"chains must be at most {MOST_CHAINS}, not {chains}")
    if plan.target_ess and not plan.kept:
        raise InputError("target_ess needs stored draws to measure, but keep stores none")
    job = _Job(model, _worker_count(threads, executor), executor, progress)
    tally = Tally(0, np.zeros(plan.chains))
    if out is None:
        check_memory(plan)
        run = job.complete(MemoryStore(model, plan), start_strands(parts, plan), tally)
    else:
        from ..store import reader, writer

        path = reader.final_path(out)
        with writer.sole_writer(path):
            writer.check_destination(path, overwrite)
            writer.check_disk(path, plan)
            run = job.complete_file(path, plan, start_strands(parts, plan), tally, None)
    return _checked(run, model) if warn else run


def resume(
    path: PathLike,
    draws: int | None = None,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    model: Posterior | None = None,
) -> Run:
    """Continue the run in a chain file, with the draws that it would have made uninterrupted.

    `draws` is a new total for each chain. `model` is needed only if it holds the user's own
    code, which no file stores.
    """
    from ..store import reader, writer

    workers, found = _worker_count(threads, executor), reader.ChainFile(path)
    if not found.partial and draws in (None, found.plan.draws):
        return found.run()
    with writer.sole_writer(found.path):
        found = reader.ChainFile(path)  # Another writer may have moved it on since.
        plan, tally = found.plan, found.checkpoint.tally
        if draws is not None:
            begun = max(math.ceil((tally.sweeps - plan.warmup) / plan.thin), 1)
            plan = dataclasses.replace(plan, draws=checks.count("draws", draws, least=begun))
        if model is not None and not found.holds(model):
            raise InputError(f"model is not the one that {found.path} was sampled from")
        model = model or found.model()
        strands = start_strands(list(model.parts()), plan)
        found.restore(strands)
        job = _Job(model, workers, executor, progress)
        return _checked(job.complete_file(found.path, plan, strands, tally, found), model)


def check_out(out: PathLike | None, overwrite: bool) -> None:
    """Refuse at once an `out` that `sample` would refuse after a task's preparations."""
    if out is not None:
        from ..store import reader, writer

        writer.check_folder(reader.final_path(out))
        writer.check_destination(reader.final_path(out), overwrite)


def _dtype_name(dtype: DTypeLike) -> str:
    with contextlib.suppress(TypeError):
        dtype = np.dtype(dtype).name
    return checks.choice("dtype", dtype, DTYPES)


def _worker_count(threads: int | None, executor: Executor | None) -> int:
    check_executor(executor)
    return REMOTE_PIECES if executor and threads is None else thread_count(threads)


@dataclasses.dataclass(frozen=True)
class _Job:
    """A model, and the means of sampling it that have no effect on the draws."""

    model: Posterior
    threads: int
    executor: Executor | None
    progress: bool | None

    def complete(self, store: Store, strands: list[Strand], tally: Tally) -> Run:
        """Sample to the end of the plan, and on to its target ESS."""
        loop = Loop(strands, store, tally, self.model.shortest_block, self.threads, self.executor)
        while True:
            loop.run(self.progress)
            run = store.run()
            if (draws := _draws_needed(run)) == run.draws:
                return run
            store.resize(dataclasses.replace(store.plan, draws=draws), tally, strands)

    def complete_file(
        self, path: Path, plan: Plan, strands: list[Strand], tally: Tally, old: "ChainFile | None"
    ) -> Run:
        from ..store.writer import FileStore

        with contextlib.closing(FileStore(path, self.model, plan, old)) as store:
            store.open(tally, strands)
            with _resume_advice(path):
                run = self.complete(store, strands, tally)
            store.finish()
        return run


@contextlib.contextmanager
def _resume_advice(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        advice = "fastpost: stopped, with the draws so far saved. To go on: fastpost resume %s"
        logging.getLogger("fastpost").warning(advice, shlex.quote(str(path)))
        raise


def _draws_needed(run: Run) -> int:
    """The draws a chain should have, going by the ESS so far."""
    if (target := run.plan.target_ess) is None:
        return run.draws
    ess = run.summary().least_ess if run.draws >= diagnostics.FEWEST_DRAWS else 0.0
    if not ess < target:
        return run.draws
    if run.chains * run.draws >= MOST_DRAWS_PER_EFFECTIVE * target:
        message = f"gave up on target_ess={target:g}: {run.draws} draws a chain reach {ess:.0f}"
        warnings.warn(message, diagnostics.ConvergenceWarning, stacklevel=4)
        return run.draws
    return math.ceil(run.draws * min(OVERSHOOT * target / max(ess, 1e-9), MOST_GROWTH))


def _checked(run: Run, model: Posterior) -> Run:
    affordable = run.plan.stored_bytes() <= CLOSELY_CHECKED_BYTES
    judgeable = run.plan.kept and run.draws >= diagnostics.FEWEST_DRAWS
    closely = model.may_stick and affordable and judgeable
    diagnostics.warn_of(run.summary().problem if closely else diagnostics.quick_complaint(run))
    return run
