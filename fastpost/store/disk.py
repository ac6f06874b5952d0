"""Locking, reserving, syncing and renaming files, by each system's rules."""

import contextlib
import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ..checks import InputError

Result = TypeVar("Result")

# A reader or a virus scanner holds a file for a moment. This is how long and how often to ask.
PATIENCE_SECONDS, PAUSE_SECONDS = 5.0, 0.02
# How file systems say that they lack a call.
UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


def patiently(action: Callable[[], Result]) -> Result:
    """Repeat an action while another program has its file locked or, on Windows, just open."""
    busy = (BlockingIOError, PermissionError) if sys.platform == "win32" else (BlockingIOError,)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(*busy):
            return action()
        time.sleep(PAUSE_SECONDS)
    return action()


@contextlib.contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Hold the right to write a file. It ends with the process, and no forked child shares it."""
    import filelock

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


def unlock(descriptor: int) -> None:
    """Let readers in, though HDF5_USE_FILE_LOCKING made HDF5 lock the file against our wish."""
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def reserve(path: Path, size: int) -> None:
    """Claim room for a file, so that a limit shows now and others cannot take the space later."""
    if sys.platform == "win32":  # Its files are not sparse, so lengthening one writes every byte.
        return
    with path.open("ab") as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):
            with _if_supported():
                os.posix_fallocate(file.fileno(), 0, size)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if path.is_dir() and sys.platform == "win32":  # NTFS journals names, and opens no folder.
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        with _if_supported():
            os.fsync(descriptor)
            if sys.platform == "darwin":  # There, fsync stops at the drive's own cache.
                import fcntl

                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def replace(source: Path, target: Path) -> None:
    """Rename a closed file, so that after a power cut the name holds one or the other, whole."""
    sync(source)
    patiently(lambda: os.replace(source, target))
    with contextlib.suppress(PermissionError):  # A folder can be writable but not readable.
        sync(target.parent)


@contextlib.contextmanager
def _if_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
