"""The data that the options choose from a file: a curve, related curves, an image or a volume."""

import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..checks import Array, Floats, InputError
from ..files import reader
from ..files.arrays import ArraySource
from ..files.source import Request, Source
from ..files.table import (
    AXIS_ROWS,
    IMAGE_WIDTH,
    Column,
    choose_axes,
    find_column,
    is_monotonic,
    listing,
    restarts,
)
from .options import Arguments

CHANNEL_ADVICE = "; or, to denoise them together, pass --channels"
IMAGE_ADVICE = "pass --image if the table is one image, or "

Opened = AbstractContextManager[Source]


class Signal(NamedTuple):
    """Values, with any channels last, and the words for what was read."""

    y: Any
    report: str
    x: Array | None = None
    sigma: Floats | float | None = None
    labels: tuple[str, str] = ("", "")
    has_channels: bool = False


def opened(file: str, given: Arguments, whole: bool = False, streaming: bool = False) -> Opened:
    options = given.only("delimiter", "decimal", "lines", "curves", "dataset", "missing")
    return reader.opened(Request(Path(file), **options, whole=whole), streaming)


def read_signal(source: Source, given: Arguments, lazy: bool = False) -> Signal:
    """If it may be `lazy`, a file's one array is left on disk."""
    level, sd = _noise(given, source)
    axes = len(source.shape) if isinstance(source, ArraySource) else 0
    is_image = given.image or (source.is_image and not (given.x or given.y))
    is_lazy = lazy and axes == len(source.columns) == 1 and not (given.x or given.y)
    if not (axes > 2 or is_image or is_lazy or given.channels):
        return _curve(source, given, level, sd)
    if sd:
        raise InputError("the noise of these data must be given as a number")
    if given.channels and axes <= 2:
        return _channels(source, given)._replace(sigma=level)
    if axes > 2 and (given.x or given.y):
        raise InputError("--x and --y are for tables, but this is one array")
    y, channels = _array(source, lazy or axes > 2), given.channels or source.has_channels
    shape = y.shape[: y.ndim - channels]
    size = " x ".join(f"{length:,}" for length in shape)
    size = f"{'a volume' if shape[2:] else 'an image'} of {size}" if shape[1:] else f"{size} points"
    size += f" in {y.shape[-1]:,} channels" * channels
    y = y if lazy else np.asarray(y)
    return Signal(y, report(source, size), sigma=level, has_channels=channels)


def _array(source: Source, unread: bool) -> Any:
    """The numbers as they lie in the file, without an axis beside or above them."""
    columns = [column for column in source.usable if not column.is_axis]
    if not isinstance(source, ArraySource):
        return np.column_stack(source.load(columns).arrays)
    if unread and (array := source.array(columns)) is not None:
        return array
    arrays = source.load(columns).arrays
    if len(source.columns) == 1:
        return arrays[0].reshape(source.shape)
    return np.stack(arrays, axis=0 if source.in_rows else 1)


def _curve(source: Source, given: Arguments, level: float | None, sd: Column | None) -> Signal:
    if given.y is None and len(source.usable) >= IMAGE_WIDTH:
        raise InputError(_many_curves(source))
    x, y = choose_axes(source.columns, given.x, given.y, sd)
    table = source.load([column for column in (x, y, sd) if column], x=x, sd=sd)
    values, sigma = table[y], table[sd] if sd else level
    if sd:  # A point whose sigma is infinite or missing has no weight, and so is itself missing.
        is_known = table[sd] < np.inf
        values = np.where(is_known, values, np.nan)
        sigma = np.where(is_known, table[sd], table[sd].max(where=is_known, initial=0))
    if (missing := int(np.isnan(values).sum())) == len(table):
        raise InputError(f"column {y} has no values" + " with a finite sigma" * bool(sd))
    if x and given.is_kernel and not is_monotonic(table[x]):  # It has no option for its x.
        if given.y is None or restarts(table[x]):
            advice = "choose the values with --y, or one run with --lines"
            raise InputError(f"column {x} is no axis: {advice}")
        x = None
    elif x and given.x is None:
        table.check_axis(x, y)
    elif x and (starts := restarts(table[x])) and not _is_swept(table[x]):
        warnings.warn(f"the {len(starts) + 1:,} runs of column {x} are pooled", stacklevel=2)
    size = f"{len(table):,} points" + f", {missing:,} of them missing" * (missing > 0)
    positions, x_label = _positions(table[x], x) if x else (None, "")
    words = report(source, size, x=x, y=y, sigma=sd)
    return Signal(values, words, positions, sigma, (x_label, y.label))


