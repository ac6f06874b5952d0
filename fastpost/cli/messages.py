"""Messages, which go to standard error as plain text."""

import re
import sys

# The keywords that the library's messages advise, and the options that stand for them.
OPTIONS = {
    r"(?<= )overwrite=True": "--overwrite",
    r"(?<= )out=(?=,|$)": "--chains-out",
    r"(?<= )draws=(?=,|$)": "--draws",
    r"channel_axis=-1": "--channels",
    r"spacing=\(1, 1, 1\)": "--spacing 1,1,1",
    r'noise="(\w+)"': r"--noise \1",
    r"(?<=ass )sigma": "--sigma",
}


def say(message: str) -> None:
    """Print a message. Control characters in it, as from a file's name, are spelt out."""
    shown = (c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    if sys.stderr:
        print("".join(shown), file=sys.stderr, flush=True)


def in_command_terms(note: str | Exception) -> str:
    """A note or an error's message, with options in place of the keywords that it advises."""
    is_bare = isinstance(note, OSError) and note.filename is None
    message = (getattr(note, "strerror", None) if is_bare else None) or str(note)
    for keyword, option in OPTIONS.items():
        message = re.sub(keyword, option, message)
    return message
