"""Each task as the command line runs it: from a file and the options to a call of its function."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastpost as fp

from ..checks import Array, Floats, InputError
from ..files.arrays import ArraySource
from ..files.reader import sample_columns
from ..files.source import Source
from ..files.table import Column, find_column
from .destinations import positions_in
from .inputs import CHANNEL_ADVICE, IMAGE_ADVICE, Signal, opened, read_signal, report
from .options import Arguments, numbers

# Spacings that differ by less than this are the same but for rounding in the files.
SPACING_TOLERANCE = 0.05


class Job(NamedTuple):
    """Data that are ready to be fitted. A stream's `report` can be made only after the fit."""

    fit: Callable[..., "fp.Fit"]
    labels: tuple[str, str]
    report: str | Callable[[], str]
    is_image: bool = False
    has_channels: bool = False


@contextmanager
def denoising(file: str, given: Arguments) -> Iterator[Job]:
    # Only HDF5 is written a tile at a time, and for that the input stays open.
    suffixes = {path.suffix.lower() for path in given.output}
    lazy = suffixes == {".h5"} and not (given.plot or given.simultaneous)
    with opened(file, given, whole=True) as source:
        y, words, x, sigma, labels, has_channels = read_signal(source, given, lazy)
        options = given.only("noise", "draws", "spacing", "wavelet")
        fit = partial(fp.denoise, y, x, sigma, channel_axis=-1 if has_channels else None, **options)
        yield Job(fit, labels, words, y.ndim - has_channels > 1, has_channels)


@contextmanager
def estimating_density(file: str, given: Arguments) -> Iterator[Job]:
    with opened(file, given, streaming=True) as source:
        weights = None if given.weights is None else find_column(source.columns, given.weights)
        columns = sample_columns(source, given.column, weights)
        if weights and (len(columns) > 1 or weights.kind != "numbers"):
            raise InputError("--weights needs a column of numbers, and --column the sample's")
        chunks, array = _Chunks(source, columns, weights), None
        if isinstance(source, ArraySource) and not (weights or source.is_image):
            array = source.array(columns)  # `density` reads that faster.
        roles = {"sample": None if columns[1:] else columns[0], "weights": weights}
        yield Job(
            partial(fp.density, chunks if array is None else array, bounds=given.bounds),
            (columns[0].label, ""),
            lambda: report(source, f"{chunks.size_hint or chunks.count:,} values", **roles),
        )


@dataclass
class _Chunks:
    """A sample as `density` streams it."""

    source: Source
    columns: list[Column]
    weights: Column | None
    count: int = 0

    @property
    def size_hint(self) -> int | None:
        return self.source.rows and self.source.rows * len(self.columns)

    def __iter__(self) -> Iterator[Floats | tuple[Floats, Floats]]:
        for chunk in self.source.chunks([*self.columns, *filter(None, [self.weights])]):
            values = np.concatenate(chunk[: len(self.columns)]) if self.columns[1:] else chunk[0]
            self.count += len(values)
            yield (values, chunk[1]) if self.weights else values


class Deconvolving:
    """The kernel is read once for all the data, since it may come down a pipe."""

    def __init__(self, given: Arguments) -> None:
        from ..tasks.deconvolve.by_shape import NAMED

        is_named = given.kernel in NAMED and not Path(given.kernel).exists()
        if given.theta is None and (is_named or given.theta_sigma):
            raise InputError("a kernel by name needs its width in samples, such as --theta 3")
        sigma = None if given.kernel_sigma == "poisson" else given.kernel_sigma
        own = given.but(y=given.kernel_y, sigma=sigma, is_kernel=True)
        self.kernel = functools.cache(lambda image: _second_file("kernel", own.but(image=image)))

    @contextmanager
    def __call__(self, file: str, given: Arguments) -> Iterator[Job]:
        with opened(file, given, whole=True) as source:
            y, words, x, sigma, labels, has_channels = read_signal(source, given)
        if has_channels:
            raise InputError(f"{file} holds colours or channels: choose one with --dataset")
        options = given.only("noise", "draws", "nonnegative", "boundary", "normalise")
        origin = given.origin or "peak"
        origin = numbers(int)(origin) if re.fullmatch(r"-?\d+(,-?\d+)*", origin) else origin
        if given.theta is not None:
            blur, options = [given.kernel], options | given.only("theta", "theta_sigma")
        else:
            kernel = _aligned(self.kernel(y.ndim > 1), x)
            lags = np.asarray(kernel.x if _spacing(kernel.x) else 0)
            if not given.origin and lags.min() < 0 < lags.max():
                origin = int(abs(lags).argmin())  # The kernel's own axis says where its zero is.
            blur = [kernel.y, "poisson" if kernel.sigma is None else kernel.sigma]
            words += f"\n{kernel.report}"
        options["origin"] = origin
        fit = partial(fp.deconvolve, y, *blur, **options, x=x, sigma=sigma)
        yield Job(fit, labels, words, y.ndim > 1)


