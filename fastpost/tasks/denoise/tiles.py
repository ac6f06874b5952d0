"""Data beyond memory: Dask fits overlapping tiles, and each fades into the next."""

import functools
import importlib.util
import math
import mmap
import os
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ...checks import Array, Floats, InputError, floats
from ...fit.fit import Fit
from ...fit.lazy import LazyCurves, LazyFit
from ...wavelets import Shape
from .inputs import Layout
from .signal import NO_SAMPLE, Sample

# An array on disk with more values than this stays there.
MOST_LOADED = 2**22
# A tile's points, and its values over all channels. It then takes about 300 MB to fit.
TILE_POINTS, TILE_VALUES = 2**19, 2**23
# For one, two and three axes: how far a tile reaches into the next.
HALOS = (2048, 32, 6)
# The noise and the priors are learnt from so many scattered pieces, each this share of a tile.
SAMPLES, SAMPLE_SHARE = 5, 1 / 8


class Fitting(Protocol):
    def run(self) -> Fit: ...
    def sampled(self) -> Sample: ...


# From a piece of y, its sigma and perhaps a sample.
Fitter = Callable[..., Fitting]


def lazy_array(y: Any, needs_whole: str | None) -> Any:
    """y as a Dask array if it is one, or is large and on disk, and else None.

    `needs_whole` names an option, if one was given, that does not apply to tiles.
    """
    is_dask = type(y).__module__.startswith("dask.array") and y.ndim > 0
    y = y.data if hasattr(y, "coords") and getattr(y, "chunks", None) else y  # xarray's, on Dask.
    on_disk = isinstance(y, np.memmap) or (hasattr(y, "chunks") and not hasattr(y, "coords"))
    if is_dask and not y.size > 0:
        raise InputError("y is empty, or its size is unknown: call its compute_chunk_sizes()")
    is_large = on_disk and y.size > MOST_LOADED
    if needs_whole and is_dask and is_large:
        raise InputError(f"{needs_whole} does not apply to a large Dask array: compute() it first")
    if needs_whole or not (is_dask or is_large) or not importlib.util.find_spec("dask"):
        return None
    return _as_dask(y)


def _as_dask(values: Any) -> Any:
    import dask.array as da

    if isinstance(values, da.Array):
        return values
    meta = np.empty((0,) * values.ndim, values.dtype)
    return da.from_array(_Sliced(values), name=False, meta=meta)


class _Sliced:
    """An array that Dask may only slice, not hash or copy. A worker opens its file again."""

    def __init__(self, values: Any) -> None:
        self._values, self.shape, self.dtype = values, values.shape, values.dtype
        self.ndim = values.ndim

    def __getitem__(self, index: Any) -> Array:
        own = self._values
        if isinstance(own, np.memmap) and (how := _mapping(own)):
            own = np.memmap(*how)  # A map keeps every page that it has touched in memory.
        return np.array(own[index], subok=np.ma.isMaskedArray(own))

    def __reduce__(self) -> Any:
        own = self._values
        if isinstance(own, np.memmap) and (how := _mapping(own)):
            return _reopened, (np.memmap, *how)
        if type(own).__module__.startswith("h5py"):
            return _reopened, (_dataset, os.path.abspath(own.file.filename), own.name)
        return _Sliced, (own,)


def _mapping(values: Any) -> tuple[Any, ...] | None:
    """The arguments that map the same values, unless they are a view or a private copy."""
    if not isinstance(values.base, mmap.mmap) or values.mode == "c" or not values.filename:
        return None
    order = "C" if values.flags.c_contiguous else "F"
    return values.filename, values.dtype, "r", values.offset, values.shape, order


def _dataset(path: str, name: str) -> Any:
    import h5py

    return h5py.File(path, "r", locking=False)[name]


def _reopened(opener: Callable[..., Any], *arguments: Any) -> _Sliced:
    return _Sliced(opener(*arguments))


