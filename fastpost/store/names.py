"""A chain file's names, and whether one may be written under them."""

import os
from pathlib import Path

from ..checks import InputError

PathLike = str | os.PathLike[str]


class ExistingFileError(InputError, FileExistsError):
    """A new run would replace a file."""


def final_path(path: PathLike) -> Path:
    """The name of a finished file, given that or its name while unfinished."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a chain file's name (out or path) must be a path, not {path!r}")
    resolved = Path(path).expanduser().resolve()
    return resolved.with_suffix("") if resolved.suffix == ".part" else resolved


def partial_path(path: Path) -> Path:
    """The file's name until it is whole, so that no other tool reads its unwritten draws."""
    return path.with_name(f"{path.name}.part")


def checked_destination(out: PathLike, overwrite: bool) -> Path:
    """The final path of a file that can be written, and replaces none without the user's word."""
    path = final_path(out)
    special = path.exists() and not path.is_file()
    if special or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"out must name a plain file in a folder that can be written, not {path}")
    for taken in path, partial_path(path):
        if taken.exists() and not overwrite:
            raise ExistingFileError(
                f"{taken} exists: resume that run, choose another name, or pass overwrite=True"
            )
    return path
