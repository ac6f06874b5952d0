"""Text tables. Flawless stretches go to pyarrow; the rest is read line by line, to name faults."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import IO

import numpy as np

from ..checks import Array, InputError
from ..parallel import thread_count
from .arrow import Stretch, parse_flawless
from .cells import (
    Dialect,
    comment_words,
    decode,
    is_damaged,
    is_missing,
    is_number,
    parse_date,
    split,
)
from .columns import AXIS_ROWS, Column, Lines, is_monotonic
from .layout import find_layout
from .table import Chunk, Source, Table

HEAD_LINES = 1000  # decide the layout
HEAD_BYTES = 2**17
BLOCK_BYTES = 2**21  # fit a core's cache
SHORT_CHARACTERS = 2**14  # are read line by line; a longer stretch with a flaw is halved
MAX_BLOCK_BYTES = 2**28
MAX_LINE_CHARACTERS = 2**22
MAX_THREADS = 8  # Beyond these, reading the file sets the pace.
BINARY_SHARE = 0.1  # of lines with a zero byte; instruments pad a title or two with them
SUMMARY_LINES = 10  # More rows with labels like "Mean" are data, and no summary of them.
QUOTED_CHARACTERS = 60


class TextSource(Source):
    def __init__(self, head: str, blocks: Iterator[bytes], dialect: Dialect, form: str) -> None:
        lines = head[: _line_start(head, (dialect.first_line or 1) - 1 + HEAD_LINES)].split("\n")
        if head.startswith("<?xml") or np.mean(["\0" in line for line in lines]) > BINARY_SHARE:
            raise InputError("is neither a text table nor of a known format: export it as text")
        if max(map(len, lines)) > MAX_LINE_CHARACTERS:
            raise InputError(f"has a line of more than {MAX_LINE_CHARACTERS:,} characters")
        self.layout = layout = find_layout(lines, dialect)
        self.columns, self.header = layout.columns, lines[: layout.start]
        self.form = form or str(layout) or "text"
        self._head, self._blocks = head[_line_start(head, layout.start) :], blocks
        self._dialect = dialect
        self._lines_read = layout.start
        self._rows_read = 0
        self._skipped: deque[Array] = deque(maxlen=0)  # A stream keeps no lines' numbers.
        self._comments: set[str] = set()
        self._footer: tuple[int, str] | None = None

    def describe(self) -> str:
        above, end = self.layout.start, self._footer[0] - 1 if self._footer else self._lines_read
        skipped = end - above - self._rows_read
        parts = [
            super().describe(),
            f"data from line {above + 1:,}" if above else "",
            f"skipped {skipped:,} empty or comment line{'s' * (skipped > 1)}" if skipped else "",
            f"footer from line {end + 1:,}, {_quote(self._footer[1])}" if self._footer else "",
        ]
        return "; ".join(filter(None, parts))

    def lines(self) -> Lines:
        first, skipped = self.layout.start + 1, np.concatenate([np.empty(0, int), *self._skipped])
        return Lines(first, skipped - first - np.arange(len(skipped)))

    def load(self, columns: Sequence[Column], complete: Column | None = None) -> Table:
        self._skipped = deque()
        table = super().load(columns, complete)
        if table.lines and len(table.lines.gaps) and not self._dialect.has_lines:
            self._check_is_one_table(table[0], table.lines)
        return table

    def _check_is_one_table(self, first: Array, lines: Lines) -> None:
        """Skipped lines divide tables that each have their own axis.

        A lone column has none, so there they must be comments like its title, or evenly spaced.
        """
        starts = [] if is_monotonic(first) else sorted({*lines.gaps.tolist()} - {0, len(first)})
        if not 0 < len(starts) < len(first) // AXIS_ROWS:
            return
        parts = np.split(first, starts)
        titles = {word for line in self.header for word in comment_words(line)[:1]}
        is_even = titles and self._comments and len(set(map(len, parts))) == 1
        is_titled = len(self.columns) == 1 and (is_even or titles & self._comments)
        if is_titled or all(map(is_monotonic, parts)):
            spans = lines.spans(starts, len(first))
            raise InputError(
                f"holds {len(starts) + 1:,} tables: choose one with {spans}, "
                f"or join them with --lines {lines.first}:"
            )

    def stored(self, columns: Sequence[Column], complete: Column | None) -> Iterator[Chunk]:
        yield self._parse(self._head, columns, complete)
        attempt = partial(parse_flawless, self.layout, columns, complete)
        last = self._dialect.last_line
        threads = min(thread_count(None), MAX_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            started = ((block, pool.submit(attempt, block)) for block in self._blocks)
            ahead = deque(islice(started, 2 * threads))
            while ahead and (last is None or self._lines_read < last):
                block, future = ahead.popleft()
                ahead.extend(islice(started, 1))
                if (stretch := future.result()) and not self._footer and last is None:
                    yield self._count(stretch)
                else:
                    yield self._parse(decode(block), columns, complete)

    def _parse(self, text: str, columns: Sequence[Column], complete: Column | None) -> Chunk:
        if self._dialect.last_line is not None:
            text = text[: _line_start(text, self._dialect.last_line - self._lines_read)]
        middle = text.find("\n", len(text) // 2, -1) + 1
        if len(text) <= SHORT_CHARACTERS or not middle or self._footer:
            lines = text.removesuffix("\n").split("\n") if text else []
            numbered = enumerate(lines, self._lines_read + 1)
            rows = [(n, cells) for n, line in numbered if (cells := self._row(n, line))]
            self._lines_read += len(lines)
            self._rows_read += len(rows)
            return [self._parse_column(rows, each, each == complete) for each in columns]
        if stretch := parse_flawless(self.layout, columns, complete, text.encode()):
            return self._count(stretch)
        halves = [self._parse(half, columns, complete) for half in (text[:middle], text[middle:])]
        return list(map(np.concatenate, zip(*halves, strict=True)))

    def _count(self, stretch: Stretch) -> Chunk:
        arrays, empty_lines = stretch
        self._skipped.append(self._lines_read + 1 + empty_lines)
        self._lines_read += len(arrays[0]) + len(empty_lines)
        self._rows_read += len(arrays[0])
        return arrays

    def _row(self, number: int, line: str) -> list[str] | None:
        """The cells of a row of data, or None for an empty line, a comment or the footer."""
        layout, shape = self.layout, self.layout.shape
        cells = split(line, shape.delimiter)
        is_empty = not any(cells) or not line.strip(",; ")
        if is_empty and (line, shape.width) != ('""', 1):  # pandas' lone missing value
            self._skipped += [] if self._footer else [np.array([number])]
            self._comments.update(comment_words(line)[:1])
            return None
        is_spoilt = not self._footer and any(map(is_damaged, shape.values(cells)[:1]))
        may_close = not self._footer or number - self._footer[0] < SUMMARY_LINES
        is_summary = may_close and not self._dialect.last_line and layout.is_summary(cells)
        if is_summary or not (shape.claims(cells) or is_spoilt):
            self._footer = self._footer or (number, line)
            return None
        if self._footer:
            raise _bad_line(*self._footer, f"is no row of numbers, but line {number:,} is one")
        if len(cells) < layout.filled or any(cells[shape.width :]):
            fault = f"has {len(cells)} cell(s), but the rows have {shape.width}"
            raise _bad_line(number, line, fault)
        if late := [i + 1 for i in layout.unused if i < len(cells) and is_number(cells[i])]:
            fault = f"has a number in column {late[0]}, which has no name and is empty above"
            raise _bad_line(number, line, fault)
        return cells

    def _parse_column(
        self, rows: list[tuple[int, list[str]]], column: Column, complete: bool
    ) -> Array:
        parse: Callable[[str], object]
        parse = partial(self.layout.notation.parse, may_be_infinite=column.may_be_infinite)
        if column.kind == "dates":
            parse = partial(parse_date, self.layout.day_orders[column.index])
        values = np.empty(len(rows), "datetime64[us]" if column.kind == "dates" else np.float64)
        stop = column.index + 1 + (column.index + 1 in self.layout.times)
        for position, (number, cells) in enumerate(rows):
            cell = " ".join(cells[column.index : stop]).strip()
            try:
                if complete and is_missing(cell):
                    raise ValueError("leaves the point without a position")
                values[position] = parse(cell)
            except ValueError as fault:
                where = f"line {number:,}, column {column}"
                raise InputError(f"{where}: {_quote(cell)} {fault}") from None
        return values


def read_head(file: IO[bytes], dialect: Dialect) -> tuple[str, Iterator[bytes]]:
    """The text as far as the first rows of data, and the blocks that follow it."""
    head, blocks = "", _blocks(file)
    while head.count("\n") <= (dialect.first_line or 1) and (more := next(blocks, None)):
        head += decode(more)
    if not head.strip():
        raise InputError("is empty")
    return head, blocks


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Pieces that end with a line. Zero bytes, as in UTF-16, leave no safe place to cut."""
    size = HEAD_BYTES
    while data := file.read(size):
        rest = (file.read if b"\0" in data else file.readline)(MAX_BLOCK_BYTES)
        if len(rest) == MAX_BLOCK_BYTES:
            raise InputError(
                f"has over {MAX_BLOCK_BYTES >> 20} MiB not in lines of UTF-8 or Latin-1"
            )
        yield data + rest
        size = BLOCK_BYTES


def _line_start(text: str, lines: int) -> int:
    """The offset of what follows the first `lines` lines."""
    *_, rest = parts = text.split("\n", max(lines, 0))
    return len(text) - len(rest) if len(parts) > lines else len(text)


def _quote(text: str) -> str:
    return repr(text if len(text) <= QUOTED_CHARACTERS else text[:QUOTED_CHARACTERS] + "...")


def _bad_line(number: int, line: str, fault: str) -> InputError:
    advice = "mend it, or choose the data with --lines FIRST:LAST"
    return InputError(f"line {number:,}, {_quote(line)}, {fault}: {advice}")
