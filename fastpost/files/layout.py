"""Work out, from the first lines of a text file, where its table starts and how it is written."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..checks import InputError
from .cells import (
    COMMA,
    DELIMITERS,
    POINT,
    Dialect,
    Notation,
    day_orders,
    is_damaged,
    is_date,
    is_missing,
    is_number,
    is_text,
    is_time,
    is_value,
    split,
    uncomment,
)
from .columns import AXIS_ROWS, Column, Kind, is_monotonic
from .header import find_headings

SAMPLED_LINES = 150
NUMERIC_SHARE = 0.25
# A setting counts this much less than a row, so that a long list of them hides no short table.
SETTING_DISCOUNT = 10

_SETTING = re.compile(r"\s*[^\W\d][^=:]*(?:=|:\s)")
_PLAIN = re.compile(r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_SUMMARY = re.compile(
    r"(?:grand )?(?:totals?|sum|mean|average|median|min|max|count|sd|std\w*):?", re.I
)
# A number with a sign or unit attached, such as "12 %"; or with anything but : and / after it.
_QUANTITY = re.compile(r"[<>~$€£(]?\s*[+-]?\d[\d., ]*(?:[%)$€£-]| \D{1,4})?")
_STARTS_AS_NUMBER = re.compile(r"\(?[+-]?\.?\d[^:/]*")
_PHRASE = re.compile(r"[^\W\d] \d|\d [^\W\d]")


@dataclass(frozen=True)
class Shape:
    """How a table's rows divide into cells, and which of the cells hold values and not text."""

    delimiter: str
    width: int
    valued: tuple[int, ...]

    def values(self, cells: list[str]) -> list[str]:
        return [cells[index] for index in self.valued if index < len(cells)]

    def is_row(self, cells: list[str]) -> bool:
        """Whether the cells are a row of data without a flaw."""
        values = self.values(cells)
        return len(cells) == self.width and any(values) and not any(map(is_text, values))

    def claims(self, cells: list[str]) -> bool:
        """Whether the cells are meant as a row of data, flawed or not."""
        values = self.values(cells)
        if not values:
            return False
        return is_value(values[0]) or (is_missing(values[0]) and not any(map(is_text, values)))


class Layout:
    """How a table is written, as its first `rows` show. It has `start` lines above it."""

    def __init__(
        self, shape: Shape, notation: Notation, rows: list[list[str]], above: list[str]
    ) -> None:
        self.shape, self.notation, self.rows, self.start = shape, notation, rows, len(above)
        self.day_orders: dict[int, list[bool]] = {}
        self.times: set[int] = set()  # Columns that hold the time of day of the dates before them.
        filled = {index for index in range(shape.width) if any(cells[index] for cells in rows)}
        headings = find_headings(above, shape.delimiter, shape.width, max(filled) + 1)
        self.unused = [i for i in range(shape.width) if i not in filled and not headings[i].name]
        self.columns = [
            Column(index, self._kind(index), *heading)
            for index, heading in enumerate(headings)
            if index not in self.unused and index not in self.times
        ]
        self.filled = max([self.columns[-1].index, *self.times]) + 1
        # Labels such as "Total" close a table, unless they are among the labels of its rows.
        self.labels = [index for index in range(shape.width) if index not in shape.valued]
        summaries = list(map(self.is_summary, rows))
        if summaries[0] or summaries != sorted(summaries):
            self.labels = []

    def is_summary(self, cells: list[str]) -> bool:
        return any(_SUMMARY.fullmatch(cells[i]) for i in self.labels if i < len(cells))

    def _kind(self, index: int) -> Kind:
        cells = [row[index] for row in self.rows if not is_missing(row[index])]
        timed = index + 1 < self.shape.width and all(is_time(row[index + 1]) for row in self.rows)
        dates = [" ".join(row[index : index + 2]) for row in self.rows] if timed else cells
        if orders := day_orders(dates) or [False] * any(map(is_date, cells[:1])):
            self.day_orders[index] = orders
            self.times |= {index + 1} if timed else set()
            return "dates"
        if index in self.shape.valued or not any(map(is_text, cells)):
            return "numbers"
        # Passing over a column such as "12 %" as text would let the one before it pose as the data.
        is_numeric = _count(_QUANTITY, cells) > NUMERIC_SHARE * len(self.rows)
        if self.shape.valued == (index - 1,):
            is_numeric |= any(map(is_number, cells)) or (
                _count(_STARTS_AS_NUMBER, cells) > NUMERIC_SHARE * len(cells)
            )
        return "numbers" if is_numeric else "text"

    def __str__(self) -> str:
        marks = [DELIMITERS[self.shape.delimiter]] if self.shape.width > 1 else []
        marks += ["decimal commas"] if self.notation.decimal == "," else []
        return " and ".join(marks)


