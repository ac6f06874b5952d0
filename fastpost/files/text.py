"""Text tables. Flawless stretches go to pyarrow; the rest is read line by line, to name faults."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import IO, NamedTuple, TypeVar

import numpy as np
from bs4.dammit import UnicodeDammit

from ..checks import Array, InputError
from ..parallel import thread_count
from .cells import COMMENT_MARKS, Dialect, is_damaged, is_missing, parse_date, split
from .layout import Layout, find_layout
from .table import Chunk, Column, Source

ENCODINGS = ["utf-8", "cp1252", "latin-1"]
HEAD_LINES = 1000  # decide the layout
HEAD_BYTES = 2**17
BLOCK_BYTES = 2**21  # fit a core's cache
SHORT_CHARACTERS = 2**14  # are read line by line; a longer stretch with a flaw is halved
MAX_BLOCK_BYTES = 2**28
MAX_LINE_CHARACTERS = 2**22
MAX_THREADS = 8  # Beyond these, reading the file sets the pace.
BINARY_SHARE = 0.1  # of lines with a zero byte; instruments pad a title or two with them
QUOTED_CHARACTERS = 60

_BARE_DELIMITERS = re.compile(rb'^[\t;|,"]+\r?$', re.MULTILINE)

Result = TypeVar("Result")


class Stretch(NamedTuple):
    arrays: Chunk
    lines: int


class TextSource(Source):
    def __init__(self, file: IO[bytes], dialect: Dialect, form: str | None = None) -> None:
        self._form = form
        self._blocks = _blocks(file)
        above = (dialect.first_line or 1) - 1
        head = ""
        while head.count("\n") <= above + 1 and (more := next(self._blocks, None)):
            head += _decode(more)
        if not head.strip():
            raise InputError("is empty")
        lines = head[: _line_start(head, above + HEAD_LINES)].split("\n")
        if sum("\0" in line for line in lines) > BINARY_SHARE * len(lines):
            raise InputError(
                "is neither a text table nor .npy, .npz, HDF5, Parquet, Excel, PNG or TIFF"
            )
        if max(map(len, lines)) > MAX_LINE_CHARACTERS:
            raise InputError(f"has a line of more than {MAX_LINE_CHARACTERS:,} characters")
        self._layout = find_layout(lines, dialect)
        if "\n" not in head.strip() and self._layout.shape.width > 2:  # A signal laid on its side.
            lines = [cell or "NaN" for cell in split(head.strip(), self._layout.shape.delimiter)]
            head = "\n".join(lines).removesuffix("\nNaN")
            self._layout = find_layout(lines, Dialect("\t", dialect.decimal))
        self.columns = self._layout.columns
        self._head = head[_line_start(head, self._layout.start) :]
        self._last_line = dialect.last_line
        self._lines_read = self._layout.start
        self._rows_read = 0
        self._footer: tuple[int, str] | None = None

    def describe(self) -> str:
        above = self._layout.start
        end = self._footer[0] - 1 if self._footer else self._lines_read
        skipped = end - above - self._rows_read
        parts = [
            self._form or str(self._layout) or "text",
            f"data from line {above + 1:,}" if above else "",
            f"skipped {skipped:,} empty or comment line{'s' * (skipped > 1)}" if skipped else "",
            f"footer from line {end + 1:,}" if self._footer else "",
        ]
        return "; ".join(filter(None, parts))

    def chunks(self, columns: Sequence[Column], complete: Column | None = None) -> Iterator[Chunk]:
        yield from self._parse(self._head, columns, complete)
        attempt = partial(_parse_flawless, self._layout, columns, complete)
        for block, stretch in _in_threads(attempt, self._blocks):
            if self._last_line is not None and self._lines_read >= self._last_line:
                return
            if stretch and not self._footer and self._last_line is None:
                yield self._count(stretch)
            else:
                yield from self._parse(_decode(block), columns, complete)

    def _parse(
        self, text: str, columns: Sequence[Column], complete: Column | None
    ) -> Iterator[Chunk]:
        if self._last_line is not None:
            text = text[: _line_start(text, self._last_line - self._lines_read)]
        middle = text.find("\n", len(text) // 2, -1) + 1
        if len(text) <= SHORT_CHARACTERS or not middle or self._footer:
            yield self._count(self._parse_lines(text, columns, complete))
        elif stretch := _parse_flawless(self._layout, columns, complete, text.encode()):
            yield self._count(stretch)
        else:
            yield from self._parse(text[:middle], columns, complete)
            yield from self._parse(text[middle:], columns, complete)

    def _count(self, stretch: Stretch) -> Chunk:
        self._lines_read += stretch.lines
        self._rows_read += len(stretch.arrays[0])
        return stretch.arrays

    def _parse_lines(
        self, text: str, columns: Sequence[Column], complete: Column | None
    ) -> Stretch:
        lines = text.removesuffix("\n").split("\n") if text else []
        numbered = enumerate(lines, self._lines_read + 1)
        rows = [(number, cells) for number, line in numbered if (cells := self._row(number, line))]
        return Stretch(
            [self._parse_column(rows, each, each == complete) for each in columns], len(lines)
        )

    def _row(self, number: int, line: str) -> list[str] | None:
        """The cells of a row of data, or None for an empty line, a comment or the footer."""
        shape = self._layout.shape
        cells = split(line, shape.delimiter)
        is_empty = not any(cells) or not line.strip(",; ")
        if is_empty and (line, shape.width) != ('""', 1):  # pandas' lone missing value
            return None
        is_spoilt = not self._footer and any(map(is_damaged, shape.values(cells)[:1]))
        if not (shape.claims(cells) or is_spoilt):
            self._footer = self._footer or (number, line)
            return None
        if self._footer:
            raise _bad_line(*self._footer, f"is no row of numbers, but line {number:,} is one")
        if len(cells) <= self.columns[-1].index or any(cells[shape.width :]):
            raise _bad_line(
                number, line, f"has {len(cells)} cell(s), but the rows have {shape.width}"
            )
        return cells

    def _parse_column(
        self, rows: list[tuple[int, list[str]]], column: Column, complete: bool
    ) -> Array:
        parse: Callable[[str], object] = self._layout.notation.parse
        if column.kind == "dates":
            parse = partial(parse_date, column.date_formats)
        values = np.empty(len(rows), "datetime64[us]" if column.kind == "dates" else np.float64)
        for position, (number, cells) in enumerate(rows):
            cell = " ".join(cells[column.index : column.index + 1 + column.has_times]).strip()
            try:
                if complete and is_missing(cell):
                    raise ValueError("leaves the point without a position")
                values[position] = parse(cell)
            except ValueError as fault:
                raise InputError(
                    f"line {number:,}, column {column}: {_quote(cell)} {fault}"
                ) from None
        return values


def _parse_flawless(
    layout: Layout, columns: Sequence[Column], complete: Column | None, data: bytes
) -> Stretch | None:
    """What reading line by line would give, or None if any line might need that."""
    from .arrow import parse_rows

    if any(column.has_times for column in columns):
        return None
    if any(
        mark[:1] in data and b"\n" + mark in b"\n" + data for mark in map(str.encode, COMMENT_MARKS)
    ):
        return None
    shape = layout.shape
    # The first column of values tells rows from footers, so it is always parsed.
    leading = [column for column in layout.columns if column.index == shape.valued[0]]
    wanted = list(dict.fromkeys([*leading, *columns]))
    parsed = parse_rows(data, shape.delimiter, layout.notation.decimal, shape.width, wanted)
    if parsed is None or any(np.isinf(array).any() for array in parsed):
        return None
    arrays = dict(zip(wanted, parsed, strict=True))
    lines = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))) + 1
    if lines != len(parsed[0]) and (b'"' in data or lines < len(parsed[0])):
        return None  # An open quote swallows lines, and a lone carriage return hides them.
    if complete and np.isnan(arrays[complete]).any():
        return None
    if shape.width > 1 and np.isnan(parsed[0]).any() and _BARE_DELIMITERS.search(data):
        return None
    return Stretch([arrays[column] for column in columns], lines)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Pieces that end with a line. Zero bytes, as in UTF-16, leave no safe place to cut."""
    size = HEAD_BYTES
    while data := file.read(size):
        rest = (file.read if b"\0" in data else file.readline)(MAX_BLOCK_BYTES)
        if len(rest) == MAX_BLOCK_BYTES:
            raise InputError(
                f"has over {MAX_BLOCK_BYTES >> 20} MiB that are not lines of UTF-8 or Latin-1"
            )
        yield data + rest
        size = BLOCK_BYTES


def _decode(data: bytes) -> str:
    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _in_threads(
    work: Callable[[bytes], Result], blocks: Iterator[bytes]
) -> Iterator[tuple[bytes, Result]]:
    """Each block with its result, in order, with a few blocks under way at any time."""
    threads = min(thread_count(None), MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        started = ((block, pool.submit(work, block)) for block in blocks)
        ahead = deque(islice(started, 2 * threads))
        while ahead:
            block, future = ahead.popleft()
            ahead.extend(islice(started, 1))
            yield block, future.result()


def _line_start(text: str, lines: int) -> int:
    """The offset of what follows the first `lines` lines."""
    *_, rest = parts = text.split("\n", max(lines, 0))
    return len(text) - len(rest) if len(parts) > lines else len(text)


def _quote(text: str) -> str:
    return repr(text if len(text) <= QUOTED_CHARACTERS else text[:QUOTED_CHARACTERS] + "...")


def _bad_line(number: int, line: str, fault: str) -> InputError:
    return InputError(
        f"line {number:,}, {_quote(line)}, {fault}: "
        "mend it, or choose the data with --lines FIRST:LAST"
    )
