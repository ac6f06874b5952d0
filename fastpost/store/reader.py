"""Reading chain files, also while they are written. No handle stays open between reads."""

import contextlib
import functools
import itertools
import json
import logging
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..checks import Array, InputError
from ..progress import Progress
from . import archive, checkpoints, disk, format_1, layout
from .base import Saved
from .disk import PathLike, final_path, partial_path
from .draws import StoredArray

# A fast writer may overwrite both checkpoints while they are being read.
READ_ATTEMPTS = 20


class MissingFileError(InputError, FileNotFoundError):
    """There is no chain file at a path."""


class NewerFormatError(InputError):
    """A file is sound, but from a later release."""


@contextlib.contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    # HDF5 refuses to open a file twice with different locking, so a finished file, which the user
    # may have open in xarray, is opened the usual way.
    locking = False if path.suffix in (".part", ".draft") else None
    try:
        file = disk.patiently(lambda: h5py.File(path, "r", locking=locking, rdcc_nbytes=0))
    except FileNotFoundError:
        raise MissingFileError(f"there is no chain file {path}") from None
    except OSError as error:
        raise InputError(f"{path} {_diagnosis(error)}") from None
    try:
        with file:
            yield file
    except InputError:
        raise
    except (KeyError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _diagnosis(error: OSError) -> str:
    if error.errno:
        return f"cannot be read: {os.strerror(error.errno)}"
    if "truncated" in str(error):
        return "is truncated: it is shorter than when it was written, as after a broken copy"
    return f"is not a fastpost chain file, or is damaged: HDF5 cannot open it ({error})"


def latest(path: PathLike, *, verify: bool = False) -> "ChainFile":
    """A run's latest state that is sound: with `verify`, down to the checksums of its draws.

    A power cut can spoil an unfinished file's last block, or all of it. The checkpoint before, or
    the finished file that it was to extend, then stands in.
    """
    path, damage = final_path(path), None
    for source, age in (partial_path(path), 0), (partial_path(path), 1), (path, 0):
        try:
            found = ChainFile(source, age)
            if verify:
                found.verify()
        except MissingFileError:
            continue
        except NewerFormatError:
            raise
        except InputError as error:
            damage = damage or error
            continue
        if damage:
            logging.getLogger("fastpost").warning("fastpost: %s; using an earlier state", damage)
        return found
    raise damage or MissingFileError(f"there is no chain file {path}")


class ChainFile:
    """A chain file as of its latest checkpoint or, with `age`, the one before."""

    def __init__(self, source: Path, age: int = 0) -> None:
        self.path = final_path(source)
        self.partial = source != self.path
        for _ in range(READ_ATTEMPTS):
            with open_hdf5(source) as file:
                self._read_header(file)
                intact = checkpoints.intact(file, self.plan, self.version)
                if checkpoint := next(itertools.islice(intact, age, None), None):
                    self.checkpoint = checkpoint
                    return
        raise InputError(f"{source} is damaged: neither checkpoint matches its checksum")

    def _read_header(self, file: h5py.File) -> None:
        header = file[layout.GROUP].attrs if layout.GROUP in file else {}
        if "format_version" not in header:
            raise InputError(f"{file.filename} is an HDF5 file, but not a fastpost chain file")
        self.version = int(header["format_version"])
        if self.version > layout.FORMAT_VERSION:
            message = f"{file.filename} has the newer format {self.version}: upgrade fastpost"
            raise NewerFormatError(message)
        self.identity: str = header["identity"]
        plan, self._contents = header["plan"], header["model" if self.version == 1 else "contents"]
        if self.version > 1 and header["checksum"] != layout.header_checksum(plan, self._contents):
            raise InputError(f"{file.filename} is damaged: its header does not match its checksum")
        self.plan = archive.unpack_plan(plan)

    @contextlib.contextmanager
    def dataset(self, name: str) -> Iterator[h5py.Dataset]:
        """A dataset, or a group, of this run, under whichever name its file has by now."""
        for source in (partial_path(self.path), self.path)[not self.partial :]:
            with contextlib.ExitStack() as stack:
                try:
                    file = stack.enter_context(open_hdf5(source))
                except MissingFileError:
                    if source == self.path:
                        raise
                    continue
                if layout.GROUP in file and file[layout.GROUP].attrs["identity"] == self.identity:
                    yield file[name]
                    return
        raise InputError(f"{self.path} now holds another run: load it again")

    @functools.cached_property
    def description(self) -> dict[str, archive.Node]:
        """That of `layout.Contents`."""
        if self.version > 1:
            return dict(json.loads(self._contents))
        with self.dataset("/") as file:
            return dict(format_1.upgraded(self._contents, lambda n: file[layout.array_name(n)][()]))

    def contents(self) -> layout.Contents:
        """All that the file holds beside its draws, for a copy of it."""
        description = self.description
        with self.dataset("/") as file:
            names = map(layout.array_name, itertools.count())
            arrays = [file[name][()] for name in itertools.takewhile(file.__contains__, names)]
        return layout.Contents(description, arrays)

    def value(self, name: str, build: Callable[[str, dict[str, Any]], Any]) -> Any:
        """One of the contents, with each of its values made by build(kind, fields)."""
        node = self.description[name]
        with self.dataset("/") as file:

            def array(node: archive.Node) -> Array:
                flat: Array = file[layout.array_name(node["array"])][()]
                if zlib.crc32(flat.data) != node["crc32"]:
                    raise InputError(f"{self.path} is damaged: its {name} fails a checksum")
                return np.reshape(flat.view(node["dtype"]), node["shape"])

            return archive.unpack(node, array, build)

    def holds(self, model: object) -> bool:
        """Whether a model is this file's, as far as a file can record one."""
        nodes = archive.pack(model)[0], self.description.get("model")
        ours, theirs = (json.dumps(archive.without_numbers(node)) for node in nodes)
        return ours == theirs

    def snapshots(self) -> Array:
        """The bytes of the strands' states."""
        with self.dataset(layout.SLOTS[self.checkpoint.slot]) as slot:
            return np.asarray(slot[self.checkpoint.snapshots_start :])

    def saved(self) -> Saved:
        _, position, checksums, moments, _ = self.checkpoint
        leading = self.plan.chains, self.plan.draws_after(position.sweeps)
        arrays = {
            name: StoredArray(
                functools.partial(self.dataset, layout.dataset_name(name)),
                self.path,
                name,
                leading + shape,
                self.plan.dtype,
                checksums[index] if len(checksums) else None,
            )
            for index, (name, shape) in enumerate(self.plan.shapes().items())
        }
        return Saved(self.plan, position, arrays, moments, self.path, self.partial)

    def verify(self) -> None:
        """Read every draw, and raise if any is damaged."""
        arrays = self.saved().arrays.values()
        with Progress("checking the draws", sum(array.size for array in arrays)) as bar:
            for array in arrays:
                for _, piece in array.pieces(self.plan.part_width):
                    bar.advance(piece.size)
