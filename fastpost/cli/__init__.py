"""The command line. NumPy and the rest load only once a command runs, so `--help` is quick."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

import click

from .commands import app
from .messages import in_command_terms, say

USER_ERROR = 2
INTERRUPTED = 130
OBJECTS_PER_COLLECTION = 100_000


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. A user's mistake ends in a message, and never in a traceback."""
    # Searching numba's many objects for garbage, as they load and at exit, is slow.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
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
        say(f"Error: {in_command_terms(error) or 'out of memory'}")
        sys.exit(USER_ERROR)
