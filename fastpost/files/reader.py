"""Open a file of any supported format, which its first bytes tell."""

import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from os.path import expanduser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..checks import Floats, InputError
from ..store.disk import PathLike
from . import arrays, images, instruments, text
from .source import STANDARD_INPUT, Codes, Request, Source, library_errors
from .table import Column, Table, find_column, listing

MAX_BYTES, SIGNATURE_BYTES = 2**31, 1024

Opener = Callable[[Request], Source]
COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]": "bz2", rb"\xfd7zXZ": "lzma"}
READ_IN_PARTS: dict[bytes, Opener] = {
    rb"\x93NUMPY": arrays.open_npy,
    rb"\x89HDF": instruments.open_hdf5,
    rb"CDF[\x01\x02\x05]": instruments.open_netcdf,
    rb"PAR1\x15": arrays.ParquetSource,
    rb"II[*+]\0|MM\0[*+]": images.open_tiff,
}
SIGNATURES: dict[bytes, Opener] = READ_IN_PARTS | {
    rb"(?s)\xd0\xcf\x11\xe0|PK...{26}(xl/|\[Content|_rels|docProps|mimetype)": text.open_sheet,
    rb"PK\x03\x04": arrays.open_npz,
    rb"MATLAB \d\.\d MAT-file": arrays.open_matlab,
    rb"(?s)\x89PNG(?!.*acTL)|\xff\xd8\xff": images.open_picture,  # but no animation
    rb"SIMPLE  =": instruments.open_fits,
    rb"(?s)(RIF[FX]|RF64)....WAVE": instruments.open_wav,
    rb"(?is)\s*##TITLE *=.*##\w|.*##JCAMP.?DX *=": instruments.open_jcamp,
    rb"LabVIEW Measurement": instruments.open_labview,
    rb"(?is).*#FORMAT\W+EMSA": partial(instruments.open_with_rosetta, "msa"),
    rb"(?s)<.*<LSX_Data": partial(instruments.open_with_rosetta, "xml"),
}


def read(
    path: PathLike,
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
    with opened(Request(Path(path), delimiter, decimal, lines, curves, dataset, missing)) as source:
        if columns is None:
            return source.load(source.usable)
        if not (keys := np.ravel(columns).tolist()):
            raise InputError("columns must name at least one column")
        table = source.load([find_column(source.columns, key) for key in keys])
        return replace(table, has_chosen=True)


def stream(path: PathLike, column: str | int | None = None, **options: Any) -> Iterator[Floats]:
    """Yield one column of a file of any size in chunks, for `density`. It has `read`'s keywords."""
    with opened(Request(Path(path), **options), streaming=True) as source:
        columns = sample_columns(source, column)
        yield from (np.concatenate(chunk[: len(columns)]) for chunk in source.chunks(columns))


def sample_columns(source: Source, key: Any, but: Column | None = None) -> list[Column]:
    """The columns that make up a sample: the chosen one, the only one, or all of an image."""
    free = [c for c in source.columns if c.kind == "numbers" and c != but and not c.is_axis]
    chosen = free if key is None else [find_column(source.columns, key)]
    if (len(chosen) != 1 and not source.is_image) or chosen[0].kind != "numbers":
        raise InputError(f"choose a column of numbers with --column from {listing(source.columns)}")
    return chosen


@contextmanager
def opened(request: Request, streaming: bool = False) -> Iterator[Source]:
    """Open a file. Every InputError raised while it is open gains the file's name."""
    try:
        with request.closing:
            with library_errors():
                source = _open(request, streaming)
            if not source.usable:
                raise InputError("holds no numbers")
            yield source
    except InputError as error:
        raise InputError(f"{request.name}: {error}") from error.__cause__


def _open(request: Request, streaming: bool) -> Source:
    request.path = path = Path(expanduser(request.path))
    is_piped = str(path) == STANDARD_INPUT
    raw: Any = sys.stdin.buffer if is_piped else request.keep(path.open("rb"))
    file: Any = io.BufferedReader(raw)  # Its peek waits for a slow pipe's first bytes.
    request.closing.callback(file.detach)
    size = path.stat().st_size if path.is_file() and not is_piped else None
    for signature, module in COMPRESSIONS.items():
        if re.match(signature, file.peek(SIGNATURE_BYTES)):
            file, size = request.keep(import_module(module).open(file)), None
    start = file.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES]
    plain = re.sub(rb"\A(\xff\xfe|\xfe\xff|\xef\xbb\xbf)|\0", b"", start)  # also from UTF-16
    keys = (key for key in SIGNATURES if re.match(key, start) or re.match(key, plain))
    opener = SIGNATURES.get(next(keys, b""))
    if vendor := instruments.VENDORS.fullmatch(path.suffix):
        opener = partial(instruments.open_with_rosetta, vendor[1].lower())
    if (size or 0) > MAX_BYTES and not (opener in READ_IN_PARTS.values() if opener else streaming):
        raise InputError(f"is larger than {MAX_BYTES >> 30} GiB, the most that is read at once")
    if opener is None:
        return text.open_text(request, file)
    if request.lines and opener is not text.open_sheet:
        raise InputError("is no text table, so --lines does not apply")
    if size is None:  # Libraries need a file in which they can seek.
        request.path = Path(request.keep(TemporaryDirectory()), path.stem)
        if request.path.write_bytes(file.read(MAX_BYTES)) == MAX_BYTES:
            raise InputError(f"is larger than {MAX_BYTES >> 30} GiB: save it as a plain file")
    return opener(request)
