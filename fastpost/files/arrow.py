"""Bulk parsing and formatting by pyarrow.

Arrays cross over as bare buffers, because pyarrow's own conversions import pandas wherever it is
installed, and that takes longer than most fits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..checks import Array
from .cells import MISSING_WORDS
from .table import Chunk, Column


def to_numpy(array: Any) -> Array:
    """An Arrow array of numbers or times as float64 or datetime64, with NaN or NaT for nulls."""
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        kind, dtype = pa.timestamp("us"), "datetime64[us]"
    else:
        kind, dtype = pa.float64(), "float64"
    if array.type != kind:
        array = array.cast(kind, safe=False)
    valid, data = array.buffers()
    values = np.frombuffer(data, dtype, count=array.offset + len(array))
    if array.null_count:
        present = np.unpackbits(
            np.frombuffer(valid, np.uint8), count=len(values), bitorder="little"
        )
        values = np.where(
            present, values, np.array("NaT" if values.dtype.kind == "M" else "NaN", dtype)
        )
    return values[array.offset :]


def parse_rows(
    data: bytes, delimiter: str, decimal: str, width: int, columns: Sequence[Column]
) -> Chunk | None:
    """The given columns of a flawless table, or None if any row needs a closer look."""
    types = {
        str(c.index): pa.timestamp("us") if c.kind == "dates" else pa.float64() for c in columns
    }
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(_single_spaces(data) if delimiter == " " else data),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))),
                use_threads=False,
                block_size=len(data) + 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=b'"' in data and '"'),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=decimal,
                null_values=MISSING_WORDS,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return (
        [to_numpy(column.chunk(0)) for column in table.combine_chunks().columns]
        if len(table)
        else None
    )


def format_rows(arrays: Sequence[Array], delimiter: str) -> bytes:
    """Rows of text, each number in the fewest digits that read back as the same float64."""
    table = pa.Table.from_arrays(
        list(map(_from_numpy, arrays)), names=list(map(str, range(len(arrays))))
    )
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        table, sink, pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
    )
    return bytes(sink.getvalue())


def _from_numpy(array: Array) -> Any:
    kind = pa.from_numpy_dtype(array.dtype)
    raw = array.astype(np.int32) if kind == pa.date32() else np.ascontiguousarray(array)
    return pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(raw.view(np.uint8))])


def _single_spaces(data: bytes) -> Array:
    """Aligned columns with one space between them and none at either end of a line."""
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" ") + b"\n", np.uint8)
    blank = codes <= ord(" ")
    kept: Array = codes[1:][(codes[1:] != ord(" ")) | ~blank[:-1]]
    line_end = (kept[1:] == ord("\n")) | (kept[1:] == ord("\r"))
    kept[np.flatnonzero((kept[:-1] == ord(" ")) & line_end)] = ord("\n")
    return kept
