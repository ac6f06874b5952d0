"""Columns, whichever format holds them: a `Source` offers them and a `Table` has them in memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from ..checks import Array, Floats, InputError
from ..parallel import threaded_map

MAX_VALUES = 2**28
LISTED_NAMES = 30

Kind = Literal["numbers", "dates", "text"]
Chunk = list[Array]


@dataclass(frozen=True)
class Column:
    index: int
    kind: Kind
    name: str = ""
    unit: str = ""
    aliases: tuple[str, ...] = ()
    """Its cells in every row of the header, any of which selects it."""
    date_formats: tuple[str, ...] = ()
    """The formats that fit it, if it holds dates as text that is not ISO 8601."""
    has_times: bool = False
    """Whether the next column holds the time of day of each of its dates."""

    @property
    def label(self) -> str:
        return f"{self.name} [{self.unit}]" if self.unit else self.name

    def __str__(self) -> str:
        return f"{self.index + 1} {self.label!r}" if self.label else str(self.index + 1)


class Source(ABC):
    """An open file."""

    columns: Sequence[Column]
    rows: int | None = None
    """The number of rows, if the file states it."""
    is_image: bool = False
    """Whether the file's own form says that it is one 2-D array, and no list of columns."""

    @abstractmethod
    def chunks(self, columns: Sequence[Column], complete: Column | None = None) -> Iterator[Chunk]:
        """Yield `columns` piece by piece, once. The column `complete` may have no missing value."""

    @abstractmethod
    def describe(self) -> str:
        """How the file was understood, once it has been read."""

    @property
    def usable(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "text"]

    def load(self, columns: Sequence[Column], complete: Column | None = None) -> "Table":
        chunks, size = [], 0
        for chunk in self.chunks(columns, complete):
            chunks.append(chunk)
            size += sum(map(len, chunk))
            check_size((size,))
        if size == 0:
            raise InputError("found no rows of numbers")
        arrays = threaded_map(np.concatenate, list(zip(*chunks, strict=True)))
        return Table(tuple(columns), tuple(arrays), self.describe())


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The numbers in a file, as float64 with NaN where one is missing. Dates are datetime64.

    `table["name"]` or `table[0]` is a column, and `numpy.asarray(table)` all of them.
    """

    columns: tuple[Column, ...]
    arrays: tuple[Array, ...]
    description: str

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def x(self) -> Array | None:
        """The first of two columns, or None if there is only one."""
        x, _ = choose_axes(self.columns)
        return None if x is None else self.arrays[self.columns.index(x)]

    @property
    def y(self) -> Array:
        """The only column, or the second of two."""
        _, y = choose_axes(self.columns)
        return self.arrays[self.columns.index(y)]

    @property
    def values(self) -> Floats:
        """The columns of numbers side by side: an image's pixels, or a 1-D array for one column."""
        numbers = [array for array in self.arrays if array.dtype.kind == "f"]
        return numbers[0].copy() if len(numbers) == 1 else np.column_stack(numbers)

    def __getitem__(self, key: str | int) -> Array:
        return self.arrays[
            self.columns.index(find_column(self.columns, key)) if isinstance(key, str) else key
        ]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.values, dtype)

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __repr__(self) -> str:
        return (
            f"<Table of {len(self):,} rows ({self.description}), columns {listing(self.columns)}>"
        )


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise InputError(
            f"holds more than {MAX_VALUES:,} values, the most that is read into memory"
        )


def listing(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:LISTED_NAMES]))
    return f"{shown} and {len(items) - LISTED_NAMES:,} more" if len(items) > LISTED_NAMES else shown


def find_column(columns: Sequence[Column], key: str | int) -> Column:
    """A column by its name, in any letter case, or by its number counted from 1."""
    word = str(key).strip()
    matches = (
        [c for c in columns if word == str(c.index + 1)]
        or [c for c in columns if word in (c.name, c.label)]
        or [
            c
            for c in columns
            if word.casefold() in map(str.casefold, (c.name, c.label, *c.aliases))
        ]
        or [
            c
            for c in columns
            if c.name.casefold().startswith((f"{word} (".casefold(), f"{word} [".casefold()))
        ]
    )
    if not matches or not word:
        raise InputError(f"there is no column {word!r}; the columns are {listing(columns)}")
    if len(matches) > 1:
        raise InputError(
            f"{word!r} could be any of the columns {listing(matches)}: give its number"
        )
    if matches[0].kind == "text":
        raise InputError(f"column {matches[0]} holds text, not numbers or dates like 2024-01-31")
    return matches[0]


def choose_axes(
    columns: Sequence[Column],
    x: str | None = None,
    y: str | None = None,
    taken: Column | None = None,
) -> tuple[Column | None, Column]:
    """The columns x and y. Of two, `taken` aside, the first is x unless the user says otherwise."""
    free = [column for column in columns if column.kind != "text" and column != taken]
    if [column.name.lower() for column in free] == ["y", "x"] or [
        column.kind for column in free
    ] == ["numbers", "dates"]:
        free.reverse()
    x_column = None if x is None or x.lower() == "none" else find_column(columns, x)
    if y is not None:
        y_column = find_column(columns, y)
    elif len(free) <= 2 and (others := [column for column in free if column != x_column]):
        y_column = others[-1]
    else:
        raise InputError(
            f"choose columns with --x and --y, by name or number, from {listing(columns)}"
        )
    if y_column.kind == "dates":
        raise InputError(
            f"column {y_column} holds dates, which can only be x: choose with --x and --y"
        )
    if x is None and len(free) == 2 and y_column == free[1]:
        x_column = free[0]
    return x_column, y_column
