"""Kernels that only borrow their arrays."""

from .jit import OPTIONS, Function, _compile


def borrowing_kernel(function: Function) -> Function:
    """Like `kernel`, but neither it nor its callees may allocate, so none counts references.

    Counting them is atomic, and costs more than the arithmetic when tuples of short arrays
    are passed around.
    """
    return _compile(function, OPTIONS | {"_nrt": False})
