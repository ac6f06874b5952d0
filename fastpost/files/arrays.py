"""Arrays as columns, and the containers of bare arrays: NumPy's, HDF5, MATLAB's and Parquet."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..checks import Array, InputError, floats
from .source import Request, Source, check_size
from .table import IMAGE_WIDTH, Column, Kind, is_monotonic

VALUES_PER_CHUNK = 2**20
UNNAMED_INDEX = "__index_level_"
KINDS: dict[str, Kind] = {**dict.fromkeys("biufc", "numbers"), "M": "dates", "m": "dates"}
PARQUET_KINDS: dict[Kind, str] = {"numbers": "u?int|half|float|doub|dec", "dates": "times|date|dur"}


class Variable(NamedTuple):
    """An array, which may still be on disk, and the positions along its last dimension."""

    values: Any
    name: str = ""
    unit: str = ""
    axis: "Variable | None" = None


class ArraySource(Source):
    """Variables side by side. A 2-D one, or one with fields, is several columns; a volume, one."""

    def __init__(self, request: Request, form: str, *variables: Variable) -> None:
        super().__init__(request, form)
        self.shape, axis = variables[0].values.shape, variables[0].axis
        if not min(self.shape, default=0) or (len(self.shape) > 2 and not request.whole):
            raise InputError(f"holds an array of shape {self.shape}, not a list or an image")
        is_flat = len(self.shape) == 2 and not self.is_image and min(self.shape) < IMAGE_WIDTH
        self.is_image = len(self.shape) == 2 and not (is_flat or axis)
        self.in_rows = bool(axis) or (is_flat and self.shape[0] < self.shape[1])
        self.rows = self.shape[-1 if self.in_rows else 0]
        self._parts: list[tuple[Any, Any]] = []
        for values, name, unit, _ in [axis, *variables] if axis else variables:
            width = values.shape[0 if self.in_rows else 1] if values.ndim == 2 else 0
            for part in values.dtype.names or range(width) or [...]:
                is_field, index = isinstance(part, str), len(self.columns)
                kind = KINDS.get((values.dtype[part] if is_field else values.dtype).kind, "text")
                label = str(part) if is_field else "" if width else name
                self.columns.append(Column(index, kind, label, unit, (), bool(axis) and not index))
                self._parts.append((values, part))

    def array(self, columns: Sequence[Column]) -> Any:
        """The one array that these columns make up, unread, if its values need no change."""
        values, part = self._parts[columns[0].index]
        is_whole = len(columns) == (self.shape[1] if self.is_image else part is ...)
        if not is_whole or values.dtype.names or self.codes:
            return None
        next(self.chunks(columns))  # This asks about a code for missing values.
        return values

    def stored(self, columns: Sequence[Column]) -> Iterator[list[Array]]:
        parts = [self._parts[column.index] for column in columns]
        arrays, rows = {id(values): values for values, _ in parts}, self.rows or 0
        step = max(1, VALUES_PER_CHUNK * rows // math.prod(self.shape))
        for start in range(0, rows, step):
            span = slice(start, start + step)
            blocks = {key: self._block(values, span) for key, values in arrays.items()}
            pieces = (blocks[id(values)][part].ravel() for values, part in parts)
            yield [p if p.dtype.kind in "mM" else floats("data", p, infinite=True) for p in pieces]

    def _block(self, values: Any, rows: slice) -> Any:
        if isinstance(values, np.memmap):  # A map keeps every page that it has touched in memory.
            values = np.load(str(values.filename), mmap_mode="r")
        block = np.asanyarray(values[..., rows] if self.in_rows else values[rows])
        return block.T if block.ndim == 2 and not self.in_rows else block


class ParquetSource(Source):
    def __init__(self, request: Request) -> None:
        from pyarrow import parquet

        super().__init__(request, "Parquet")
        file = parquet.ParquetFile(request.path, buffer_size=VALUES_PER_CHUNK)
        self._file, self.rows = request.keep(file), file.metadata.num_rows
        # pandas stores its index last, or of a range only the ends. Unnamed integers number rows.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        self._ranges = {r["name"]: r for r in index if isinstance(r, dict) and r["name"]}
        self._fields = dict.fromkeys(self._ranges, "int") | {
            field.name: str(field.type)
            for field in sorted(file.schema_arrow, key=lambda field: field.name not in index)
            if not (field.name.startswith(UNNAMED_INDEX) and pa.types.is_integer(field.type))
        }
        for number, (name, stored) in enumerate(self._fields.items()):
            kinds = (kind for kind, start in PARQUET_KINDS.items() if re.match(start, stored))
            self.columns.append(Column(number, next(kinds, "text"), name.split(UNNAMED_INDEX)[0]))

    def stored(self, columns: Sequence[Column]) -> Iterator[list[Array]]:
        names, done = [[*self._fields][column.index] for column in columns], 0
        # One row group at a time: a reader of the whole file holds on to every buffer it has read.
        for group in range(self._file.num_row_groups):
            for batch in self._file.iter_batches(VALUES_PER_CHUNK, [group], [*{*names}]):
                rows = np.arange(done, done := done + len(batch), dtype=float)
                made = {name: r["start"] + r["step"] * rows for name, r in self._ranges.items()}
                yield [made[name] if name in made else from_arrow(batch[name]) for name in names]


def from_arrow(array: Any) -> Array:
    """Numbers as float64, with NaN for nulls. The usual way imports pandas, which is slow."""
    if pa.types.is_timestamp(array.type) and not array.null_count:
        return np.from_dlpack(array.view(pa.int64())).view(f"datetime64[{array.type.unit}]")
    if pa.types.is_temporal(array.type):
        return np.asarray(array)
    numbers = array if array.type == pa.float64() else array.cast(pa.float64(), safe=False)
    if not numbers.null_count:
        return np.from_dlpack(numbers)
    return np.ravel(pa.RecordBatch.from_arrays([numbers], [""]).to_tensor(null_to_nan=True))


def open_npy(request: Request) -> Source:
    return ArraySource(request, "NumPy array", Variable(np.load(request.path, mmap_mode="r")))


def open_npz(request: Request) -> Source:
    with np.load(request.path) as arrays:
        check_size(sum(member.file_size for member in arrays.zip.infolist()) // 8)
        return choose_arrays(request, "NumPy archive", variables_in(arrays))


def open_matlab(request: Request) -> Source:
    from pymatreader import read_mat

    own = {name: item for name, item in sorted(read_mat(request.path).items()) if name[0] != "_"}
    return choose_arrays(request, "MATLAB", variables_in(own))


def variables_in(group: Any, path: str = "", above: tuple[Any, ...] = ()) -> Iterator[Variable]:
    """The arrays in nested groups and MATLAB's cells. A link to a group `above` is not followed."""
    for name, item in enumerate(group, 1) if isinstance(group, list) else group.items():
        if getattr(item, "shape", ()):
            yield Variable(item, f"{path}{name}")
        elif isinstance(item, Mapping | list) and getattr(item, "id", path) not in above:
            yield from variables_in(item, f"{path}{name}/", (*above, getattr(item, "id", None)))


def choose_arrays(request: Request, form: str, variables: Iterable[Variable]) -> Source:
    """Several 1-D arrays on one axis are a table's columns. Otherwise one array is the data."""
    arrays = [each for each in variables if each.values.shape]
    if request.dataset is None:  # A link gives an HDF5 dataset a second name.
        arrays = list({getattr(each.values, "id", each.name): each for each in arrays}.values())
        axes = {(each.values.shape, each.axis and each.axis.name) for each in arrays}
        if len(arrays) > 1 and len(axes) == 1 and arrays[0].values.ndim == 1:
            if len(arrays) == 2:  # Their order means nothing: HDF5's is that of the alphabet.
                arrays.sort(key=lambda a: not is_monotonic(np.asarray(a.values[:VALUES_PER_CHUNK])))
            return ArraySource(request, form, *arrays)
    chosen = arrays[request.pick([array.name for array in arrays])]
    return ArraySource(request, f"{form}, dataset {chosen.name!r}", chosen)
