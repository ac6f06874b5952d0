"""The memory and the disk space that are free, and the refusal of work that needs more."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from .checks import InputError

# Less than this is not worth asking the system about.
SURELY_FITS = 2**26
MEMBERSHIPS, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of Linux's control groups, by its controller's name: the files with the limit
# and the usage, and the statistic of the page cache, which gives way to a process that needs it.
GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def check_memory(needed: int, remedy: str) -> None:
    """Refuse work that needs more bytes than the machine, a container or a scheduler allows."""
    if needed > SURELY_FITS:
        _check(needed, free_memory(), "memory", remedy)


def check_disk(needed: int, folder: Path, remedy: str) -> None:
    """Refuse a file that would not fit."""
    free = shutil.disk_usage(folder).free
    _check(needed, free, f"the disk of {folder}", f"choose another disk, or {remedy}")


def free_memory() -> int:
    import psutil

    limits = [psutil.virtual_memory().available, *_group_headrooms()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(most - process.memory_info().vms)
    return max(int(min(limits)), 0)


def _group_headrooms() -> Iterator[int]:
    """What this process's control group, and each one above it, has left."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controller, member = line.split(":", 2)
        if controller not in GROUP_FILES:
            continue
        limit, usage, cache = GROUP_FILES[controller]
        own = Path(member.lstrip("/"))
        for group in (CONTROL_GROUPS / controller / each for each in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError):  # No such group here, or no limit.
                left = int((group / limit).read_text()) - int((group / usage).read_text())
                statistics = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield left + int(statistics.get(cache, 0))


def _check(needed: int, free: int, where: str, remedy: str) -> None:
    if needed > free:
        raise InputError(
            f"this needs {_in_words(needed)}, but {where} has {_in_words(free)} free: {remedy}"
        )


def _in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
