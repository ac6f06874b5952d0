"""Deconvolution: a blurred signal or image and its kernel in, a `Fit` out."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError, floats
from ...families import Family
from ...fit.fit import Fit
from ...models.deconvolution.pyramid import Shape
from ...models.deconvolution.readout import KernelError
from ...priors import SeriesPrior
from ..inputs import aligned, observations
from ..options import Options, checked_labels
from .kernel import Kernel, blur_on_grid, checked_origin, unwrapping_shift
from .noise import found_noise, stated_noise
from .problem import Problem, check_size
from .recovery import LinearTask

# The examples of a noisy kernel's error, each of which is used with either sign.
ERROR_EXAMPLES = 100
# A kernel with a shorter side has too few values to be denoised.
SHORTEST_DENOISED = 16
# Steps of x that differ from the usual one by this share are gaps. Less is rounding or dispersion.
UNEVEN = 0.75


def deconvolve(
    y: Any,
    kernel: Any,
    kernel_sigma: Any = 0.0,
    origin: str | int | tuple[int, int] = "peak",
    boundary: str = "open",
    *,
    x: Any = None,
    sigma: Any = None,
    noise: str = "gaussian",
    nonnegative: bool = False,
    normalise: bool = True,
    prior: Family | SeriesPrior | None = None,
    rho: float = 1.0,
    draws: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    labels: tuple[str, str] | None = None,
) -> Fit:
    """Recover f from y[i] = sum of kernel[j] f[i + origin - j] + noise, with its uncertainty.

    Parameters
    ----------
    y
        An evenly sampled signal or image. NaN and masked values are missing.
    kernel, kernel_sigma
        The response to a spike, on the data's spacing, and the noise of its measurement: one
        sd, one for each value, or "poisson" for counts.
    origin
        The kernel's index that has no lag: "peak", "centre", an index, or a pair for an image.
    boundary
        "open" if f goes on unseen beyond the data, or "periodic" if it wraps round.
    x
        The positions of a signal's points, for plots and files.
    sigma, noise
        The noise's sd, as one number or one for each point, or noise="poisson" for counts. By
        default its level and variation are found from the data.
    nonnegative
        Whether f is known not to be negative.
    normalise
        Whether to divide the kernel by its sum, so that f is in the units of y.
    prior
        A family, whose scales are learnt, or a `SeriesPrior`. By default the data choose among
        Student laws.
    rho
        The power, in (0, 1], to which the likelihood is raised.
    draws, seed, threads, out, overwrite, progress
        As in `sample`, for each of two chains. The number of draws suits the size by default.
    labels
        The names of x and y, for plots, in place of those that came with the data.
    """
    data = observations(y, x)
    window = data.values.shape
    if len(window) > 2:
        raise InputError(f"y must be a signal or an image, but has shape {window}")
    if len(window) == 2 and x is not None:
        raise InputError("x does not apply to an image")
    _check_spacing(data.positions if len(window) == 1 else None)
    periodic = checks.choice("boundary", boundary, ("open", "periodic")) == "periodic"
    measured = _checked_kernel(kernel, window)
    sd = None if sigma is None else floats("sigma", aligned("sigma", sigma, y))
    stated_noise(data.values, sd, noise)
    check_size(data.values.size)
    at_peak = isinstance(origin, str) and origin == "peak"
    options = Options(
        prior=prior,
        rho=rho,
        seed=checks.seed(seed),
        labels=checked_labels(labels, data.x_label, data.y_label),
        draws=draws,
        threads=threads,
        out=out,
        overwrite=overwrite,
        progress=progress,
    )
    return Deconvolve(
        options,
        data.values,
        np.arange(float(window[-1])) if data.x is None or len(window) == 2 else data.x,
        window,
        sd,
        noise,
        bool(nonnegative),
        kernel=measured,
        kernel_sd=_checked_kernel_sigma(kernel_sigma, measured),
        origin=None if at_peak else checked_origin(origin, measured.shape),
        periodic=periodic,
        normalise=bool(normalise),
    ).run()


@dataclass(frozen=True, eq=False, repr=False)
class Deconvolve(LinearTask, kind="deconvolve"):
    """`kernel_sd` is None for a kernel of counts, and `origin` for the kernel's peak."""

    kernel: Floats
    kernel_sd: Floats | None
    origin: Shape | None
    periodic: bool
    normalise: bool

    def problem(self) -> Problem:
        shape, shift = self.kernel.shape, unwrapping_shift(self.kernel, self.shape, self.periodic)
        best = _estimated_kernel(self.kernel, self.kernel_sd, shift, self.options.seed)
        total = best.total() if self.normalise else None
        best = best if total is None else best.normalised(total)
        index = self.origin or _moved(best.peak(), -np.array(shift), shape)
        best, centre = best.trimmed(_moved(index, shift, shape))
        blur, pyramid = blur_on_grid(best.values, centre, self.shape, self.periodic)
        check_size(pyramid.size)
        origin = index[0] if len(index) == 1 else index
        return Problem(
            self.y,
            blur,
            pyramid,
            self.shape,
            stated_noise(self.y, self.sigma, self.noise) or found_noise(self.y, best.values),
            self.nonnegative,
            None if best.errors is None else KernelError(blur, best.errors),
            notes=(_kernel_note(origin, total, self.normalise),),
            details={"origin": origin, "normalisation": total or 1.0},
        )


