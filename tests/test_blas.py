"""The BLAS's limit on threads, whether it is the process's or, as MKL's is, each thread's."""

import contextlib
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastpost import blas


class Library:
    """Simulated, with its limit in `place`."""

    def __init__(self, place):
        self.place = place

    def threads(self):
        return getattr(self.place, "threads", 8)

    def limit(self, limits):
        restorer = contextlib.ExitStack()
        restorer.callback(setattr, self.place, "threads", self.threads())
        self.place.threads = limits
        return restorer


@pytest.mark.parametrize(
    ("place", "between"),
    [(threading.local, [8, 1]), (types.SimpleNamespace, [1, 1])],
    ids=["MKL", "OpenBLAS"],
)
def test_threads_that_overlap_are_each_limited_and_then_restored(place, between, monkeypatch):
    library = Library(place())
    monkeypatch.setattr(blas, "_libraries", lambda _: library)
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        holds = {first: blas.one_blas_thread(), second: blas.one_blas_thread()}

        def limits():
            return [thread.submit(library.threads).result() for thread in holds]

        for thread, hold in holds.items():
            thread.submit(hold.__enter__).result()
        assert limits() == [1, 1]
        for (thread, hold), expected in zip(holds.items(), [between, [8, 8]], strict=True):
            thread.submit(hold.__exit__, None, None, None).result()
            assert limits() == expected


LATE_IMPORT = """
import numpy, threadpoolctl
from fastpost.blas import one_blas_thread
with one_blas_thread():
    pass
import scipy.linalg
threadpoolctl.threadpool_limits(2)
with one_blas_thread():
    found = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
assert all(library["num_threads"] == 1 for library in found), found
"""


def test_a_library_that_is_loaded_later_is_limited_too():
    subprocess.run([sys.executable, "-c", LATE_IMPORT], check=True)
