"""Open a file of any supported format, which its first bytes tell."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..checks import Floats, InputError
from . import arrays, frames, images, instruments, stacks
from .cells import Dialect
from .columns import Column, find_column, listing
from .missing import MissingCodes
from .rows import open_text
from .table import Request, Source, Table, library_errors

MAX_BYTES = 2**31
SIGNATURE_BYTES = 1024
STANDARD_INPUT = "-"

COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
SIGNATURES: dict[bytes, Callable[[Request], Source]] = {
    rb"\x93NUMPY": arrays.open_npy,
    rb"\xd0\xcf\x11\xe0": frames.open_spreadsheet,
    rb"(?s)PK\x03\x04.{26}(xl/|\[Content|_rels|docProps|mimetype)": frames.open_spreadsheet,
    rb"PK\x03\x04": arrays.open_npz,
    rb"MATLAB \d\.\d MAT-file": arrays.open_matlab,
    rb"\x89HDF": instruments.open_hdf5,
    rb"PAR1\x15": frames.ParquetSource,
    rb"II[*+]\0|MM\0[*+]": images.open_tiff,
    rb"\x89PNG|\xff\xd8\xff": images.open_picture,
    rb"CDF[\x01\x02\x05]": instruments.open_netcdf,
    rb"SIMPLE  =": instruments.open_fits,
    rb"(?s)(RIF[FX]|RF64)....WAVE": instruments.open_wav,
    rb"(?is)\s*##TITLE *=.*##\w|.*##JCAMP.?DX *=": instruments.open_jcamp,
    rb"LabVIEW Measurement": instruments.open_labview,
    rb"(?is).*#FORMAT\W+EMSA": partial(instruments.open_with_rosetta, "msa"),
    rb"(?s)<.*<LSX_Data": partial(instruments.open_with_rosetta, "jobinyvon"),
}
READ_IN_PARTS = {
    arrays.open_npy,
    frames.ParquetSource,
    images.open_tiff,
    instruments.open_hdf5,
    instruments.open_netcdf,
}
STACKS: dict[Callable[[Request], Source], Callable[[Request], Source | None]] = {
    arrays.open_npy: stacks.of_npy,
    arrays.open_npz: stacks.of_npz,
    instruments.open_hdf5: stacks.of_hdf5,
    images.open_tiff: stacks.of_tiff,
    images.open_picture: stacks.of_picture,
}

Location = str | os.PathLike[str]
Codes = str | float | Sequence[str | float]


def read(
    path: Location,
    columns: Sequence[str | int] | None = None,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    lines: str | None = None,
    curves: str | None = None,
    dataset: str | None = None,
    missing: Codes = (),
) -> Table:
    """Read a text table, an array, a spreadsheet, an image or an instrument's file, as written.

    Parameters
    ----------
    path
        The file, or "-" for standard input.
    columns
        Names, or numbers counted from 1. By default, every column of numbers or dates.
    delimiter, decimal
        The mark between cells and the decimal mark, for a text table that is ambiguous.
    lines
        "FIRST:LAST", the lines of a text table that hold its data. Either may be left out.
    curves
        "rows" or "columns", where the curves lie in a text table whose first row is an axis.
    dataset
        The array, spectrum, sheet, page or colour, for a file that has several.
    missing
        The numbers that stand for a missing value, or "none".
    """
    with opened(path, delimiter, decimal, lines, curves, dataset, missing) as source:
        if columns is None:
            return source.load(source.usable)
        if not (keys := np.ravel(columns).tolist()):
            raise InputError("columns must name at least one column")
        table = source.load([find_column(source.columns, key) for key in keys])
        return replace(table, is_chosen=True)


def stream(path: Location, column: str | int | None = None, **options: Any) -> Iterator[Floats]:
    """Yield one column of a file of any size in chunks, for `density`. It has `read`'s keywords."""
    with opened(path, streaming=True, **options) as source:
        yield from map(np.concatenate, source.chunks(sample_columns(source, column)))


def sample_columns(
    source: Source, key: str | int | None, taken: Column | None = None
) -> list[Column]:
    """The columns that make up a sample: the chosen one, the only one, or all of an image."""
    free = [c for c in source.columns if c.kind == "numbers" and c != taken and not c.is_axis]
    chosen = free if key is None else [find_column(source.columns, key)]
    if (len(chosen) != 1 and not source.is_image) or chosen[0].kind != "numbers":
        raise InputError(f"choose a column of numbers with --column from {listing(source.columns)}")
    return chosen


def display_name(path: Location) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


@contextmanager
def opened(
    path: Location,
    delimiter: str | None = None,
    decimal: str | None = None,
    lines: str | None = None,
    curves: str | None = None,
    dataset: str | None = None,
    missing: Codes = (),
    streaming: bool = False,
    whole: bool = False,
) -> Iterator[Source]:
    """Open a file. Every InputError raised while it is open gains the file's name.

    If it is wanted `whole`, a file of pages, colours or a volume gives a `Stack`.
    """
    dialect = Dialect.of(delimiter, decimal, lines, curves)
    try:
        with ExitStack() as stack:
            with library_errors():
                source = _open(Request(Path(path), dialect, dataset, stack), streaming, whole)
            if not source.usable:
                raise InputError("holds no numbers")
            source.missing = MissingCodes(np.ravel(missing).tolist(), source.header)
            yield source
    except InputError as error:
        raise InputError(f"{display_name(path)}: {error}") from error.__cause__


def _open(request: Request, streaming: bool, whole: bool) -> Source:
    path, stack = request.path, request.stack
    is_piped = str(path) == STANDARD_INPUT
    raw: Any = sys.stdin.buffer if is_piped else stack.enter_context(path.open("rb"))
    file: Any = io.BufferedReader(raw)  # Its peek waits for a slow pipe's first bytes.
    stack.callback(file.detach)
    size = path.stat().st_size if path.is_file() and not is_piped else None
    start = file.peek(SIGNATURE_BYTES)
    for signature, decompress in COMPRESSIONS.items():
        if re.match(signature, start):
            file, size = stack.enter_context(decompress(file)), None
    opener = _opener(file.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES], path.suffix.lower())
    if (size or 0) > MAX_BYTES and not (opener in READ_IN_PARTS if opener else streaming):
        raise InputError(f"is larger than {MAX_BYTES >> 30} GiB, the most that is read at once")
    if opener is None:
        return open_text(file, request.dialect)
    if request.dialect.has_lines and opener is not frames.open_spreadsheet:
        raise InputError("is no text table, so --lines does not apply")
    if size is None:  # Libraries need a file in which they can seek.
        path = Path(stack.enter_context(TemporaryDirectory()), path.stem)
        if path.write_bytes(file.read(MAX_BYTES)) == MAX_BYTES:
            raise InputError(f"is larger than {MAX_BYTES >> 30} GiB: save it as a plain file")
    request = replace(request, path=path)
    return (whole and opener in STACKS and STACKS[opener](request)) or opener(request)


def _opener(start: bytes, suffix: str) -> Callable[[Request], Source] | None:
    if suffix in instruments.PLUGINS:
        return partial(instruments.open_with_rosetta, instruments.PLUGINS[suffix])
    text = re.sub(rb"\A(\xff\xfe|\xfe\xff|\xef\xbb\xbf)|\0", b"", start)  # ASCII, also from UTF-16
    matches = [key for key in SIGNATURES if re.match(key, start) or re.match(key, text)]
    return SIGNATURES[matches[0]] if matches else None