def _count(pattern: re.Pattern[str], cells: list[str]) -> int:
    return sum(pattern.fullmatch(cell) is not None for cell in cells)


def find_layout(lines: list[str], dialect: Dialect) -> Layout:
    """The layout of the table in `lines`, or an error that names the option which settles it."""
    skipped = (dialect.first_line or 1) - 1
    candidates = lines[skipped : dialect.last_line]
    shape = _likeliest_shape(candidates, dialect)
    cut = [split(line, shape.delimiter) for line in candidates]
    shape = _without_remarks(shape, cut)
    first = next(index for index, cells in enumerate(cut) if shape.is_row(cells))
    start = skipped if dialect.first_line else _include_flawed_rows(cut, first, shape)
    rows = [cells for cells in cut[first:] if shape.is_row(cells)]
    if first == 0 and not dialect.first_line and _numbers_the_columns(rows):
        start, rows = 1, rows[1:]
    may_hide_commas = shape.width == 1 or (shape.delimiter == " " and shape.valued == (0,))
    if may_hide_commas and not (dialect.delimiter or dialect.decimal):
        unquoted = [cells[0] for cells in rows if '"' not in candidates[first]]
        if _commas_are_delimiters(unquoted, lines[:start]):
            return find_layout(lines, replace(dialect, delimiter=",", decimal="."))
    return Layout(shape, _notation(rows, shape, dialect), rows, lines[:start])


def starts_with_axis(rows: list[list[str]]) -> bool:
    """Whether the first cells of three rows or more are numbers that rise, or fall."""
    cells = [row[0].replace(",", ".") for row in rows]
    is_plain = len(cells) > 2 and all(map(_PLAIN.fullmatch, cells))
    return is_plain and is_monotonic(np.array(cells, float))


