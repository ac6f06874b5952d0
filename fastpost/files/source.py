"""An open file of any format: what the user has said of it, and the checks of its values."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import Array, InputError, choice
from .cells import DELIMITERS
from .table import AXIS_ROWS, IMAGE_WIDTH, Column, Table, is_monotonic, listing

MAX_VALUES = 2**28
STANDARD_INPUT = "-"
# Nines, the null of well logs, and fill values and overloads, as seven digits show them.
_CODE = re.compile(
    r"(-|9\.?)9\.?9[9.]*|-1e\+\d\d|-999\.25|-3276[78]|1e\+[23]\d|-?9\.9\d*e\+3\d|-?3\.402823e\+38"
)
_MENTION = re.compile(r"missing|fill.?value|no.?data|null|invalid|undefined", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")

Codes = str | float | Sequence[str | float]
MARKS = {name[:-1]: mark for mark, name in DELIMITERS.items()} | {r"\t": "\t", "point": "."}


@dataclass
class Request:
    """`read`'s arguments. Pages, colours and volumes may be wanted `whole`."""

    path: Path
    delimiter: str | None = None
    decimal: str | None = None
    lines: str | None = None
    curves: str | None = None
    dataset: str | None = None
    missing: Codes = ()
    whole: bool = False

    def __post_init__(self) -> None:
        self.closing = ExitStack()
        self.keep = self.closing.enter_context
        self.name = "standard input" if str(self.path) == STANDARD_INPUT else str(self.path)
        choices = {"delimiter": DELIMITERS, "decimal": (".", ","), "curves": ("rows", "columns")}
        for option, allowed in choices.items():
            if word := getattr(self, option):
                setattr(self, option, choice(option, MARKS.get(word, word), allowed))
        if not (span := re.fullmatch(r"([1-9]\d*)?:([1-9]\d*)?", str(self.lines or ":"))):
            raise InputError(f"lines must be FIRST:LAST, like 1:4007 or 20:, not {self.lines!r}")
        self.first_line, self.last_line = (int(end) if end else None for end in span.groups())

    def pick(self, names: Sequence[str], option: str = "--dataset", about: str = "") -> int:
        """The index of the `dataset`, given by its name in any letter case or its number from 1."""
        if not names:
            raise InputError("holds no data")
        key = str(self.dataset or "1" * (len(names) == 1)).lstrip("/")
        folded, numbers = list(map(str.casefold, names)), [str(n + 1) for n in range(len(names))]
        for word, spellings in (key, names), (key.casefold(), folded), (key, numbers):
            if key and spellings.count(word) == 1:
                return spellings.index(word)
        unknown = f"{key!r} does not name one part: " if key else about
        parts = listing(list(map(repr, names)))
        raise InputError(f"{unknown}choose with {option} from {parts}, by name or number")


