"""Arrays and columns in binary formats: NumPy, HDF5, Parquet and spreadsheets."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import Array, InputError, floats
from .cells import is_number
from .table import Chunk, Column, Kind, Source, Table, check_size, listing

VALUES_PER_CHUNK = 2**20
# A 2-D array is a list of columns (or of rows) if it is narrower than this, and otherwise an image.
IMAGE_WIDTH = 8
# An array that never turns within this many values is taken for an axis.
AXIS_VALUES = 1000
UNNAMED_INDEX = "__index_level_"


class ArraySource(Source):
    """Columns of arrays that may still be on disk."""

    rows: int

    def __init__(self, arrays: Mapping[str, Any], form: str, *, is_image: bool = False) -> None:
        """`arrays` holds 1-D arrays of one length, or one array that is 2-D or has fields."""
        self._form = form
        self._arrays = list(arrays.values())
        array = self._arrays[0]
        if array.ndim not in (1, 2) or array.size == 0:
            raise InputError(
                f"holds an array of shape {array.shape}, not a list of values or an image"
            )
        self._is_wide = (
            array.ndim == 2 and not is_image and len(array) < min(IMAGE_WIDTH, array.shape[1])
        )
        if array.ndim == 2:
            self.is_image = is_image or min(array.shape) >= IMAGE_WIDTH
            fields = [("", array.dtype)] * array.shape[0 if self._is_wide else 1]
        elif array.dtype.names:
            fields = [(name, array.dtype[name]) for name in array.dtype.names]
        else:
            fields = [(name, each.dtype) for name, each in arrays.items()]
        self.columns = [
            Column(index, _kind(dtype), name) for index, (name, dtype) in enumerate(fields)
        ]
        self.rows = array.shape[1 if self._is_wide else 0]

    def describe(self) -> str:
        return self._form

    def whole(self, column: Column) -> Any:
        """The column as an array that is still on disk, or None if it is part of a larger one."""
        array = self._arrays[column.index if len(self._arrays) > 1 else 0]
        return array if array.ndim == 1 and not array.dtype.names else None

    def load(self, columns: Sequence[Column], complete: Column | None = None) -> Table:
        check_size((self.rows, len(columns)))
        return super().load(columns, complete)

    def chunks(self, columns: Sequence[Column], complete: Column | None = None) -> Iterator[Chunk]:
        step = max(1, VALUES_PER_CHUNK // len(self.columns))
        for start in range(0, self.rows, step):
            rows = slice(start, start + step)
            if len(self._arrays) > 1:
                pieces = [self._arrays[column.index][rows] for column in columns]
            else:
                block = _unmapped(self._arrays[0], (slice(None), rows) if self._is_wide else rows)
                pieces = [self._column_of(block, column) for column in columns]
            yield [
                _converted(piece, column, start)
                for piece, column in zip(pieces, columns, strict=True)
            ]

    def _column_of(self, block: Array, column: Column) -> Any:
        if block.ndim == 2:
            return block[column.index] if self._is_wide else block[:, column.index]
        return block[column.name] if block.dtype.names else block


class ParquetSource(Source):
    def __init__(self, path: Path, stack: ExitStack) -> None:
        import pyarrow.parquet
        from pyarrow import types

        self._file = stack.enter_context(
            pyarrow.parquet.ParquetFile(path, buffer_size=VALUES_PER_CHUNK)
        )
        self.rows = self._file.metadata.num_rows
        kinds: dict[Any, Kind] = {types.is_timestamp: "dates", types.is_date: "dates"}
        kinds |= dict.fromkeys([types.is_integer, types.is_floating, types.is_decimal], "numbers")
        # pandas stores its index last. One of unnamed integers only numbers the rows.
        schema = self._file.schema_arrow
        axes = (schema.pandas_metadata or {}).get("index_columns", [])
        fields = [
            field
            for field in sorted(schema, key=lambda field: field.name not in axes)
            if not (field.name.startswith(UNNAMED_INDEX) and types.is_integer(field.type))
        ]
        self._names = [field.name for field in fields]
        self.columns = [
            Column(
                index,
                next((kind for test, kind in kinds.items() if test(field.type)), "text"),
                "" if field.name.startswith(UNNAMED_INDEX) else field.name,
            )
            for index, field in enumerate(fields)
        ]

    def describe(self) -> str:
        return "Parquet"

    def chunks(self, columns: Sequence[Column], complete: Column | None = None) -> Iterator[Chunk]:
        from .arrow import to_numpy

        names = [self._names[column.index] for column in columns]
        # One row group at a time: a reader of the whole file holds on to every buffer it has read.
        for group in range(self._file.num_row_groups):
            try:
                for batch in self._file.iter_batches(VALUES_PER_CHUNK, [group], [*{*names}]):
                    yield [to_numpy(batch[name]) for name in names]
            except (ValueError, OSError) as error:
                raise InputError(f"cannot be read: {error}") from error


def open_npy(path: Path) -> ArraySource:
    return ArraySource({"": np.load(path, mmap_mode="r")}, "NumPy array")


def open_npz(path: Path, dataset: str | None) -> ArraySource:
    import zipfile

    with zipfile.ZipFile(path) as archive:
        check_size(
            (sum(member.file_size for member in archive.infolist()) // np.float64().itemsize,)
        )
    with np.load(path) as archive:
        arrays = {name: array for name, array in archive.items() if isinstance(array, np.ndarray)}
    return _choose_arrays(arrays, dataset, "NumPy archive")


def open_hdf5(path: Path, dataset: str | None, stack: ExitStack) -> ArraySource:
    import h5py

    file = stack.enter_context(h5py.File(path, "r", locking=False))
    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)
    arrays = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
    return _choose_arrays(arrays, dataset and dataset.lstrip("/"), "HDF5")


def sheet_as_text(path: Path, sheet: str | None) -> tuple[str, str]:
    """A sheet's name, and its cells between tabs with one line per row."""
    try:
        from python_calamine import CalamineWorkbook
    except ImportError:
        raise InputError(
            "reading spreadsheets needs an extra: in fastpost's folder, run pip install '.[excel]'"
        ) from None

    with CalamineWorkbook.from_path(path) as book:
        parts = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = {part.name: part.to_python(skip_empty_area=False) for part in parts if part.height}
    numeric = [
        name
        for name, rows in sheets.items()
        if any(is_number(str(cell)) for row in rows for cell in row)
    ]
    name = pick(numeric if sheet is None else list(sheets), sheet, "--sheet")
    rows = sheets[name]
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [" ".join(str(cell).split()) for cell in row] for row in rows
    )
    return name, text.getvalue().replace('""\r\n', "\r\n")


