"""The singular values of operators with a few parameters."""

import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .elementary import exp
from .jit import Floats, inline, kernel

HEAT, GAUSSIAN_BLUR, LAPLACE_BLUR, CALLBACK = range(4)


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
def evaluate(spectrum: Spectrum, theta: Floats, values: Floats) -> None:
    """Fill `values`, with NaN where theta lies outside the operator's domain."""
    rates, value = spectrum.rates, theta[0]
    if spectrum.form == CALLBACK:
        _call(spectrum.address)
    elif spectrum.form == LAPLACE_BLUR:
        for k in range(values.size):
            values[k] = 1 / (1 + rates[k] * value * value)
    else:
        factor = value if spectrum.form == HEAT else value * value
        for k in range(values.size):
            values[k] = exp(-rates[k] * factor)
    if spectrum.form in (GAUSSIAN_BLUR, LAPLACE_BLUR) and value < 0:
        values[0] = math.nan


@kernel
def evaluate_each(spectrum: Spectrum, thetas: Floats, values: Floats) -> None:
    for row in range(len(thetas)):
        evaluate(spectrum, thetas[row], values[row])
