"""An operator's values, from theta."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..elementary import exp
from ..jit import Floats, borrowing_kernel, inline

# Under OWN each value is an entry of theta, and under PAIRED a sine and its cosine share one.
HEAT, GAUSSIAN_BLUR, LAPLACE_BLUR, OWN, PAIRED, CALLBACK = range(6)


class Spectrum(NamedTuple):
    """A formula in theta_0 and `rates`, or the address of a C function without arguments.

    That function already knows the two arrays: it reads theta and writes the values.
    """

    form: int
    rates: Floats
    address: int = 0


@intrinsic
def _call(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.FunctionType(ir.VoidType(), []).as_pointer()
        builder.call(builder.inttoptr(arguments[0], pointer), [])
        return context.get_dummy_value()

    return types.void(types.intp), generate


@inline
def _singular_value(form: int, rate: float, theta: float) -> float:
    """NaN where theta lies outside the operator's domain."""
    if form == HEAT:
        return exp(-rate * theta)
    square = rate * theta * theta
    value = exp(-square) if form == GAUSSIAN_BLUR else 1 / (1 + square)
    return value if theta >= 0 else math.nan


@borrowing_kernel
def evaluate(spectrum: Spectrum, theta: Floats, values: Floats, first: int, end: int) -> None:
    """Fill in this range of the values. A callback fills them all."""
    form, rates, parameter = spectrum.form, spectrum.rates, theta[0]
    if form == CALLBACK:
        _call(spectrum.address)  # type: ignore[call-arg]
    elif form in (OWN, PAIRED):
        for k in range(first, end):
            values[k] = theta[k if form == OWN else (k + 1) // 2]
    else:
        for k in range(np.uint64(first), np.uint64(end)):
            values[k] = _singular_value(form, rates[k], parameter)
