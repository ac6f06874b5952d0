"""Holds the BLAS to one thread.

Its own threads slow matrices as small as the core's, and would make rounding, and so the draws,
depend on the number of cores.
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
    """The limit is the whole process's, so it lasts until the last of several threads leaves."""
    global _holders
    with _lock:
        if _holders == 0:
            _restorers.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _restorers.close()
