"""Version 1 of the chain file's layout, which docs/file-format.md describes.

Every dataset has its full size from the start. Sampling then changes no HDF5 metadata, and that
is why a kill at any instant leaves the file readable.
"""

import itertools
import json
import math
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from .. import __version__
from ..checks import Array, Floats
from ..models.base import ACCEPTANCE, Posterior
from ..sampling.plan import Plan
from ..sampling.stores import Tally
from ..sampling.strand import Strand
from . import archive

FORMAT_VERSION = 1
GROUP = "fastpost"
SLOTS = (f"{GROUP}/checkpoint_0", f"{GROUP}/checkpoint_1")
# A checkpoint starts with the CRC-32 of all that follows, and the number of sweeps made.
CHECKSUM, SWEEPS = struct.Struct("<Q"), struct.Struct("<Q")
SWEEPS_PLACE = slice(CHECKSUM.size, CHECKSUM.size + SWEEPS.size)
CHUNK_BYTES = 2**21
# Longer axes are named but not labelled, since the labels would rival the draws in size.
LONGEST_LABELLED = 2**22
# netCDF readers take a scale with this name for a bare dimension, and leave its data alone.
BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable."


class Checkpoint(NamedTuple):
    """A slot's contents. `moments` are shaped (chain, mean or sum of squares, column)."""

    slot: int
    tally: Tally
    moments: dict[str, Floats]
    snapshots_start: int


def partial_path(path: Path) -> Path:
    """The file's name until it is whole, so that no other tool reads its unwritten draws."""
    return path.with_name(f"{path.name}.part")


def dataset_name(name: str) -> str:
    return f"{'sample_stats' if name == ACCEPTANCE else 'posterior'}/{name}"


def create(file: h5py.File, model: Posterior, plan: Plan, identity: str, slot_bytes: int) -> None:
    """Lay out an empty file."""
    group = file.create_group(GROUP)
    description, arrays = archive.pack_value(model)
    versions = {name: metadata.version(name) for name in ("numba", "numpy", "h5py")}
    group.attrs.update(
        format_version=FORMAT_VERSION,
        identity=identity,
        versions=json.dumps({"fastpost": __version__} | versions),
        plan=archive.pack_plan(plan),
        model=description,
    )
    for number, array in enumerate(arrays):
        group.create_dataset(f"array_{number}", data=array).make_scale(BARE_DIMENSION)
    for slot in SLOTS:
        _preallocate(file, slot, (slot_bytes,), "uint8", None).make_scale(BARE_DIMENSION)
    for name, shape in plan.shapes().items():
        whole = (plan.chains, plan.draws, *shape)
        dataset = _preallocate(file, dataset_name(name), whole, plan.dtype, _chunks(plan, shape))
        for axis, (dim, labels) in enumerate(_dimensions(plan, name).items()):
            dataset.dims[axis].attach_scale(_scale(dataset.parent, dim, whole[axis], labels))


def _preallocate(
    file: h5py.File, name: str, shape: tuple[int, ...], dtype: str, chunks: tuple[int, ...] | None
) -> h5py.Dataset:
    options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    options.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return file.create_dataset(name, shape, dtype, chunks=chunks, dcpl=options, fill_time="never")


def _chunks(plan: Plan, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """Each part's draws lie together, so it writes them in one go and a column reads cheaply."""
    if plan.part_width is None or not shape or shape[0] <= plan.part_width:
        return None
    row = (plan.part_width, *shape[1:])
    most_rows = max(CHUNK_BYTES // (math.prod(row) * np.dtype(plan.dtype).itemsize), 1)
    return (1, math.ceil(plan.draws / math.ceil(plan.draws / most_rows)), *row)


def _dimensions(plan: Plan, name: str) -> dict[str, Array | None]:
    """An array's axes by name, each with its labels where those are not 0, 1, ..."""
    dims = list(plan.variables[name].dims) if name in plan.variables else []
    if (indices := plan.kept.get(name)) is None:
        return dict.fromkeys(["chain", "draw", *dims])
    clash = any(
        dims[0] in plan.variables[other].dims and (own is None or not np.array_equal(own, indices))
        for other, own in plan.kept.items()
    )
    first = f"{name}_{dims[0]}" if clash else dims[0]
    return {"chain": None, "draw": None, first: indices} | dict.fromkeys(dims[1:])


def _scale(group: h5py.Group, dim: str, length: int, labels: Array | None) -> h5py.Dataset:
    if dim not in group:
        if labels is None and length > LONGEST_LABELLED:
            group.create_dataset(dim, (length,), "uint8").make_scale(BARE_DIMENSION)
        else:
            labels = np.arange(length) if labels is None else labels
            group.create_dataset(dim, data=labels).make_scale(dim)
    return group[dim]


def checkpoint_pieces(plan: Plan, tally: Tally, strands: Sequence[Strand]) -> Iterator[bytes]:
    """The bytes that a checksum covers, in pieces, so that no copy of the whole is made."""
    yield SWEEPS.pack(tally.sweeps) + tally.accepted.tobytes()
    for name, chain, kind in itertools.product(plan.summed, range(plan.chains), range(2)):
        yield b"".join(part.moments[name][kind].tobytes() for part in strands[chain :: plan.chains])
    yield from (strand.snapshot() for strand in strands)


def write_checkpoint(slot: h5py.Dataset, pieces: Iterable[bytes]) -> None:
    position, checksum = CHECKSUM.size, 0
    for piece in pieces:
        slot[position : position + len(piece)] = np.frombuffer(piece, np.uint8)
        position, checksum = position + len(piece), zlib.crc32(piece, checksum)
    slot[: CHECKSUM.size] = np.frombuffer(CHECKSUM.pack(checksum), np.uint8)


def read_checkpoint(file: h5py.File, plan: Plan) -> Checkpoint | None:
    """The later of the checkpoints whose checksum holds, if any does."""
    sizes = [2 * math.prod(plan.variables[name].shape) for name in plan.summed]
    ends = SWEEPS_PLACE.stop + 8 * plan.chains * np.cumsum([0, 1, *sizes])
    sweeps = [SWEEPS.unpack(file[slot][SWEEPS_PLACE])[0] for slot in SLOTS]
    for slot in sorted(range(len(SLOTS)), key=sweeps.__getitem__, reverse=True):
        dataset = file[SLOTS[slot]]
        front = dataset[: ends[-1]]
        checksum = zlib.crc32(front[CHECKSUM.size :])
        for first in range(ends[-1], len(dataset), CHUNK_BYTES):
            checksum = zlib.crc32(dataset[first : first + CHUNK_BYTES], checksum)
        if checksum == CHECKSUM.unpack_from(front)[0]:
            accepted, *sums = (raw.view("<f8") for raw in np.split(front, ends)[1:-1])
            tally = Tally(SWEEPS.unpack(front[SWEEPS_PLACE])[0], accepted)
            shaped = (raw.reshape(plan.chains, 2, -1) for raw in sums)
            return Checkpoint(slot, tally, dict(zip(plan.summed, shaped, strict=True)), len(front))
    return None


def draws_bytes(plan: Plan) -> int:
    """The disk space of the draws and their labels, with the chunks that overhang the arrays."""
    total = 0
    for shape in plan.shapes().values():
        whole = (plan.chains, plan.draws, *shape)
        steps = zip(whole, _chunks(plan, shape) or whole, strict=True)
        values = math.prod(-(-length // step) * step for length, step in steps)
        labels = sum(length for length in whole if length <= LONGEST_LABELLED)
        total += values * np.dtype(plan.dtype).itemsize + 8 * labels
    return total
