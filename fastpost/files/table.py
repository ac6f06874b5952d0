"""A file's columns, and the choice among them, which asks wherever it is not plain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from ..checks import Array, Floats, InputError

LISTED_NAMES = 30
AXIS_ROWS = 10  # Noise rises or falls for so long once in two million tries.
IMAGE_WIDTH = 8  # A 2-D array that is narrower than this is a list of columns, and no image.

Kind = Literal["numbers", "dates", "text"]


@dataclass(frozen=True)
class Column:
    """Any of its `aliases`, the cells above it, selects it. The file may say that it `is_axis`."""

    index: int
    kind: Kind
    name: str = ""
    unit: str = ""
    aliases: tuple[str, ...] = ()
    is_axis: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} [{self.unit}]".strip() if self.unit else self.name

    def __str__(self) -> str:
        return f"{self.index + 1} {self.label!r}" if self.label else str(self.index + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The numbers in a file, as float64 with NaN where one is missing. Dates are datetime64.

    `table["name"]` or `table[0]` is a column, and `numpy.asarray(table)` all of them. `lines` are
    those of a text's rows. If the user `has_chosen` the columns, x need not look like an axis.
    """

    columns: tuple[Column, ...]
    arrays: tuple[Array, ...]
    description: str
    lines: tuple[slice | Array, ...] = ()
    has_chosen: bool = False

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def x(self) -> Array | None:
        """The first of two columns, or None if there is only one."""
        return self[x] if (x := self._axes()[0]) else None

    @property
    def y(self) -> Array:
        """The only column, or the second of two."""
        return self[self._axes()[1]]

    def _axes(self) -> tuple[Column | None, Column]:
        x, y = choose_axes(self.columns)
        if x and not self.has_chosen:
            self.check_axis(x, y)
        return x, y

    @property
    def values(self) -> Floats:
        """The columns of numbers side by side: an image's pixels, or a 1-D array for one column."""
        numbers = [array for array in self.arrays if array.dtype.kind == "f"]
        return numbers[0].copy() if len(numbers) == 1 else np.column_stack(numbers)

    def spans(self, starts: Any) -> str:
        """The option that chooses each part, if the table is cut before the rows `starts`."""
        return listing([f"--lines {p[0]}:{p[-1]}" for p in np.split(np.r_[*self.lines], starts)])

    def check_axis(self, column: Column, y: Column) -> None:
        """Refuse to take a column as x unasked, unless it plainly is the axis of one curve."""
        if is_monotonic(x := self[column]):
            return
        number, alone = column.index + 1, f"--x none --y {y.index + 1}"
        if (starts := restarts(x)) and not is_monotonic(self[y]):
            one = f"{self.spans(starts)} for one run, " if self.lines else ""
            raise InputError(
                f"column {column} turns round or starts again, in {len(starts) + 1:,} runs: pass "
                f"{one}{alone} for all the rows in their order, or --x {number} to fit every run"
            )
        is_named = column.is_axis or column.kind == "dates" or column.name.lower() == "x"
        is_scattered = (x[1:] > x[:-1]).any() and (x[1:] < x[:-1]).any()
        if not is_named and (is_scattered or len(np.unique(x)) < min(AXIS_ROWS, len(x) / 2)):
            raise InputError(
                f"column {column} is no axis, as it neither rises nor falls throughout: pass "
                f"{alone} or --x none --y {number} for one column by itself, "
                f"or name the positions with --x {number} or --x {y.index + 1}"
            )

    def __getitem__(self, key: str | int | Column) -> Array:
        key = find_column(self.columns, key) if isinstance(key, str) else key
        return self.arrays[self.columns.index(key) if isinstance(key, Column) else key]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.values, dtype)

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __repr__(self) -> str:
        columns = listing(self.columns)
        return f"<Table of {len(self):,} rows ({self.description}), columns {columns}>"


def listing(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:LISTED_NAMES]))
    return f"{shown} and {len(items) - LISTED_NAMES:,} more" if len(items) > LISTED_NAMES else shown


def find_column(columns: Sequence[Column], key: str | int) -> Column:
    """A column by its name, in any letter case, or by its number counted from 1."""
    word = str(key).strip()
    folded = word.casefold()
    matches = (
        [c for c in columns if word == str(c.index + 1)]
        or [c for c in columns if word in (c.name, c.label)]
        or [c for c in columns if folded in map(str.casefold, (c.name, c.label, *c.aliases))]
        or [c for c in columns if c.name.casefold().startswith((f"{folded} (", f"{folded} ["))]
    )
    if not matches or not word:
        raise InputError(f"there is no column {word!r}; the columns are {listing(columns)}")
    if len(matches) > 1:
        raise InputError(f"{word!r} could be any of the columns {listing(matches)}: give a number")
    if matches[0].kind == "text":
        raise InputError(f"column {matches[0]} holds text, not numbers or dates like 2024-01-31")
    return matches[0]


def choose_axes(
    columns: Sequence[Column], x: str | None = None, y: str | None = None, sd: Column | None = None
) -> tuple[Column | None, Column]:
    """The columns x and y, `sd` aside. Unasked, x is the file's axis or the first of two."""
    free = [column for column in columns if column.kind != "text" and column != sd]
    names, kinds = [column.name.lower() for column in free], [column.kind for column in free]
    axis = next((column for column in free if column.is_axis and len(free) > 1), None)
    if not axis and (names == ["y", "x"] or kinds == ["numbers", "dates"]):
        free.reverse()
    x_column = None if x is None or x.lower() == "none" else find_column(columns, x)
    others = [column for column in free if column != x_column]
    if y is None and (len(free) > 2 or not others):
        options = "a column with --y" if axis else "columns with --x and --y"
        choices = listing([column for column in columns if column != axis])
        raise InputError(f"choose {options}, by name or number, from {choices}")
    y_column = others[-1] if y is None else find_column(columns, y)
    if y_column.kind == "dates" or (x is None and y_column == axis):
        raise InputError(f"column {y_column} is the axis, or holds dates: choose another with --y")
    if x is None and (axis or free[1:] == [y_column]):
        x_column = axis or free[0]
    return x_column, y_column


def is_monotonic(values: Array) -> bool:
    """Whether each value is above the one before it, or each is below."""
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def restarts(x: Array) -> list[int]:
    """The rows at which `x` turns round or starts again, if it does so between long runs."""
    rises = x[1:] > x[:-1]
    moves = np.flatnonzero(rises | (x[1:] < x[:-1]))
    turns = np.flatnonzero(np.diff(rises[moves])) + 1
    rows = moves[turns[np.diff(turns, prepend=-1) > 1]] + 1  # A jump back turns twice.
    return list(map(int, rows)) if max(len(rows) + 1, len(turns) / 2) * AXIS_ROWS <= len(x) else []
