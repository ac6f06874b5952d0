"""Text tables whose curves may lie along the rows: one long row, or spectra under their axis."""

from dataclasses import replace
from itertools import takewhile
from typing import IO

import numpy as np

from ..checks import Floats, InputError
from .arrays import ArraySource, Variable
from .cells import Dialect, split, uncomment
from .columns import IMAGE_WIDTH, Column, is_monotonic
from .layout import Layout, starts_with_axis
from .table import Source
from .text import TextSource, read_head


def open_text(file: IO[bytes], dialect: Dialect, form: str = "") -> Source:
    head, blocks = read_head(file, dialect)
    source = TextSource(head, blocks, dialect, form)
    layout, stop = source.layout, source.columns[-1].index + 1
    if "\n" not in head.strip() and layout.shape.width > 2:
        cells = [Column(index, "numbers") for index in range(layout.shape.valued[0], stop)]
        return ArraySource(f"{source.form}; one row", Variable(source.load(cells).values.ravel()))
    if not dialect.first_line and _first_row_is_axis(source, head, dialect):
        source = TextSource(head, blocks, replace(dialect, first_line=layout.start + 2), form)
    axis = _axis(next(filter(str.strip, reversed(source.header)), ""), layout)
    has_labels = starts_with_axis(source.layout.rows) or source.columns[0].kind == "dates"
    axis = axis[1:] if has_labels and len(axis) == stop else axis  # The corner is no position.
    if not 0 < len(axis) <= stop:
        if dialect.curves == "rows":
            raise InputError(f"has no axis of {IMAGE_WIDTH} or more positions above its rows")
        return source
    has_two_axes = has_labels and len(axis) == stop - 1
    is_numbering = np.array_equal(axis, np.arange(len(axis)))  # pandas' names for unnamed columns
    if (dialect.curves or ("columns" if has_two_axes or is_numbering else "rows")) == "columns":
        source.columns = [replace(c, is_axis=has_two_axes and not c.index) for c in source.columns]
        source.form += "; curves in columns, unless --curves rows"
        return source
    table = source.load([Column(index, "numbers") for index in range(stop - len(axis), stop)])
    x, lines = Variable(axis), source.lines()
    curves = [Variable(y, f"line {lines.of(row)}", axis=x) for row, y in enumerate(table.values)]
    turned = ArraySource(f"{source.describe()}; curves in rows, unless --curves columns", *curves)
    turned.header = source.header
    return turned


def _first_row_is_axis(source: TextSource, head: str, dialect: Dialect) -> bool:
    """Whether it could be one, and either starts with empty cells or is unlike every other row."""
    layout, delimiter = source.layout, source.layout.shape.delimiter
    line = head.split("\n", layout.start + 1)[layout.start]
    if any(column.name for column in source.columns) or not len(axis := _axis(line, layout)):
        return False
    is_indented = sum(map(bool, split(line, delimiter))) == len(axis) < layout.filled
    others = (_axis(delimiter.join(cells), layout) for cells in layout.rows[1:])
    return dialect.curves == "rows" or is_indented or not any(map(len, others))


def _axis(line: str, layout: Layout) -> Floats:
    """The numbers that end a line, if there are many and they rise or fall throughout."""
    cells = [cell for cell in split(uncomment(line), layout.shape.delimiter) if cell]
    numbers = list(takewhile(layout.notation.matches, reversed(cells)))[::-1]
    axis = np.array([layout.notation.parse(cell, may_be_infinite=True) for cell in numbers])
    return axis if len(axis) >= IMAGE_WIDTH and is_monotonic(axis) else axis[:0]
