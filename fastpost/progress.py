"""The progress bar of long jobs."""

import sys
import threading
import time
from typing import Any, Self

# Shorter jobs show no bar unless asked to.
PATIENCE_SECONDS = 1.0


class Progress:
    """A bar on standard error. With `show=None` it appears for long jobs in a terminal."""

    def __init__(self, label: str, total: float | None, show: bool | None, done: float = 0) -> None:
        self._label, self._total, self._done = label, total, done
        self._wanted = sys.stderr.isatty() if show is None else show
        self._due = time.monotonic() + (0 if show else PATIENCE_SECONDS)
        self._lock = threading.Lock()
        self._bar: Any = None

    def advance(self, amount: float) -> None:
        """Count work done, from any thread."""
        if not self._wanted:
            return
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=self._done)
            elif time.monotonic() >= self._due:
                from rich.console import Console
                from rich.progress import Progress as Bar

                self._bar = Bar(console=Console(stderr=True), redirect_stdout=False)
                self._bar.add_task(self._label, total=self._total, completed=int(self._done))
                self._bar.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._wanted = False
            if self._bar is not None:
                self._bar.stop()
