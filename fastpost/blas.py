"""Holds the BLAS to one thread.

Its own threads slow matrices as small as ours, and would make rounding, and so the draws, depend on
the number of cores.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_shared_limits = contextlib.ExitStack()
_holders = 0


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Each thread that calls the BLAS must enter this itself.

    MKL's limit, and OpenMP's, belong to the calling thread. OpenBLAS's is the whole process's, so
    it lasts until the last of several threads leaves.
    """
    global _holders
    libraries = _libraries(len(sys.modules))
    with _lock:
        if _holders == 0:
            _for_the_process(lambda: _shared_limits.enter_context(libraries.limit(limits=1)))
        _holders += 1
    try:
        # A limit that is shared is 1 already, so leaving this one restores only a thread's own.
        with libraries.limit(limits=1):
            yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _for_the_process(_shared_limits.close)


@functools.lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes a millisecond, and only an import, such as SciPy's, can bring another."""
    return ThreadpoolController().select(user_api="blas")


def _for_the_process(change: Callable[[], object]) -> None:
    """Make a change on a thread of its own, with which any limit that is not shared ends."""
    thread = threading.Thread(target=change)
    thread.start()
    thread.join()
