"""Writing a chain file so that a kill, a full disk or a reader at any moment does no harm."""

import collections
import contextlib
import math
import os
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock
import h5py
import numpy as np

from ..checks import Floats, InputError
from ..models.base import Posterior
from ..parallel import slices
from ..sampling.plan import Plan
from ..sampling.run import Run
from ..sampling.stores import Store, Tally, refuse_unless_room
from ..sampling.strand import Strand
from . import archive, layout
from .reader import ChainFile

# Sampling waits when the disk is this many writes behind.
QUEUE_LENGTH = 3
COPY_BYTES = 2**25
# Room for HDF5's own structures.
METADATA_BYTES = 2**18


class ExistingFileError(InputError, FileExistsError):
    """A new run would replace a file."""


def check_folder(path: Path) -> None:
    """Refuse a path where no file can be written."""
    special = path.exists() and not path.is_file()
    if special or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"out must name a plain file in a folder that can be written, not {path}")


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse to replace a file without the user's word."""
    for taken in path, layout.partial_path(path):
        if taken.exists() and not overwrite:
            raise ExistingFileError(
                f"{taken} exists: resume that run, choose another name, or pass overwrite=True"
            )


@contextlib.contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Hold the right to write a chain file. The system takes it back when a process dies."""
    check_folder(path)
    lock = filelock.FileLock(path.with_name(f"{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path} is being written by another run") from None
    try:
        yield
    finally:
        # Windows cannot remove an open file, but there the lock removes its own.
        with contextlib.suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def check_disk(path: Path, plan: Plan, besides: int = 0) -> None:
    """Refuse a run that would not fit. HDF5 can crash if the disk fills as it lays out a file."""
    needed = layout.draws_bytes(plan) + besides + METADATA_BYTES
    free = shutil.disk_usage(path.parent).free
    refuse_unless_room(needed, free, f"the disk of {path.parent}", "choose another disk")


class FileStore(Store):
    """A chain file under its partial name. A thread of its own writes while sampling goes on."""

    durable = True

    def __init__(self, path: Path, model: Posterior, plan: Plan, old: ChainFile | None) -> None:
        self.plan, self._path, self._model, self._old = plan, path, model, old
        self._identity = old.identity if old else uuid.uuid4().hex
        self._file: h5py.File = None
        self._writer = ThreadPoolExecutor(1)
        self._queue: collections.deque[Future[None]] = collections.deque()
        self._queue_lock = threading.Lock()

    def open(self, tally: Tally, strands: Sequence[Strand]) -> None:
        """Go on in the partial file if it has the right size, and otherwise make one."""
        old = self._old
        if old and old.partial and old.plan.draws == self.plan.draws:
            self._attach(last_slot=old.checkpoint.slot)
        else:
            self.resize(self.plan, tally, strands)

    def _attach(self, last_slot: int) -> None:
        partial = layout.partial_path(self._path)
        self._file = h5py.File(partial, "r+", locking=False, rdcc_nbytes=0)
        self._datasets = {
            name: self._file[layout.dataset_name(name)] for name in self.plan.shapes()
        }
        self._last_slot = last_slot

    def resize(self, plan: Plan, tally: Tally, strands: Sequence[Strand]) -> None:
        # Growing a dataset in place is not safe against a kill, so the draws move to a new file.
        pieces = layout.checkpoint_pieces(plan, tally, strands)
        slot_bytes = layout.CHECKSUM.size + sum(map(len, pieces))
        model_bytes = sum(array.nbytes for array in archive.pack_value(self._model)[1])
        draft = self._path.with_name(f"{self._path.name}.draft")
        draft.unlink(missing_ok=True)
        check_disk(self._path, plan, 2 * slot_bytes + model_bytes)
        self._detach()
        try:
            with h5py.File(draft, "w", locking=False, rdcc_nbytes=0) as file:
                layout.create(file, self._model, plan, self._identity, slot_bytes)
                if plan.draws_after(tally.sweeps):
                    _copy_draws(ChainFile(self._path).run(), file)
                for slot in layout.SLOTS:
                    pieces = layout.checkpoint_pieces(plan, tally, strands)
                    layout.write_checkpoint(file[slot], pieces)
            _reserve(draft)
            _replace(draft, layout.partial_path(self._path))
        finally:
            draft.unlink(missing_ok=True)
        self.plan = plan
        self._attach(last_slot=0)

    def write(self, name: str, place: tuple[Any, ...], values: Floats) -> None:
        converted = np.ascontiguousarray(values, self.plan.dtype)
        with self._queue_lock:
            self._drain(QUEUE_LENGTH - 1)
            dataset = self._datasets[name]
            self._queue.append(self._writer.submit(dataset.__setitem__, place, converted))

    def _drain(self, length: int) -> None:
        while len(self._queue) > length:
            self._queue.popleft().result()

    def checkpoint(self, tally: Tally, strands: Sequence[Strand]) -> None:
        # The draws reach the system before the checkpoint that vouches for them.
        self._drain(0)
        self._file.flush()
        self._last_slot = 1 - self._last_slot
        slot = self._file[layout.SLOTS[self._last_slot]]
        layout.write_checkpoint(slot, layout.checkpoint_pieces(self.plan, tally, strands))
        self._file.flush()

    def run(self) -> Run:
        return ChainFile(self._path).run()

    def _detach(self) -> None:
        if self._file:
            self._file.close()

    def close(self) -> None:
        """Stop writing, and leave the file as it is."""
        self._writer.shutdown(cancel_futures=True)
        # After a failed write, closing fails too. The first error is the one to report.
        with contextlib.suppress(OSError, RuntimeError):
            self._detach()

    def finish(self) -> None:
        """Give the whole file its name."""
        self._detach()
        _replace(layout.partial_path(self._path), self._path)


def _copy_draws(old: Run, file: h5py.File) -> None:
    for name, shape in old.plan.shapes().items():
        source, target = old[name], file[layout.dataset_name(name)]
        width = target.chunks[2] if target.chunks else math.prod(shape[:1])
        height = max(COPY_BYTES // (8 * width * math.prod(shape[1:])), 1)
        for columns in slices(math.prod(shape[:1]), width):
            for chain in range(old.chains):
                for rows in slices(old.draws, height):
                    place = (chain, rows, columns)[: source.ndim]
                    target[place] = source[place]


def _reserve(path: Path) -> None:
    """Claim a sparse file's blocks now, so that others filling the disk cannot stop the run."""
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)


def _replace(source: Path, target: Path) -> None:
    if target.exists():  # The old draws must not go before the new ones are on the disk.
        with source.open("r+b") as file:
            os.fsync(file.fileno())
    os.replace(source, target)
