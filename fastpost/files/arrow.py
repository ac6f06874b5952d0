"""Bulk parsing and formatting by pyarrow.

Arrays cross over as tensors and buffers, because pyarrow's usual conversions import pandas wherever
it is installed, and that takes longer than most fits.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..checks import Array
from .cells import COMMENT_MARKS, MISSING_WORDS, split
from .columns import Column
from .layout import Layout

SUMMARY_BYTES = 2**11  # at the end of a stretch are searched for a row such as "Total"

_BARE_DELIMITERS = re.compile(rb'^[\t;|,"]+\r?$', re.MULTILINE)

Stretch = tuple[list[Array], Array]
"""Columns, and the offsets of the empty lines among their rows."""


def to_numpy(array: Any) -> Array:
    """Arrow's numbers as float64 and its times as NumPy's, with NaN or NaT for nulls."""
    if pa.types.is_timestamp(array.type) and not array.null_count:
        return np.from_dlpack(array.view(pa.int64())).view(f"datetime64[{array.type.unit}]")
    if pa.types.is_temporal(array.type):
        return np.asarray(array)
    numbers = array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)
    if not numbers.null_count:
        return np.from_dlpack(numbers)
    return np.ravel(pa.RecordBatch.from_arrays([numbers], [""]).to_tensor(null_to_nan=True))


def parse_flawless(
    layout: Layout, columns: Sequence[Column], complete: Column | None, data: bytes
) -> Stretch | None:
    """What reading line by line would give, or None if any line might need that."""
    shape, marks = layout.shape, map(str.encode, COMMENT_MARKS)
    last_lines = data[-SUMMARY_BYTES:].decode("latin-1").splitlines() if layout.labels else []
    if (
        any(column.index + 1 in layout.times for column in columns)
        or any(mark[:1] in data and b"\n" + mark in b"\n" + data for mark in marks)
        or any(layout.is_summary(split(line, shape.delimiter)) for line in last_lines)
    ):
        return None
    # The first column of values tells rows from footers, so it is always parsed.
    wanted = [column for column in layout.columns if column.index == shape.valued[0]] + [*columns]
    types = {str(column.index): _type(column, layout.rows[0][column.index]) for column in wanted}
    checked = dict.fromkeys(map(str, layout.unused), pa.null()) | types
    names = list(map(str, range(shape.width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(_single_spaces(data) if shape.delimiter == " " else data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=shape.delimiter, quote_char=b'"' in data and '"'),
            pyarrow.csv.ConvertOptions(
                column_types=checked,
                include_columns=list(checked),
                decimal_point=layout.notation.decimal,
                null_values=MISSING_WORDS,
            ),
        )
        (batch,) = table.combine_chunks().to_batches()
    except ValueError:
        return None
    arrays = {int(name): to_numpy(batch[name]) for name in types}
    ends = np.frombuffer(data, np.uint8)[:-1] == ord("\n")
    lines, empty = int(np.count_nonzero(ends)) + 1, np.empty(0, int)
    if lines != len(batch):
        lengths = np.diff(np.flatnonzero(ends), prepend=-1, append=len(data) - 1)
        empty = np.flatnonzero(lengths <= 1 + (b"\r" in data))
    if (
        lines != len(batch) + len(empty)  # An open quote swallows lines.
        or any(np.isinf(arrays[c.index]).any() for c in wanted if not c.may_be_infinite)
        or (complete and np.isnan(arrays[complete.index]).any())
        or (
            shape.width > 1
            and np.isnan(arrays[wanted[0].index]).any()
            and _BARE_DELIMITERS.search(data)
        )
    ):
        return None
    return [arrays[column.index] for column in columns], empty


def _type(column: Column, example: str) -> Any:
    if column.kind != "dates":
        return pa.float64()
    return pa.timestamp("us", "UTC" if re.search(r":.*[Z+-]", example) else None)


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
