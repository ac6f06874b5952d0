"""The one place for compiler options and for the compile cache."""

import contextlib
import functools
import gc
import hashlib
import inspect
import logging
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event, types
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import overload, register_jitable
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
SUMMING = OPTIONS | {"fastmath": OPTIONS["fastmath"] | {"reassoc"}}
BORROWING = SUMMING | {"_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function on first use, cached on disk, to run without the GIL."""
    return _compile(function, OPTIONS)


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered, which lets reductions vectorise."""
    return _compile(function, SUMMING)


def borrowing_kernel(function: Function) -> Function:
    """Like `kernel`, but neither it nor its callees may allocate, so none counts references.

    Counting them is atomic, and costs more than the arithmetic when tuples of short arrays
    are passed around.
    """
    return _compile(function, OPTIONS | {"_nrt": False})


def helper(function: Function) -> Function:
    """A summing and borrowing kernel that Python cannot call, which spares compiling a wrapper.

    It must not return an array, which a caller that counts references would free twice.
    """
    compiled = _dispatcher(function, BORROWING | {"no_cpython_wrapper": True})
    # A call of the dispatcher itself would crash, so this shows it to numba alone.
    return cast(Function, SimpleNamespace(compiled=compiled, _numba_type_=compiled._numba_type_))


def spliced(function: Function) -> Function:
    """Like `inline`, but copied into its caller's source, for a thin layer over large kernels.

    numba optimises a function's machine code anew at every layer above it.
    """
    return cast(Function, numba.njit(inline="always")(function))


def method(declaration: Function, options: Any = BORROWING) -> Function:
    """Compile calls of a function as the method of that name of its first argument, a NamedTuple.

    The declaration's own body serves a class that has no such method.
    """

    def choose(owner: Any, *arguments: Any) -> Any:
        return getattr(owner.instance_class, declaration.__name__, declaration)

    overload(declaration, jit_options=options, strict=False)(choose)
    return declaration


def inline_method(declaration: Function) -> Function:
    """Like `method`, for a small one."""
    return method(declaration, OPTIONS | {"forceinline": True})


def inline(function: Function) -> Function:
    """Let kernels call a small function at no cost. It cannot be called from Python."""
    register_jitable(forceinline=True, **OPTIONS)(function)
    return function


def _compile(function: Function, options: dict[str, Any]) -> Function:
    # numba's cache misses edits to callees in other files, so their digest joins the name.
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)))
    compiled = _dispatcher(function, options | {"nogil": True})
    with contextlib.suppress(RuntimeError):  # No cache folder is writable.
        compiled._cache = cast(Any, _QuickCache)(function)
    return cast(Function, compiled)


def _dispatcher(function: Function, options: dict[str, Any]) -> Any:
    """numba's, except that it does not compile again for each constant that a caller passes."""
    compiled: Any = numba.njit(**options)(function)
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(types.unliteral, args)), kws)
    return compiled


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


class _CompileListener(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache.

    It also holds off the garbage collector meanwhile, which would take a tenth of the time.
    """

    explained, depth, collecting = False, 0, False

    def on_start(self, event: Any) -> None:
        if self.depth == 0 and event.data["dispatcher"].py_func.__module__.startswith(__package__):
            if not self.explained:
                logging.getLogger("fastpost").warning("fastpost: compiling, on first use only ...")
            self.explained, self.collecting = True, gc.isenabled()
            gc.disable()
        self.depth += 1

    def on_end(self, event: Any) -> None:
        self.depth -= 1
        if self.depth == 0 and self.collecting:
            self.collecting = False
            gc.enable()


event.register("numba:compile", _CompileListener())
