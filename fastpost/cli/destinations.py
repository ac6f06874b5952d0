"""The paths that one input's results go to, all checked before any work starts."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..checks import InputError
from ..files.reader import STANDARD_INPUT
from ..files.writers import IMAGE_SUFFIXES, PLOT_SUFFIXES, RESULT_SUFFIXES, check_writable
from ..store.disk import checked_destination
from .options import Writing

NAME = "{}"


@dataclass(frozen=True)
class Destinations:
    results: list[Path]
    plot: Path | None
    peaks: Path | None
    chains: Path | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (*self.results, self.plot, self.peaks, self.chains) if path]

    def check_holds(self, writing: Writing, *, image: bool, several: bool = False) -> None:
        if (image or several) and (writing.peaks or writing.at or writing.derivative):
            raise InputError(
                "--peaks, --at and --derivative are for signals, not images or channels"
            )
        for path in self.results:
            if path.suffix.lower() in IMAGE_SUFFIXES and not image:
                raise InputError(f"cannot write {path}: TIFF is for images; use .csv or .npz")


def plan(files: Sequence[str], writing: Writing, also_read: Sequence[str]) -> list[Destinations]:
    """Where each file's results go. No path may be unwritable, used twice, or an input."""
    inputs = [*files, *also_read, *filter(None, [writing.at])]
    if inputs.count(STANDARD_INPUT) > 1:
        raise InputError("standard input (-) can be read only once")
    outputs = [path for path in writing.output if str(path) != "-"]
    plans = [
        Destinations(
            [_named(path, file, ".csv") for path in outputs],
            writing.plot and _named(writing.plot, file, ".png"),
            writing.peaks and _named(writing.peaks, file, "_peaks.csv"),
            writing.chains_out and _named(writing.chains_out, file, ".h5"),
        )
        for file in files
    ]
    check_outputs([path for each in plans for path in each.paths], inputs)
    for each in plans:
        for path in each.results:
            check_suffix(path, RESULT_SUFFIXES)
        if each.plot:
            check_suffix(each.plot, PLOT_SUFFIXES)
        if each.peaks:
            check_suffix(each.peaks, [s for s in RESULT_SUFFIXES if s not in IMAGE_SUFFIXES])
        if each.chains:
            _check_chains(each.chains, writing.overwrite)
    return plans


def check_plot(path: Path, inputs: Sequence[str] = ()) -> None:
    check_outputs([path], inputs)
    check_suffix(path, PLOT_SUFFIXES)


def check_outputs(paths: Sequence[Path], inputs: Sequence[str]) -> None:
    read = set(filter(None, map(_identity, inputs)))
    written: set[Path] = set()
    for path in paths:
        check_writable(path)
        if path.is_file() and _identity(path) in read:
            raise InputError(f"cannot write {path}: it is an input")
        if path.resolve() in written:
            raise InputError(
                f"{path} would be written twice: give each result its own path, "
                f"with {NAME} for the name of each input (which must differ)"
            )
        written.add(path.resolve())


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"cannot write {path}: its name must end in {', '.join(filter(None, suffixes))}"
        )


def _check_chains(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: chains need an ordinary file")
    checked_destination(path, overwrite)


def _named(pattern: Path, file: str, suffix: str) -> Path:
    name = "stdin" if file == STANDARD_INPUT else Path(file).stem
    if os.path.isdir(pattern):
        return pattern / f"{name}{suffix}"
    return Path(str(pattern).replace(NAME, name))


def _identity(file: str | Path) -> tuple[int, int] | None:
    """The same for every name of one file, be it a link or redirected standard input."""
    with suppress(OSError, ValueError):
        status = os.stat(sys.stdin.fileno() if file == STANDARD_INPUT else file)
        return status.st_dev, status.st_ino
    return None