def _positions(x: Array, column: Column) -> tuple[Array, str]:
    """Durations are taken as seconds, since CSV has no type for them."""
    if x.dtype.kind == "m":
        return x / np.timedelta64(1, "s"), f"{column.label} [s]"
    return x, column.label


def _is_swept(x: Array) -> bool:
    """Sweeps both ways are not pooled, and the fit says so itself."""
    from ..tasks.denoise.grid import sweeps_both_ways

    return sweeps_both_ways(x.astype(float))


def _channels(source: Source, given: Arguments) -> Signal:
    """Every column is a channel, but for the axis and any that are empty."""
    if given.y or given.image:
        raise InputError("--channels takes every column, so --y and --image do not apply")
    first, is_unwanted = source.usable[0], (given.x or "").lower() == "none"
    x = first if first.is_axis or first.kind == "dates" else None
    x = find_column(source.usable, given.x) if given.x and not is_unwanted else x
    table = source.load(source.usable, x=None if is_unwanted else x)
    if not (x or given.x):
        x = next((column for column in table.columns if _runs_in_order(table[column])), None)
        if x and not (x == first and is_monotonic(table[x])):
            raise InputError(f"column {x} may be the axis: pass --x {x.index + 1}, or --x none")
    curves = [table[c] for c in table.columns if c != x and not np.isnan(table[c]).all()]
    if len(curves) < 2 or any(curve.dtype.kind != "f" for curve in curves):
        raise InputError("--channels needs two or more columns of numbers beside the axis")
    words = report(source, f"{len(curves):,} curves of {len(table):,} points", x=x)
    positions, label = _positions(table[x], x) if x and not is_unwanted else (None, "")
    return Signal(np.column_stack(curves), words, positions, None, (label, ""), True)


def _runs_in_order(values: Array) -> bool:
    """Whether it is an axis, or several, but for values that are missing or repeated."""
    steps = np.diff(values[~np.isnan(values)].astype(float))
    along, against = sorted([np.sum(steps > 0), np.sum(steps < 0)], reverse=True)
    return bool(2 * along > len(steps) >= AXIS_ROWS * against)


def _many_curves(source: Source) -> str:
    """What to do with a wide table. Only one with no names and no axis can be an image."""
    first, *others = source.usable
    table = source.load([first])
    if first.is_axis:
        return (
            f"holds {len(others):,} spectra of {len(table):,} points ({source.form}): "
            f"choose one with --y, by name or number, from {listing(others)}{CHANNEL_ADVICE}"
        )
    is_table = any(column.name for column in source.columns) or is_monotonic(table[0])
    return (
        f"{'' if is_table else IMAGE_ADVICE}choose columns with --x and --y, "
        f"by name or number, from {listing(source.columns)}{CHANNEL_ADVICE}"
    )


def _noise(given: Arguments, source: Source) -> tuple[float | None, Column | None]:
    """A noise level, or the column that holds it."""
    word, columns = given.sigma, source.columns
    try:
        level = None if word is None else float(word)
    except ValueError:
        return None, find_column(columns, word.removeprefix("column:"))
    keys = [key for key in (given.x, given.y) if key and key.lower() != "none"]
    used = [find_column(columns, key) for key in keys]
    spare = [column for column in columns if column not in used] if used else columns[2:]
    takes_all = given.image or given.channels or (source.is_image and not used)
    if columns[2:] and not takes_all and word in [str(column.index + 1) for column in spare]:
        advice = f"write {word}.0 or column:{word}"
        raise InputError(f"--sigma {word} could be a level or a column: {advice}")
    return level, None


def report(source: Source, size: str, **roles: Column | None) -> str:
    parts = [f"Read {source.request.name} ({source.describe()}): {size}"]
    if len(source.columns) > 1 or source.columns[0].label:
        parts += [f"{role} is column {column}" for role, column in roles.items() if column]
    if text := [column for column in source.columns if column.kind == "text"]:
        parts.append(f"passed over the text in column {listing(text)}")
    return "; ".join(parts)
