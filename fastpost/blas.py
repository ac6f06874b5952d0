"""Holds the BLAS to one thread.

Its own threads slow matrices as small as ours, and would make rounding, and so the draws, depend on
the number of cores.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_restorers = contextlib.ExitStack()
_holders = 0
# Finding the loaded libraries takes a millisecond.
_controller = functools.cache(ThreadpoolController)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Each thread that calls the BLAS must enter this itself.

    MKL's limit, and OpenMP's, belong to the calling thread. OpenBLAS's is the whole process's, so
    it lasts until the last of several threads leaves.
    """
    global _holders
    libraries = _controller().select(user_api="blas")
    with _lock:
        if _holders == 0:
            _restorers.enter_context(libraries.limit(limits=1))
        _holders += 1
    try:
        # A limit that is shared is 1 already, so leaving this one restores only a thread's own.
        with libraries.limit(limits=1):
            yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _restorers.close()
