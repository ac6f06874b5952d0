"""Reading chain files, also while they are written. No handle stays open between reads."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..checks import Array, InputError
from ..models.base import Posterior
from ..sampling.run import Run
from ..sampling.strand import Strand
from . import archive, layout

# A fast writer may overwrite both checkpoints while they are being read.
READ_ATTEMPTS = 20
# HDF5 steps through chunks one value at a time, so rows this wide are quicker read singly.
WIDE_ROW = 256


class MissingFileError(InputError, FileNotFoundError):
    """There is no chain file at a path."""


def final_path(path: str | os.PathLike[str]) -> Path:
    """The name of a finished file, given that or its name while unfinished."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a chain file's name (out or path) must be a path, not {path!r}")
    resolved = Path(path).expanduser().resolve()
    return resolved.with_suffix("") if resolved.suffix == ".part" else resolved


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    """The unfinished file if there is one, else the finished one."""
    # HDF5 refuses to open a file twice with different locking, so a finished file, which the user
    # may have open in xarray, is opened the usual way.
    for candidate, locking in (layout.partial_path(path), False), (path, None):
        try:
            file = h5py.File(candidate, "r", locking=locking, rdcc_nbytes=0)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise InputError(f"{candidate} {_diagnosis(error)}") from None
        try:
            with file:
                yield file
        except InputError:
            raise
        except (KeyError, OSError, RuntimeError, ValueError) as error:
            raise InputError(f"{candidate} is damaged: {error}") from error
        return
    raise MissingFileError(f"there is no chain file {path}")


def _diagnosis(error: OSError) -> str:
    if error.errno:
        return f"cannot be read: {os.strerror(error.errno)}"
    if "truncated" in str(error):
        return "is truncated: it is shorter than when it was written, as after a broken copy"
    return f"is not a fastpost chain file, or is damaged: HDF5 cannot open it ({error})"


class ChainFile:
    """A chain file as of one checkpoint."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = final_path(path)
        for _ in range(READ_ATTEMPTS):
            with _opened(self.path) as file:
                self.partial = Path(file.filename) != self.path
                self._read_header(file)
                if checkpoint := layout.read_checkpoint(file, self.plan):
                    self.checkpoint = checkpoint
                    return
        raise InputError(f"{self.path} is damaged: neither checkpoint matches its checksum")

    def _read_header(self, file: h5py.File) -> None:
        header = file[layout.GROUP].attrs if layout.GROUP in file else {}
        if "format_version" not in header:
            raise InputError(f"{file.filename} is an HDF5 file, but not a fastpost chain file")
        if header["format_version"] > layout.FORMAT_VERSION:
            version = header["format_version"]
            raise InputError(f"{file.filename} has the newer format {version}: upgrade fastpost")
        self.identity: str = header["identity"]
        self.description: str = header["model"]
        self.plan = archive.unpack_plan(header["plan"])

    @contextlib.contextmanager
    def dataset(self, name: str) -> Iterator[h5py.Dataset]:
        with _opened(self.path) as file:
            if layout.GROUP not in file or file[layout.GROUP].attrs["identity"] != self.identity:
                raise InputError(f"{self.path} now holds another run: load it again")
            yield file[name]

    def _array(self, number: int) -> Array:
        with self.dataset(f"{layout.GROUP}/array_{number}") as dataset:
            return np.asarray(dataset[()])

    def model(self) -> Posterior:
        model: Posterior = archive.unpack_value(self.description, self._array)
        return model

    def holds(self, model: Posterior) -> bool:
        """Whether a model is this file's, as far as a file can record one."""
        description, arrays = archive.pack_value(model)
        return description == self.description and all(
            np.array_equal(array, self._array(number), equal_nan=True)
            for number, array in enumerate(arrays)
        )

    def restore(self, strands: Sequence[Strand]) -> None:
        """Put fresh strands into their saved states."""
        slot, _, moments, start = self.checkpoint
        with self.dataset(layout.SLOTS[slot]) as dataset:
            snapshots = dataset[start:]
        if snapshots.size != sum(len(strand.snapshot()) for strand in strands):
            raise InputError(f"the sampler's state in {self.path} does not fit its model")
        columns = dict.fromkeys(itertools.product(moments, range(self.plan.chains)), 0)
        for strand in strands:
            snapshots = strand.restore(snapshots)
            for name, own in strand.moments.items():
                first = columns[name, strand.chain]
                columns[name, strand.chain] = last = first + own.shape[1]
                own[:] = moments[name][strand.chain, :, first:last]

    def run(self) -> Run:
        _, tally, moments, _ = self.checkpoint
        leading = self.plan.chains, self.plan.draws_after(tally.sweeps)
        arrays = {
            name: StoredArray(self, name, leading + shape)
            for name, shape in self.plan.shapes().items()
        }
        return Run(self.plan, tally, arrays, moments, self.model, self.path)


class StoredArray(NDArrayOperatorsMixin):
    """The saved draws of a variable. Indexing reads them, as far as needed, by NumPy's rules.

    Arithmetic and an array's other methods work too, but read all the draws first.
    """

    def __init__(self, file: ChainFile, name: str, shape: tuple[int, ...]) -> None:
        self._file, self._name = file, name
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)
        self.dtype = np.dtype(file.plan.dtype)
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
        box += [slice(length) for length in self.shape[len(box) :]]
        return self._read(*box)[tuple(within)]

    def _read(self, chains: slice, draws: slice, *rest: slice) -> Any:
        rows = range(self.shape[1])[draws]
        width = math.prod(len(range(n)[span]) for n, span in zip(self.shape[2:], rest, strict=True))
        with self._file.dataset(layout.dataset_name(self._name)) as dataset:
            if rows and rows.step > 1 and dataset.chunks and width >= WIDE_ROW:
                return np.stack([dataset[chains, row, *rest] for row in rows], axis=1)
            return dataset[chains, draws, *rest]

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
        return f"<{self._name} in {self._file.path}: shape {self.shape}, {self.dtype}>"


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


def load(path: str | os.PathLike[str]) -> Run:
    """Open a chain file lazily. Of a live or killed run it shows the draws saved so far."""
    return ChainFile(path).run()
