"""Open a file of any supported format, which its first bytes tell."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import Floats, InputError
from . import binary, images
from .cells import DELIMITERS, Dialect
from .table import Column, Source, Table, find_column, listing
from .text import TextSource

MAX_TEXT_BYTES = 2**31
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STANDARD_INPUT = "-"

Location = str | os.PathLike[str]


def read(
    path: Location,
    columns: Sequence[str | int] | None = None,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    lines: str | None = None,
    dataset: str | None = None,
) -> Table:
    """Read a text table, .npy, .npz, HDF5, Parquet, a spreadsheet or an image, as it was written.

    Parameters
    ----------
    path
        The file, or "-" for text on standard input.
    columns
        Names, or numbers counted from 1. By default, every column of numbers or dates.
    delimiter, decimal
        The mark between cells and the decimal mark, for a text table that is ambiguous.
    lines
        "FIRST:LAST", the lines of a text table that hold its data. Either may be left out.
    dataset
        The array, sheet, page or colour channel, for a file that has several.
    """
    with opened(path, dialect(delimiter, decimal, lines), dataset) as source:
        if columns is None:
            return source.load(source.usable)
        if not (keys := np.ravel(columns).tolist()):
            raise InputError("columns must name at least one column")
        return source.load([find_column(source.columns, key) for key in keys])


def stream(
    path: Location,
    column: str | int | None = None,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    lines: str | None = None,
    dataset: str | None = None,
) -> Iterator[Floats]:
    """Yield one column of a file of any size in chunks, as `density` takes them. See `read`."""
    with opened(path, dialect(delimiter, decimal, lines), dataset, streaming=True) as source:
        for chunk in source.chunks(sample_columns(source, column)):
            yield np.concatenate(chunk)


def sample_columns(
    source: Source, key: str | int | None, taken: Column | None = None
) -> list[Column]:
    """The columns that make up a sample: the chosen one, the only one, or all of an image."""
    free = [column for column in source.columns if column.kind == "numbers" and column != taken]
    chosen = free if key is None else [find_column(source.columns, key)]
    if (len(chosen) != 1 and not source.is_image) or chosen[0].kind != "numbers":
        raise InputError(f"choose a column of numbers with --column from {listing(source.columns)}")
    return chosen


def dialect(delimiter: str | None, decimal: str | None, lines: str | None) -> Dialect:
    """Check what the user says about a text table. A delimiter may be given by its name."""
    marks = {name.removesuffix("s"): mark for mark, name in DELIMITERS.items()} | {r"\t": "\t"}
    if delimiter is not None and (delimiter := marks.get(delimiter, delimiter)) not in DELIMITERS:
        raise InputError(
            f"delimiter must be comma, semicolon, tab, space or bar, not {delimiter!r}"
        )
    if decimal is not None and (
        decimal := {"point": ".", "comma": ","}.get(decimal, decimal)
    ) not in (".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
    span = re.fullmatch(r"([1-9]\d*)?:([1-9]\d*)?", str(lines or ":"))
    if span is None:
        raise InputError(
            f"lines must be FIRST:LAST, counted from 1, such as 20:4007 or 20:, not {lines!r}"
        )
    first, last = (int(number) if number else None for number in span.groups())
    return Dialect(delimiter, decimal, first, last)


def display_name(path: Location) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


@contextmanager
def opened(
    path: Location, dialect: Dialect, dataset: str | None, *, streaming: bool = False
) -> Iterator[Source]:
    """Open a file. Every InputError raised while it is open gains the file's name."""
    try:
        with ExitStack() as stack:
            try:
                source = _open(path, dialect, dataset, streaming, stack)
            except (InputError, MemoryError):
                raise
            except (
                Exception
            ) as error:  # Each format's library has its own errors for a broken file.
                cause = getattr(error, "strerror", None) or error
                raise InputError(f"cannot be read: {cause}") from error
            if not source.usable:
                raise InputError("holds no numbers")
            yield source
    except (InputError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{display_name(path)}: {error}") from error.__cause__


def _open(
    location: Location, dialect: Dialect, dataset: str | None, streaming: bool, stack: ExitStack
) -> Source:
    path = Path(location)
    file: Any = (
        sys.stdin.buffer if location == STANDARD_INPUT else stack.enter_context(path.open("rb"))
    )
    if location != STANDARD_INPUT and path.is_file():
        signature = file.peek(8)
        if source := _open_binary(path, signature, dialect, dataset, stack):
            return source
        if path.stat().st_size > MAX_TEXT_BYTES and not streaming:
            raise InputError(
                f"is larger than {MAX_TEXT_BYTES >> 30} GiB, the most text that is read into memory"
            )
        if signature.startswith(b"\x1f\x8b"):
            file = stack.enter_context(gzip.GzipFile(fileobj=file))
    return TextSource(file, dialect)


def _open_binary(
    path: Path, signature: bytes, dialect: Dialect, dataset: str | None, stack: ExitStack
) -> Source | None:
    if signature.startswith(b"\x93NUMPY"):
        return binary.open_npy(path)
    if signature.startswith(b"\x89HDF"):
        return binary.open_hdf5(path, dataset, stack)
    if signature.startswith(b"PAR1\x15"):
        return binary.ParquetSource(path, stack)
    if signature.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return images.open_tiff(path, dataset)
    if signature.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return images.open_picture(path, dataset)
    if not signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return None
    if path.suffix.lower() not in SPREADSHEETS:
        return binary.open_npz(path, dataset)
    sheet, text = binary.sheet_as_text(path, dataset)
    cells = Dialect("\t", dialect.decimal, dialect.first_line, dialect.last_line)
    return TextSource(io.BytesIO(text.encode()), cells, form=f"sheet {sheet!r}")
