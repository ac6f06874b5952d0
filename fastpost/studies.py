"""Simulation studies, whose results do not depend on where they run."""

import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import ArrayLike

from .checks import Array, count
from .parallel import slices

Experiment = Callable[[np.random.Generator], ArrayLike]
# Enough tasks to keep a cluster's workers busy, and few enough to cost nothing to send.
MOST_TASKS = 256


def replicate(
    experiment: Experiment, replications: int, *, seed: int = 0, executor: Executor | None = None
) -> Array:
    """Stack the results of `experiment(rng)`, called with independent random generators.

    Any `concurrent.futures.Executor` gives the same results as none. One that uses other
    processes must be able to pickle the experiment.
    """
    total = count("replications", replications)
    run = functools.partial(_run, experiment, count("seed", seed, least=0))
    tasks = [range(total)[span] for span in slices(total, -(-total // MOST_TASKS))]
    results = map(run, tasks) if executor is None else executor.map(run, tasks)
    return np.array(list(itertools.chain.from_iterable(results)))


def _run(experiment: Experiment, seed: int, indices: Sequence[int]) -> list[ArrayLike]:
    seeds = (np.random.SeedSequence(seed, spawn_key=(index,)) for index in indices)
    return [experiment(np.random.default_rng(each)) for each in seeds]
