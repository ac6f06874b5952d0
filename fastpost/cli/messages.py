"""Messages, which go to standard error as plain text."""

import sys


def say(message: str) -> None:
    """Print a message. Control characters in it, as from a file's name, are spelt out."""
    shown = (c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    print("".join(shown), file=sys.stderr, flush=True)
