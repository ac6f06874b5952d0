"""Threads for kernels that release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from . import checks

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """The user's choice, or else the number of cores that this process may use."""
    if threads is not None:
        return checks.count("threads", threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threaded_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> list[Result]:
    """The results in order. An error or Ctrl-C cancels the items not yet begun."""
    workers = min(thread_count(threads), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


def slices(size: int, longest: int) -> list[slice]:
    """Consecutive slices that cover range(size)."""
    return [slice(start, min(start + longest, size)) for start in range(0, size, longest)]
