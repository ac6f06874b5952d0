"""The two Metropolis samplers of independent coefficients under a series prior."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..checks import Array, Floats
from ..kernels import basins, proposals, sequence
from ..kernels.families import Density
from .base import ACCEPTANCE, Draws, Sampler, State, Variable

# Midway, in logs, between the floor on scales and the noise: a walk stays on its own side.
SPIKE_REACH = 1e-125


@dataclass(frozen=True, eq=False)
class Jump(Sampler):
    """Independence steps from a table of each coefficient's posterior."""

    family: Density
    problems: Floats

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable((len(self.problems),), ("coefficient",))}

    def start(self, rng: np.random.Generator) -> State:
        size = len(self.problems)
        keys, values, weights = sequence.aligned_rows(3, size)[:, :size]
        keys.view(np.uint64)[:] = rng.bit_generator.random_raw(size)
        return {"keys": keys.view(np.uint64), "values": values, "weights": weights}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        chain = state["keys"], state["values"], state["weights"]
        rows = _flat_rows(out["f"])
        sequence.jump(self.family, *_tables(self), *chain, sweeps.start, *rows, out[ACCEPTANCE])


def _flat_rows(rows: Floats) -> tuple[Floats, int]:
    """The memory from the first row to the last, and their spacing: only flat arrays vectorise."""
    stride = rows.strides[0] // rows.itemsize
    length = (len(rows) - 1) * stride + rows.shape[1]
    return as_strided(rows, (length,), (rows.itemsize,)), stride


# The tables take 1 kB a coefficient, so only those of the parts in hand are kept.
@functools.lru_cache(maxsize=256)
def _tables(part: Jump) -> tuple[Floats, Array, Array]:
    size = len(part.problems)
    rows = sequence.aligned_rows(2 * proposals.ROWS + 1, size)
    table, splits = rows[1:].reshape(2, proposals.ROWS, -1), rows[0].view(np.int64)
    knots = np.empty((size, proposals.KNOTS), np.int32)
    proposals.tabulate(part.family, part.problems, table, splits, knots)
    return table, splits, knots


@dataclass(frozen=True, eq=False)
class Walk(Jump):
    """Random-walk steps, each coefficient's length tuned during warm-up."""

    initial: Floats | None

    def start(self, rng: np.random.Generator) -> State:
        size, initial = len(self.problems), self.initial
        if initial is None:
            drawn = {"f": np.empty((1, size)), ACCEPTANCE: np.empty(1)}
            super().advance(super().start(rng), rng, range(1), 0, drawn)
            initial = drawn["f"][0]
        inner, outer = self.problems[:, basins.INNER_UNIT], self.problems[:, basins.OUTER_UNIT]
        units = np.where(abs(initial / outer) > SPIKE_REACH, outer, inner)
        places = np.divide(initial, units, out=np.zeros(size), where=units != 0)
        return {
            "keys": rng.bit_generator.random_raw(size),
            "offsets": places - self._modes(),
            "steps": 3 * np.minimum(np.maximum(self.problems[:, basins.SCALE], abs(places)), 1),
            "units": units,
        }

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        chain = state["keys"], state["offsets"], state["steps"]
        table, adapt = _tables(self)[0], sweeps.start < warmup
        offsets = np.empty(out["f"].shape)
        sequence.walk(self.family, table, *chain, sweeps.start, adapt, offsets, out[ACCEPTANCE])
        offsets += self._modes()
        np.multiply(offsets, state["units"], out=out["f"])

    def _modes(self) -> Floats:
        return np.asarray(
            _tables(self)[0][0, basins.Frame._fields.index("mode"), : len(self.problems)]
        )
