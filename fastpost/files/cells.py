"""What a text table is made of: text, its cells, and the numbers and dates in them."""

import csv
import datetime
import functools
import math
import re
from dataclasses import dataclass

import numpy as np
from charset_normalizer import from_bytes
from dateutil import parser
from pyarrow.csv import ConvertOptions

from ..checks import InputError, choice

ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
COMMENT_MARKS = ("#", "%", "//", "!")
MISSING_WORDS = (*ConvertOptions().null_values, "None", "<NA>")

_MISSING = frozenset(word.lower() for word in MISSING_WORDS)
_SPREADSHEET_ERROR = r"[#](?:DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"
_COMMENT = re.compile(rf"\s*(?!#N/A|{_SPREADSHEET_ERROR})(?:{'|'.join(COMMENT_MARKS)})+")
_TRAILING_COMMENT = re.compile(r"(?<=\d) +#.*|(?<=\d)\t+# .*")
_DAMAGED = re.compile(
    rf"""{_SPREADSHEET_ERROR}
    | (?:approx\.?|about|ca\.?|circa|[~<>≈≤≥]) \s* [+-]?\d.*  # hedged
    | [+-]?\d+[.,]\d+ [^\s\d.,]{{1,3}} \d*  # with a stray letter
    | (?!\d+[.-]\d+[.-]\d\d+$) [.,+-]*\d[\d.,+-]*  # with a stray mark, but not a date
    """,
    re.VERBOSE,
)
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d+)?")
# dateutil finds a date in almost anything, so it is given only a day, a month and a whole year.
_DATE = re.compile(
    r"""(?=.*\d{4}) ( (\d+|[a-z]+) ([-/.]|,?\s) (\d+|[a-z]+) (?:\3|,\s) \d+ )
    (?: (?:T|,?\s) (\d\d?:\d\d) (?: :([0-5]\d(?:[.,]\d+)?) )? (\s? (?:[AP]M|Z|[+-][\d:]+))? )?""",
    re.VERBOSE | re.IGNORECASE,
)
_DATE_TIME_GAP = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")
_GROUP_MARKS = "'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_TO_ASCII = str.maketrans(
    "\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH PLUS SIGN}\N{FULLWIDTH FULL STOP}", "--+."
)

is_date = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.Z+-]*)?").fullmatch
is_time = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: [AP]M)?").fullmatch


class Notation:
    """One way of writing numbers: a decimal mark and, if `grouped`, marks between thousands."""

    def __init__(self, decimal: str, *, grouped: bool) -> None:
        self.decimal = decimal
        group_marks = _GROUP_MARKS + ("," if decimal == "." else ".")
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{group_marks}]\d{{3}})+|\d+)" if grouped else r"\d+"
        mantissa = rf"(?:{whole}(?:[{decimal}]\d+|\.(?!\d))?|[{decimal}]\d+)"
        self._pattern = re.compile(rf"[+-]?(?:{mantissa}(?:[ed][+-]?\d+)?|inf|infinity)", re.I)
        self._to_python = str.maketrans(
            dict.fromkeys(group_marks) | {decimal: ".", "D": "e", "d": "e"}
        )

    def matches(self, cell: str) -> bool:
        return self._pattern.fullmatch(cell) is not None

    def parse(self, cell: str, may_be_infinite: bool = False) -> float:
        """The number in `cell`, or NaN if it is missing. A ValueError says what else it is."""
        if not self.matches(cell):
            if is_missing(cell):
                return math.nan
            hint = "; --decimal sets the decimal mark" if is_number(cell) else ""
            raise ValueError(f"is not a number{hint}")
        number = float(cell.translate(self._to_python))
        if math.isinf(number) and not may_be_infinite:
            raise ValueError("is infinite; leave the cell empty to mark it as missing")
        return number


POINT = Notation(".", grouped=True)
COMMA = Notation(",", grouped=True)


