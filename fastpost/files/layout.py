"""Work out, from the first lines of a text file, where its table starts and how it is written."""

import re
from collections import Counter
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ..checks import Floats, InputError
from . import cells as syntax
from .cells import COMMA, POINT, Notation, day_orders, is_damaged, is_text, is_value, split
from .source import Request
from .table import AXIS_ROWS, IMAGE_WIDTH, Column, Kind, is_monotonic

SAMPLED_LINES = 150
HEADER_LINES = 4  # Group names, names, units and a marker such as "Begin data".
NUMERIC_SHARE = 0.25
# A setting counts this much less than a row, so that a long list of them hides no short table.
SETTING_DISCOUNT = 10

_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|median|min|max|count|sd|std\w*):?")
_SETTING = re.compile(r"\s*[^\W\d][^=:]*(?:=|:\s)")
# A number with a sign or unit attached, such as "12 %"; or with anything but : and / after it.
_QUANTITY = re.compile(r"[<>~$€£(]?\s*[+-]?\d[\d., ]*(?:[%)$€£-]| \D{1,4})?")
_STARTS_AS_NUMBER = re.compile(r"\(?[+-]?\.?\d[^:/]*")
_PHRASE = re.compile(r"[^\W\d] \d|\d [^\W\d]")
_UNIT = re.compile(
    r"|-+|[\[(].*[\])]|(?:1/)?[kMGmµμunpfc]?(?:s|m|g|V|A|W|Hz|eV|K|Pa|J|N|T|mol|L)(?:\^?-?\d|/\w+)?"
    r"|%|Volts?|°[CF]?|Å|deg|rad|min|h|days?|ppm|dB|cps|counts|a\.?u\.?|arb\.?(?: units)?"
)
_NAME_WITH_UNIT = re.compile(r'"[^"]*"|\S+(?:\s+[\[(][^\])]*[\])])?')
_JCAMP_UNITS = re.compile(r"^#*([XY])UNITS[\t=,; ]+(.*\S)", re.MULTILINE)


class Shape(NamedTuple):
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
        return bool(values and (is_value(values[0]) or not any(map(is_text, values))))


