"""The chain file's layout, which docs/file-format.md describes.

Every dataset has its full size from the start. Sampling then changes no HDF5 metadata, and that
is why a kill at any instant leaves the file readable.
"""

import json
import math
import os
import zlib
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from .. import __version__
from ..checks import Array
from ..kernels.sampling.checksum import checksum
from ..models.base import ACCEPTANCE
from . import archive
from .base import Box
from .plan import Plan

FORMAT_VERSION = 2
GROUP = "fastpost"
SLOTS = (f"{GROUP}/checkpoint_0", f"{GROUP}/checkpoint_1")
# Room for HDF5's own structures: in all, and for each array and chunk.
METADATA_BYTES, ARRAY_BYTES, CHUNK_INDEX_BYTES = 2**16, 2**11, 2**7
CHUNK_BYTES = 2**21
# Longer axes are named but not labelled, since the labels would rival the draws in size.
LONGEST_LABELLED = 2**22
# netCDF readers take a scale with this name for a bare dimension, and leave its data alone.
BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable."


class Contents(NamedTuple):
    """What a file holds beside its draws: a "task", or a "model" and perhaps a "fit"."""

    description: dict[str, archive.Node]
    arrays: list[Array]

    @classmethod
    def of(cls, values: dict[str, object]) -> "Contents":
        nodes, arrays = archive.pack(list(values.values()))
        return cls(dict(zip(values, nodes, strict=True)), arrays)


def header_checksum(plan: str, contents: str) -> int:
    return zlib.crc32((plan + contents).encode())


def piece_checksum(piece: Array, box: Box, shape: tuple[int, ...]) -> int:
    """The share of a chain's checksum from its draws at (rows, columns) of an array so shaped."""
    row, column = (*(span.start or 0 for span in box), 0, 0)[:2]
    stride = math.prod(shape[2:])
    words = np.ascontiguousarray(piece).view(f"u{piece.itemsize}")
    rows = words.reshape(len(piece), math.prod(piece.shape[1:]))
    return int(checksum(rows, row * stride + column * math.prod(shape[3:]), stride))


def array_name(number: int) -> str:
    return f"{GROUP}/array_{number}"


def dataset_name(name: str) -> str:
    return f"{'sample_stats' if name == ACCEPTANCE else 'posterior'}/{name}"


class Chunks:
    """Where a dataset's draws lie in its file. If it is contiguous, each chain is one chunk."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.shape = dataset.shape
        chains, draws, columns = (*self.shape, 1)[:3]
        _, self.height, self.width = (*(dataset.chunks or self.shape), 1)[:3]
        self._offsets = np.empty((chains, -(-draws // self.height), -(-columns // self.width)), int)
        if dataset.chunks:
            dataset.id.chunk_iter(self._note)
        else:
            step = dataset.nbytes // chains
            self._offsets[:, 0, 0] = dataset.id.get_offset() + step * np.arange(chains)

    def _note(self, chunk: Any) -> None:
        chain, row, column = chunk.chunk_offset[:3]
        self._offsets[chain, row // self.height, column // self.width] = chunk.byte_offset

    def split(
        self, chain: int, rows: slice, columns: slice, values: Array
    ) -> Iterator[tuple[int, slice, Array]]:
        """Some draws, chunk by chunk: their rows' offset, their columns there, and their values."""
        values = values.reshape(len(values), -1, math.prod(self.shape[3:]))
        row_bytes = self.width * values[0, 0].nbytes
        for down, inside, own_rows in _overlaps(rows, self.height):
            for across, within, own_columns in _overlaps(columns, self.width):
                offset = int(self._offsets[chain, down, across]) + inside.start * row_bytes
                yield offset, within, values[own_rows, own_columns]


def _overlaps(span: slice, step: int) -> Iterator[tuple[int, slice, slice]]:
    """Each chunk that a span meets along an axis, and their overlap in the one and the other."""
    for number in range(span.start // step, -(-span.stop // step)):
        first = number * step
        start, stop = max(span.start, first), min(span.stop, first + step)
        yield (
            number,
            slice(start - first, stop - first),
            slice(start - span.start, stop - span.start),
        )


def create(path: Path, contents: Contents, plan: Plan, identity: str, slot_bytes: int) -> None:
    """Lay out a file with no draws, and no checkpoint."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    access.set_file_locking(False, ignore_when_disabled=False)
    # HDF5 would write this buffer when a dataset is collected, where h5py cannot raise an error.
    access.set_sieve_buf_size(0)
    with h5py.File(h5py.h5f.create(os.fsencode(path), fapl=access)) as file:
        _fill(file, contents, plan, identity, slot_bytes)


def _fill(file: h5py.File, contents: Contents, plan: Plan, identity: str, slot_bytes: int) -> None:
    versions = {name: metadata.version(name) for name in ("numba", "numpy", "h5py")}
    header = {"plan": archive.pack_plan(plan), "contents": json.dumps(contents.description)}
    file.create_group(GROUP).attrs.update(
        header,
        format_version=FORMAT_VERSION,
        identity=identity,
        versions=json.dumps({"fastpost": __version__} | versions),
        checksum=header_checksum(**header),
    )
    for number, array in enumerate(contents.arrays):
        file.create_dataset(array_name(number), data=array).make_scale(BARE_DIMENSION)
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


def file_bytes(contents: Contents, plan: Plan, slot_bytes: int) -> int:
    """A bound on a file's size, with the labels and the chunks that overhang the arrays."""
    total = METADATA_BYTES + len(SLOTS) * slot_bytes + len(json.dumps(contents.description))
    total += len(archive.pack_plan(plan)) + sum(a.nbytes + ARRAY_BYTES for a in contents.arrays)
    for shape in plan.shapes().values():
        whole = (plan.chains, plan.draws, *shape)
        chunk = _chunks(plan, shape) or whole
        chunks = math.prod(-(-length // step) for length, step in zip(whole, chunk, strict=True))
        total += chunks * (math.prod(chunk) * np.dtype(plan.dtype).itemsize + CHUNK_INDEX_BYTES)
        total += 8 * sum(length for length in whole if length <= LONGEST_LABELLED)
    return total