def _likeliest_shape(lines: list[str], dialect: Dialect) -> Shape:
    """The shape that puts most characters in numbers. Ties go to the first of `DELIMITERS`."""
    lines = [line for line in lines if line.strip()]
    sample = lines[:: len(lines) // SAMPLED_LINES + 1]
    explained: Counter[Shape] = Counter()
    for delimiter in [dialect.delimiter] if dialect.delimiter else DELIMITERS:
        for line in sample:
            if delimiter == " " and "\t" in line and _PHRASE.search(line):
                continue  # Between tabs, "run 7" is one cell.
            cells = split(line, delimiter)
            if any(map(is_value, cells)):
                characters = sum(len(c) + 1 for c in cells if is_value(c) or day_orders([c]))
                weight = 1 if _SETTING.match(line) else SETTING_DISCOUNT
                valued = tuple(index for index, cell in enumerate(cells) if not is_text(cell))
                explained[Shape(delimiter, len(cells), valued)] += characters * weight
    if not explained:
        raise InputError("found no rows of numbers; if they start far down, pass --lines FIRST:")
    return max(explained, key=explained.__getitem__)


def _without_remarks(shape: Shape, cut: list[list[str]]) -> Shape:
    """Mostly empty columns hold no data if they have text, such as settings, beside the rows."""
    rows = [number for number, cells in enumerate(cut) if shape.is_row(cells)]
    dense = [i for i in shape.valued if 2 * sum(bool(cut[row][i]) for row in rows) > len(rows)]
    if len(dense) == len(shape.valued):
        return shape
    narrow = replace(shape, valued=tuple(dense))
    has_remarks = any(narrow.is_row(cells) and not shape.is_row(cells) for cells in cut[: rows[-1]])
    return narrow if has_remarks else shape


def _include_flawed_rows(cut: list[list[str]], first: int, shape: Shape) -> int:
    """Move the start up over flawed rows, so that they are reported and not taken for titles."""
    above = [index for index in range(first) if any(cut[index])]
    while above and _is_flawed_row([cut[index] for index in above], shape):
        first = above.pop()
    return first


def _is_flawed_row(lines: list[list[str]], shape: Shape) -> bool:
    """Whether the last of `lines` is a row of data, rather than a title, a header or a setting."""
    *earlier, cells = lines
    values = shape.values(cells)
    if values and (is_damaged(values[0]) or (is_value(values[0]) and len(cells) == shape.width)):
        return True
    if all(map(is_value, cells)) and any(len(line) > 1 or is_value(line[0]) for line in lines[-2:]):
        return True
    if cells[0].endswith('"') and is_value(cells[-1]):
        return True  # The end of a row that a line break in a quoted cell has cut.
    if not earlier or not any(map(is_value, values)):
        return False
    among_settings = any(len(line) == len(cells) and any(map(is_number, line)) for line in earlier)
    below_header = len(earlier[-1]) == shape.width and not any(map(is_value, earlier[-1]))
    return below_header and not among_settings


def _numbers_the_columns(rows: list[list[str]]) -> bool:
    """Whether the first row holds names, such as the 0, 1, ... of pandas' unnamed columns."""
    first, *rest = rows
    if first[0] == "" and starts_with_axis(rest):  # Whatever has no position is a name.
        return True
    names = first[1:] if first[0] == "" else first
    if not rest or names != list(map(str, range(len(names)))):
        return False
    if names != first or (len(names) > 2 and not any(map(str.isdigit, rest[0]))):
        return True
    below = [list(map(float, cells)) for cells in rest if all(map(_PLAIN.fullmatch, cells))]
    if len(below) < AXIS_ROWS or below[1][0] == 2 * below[0][0]:  # An axis that starts at 0.
        return False
    low, high = min(row[-1] for row in below), max(row[-1] for row in below)
    if not 2 * low - high <= int(names[-1]) <= 2 * high - low:
        raise InputError(
            f"line 1, {' '.join(first)!r}, could be data or the columns' names: "
            "pass --lines 1: to keep it, or --lines 2: to leave it out"
        )
    return False


def _commas_are_delimiters(numbers: list[str], above: list[str]) -> bool:
    """Whether lines like `12,5` are two columns rather than one."""
    pairs = [number.split(",") for number in numbers if "," in number]
    if not pairs:
        return False
    heading = uncomment(next((line for line in reversed(above) if line.strip()), "")).strip()
    steps = {int(b[0]) - int(a[0]) for a, b in pairwise(pairs) if a[0].isdigit() and b[0].isdigit()}
    is_axis = len(pairs) >= AXIS_ROWS and bool(steps) and (min(steps) > 0 or max(steps) < 0)
    no_pair = any(re.match(r"-0,|,|.*,0\d", number) for number in numbers)
    one = no_pair or len(numbers) - len(pairs) > 1
    two = len(split(heading, ",")) == len(pairs[0]) or (is_axis and len(steps) == 1 and not one)
    if one != two:
        return two
    if not one and len(heading.split()) == 1 and not is_axis:
        return False
    if not one and any("." in number for number in numbers):
        return True
    raise InputError(
        f"{','.join(pairs[0])!r} could be one number or two: "
        "pass --decimal ',' for one column of decimal commas, or --delimiter ',' for two columns"
    )


def _notation(rows: list[list[str]], shape: Shape, dialect: Dialect) -> Notation:
    """Numbers that only one decimal mark explains decide it, and whether thousands are marked."""
    if dialect.decimal:
        return Notation(dialect.decimal, grouped=True)
    numbers = [cell for cells in rows for cell in shape.values(cells) if not cell.isdigit()]
    points, commas = set(filter(POINT.matches, numbers)), set(filter(COMMA.matches, numbers))
    if len(points - commas) != len(commas - points):
        decimal = "." if len(points) > len(commas) else ","
    elif not (unclear := [number for number in numbers if "," in number]):
        decimal = "."
        if shape.delimiter != "," and (number := _pointed_thousand(rows, shape)):
            raise _unclear_mark("point", number)
    elif shape.delimiter == ";" and not any("." in number for number in numbers):
        decimal = ","
    else:
        raise _unclear_mark("comma", unclear[0])
    plain = Notation(decimal, grouped=False)
    own, other = (points, commas) if decimal == "." else (commas, points)
    marked = [number for number in own if not plain.matches(number)]
    grouped = any(number not in other or not re.search("[.,]", number) for number in marked)
    return Notation(decimal, grouped=grouped)


def _pointed_thousand(rows: list[list[str]], shape: Shape) -> str | None:
    """A number like 1.024 in a column of whole numbers like 987."""
    for column in zip(*map(shape.values, rows), strict=True):
        pointed: list[str] = [cell for cell in column if "." in cell]
        has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in column)
        if pointed and has_hundreds and all(map(COMMA.matches, pointed)):
            return pointed[0]
    return None


def _unclear_mark(mark: str, number: str) -> InputError:
    return InputError(
        f"the {mark} in {number!r} could mark decimals or thousands: "
        "pass --decimal ',' or --decimal '.'"
    )
