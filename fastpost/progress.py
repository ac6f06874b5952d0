"""The progress bar of each long stage of the work."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Self

from .parallel import stop_if_asked

# Shorter stages show no bar unless asked to.
PATIENCE_SECONDS = 1.0

_shown: ContextVar[bool | None] = ContextVar("shown", default=None)


@contextlib.contextmanager
def bars_shown(show: bool | None) -> Iterator[None]:
    """Whether the stages within show a bar. By default, long ones in a terminal do."""
    token = _shown.set(_shown.get() if show is None else show)
    try:
        yield
    finally:
        _shown.reset(token)


class Progress:
    """A stage, with a bar on standard error. The stages within it have none of their own."""

    def __init__(self, label: str, total: float | None = None, done: float = 0) -> None:
        self._label, self._total, self._done = label, total, done
        self._lock, self._exits = threading.Lock(), contextlib.ExitStack()
        self._bar: Any = None
        self._ended = False

    def advance(self, amount: float = 1) -> None:
        """Count work done, from any thread. After Ctrl-C, this is where other threads stop."""
        stop_if_asked()
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=self._done)

    def _show(self) -> None:
        from rich.console import Console
        from rich.progress import Progress as Bar

        with self._lock:
            if not self._ended:
                self._bar = Bar(
                    console=Console(stderr=True),
                    redirect_stdout=False,
                    transient=self._total is None,
                )
                self._bar.add_task(self._label, total=self._total, completed=int(self._done))
                self._exits.enter_context(self._bar)

    def __enter__(self) -> Self:
        show = _shown.get() if sys.stderr else False
        self._exits.enter_context(bars_shown(False))
        if show:
            self._show()
        elif show is None and sys.stderr.isatty():
            timer = threading.Timer(PATIENCE_SECONDS, self._show)
            self._exits.callback(timer.cancel)
            timer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._ended = True
            self._exits.close()
