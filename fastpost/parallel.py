"""Threads for kernels that release the GIL."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

from . import checks

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """The user's choice, or else the number of cores that this process may use."""
    if threads is not None:
        return checks.count("threads", threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_executor(executor: object) -> None:
    """Refuse anything but an executor or None."""
    if not isinstance(executor, Executor | None):
        raise checks.InputError(
            "executor must be a concurrent.futures.Executor, such as a Dask client's "
            f"get_executor(), not {type(executor).__name__}"
        )


def threaded_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> list[Result]:
    """The results in order. An error or Ctrl-C cancels the items not yet begun, and sets `stop`.

    The caller works too: waking it for each result would cost short jobs a millisecond.
    """
    workers = min(thread_count(threads), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    waiting, results, stopped = deque(enumerate(items)), {}, stop or threading.Event()

    def work() -> None:
        with _set_on_error(stopped):
            while not stopped.is_set() and (taken := _pop(waiting)):
                results[taken[0]] = function(taken[1])

    with ThreadPoolExecutor(workers - 1) as pool, _set_on_error(stopped):
        helpers = [pool.submit(work) for _ in range(workers - 1)]
        work()
        for helper in helpers:
            helper.result()
    return [results[index] for index in range(len(items))]


@contextlib.contextmanager
def _set_on_error(event: threading.Event) -> Iterator[None]:
    try:
        yield
    except BaseException:
        event.set()
        raise


def _pop(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def slices(size: int, longest: int) -> list[slice]:
    """Consecutive slices that cover range(size)."""
    return [slice(start, min(start + longest, size)) for start in range(0, size, longest)]
