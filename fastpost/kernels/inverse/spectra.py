"""The singular values of operators with a few parameters."""

import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..elementary import exp
from ..jit import Floats, inline, kernel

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
def singular_value(form: int, rate: float, theta: float) -> float:
    """NaN where theta lies outside the operator's domain."""
    if form == HEAT:
        return exp(-rate * theta)
    square = rate * theta * theta
    value = exp(-square) if form == GAUSSIAN_BLUR else 1 / (1 + square)
    return value if theta >= 0 else math.nan


@inline
def evaluate(spectrum: Spectrum, theta: Floats, values: Floats) -> None:
    if spectrum.form == CALLBACK:
        _call(spectrum.address)  # type: ignore[call-arg]
        return
    rates, value = spectrum.rates, theta[0]
    for k in range(values.size):
        values[k] = singular_value(spectrum.form, rates[k], value)


@kernel
def evaluate_each(spectrum: Spectrum, thetas: Floats, values: Floats) -> None:
    for row in range(len(thetas)):
        evaluate(spectrum, thetas[row], values[row])
