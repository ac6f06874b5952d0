"""The paths that one input's results go to, all checked before any work starts."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..checks import Array, InputError, fraction
from ..files.reader import opened
from ..files.source import STANDARD_INPUT, Request
from ..files.writers import IMAGE_SUFFIXES, TABLE_SUFFIXES
from ..store.disk import check_writable, checked_destination
from .options import Arguments

NAME, PRINTED = "{}", Path("-")
PLOT_SUFFIXES = (".png", ".pdf", ".svg")


class Destinations(NamedTuple):
    """Files, whether the command also `prints` its result, and any `positions` to give it at."""

    results: list[Path]
    plot: Path | None
    peaks: Path | None
    chains: Path | None
    prints: bool
    positions: Array | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (*self.results, self.plot, self.peaks, self.chains) if path]

    def check_holds(self, given: Arguments, is_image: bool, has_channels: bool = False) -> None:
        if (is_image or has_channels) and (given.peaks or given.at or given.derivative):
            raise InputError("--peaks, --at and --derivative are not for images or channels")
        for path in self.results:
            if path.suffix.lower() in IMAGE_SUFFIXES and not is_image:
                raise InputError(f"cannot write {path}: TIFF is for images; use .csv or .npz")


def plan(files: Sequence[str], given: Arguments, *also_read: str | None) -> list[Destinations]:
    """Where each file's results go. No path may be unwritable, used twice, or an input."""
    fraction("--level", given.level)
    inputs = [*filter(None, [*files, *also_read, given.at])]
    if inputs.count(STANDARD_INPUT) > 1:
        raise InputError("standard input (-) can be read only once")
    if (printed := [*given.output, given.peaks].count(PRINTED)) > 1:
        raise InputError("only one table can go to standard output (-)")
    outputs = [path for path in given.output if path != PRINTED]
    peaks = None if given.peaks == PRINTED else given.peaks
    positions = None if given.at is None else positions_in(given.at)
    plans = [
        Destinations(
            [_named(path, file, ".csv", TABLE_SUFFIXES + IMAGE_SUFFIXES) for path in outputs],
            given.plot and _named(given.plot, file, ".png", PLOT_SUFFIXES),
            peaks and _named(peaks, file, "_peaks.csv", TABLE_SUFFIXES),
            given.chains_out and _named(given.chains_out, file, ".h5"),
            printed > 0 or not (given.output or given.peaks or given.json),
            positions,
        )
        for file in files
    ]
    _check_outputs([path for each in plans for path in each.paths], inputs)
    for chains in filter(None, (each.chains for each in plans)):
        checked_destination(chains, given.overwrite)
    return plans


def positions_in(word: str) -> Array:
    """The numbers or the dates that an option lists, or that its file's first column holds."""
    if os.path.isfile(word):
        with opened(Request(Path(word))) as source:
            return source.load(source.usable[:1], x=source.usable[0])[0]
    for kind in float, "datetime64":
        with suppress(ValueError):
            return np.array(word.replace(" ", "").split(","), kind)
    raise InputError(f"{word}: give a file, or dates or numbers with commas between")


def check_plot(path: Path, *inputs: str) -> None:
    check_writable(path)  # A folder will not do here.
    _check_outputs([_named(path, "", "", PLOT_SUFFIXES)], inputs)


def _check_outputs(paths: Sequence[Path], inputs: Sequence[str]) -> None:
    read, written = set(map(_identity, inputs)), set()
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


def _named(pattern: Path, file: str, ending: str, suffixes: Sequence[str] = ()) -> Path:
    name = "stdin" if file == STANDARD_INPUT else Path(file).stem
    path = Path(str(pattern).replace(NAME, name))
    path = pattern / f"{name}{ending}" if os.path.isdir(pattern) else path
    if suffixes and path.suffix.lower() not in suffixes:
        endings = ", ".join(filter(None, suffixes))
        raise InputError(f"cannot write {path}: its name must end in {endings}")
    return path


def _identity(file: str | Path) -> tuple[int, int] | None:
    """The same for every name of one file, be it a link or redirected standard input."""
    with suppress(OSError, ValueError):
        status = os.stat(sys.stdin.fileno() if file == STANDARD_INPUT else file)
        return status.st_dev, status.st_ino
    return None