class Layout:
    """How a table is written, as its first `rows` show, and the lines `above` it."""

    def __init__(self, lines: list[str], request: Request) -> None:
        self.shape, self.rows, self.above = _find_rows(lines, request, request.delimiter)
        is_open = not (request.delimiter or request.decimal or '"' in lines[len(self.above)])
        if is_open and self._commas_divide():
            self.shape, self.rows, self.above = _find_rows(lines, request, ",")
        self.notation = Notation(request.decimal, True) if request.decimal else self._notation()
        self.filled = {i for i in range(self.shape.width) if any(row[i] for row in self.rows)}
        first = split(lines[len(self.above)], self.shape.delimiter)
        rest = self.rows[1:] if first == self.rows[0] else self.rows
        is_named = request.first_line or any(name for name, _, _ in self._headings())
        if rest and not is_named and self._is_heading(first, rest, request.curves):
            self.above, self.rows = lines[: len(self.above) + 1], rest
        self.day_orders: dict[int, list[bool]] = {}
        self.times: set[int] = set()  # Columns that hold the time of day of the dates before them.
        self.columns = [
            Column(index, self._kind(index), *heading)
            for index, heading in enumerate(self._headings())
            if (index in self.filled or heading[0]) and index not in self.times
        ]
        used = self.times | {column.index for column in self.columns}
        self.unused, self.shortest = {*range(self.shape.width)} - used, max(used) + 1
        # Labels such as "Total" close a table, unless they are among the labels of its rows.
        self.labels = {*range(self.shape.width)} - {*self.shape.valued}
        if (summaries := [*map(self.is_summary, self.rows)])[0] or summaries != sorted(summaries):
            self.labels = set()

    def is_summary(self, cells: list[str]) -> bool:
        return any(_SUMMARY.fullmatch(cells[i]) for i in self.labels if i < len(cells))

    def heading(self) -> str:
        """The last line above the rows."""
        return syntax.COMMENT.sub("", next(filter(str.strip, reversed(self.above)), ""))

    def axis(self, cells: list[str], fewest: int = IMAGE_WIDTH) -> Floats:
        """The numbers that end some cells, if there are so many and they rise or fall."""
        numbers = takewhile(self.notation.matches, filter(None, reversed(cells)))
        axis = np.array([*map(self.notation.parse, numbers)][::-1])
        return axis if len(axis) >= fewest and is_monotonic(axis) else axis[:0]

    def starts_with_axis(self, rows: list[list[str]]) -> bool:
        return len(self.axis([row[0] for row in rows], max(len(rows), 3))) > 0

    def _commas_divide(self) -> bool:
        """Whether what seems one column of numbers like `12,5` is two."""
        numbers, heading, shape = [row[0] for row in self.rows], self.heading(), self.shape
        pairs = [number.split(",") for number in numbers if "," in number]
        if not pairs or shape.valued != (0,) or (shape.width > 1 and shape.delimiter != " "):
            return False
        steps = set(np.diff([float(pair[0]) for pair in pairs if pair[0].isdecimal()]))
        is_axis = len(pairs) >= AXIS_ROWS and bool(steps) and (min(steps) > 0 or max(steps) < 0)
        one = len(numbers) - len(pairs) > 1 or any(re.match(r"-0,|,|.*,0\d", n) for n in numbers)
        two = len(split(heading, ",")) == len(pairs[0]) or (is_axis and len(steps) == 1 and not one)
        if not (one or two):
            one = len(heading.split()) == 1 and not is_axis
            two = not one and any("." in number for number in numbers)
        if one == two:
            advice = "pass --decimal ',' for one column of decimal commas, or --delimiter ','"
            raise InputError(f"{','.join(pairs[0])!r} could be one number or two: {advice} for two")
        return two

    def _notation(self) -> Notation:
        """Numbers that only one decimal mark explains decide it, and if thousands are marked."""
        columns = list(zip(*map(self.shape.values, self.rows), strict=True))
        numbers = {cell for column in columns for cell in column if not cell.isdigit()}
        points, commas = set(filter(POINT.matches, numbers)), set(filter(COMMA.matches, numbers))
        decimal = "," if len(commas) > len(points) else "."
        if len(points) == len(commas):
            unclear = sorted(number for number in numbers if "," in number)
            if unclear and self.shape.delimiter == ";" and "." not in "".join(numbers):
                decimal, unclear = ",", []
            for column in columns if self.shape.delimiter != "," else ():  # 1.024 beside 987
                pointed = [cell for cell in column if "." in cell]
                has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in column)
                unclear += pointed if has_hundreds and commas.issuperset(pointed) else []
            if unclear:
                advice = "could mark decimals or thousands: pass --decimal ',' or --decimal '.'"
                raise InputError(f"the comma or point in {unclear[0]!r} {advice}")
        own, other = (points, commas) if decimal == "." else (commas, points)
        plain = Notation(decimal, grouped=False)
        marked = {number for number in own if not plain.matches(number)}
        return Notation(decimal, any(n not in other or not re.search("[.,]", n) for n in marked))

    def _is_heading(self, first: list[str], rest: list[list[str]], curves: str | None) -> bool:
        """Whether a first line of numbers is an axis, or names such as pandas' 0, 1, ..."""
        if len(axis := self.axis(first)):
            is_indented = sum(map(bool, first)) == len(axis) <= max(self.filled)
            if curves == "rows" or is_indented or not any(len(self.axis(row)) for row in rest):
                return True
        names = first[1:] if first[0] == "" else first
        is_numbering = names == list(map(str, range(len(names))))
        if self.above or first[0] == "" or not is_numbering:  # What has no position is a name.
            return not (self.above or first[0]) and (is_numbering or self.starts_with_axis(rest))
        if len(names) > 2 and not any(map(str.isdigit, rest[0])):
            return True
        plain = (row for row in rest if all(map(self.notation.matches, row)))
        below = np.array([list(map(self.notation.parse, row)) for row in plain])
        is_unlike = len(below) >= AXIS_ROWS and below[1, 0] != 2 * below[0, 0]  # No axis from 0.
        if is_unlike and abs(below[:, -1] - int(names[-1])).min() > np.ptp(below[:, -1]):
            advice = "names: pass --lines 1: to keep it, or --lines 2: to leave it out"
            raise InputError(f"line 1, {' '.join(first)!r}, could be data or the columns' {advice}")
        return False

    def _headings(self) -> list[tuple[str, str, tuple[str, ...]]]:
        """Each column's name, unit and aliases, from the nearest lines that have one for each."""
        nearest = [line for line in self.above if line.strip()][-HEADER_LINES:]
        rows = [names for line in nearest if (names := self._names(line))]
        axes, blank = dict(_JCAMP_UNITS.findall("\n".join(self.above))), [""] * self.shape.width
        rows = [[axes["X"], axes["Y"]]] if self.shape.width == len(axes) == 2 else rows or [blank]
        units = rows.pop() if rows[1:] and all(map(_UNIT.fullmatch, rows[-1])) else blank
        columns = zip(units, zip(*rows, strict=True), strict=True)
        return [(names[-1], unit.strip("[]()-"), names) for unit, names in columns]

    def _names(self, line: str) -> list[str] | None:
        """The line as a name for each column, if there is a way to cut it so."""
        line, (delimiter, width, _) = syntax.COMMENT.sub("", line), self.shape
        cells, filled = split(line, delimiter), max(self.filled) + 1
        named, padding = list(filter(None, cells)), [""] * (width - filled)
        cuts = [named + padding, cells, named]
        if line.startswith('"') and width > 2:
            cuts.append(["", *cells])  # R leaves its row names without a heading.
        if padding and all(cells[:filled]):
            cuts.append(cells[:filled] + padding)  # Settings may follow the names.
        if delimiter == " ":
            cuts += [re.split(r"\s{2,}|\t", line.strip()), _NAME_WITH_UNIT.findall(line)]
        names = next((cut for cut in cuts if len(cut) == width), None)
        if not names or line.startswith(("sep=", "```")) or not re.search(r"[^\W_]|%", line):
            return None
        is_setting = any(map(syntax.is_number, names if width == 2 else names[:1]))  # Gain: 2
        return None if is_setting else [name.strip('"').lstrip("#").strip() for name in names]

    def _kind(self, index: int) -> Kind:
        cells = [row[index] for row in self.rows if not syntax.is_missing(row[index])]
        pairs = [row[index : index + 2] for row in self.rows]
        timed = all(len(pair) == 2 and syntax.is_time(pair[1]) for pair in pairs)
        orders = day_orders(list(map(" ".join, pairs)) if timed else cells)
        if orders or any(map(syntax.is_date, cells[:1])):
            self.day_orders[index] = orders
            self.times |= {index + 1} if timed else set()
            return "dates"
        # Passing over a column such as "12 %" as text would let the one before it pose as the data.
        is_second = self.shape.valued == (index - 1,)
        pattern = _STARTS_AS_NUMBER if is_second else _QUANTITY
        alike = sum(bool(_QUANTITY.fullmatch(cell) or pattern.fullmatch(cell)) for cell in cells)
        is_numeric = alike > NUMERIC_SHARE * len(cells if is_second else self.rows)
        is_numeric |= is_second and any(map(is_value, cells))
        return "numbers" if is_numeric or not any(map(is_text, cells)) else "text"


