"""Draws in memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..checks import Array, Floats
from ..machine import check_memory
from .base import Position, Resumable, Saved, Store
from .plan import Plan

LINE_BYTES = 64


class MemoryStore(Store):
    """`remedy` says how the caller can store less."""

    def __init__(self, plan: Plan, remedy: str) -> None:
        self._remedy = f"stream the draws to a file with out=, or {remedy}"
        check_memory(plan.stored_bytes(), self._remedy)
        self.plan, self._arrays = plan, _allocate(plan)

    def view(self, name: str, chain: int, rows: slice, columns: slice) -> Floats | None:
        return self._place(name, chain, rows, columns) if self.plan.dtype == "float64" else None

    def write(self, name: str, chain: int, rows: slice, columns: slice, values: Floats) -> None:
        self._place(name, chain, rows, columns)[:] = values

    def _place(self, name: str, *box: Any) -> Array:
        return np.asarray(self._arrays[name][box[: self._arrays[name].ndim]])

    def checkpoint(self, position: Position, strands: Sequence[Resumable]) -> None:
        self._position, self._strands = position, strands

    def resize(self, plan: Plan, position: Position, strands: Sequence[Resumable]) -> None:
        check_memory(plan.stored_bytes(), self._remedy)
        arrays = _allocate(plan)
        for name, old in self._arrays.items():
            arrays[name][:, : old.shape[1]] = old
        self.plan, self._arrays = plan, arrays

    def saved(self) -> Saved:
        chains = [self._strands[chain :: self.plan.chains] for chain in range(self.plan.chains)]
        moments = {
            name: np.stack([np.hstack([part.moments[name] for part in parts]) for parts in chains])
            for name in self.plan.summed
        }
        return Saved(self.plan, self._position, self._arrays, moments)


def _allocate(plan: Plan) -> dict[str, Array]:
    leading = plan.chains, plan.draws
    return {name: _aligned(leading + shape, plan.dtype) for name, shape in plan.shapes().items()}


def _aligned(shape: tuple[int, ...], dtype: str) -> Array:
    """An empty array that starts a cache line, which vector stores then do not straddle."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE_BYTES, np.uint8)
    first = -memory.ctypes.data % LINE_BYTES
    return memory[first : first + size].view(dtype).reshape(shape)
