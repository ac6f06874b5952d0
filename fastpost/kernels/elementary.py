"""Elementary functions that vectorise, which calls into the C library do not.

They have no branches, and `exp` and `log` are right to a few units in the last place.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic

from .jit import inline

FUSED = ["contract"]
LOG_2 = math.log(2)
# log 2 in two parts, the first so short that its product with any exponent is exact.
LOG_2_HIGH, LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number, which lands in the low bits.
ROUNDER = 1.5 * 2.0**52
ONE_BITS = 0x3FF << 52
SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
ROUGH_EXP_SERIES = EXP_SERIES[-8:]
ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(9, -1, -1))


def _reinterpreter(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    def reinterpret(context: Any, value: Any) -> Any:
        return target(source), generate

    return intrinsic(reinterpret)


float_from_bits = _reinterpreter(types.int64, types.float64)
bits_of_float = _reinterpreter(types.float64, types.int64)


def _estrin(context: Any, coefficients: Any, x: Any) -> Any:
    """Estrin's scheme, unrolled, for a tuple of coefficients with the highest power first.

    It pairs up terms in a tree, so each result waits on far fewer others than by Horner's rule.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed, power = arguments
        terms = [builder.extract_value(packed, index) for index in range(len(coefficients))][::-1]
        while len(terms) > 1:
            pairs = [
                builder.fadd(low, builder.fmul(high, power, flags=FUSED), flags=FUSED)
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    return types.float64(coefficients, types.float64), generate


polynomial: Callable[[tuple[float, ...], float], float] = cast(Any, intrinsic(_estrin))


@inline
def exp(x: float) -> float:
    """e^x, with x clipped to [-708, 709] so that the result is a normal number."""
    x = x if x > -708.0 else -708.0
    x = x if x < 709.0 else 709.0
    rounded = x * (1 / LOG_2) + ROUNDER
    exponent = rounded - ROUNDER
    series = polynomial(EXP_SERIES, x - exponent * LOG_2_HIGH - exponent * LOG_2_LOW)
    return float(float_from_bits(bits_of_float(series) + (bits_of_float(rounded) << 52)))


@inline
def log(x: float) -> float:
    """The logarithm of a positive normal number. Zero gives -709 and infinity 710."""
    exponent = (bits_of_float(x) - SQRT_HALF_BITS) >> 52
    mantissa = float_from_bits(bits_of_float(x) - (exponent << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    return float(np.int32(exponent) * LOG_2 + ratio * polynomial(ATANH_SERIES, ratio * ratio))


@inline
def rough_exp(x: float) -> float:
    """e^x for x < 709, to eight digits and in half the time of `exp`."""
    x = x if x > -708.0 else -708.0
    rounded = x * (1 / LOG_2) + ROUNDER
    series = polynomial(ROUGH_EXP_SERIES, x - (rounded - ROUNDER) * LOG_2)
    return float(float_from_bits(bits_of_float(series) + (bits_of_float(rounded) << 52)))