@dataclass(frozen=True)
class Dialect:
    """What the user has said about a text table. None leaves it to be worked out."""

    delimiter: str | None = None
    decimal: str | None = None
    first_line: int | None = None
    last_line: int | None = None
    curves: str | None = None

    @property
    def has_lines(self) -> bool:
        return bool(self.first_line or self.last_line)

    @classmethod
    def of(
        cls, delimiter: str | None, decimal: str | None, lines: str | None, curves: str | None
    ) -> "Dialect":
        """Check the user's words. A mark may be given by its name."""
        marks = {name.removesuffix("s"): mark for mark, name in DELIMITERS.items()}
        marks |= {r"\t": "\t", "point": "."}
        if delimiter and (delimiter := marks.get(delimiter, delimiter)) not in DELIMITERS:
            names = "comma, semicolon, tab, space or bar"
            raise InputError(f"delimiter must be {names}, not {delimiter!r}")
        if decimal and (decimal := marks.get(decimal, decimal)) not in (".", ","):
            raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
        if not (span := re.fullmatch(r"([1-9]\d*)?:([1-9]\d*)?", str(lines or ":"))):
            raise InputError(f"lines must be FIRST:LAST from 1, like 20:4007 or 20:, not {lines!r}")
        first, last = (int(number) if number else None for number in span.groups())
        curves = curves and choice("curves", curves, ["rows", "columns"])
        return cls(delimiter, decimal, first, last, curves)


def decode(data: bytes) -> str:
    """The text in `data`, with newlines as its line ends."""
    # Numbers are no prose, so the library is left only to find an encoding in which they are valid.
    text = str(
        from_bytes(data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS)[0]
    )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split(line: str, delimiter: str) -> list[str]:
    """The cells of a line, without quotes or padding. A blank line or a comment has none."""
    if not line.strip() or _COMMENT.match(line):
        return []
    if not line.isascii():
        line = line.translate(_TO_ASCII)
    if "#" in line:
        line = _TRAILING_COMMENT.sub("", line)
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
        if ":" in line:
            line = _DATE_TIME_GAP.sub("T", line)
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = [cell for cell in line.split(delimiter) if cell or delimiter != " "]
    cells = [cell.strip() for cell in cells]
    # Between these delimiters, and only there, "1 234" cannot be two cells.
    return list(map(_tied, cells)) if delimiter in ";|\t" and cells[1:] and " " in line else cells


def _tied(cell: str) -> str:
    return cell.replace(" ", "\N{NO-BREAK SPACE}") if _SPACED_THOUSANDS.fullmatch(cell) else cell


def uncomment(line: str) -> str:
    mark = _COMMENT.match(line)
    return line[mark.end() :] if mark else line


def comment_words(line: str) -> list[str]:
    return re.findall(r"[^\W\d]+", line) if _COMMENT.match(line) else []


def is_number(cell: str) -> bool:
    """Whether `cell` is a number in any notation."""
    return POINT.matches(cell) or COMMA.matches(cell)


def is_value(cell: str) -> bool:
    return is_number(cell) or bool(is_date(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_text(cell: str) -> bool:
    return not (is_value(cell) or is_missing(cell))


def is_damaged(cell: str) -> bool:
    """Whether `cell` is a spoilt number, such as `<0.1` or `#DIV/0!`, and so no title or footer."""
    return _DAMAGED.fullmatch(cell) is not None and not is_value(cell)


def day_orders(cells: list[str]) -> list[bool]:
    """Each of True, for the day before the month, and False that reads all `cells` as dates."""
    orders = [order for order in (False, True) if cells and all(_date(order, c) for c in cells)]
    return orders[:1] if all(_date(False, c) == _date(True, c) for c in cells) else orders


def parse_date(orders: list[bool], cell: str) -> np.datetime64:
    """A date, given its column's `day_orders`. A zoned time becomes UTC."""
    if is_missing(cell):
        return np.datetime64("NaT", "us")
    if len(orders) > 1:
        raise ValueError("could have its day or its month first: write 2024-01-31, or --x none")
    if not (time := _date(any(orders), cell)):
        raise ValueError("is not a date like the others")
    return np.datetime64(time, "us")


def _date(day_first: bool, cell: str) -> datetime.datetime | None:
    if not (match := _DATE.fullmatch(cell)):
        return None
    day, first, mark, second, minute, seconds, zone = match.groups("")
    is_open = first.isdigit() and second.isdigit() and len(first) <= 2
    day_first = is_open and (day_first or mark == ".")  # Nobody writes MONTH.DAY.YEAR.
    try:
        date, clock = _parse(day, dayfirst=day_first), _parse((minute or "0:00") + zone)
    except (ValueError, OverflowError):
        return None
    if is_open and int(first) != (date.day if day_first else date.month):
        return None  # dateutil swaps the two where the order that it was given is impossible.
    shift = datetime.timedelta(seconds=float(seconds.replace(",", ".") or 0))
    shift -= clock.utcoffset() or datetime.timedelta()
    return datetime.datetime.combine(date, clock.time()) + shift


_parse = functools.lru_cache(2**12)(parser.parse)  # It is slow, but days and minutes recur.
