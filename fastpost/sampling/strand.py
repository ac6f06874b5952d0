"""One chain of one part of a model: the unit of work for a thread or a remote worker."""

import collections
import copy
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats, InputError
from ..kernels.sampling.moments import accumulate
from ..models.base import ACCEPTANCE, Draws, Posterior, Sampler, State
from ..store.plan import Plan


class StoredColumns(NamedTuple):
    """Which of a part's columns are stored (None for all), and where among the stored ones."""

    chosen: Array | None
    columns: slice


class Piece(NamedTuple):
    """What some sweeps gave: draws to store, the sum of acceptance rates, and the time taken."""

    draws: Draws
    accepted: float
    seconds: float


@dataclass(eq=False)
class Strand:
    """A sampler with its state, its generator and its running moments."""

    sampler: Sampler
    chain: int
    stored: dict[str, StoredColumns]
    state: State
    rng: np.random.Generator
    moments: dict[str, Floats]

    def __post_init__(self) -> None:
        self.shapes = {name: found.shape for name, found in self.sampler.variables().items()}
        self.size = sum(map(math.prod, self.shapes.values()))

    def advance(self, sweeps: range, warmup: int, thin: int, given: Draws) -> Piece:
        """Make the sweeps. `given` holds arrays to sample straight into, and not to return."""
        shapes = self.shapes | {ACCEPTANCE: ()}
        rows = {name: np.empty((len(sweeps), *shapes[name])) for name in shapes.keys() - given}
        began = time.perf_counter()
        self.sampler.advance(self.state, self.rng, sweeps, warmup, rows | given)
        seconds = time.perf_counter() - began
        if sweeps.start < warmup:
            return Piece({ACCEPTANCE: np.empty(0)}, 0.0, seconds)
        accepted = float(rows[ACCEPTANCE].sum())
        seen, phase = divmod(sweeps.start - warmup, thin)
        draws = {name: values[thin - 1 - phase :: thin] for name, values in rows.items()}
        for name, (mean, squares) in self.moments.items():
            flat = np.ascontiguousarray(draws[name]).reshape(-1, mean.size)
            accumulate(flat, seen, mean, squares)
        stored = {
            name: draws[name] if chosen is None else draws[name][:, chosen]
            for name, (chosen, _) in self.stored.items()
            if name in draws
        }
        return Piece(stored | {ACCEPTANCE: draws[ACCEPTANCE]}, accepted, seconds)

    def snapshot(self, but: tuple[str, ...] = ()) -> bytes:
        """The state and the generator, as bytes."""
        generator = self.rng.bit_generator.state
        words = [*generator["state"]["state"], generator["has_uint32"], generator["uinteger"]]
        arrays = [
            np.array(words, np.uint64),
            *(self.state[name] for name in sorted(self.state.keys() - but)),
        ]
        return b"".join(array.tobytes() for array in arrays)

    def restore(self, saved: Array, but: tuple[str, ...] = ()) -> Array:
        """Take a snapshot from the front of these bytes, and return the rest."""
        words = np.empty(6, np.uint64)
        for array in (words, *(self.state[name] for name in sorted(self.state.keys() - but))):
            array[...] = np.frombuffer(saved[: array.nbytes], array.dtype).reshape(array.shape)
            saved = saved[array.nbytes :]
        self.rng.bit_generator.state = {
            "bit_generator": "SFC64",
            "state": {"state": words[:4]},
            "has_uint32": int(words[4]),
            "uinteger": int(words[5]),
        }
        return saved


def advance_copy(
    strand: Strand, sweeps: range, warmup: int, thin: int
) -> tuple[tuple[State, np.random.Generator, dict[str, Floats]], Piece]:
    """`Strand.advance` with no side effect, so that an executor may run it anywhere, or twice."""
    strand = copy.copy(strand)
    changing = copy.deepcopy((strand.state, strand.rng, strand.moments))
    strand.state, strand.rng, strand.moments = changing
    return changing, strand.advance(sweeps, warmup, thin, {})


def start_strands(model: Posterior, plan: Plan) -> list[Strand]:
    """All chains of the first part, then of the next. Streams follow these, never threads."""
    strands = []
    for index, part in enumerate(model.samplers):
        shapes = {name: variable.shape for name, variable in part.variables().items()}
        stored = _stored_columns(plan, index * (plan.part_width or 0), shapes)
        for chain in range(plan.chains):
            seeds = np.random.SeedSequence(plan.seed, spawn_key=(chain, index))
            rng = np.random.Generator(np.random.SFC64(seeds))
            moments = {name: np.zeros((2, math.prod(shapes[name]))) for name in plan.summed}
            strands.append(Strand(part, chain, stored, part.start(rng), rng, moments))
    return strands


def restore_strands(strands: list[Strand], snapshots: Array, moments: dict[str, Floats]) -> None:
    """Put fresh strands into their saved states."""
    lacking = snapshots.size < sum(len(strand.snapshot()) for strand in strands)
    unsaved = strands[0].sampler.newer_state if lacking else ()
    if snapshots.size != sum(len(strand.snapshot(unsaved)) for strand in strands):
        raise InputError("the sampler's saved state does not fit its model")
    columns: dict[tuple[str, int], int] = collections.defaultdict(int)
    for strand in strands:
        snapshots = strand.restore(snapshots, unsaved)
        for name, own in strand.moments.items():
            first = columns[name, strand.chain]
            columns[name, strand.chain] = last = first + own.shape[1]
            own[:] = moments[name][strand.chain, :, first:last]


def _stored_columns(
    plan: Plan, offset: int, shapes: dict[str, tuple[int, ...]]
) -> dict[str, StoredColumns]:
    stored = {}
    for name, indices in plan.kept.items():
        end = offset + math.prod(shapes[name][:1])
        if indices is None:
            stored[name] = StoredColumns(None, slice(offset, end))
        elif len(inside := indices[(offset <= indices) & (indices < end)]):
            first = int(np.searchsorted(indices, offset))
            stored[name] = StoredColumns(inside - offset, slice(first, first + len(inside)))
    return stored
