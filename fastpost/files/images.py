"""Images as arrays of their stored values: TIFF by tifffile, and PNG and JPEG by Pillow."""

from typing import Any

import numpy as np

from ..checks import Array, InputError
from .arrays import ArraySource, Variable
from .columns import listing, pick
from .table import Request, Source, check_size

COLOURS = ["red", "green", "blue", "alpha"]


def picture_pixels(request: Request) -> tuple[str, Array]:
    from PIL import Image

    with Image.open(request.path) as image:
        if getattr(image, "n_frames", 1) > 1:
            raise InputError("holds several frames: save the one to use by itself")
        if len(image.getbands()) > 1 and any(";16" in str(tile.args) for tile in image.tile):
            raise InputError("has 16-bit colour or transparency: save it as grey, or as a TIFF")
        is_coded = image.mode in ("P", "PA", "CMYK", "YCbCr")
        pixels = np.atleast_3d(np.asarray(image.convert("RGB") if is_coded else image))
    return f"{image.format} image", pixels


def open_picture(request: Request) -> Source:
    form, pixels = picture_pixels(request)
    bands = COLOURS if pixels.shape[-1] > 2 else ["grey", "alpha"]
    return _band(form, pixels, bands[: pixels.shape[-1]], request.dataset)


def open_tiff(request: Request) -> Source:
    """Pages count from 1, as they lie in the file. A band of one of many pages is PAGE:BAND."""
    import tifffile

    file = request.stack.enter_context(tifffile.TiffFile(request.path))
    # A long stack may have a header for its first page only.
    stacks: list[Any] = list(file.series if len(file.pages) == 1 else file.pages)
    depths = [s.size // s.keyframe.size * s.keyframe.imagedepth for s in stacks]
    pages = [(s, plane) for s, depth in zip(stacks, depths, strict=True) for plane in range(depth)]
    key, number, form, prefix = request.dataset, 0, "TIFF image", ""
    if len(pages) > 1:
        page_key, _, band = (key or "").partition(":")
        kinds = listing([*dict.fromkeys(f"{stack.dtype} {stack.shape}" for stack in stacks)])
        numbers = [str(number + 1) for number in range(len(pages))]
        number = pick(numbers, page_key or None, about=f"holds pages of {kinds}: ")
        key, form, prefix = key if band else None, f"TIFF page {number + 1}", f"{number + 1}:"
    stack, plane = pages[number]
    check_size(stack.size)
    pixels, page, count = stack.asarray(), stack.keyframe, stack.keyframe.samplesperpixel
    pixels = np.moveaxis(pixels, stack.axes.index("S"), -1) if "S" in stack.axes else pixels
    pixels = pixels.reshape(-1, page.imagelength, page.imagewidth, count)[plane]
    is_colour = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    names = COLOURS if is_colour and count <= len(COLOURS) else range(1, count + 1)
    return _band(form, pixels, [f"{prefix}{name}" for name in names[:count]], key)


def without_uniform_alpha(pixels: Array) -> Array:
    is_opaque = pixels.shape[-1] in (2, 4) and np.ptp(pixels[..., -1].astype(float)) == 0
    return pixels[..., :-1] if is_opaque else pixels


def _band(form: str, pixels: Array, bands: list[str], key: str | None) -> Source:
    """The user's choice, or the band that all share, leaving aside a uniform transparency."""
    colours, index = without_uniform_alpha(pixels), 0
    if key or (colours[..., 1:] != colours[..., :1]).any():
        index = pick(bands, key)
        form += f", band {bands[index]}" * (len(bands) > 1)
    return ArraySource(f"{form}, {pixels.dtype}", Variable(pixels[..., index]), is_image=True)
