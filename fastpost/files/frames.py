"""Parquet files and spreadsheets."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pyarrow import types

from .arrays import VALUES_PER_CHUNK
from .arrow import to_numpy
from .cells import is_number
from .columns import Column, Kind, pick
from .rows import open_text
from .table import Chunk, Request, Source

UNNAMED_INDEX = "__index_level_"


class ParquetSource(Source):
    form = "Parquet"

    def __init__(self, request: Request) -> None:
        from pyarrow import parquet

        file = parquet.ParquetFile(request.path, buffer_size=VALUES_PER_CHUNK)
        self._file, self.rows = request.stack.enter_context(file), file.metadata.num_rows
        # pandas stores its index last, or of a range only the ends. Unnamed integers number rows.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        self._ranges = {r["name"]: r for r in index if isinstance(r, dict) and r["name"]}
        fields: list[tuple[str, Kind]] = [(name, "numbers") for name in self._ranges]
        fields += [
            (field.name, _kind(field.type))
            for field in sorted(file.schema_arrow, key=lambda field: field.name not in index)
            if not (field.name.startswith(UNNAMED_INDEX) and types.is_integer(field.type))
        ]
        self._names = [name for name, _ in fields]
        self.columns = [
            Column(number, kind, "" if name.startswith(UNNAMED_INDEX) else name)
            for number, (name, kind) in enumerate(fields)
        ]

    def stored(self, columns: Sequence[Column], complete: Column | None) -> Iterator[Chunk]:
        names, done = [self._names[column.index] for column in columns], 0
        # One row group at a time: a reader of the whole file holds on to every buffer it has read.
        for group in range(self._file.num_row_groups):
            for batch in self._file.iter_batches(VALUES_PER_CHUNK, [group], [*{*names}]):
                rows = np.arange(done, done := done + len(batch), dtype=float)
                ranges = {name: r["start"] + r["step"] * rows for name, r in self._ranges.items()}
                yield [ranges[name] if name in ranges else to_numpy(batch[name]) for name in names]


def open_spreadsheet(request: Request) -> Source:
    """A sheet is read as the text of its cells, between tabs."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(request.path) as book:
        parts = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    sheets = {
        part.name: [list(map(_text, row)) for row in part.to_python(False, preserve_errors=True)]
        for part in parts
        if part.height
    }
    numeric = [name for name in sheets if any(any(map(is_number, row)) for row in sheets[name])]
    names = numeric if request.dataset is None else list(sheets)
    name, text = names[pick(names, request.dataset, "--sheet")], io.StringIO()
    csv.writer(text, delimiter="\t").writerows(row if any(row) else [] for row in sheets[name])
    dialect = replace(request.dialect, delimiter="\t")
    return open_text(io.BytesIO(text.getvalue().encode()), dialect, f"sheet {name!r}")


def _text(cell: Any) -> str:
    """A cell on one line. An error, such as #DIV/0!, has its text as its value."""
    return " ".join(str(getattr(cell, "value", cell)).split())


def _kind(stored: Any) -> Kind:
    if types.is_timestamp(stored) or types.is_date(stored) or types.is_duration(stored):
        return "dates"
    is_number = types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored)
    return "numbers" if is_number else "text"
