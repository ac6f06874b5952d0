"""The draws in a chain file, as lazy arrays that are checked against their checksums."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..checks import Array, InputError
from ..parallel import slices
from .base import Box
from .layout import piece_checksum

# HDF5 steps through chunks one value at a time, so rows this wide are quicker read singly.
WIDE_ROW = 256
PIECE_VALUES = 2**22


class StoredArray(NDArrayOperatorsMixin):
    """The saved draws of a variable. Indexing reads them, as far as needed, by NumPy's rules.

    Arithmetic and an array's other methods work too, but read all the draws first.
    `checksums` has one for each chain, unless the file's format had none.
    """

    def __init__(
        self,
        opened: Callable[[], AbstractContextManager[h5py.Dataset]],
        path: Path,
        name: str,
        shape: tuple[int, ...],
        dtype: str,
        checksums: Array | None,
    ) -> None:
        self._opened, self._path, self._name, self._checksums = opened, path, name, checksums
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)
        self.dtype = np.dtype(dtype)
        self.nbytes = self.size * self.dtype.itemsize

    def __getitem__(self, index: Any) -> Any:
        entries = index if isinstance(index, tuple) else (index,)
        axes = sum(entry is not None and entry is not ... for entry in entries)
        if any(np.ndim(entry) > 1 and np.asarray(entry).dtype == bool for entry in entries):
            return np.asarray(self)[index]
        if axes > self.ndim:
            raise IndexError(f"{axes} indices for an array of shape {self.shape}")
        box: list[slice] = []
        within = []
        for entry in entries:
            if entry is ...:
                box += [slice(length) for length in self.shape[len(box) :][: self.ndim - axes]]
            elif entry is not None:
                span, entry = _narrowed(entry, self.shape[len(box)])
                box.append(span)
            within.append(entry)
        values = self._read(tuple(box))
        if values.shape == self.shape:
            self._compare([piece_checksum(chain, (), self.shape) for chain in values])
        return values[tuple(within)]

    def _read(self, box: Box) -> Any:
        chains, draws, *rest = box + tuple(slice(length) for length in self.shape[len(box) :])
        rows = range(self.shape[1])[draws]
        draws = slice(rows.start, rows.stop, rows.step)
        width = math.prod(len(range(n)[span]) for n, span in zip(self.shape[2:], rest, strict=True))
        with self._opened() as dataset:
            if rows and rows.step > 1 and dataset.chunks and width >= WIDE_ROW:
                return np.stack([dataset[chains, row, *rest] for row in rows], axis=1)
            return dataset[chains, draws, *rest]

    @contextlib.contextmanager
    def reading_all(self) -> Iterator[Callable[[Box], Array]]:
        """A function to read each draw once, in boxes. Afterwards, damage is an error."""
        sums, lock = [0] * len(self), threading.Lock()

        def read(box: Box) -> Array:
            values: Array = self._read(box)
            for chain, piece in zip(range(len(self))[box[0]], values, strict=True):
                found = piece_checksum(piece, box[1:], self.shape)
                with lock:
                    sums[chain] += found
            return values

        yield read
        self._compare(sums)

    def pieces(self, part_width: int | None) -> Iterator[tuple[Box, Array]]:
        """All the draws, a little of one chain at a time. After the last, damage is an error."""
        columns = math.prod(self.shape[2:3])
        width = min(part_width or columns, columns)
        height = max(PIECE_VALUES // (width * math.prod(self.shape[3:])), 1)
        with self.reading_all() as read:
            for span in slices(columns, width):
                for chain in slices(len(self), 1):
                    for rows in slices(self.shape[1], height):
                        yield (chain, rows, span), read((chain, rows, span)[: self.ndim])

    def _compare(self, sums: list[int]) -> None:
        for chain, written in enumerate(() if self._checksums is None else self._checksums):
            if sums[chain] % 2**64 != int(written):
                raise InputError(
                    f"{self._path} is damaged: the draws of {self._name!r} in chain {chain} "
                    "do not match their checksum"
                )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(target, StoredArray) for target in options.get("out", ())):
            return NotImplemented
        arrays = (each[...] if isinstance(each, StoredArray) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self[...], name)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<{self._name} in {self._path}: shape {self.shape}, {self.dtype}>"


def _narrowed(entry: Any, length: int) -> tuple[slice, Any]:
    """A forward slice that covers an index of one axis, and that index within the slice."""
    if isinstance(entry, slice):
        places = range(length)[entry]
        forward = places if places.step > 0 else places[::-1]
        span = slice(forward[0], forward[-1] + 1, forward.step) if places else slice(0)
        return span, slice(None, None, 1 if places.step > 0 else -1)
    if np.ndim(entry) == 0:
        place = range(length)[entry]
        return slice(place, place + 1), 0
    chosen = np.arange(length)[entry]
    first, last = (chosen.min(), chosen.max()) if chosen.size else (0, -1)
    return slice(first, last + 1), chosen - first