def pick(names: Sequence[str], key: str | None, option: str) -> str:
    """One of the parts of a file, by its name in any letter case or its number counted from 1."""
    if not names:
        raise InputError("holds no data")
    if key is None and len(names) == 1:
        return names[0]
    word = key or ""
    matches = (
        [name for name in names if name == word]
        or [name for name in names if name.casefold() == word.casefold()]
        or [name for number, name in enumerate(names, 1) if str(number) == word]
    )
    if len(matches) != 1:
        unknown = "" if key is None else f"there is no {key!r}: "
        raise InputError(f"{unknown}choose with {option} from {listing(list(map(repr, names)))}")
    return matches[0]


def _choose_arrays(arrays: Mapping[str, Any], dataset: str | None, form: str) -> ArraySource:
    """Several 1-D arrays of one length are a table's columns. Otherwise one array is the data."""
    arrays = {name: array for name, array in arrays.items() if array.shape}
    shapes = {array.shape for array in arrays.values()}
    if dataset is None and len(arrays) > 1 and len(shapes) == 1 and len(shapes.pop()) == 1:
        if len(arrays) == 2:  # Their order means nothing: HDF5's is that of the alphabet.
            arrays = dict(sorted(arrays.items(), key=lambda item: not _is_axis(item[1])))
        return ArraySource(arrays, form)
    name = pick(list(arrays), dataset, "--dataset")
    return ArraySource({name: arrays[name]}, f"{form}, dataset {name!r}")


def _is_axis(array: Any) -> bool:
    if array.dtype.kind not in "iufM":
        return False
    head = array[:AXIS_VALUES]
    return bool((head[1:] > head[:-1]).all() or (head[1:] < head[:-1]).all())


def _unmapped(array: Any, key: Any) -> Any:
    """A slice through a map of its own, since a map keeps every page it has touched in memory."""
    return (
        np.load(str(array.filename), mmap_mode="r")[key]
        if isinstance(array, np.memmap)
        else array[key]
    )


def _kind(dtype: np.dtype[Any]) -> Kind:
    if dtype.kind == "c":
        raise InputError("holds complex numbers: save their real part, imaginary part or magnitude")
    return "dates" if dtype.kind == "M" else "numbers" if dtype.kind in "biuf" else "text"


def _converted(piece: Array, column: Column, start: int) -> Array:
    if column.kind == "dates":
        return np.array(piece)
    return floats(f"column {column}[{start}:]" if start else f"column {column}", piece)
