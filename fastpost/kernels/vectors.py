"""Loops over vectors, which in a kernel are several times faster than NumPy's forms of them."""

from .jit import Floats, helper, inline


@inline
def copy(source: Floats, target: Floats) -> None:
    for i in range(source.size):
        target[i] = source[i]


@inline
def add(step: float, line: Floats, point: Floats) -> None:
    for i in range(line.size):
        point[i] += step * line[i]


@helper
def total(values: Floats) -> float:
    result = 0.0
    for value in values:
        result += value
    return result


@helper
def dot(left: Floats, right: Floats) -> float:
    result = 0.0
    for i in range(left.size):
        result += left[i] * right[i]
    return result


@helper
def weighted_dot(weights: Floats, left: Floats, right: Floats) -> float:
    result = 0.0
    for i in range(weights.size):
        result += weights[i] * left[i] * right[i]
    return result
