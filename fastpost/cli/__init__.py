"""The command line. NumPy and the rest load only once a command runs, so `--help` is quick."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

import click

from .commands import app
from .messages import say

USER_ERROR = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. A user's mistake ends in a message, and never in a traceback."""
    atexit.register(gc.freeze)  # Searching numba's objects for garbage at exit takes 0.1 s.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"Warning: {message}")
            app.main(arguments, prog_name="fastpost", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(USER_ERROR)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except (ValueError, OSError, MemoryError) as error:
        from ..checks import InputError

        if not isinstance(error, InputError | OSError | MemoryError):
            raise
        say(f"Error: {str(error) or 'out of memory'}")
        sys.exit(USER_ERROR)
