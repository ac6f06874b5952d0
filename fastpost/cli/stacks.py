"""Data that are more than one curve or image, or that may stay on disk."""

from typing import Any, NamedTuple

import numpy as np

from ..checks import Array, InputError
from ..files.arrays import ArraySource
from ..files.columns import find_column, is_monotonic
from ..files.stacks import Stack
from ..files.table import Source
from .input_options import Axes


class Several(NamedTuple):
    """Their values, with any channels last, and the words for what was read."""

    y: Any
    size: str
    has_channels: bool = False
    x: Array | None = None
    labels: tuple[str, str] = ("", "")


def from_stack(stack: Stack, axes: Axes, channels: bool) -> Several:
    if axes.x or axes.y:
        raise InputError("--x and --y are for tables, but this is one array")
    values, channels = stack.values, channels or stack.has_channels
    if stack.missing.codes:
        values = stack.load(stack.columns)[0].reshape(values.shape)
    else:
        next(stack.chunks(stack.columns))  # This asks about a code for missing values.
    shape = " x ".join(f"{length:,}" for length in values.shape[: values.ndim - channels])
    kind = "a volume" if values.ndim - channels > 2 else "an image"
    return Several(
        values, f"{kind} of {shape}" + f" in {values.shape[-1]:,} channels" * channels, channels
    )


def from_table(source: Source, axes: Axes) -> Several:
    """Every column is a channel, but for the axis and any that are empty."""
    if axes.y or axes.image:
        raise InputError("--channels takes every column, so --y and --image do not apply")
    table = source.load(source.usable)
    arrays = dict(zip(table.columns, table.arrays, strict=True))
    first = table.columns[0]
    is_axis = first.is_axis or first.kind == "dates" or (not axes.x and is_monotonic(table[0]))
    x = first if is_axis else None
    if axes.x and axes.x != "none":
        x = find_column(source.usable, axes.x)
    if not (x or axes.x) and (rising := [c for c, own in arrays.items() if is_monotonic(own)]):
        raise InputError(
            f"column {rising[0]} may be the axis: pass --x {rising[0].index + 1}, or --x none"
        )
    curves = [own for column, own in arrays.items() if column != x and (own == own).any()]
    if len(curves) < 2 or any(curve.dtype.kind != "f" for curve in curves):
        raise InputError("--channels needs two or more columns of numbers beside the axis")
    size = f"{len(curves):,} curves of {len(table):,} points" + f"; x is column {x}" * bool(x)
    positions = arrays[x] if x and axes.x != "none" else None
    return Several(np.stack(curves, axis=1), size, True, positions, (x.label if x else "", ""))


def on_disk(source: Source, axes: Axes) -> Several | None:
    """A file's one array, unread, if nothing need be done to its values."""
    if not isinstance(source, ArraySource) or axes.x or axes.y or source.missing.codes:
        return None
    if (values := source.only_array()) is None:
        return None
    next(source.chunks(source.columns))  # This asks about a code for missing values.
    return Several(values, " x ".join(f"{length:,}" for length in values.shape) + " points")
