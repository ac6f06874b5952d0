"""Threads for kernels that release the GIL."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

from . import checks

Item = TypeVar("Item")
Result = TypeVar("Result")

# The events by which each `threaded_map` round this thread's work asks it to stop.
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


def thread_count(threads: int | None) -> int:
    """The user's choice, or else the number of cores that this process may use."""
    if threads is not None:
        return checks.count("threads", threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_executor(executor: object) -> None:
    """Refuse anything but an executor or None."""
    if not isinstance(executor, Executor | None):
        kind = "a concurrent.futures.Executor, such as a Dask client's get_executor()"
        raise checks.InputError(f"executor must be {kind}, not {type(executor).__name__}")


class _Stopped(BaseException):
    """Unwinds a thread whose result is no longer wanted."""


def stop_if_asked() -> None:
    """Ctrl-C reaches only the main thread, so long work on the others calls this now and then."""
    if any(stop.is_set() for stop in _stops.get()):
        raise _Stopped


def threaded_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> list[Result]:
    """The results in order. An error or Ctrl-C stops the other threads, at `stop_if_asked`.

    The caller works too: waking it for each result would cost short jobs a millisecond.
    """
    workers = min(thread_count(threads), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    waiting = deque([*range(len(items)), *[None] * workers])  # Each worker stops at a None.
    results, stopped = {}, threading.Event()

    def work() -> None:
        _stops.set((*_stops.get(), stopped))
        with contextlib.suppress(_Stopped), _set_on_error(stopped):
            for index in iter(waiting.popleft, None):
                stop_if_asked()
                results[index] = function(items[index])

    with ThreadPoolExecutor(workers - 1) as pool, _set_on_error(stopped):
        helpers = [pool.submit(copy_context().run, work) for _ in range(workers - 1)]
        copy_context().run(work)
        for helper in helpers:
            helper.result()
    stop_if_asked()
    return [results[index] for index in range(len(items))]


@contextlib.contextmanager
def _set_on_error(event: threading.Event) -> Iterator[None]:
    try:
        yield
    except BaseException:
        event.set()
        raise


def slices(size: int, longest: int) -> list[slice]:
    """Consecutive slices that cover range(size)."""
    return [slice(start, min(start + longest, size)) for start in range(0, size, longest)]