def denoise_tiles(fitter: Fitter, y: Any, sigma: Any, layout: Layout, counts: bool) -> Fit:
    import dask.array as da
    from dask.delayed import delayed

    sides, halos = _tiling(y.shape, layout)
    chunks = tuple(
        tuple(np.diff(np.linspace(0, length, -(-length // side) + 1).astype(int)).tolist())
        for length, side in zip(y.shape, sides, strict=True)
    )
    halos = tuple(halo * (len(own) > 1) for halo, own in zip(halos, chunks, strict=True))
    y, level = y.rechunk(chunks), sigma
    if np.ndim(sigma):
        if (shape := np.shape(sigma)) != y.shape:
            raise InputError(f"sigma must be one number or have shape {y.shape}, not {shape}")
        sigma = _as_dask(sigma if hasattr(sigma, "dtype") else np.array(sigma)).rechunk(chunks)
    pieces = _sampled(fitter, y, sigma, sides, layout)
    fits, sample = [piece.run() for piece in pieces], NO_SAMPLE
    notes = tuple({note: 0 for fit in fits for note in fit.notes if "at index" not in note})
    if layout.axis is layout.channel_axis is None:  # Signals and components each have their own.
        sample = Sample.pooled([piece.sampled() for piece in pieces])
        level = level if sample.noise is None else float(sample.noise.sd)

    def widened(values: Any, depths: Shape) -> Any:
        return da.overlap.overlap(values, dict(enumerate(depths)), "none")

    meta, wide = np.empty((0,) * (y.ndim + 1)), widened(y, halos)
    faded = da.map_blocks(
        functools.partial(_faded, fitter, halos, y.numblocks),
        wide,
        widened(sigma, halos) if np.ndim(sigma) else sigma,
        delayed(sample, traverse=False),
        new_axis=0,
        chunks=((3,), *wide.chunks),
        meta=meta,
    )
    mean, sd, found = widened(faded, (0, *(2 * halo for halo in halos))).map_blocks(
        functools.partial(_joined, halos, y.numblocks), chunks=((3,), *chunks), meta=meta
    )
    return LazyFit(
        x=da.arange(float(y.shape[-1 if layout.axis is None else layout.axis])),
        curves=LazyCurves(mean=mean, sd=sd, nonnegative=counts),
        sigma=found if level is None else level,
        axis=layout.axis,
        notes=notes,
        details=fits[0].details,
        labels=fits[0].labels,
    )


def _tiling(shape: Shape, layout: Layout) -> tuple[list[int], Shape]:
    """A tile's sides and halos. It holds all channels, and as many signals of a batch as fit."""
    sides, room = list(shape), float(TILE_POINTS)
    if layout.channel_axis is not None:
        room = min(room, TILE_VALUES / shape[layout.channel_axis])
    free = sorted(set(range(len(shape))) - {layout.channel_axis}, key=lambda axis: shape[axis])
    joined = free if layout.axis is None else [layout.axis]
    halo = HALOS[len(joined) - 1]
    for group, least in (joined, 4 * halo), ([axis for axis in free if axis not in joined], 1):
        for done, axis in enumerate(group):
            sides[axis] = min(shape[axis], max(round(room ** (1 / (len(group) - done))), least))
            room /= sides[axis]
    return sides, tuple(halo * (axis in joined) for axis in range(len(shape)))


def _sampled(fitter: Fitter, y: Any, sigma: Any, sides: list[int], layout: Layout) -> list[Fitting]:
    """A few pieces along the diagonal, which also check the data and the options."""
    sizes, longest = (
        list(sides),
        max(set(range(y.ndim)) - {layout.channel_axis}, key=sides.__getitem__),
    )
    sizes[longest] = math.ceil(
        sides[longest] * min(SAMPLE_SHARE * TILE_POINTS / math.prod(sides), 1)
    )
    sizes[longest] = max(sizes[longest], min(sides[longest], 64))
    shares = np.linspace(0, 1, SAMPLES)[:, None]
    pieces = []
    for corner in np.unique((shares * np.subtract(y.shape, sizes)).astype(int), axis=0).tolist():
        part = tuple(slice(start, start + size) for start, size in zip(corner, sizes, strict=True))
        if _has_values(values := y[part].compute()):
            pieces.append(fitter(values, sigma[part] if np.ndim(sigma) else sigma))
    if not pieces:
        raise InputError("y has no values in any of the pieces that were sampled")
    return pieces


def _has_values(tile: Array) -> bool:
    return bool(np.sum(~np.isnan(floats("y", tile))) > 1)


def _faded(
    fitter: Fitter,
    halos: Shape,
    counts: Shape,
    tile: Array,
    sigma: Any,
    sample: Sample,
    block_id: Any = None,
) -> Floats:
    """A tile's mean, sd and noise, under a window that adds up to 1 with those of the next."""
    fields = np.full((3, *tile.shape), np.nan)
    if _has_values(tile):
        fit = fitter(tile, sigma, sample).run()
        fields[0], fields[1], fields[2] = fit.mean, fit.sd, fit.sigma
    for axis, halo in enumerate(halos, 1):
        view = np.moveaxis(fields, axis, -1)
        for end, is_inner in (
            (view, block_id[axis] > 0),
            (view[..., ::-1], block_id[axis] < counts[axis - 1] - 1),
        ):
            if halo and is_inner:
                end[..., : 2 * halo] *= np.sin(np.pi / 4 * (np.arange(2 * halo) + 0.5) / halo) ** 2
    return fields


def _joined(halos: Shape, counts: Shape, fields: Floats, block_id: Any = None) -> Floats:
    """A faded tile, between the ends of its neighbours, added up and cut to its own part."""
    fields = fields.copy()
    for axis, halo in enumerate(halos, 1):
        view = np.moveaxis(fields, axis, -1)
        for is_inner in block_id[axis] > 0, block_id[axis] < counts[axis - 1] - 1:
            if halo and is_inner:
                view[..., 2 * halo : 4 * halo] += view[..., : 2 * halo]
                view = view[..., 3 * halo :]
            view = view[..., ::-1]
        fields = np.moveaxis(view, -1, axis)
    return fields
