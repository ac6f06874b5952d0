"""Naming, locking, reserving, syncing and renaming files, by each system's rules."""

import collections
import contextlib
import errno
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar

from ..checks import InputError

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

# A reader or a virus scanner holds a file for a moment. This is how long and how often to ask.
PATIENCE_SECONDS, PAUSE_SECONDS = 5.0, 0.02
# The latest draws stay in the system's cache, so that a file of ordinary size is read from memory.
CACHED_BYTES = 2**29
# How file systems say that they lack a call.
UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


class ExistingFileError(InputError, FileExistsError):
    """A new run would replace a file."""


def final_path(path: PathLike) -> Path:
    """The name of a finished file, given that or its name while unfinished."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a chain file's name (out or path) must be a path, not {path!r}")
    resolved = Path(path).expanduser().resolve()
    return resolved.with_suffix("") if resolved.suffix == ".part" else resolved


def partial_path(path: Path) -> Path:
    """The file's name until it is whole, so that no other tool reads its unwritten draws."""
    return path.with_name(f"{path.name}.part")


def check_writable(path: Path) -> None:
    """Refuse a path whose file could not be replaced, by trying one beside it."""
    try:
        if path.is_dir() or (path.is_file() and not os.access(path, os.W_OK)):
            raise InputError(f"cannot write {path}: it is a folder, or is read-only")
        if path.is_file() or not path.exists():
            (trial := path.resolve().with_name(f".fastpost-{uuid.uuid4().hex}")).touch()
            trial.unlink()
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: there is no folder {path.parent}") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def checked_destination(out: PathLike, overwrite: bool) -> Path:
    """The final path of a file that can be written, and replaces none without the user's word."""
    path = final_path(out)
    check_writable(path)
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: chains need an ordinary file")
    for taken in path, partial_path(path):
        if taken.exists() and not overwrite:
            raise ExistingFileError(
                f"{taken} exists: resume that run, choose another name, or pass overwrite=True"
            )
    return path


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


def reserve(path: Path, size: int) -> None:
    """Claim room for a file, so that a limit shows now and others cannot take the space later."""
    if sys.platform == "win32":  # Its files are not sparse, so lengthening one writes every byte.
        return
    with path.open("ab") as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):
            with _if_supported():
                os.posix_fallocate(file.fileno(), 0, size)


class WriteBehind:
    """Hands each write on to the disk at once, and keeps only the latest in the system's cache.

    A sync then has little left to wait for, and a long run reuses the same pages of memory.
    """

    def __init__(self) -> None:
        self._cached: collections.deque[tuple[int, int]] = collections.deque()
        self._bytes, self._lock = 0, threading.Lock()

    def pass_on(self, file: IO[bytes], offset: int, size: int) -> None:
        spans = [(offset, size)]
        with self._lock:
            self._cached += spans
            self._bytes += size
            while self._bytes > CACHED_BYTES:
                spans.append(self._cached.popleft())
                self._bytes -= spans[-1][1]
        # This advice starts the writing of pages that have changed, and drops the others.
        for span in spans if hasattr(os, "posix_fadvise") else ():
            os.posix_fadvise(file.fileno(), *span, os.POSIX_FADV_DONTNEED)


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
