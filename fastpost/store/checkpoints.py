"""A checkpoint's bytes, and the two slots that hold the latest ones."""

import itertools
import math
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import h5py
import numpy as np

from ..checks import Array, Floats
from .base import Position, Resumable
from .layout import CHUNK_BYTES, SLOTS
from .plan import Plan

# A checkpoint starts with the CRC-32 of all that follows, and the number of sweeps made.
CRC, SWEEPS = struct.Struct("<Q"), struct.Struct("<Q")
SWEEPS_PLACE = slice(CRC.size, CRC.size + SWEEPS.size)


class Checkpoint(NamedTuple):
    """A slot's contents. `checksums` has a row for each stored array, and none in format 1."""

    slot: int
    position: Position
    checksums: Array
    moments: dict[str, Floats]
    snapshots_start: int


def pieces(
    plan: Plan, position: Position, checksums: Array, strands: Sequence[Resumable]
) -> Iterator[bytes]:
    """The bytes that the CRC covers, in pieces, so that no copy of the whole is made."""
    yield SWEEPS.pack(position.sweeps) + position.accepted.tobytes() + checksums.tobytes()
    for name, chain, kind in itertools.product(plan.summed, range(plan.chains), range(2)):
        yield b"".join(part.moments[name][kind].tobytes() for part in strands[chain :: plan.chains])
    yield from (strand.snapshot() for strand in strands)


def write(file: IO[bytes], offset: int, content: Iterable[bytes]) -> None:
    """Fill the slot at an offset. All that was written to the file before goes first."""
    file.seek(offset + CRC.size)
    crc = 0
    for piece in content:
        file.write(piece)
        crc = zlib.crc32(piece, crc)
    file.seek(offset)
    file.write(CRC.pack(crc))
    file.flush()


def intact(file: h5py.File, plan: Plan, version: int) -> Iterator[Checkpoint]:
    """The checkpoints whose CRC holds, the later first."""
    summed = [2 * math.prod(plan.variables[name].shape) for name in plan.summed]
    checked = len(plan.shapes()) if version > 1 else 0
    ends = SWEEPS_PLACE.stop + 8 * plan.chains * np.cumsum([0, 1, checked, *summed])
    sweeps = [SWEEPS.unpack(file[slot][SWEEPS_PLACE])[0] for slot in SLOTS]
    for slot in sorted(range(len(SLOTS)), key=sweeps.__getitem__, reverse=True):
        dataset = file[SLOTS[slot]]
        front = dataset[: ends[-1]]
        crc = zlib.crc32(front[CRC.size :])
        for first in range(ends[-1], len(dataset), CHUNK_BYTES):
            crc = zlib.crc32(dataset[first : first + CHUNK_BYTES], crc)
        if crc == CRC.unpack_from(front)[0]:
            accepted, checksums, *sums = np.split(front, ends)[1:-1]
            shaped = (raw.view("<f8").reshape(plan.chains, 2, -1) for raw in sums)
            yield Checkpoint(
                slot,
                Position(SWEEPS.unpack(front[SWEEPS_PLACE])[0], accepted.view("<f8")),
                checksums.view("<u8").reshape(checked, plan.chains),
                dict(zip(plan.summed, shaped, strict=True)),
                len(front),
            )
