"""Draws in memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..checks import Array, Floats
from ..models.base import Posterior
from .plan import Plan
from .run import Run
from .stores import Store, Tally, refuse_unless_room
from .strand import Strand

# Smaller runs are not worth asking the system about.
SURELY_FITS = 2**27
LINE_BYTES = 64


def check_memory(plan: Plan) -> None:
    """Refuse a run whose draws would not fit in memory."""
    if plan.stored_bytes() > SURELY_FITS:
        import psutil

        free = psutil.virtual_memory().available
        refuse_unless_room(plan.stored_bytes(), free, "memory", "stream it to a file with out=")


class MemoryStore(Store):
    def __init__(self, model: Posterior, plan: Plan) -> None:
        self.plan, self._model, self._arrays = plan, model, _allocate(plan)

    def view(self, name: str, place: tuple[Any, ...]) -> Floats | None:
        return self._arrays[name][place] if self.plan.dtype == "float64" else None

    def write(self, name: str, place: tuple[Any, ...], values: Floats) -> None:
        self._arrays[name][place] = values

    def checkpoint(self, tally: Tally, strands: Sequence[Strand]) -> None:
        self._tally, self._strands = tally, strands

    def resize(self, plan: Plan, tally: Tally, strands: Sequence[Strand]) -> None:
        check_memory(plan)
        arrays = _allocate(plan)
        for name, old in self._arrays.items():
            arrays[name][:, : old.shape[1]] = old
        self.plan, self._arrays = plan, arrays

    def run(self) -> Run:
        chains = [self._strands[chain :: self.plan.chains] for chain in range(self.plan.chains)]
        moments = {
            name: np.stack([np.hstack([part.moments[name] for part in parts]) for parts in chains])
            for name in self.plan.summed
        }
        return Run(self.plan, self._tally, self._arrays, moments, self._model)


def _allocate(plan: Plan) -> dict[str, Array]:
    leading = plan.chains, plan.draws
    return {name: _aligned(leading + shape, plan.dtype) for name, shape in plan.shapes().items()}


def _aligned(shape: tuple[int, ...], dtype: str) -> Array:
    """An empty array that starts a cache line, which vector stores then do not straddle."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE_BYTES, np.uint8)
    first = -memory.ctypes.data % LINE_BYTES
    return memory[first : first + size].view(dtype).reshape(shape)
