"""Messages, which go to standard error as plain text."""

import re
import sys

OPTIONS = {"overwrite=True": "--overwrite", "out=": "--chains-out", "draws=": "--draws"}
PHRASES = {"channel_axis=-1": "--channels", "spacing=(1, 1, 1)": "--spacing 1,1,1"}


def say(message: str) -> None:
    """Print a message. Control characters in it, as from a file's name, are spelt out."""
    shown = (c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    if sys.stderr:
        print("".join(shown), file=sys.stderr, flush=True)


def with_options(note: str) -> str:
    """A fit's note, with options in place of the keywords that it advises."""
    return re.sub(r'noise="(\w+)"', r"--noise \1", re.sub(r"(?<=ass )sigma", "--sigma", note))


def in_command_terms(error: Exception) -> str:
    """An error's message, with options in place of the keywords that it advises."""
    message = getattr(error, "strerror", None) if getattr(error, "filename", "") is None else None
    message = message or str(error)
    for keyword, option in PHRASES.items():
        message = message.replace(keyword, option)
    return re.sub(rf"(?<= )({'|'.join(OPTIONS)})(?=,|$)", lambda word: OPTIONS[word[0]], message)
