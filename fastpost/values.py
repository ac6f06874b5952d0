"""Immutable values, which a chain file can hold without pickle."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

# The metadata of a field that has no bearing on any result, and that files therefore leave out.
UNSTORED = {"stored": False}
# That of a field that older files lack. It is left out at its default, to match them.
NEWER = {"stored": "unless default"}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Value:
    """The base of priors, operators, models, tasks and fits: frozen dataclasses.

    Fields hold arrays, numbers, strings, None, tuples, dictionaries and other values. A file
    stores a value's `kind` and fields, and rebuilds it by calling its class with them, so checking
    a field twice must not change it. Only fastpost's own classes have a kind.
    """

    kinds: ClassVar[dict[str, type["Value"]]] = {}
    kind: ClassVar[str | None] = None

    def __init_subclass__(cls, kind: str | None = None) -> None:
        cls.kind = kind if cls.__module__.startswith("fastpost.") else None
        if cls.kind:
            Value.kinds[cls.kind] = cls

    def settle(self, **checked: object) -> None:
        """Replace fields by their checked forms, from `__post_init__`."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def fields(self) -> dict[str, Any]:
        """The arguments that rebuild this value."""
        stored = (f for f in dataclasses.fields(self) if f.init and f.metadata != UNSTORED)
        found = ((field, getattr(self, field.name)) for field in stored)
        return {f.name: value for f, value in found if f.metadata != NEWER or value != f.default}

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=2, precision=4):
            fields = ", ".join(f"{name}={value!r}" for name, value in self.fields().items())
        return f"{type(self).__name__}({fields})"
