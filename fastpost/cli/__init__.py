"""The command line. NumPy and the rest load only once a command runs, so `--help` is quick."""

import warnings
from collections.abc import Sequence

from .commands import app
from .messages import say

USER_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: with 0, with 2 after a user's mistake, or with 130 after Ctrl-C."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"Warning: {message}")
            app(arguments, prog_name="fastpost")
    except (ValueError, OSError, MemoryError) as error:
        from ..checks import InputError

        if not isinstance(error, InputError | OSError | MemoryError):
            raise
        say(f"Error: {str(error) or 'out of memory'}")
        raise SystemExit(USER_ERROR) from None
