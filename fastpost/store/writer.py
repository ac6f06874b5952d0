"""Writing a chain file so that a kill, a power cut, a full disk or a reader does no harm."""

import collections
import contextlib
import os
import threading
import uuid
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..checks import Array, Floats
from ..machine import check_disk
from ..progress import Progress
from . import checkpoints, disk, layout
from .base import Position, Resumable, Saved, Store
from .names import partial_path
from .plan import Plan
from .reader import ChainFile

# Sampling waits when the disk is this many writes behind.
QUEUE_LENGTH = 3


class FileStore(Store):
    """A chain file under its partial name. Threads of its own write and sync as sampling goes on.

    `source` is what a new file holds, or the file to go on from. `remedy` says how the caller can
    store less.
    """

    durable = True

    def __init__(self, path: Path, source: layout.Contents | ChainFile, remedy: str) -> None:
        self._path, self._partial = path, partial_path(path)
        self._source, self._remedy = source, remedy
        self._file: h5py.File = None
        self._writer, self._syncer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._queue: collections.deque[Future[None]] = collections.deque()
        self._queue_lock = threading.Lock()

    def open(self, plan: Plan, position: Position, strands: Sequence[Resumable]) -> None:
        """Go on in the partial file if it has the right size and format, or else make one."""
        old = self._source
        fitting = True, layout.FORMAT_VERSION, plan.draws
        if isinstance(old, ChainFile) and (old.partial, old.version, old.plan.draws) == fitting:
            self._attach(plan, old.checkpoint.checksums, old.checkpoint.slot)
            # The other slot may be a later one, whose draws did not reach the disk.
            self._write_other_slot(position, strands)
        else:
            self._rewrite(plan, position, strands)

    def resize(self, plan: Plan, position: Position, strands: Sequence[Resumable]) -> None:
        self._detach()
        self._source = ChainFile(self._partial)
        self._rewrite(plan, position, strands)

    def _rewrite(self, plan: Plan, position: Position, strands: Sequence[Resumable]) -> None:
        # Growing a dataset in place is not safe against a kill, so the draws move to a new file.
        old = self._source if isinstance(self._source, ChainFile) else None
        contents = self._source.contents() if isinstance(self._source, ChainFile) else self._source
        checksums = np.zeros((len(plan.shapes()), plan.chains), np.uint64)
        pieces = checkpoints.pieces(plan, position, checksums, strands)
        slot_bytes = checkpoints.CRC.size + sum(map(len, pieces))
        draft = self._path.with_name(f"{self._path.name}.draft")
        draft.unlink(missing_ok=True)
        size = layout.file_bytes(contents, plan, slot_bytes)
        check_disk(size, self._path.parent, self._remedy)
        try:
            disk.reserve(draft, size)  # HDF5 can crash if it meets a limit as it lays out a file.
            with h5py.File(h5py.h5f.create(os.fsencode(draft), fapl=_unbuffered())) as file:
                identity = old.identity if old else uuid.uuid4().hex
                layout.create(file, contents, plan, identity, slot_bytes)
                if old:
                    _copy_draws(old.saved(), file, checksums)
                for slot in layout.SLOTS:
                    pieces = checkpoints.pieces(plan, position, checksums, strands)
                    checkpoints.write(file[slot], pieces)
            disk.reserve(draft, draft.stat().st_size)
            disk.replace(draft, self._partial)
        except OSError as error:
            cause = f"cannot write {size:,} bytes to {self._path}: {error.strerror or error}"
            raise OSError(error.errno, cause) from error
        finally:
            draft.unlink(missing_ok=True)
        self._attach(plan, checksums, last_slot=0)

    def _attach(self, plan: Plan, checksums: Array, last_slot: int) -> None:
        request = os.fsencode(self._partial), h5py.h5f.ACC_RDWR, _unbuffered()
        self._file = h5py.File(disk.patiently(lambda: h5py.h5f.open(*request)))
        if self._file.driver == "sec2":
            disk.unlock(self._file.id.get_vfd_handle())
        self.plan, self._checksums, self._last_slot = plan, checksums.copy(), last_slot
        self._datasets = {name: self._file[layout.dataset_name(name)] for name in plan.shapes()}
        self._shapes = {name: dataset.shape for name, dataset in self._datasets.items()}
        self._syncing = self._syncer.submit(disk.sync, self._partial)

    def write(self, name: str, place: tuple[Any, ...], values: Floats) -> None:
        converted = np.ascontiguousarray(values, self.plan.dtype)
        checksum = layout.piece_checksum(converted, place[1:], self._shapes[name])
        with self._queue_lock:
            _add(self._checksums[list(self._shapes).index(name)], place[0], checksum)
            self._drain(QUEUE_LENGTH - 1)
            dataset = self._datasets[name]
            self._queue.append(self._writer.submit(dataset.__setitem__, place, converted))

    def _drain(self, length: int) -> None:
        while len(self._queue) > length:
            self._queue.popleft().result()

    def checkpoint(self, position: Position, strands: Sequence[Resumable]) -> None:
        # The draws reach the system before the checkpoint that vouches for them.
        self._drain(0)
        self._file.flush()
        self._write_other_slot(position, strands)

    def _write_other_slot(self, position: Position, strands: Sequence[Resumable]) -> None:
        # The last checkpoint reaches the disk before the one before it is overwritten.
        self._syncing.result()
        self._last_slot = 1 - self._last_slot
        pieces = checkpoints.pieces(self.plan, position, self._checksums, strands)
        checkpoints.write(self._file[layout.SLOTS[self._last_slot]], pieces)
        self._file.flush()
        self._syncing = self._syncer.submit(disk.sync, self._partial)

    def saved(self) -> Saved:
        return ChainFile(self._partial).saved()

    def _detach(self) -> None:
        self._syncing.result()
        self._file.close()

    def close(self) -> None:
        """Stop writing, and leave the file as it is."""
        self._writer.shutdown(cancel_futures=True)
        self._syncer.shutdown()
        # After a failed write, closing fails too. The first error is the one to report.
        with contextlib.suppress(OSError, RuntimeError):
            if self._file:
                self._file.close()

    def finish(self) -> Saved:
        """Give the whole file its name."""
        with Progress("saving"):
            self._detach()
            disk.replace(self._partial, self._path)
        return ChainFile(self._path).saved()


def _unbuffered() -> h5py.h5p.PropFAID:
    """Access with no lock, and with no buffer for a dataset's values.

    HDF5 would write a buffer when its dataset is collected, where h5py cannot raise an error, so a
    checkpoint that a full disk refused would pass for saved.
    """
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    access.set_file_locking(False, ignore_when_disabled=False)
    access.set_cache(0, 0, 0, 0)
    access.set_sieve_buf_size(0)
    return access


def _add(checksums: Array, chain: int, share: int) -> None:
    checksums[chain] = (int(checksums[chain]) + share) % 2**64


def _copy_draws(old: Saved, file: h5py.File, checksums: Array) -> None:
    with Progress("copying the draws", sum(array.size for array in old.arrays.values())) as bar:
        for sums, (name, source) in zip(checksums, old.arrays.items(), strict=True):
            target = file[layout.dataset_name(name)]
            for box, piece in source.pieces(old.plan.part_width):
                target[box] = piece
                _add(sums, box[0].start, layout.piece_checksum(piece[0], box[1:], source.shape))
                bar.advance(piece.size)
