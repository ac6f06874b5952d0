"""Eight numbers in one register, on which kernels do arithmetic as they would on one.

numba vectorises only long loops, and no recursion. The denoiser runs the same recursion for eight
shifts of a basis, or for eight splines, so each takes a lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
Lanes = Any


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))  # type: ignore[no-untyped-call]


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(order))


def _converted(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    """Lanes of this precision, from a number or from other lanes."""
    target = context.get_value_type(_Vector(dtype))
    if not isinstance(kind, _Vector):
        number = context.cast(builder, value, kind, dtype)
        first = builder.insert_element(target(None), number, ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * LANES)
    return (builder.fpext if kind.dtype < dtype else builder.fptrunc)(value, target)


def _elementwise(function: Any, build: Callable[..., Any], arity: int = 2) -> None:
    """Let a function take lanes, or lanes and numbers. The first lanes set the precision."""

    def first_vector(*kinds: Any) -> _Vector | None:
        return next((kind for kind in kinds if isinstance(kind, _Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, dtype = zip(values, signature.args, strict=True), signature.return_type.dtype
        return build(builder, *(_converted(context, builder, *pair, dtype) for pair in pairs))

    typer = (lambda a: first_vector(a)) if arity == 1 else (lambda a, b: first_vector(a, b))
    type_callable(function)(lambda _: typer)
    pairs = [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]
    for kinds in [(_Vector,)] if arity == 1 else pairs:
        lower_builtin(function, *kinds)(lower)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _llvms(name: str) -> Callable[..., Any]:
    def build(builder: Any, a: Any) -> Any:
        full = f"llvm.{name}.v{LANES}{a.type.element.intrinsic_name}"
        kind = ir.FunctionType(a.type, [a.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full), [a])

    return build


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _elementwise(getattr(operator, _name), _instruction(_code))
_elementwise(operator.neg, lambda builder, a: builder.fneg(a), 1)
_elementwise(max, _choice(">"))
_elementwise(min, _choice("<"))
_elementwise(abs, _llvms("fabs"), 1)
_elementwise(math.sqrt, _llvms("sqrt"), 1)


def _callable(definition: Callable[..., Any]) -> Callable[..., Lanes]:
    """A function for kernels, from one that gives its signature and its code."""
    return cast(Callable[..., Lanes], intrinsic(definition))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, int]:
    """That of a row, with its alignment."""
    array, dtype = signature.args[0], signature.args[0].dtype
    data = context.make_array(array)(context, builder, values[0]).data
    rows = builder.bitcast(data, context.get_value_type(_Vector(dtype)).as_pointer())
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(rows, [row]), dtype.bitwidth // 8


@_callable
def load(_: Any, array: Any, row: Any) -> Any:
    """The lanes of a row of a C-ordered array, whose leading axes count as one."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, align = _address(context, builder, signature, values)
        return builder.load(address, align=align)

    return (_Vector(array.dtype)(array, row), build) if array.layout == "C" else None


@_callable
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Put lanes, or one number in them all, into such a row."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _converted(context, builder, values[2], lanes, array.dtype)
        builder.store(value, *_address(context, builder, signature, values))

    return (types.none(array, row, lanes), build) if array.layout == "C" else None


def _reduction(combine: Callable[..., Any]) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector,) = values
        for half in 4, 2, 1:
            swapped = _shuffled(builder, vector, [lane ^ half for lane in range(LANES)])
            vector = combine(builder, vector, swapped)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _callable(lambda _, lanes: (lanes.dtype(lanes), build))


total, greatest = _reduction(_instruction("fadd")), _reduction(_choice(">"))
