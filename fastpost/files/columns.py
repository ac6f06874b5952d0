"""Choosing among a file's columns and parts, and asking where the choice is not plain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ..checks import Array, InputError

LISTED_NAMES = 30
AXIS_ROWS = 10  # Noise rises or falls for so long once in two million tries.
IMAGE_WIDTH = 8  # A 2-D array that is narrower than this is a list of columns, and no image.

Kind = Literal["numbers", "dates", "text"]


@dataclass(frozen=True)
class Column:
    index: int
    kind: Kind
    name: str = ""
    unit: str = ""
    aliases: tuple[str, ...] = ()
    """Its cells in every row of the header, any of which selects it."""
    is_axis: bool = False
    """Whether the file itself says that these are the positions of the other columns."""
    may_be_infinite: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} [{self.unit}]".strip() if self.unit else self.name

    def __str__(self) -> str:
        return f"{self.index + 1} {self.label!r}" if self.label else str(self.index + 1)


class Lines(NamedTuple):
    """Where the rows of a table lie in its text."""

    first: int
    gaps: Array
    """The number of rows above each line that was skipped."""

    def of(self, row: int) -> int:
        return self.first + row + int(np.searchsorted(self.gaps, row, "right"))

    def spans(self, starts: Iterable[int], rows: int) -> str:
        """The option that chooses each part, if the table is cut before the rows `starts`."""
        parts = pairwise([0, *starts, rows])
        return listing([f"--lines {self.of(start)}:{self.of(stop - 1)}" for start, stop in parts])


def listing(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:LISTED_NAMES]))
    return f"{shown} and {len(items) - LISTED_NAMES:,} more" if len(items) > LISTED_NAMES else shown


def pick(names: Sequence[str], key: str | None, option: str = "--dataset", about: str = "") -> int:
    """The index of a part of a file, given by its name in any letter case or its number from 1."""
    if not names:
        raise InputError("holds no data")
    if key is None and len(names) == 1:
        return 0
    for spellings in names, [name.casefold() for name in names]:
        if key and spellings.count(word := key if spellings is names else key.casefold()) == 1:
            return spellings.index(word)
    if key and key.isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    unknown = about if key is None else f"{key!r} does not name one part: "
    parts = listing(list(map(repr, names)))
    raise InputError(f"{unknown}choose with {option} from {parts}, by name or number")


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
    columns: Sequence[Column],
    x: str | None = None,
    y: str | None = None,
    taken: Column | None = None,
) -> tuple[Column | None, Column]:
    """The columns x and y, `taken` aside. Unasked, x is the file's axis or the first of two."""
    free = [column for column in columns if column.kind != "text" and column != taken]
    names, kinds = [column.name.lower() for column in free], [column.kind for column in free]
    axis = next((column for column in free if column.is_axis and len(free) > 1), None)
    if not axis and (names == ["y", "x"] or kinds == ["numbers", "dates"]):
        free.reverse()
    x_column = None if x is None or x.lower() == "none" else find_column(columns, x)
    if y is not None:
        y_column = find_column(columns, y)
    elif len(free) <= 2 and (others := [column for column in free if column != x_column]):
        y_column = others[-1]
    else:
        options = "a column with --y" if axis else "columns with --x and --y"
        choices = listing([column for column in columns if column != axis])
        raise InputError(f"choose {options}, by name or number, from {choices}")
    if y_column.kind == "dates":
        raise InputError(f"column {y_column} holds dates, which can only be x: choose with --y")
    if x is None and y_column == axis:
        raise InputError(f"column {axis} is the axis: choose another with --y")
    if x is None and (axis or (len(free) == 2 and y_column == free[1])):
        x_column = axis or free[0]
    return x_column, y_column


def is_monotonic(values: Array) -> bool:
    """Whether each value is above the one before it, or each is below."""
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def restarts(x: Array) -> list[int]:
    """The rows at which `x` turns round or starts again, if it does so between long runs."""
    rises, falls = x[1:] > x[:-1], x[1:] < x[:-1]
    if not (rises.any() and falls.any()):
        return []
    moves = np.flatnonzero(rises | falls)
    turns = np.flatnonzero(np.diff(rises[moves])) + 1
    rows = moves[turns[np.diff(turns, prepend=-1) > 1]] + 1  # A jump back turns twice.
    return list(map(int, rows)) if max(len(rows) + 1, len(turns) / 2) * AXIS_ROWS <= len(x) else []


def check_axis(column: Column, x: Array, y: Column, lines: Lines | None) -> None:
    """Refuse to take a column as x unasked, unless it plainly is the axis of one curve."""
    if is_monotonic(x):
        return
    starts, ordered = restarts(x), f"--x none --y {y.index + 1}"
    is_named = column.is_axis or column.kind == "dates" or column.name.lower() == "x"
    if starts:
        one = f"{lines.spans(starts, len(x))} for one run, " if lines else ""
        raise InputError(
            f"column {column} turns round or starts again, in {len(starts) + 1:,} runs: pass {one}"
            f"{ordered} for all the rows in their order, or --x {column.index + 1} to fit every run"
        )
    is_scattered = (x[1:] > x[:-1]).any() and (x[1:] < x[:-1]).any()
    if not is_named and (is_scattered or len(np.unique(x)) < min(AXIS_ROWS, len(x) / 2)):
        raise InputError(
            f"column {column} is no axis, as it neither rises nor falls throughout: pass {ordered} "
            f"or --x none --y {column.index + 1} for one column by itself, "
            f"or name the positions with --x {column.index + 1} or --x {y.index + 1}"
        )