class Source:
    """Columns that have yet to be read, below the lines of a `header`."""

    rows: int | None = None  # if the file states their number
    is_image = has_channels = False

    def __init__(self, request: Request, form: str, header: Sequence[str] = ()) -> None:
        self.request, self.form, self.columns = request, form, list[Column]()
        given = np.ravel(request.missing).tolist()
        self._asks, self._codes_found = "none" not in given, set[float]()
        mentions = " ".join(filter(_MENTION.search, header if self._asks else ()))
        self._mentioned = set(map(float, _NUMBER.findall(mentions)))
        self.codes = {*map(float, {*given} - {"none"}), *filter(_is_code, self._mentioned)}

    def stored(self, columns: Sequence[Column]) -> Iterator[list[Any]]:
        """Yield `columns` in chunks, as the file has them, and last their lines if it has any."""
        raise NotImplementedError

    def describe(self) -> str:
        """How the file was understood, once it has been read."""
        codes = [f"{code:.7g} marks missing values" for code in sorted(self._codes_found)]
        return "; ".join([self.form, *codes])

    @property
    def usable(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "text"]

    def chunks(self, columns: Sequence[Column], **roles: Column | None) -> Iterator[list[Any]]:
        """The stored chunks, with NaN for codes. Only `sd` may be infinite, and `x` has no NaN."""
        with library_errors():
            done = 0
            for chunk in self.stored(columns):
                self._blank_codes(columns, chunk)
                for column, values in zip(columns, chunk, strict=False):
                    bad = ~np.isfinite(values) if column == roles.get("x") else np.isinf(values)
                    if bad.any() and column != roles.get("sd"):
                        at, lines = bad.argmax(), chunk[len(columns) :]
                        row = f"line {np.r_[*lines][at]:,}" if lines else f"[{done + at}]"
                        fault = "infinite; leave it empty" if np.isinf(values[at]) else "missing"
                        raise InputError(f"{row}, column {column}: the value is {fault}")
                done += len(values)
                yield chunk

    def load(self, columns: Sequence[Column], **roles: Column | None) -> Table:
        check_size((self.rows or 0) * len(columns))
        buffers, lines, rows = [bytearray() for _ in columns], [], 0
        for chunk in self.chunks(columns, **roles):
            check_size(len(columns) * (rows := rows + len(chunk[0])))
            for buffer, values in zip(buffers, chunk, strict=False):
                buffer += np.ascontiguousarray(values).view(np.uint8).data  # It grows in place.
            lines += chunk[len(columns) :]
        if rows == 0:
            raise InputError("found no rows of numbers")
        arrays = map(np.frombuffer, buffers, (values.dtype for values in chunk))
        return Table(tuple(columns), tuple(arrays), self.describe(), tuple(lines))

    def _blank_codes(self, columns: Sequence[Column], chunk: list[Array]) -> None:
        """Put NaN for known codes. Ask about an extreme that looks like one and stands apart."""
        found = {}
        for index, (column, values) in enumerate(zip(columns, chunk, strict=False)):
            is_axis = column.index == 0 and len(values) >= AXIS_ROWS and is_monotonic(values)
            if column.kind == "numbers" and not is_axis:  # An axis may run through a code.
                for code in self.codes:  # It may have been stored as float32.
                    if (is_code := np.isclose(values, code, rtol=1e-7, atol=0)).any():
                        self._codes_found.add(code)
                        values = np.where(is_code, np.nan, values)
                chunk[index] = found[f"column {column}"] = values
        if len(found) >= IMAGE_WIDTH:  # Of so many columns, one may end at 999 by chance.
            found = {"the table": np.concatenate([*found.values()])}
        for where, values in found.items() if self._asks and not self.is_image else ():
            for end in (f.reduce(values) for f in (np.fmin, np.fmax) if len(values) >= AXIS_ROWS):
                if (_is_code(end) or end in self._mentioned) and _stands_apart(end, values):
                    raise InputError(
                        f"{end:.7g} in {where} looks like a code for a missing value: "
                        f"pass --missing {end:.7g} if it is one, or --missing none if it is data"
                    )


def _is_code(number: float) -> bool:
    return _CODE.fullmatch(f"{number:.7g}") is not None


def _stands_apart(end: float, values: Array) -> bool:
    """Whether it alone is negative, or is further from the rest than their quartiles are apart."""
    rest = np.unique(values[np.isfinite(values) & (values != end)])
    spread = np.ptp(np.quantile(rest, [0.25, 0.75])) if len(rest) > 1 else None
    return spread is not None and bool(end < 0 <= rest[0] or abs(rest - end).min() > spread)


@contextmanager
def library_errors() -> Iterator[None]:
    """Each format's library has its own errors for a broken file, and may not be installed."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        extra = "excel" if error.name == "python_calamine" else "formats"
        advice = f"in fastpost's folder, run pip install '.[{extra}]'"
        raise InputError(f"is read by {error.name}, which is not installed: {advice}") from None
    except Exception as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(f"holds more than {MAX_VALUES:,} values, the most that is read at once")
