"""Arrays as columns, and the containers of bare arrays: NumPy's, HDF5 and MATLAB's."""

import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..checks import InputError, floats
from .columns import IMAGE_WIDTH, Column, Kind, is_monotonic, pick
from .table import Chunk, Request, Source, check_size

VALUES_PER_CHUNK = 2**20


class Variable(NamedTuple):
    values: Any
    """An array, which may still be on disk."""
    name: str = ""
    unit: str = ""
    axis: "Variable | None" = None
    """The positions along its last dimension."""


class ArraySource(Source):
    """Variables side by side. One that is 2-D, or has fields, makes several columns."""

    rows: int

    def __init__(self, form: str, *variables: Variable, is_image: bool = False) -> None:
        """A 2-D variable's rows are its columns if they lie along an axis, or if it is flat."""
        shape, axis = variables[0].values.shape, variables[0].axis
        if len(shape) not in (1, 2) or 0 in shape:
            raise InputError(f"holds an array of shape {shape}, not a list of values or an image")
        self.in_rows = bool(axis) or (not is_image and shape[0] < min(IMAGE_WIDTH, shape[-1]))
        self.form, self.rows = form, shape[-1 if self.in_rows else 0]
        self.is_image = is_image or (len(shape) == 2 and min(shape) >= IMAGE_WIDTH and not axis)
        self.columns: list[Column] = []
        self._parts: list[tuple[Any, Any]] = []
        for values, name, unit, _ in [axis, *variables] if axis else variables:
            width = values.shape[0 if self.in_rows else -1] if values.ndim == 2 else None
            for part in values.dtype.names or (range(width) if width else [...]):
                is_field, index = isinstance(part, str), len(self.columns)
                kind = _kind(values.dtype[part] if is_field else values.dtype)
                label = str(part) if is_field else "" if width else name
                self.columns.append(Column(index, kind, label, unit, (), bool(axis) and not index))
                self._parts.append((values, part))

    def whole(self, column: Column) -> Any:
        """The column as an array that is still on disk, or None if it is part of a larger one."""
        values, part = self._parts[column.index]
        return values if part is ... else None

    def only_array(self) -> Any:
        """The array of which all the columns are parts, if there is one."""
        first = self._parts[0][0]
        is_plain = all(values is first for values, _ in self._parts) and not first.dtype.names
        return first if is_plain and (self.is_image or first.ndim == 1) else None

    def stored(self, columns: Sequence[Column], complete: Column | None) -> Iterator[Chunk]:
        parts = [self._parts[column.index] for column in columns]
        arrays = {id(values): values for values, _ in parts}
        step = max(1, VALUES_PER_CHUNK // len(self.columns))
        for start in range(0, self.rows, step):
            rows = slice(start, start + step)
            blocks = {key: self._block(values, rows) for key, values in arrays.items()}
            where = f"[{start}:]" if start else ""
            pieces = zip(columns, (blocks[id(values)][part] for values, part in parts), strict=True)
            yield [
                np.array(piece)
                if column.kind == "dates"
                else floats(f"column {column}{where}", piece, infinite=column.may_be_infinite)
                for column, piece in pieces
            ]

    def _block(self, values: Any, rows: slice) -> Any:
        if isinstance(values, np.memmap):  # A map keeps every page that it has touched in memory.
            values = np.load(str(values.filename), mmap_mode="r")
        return np.asanyarray(values[..., rows]) if self.in_rows else np.asanyarray(values[rows]).T


def open_npy(request: Request) -> Source:
    return ArraySource("NumPy array", Variable(np.load(request.path, mmap_mode="r")))


def npz_arrays(request: Request) -> Any:
    with zipfile.ZipFile(request.path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()) // np.float64().itemsize)
    return np.load(request.path)


def open_npz(request: Request) -> Source:
    with npz_arrays(request) as arrays:
        return choose_arrays("NumPy archive", variables_in(arrays), request.dataset)


def open_matlab(request: Request) -> Source:
    from pymatreader import read_mat

    own = {name: item for name, item in read_mat(request.path).items() if name[0] != "_"}
    variables = sorted(variables_in(own), key=lambda variable: variable.name)
    return choose_arrays("MATLAB", variables, request.dataset)


def hdf5_file(request: Request) -> Any:
    """The file, whoever else has it open. In one process HDF5 allows only one way of opening it."""
    import h5py

    for file in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE):
        if os.path.exists(file.name) and os.path.samefile(file.name, request.path):
            return h5py.File(file)
    return request.stack.enter_context(h5py.File(request.path, "r", locking=False))


def variables_in(group: Any, path: str = "", above: tuple[Any, ...] = ()) -> Iterator[Variable]:
    """The arrays in nested groups, by path. A link back to a group `above` is not followed."""
    for name, item in group.items():
        if isinstance(item, list):  # MATLAB's cells
            yield from variables_in(
                {str(n): cell for n, cell in enumerate(item, 1)}, f"{path}{name}/"
            )
        elif not isinstance(item, Mapping):
            yield Variable(item, path + name)
        elif (identity := getattr(item, "id", id(item))) not in above:
            yield from variables_in(item, f"{path}{name}/", (*above, identity))


def choose_arrays(form: str, variables: Iterable[Variable], dataset: str | None) -> Source:
    """Several 1-D arrays on one axis are a table's columns. Otherwise one array is the data."""
    arrays = [each for each in variables if getattr(each.values, "shape", ())]
    if dataset is None:  # A link gives an HDF5 dataset a second name.
        arrays = list({getattr(each.values, "id", each.name): each for each in arrays}.values())
    axes = {(each.values.shape, each.axis and each.axis.name) for each in arrays}
    if dataset is None and len(arrays) > 1 and len(axes) == 1 and arrays[0].values.ndim == 1:
        if len(arrays) == 2:  # Their order means nothing: HDF5's is that of the alphabet.
            arrays.sort(key=lambda array: not _could_be_axis(array.values))
        return ArraySource(form, *arrays)
    chosen = arrays[pick([array.name for array in arrays], dataset and dataset.lstrip("/"))]
    return ArraySource(f"{form}, dataset {chosen.name!r}", chosen)


def _could_be_axis(values: Any) -> bool:
    return values.dtype.kind in "iufmM" and is_monotonic(np.asarray(values[:VALUES_PER_CHUNK]))


def _kind(dtype: np.dtype[Any]) -> Kind:
    if dtype.kind == "c":
        raise InputError("holds complex numbers: save their real part, imaginary part or magnitude")
    return "dates" if dtype.kind in "mM" else "numbers" if dtype.kind in "biuf" else "text"
