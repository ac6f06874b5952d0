"""Text tables. Flawless stretches go to pyarrow; the rest is read line by line, to name faults."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO

import numpy as np
from bs4.dammit import UnicodeDammit

from ..checks import Array, InputError
from .cells import COMMENT_MARKS, Dialect, is_damaged, is_missing, parse_date, split
from .layout import find_layout
from .table import Chunk, Column, Source

ENCODINGS = ["utf-8", "cp1252", "latin-1"]
# Lengths of text, in characters.
HEAD = 2**17  # decides the layout
STRETCH = 2**22  # goes to pyarrow at once
SHORT = 2**14  # is read line by line; a longer stretch with a flaw is halved
MAX_LINE = 2**24
QUOTED_CHARACTERS = 60

_BARE_DELIMITERS = re.compile(rb'^[\t;|,"]+$', re.MULTILINE)


def decode(stream: IO[bytes], block_size: int) -> Iterator[str]:
    """The text of `stream`, in blocks of whole lines."""
    while data := stream.read(block_size) + stream.readline():
        yield UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""


class TextSource(Source):
    def __init__(self, blocks: Iterator[str], dialect: Dialect, form: str | None = None) -> None:
        self._form = form
        stretches = chain.from_iterable(map(_stretches, blocks))
        first = next(stretches, "")
        if not first.strip():
            raise InputError("is empty")
        above = (dialect.first_line or 1) - 1
        while first.count("\n") <= above and (more := next(stretches, "")):
            first += more
        head_end = first.find("\n", _line_start(first, above) + HEAD)
        self._layout = find_layout(first[: head_end if head_end > 0 else None].split("\n"), dialect)
        self.columns = self._layout.columns
        self._body = chain([first[_line_start(first, self._layout.start) :]], stretches)
        self._last_line = dialect.last_line
        self._lines_read = self._layout.start
        self._comments = 0
        self._footer: tuple[int, str] | None = None

    def describe(self) -> str:
        above = self._layout.start
        parts = [
            self._form or str(self._layout) or "text",
            f"data from line {above + 1:,}" if above else "",
            f"skipped {self._comments:,} empty or comment row(s)" if self._comments else "",
            f"skipped the footer from line {self._footer[0]:,}" if self._footer else "",
        ]
        return "; ".join(filter(None, parts))

    def chunks(self, columns: Sequence[Column], complete: Column | None = None) -> Iterator[Chunk]:
        for text in self._body:
            if self._last_line is not None:
                if self._lines_read >= self._last_line:
                    return
                text = text[: _line_start(text, self._last_line - self._lines_read)]
            yield from self._parse(text, columns, complete)

    def _parse(
        self, text: str, columns: Sequence[Column], complete: Column | None
    ) -> Iterator[Chunk]:
        middle = text.find("\n", len(text) // 2, -1) + 1
        if len(text) <= SHORT or not middle:
            yield self._parse_lines(text, columns, complete)
        elif chunk := self._parse_flawless(text, columns, complete):
            yield chunk
        else:
            yield from self._parse(text[:middle], columns, complete)
            yield from self._parse(text[middle:], columns, complete)

    def _parse_flawless(
        self, text: str, columns: Sequence[Column], complete: Column | None
    ) -> Chunk | None:
        from .arrow import parse_rows

        shape = self._layout.shape
        if self._footer or any(
            mark[0] in text and f"\n{mark}" in f"\n{text}" for mark in COMMENT_MARKS
        ):
            return None
        # The first column of values tells rows from footers, so it is always parsed.
        leading = Column(shape.valued[0], "numbers")
        leading = next(
            (column for column in self.columns if column.index == leading.index), leading
        )
        wanted = list(dict.fromkeys([leading, *columns]))
        data = text.encode()
        parsed = parse_rows(
            data, shape.delimiter, self._layout.notation.decimal, shape.width, wanted
        )
        if parsed is None or any(np.isinf(array).any() for array in parsed):
            return None
        arrays = dict(zip(wanted, parsed, strict=True))
        if complete and np.isnan(arrays[complete]).any():
            return None
        if shape.width > 1 and np.isnan(parsed[0]).any() and _BARE_DELIMITERS.search(data):
            return None
        self._lines_read += data.count(b"\n")
        return [arrays[column] for column in columns]

    def _parse_lines(self, text: str, columns: Sequence[Column], complete: Column | None) -> Chunk:
        numbered = enumerate(text.removesuffix("\n").split("\n"), self._lines_read + 1)
        rows = [(number, cells) for number, line in numbered if (cells := self._row(number, line))]
        self._lines_read += text.count("\n")
        return [self._parse_column(rows, column, column == complete) for column in columns]

    def _row(self, number: int, line: str) -> list[str] | None:
        """The cells of a row of data. Other lines are skipped as blank, comments or the footer."""
        shape = self._layout.shape
        cells = split(line, shape.delimiter)
        is_empty = not any(cells) or not line.strip(",; ")
        if is_empty and line != '""':  # pandas writes a lone missing value so.
            self._comments += bool(line.strip()) and not self._footer
            return None
        if not shape.claims(cells) and (
            self._footer or not any(map(is_damaged, shape.values(cells)[:1]))
        ):
            self._footer = self._footer or (number, line)
            return None
        if self._footer:
            raise _bad_line(*self._footer, f"is no row of numbers, but line {number:,} is one")
        if len(cells) <= self.columns[-1].index or any(cells[shape.width :]):
            raise _bad_line(
                number, line, f"has {len(cells)} cell(s) where the other rows have {shape.width}"
            )
        return cells

    def _parse_column(
        self, rows: list[tuple[int, list[str]]], column: Column, complete: bool
    ) -> Array:
        parse = parse_date if column.kind == "dates" else self._layout.notation.parse
        values = np.empty(len(rows), "datetime64[us]" if column.kind == "dates" else np.float64)
        for position, (number, cells) in enumerate(rows):
            cell = cells[column.index]
            try:
                if complete and is_missing(cell):
                    raise ValueError("leaves the point without a position")
                values[position] = parse(cell)
            except ValueError as fault:
                raise InputError(
                    f"line {number:,}, column {column}: {_quote(cell)} {fault}"
                ) from None
        return values


def _stretches(text: str) -> Iterator[str]:
    """Cut `text` between lines, and end each line in a line feed."""
    if "\0" in text:
        raise InputError(
            "is neither a text table nor of a known binary format (.npy, .npz, HDF5, ...)"
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    start = 0
    while start < len(text):
        end = text.find("\n", start + STRETCH) + 1 or len(text)
        if end - start > MAX_LINE:
            raise InputError(f"has a line of more than {MAX_LINE - STRETCH:,} characters")
        yield text[start:end]
        start = end


def _line_start(text: str, lines: int) -> int:
    """The offset of what follows the first `lines` lines."""
    *_, rest = parts = text.split("\n", lines)
    return len(text) - len(rest) if len(parts) > lines else len(text)


def _quote(text: str) -> str:
    return repr(text if len(text) <= QUOTED_CHARACTERS else text[:QUOTED_CHARACTERS] + "...")


def _bad_line(number: int, line: str, fault: str) -> InputError:
    return InputError(
        f"line {number:,}, {_quote(line)}, {fault}: "
        "mend it, or choose the data with --lines FIRST:LAST"
    )
