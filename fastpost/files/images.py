"""Images as arrays of their stored values: TIFF by tifffile, and PNG and JPEG by imagecodecs."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..checks import Array
from .arrays import ArraySource, Variable
from .source import Request, Source, check_size
from .table import listing

COLOURS = ["red", "green", "blue", "alpha"]


class ImageSource(ArraySource):
    """The chosen band, the one that all share but for a uniform transparency, or else all."""

    is_image = True

    def __init__(self, request: Request, form: str, pixels: Array, bands: list[str]) -> None:
        is_opaque = pixels.shape[-1] in (2, 4) and np.ptp(pixels[..., -1].astype(float)) == 0
        colours = pixels[..., :-1] if is_opaque else pixels
        differ = bool((colours[..., 1:] != colours[..., :1]).any())
        self.has_channels = differ and request.whole and not request.dataset
        if not self.has_channels:
            index = request.pick(bands) if request.dataset or differ else 0
            colours, form = pixels[..., index], f"{form}, band {bands[index]}" if differ else form
        super().__init__(request, f"{form}, {pixels.dtype}", Variable(colours))


def open_picture(request: Request) -> Source:
    import imagecodecs

    pixels = np.atleast_3d(imagecodecs.imread(request.path, codec=["png", "jpeg8"]))
    bands = COLOURS if pixels.shape[-1] > 2 else ["grey", "alpha"]
    return ImageSource(request, "picture", pixels, bands[: pixels.shape[-1]])


def open_tiff(request: Request) -> Source:
    """Pages count from 1, as they lie in the file. A band of one of many pages is PAGE:BAND."""
    import tifffile

    file = request.keep(tifffile.TiffFile(request.path))
    kinds = sorted({f"{series.dtype} {series.keyframe.shape}" for series in file.series})
    if request.whole and not request.dataset and len(kinds) == 1:
        check_size(sum(series.size for series in file.series))
        first, *more = file.series  # A hyperstack's channels are told from its planes.
        pixels = np.concatenate([*map(_planes, file.series)]) if more else _bands_last(first, "SC")
        return ImageSource(request, "TIFF image", pixels, [])
    # A long stack may have a header for its first page only.
    stacks: list[Any] = list(file.series if len(file.pages) == 1 else file.pages)
    depths = [s.size // s.keyframe.size * s.keyframe.imagedepth for s in stacks]
    pages = [(s, plane) for s, depth in zip(stacks, depths, strict=True) for plane in range(depth)]
    number, prefix = 0, ""
    if len(pages) > 1:
        page, _, band = (request.dataset or "").partition(":")
        about, numbers = f"holds pages of {listing(kinds)}: ", range(1, len(pages) + 1)
        number = replace(request, dataset=page).pick([*map(str, numbers)], about=about)
        request, prefix = replace(request, dataset=band and request.dataset), f"{number + 1}:"
    stack, plane = pages[number]
    count = stack.keyframe.samplesperpixel
    is_colour = stack.keyframe.photometric.name in ("RGB", "YCBCR") and count <= len(COLOURS)
    bands = [f"{prefix}{COLOURS[band] if is_colour else band + 1}" for band in range(count)]
    return ImageSource(request, f"TIFF page {number + 1}", _planes(stack)[plane], bands)


def _bands_last(stack: Any, band_axes: str) -> Array:
    check_size(stack.size)
    pixels, axis = stack.asarray(), max(map(stack.axes.find, band_axes))
    return np.expand_dims(pixels, -1) if axis < 0 else np.moveaxis(pixels, axis, -1)


def _planes(stack: Any) -> Array:
    return (pixels := _bands_last(stack, "S")).reshape(-1, *pixels.shape[-3:])
