"""Models and plans as JSON and arrays, with no pickle."""

import dataclasses
import importlib
import json
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import models
from ..checks import Array, InputError
from ..models.base import Variable
from ..sampling.plan import Plan
from ..values import Value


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


def pack_value(value: object) -> tuple[str, list[Array]]:
    """A description, and the flattened arrays that it refers to by number."""
    arrays: list[Array] = []

    def describe(item: object) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, np.ndarray):
            arrays.append(item.ravel())
            return {"array": len(arrays) - 1, "shape": item.shape}
        if isinstance(item, Value) and type(item).__module__.startswith("fastpost."):
            return {"kind": type(item).__name__, "fields": item.fields()}
        return {"foreign": getattr(item, "__name__", type(item).__name__)}

    return json.dumps(value, default=describe), arrays


def unpack_value(text: str, array: Callable[[int], Array]) -> Any:
    """Rebuild a value through its class's own checks. Only fastpost's classes are ever called."""

    def rebuild(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(rebuild, node))
            case {"array": number, "shape": shape}:
                return array(number).reshape(shape)
            case {"kind": kind, "fields": fields}:
                return _class_named(kind)(**{name: rebuild(item) for name, item in fields.items()})
            case {"foreign": name}:
                raise InputError(
                    f"the model holds your own {name}, which a file cannot: "
                    "pass the same model again, as resume(path, model=model)"
                )
        return node

    return rebuild(json.loads(text))


def _class_named(kind: str) -> type[Value]:
    # Importing a model's module makes its class known, with those of its fields.
    for module in pkgutil.walk_packages(models.__path__, f"{models.__name__}."):
        if kind not in Value.kinds:
            importlib.import_module(module.name)
    if kind not in Value.kinds:
        raise InputError(f"the file holds a {kind}, which this version lacks: upgrade fastpost")
    return Value.kinds[kind]
