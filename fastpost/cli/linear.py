"""deconvolve and invert as the command line runs them, with their kernels and matrices."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastpost as fp

from ..checks import Array, InputError
from ..tasks.deconvolve.by_shape import NAMED
from .input_options import Axes, Reading
from .tasks import CHANNEL_ADVICE, IMAGE_ADVICE, Job, Signal, read_signal

# Spacings that differ by less than this are the same but for rounding in the files.
SPACING_TOLERANCE = 0.05


@dataclass(frozen=True)
class KernelFile:
    file: str
    reading: Reading
    y: str | None
    sigma: str
    _read: dict[bool, Signal] = field(default_factory=dict)

    def read(self, as_image: bool, missing: tuple[str, ...]) -> Signal:
        """The kernel, read once for all the data, since it may come down a pipe."""
        if as_image not in self._read:
            axes = Axes(None, self.y, None if self.sigma == "poisson" else self.sigma, as_image)
            reading = replace(self.reading, missing=missing)
            try:
                self._read[as_image] = read_signal(
                    self.file, reading, axes, is_kernel=True, whole=as_image
                )
            except InputError as error:
                raise _with_prefix("kernel", error) from error
        return self._read[as_image]


@dataclass(frozen=True)
class Deconvolving:
    reading: Reading
    axes: Axes
    kernel: KernelFile
    options: dict[str, Any]

    @contextmanager
    def prepare(self, file: str) -> Iterator[Job]:
        data = _blurred_data(file, self.reading, self.axes)
        is_image = data.y.ndim > 1
        kernel = _aligned(self.kernel.read(is_image, self.reading.missing), data)
        kernel_sigma = "poisson" if kernel.sigma is None else kernel.sigma
        origin = _origin(self.options["origin"])
        lags = np.asarray(kernel.x if _spacing(kernel.x) else 0)
        if origin == "peak" and lags.min() < 0 < lags.max():
            origin = int(abs(lags).argmin())  # The kernel's own axis says where its zero is.
        options: dict[str, Any] = self.options | {"origin": origin}
        fit = partial(
            fp.deconvolve, data.y, kernel.y, kernel_sigma, x=data.x, sigma=data.sigma, **options
        )
        yield Job(fit, data.labels, lambda: f"{data.report}\n{kernel.report}", is_image)


@dataclass(frozen=True)
class DeconvolvingByName:
    reading: Reading
    axes: Axes
    name: str
    theta: str
    theta_sigma: str
    options: dict[str, Any]

    @contextmanager
    def prepare(self, file: str) -> Iterator[Job]:
        data = _blurred_data(file, self.reading, self.axes)
        options: dict[str, Any] = self.options | {
            "origin": _origin(self.options["origin"]),
            "theta": _numbers("--theta", self.theta, float),
            "theta_sigma": _numbers("--theta-sigma", self.theta_sigma, float),
        }
        fit = partial(fp.deconvolve, data.y, self.name, x=data.x, sigma=data.sigma, **options)
        yield Job(fit, data.labels, lambda: data.report, data.y.ndim > 1)


@dataclass(frozen=True)
class Inverting:
    reading: Reading
    axes: Axes
    file: str
    matrix_reading: Reading
    shape: str | None
    options: dict[str, Any]

    @functools.cached_property
    def matrix(self) -> Signal:
        """It is read once for all the data, and every number in it is an entry."""
        reading = replace(self.matrix_reading, missing=("none",))
        try:
            return read_signal(self.file, reading, Axes(None, None, None, True))
        except InputError as error:
            raise _with_prefix("matrix", error) from error

    @contextmanager
    def prepare(self, file: str) -> Iterator[Job]:
        data, options = read_signal(file, self.reading, self.axes), dict(self.options)
        rows, columns = self.matrix.y.shape[0], self.matrix.y.shape[-1]
        if data.y.size != rows:
            raise InputError(f"has {data.y.size:,} values, but the matrix has {rows:,} rows")
        shape = None if self.shape is None else _numbers("--shape", self.shape, int)
        sd = options.pop("matrix_sigma")
        fit = partial(
            fp.invert, data.y, self.matrix.y, sd, shape=shape, sigma=data.sigma, **options
        )
        is_image = "," in (self.shape or "") or (
            shape is None and rows == columns and data.y.ndim > 1
        )
        report = f"{data.report}\n{self.matrix.report.replace('an image of', 'a matrix of')}"
        yield Job(fit, ("", ""), lambda: report, is_image)


def check_no_name(kernel: str, theta_sigma: str) -> None:
    if theta_sigma != "0" or (kernel in NAMED and not Path(kernel).exists()):
        raise InputError("a kernel by name needs its width in samples, such as --theta 3")


def _blurred_data(file: str, reading: Reading, axes: Axes) -> Signal:
    data = read_signal(file, reading, axes, whole=True)
    if data.has_channels:
        raise InputError("holds colours or channels: choose one with --dataset")
    return data


def _numbers(option: str, word: str, kind: type) -> Any:
    try:
        return np.squeeze([kind(part) for part in word.split(",")])
    except ValueError:
        raise InputError(
            f"{option} {word}: give a number, or several with commas between"
        ) from None


def _with_prefix(prefix: str, error: InputError) -> InputError:
    """The same advice, in the options that apply to the second file."""
    advice = str(error).replace("--x and --y", "--y").replace("--sheet", "--dataset")
    advice = advice.replace(IMAGE_ADVICE, "").replace(CHANNEL_ADVICE, "")
    return InputError(re.sub(r"--(y|lines|dataset|sigma)\b", rf"--{prefix}-\1", advice))


def _origin(origin: str) -> str | int | tuple[int, ...]:
    if not re.fullmatch(r"-?\d+(,-?\d+)*", origin):
        return origin
    indices = tuple(map(int, origin.split(",")))
    return indices if len(indices) > 1 else indices[0]


def _aligned(kernel: Signal, data: Signal) -> Signal:
    """The kernel in the data's direction, where both have an axis. Another spacing is refused."""
    ours, theirs = _spacing(data.x), _spacing(kernel.x)
    if not ours or not theirs:
        return kernel
    if np.isclose(theirs, -ours, rtol=SPACING_TOLERANCE, atol=0):
        sigma = np.flip(kernel.sigma) if isinstance(kernel.sigma, np.ndarray) else kernel.sigma
        report = f"{kernel.report}; reversed to run as the data do"
        x = np.flip(np.asarray(kernel.x))
        return replace(kernel, y=np.flip(kernel.y), x=x, sigma=sigma, report=report)
    numbers_its_points = theirs == 1
    if not (numbers_its_points or np.isclose(theirs, ours, rtol=SPACING_TOLERANCE, atol=0)):
        raise InputError(
            f"the kernel's points are {abs(theirs):.4g} apart and the data's {abs(ours):.4g}: "
            "sample the kernel at the data's spacing, or pass --x none to ignore the axes"
        )
    return kernel


def _spacing(x: Array | None) -> float | None:
    if x is None or len(x) < 2 or x.dtype.kind != "f":
        return None
    return float(x[-1] - x[0]) / (len(x) - 1)
