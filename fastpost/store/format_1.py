"""Reads the model of a format 1 file, which named Python's classes, as format 2 describes it."""

import json
import re
from collections.abc import Callable

from ..checks import Array
from . import archive
from .archive import Node

# These belong to the tasks. Constants in the source took part in their distributions.
UNPINNED = {"MixtureModel", "BatchModel", "BasisModel", "LinearModel", "SplineDensity"}
SPELLINGS = {"PExponential": "p_exponential"}


def upgraded(text: str, flat_array: Callable[[int], Array]) -> Node:
    """The description of a file's contents, from that of its model."""
    pinned = json.loads(text)["kind"] not in UNPINNED

    def upgrade(node: Node) -> Node:
        match node:
            case {"array": number, "shape": shape}:
                return archive.pack(flat_array(number).reshape(shape))[0] | {"array": number}
            case {"kind": name, "fields": _}:
                kind = SPELLINGS.get(name) or re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()
                return node | {"kind": kind if pinned else f"format_1_{kind}"}
        return node

    return {"model": json.loads(text, object_hook=upgrade)}
