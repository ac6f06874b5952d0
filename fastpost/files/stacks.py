"""Files that are one array of three or four axes: pages, colours, volumes and cubes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..checks import floats
from . import arrays, images
from .columns import Column
from .table import Chunk, Request, Source, check_size


class Stack(Source):
    """An array, which may still be on disk. If the file says it `has_channels`, they are last."""

    def __init__(self, form: str, values: Any, has_channels: bool = False) -> None:
        self.form, self.values, self.has_channels = form, values, has_channels
        self.columns = arrays.ArraySource(form, arrays.Variable(np.empty(1, values.dtype))).columns

    def stored(self, columns: Sequence[Column], complete: Column | None) -> Iterator[Chunk]:
        """Each plane's values, as one column."""
        for plane in self.values:
            yield [floats("a plane", plane).ravel()]


def of_npy(request: Request) -> Stack | None:
    return _of_arrays("NumPy array", {"": np.load(request.path, mmap_mode="r")}, None)


def of_npz(request: Request) -> Stack | None:
    with arrays.npz_arrays(request) as group:
        return _of_arrays("NumPy archive", group, request.dataset)


def of_hdf5(request: Request) -> Stack | None:
    """Packed values, and netCDF's codes for missing ones, would need decoding."""
    found = _of_arrays("HDF5", arrays.hdf5_file(request), request.dataset)
    coded = found and {"scale_factor", "add_offset", "_FillValue"} & set(found.values.attrs)
    return None if coded else found


def _of_arrays(form: str, group: Any, dataset: str | None) -> Stack | None:
    found = [
        own
        for own in arrays.variables_in(group)
        if getattr(own.values, "shape", ()) and own.name == (dataset or own.name).lstrip("/")
    ]
    if len(found) != 1 or found[0].values.ndim < 3:
        return None
    return Stack(form + f", dataset {found[0].name!r}" * bool(found[0].name), found[0].values)


def of_picture(request: Request) -> Stack | None:
    return None if request.dataset else _coloured(*images.picture_pixels(request))


def of_tiff(request: Request) -> Stack | None:
    """Pages of one shape and type. A hyperstack's channels are told from its planes."""
    import tifffile

    with tifffile.TiffFile(request.path) as file:
        kinds = {(series.keyframe.shape, series.dtype) for series in file.series}
        if request.dataset or len(kinds) > 1:
            return None
        check_size(sum(series.size for series in file.series))
        values = np.concatenate([series.asarray().ravel() for series in file.series])
        shape, axes = file.series[0].shape, file.series[0].axes
        if len(file.series) > 1:
            shape, axes = (-1, *file.series[0].keyframe.shape), "Z" + file.series[0].keyframe.axes
    values, channel = values.reshape(shape), max(axes.find("S"), axes.find("C"))
    if channel >= 0:
        return _coloured("TIFF image", np.moveaxis(values, channel, -1))
    return Stack("TIFF pages", values) if values.ndim > 2 else None


def _coloured(form: str, pixels: Any) -> Stack | None:
    colours = images.without_uniform_alpha(pixels)
    if (colours[..., 1:] != colours[..., :1]).any():
        return Stack(form, colours, True)
    return Stack(form, colours[..., 0]) if colours.ndim > 3 else None
