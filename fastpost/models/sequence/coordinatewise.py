"""The two Metropolis samplers of independent coefficients under a series prior."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...checks import Array, Floats
from ...kernels.families import Density
from ...kernels.memory import aligned_rows
from ...kernels.sequence import basins, metropolis, proposals
from ...parallel import slices, thread_count
from ..base import ACCEPTANCE, Draws, Sampler, State, Variable

# The coefficients whose tables fit in a core's fastest caches together.
TILE = 128
# Midway, in logs, between the floor on scales and the noise: a walk stays on its own side.
SPIKE_REACH = 1e-125


class Tile(NamedTuple):
    """Some adjacent coefficients, with their tables of basins and proposals."""

    span: slice
    table: Floats
    splits: Array
    knots: Array


@dataclass(frozen=True, eq=False)
class Jump(Sampler):
    """Independence steps from a table of each coefficient's posterior."""

    family: Density
    problems: Floats

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable((len(self.problems),), ("coefficient",))}

    def start(self, rng: np.random.Generator) -> State:
        size = len(self.problems)
        values, weights = aligned_rows(2, size)[:, :size]
        return {"keys": self._tile_keys(rng), "values": values, "weights": weights}

    def keep_tables(self) -> None:
        """Hold the tables for as long as this lives, and not only while it is in hand."""
        vars(self)["tiles"] = _tiles(self)

    @property
    def _tables(self) -> list[Tile]:
        return vars(self).get("tiles") or _tiles(self)

    def _tile_keys(self, rng: np.random.Generator) -> Array:
        return rng.bit_generator.random_raw(math.ceil(len(self.problems) / TILE))

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        (rows, stride), accepted = _flat_rows(out["f"]), np.zeros(len(sweeps))
        for (span, table, splits, knots), key in zip(self._tables, state["keys"], strict=True):
            chain = key, state["values"][span], state["weights"][span]
            outputs = rows[span.start :], stride, accepted
            metropolis.jump(self.family, table, splits, knots, *chain, sweeps.start, *outputs)
        np.divide(accepted, len(self.problems), out=out[ACCEPTANCE])


def _flat_rows(rows: Floats) -> tuple[Floats, int]:
    """The memory from the first row to the last, and their spacing: only flat arrays vectorise."""
    stride = rows.strides[0] // rows.itemsize
    length = (len(rows) - 1) * stride + rows.shape[1]
    return as_strided(rows, (length,), (rows.itemsize,)), stride


# The tables take over 2 kB a coefficient, so only those of the parts in hand are kept.
@functools.lru_cache(maxsize=2 * thread_count(None))
def _tiles(part: Jump) -> list[Tile]:
    tiles = []
    for span in slices(len(part.problems), TILE):
        size = span.stop - span.start
        rows = aligned_rows(2 * proposals.ROWS + 1, size)
        table, splits = rows[1:].reshape(2, proposals.ROWS, -1), rows[0].view(np.int64)
        knots = np.empty((size, proposals.KNOTS), np.int32)
        proposals.tabulate(part.family, part.problems[span], table, splits, knots)
        tiles.append(Tile(span, table, splits, knots))
    return tiles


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
            "keys": self._tile_keys(rng),
            "offsets": places - np.hstack([_modes(tile.span, tile.table) for tile in _tiles(self)]),
            "steps": 3 * np.minimum(np.maximum(self.problems[:, basins.SCALE], abs(places)), 1),
            "units": units,
        }

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        accepted = np.zeros(len(sweeps))
        for (span, table, _, _), key in zip(_tiles(self), state["keys"], strict=True):
            chain = key, state["offsets"][span], state["steps"][span]
            offsets = np.empty(out["f"][:, span].shape)
            metropolis.walk(self.family, table, *chain, sweeps.start, warmup, offsets, accepted)
            offsets += _modes(span, table)
            np.multiply(offsets, state["units"][span], out=out["f"][:, span])
        np.divide(accepted, len(self.problems), out=out[ACCEPTANCE])


def _modes(span: slice, table: Floats) -> Floats:
    """The first basins' modes, from which a walk measures its offsets."""
    return table[0, basins.Frame._fields.index("mode"), : span.stop - span.start]
