"""What a line of a text table is made of: cells, and the numbers and dates in them."""

import csv
import datetime
import math
import re
from dataclasses import dataclass

import numpy as np

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
COMMENT_MARKS = ("#", "%", "//", "!")
MISSING_WORDS = (
    "",
    "NaN",
    "nan",
    "-nan",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NULL",
    "null",
    "None",
    "<NA>",
)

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
_QUANTITY = re.compile(r"[<>~$€£(]?\s*[+-]?\d[\d., ]*(?:[%)$€£-]| \D{1,4})?")
_STARTS_AS_NUMBER = re.compile(r"\(?[+-]?\.?\d[^:/]*")
_TIME = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: [AP]M)?")
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.Z+-]*)?")
_DAY_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
)
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DATE_TIME_GAP = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")
_GROUP_MARKS = "'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_TO_ASCII = str.maketrans(
    "\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH PLUS SIGN}\N{FULLWIDTH FULL STOP}", "--+."
)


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

    def parse(self, cell: str) -> float:
        """The number in `cell`, or NaN if it is missing. A ValueError says what else it is."""
        if not self.matches(cell):
            if is_missing(cell):
                return math.nan
            hint = "; --decimal sets the decimal mark" if is_number(cell) else ""
            raise ValueError(f"is not a number{hint}")
        number = float(cell.translate(self._to_python))
        if math.isinf(number):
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


def is_number(cell: str) -> bool:
    """Whether `cell` is a number in any notation."""
    return POINT.matches(cell) or COMMA.matches(cell)


def is_date(cell: str) -> bool:
    return _ISO_DATE.fullmatch(cell) is not None


def is_time(cell: str) -> bool:
    return _TIME.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_text(cell: str) -> bool:
    return not (is_value(cell) or is_missing(cell))


def is_damaged(cell: str) -> bool:
    """Whether `cell` is a spoilt number, such as `<0.1` or `#DIV/0!`, and so no title or footer."""
    return _DAMAGED.fullmatch(cell) is not None and not is_value(cell)


def is_quantity(cell: str) -> bool:
    """Whether `cell` is a number, perhaps with a sign or unit attached, such as `12 %`."""
    return _QUANTITY.fullmatch(cell) is not None


def starts_as_number(cell: str) -> bool:
    """Whether `cell` is a number with anything but a date's or a time's marks after it."""
    return _STARTS_AS_NUMBER.fullmatch(cell) is not None


def date_formats(cells: list[str]) -> list[str]:
    """The common ways to read all of `cells` as dates."""
    formats = [day + time for day in _DAY_FORMATS for time in _TIME_FORMATS]
    for cell in cells:
        formats = [each for each in formats if _is_written_as(each, cell)]
    return formats if cells else []


def _is_written_as(date_format: str, cell: str) -> bool:
    try:
        return bool(datetime.datetime.strptime(cell, date_format))
    except ValueError:
        return False


def parse_date(formats: tuple[str, ...], cell: str) -> np.datetime64:
    """A date in the one format given, or else in ISO 8601. A zoned time becomes UTC."""
    if is_missing(cell):
        return np.datetime64("NaT", "us")
    if len(formats) > 1:
        raise ValueError(
            "could have its day or its month first: write 2024-01-31, or pass --x none"
        )
    try:
        time = (
            datetime.datetime.strptime(cell, *formats)
            if formats
            else datetime.datetime.fromisoformat(cell)
        )
    except ValueError:
        raise ValueError("is not a date like the others") from None
    if time.tzinfo:
        time = time.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(time, "us")
