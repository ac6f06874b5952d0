"""Immutable values, which a chain file can hold without pickle."""

import dataclasses
from typing import Any, ClassVar

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Value:
    """The base of priors, operators and models: frozen dataclasses known by their class name.

    Fields hold arrays, numbers, strings, None, tuples and other values. A file stores the
    fields and rebuilds the value by calling its class with them, so the names of classes and
    fields are part of the file format, and checking a field twice must not change it.
    """

    kinds: ClassVar[dict[str, type["Value"]]] = {}

    def __init_subclass__(cls) -> None:
        Value.kinds[cls.__name__] = cls

    def settle(self, **checked: object) -> None:
        """Replace fields by their checked forms, from `__post_init__`."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def fields(self) -> dict[str, Any]:
        """The arguments that rebuild this value."""
        names = (field.name for field in dataclasses.fields(self) if field.init)
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=2, precision=4):
            fields = ", ".join(f"{name}={value!r}" for name, value in self.fields().items())
        return f"{type(self).__name__}({fields})"
