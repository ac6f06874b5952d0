"""Each task as the command line runs it: read a file's data, and fit them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

import fastpost as fp

from ..checks import Array, Floats, InputError
from ..files import reader
from ..files.arrays import ArraySource
from ..files.columns import (
    IMAGE_WIDTH,
    Column,
    check_axis,
    choose_axes,
    find_column,
    is_monotonic,
    listing,
    restarts,
)
from ..files.stacks import Stack
from ..files.table import Source
from . import stacks
from .input_options import Axes, Reading

CHANNEL_ADVICE = "; or, to denoise them together, pass --channels"
IMAGE_ADVICE = "pass --image if the table is one image, or "


@dataclass(frozen=True)
class Job:
    """Data that are ready to be fitted."""

    fit: Callable[..., "fp.Fit"]
    labels: tuple[str, str]
    report: Callable[[], str]
    """What was read. A stream knows this only after the fit."""
    is_image: bool = False
    is_streamed: bool = False
    is_one_signal: bool = True


class Task(Protocol):
    def prepare(self, file: str) -> AbstractContextManager[Job]: ...


@dataclass(frozen=True)
class Signal:
    y: Floats
    x: Array | None
    sigma: Floats | float | None
    labels: tuple[str, str]
    report: str
    has_channels: bool = False


@dataclass(frozen=True)
class Denoising:
    reading: Reading
    axes: Axes
    channels: bool
    may_be_lazy: bool
    options: dict[str, Any]

    @contextmanager
    def prepare(self, file: str) -> Iterator[Job]:
        # The file stays open, since a large array is read as it is fitted.
        with reader.opened(file, **asdict(self.reading), whole=True) as source:
            data = _several(file, source, self.axes, self.channels, self.may_be_lazy)
            data = data or _signal(file, source, self.axes)
            y = data.y if self.may_be_lazy else np.asarray(data.y)
            axis = -1 if data.has_channels else None
            fit = partial(fp.denoise, y, data.x, data.sigma, channel_axis=axis, **self.options)
            is_image = y.ndim - data.has_channels > 1
            yield Job(fit, data.labels, lambda: data.report, is_image, is_one_signal=y.ndim == 1)


@dataclass(frozen=True)
class DensityEstimation:
    reading: Reading
    column: str | None
    weights: str | None
    bounds: tuple[float, float] | None

    @contextmanager
    def prepare(self, file: str) -> Iterator[Job]:
        with reader.opened(file, **asdict(self.reading), streaming=True) as source:
            weights = None if self.weights is None else find_column(source.columns, self.weights)
            columns = reader.sample_columns(source, self.column, weights)
            if weights and (len(columns) > 1 or weights.kind != "numbers"):
                raise InputError("--weights needs a column of numbers, and --column the sample's")
            roles = {"sample": columns[0] if len(columns) == 1 else None, "weights": weights}
            chunks = _Chunks(source, columns, weights)
            samples = chunks if (whole := chunks.whole()) is None else whole
            yield Job(
                partial(fp.density, samples, bounds=self.bounds),
                (columns[0].label, ""),
                lambda: _report(file, f"{chunks.count:,} values", source, roles),
                is_streamed=True,
            )


@dataclass
class _Chunks:
    """A sample as `density` streams it."""

    source: Source
    columns: Sequence[Column]
    weights: Column | None
    count: int = 0

    @property
    def size_hint(self) -> int | None:
        return self.source.rows and self.source.rows * len(self.columns)

    def whole(self) -> Any:
        """The sample as one array on disk, which `density` reads faster, if it is stored so."""
        source, (column, *others) = self.source, self.columns
        if self.weights or others or source.missing.codes or not isinstance(source, ArraySource):
            return None
        next(source.chunks(self.columns))  # This asks about a code for missing values.
        array = source.whole(column)
        self.count = 0 if array is None else len(array)
        return array

    def __iter__(self) -> Iterator[Floats | tuple[Floats, Floats]]:
        for chunk in self.source.chunks([*self.columns, *filter(None, [self.weights])]):
            values = chunk[0] if len(self.columns) == 1 else np.concatenate(chunk)
            self.count += len(values)
            yield (values, chunk[1]) if self.weights else values


def read_signal(
    file: str, reading: Reading, axes: Axes, *, is_kernel: bool = False, whole: bool = False
) -> Signal:
    """With `whole`, it may also be a volume, or have channels."""
    with reader.opened(file, **asdict(reading), whole=whole) as source:
        data = _several(file, source, axes, False, False) or _signal(file, source, axes, is_kernel)
        return replace(data, y=np.asarray(data.y))


def _several(file: str, source: Source, axes: Axes, channels: bool, lazy: bool) -> Signal | None:
    if isinstance(source, Stack):
        found = stacks.from_stack(source, axes, channels)
    elif channels:
        found = stacks.from_table(source, axes)
    elif not lazy or (found := stacks.on_disk(source, axes)) is None:  # type: ignore[assignment]
        return None
    level, column = _noise(axes, source.columns[:1])
    if column:
        raise InputError("the noise of these data must be given as a number")
    report = _report(file, found.size, source, {})
    return Signal(found.y, found.x, level, found.labels, report, found.has_channels)


def _signal(file: str, source: Source, axes: Axes, is_kernel: bool = False) -> Signal:
    level, sigma = _noise(axes, source.columns)
    if axes.image or (source.is_image and axes.x is None and axes.y is None):
        if sigma:
            raise InputError("the noise of an image must be given as a number")
        pixels = _pixels(source)
        size = "an image of {:,} x {:,}".format(*pixels.shape)
        return Signal(pixels, None, level, ("", ""), _report(file, size, source, {}))
    if axes.y is None and len(source.usable) >= IMAGE_WIDTH:
        raise InputError(_many_curves(source))
    x, y = choose_axes(source.columns, axes.x, axes.y, taken=sigma)
    sigma = sigma and replace(sigma, may_be_infinite=True)
    table = source.load([column for column in (x, y, sigma) if column], complete=x)
    arrays = dict(zip(table.columns, table.arrays, strict=True))
    values, noise = _weighted(arrays[y], arrays[sigma]) if sigma else (arrays[y], level)
    missing = int(np.isnan(values).sum())
    if missing == len(table):
        raise InputError(f"column {y} has no values" + " with a finite sigma" * bool(sigma))
    if x and is_kernel and not is_monotonic(arrays[x]):  # It has no option for its x.
        if axes.y is None or restarts(arrays[x]):
            advice = "choose the values with --y, or one run with --lines"
            raise InputError(f"column {x} is no axis: {advice}")
        x = None
    elif x and axes.x is None:
        check_axis(x, arrays[x], y, table.lines)
    elif x and (starts := restarts(arrays[x])) and not _swept(arrays[x]):
        warnings.warn(f"the {len(starts) + 1:,} runs of column {x} are pooled", stacklevel=2)
    size = f"{len(table):,} points" + (f", {missing:,} of them missing" if missing else "")
    report = _report(file, size, source, {"x": x, "y": y, "sigma": sigma})
    positions, x_label = (arrays[x], x.label) if x else (None, "")
    if positions is not None and positions.dtype.kind == "m":  # CSV has no type for durations.
        positions, x_label = positions / np.timedelta64(1, "s"), f"{x_label} [s]"
    return Signal(values, positions, noise, (x_label, y.label), report)


def _swept(x: Array) -> bool:
    """Sweeps both ways are not pooled, and the fit says so itself."""
    from ..tasks.denoise.grid import sweeps_both_ways

    return sweeps_both_ways(x.astype(float))


def _pixels(source: Source) -> Floats:
    """The numbers as they lie in the file, without an axis beside or above them."""
    arrays = source.load([column for column in source.usable if not column.is_axis]).arrays
    return np.stack(arrays, axis=0 if isinstance(source, ArraySource) and source.in_rows else 1)


def _weighted(y: Floats, sigma: Floats) -> tuple[Floats, Floats]:
    """A point whose sigma is infinite or missing has no weight, and so is itself missing."""
    is_known = sigma < np.inf
    return np.where(is_known, y, np.nan), np.where(
        is_known, sigma, sigma.max(where=is_known, initial=0)
    )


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


def _noise(axes: Axes, columns: Sequence[Column]) -> tuple[float | None, Column | None]:
    """A noise level, or the column that holds it."""
    if (word := axes.sigma) is None:
        return None, None
    try:
        level = float(word)
    except ValueError:
        return None, find_column(columns, word.removeprefix("column:"))
    used = [find_column(columns, key) for key in (axes.x, axes.y) if key and key != "none"]
    spare = [column for column in columns if column not in used] if used else columns[2:]
    if len(columns) > 2 and word in [str(column.index + 1) for column in spare]:
        raise InputError(
            f"--sigma {word} could be a level or a column: write {word}.0 or column:{word}"
        )
    return level, None


def _report(file: str, size: str, source: Source, roles: dict[str, Column | None]) -> str:
    parts = [f"Read {reader.display_name(file)} ({source.describe()}): {size}"]
    if len(source.columns) > 1 or source.columns[0].label:
        parts += [f"{role} is column {column}" for role, column in roles.items() if column]
    if text := [column for column in source.columns if column.kind == "text"]:
        parts.append(f"passed over the text in column {listing(text)}")
    return "; ".join(parts)
