"""Text tables. Flawless stretches go to pyarrow; the rest is read line by line, to name faults."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ..checks import Array, InputError
from ..parallel import thread_count
from . import cells as syntax
from .arrays import ArraySource, Variable, from_arrow
from .layout import Layout
from .source import Request, Source
from .table import AXIS_ROWS, IMAGE_WIDTH, Column, Table, is_monotonic

HEAD_LINES = 1000  # decide the layout
HEAD_BYTES, BLOCK_BYTES, BLOCKS_AT_ONCE = 2**17, 2**21, 8  # A block fits a core's cache.
SHORT_BYTES = 2**14  # are read line by line; a longer stretch with a flaw is halved
MAX_LINE_CHARACTERS, MAX_BLOCK_BYTES = 2**22, 2**28
BINARY_SHARE = 0.1  # of lines with a zero byte; instruments pad a title or two with them
SUMMARY_LINES = 10  # More rows with labels like "Mean" are data, and no summary of them.
_COMMENT_WORD = re.compile(syntax.COMMENT.pattern + r"[\W\d]*([^\W\d]+)")

Stretch = tuple[list[Array], Array, int]
"""Columns, the lines of their rows counted from the stretch's start, and its number of lines."""


class TextSource(Source):
    def __init__(self, request: Request, file: IO[bytes], form: str) -> None:
        blocks, skipped, lines = _blocks(file), (request.first_line or 1) - 1, list[str]()
        while len(lines) <= skipped and (block := next(blocks, None)):
            lines += _lines(block)
        if not any(map(str.strip, head := lines[: skipped + HEAD_LINES])):
            raise InputError("is empty")
        is_binary = np.mean(["\0" in line for line in head]) > BINARY_SHARE
        if is_binary or head[0].startswith("<?xml") or max(map(len, head)) > MAX_LINE_CHARACTERS:
            raise InputError("is neither a text table nor of a known format: export it as text")
        self.layout = layout = Layout(head, request)
        marks = [syntax.DELIMITERS[layout.shape.delimiter]] * (layout.shape.width > 1)
        marks += ["decimal commas"] * (layout.notation.decimal == ",")
        super().__init__(request, form or " and ".join(marks) or "text", layout.above)
        self.columns, self.is_one_line = layout.columns, len([*filter(str.strip, head)]) == 1
        self._lines_read = self._start = len(layout.above)
        self._blocks = chain(["\n".join([*lines[self._start :], ""]).encode()], blocks)
        self._rows_read, self._last = 0, request.last_line or 2**63
        self._comments: set[str] = set()
        self._footer: tuple[int, str] | None = None

    def describe(self) -> str:
        above, end = self._start, self._footer[0] - 1 if self._footer else self._lines_read
        skipped = end - above - self._rows_read
        parts = [super().describe()] + [f"data from line {above + 1:,}"] * (above > 0)
        parts += [f"skipped {skipped:,} empty or comment line{'s' * (skipped > 1)}"] * (skipped > 0)
        parts += [f"footer from line {end + 1:,}, {self._footer[1][:60]!r}"] if self._footer else []
        return "; ".join(parts)

    def load(self, columns: Sequence[Column], **roles: Column | None) -> Table:
        """Refuse several tables: skipped lines between runs that each have their own axis."""
        table = super().load(columns, **roles)
        has_gaps = self._lines_read - self._start > self._rows_read
        if self.request.lines or not has_gaps or is_monotonic(table[0]):
            return table
        starts = np.flatnonzero(np.diff(lines := np.r_[*table.lines]) > 1) + 1
        parts = np.split(table[0], starts) if 0 < len(starts) < len(lines) // AXIS_ROWS else []
        # A lone column has no axis, so there they must be comments like its title, or even steps.
        titles = {word for line in self.layout.above for word in _COMMENT_WORD.findall(line)}
        is_even = titles and self._comments and len(set(map(len, parts))) == 1
        is_titled = len(self.columns) == 1 and (is_even or titles & self._comments)
        if parts and (is_titled or all(map(is_monotonic, parts))):
            options = f"{table.spans(starts)}, or join them with --lines {lines[0]}:"
            raise InputError(f"holds {len(parts):,} tables: choose one with {options}")
        return table

    def stored(self, columns: Sequence[Column]) -> Iterator[list[Any]]:
        with ThreadPoolExecutor(min(thread_count(None), BLOCKS_AT_ONCE)) as pool:
            started = ((b, pool.submit(self._parse_flawless, columns, b)) for b in self._blocks)
            ahead = deque(islice(started, BLOCKS_AT_ONCE))
            while ahead and self._lines_read < self._last:
                ahead.extend(islice(started, 1))
                block, attempt = ahead.popleft()
                yield self._parse(columns, block, attempt.result())

    def _parse(self, columns: Sequence[Column], data: bytes, found: Stretch | None) -> list[Any]:
        """The columns, and then their rows' lines. An attempt in bulk may have `found` them."""
        first = self._lines_read + 1
        if not found or self._footer or self._lines_read + found[2] > self._last:
            middle = data.find(b"\n", len(data) // 2, -1) + 1
            if len(data) > SHORT_BYTES and middle and not self._footer and first <= self._last:
                halves = data[:middle], data[middle:]
                parts = [self._parse(columns, h, self._parse_flawless(columns, h)) for h in halves]
                return [np.r_[upper, lower] for upper, lower in zip(*parts, strict=True)]
            lines = _lines(data)[: self._last - self._lines_read] if data else []
            rows = {n: row for n, line in enumerate(lines, first) if (row := self._row(n, line))}
            arrays = [self._parse_column(column, rows) for column in columns]
            found = arrays, np.array([*rows], int) - first, len(lines)
        arrays, offsets, count = found
        self._lines_read, self._rows_read = first + count - 1, self._rows_read + len(offsets)
        return [*arrays, slice(first, first + count) if len(offsets) == count else first + offsets]

    def _parse_flawless(self, columns: Sequence[Column], data: bytes) -> Stretch | None:
        """What reading line by line would give, or None if any line might need that."""
        layout, (delimiter, width, valued) = self.layout, self.layout.shape
        marks = map(str.encode, syntax.COMMENT_MARKS if valued[0] else ())  # No number has one.
        last_lines = _lines(data[-SHORT_BYTES:])[-SUMMARY_LINES:] if layout.labels and data else []
        if (
            len(data) <= SHORT_BYTES
            or any(column.index + 1 in layout.times for column in columns)
            or any(mark[:1] in data and b"\n" + mark in b"\n" + data for mark in marks)
            or any(layout.is_summary(syntax.split(line, delimiter)) for line in last_lines)
        ):
            return None
        # The first column of values tells rows from footers, so it is always parsed.
        key = next(column for column in layout.columns if column.index >= valued[0])
        types = dict.fromkeys(map(str, layout.unused), pa.null())
        for column in key, *columns:
            zone = "UTC" if re.search(r":.*[Z+-]", layout.rows[0][column.index]) else None
            kind = pa.timestamp("us", zone) if column.kind == "dates" else pa.float64()
            types[str(column.index)] = kind
        names, decimal = list(map(str, range(width))), layout.notation.decimal
        reading = ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
        cutting = ParseOptions(delimiter=delimiter, quote_char=b'"' in data and '"')
        values = ConvertOptions(column_types=types, include_columns=[*types], decimal_point=decimal)
        values.null_values = syntax.MISSING_WORDS
        text = pa.py_buffer(_single_spaces(data) if delimiter == " " else data)
        try:
            (batch,) = read_csv(text, reading, cutting, values).combine_chunks().to_batches()
        except ValueError:
            return None
        ends = np.frombuffer(data, np.uint8)[:-1] == ord("\n")
        numbers = np.arange(count := int(np.count_nonzero(ends)) + 1)
        if count != len(batch):  # Empty lines are no rows, and an open quote swallows others.
            lengths = np.diff(np.flatnonzero(ends), prepend=-1, append=len(data) - 1)
            numbers = numbers[lengths > 1 + (b"\r" in data)]
        is_bare = batch[str(key.index)].null_count and re.search(rb'(?m)^[\t;|,"]+\r?$', data)
        if len(numbers) != len(batch) or (width > 1 and is_bare):
            return None
        return [from_arrow(batch[str(column.index)]) for column in columns], numbers, count

    def _row(self, number: int, line: str) -> list[str] | None:
        """The cells of a row of data, or None for an empty line, a comment or the footer."""
        layout, shape = self.layout, self.layout.shape
        cells = syntax.split(line, shape.delimiter)
        is_empty = not any(cells) or not line.strip(",; ")
        if is_empty and (line, shape.width) != ('""', 1):  # pandas' lone missing value
            self._comments.update(_COMMENT_WORD.findall(line))
            return None
        is_spoilt = not self._footer and any(map(syntax.is_damaged, shape.values(cells)[:1]))
        may_close = not self._footer or number - self._footer[0] < SUMMARY_LINES
        is_summary = may_close and not self.request.last_line and layout.is_summary(cells)
        if is_summary or not (shape.claims(cells) or is_spoilt):
            self._footer = self._footer or (number, line)
            return None
        if self._footer:
            fault = f"is no row of numbers, but line {number:,} is one"
        elif len(cells) < layout.shortest or any(cells[shape.width :]):
            fault = f"has {len(cells)} cell(s), but the rows have {shape.width}"
        elif late := [i + 1 for i in layout.unused if any(map(syntax.is_number, cells[i : i + 1]))]:
            fault = f"has a number in column {min(late)}, which has no name and is empty above"
        else:
            return cells
        number, line = self._footer or (number, line)
        advice = "mend it, or choose the data with --lines FIRST:LAST"
        raise InputError(f"line {number:,}, {line[:60]!r}, {fault}: {advice}")

    def _parse_column(self, column: Column, rows: dict[int, list[str]]) -> Array:
        parse: Callable[[str], object] = self.layout.notation.parse
        if column.kind == "dates":
            parse = partial(syntax.parse_date, self.layout.day_orders[column.index])
        values, stop = [], column.index + 1 + (column.index + 1 in self.layout.times)
        for number, cells in rows.items():
            try:
                values.append(parse(cell := " ".join(cells[column.index : stop]).strip()))
            except ValueError as why:
                raise InputError(f"line {number:,}, column {column}: {cell[:60]!r} {why}") from None
        return np.array(values, "datetime64[us]" if column.kind == "dates" else np.float64)


def open_text(request: Request, file: IO[bytes], form: str = "") -> Source:
    """A table, turned if its curves lie in rows: as one long row, or as spectra under an axis."""
    source = TextSource(request, file, form)
    layout, stop = source.layout, source.columns[-1].index + 1
    every = [Column(index, "numbers") for index in range(stop)]
    if source.is_one_line and layout.shape.width > 2:
        row = source.load(every[layout.shape.valued[0] :]).values.ravel()
        return ArraySource(request, f"{source.form}; one row", Variable(row))
    axis = layout.axis(syntax.split(layout.heading(), layout.shape.delimiter))
    has_labels = layout.starts_with_axis(layout.rows) or source.columns[0].kind == "dates"
    axis = axis[1:] if has_labels and len(axis) == stop else axis  # The corner is no position.
    if not 0 < len(axis) <= stop:
        if request.curves == "rows":
            raise InputError(f"has no axis of {IMAGE_WIDTH} or more positions above its rows")
        return source
    has_two_axes = has_labels and len(axis) == stop - 1
    is_numbering = np.array_equal(axis, np.arange(len(axis)))  # pandas' names for unnamed columns
    if (request.curves or ("columns" if has_two_axes or is_numbering else "rows")) == "columns":
        source.columns[0] = replace(source.columns[0], is_axis=has_two_axes)
        source.form += "; curves in columns, unless --curves rows"
        return source
    table = source.load(every[-len(axis) :])
    rows, x = zip(np.r_[*table.lines], table.values, strict=True), Variable(axis)
    form = f"{source.describe()}; curves in rows, unless --curves columns"
    return ArraySource(request, form, *(Variable(y, f"line {n}", axis=x) for n, y in rows))


def open_sheet(request: Request) -> Source:
    """A spreadsheet is read as the text of its cells. An error, such as #DIV/0!, has a value."""
    from python_calamine import CalamineWorkbook

    book, sheets = request.keep(CalamineWorkbook.from_path(request.path)), {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(False, preserve_errors=True) if sheet.height else []
        words = [[" ".join(str(getattr(c, "value", c)).split()) for c in row] for row in rows]
        if any(map(bool if request.dataset else syntax.is_number, chain(*words))):
            sheets[name] = [row if any(row) else [] for row in words]
    name, request.delimiter = [*sheets][request.pick([*sheets], "--sheet")], "\t"
    csv.writer(text := io.StringIO(), delimiter="\t").writerows(sheets[name])
    return open_text(request, io.BytesIO(text.getvalue().encode()), f"sheet {name!r}")


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Pieces that end with a line. Zero bytes, as in UTF-16, leave no safe place to cut."""
    size = HEAD_BYTES
    while data := file.read(size):
        rest, size = (file.read if b"\0" in data else file.readline)(MAX_BLOCK_BYTES), BLOCK_BYTES
        if len(rest) == MAX_BLOCK_BYTES:
            raise InputError(f"has over {len(rest) >> 20} MiB not in lines of UTF-8 or Latin-1")
        yield data + rest


def _lines(block: bytes) -> list[str]:
    return syntax.decode(block).removesuffix("\n").split("\n")


def _single_spaces(data: bytes) -> Array:
    """Aligned columns with one space between them and none at either end of a line."""
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" ") + b"\n", np.uint8)
    kept: Array = codes[1:][(codes[1:] != ord(" ")) | (codes[:-1] > ord(" "))]
    kept[np.flatnonzero((kept[:-1] == ord(" ")) & (kept[1:] < ord(" ")))] = ord("\n")
    return kept
