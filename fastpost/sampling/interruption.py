"""Writing a chain file until the run ends or is stopped, and saying how to go on."""

import contextlib
import logging
import shlex
import signal
import sys
import threading
from collections.abc import Iterator

from ..store.disk import PathLike, checked_destination, partial_path, sole_writer


@contextlib.contextmanager
def writing(out: PathLike) -> Iterator[None]:
    """Keep other writers out. If the work stops with an unfinished file, say how to finish it."""
    path = checked_destination(out, overwrite=True)
    with _unwinding_on_sigterm(), sole_writer(path):
        try:
            yield
        except BaseException as error:
            if partial_path(path).exists() and not isinstance(error, ValueError):
                advice = "fastpost: stopped, with the work so far saved. To go on: %s"
                logging.getLogger("fastpost").warning(advice, resume_command(str(path)))
            raise


def resume_command(path: str) -> str:
    """Quoted for this system's shell. No name on Windows can hold a double quote."""
    quoted = f'"{path}"' if sys.platform == "win32" else shlex.quote(path)
    return f"fastpost resume {quoted}"


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """A scheduler's request to stop ends the process as it would have, but cleans up first."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
