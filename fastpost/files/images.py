"""Images as arrays of their stored values, at their full depth."""

from pathlib import Path

import numpy as np

from ..checks import Array, InputError
from .binary import ArraySource, pick
from .table import check_size

COLOURS = ["red", "green", "blue"]


def open_picture(path: Path, channel: str | None) -> ArraySource:
    """Any image that Pillow decodes."""
    from PIL import Image

    try:
        image = Image.open(path)
    except Image.DecompressionBombError as error:
        raise InputError(f"is too large: {error}") from None
    with image:
        if getattr(image, "n_frames", 1) > 1:
            raise InputError("holds several frames: save the one to use by itself")
        if len(image.getbands()) > 1 and any(";16" in str(tile.args) for tile in image.tile):
            raise InputError(
                "has 16-bit colour or transparency: save it as grey, or as an uncompressed TIFF"
            )
        is_coded = image.mode in ("P", "PA", "CMYK", "YCbCr")
        pixels = np.asarray(image.convert("RGB") if is_coded else image)
        return _grey(pixels, channel, f"{image.format} image")


def open_tiff(path: Path, part: str | None) -> ArraySource:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.pages.first
        check_size(series.shape)
        if page.compression not in tifffile.TIFF.DECOMPRESSORS or (
            page.colormap is not None and not file.is_imagej
        ):
            return open_picture(path, part)
        pixels = series.asarray()
    if "S" in series.axes:
        pixels = np.moveaxis(pixels, series.axes.index("S"), -1)
        return _grey(pixels, part, "TIFF image")
    pages = pixels.reshape(-1, *pixels.shape[-2:])
    number = pick([str(index + 1) for index in range(len(pages))], part, "--dataset")
    return _grey(
        pages[int(number) - 1], None, "TIFF image" if len(pages) == 1 else f"TIFF page {number}"
    )


def _grey(pixels: Array, channel: str | None, form: str) -> ArraySource:
    """One channel: the only one, the one that all colours share, or the user's choice."""
    if pixels.ndim == 3:
        colours = pixels[..., : len(COLOURS) if pixels.shape[-1] >= len(COLOURS) else 1]
        if (colours == colours[..., :1]).all():
            pixels = colours[..., 0]
        else:
            colour = pick(COLOURS, channel, "--dataset")
            pixels, form = colours[..., COLOURS.index(colour)], f"{form}, {colour} channel"
    return ArraySource({"": pixels}, f"{form}, {pixels.dtype}", is_image=True)
