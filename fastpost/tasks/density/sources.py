"""One pass over a sample, wherever it lives: in memory, in a file, in a stream or on a cluster."""

import contextlib
import ctypes
import functools
import itertools
import math
import mmap
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ...checks import Array, Floats, InputError, floats
from ...parallel import slices, threaded_map
from .binning import PIECE, StreamCounter
from .sketch import Sketch

# The work is cut into this many spans, unless they would be shorter than this. The cuts ignore
# the number of threads, and so does the result.
SPANS, SHORTEST_SPAN = 8, 2 * PIECE
SKETCHES_PER_MERGE = 8
NUMBERS_PER_CHUNK = 2**16
MADV_POPULATE_READ = 22

Advance = Callable[[int], None]


def size_of(samples: Any) -> int | None:
    """How many points there are, or are said to be."""
    return _length(samples) if _is_array(samples) else getattr(samples, "size_hint", None)


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None


def as_source(name: str, data: Any) -> Any:
    """A one-dimensional array that is read as late as it can be, or an iterable of chunks."""
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise InputError(f"{name} must hold numbers; for a file, pass fastpost.files.stream(path)")
    if is_dask(data):
        data = data.to_dask_array(lengths=True) if hasattr(data, "to_dask_array") else data
        data = data.data if hasattr(data, "coords") else data
    elif hasattr(data, "to_numpy") or (isinstance(data, list | tuple) and not _holds_chunks(data)):
        data = floats(name, data)
    if not _is_array(data):
        if isinstance(data, Iterable):
            return data
        raise InputError(f"{name} must be an array or an iterable of chunks, not {data!r}")
    if len(data.shape) == 0 or sum(length != 1 for length in data.shape) > 1:
        raise InputError(f"{name} must be one-dimensional, but has shape {data.shape}")
    return data


def reduce(samples: Any, weights: Any, threads: int | None, advance: Advance) -> Sketch:
    """Sketch sources from `as_source`, telling `advance` of the points as they are read."""
    if _is_array(samples) and _is_array(weights) and _length(samples) != _length(weights):
        raise InputError(
            f"weights must have one value for each of the {_length(samples)} samples, "
            f"but has {_length(weights)}"
        )
    if is_dask(samples):
        return _reduce_dask(samples, weights)
    if not _is_array(samples) or not (weights is None or _is_array(weights)):
        return _reduce_chunks(_paired(samples, weights), advance)

    def reduce_span(span: slice) -> Sketch:
        columns = (_pieces(data, span) for data in (samples, weights) if data is not None)
        return _reduce_chunks(zip(*columns, strict=True), advance)

    length = _length(samples) or 0
    spans = slices(length, max(math.ceil(length / SPANS), SHORTEST_SPAN))
    return _merged(*threaded_map(reduce_span, spans, threads))


def _reduce_chunks(chunks: Iterable[tuple[Any, ...]], advance: Advance) -> Sketch:
    tally = StreamCounter()
    for chunk in chunks:
        values = _numbers("samples", chunk[0])
        weights = _numbers("weights", chunk[1]).astype(np.float64) if len(chunk) > 1 else None
        if weights is not None and weights.size != values.size:
            raise InputError(f"a chunk of {values.size} samples came with {weights.size} weights")
        tally.add(values, weights)
        advance(values.size)
    return tally.finish()


def _reduce_dask(samples: Any, weights: Any) -> Sketch:
    """Sketch each block on the worker that holds it, and merge the sketches in a tree."""
    import dask.array
    from dask.delayed import delayed

    columns = [samples.squeeze() if samples.ndim > 1 else samples]
    if weights is not None:
        columns.append(dask.array.asarray(weights).reshape(-1).rechunk(columns[0].chunks))
    blocks = zip(*(column.to_delayed().ravel() for column in columns), strict=True)
    parts = [delayed(_reduce_block)(*block) for block in blocks]
    while len(parts) > 1:
        groups = slices(len(parts), SKETCHES_PER_MERGE)
        parts = [delayed(_merged)(*parts[group]) for group in groups]
    sketch: Sketch = parts[0].compute()
    return sketch


def _reduce_block(*columns: Array) -> Sketch:
    return _reduce_chunks([columns], lambda points: None)


def _merged(*sketches: Sketch) -> Sketch:
    return sum(sketches, Sketch())


def _paired(samples: Any, weights: Any) -> Iterator[tuple[Any, ...]]:
    """A stream's chunks, each with its weights if it has any."""
    if _is_array(samples) or _is_array(weights):
        raise InputError("samples and weights must both be arrays, or both iterables of chunks")
    if weights is not None:
        for pair in itertools.zip_longest(samples, weights):
            if pair[0] is None or pair[1] is None:
                raise InputError("samples and weights must have the same number of chunks")
            yield pair
        return
    stream = iter(samples)
    for chunk in stream:
        if np.isscalar(chunk):
            yield ([chunk, *itertools.islice(stream, NUMBERS_PER_CHUNK)],)
        else:
            yield chunk if isinstance(chunk, tuple) and _holds_chunks(chunk) else (chunk,)


def _pieces(data: Any, span: slice) -> Iterator[Any]:
    """Read a span piece by piece, and give back mapped pages, which count as memory."""
    axis = int(np.argmax(data.shape))
    # A column of a mapped table brings in whole rows.
    stride = abs(data.strides[axis]) if isinstance(data, np.ndarray) else 0
    for part in slices(span.stop - span.start, max(PIECE * 8 // max(stride, 8), 1)):
        rows = slice(span.start + part.start, span.start + part.stop)
        piece = data[(slice(None),) * axis + (rows,)]
        with _mapped(piece):
            yield piece


@contextlib.contextmanager
def _mapped(piece: Any) -> Iterator[None]:
    """Map a file's piece in one go, and then drop its pages, unless they hold private changes."""
    owner = piece
    while isinstance(owner, np.ndarray) and not isinstance(owner.base, mmap.mmap):
        owner = owner.base
    shared = isinstance(owner, np.memmap) and owner.mode != "c"
    if not shared or not hasattr(mmap, "MADV_DONTNEED"):
        yield
        return
    low, high = np.lib.array_utils.byte_bounds(piece)
    low -= low % mmap.PAGESIZE
    # Python's own madvise keeps the GIL, and this is half of the pass's work.
    advise = functools.partial(_libc().madvise, ctypes.c_void_p(low), ctypes.c_size_t(high - low))
    if sys.platform == "linux":
        advise(MADV_POPULATE_READ)  # Before Linux 5.14 this fails, and pages fault in one by one.
    yield
    advise(mmap.MADV_DONTNEED)


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _numbers(name: str, chunk: Any) -> Floats:
    """A chunk as a flat array of floats, without a copy if it is one already."""
    single = type(chunk) in (np.ndarray, np.memmap) and chunk.dtype == np.float32
    # Counting finds the infinite values, with no pass of their own.
    array = chunk if single else floats(name, chunk, copy=False, infinite=True)
    if sum(length != 1 for length in array.shape) > 1:
        raise InputError(f"chunks of {name} must be one-dimensional, not of shape {array.shape}")
    return np.asarray(array).reshape(-1)


def _is_array(data: Any) -> bool:
    return hasattr(data, "shape") and hasattr(data, "__getitem__")


def _length(array: Any) -> int | None:
    """None for a Dask array whose chunks have unknown sizes."""
    length = np.prod(array.shape)
    return None if np.isnan(length) else int(length)


def _holds_chunks(items: list[Any] | tuple[Any, ...]) -> bool:
    return len(items) > 0 and np.ndim(items[0]) > 0