def _check_spacing(positions: Floats | None) -> None:
    if positions is not None and len(positions) > 2:
        steps = np.diff(positions)
        if np.any(abs(steps - np.median(steps)) >= UNEVEN * abs(np.median(steps))):
            raise InputError(
                "x must be evenly spaced, since the kernel moves by whole samples: mark values "
                "that are absent with NaN, or give invert a matrix"
            )


def _checked_kernel(kernel: Any, window: Shape) -> Floats:
    values = checks.real_array("kernel", kernel)
    if values.ndim != len(window):
        raise InputError(
            f"kernel must have as many axes as y, but their shapes are {values.shape} and {window}"
        )
    if not values.any():
        raise InputError("kernel is zero everywhere, so y says nothing about f")
    return values


def _moved(index: Shape, shift: Any, shape: Shape) -> Shape:
    return tuple(map(int, np.add(index, shift) % shape))


def _checked_kernel_sigma(kernel_sigma: Any, kernel: Floats) -> Floats | None:
    if isinstance(kernel_sigma, str):
        checks.choice("kernel_sigma", kernel_sigma, ("poisson",))
        checks.require("kernel", kernel, kernel >= 0, "be counts, which are not negative")
        return None
    sd = checks.broadcast("kernel_sigma", kernel_sigma, kernel.shape)
    if sd.min() < 0:
        raise InputError(f"kernel_sigma must not be negative, but has the value {sd.min()}")
    return sd


def _estimated_kernel(measured: Floats, given: Floats | None, shift: Shape, seed: int) -> Kernel:
    """The kernel, rolled by `shift`. Noise left in it would pass for sharp detail."""
    counts, sd = given is None, np.sqrt(np.maximum(measured, 1)) if given is None else given
    values, sd = (np.roll(array, shift, range(len(shift))) for array in (measured, sd))
    if not sd.any():
        return Kernel(values)
    if np.all(abs(values) <= sd) and abs(values.sum()) <= sd.mean() * sd.size**0.5:
        raise InputError("kernel is lost in its noise, kernel_sigma, so y says nothing about f")
    if min(values.shape) < SHORTEST_DENOISED or not sd.all():
        normals = np.random.default_rng(seed).standard_normal((ERROR_EXAMPLES, *sd.shape))
        return Kernel(values, sd * normals)
    from ..denoise.task import denoise

    fit = denoise(values, noise="poisson") if counts else denoise(values, sigma=sd)
    return Kernel(fit.mean, fit.draws(ERROR_EXAMPLES, seed=seed) - fit.mean)


def _kernel_note(origin: int | Shape, total: float | None, normalise: bool) -> str:
    if total is not None:
        scaling = f"was divided by its sum, {total:.6g}"
    else:
        scaling = "was not normalised" + ", because its sum is near zero" * bool(normalise)
    return f"The kernel's origin is index {origin}, and it {scaling}."
