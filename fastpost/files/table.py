"""Columns, whichever format holds them: a `Source` offers them and a `Table` has them in memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ..checks import Array, Floats, InputError
from ..parallel import threaded_map
from .cells import Dialect
from .columns import IMAGE_WIDTH, Column, Lines, check_axis, choose_axes, find_column, listing
from .missing import MissingCodes

MAX_VALUES = 2**28

Chunk = list[Array]


@dataclass(frozen=True)
class Request:
    """A file to open, what the user has said of it, and the stack that will close it."""

    path: Path
    dialect: Dialect
    dataset: str | None
    stack: ExitStack


class Source(ABC):
    """An open file."""

    columns: Sequence[Column]
    form: str
    missing = MissingCodes(["none"])
    header: Sequence[str] = ()
    rows: int | None = None
    """The number of rows, if the file states it."""
    is_image: bool = False
    """Whether the file's own form says that it is one 2-D array, and no list of columns."""

    @abstractmethod
    def stored(self, columns: Sequence[Column], complete: Column | None) -> Iterator[Chunk]:
        """Yield `columns` piece by piece, once. The column `complete` may have no missing value."""

    def lines(self) -> Lines | None:
        """Where the rows that were loaded lie, if the file has lines."""
        return None

    def describe(self) -> str:
        """How the file was understood, once it has been read."""
        codes = [f"{code:.7g} marks missing values" for code in sorted(self.missing.found)]
        return "; ".join([self.form, *codes])

    @property
    def usable(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "text"]

    def chunks(self, columns: Sequence[Column], complete: Column | None = None) -> Iterator[Chunk]:
        """The stored chunks, with NaN for codes. The first is searched for codes not yet known."""
        with library_errors():
            for number, stored in enumerate(self.stored(columns, complete)):
                chunk = list(map(self.missing.blank, columns, stored))
                if number == 0:
                    self._check(columns, chunk)
                yield chunk

    def load(self, columns: Sequence[Column], complete: Column | None = None) -> "Table":
        check_size(self.rows or 0, len(columns))
        chunks, size = [], 0
        for chunk in self.chunks(columns, complete):
            chunks.append(chunk)
            check_size(size := size + sum(map(len, chunk)))
        if size == 0:
            raise InputError("found no rows of numbers")
        arrays = threaded_map(np.concatenate, list(zip(*chunks, strict=True)))
        self._check(columns, arrays)
        return Table(tuple(columns), tuple(arrays), self.describe(), self.lines())

    def _check(self, columns: Sequence[Column], chunk: Chunk) -> None:
        if self.is_image:
            return
        numbers = {
            f"column {c}": v for c, v in zip(columns, chunk, strict=True) if v.dtype == float
        }
        if len(numbers) >= IMAGE_WIDTH:  # Of so many columns, one may end at 999 by chance.
            numbers = {"the table": np.concatenate([*numbers.values()])}
        for where, values in numbers.items():
            self.missing.check(values, where)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The numbers in a file, as float64 with NaN where one is missing. Dates are datetime64.

    `table["name"]` or `table[0]` is a column, and `numpy.asarray(table)` all of them.
    """

    columns: tuple[Column, ...]
    arrays: tuple[Array, ...]
    description: str
    lines: Lines | None
    is_chosen: bool = False
    """Whether the user named the columns, so that x need not look like an axis."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def x(self) -> Array | None:
        """The first of two columns, or None if there is only one."""
        return self._curve()[0]

    @property
    def y(self) -> Array:
        """The only column, or the second of two."""
        return self._curve()[1]

    @property
    def values(self) -> Floats:
        """The columns of numbers side by side: an image's pixels, or a 1-D array for one column."""
        numbers = [array for array in self.arrays if array.dtype.kind == "f"]
        return numbers[0].copy() if len(numbers) == 1 else np.column_stack(numbers)

    def _curve(self) -> tuple[Array | None, Array]:
        x, y = choose_axes(self.columns)
        arrays = dict(zip(self.columns, self.arrays, strict=True))
        if x and not self.is_chosen:
            check_axis(x, arrays[x], y, self.lines)
        return arrays[x] if x else None, arrays[y]

    def __getitem__(self, key: str | int) -> Array:
        index = self.columns.index(find_column(self.columns, key)) if isinstance(key, str) else key
        return self.arrays[index]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.values, dtype)

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __repr__(self) -> str:
        columns = listing(self.columns)
        return f"<Table of {len(self):,} rows ({self.description}), columns {columns}>"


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


def check_size(*shape: int) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"holds more than {MAX_VALUES:,} values, the most that is read at once")