def _find_rows(lines: list[str], request: Request, delimiter: str | None) -> Any:
    """The table's shape, its flawless rows, and the lines above it."""
    skipped = (request.first_line or 1) - 1
    shape = _likeliest_shape(lines[skipped : request.last_line], delimiter)
    cut = [split(line, shape.delimiter) for line in lines[skipped : request.last_line]]
    # Mostly empty columns hold no data if they have text, such as settings, beside the rows.
    rows = [number for number, cells in enumerate(cut) if shape.is_row(cells)]
    dense = (i for i in shape.valued if 2 * sum(bool(cut[row][i]) for row in rows) > len(rows))
    narrow = shape._replace(valued=tuple(dense))
    if any(narrow.is_row(cut[number]) for number in {*range(rows[-1])} - {*rows}):
        shape, rows = narrow, [number for number, cells in enumerate(cut) if narrow.is_row(cells)]
    # The start moves up over flawed rows, so that they are reported and not taken for titles.
    start, above = rows[0], [index for index in range(rows[0]) if any(cut[index])]
    while above and _is_flawed_row([cut[index] for index in above], shape):
        start = above.pop()
    return shape, [cut[row] for row in rows], lines[: skipped if request.first_line else start]


def _likeliest_shape(lines: list[str], delimiter: str | None) -> Shape:
    """The shape that puts most characters in numbers. Ties go to the first of the delimiters."""
    lines = list(filter(str.strip, lines))
    explained: Counter[Shape] = Counter()
    for mark in delimiter or syntax.DELIMITERS:
        for line in lines[:: len(lines) // SAMPLED_LINES + 1]:
            is_phrase = mark == " " and "\t" in line and _PHRASE.search(line)  # such as "run 7"
            if not is_phrase and any(map(is_value, cells := split(line, mark))):
                characters = sum(len(c) + 1 for c in cells if is_value(c) or day_orders([c]))
                weight = 1 if _SETTING.match(line) else SETTING_DISCOUNT
                valued = tuple(index for index, cell in enumerate(cells) if not is_text(cell))
                explained[Shape(mark, len(cells), valued)] += characters * weight
    if not explained:
        raise InputError("found no rows of numbers; if they start far down, pass --lines FIRST:")
    return max(explained, key=explained.__getitem__)


def _is_flawed_row(lines: list[list[str]], shape: Shape) -> bool:
    """Whether the last of `lines` is a row of data, rather than a title, a header or a setting."""
    (*earlier, cells), values = lines, shape.values(lines[-1])
    if values and (is_damaged(values[0]) or (is_value(values[0]) and len(cells) == shape.width)):
        return True
    if all(map(is_value, cells)) and any(len(line) > 1 or is_value(line[0]) for line in lines[-2:]):
        return True
    if cells[0].endswith('"') and is_value(cells[-1]):
        return True  # The end of a row that a line break in a quoted cell has cut.
    among_settings = any(len(line) == len(cells) and any(map(is_value, line)) for line in earlier)
    is_headed = earlier and len(earlier[-1]) == shape.width and not any(map(is_value, earlier[-1]))
    return bool(is_headed) and any(map(is_value, values)) and not among_settings
