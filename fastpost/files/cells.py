"""What a text table is made of: text, its cells, and the numbers and dates in them."""

import csv
import datetime
import functools
import math
import re

from charset_normalizer import from_bytes
from dateutil import parser
from pyarrow.csv import ConvertOptions

ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
COMMENT_MARKS = ("#", "%", "//", "!")
MISSING_WORDS = (*ConvertOptions().null_values, "None", "<NA>")

_SHEET_ERROR = r"[#](?:DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"
COMMENT = re.compile(rf"^\s*(?!#N/A|{_SHEET_ERROR})(?:{'|'.join(COMMENT_MARKS)})+")
_TRAILING_COMMENT = re.compile(r"(?<=\d) +#.*|(?<=\d)\t+# .*")
_SPACED_NUMBER = re.compile(r'(?<![^;|\t"]) *[+-]?[1-9]\d{0,2}( \d{3})+([.,]\d+)? *(?![^;|\t"])')
_DATE_TIME_GAP = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.Z+-]*)?"
# dateutil finds a date in almost anything, so it is given only a day, a month and a whole year.
_DATE = re.compile(
    r"""(?ix) (?=.*\d{4}) ( (\d+|[a-z]+) ([-/.]|,?\s) (\d+|[a-z]+) (?:\3|,\s) \d+ )
    (?: (?:T|,?\s) (\d\d?:\d\d) (?: :([0-5]\d(?:[.,]\d+)?) )? (\s? (?:[AP]M|Z|[+-][\d:]+))? )?"""
)
_GROUP_MARKS = "'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_TO_ASCII = str.maketrans("\u2212\uff0d\uff0b\uff0e", "--+.")  # The minus, and full-width marks.


class Notation:
    """One way of writing numbers: a decimal mark and, if `grouped`, marks between thousands."""

    def __init__(self, decimal: str, grouped: bool) -> None:
        marks = _GROUP_MARKS + ("," if decimal == "." else ".")
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+|\d+)" if grouped else r"\d+"
        mantissa = rf"(?:{whole}(?:[{decimal}]\d+|\.(?!\d))?|[{decimal}]\d+)"
        self.pattern = rf"(?i:[+-]?(?:{mantissa}(?:[ed][+-]?\d+)?|inf|infinity))"
        self.decimal, self.matches = decimal, re.compile(self.pattern).fullmatch
        self._to_python = str.maketrans(f"{decimal}Dd", ".ee", marks)

    def parse(self, cell: str) -> float:
        """The number in `cell`, or NaN if it is missing. A ValueError says what else it is."""
        if self.matches(cell):
            return float(cell.translate(self._to_python))
        if is_missing(cell):
            return math.nan
        hint = "; --decimal sets the decimal mark" if is_number(cell) else ""
        raise ValueError(f"is not a number{hint}")


POINT, COMMA = Notation(".", grouped=True), Notation(",", grouped=True)
_NUMBER = f"{POINT.pattern}|{COMMA.pattern}"
_MISSING = f"(?i:{'|'.join(map(re.escape, MISSING_WORDS))})"

is_number = re.compile(_NUMBER).fullmatch
is_date = re.compile(_ISO_DATE).fullmatch
is_time = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: [AP]M)?").fullmatch
is_value = re.compile(f"{_NUMBER}|{_ISO_DATE}").fullmatch
is_missing = re.compile(_MISSING).fullmatch
is_text = re.compile(f"(?!(?:{_NUMBER}|{_ISO_DATE}|{_MISSING})$)").match
# A spoilt number is no title or footer.
is_damaged = re.compile(
    rf"""(?x) {_SHEET_ERROR}
    | (?:approx\.?|about|ca\.?|circa|[~<>≈≤≥]) \s* [+-]?\d.*  # hedged
    | (?!(?:{_NUMBER})$) [+-]?\d+[.,]\d+ [^\s\d.,]{{1,3}} \d*  # with a stray letter
    | (?!(?:{_NUMBER}|\d+[.-]\d+[.-]\d\d+)$) [.,+-]*\d[\d.,+-]*  # with a stray mark, but no date"""
).fullmatch


def decode(data: bytes) -> str:
    """The text in `data`, with newlines as its line ends."""
    # Numbers are no prose, so the library is left only to find an encoding in which they are valid.
    found = from_bytes(data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS)
    return str(found[0]).replace("\r\n", "\n").replace("\r", "\n")


def split(line: str, delimiter: str) -> list[str]:
    """The cells of a line, without quotes or padding. A blank line or a comment has none."""
    if not line.strip() or COMMENT.match(line):
        return []
    line = line if line.isascii() else line.translate(_TO_ASCII)
    line = _TRAILING_COMMENT.sub("", line) if "#" in line else line
    if delimiter == " ":
        line = (_DATE_TIME_GAP.sub("T", line) if ":" in line else line).replace("\t", " ").strip()
    elif delimiter != "," and " " in line and delimiter in line:  # Here "1 234" is one cell.
        line = _SPACED_NUMBER.sub(lambda number: number[0].strip().replace(" ", "\xa0"), line)
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    return [cell.strip() for cell in line.split(delimiter) if cell or delimiter != " "]


def day_orders(cells: list[str]) -> list[bool]:
    """Each of True, for the day before the month, and False that reads all `cells` as dates."""
    orders = [order for order in (False, True) if cells and all(_date(order, c) for c in cells)]
    return orders[:1] if all(_date(False, c) == _date(True, c) for c in cells) else orders


def parse_date(orders: list[bool], cell: str) -> datetime.datetime | None:
    """A date, given its column's `day_orders`, or None if missing. A zoned time becomes UTC."""
    if len(orders) > 1:
        raise ValueError("could have its day or its month first: write 2024-01-31, or --x none")
    if not (time := _date(any(orders), cell)) and not is_missing(cell):
        raise ValueError("is not a date like the others")
    return time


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
