"""The one place for compiler options and for the compile cache."""

import contextlib
import functools
import hashlib
import inspect
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would assume away NaN and inf.
OPTIONS: Any = {
    "fastmath": {"contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function on first use, cached on disk, to run without the GIL."""
    return _compile(function, OPTIONS)


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered, which lets reductions vectorise."""
    return _compile(function, OPTIONS | {"fastmath": OPTIONS["fastmath"] | {"reassoc"}})


def borrowing_kernel(function: Function) -> Function:
    """Like `kernel`, but neither it nor its callees may allocate, so none counts references.

    Counting them is atomic, and costs more than the arithmetic when tuples of short arrays
    are passed around.
    """
    return _compile(function, OPTIONS | {"_nrt": False})


def inline(function: Function) -> Function:
    """Let kernels call a small function at no cost. It cannot be called from Python."""
    register_jitable(forceinline=True, **OPTIONS)(function)
    return function


def _compile(function: Function, options: dict[str, Any]) -> Function:
    # numba's cache misses edits to callees in other files, so their digest joins the name.
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)))
    compiled: Any = numba.njit(nogil=True, **options)(function)
    with contextlib.suppress(RuntimeError):  # No cache folder is writable.
        compiled._cache = cast(Any, _QuickCache)(function)
    return cast(Function, compiled)


class _QuickCache(FunctionCache):
    """numba's cache, less the 0.4 s of imports that only compiling needs, and never fatal."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        try:
            return cast(Any, self)._load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything. Compiling again replaces it.
            with contextlib.suppress(OSError):
                cast(Any, self).flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # An entry that names a user's class would break the cache once that class is gone.
        if all(map(_is_ours, sig)):
            with contextlib.suppress(Exception):  # Saving reads the index, which may be damaged.
                cast(Any, super()).save_overload(sig, data)


def _is_ours(kind: Any) -> bool:
    """Whether a numba type names no class from outside this package."""
    named = getattr(kind, "instance_class", None)
    own = named is None or named.__module__.startswith("fastpost.")
    return own and all(map(_is_ours, getattr(kind, "types", ())))


@functools.cache
def _digest(module: Path) -> str:
    """A fingerprint of a module and of those that it imports by `from .module import name`."""
    source = module.read_bytes()
    imported = "".join(
        _digest(module.parents[len(dots) - 1].joinpath(*name.split(".")).with_suffix(".py"))
        for dots, name in re.findall(r"^from (\.+)(\S*) import", source.decode(), re.MULTILINE)
    )
    return hashlib.sha256(source + imported.encode()).hexdigest()[:12]


class _CompileNotice(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.given = True
            logging.getLogger("fastpost").warning("fastpost: compiling, on first use only ...")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