class Inverting:
    """The matrix is read once for all the data, and every number in it is an entry."""

    def __init__(self, given: Arguments) -> None:
        own = given.but(y=None, sigma=None, image=True, missing="none")
        self.matrix = functools.cache(lambda: _second_file("matrix", own))
        self.x = given.positions and positions_in(given.positions)

    @contextmanager
    def __call__(self, file: str, given: Arguments) -> Iterator[Job]:
        with opened(file, given) as source:
            data = read_signal(source, given)
        matrix, options = self.matrix(), given.only("noise", "draws", "nonnegative", "shape")
        if (size := data.y.size) != (rows := len(matrix.y)):
            raise InputError(f"{file} has {size:,} values, but the matrix has {rows:,} rows")
        options |= {"x": self.x, "sigma": data.sigma}
        fit = partial(fp.invert, data.y, matrix.y, given.matrix_sigma, **options)
        keeps_shape = given.shape is None and matrix.y.shape[-1] == size
        is_image = np.size(given.shape) > 1 or (keeps_shape and data.y.ndim > 1)
        words = f"{data.report}\n{matrix.report.replace('an image of', 'a matrix of')}"
        yield Job(fit, ("", ""), words, is_image)


def _second_file(role: str, given: Arguments) -> Signal:
    """The kernel or the matrix. Advice names the options that apply to it."""
    file, lines, dataset = given.only(role, f"{role}_lines", f"{role}_dataset").values()
    own = given.but(x=None, curves=None, lines=lines, dataset=dataset)
    try:
        with opened(file, own, whole=own.image and own.is_kernel) as source:
            return read_signal(source, own)
    except InputError as error:
        advice = str(error).replace("--x and --y", "--y").replace("--sheet", "--dataset")
        advice = advice.replace(IMAGE_ADVICE, "").replace(CHANNEL_ADVICE, "")
        raise InputError(re.sub(r"--(y|lines|dataset|sigma)\b", rf"--{role}-\1", advice)) from error


def _aligned(kernel: Signal, x: Array | None) -> Signal:
    """The kernel in the data's direction, where both have an axis. Another spacing is refused."""
    ours, theirs = _spacing(x), _spacing(kernel.x)
    if ours and theirs and np.isclose(theirs, -ours, rtol=SPACING_TOLERANCE, atol=0):
        fields: Any = {name: getattr(kernel, name) for name in ("y", "x", "sigma")}
        flipped = {name: own[::-1] for name, own in fields.items() if np.ndim(own)}
        return kernel._replace(**flipped, report=f"{kernel.report}; reversed to run as the data do")
    numbers_its_points = theirs == 1
    if ours and theirs and not numbers_its_points and abs(theirs / ours - 1) > SPACING_TOLERANCE:
        raise InputError(
            f"the kernel's points are {abs(theirs):.4g} apart and the data's {abs(ours):.4g}: "
            "sample the kernel at the data's spacing, or pass --x none to ignore the axes"
        )
    return kernel


def _spacing(x: Array | None) -> float | None:
    is_numbers = x is not None and len(x) > 1 and x.dtype.kind == "f"
    return float(np.mean(np.diff(np.asarray(x)))) if is_numbers else None
