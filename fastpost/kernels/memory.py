"""Keeping vector loops wide, and fed from the cache."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import Array, Floats, kernel

# Floats in a cache line.
LINE = 8


@kernel
def aligned_rows(count: int, size: int) -> Floats:
    """Zeroed rows of at least this size. Each starts a cache line, so no vector straddles two."""
    width = (size // LINE + 1) * LINE
    memory = np.zeros(count * width + LINE)
    first = -np.int64(memory.ctypes.data // memory.itemsize) % LINE
    return memory[first : first + count * width].reshape(count, width)


def _prefetcher(for_writing: bool) -> Callable[[Array, int], None]:
    """A function that starts to load the cache line of array[index]. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [data.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [data.type], kind)
        purpose, keep_close, is_data = word(int(for_writing)), word(3), word(1)
        builder.call(function, [builder.gep(data, arguments[1:]), purpose, keep_close, is_data])
        return context.get_dummy_value()

    def prefetch(context: Any, array: Any, index: Any) -> Any:
        return types.void(array, types.intp), generate

    return cast(Callable[[Array, int], None], intrinsic(prefetch))


def _widen(context: Any) -> Any:
    """Let the calling kernel use 512-bit vectors, which LLVM shuns on Intel's processors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # llvmlite's own `add` knows only the attributes that have no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return types.void(), generate


prefetch_to_read, prefetch_to_write = _prefetcher(False), _prefetcher(True)
use_wide_vectors = cast(Callable[[], None], intrinsic(_widen))
