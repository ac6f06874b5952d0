"""Writing a chain file so that a kill, a power cut, a full disk or a reader does no harm.

HDF5 only lays the file out. Draws and checkpoints then go straight to their places in it.
"""

import contextlib
import threading
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BufferedRandom, FileIO
from pathlib import Path

import numpy as np

from ..checks import Array
from ..machine import check_disk
from ..progress import Progress
from . import checkpoints, disk, layout
from .base import Position, Resumable, Saved, Store
from .plan import Plan
from .reader import ChainFile, open_hdf5


class FileStore(Store):
    """A chain file under its partial name. A thread of its own syncs it as sampling goes on.

    `source` is what a new file holds, or the file to go on from. `remedy` says how the caller can
    store less.
    """

    durable = True

    def __init__(self, path: Path, source: layout.Contents | ChainFile, remedy: str) -> None:
        self._path, self._partial = path, disk.partial_path(path)
        self._source, self._remedy = source, remedy
        self._lock, self._syncer = threading.Lock(), ThreadPoolExecutor(1)
        self._attached = contextlib.ExitStack()

    def open(self, plan: Plan, position: Position, strands: Sequence[Resumable]) -> None:
        """Go on in the partial file if it has the right size and format, or else make one."""
        old, self.plan = self._source, plan
        fitting = True, layout.FORMAT_VERSION, plan.draws
        if isinstance(old, ChainFile) and (old.partial, old.version, old.plan.draws) == fitting:
            self._checksums, self._last_slot = old.checkpoint.checksums.copy(), old.checkpoint.slot
            self._attach(self._partial)
            # The other slot may be a later one, whose draws did not reach the disk.
            self._write_other_slot(position, strands)
        else:
            self._rewrite(position, strands)

    def resize(self, plan: Plan, position: Position, strands: Sequence[Resumable]) -> None:
        self._attached.close()
        self._source, self.plan = ChainFile(self._partial), plan
        self._rewrite(position, strands)

    def _rewrite(self, position: Position, strands: Sequence[Resumable]) -> None:
        # Growing a dataset in place is not safe against a kill, so the draws move to a new file.
        old, plan = self._source if isinstance(self._source, ChainFile) else None, self.plan
        contents = self._source.contents() if isinstance(self._source, ChainFile) else self._source
        self._checksums, self._last_slot = np.zeros((len(plan.shapes()), plan.chains), "u8"), 1
        pieces = checkpoints.pieces(plan, position, self._checksums, strands)
        slot_bytes = checkpoints.CRC.size + sum(map(len, pieces))
        draft = self._path.with_name(f"{self._path.name}.draft")
        draft.unlink(missing_ok=True)
        size = layout.file_bytes(contents, plan, slot_bytes)
        check_disk(size, self._path.parent, self._remedy)
        try:
            disk.reserve(draft, size)  # HDF5 can crash if it meets a limit as it lays out a file.
            identity = old.identity if old else uuid.uuid4().hex
            layout.create(draft, contents, plan, identity, slot_bytes)
            disk.reserve(draft, draft.stat().st_size)
            self._attach(draft)
            if old:
                self._copy_draws(old.saved())
            self._write_other_slot(position, strands)
            self._attached.close()
            disk.replace(draft, self._partial)
        except OSError as error:
            cause = f"cannot write {size:,} bytes to {self._path}: {error.strerror or error}"
            raise OSError(error.errno, cause) from error
        finally:
            self.close()
            draft.unlink(missing_ok=True)
        self._attach(self._partial)

    def _attach(self, path: Path) -> None:
        with open_hdf5(path) as file:
            self._slots = [file[slot].id.get_offset() for slot in layout.SLOTS]
            self._chunks = {
                name: layout.Chunks(file[layout.dataset_name(name)]) for name in self.plan.shapes()
            }
        self._file = BufferedRandom(disk.patiently(lambda: FileIO(path, "r+")))
        self._attached.enter_context(self._file)
        self._cache, self._syncing = disk.WriteBehind(), self._syncer.submit(disk.sync, path)
        self._attached.callback(lambda: self._syncing.result())

    def _copy_draws(self, old: Saved) -> None:
        with Progress("copying the draws", sum(array.size for array in old.arrays.values())) as bar:
            for name, array in old.arrays.items():
                for (chain, rows, columns), piece in array.pieces(old.plan.part_width):
                    self.write(name, chain.start, rows, columns, piece[0])
                    bar.advance(piece.size)

    def write(self, name: str, chain: int, rows: slice, columns: slice, values: Array) -> None:
        chunks, values = self._chunks[name], np.ascontiguousarray(values, self.plan.dtype)
        share = layout.piece_checksum(values, (rows, columns), chunks.shape)
        for offset, within, piece in chunks.split(chain, rows, columns, values):
            with self._lock:
                if piece.shape[1] < chunks.width:  # Other parts have columns in these rows too.
                    whole = np.empty((len(piece), chunks.width, piece.shape[2]), piece.dtype)
                    self._file.seek(offset)
                    self._file.readinto(whole.data)
                    whole[:, within], piece = piece, whole
                self._file.seek(offset)
                self._file.write(np.ascontiguousarray(piece).data)
                self._file.flush()
            self._cache.pass_on(self._file, offset, piece.nbytes)
        with self._lock:  # An array's sum wraps round without a warning.
            self._checksums[list(self._chunks).index(name), [chain]] += np.uint64(share)

    def checkpoint(self, position: Position, strands: Sequence[Resumable]) -> None:
        self._write_other_slot(position, strands)

    def _write_other_slot(self, position: Position, strands: Sequence[Resumable]) -> None:
        # The last checkpoint reaches the disk before the one before it is overwritten.
        self._syncing.result()
        self._last_slot = 1 - self._last_slot
        pieces = checkpoints.pieces(self.plan, position, self._checksums, strands)
        checkpoints.write(self._file, self._slots[self._last_slot], pieces)
        self._syncing = self._syncer.submit(disk.sync, Path(self._file.name))

    def saved(self) -> Saved:
        return ChainFile(self._partial).saved()

    def close(self) -> None:
        """Stop writing, and leave the file as it is."""
        # After a failed write, closing fails too. The first error is the one to report.
        with contextlib.suppress(OSError):
            self._attached.close()

    def finish(self) -> Saved:
        """Give the whole file its name."""
        with Progress("saving"):
            self._attached.close()
            disk.replace(self._partial, self._path)
        return ChainFile(self._path).saved()
