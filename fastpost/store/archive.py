"""Plans and values as JSON and arrays, with no pickle."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..checks import Array, InputError
from ..models.base import Variable
from ..values import Value
from .plan import Plan

Node = Any
"""A value's description, in the types of JSON."""


class ForeignCodeError(InputError):
    """A value cannot be rebuilt, because the user's own code was part of it."""


def pack_plan(plan: Plan) -> str:
    fields = {field.name: getattr(plan, field.name) for field in dataclasses.fields(plan)}
    return json.dumps(fields, default=np.ndarray.tolist)


def unpack_plan(text: str) -> Plan:
    fields = json.loads(text)
    fields["variables"] = {
        name: Variable(tuple(shape), tuple(dims), mean_of)
        for name, (shape, dims, mean_of) in fields["variables"].items()
    }
    fields["kept"] = {
        name: None if indices is None else np.array(indices)
        for name, indices in fields["kept"].items()
    }
    return Plan(**fields)


def pack(value: object) -> tuple[Node, list[Array]]:
    """A description, and the flattened arrays that it refers to by number. Equal ones are one."""
    arrays: dict[tuple[str, bytes], Array] = {}

    def describe(item: object) -> Node:
        match item:
            case np.generic():
                return item.item()
            case None | bool() | int() | float() | str():
                return item
            case tuple() | list():
                return list(map(describe, item))
            case dict():
                return {"items": describe(list(item.items()))}
            case np.ndarray():
                flat = _as_numbers(item)
                arrays.setdefault(key := (flat.dtype.str, hashlib.sha256(flat.data).digest()), flat)
                layout = {"shape": list(item.shape), "dtype": item.dtype.str}
                return {"array": list(arrays).index(key), **layout, "crc32": zlib.crc32(flat.data)}
            case Value() if item.kind:
                fields = {name: describe(field) for name, field in item.fields().items()}
                return {"kind": item.kind, "fields": fields}
        return {"foreign": getattr(item, "__name__", type(item).__name__)}

    return describe(value), list(arrays.values())


def _as_numbers(array: Array) -> Array:
    """Flat, with times and truth values as the integers that they are in memory."""
    flat = np.ascontiguousarray(array).ravel()
    return flat.view(f"i{flat.itemsize}") if flat.dtype.kind in "mMb" else flat


def unpack(
    node: Node, array: Callable[[Node], Array], build: Callable[[str, dict[str, Any]], Any]
) -> Any:
    """Rebuild a value. `array` reads an array's node, and `build` makes a kind from its fields."""
    match node:
        case list():
            return tuple(unpack(item, array, build) for item in node)
        case {"items": items}:
            return dict(unpack(items, array, build))
        case {"array": _}:
            return array(node)
        case {"kind": kind, "fields": fields}:
            return build(kind, {name: unpack(item, array, build) for name, item in fields.items()})
        case {"foreign": name}:
            raise ForeignCodeError(f"your own {name}, which a file cannot hold")
    return node


def without_numbers(node: Node) -> Node:
    """A description less the numbers of its arrays, which depend on what else a file holds."""
    return json.loads(
        json.dumps(node), object_hook=lambda item: item | {"array": 0} if "array" in item else item
    )
