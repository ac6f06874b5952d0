"""Deconvolution: a blurred signal or image and its kernel in, a `Fit` out."""

import os
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError
from ...families import Family
from ...fit.fit import Fit
from ...priors import SeriesPrior
from ..options import Options, checked_labels
from .by_shape import NAMED, DeconvolveByShape
from .by_values import Deconvolve
from .inputs import checked_data, checked_theta, refuse_series_operator
from .kernel import checked_kernel, checked_origin
from .recovery import check_size

# Steps of x that differ from the usual one by this share are gaps. Less is rounding or dispersion.
UNEVEN = 0.75


def deconvolve(
    y: Any,
    kernel: Any,
    kernel_sigma: Any = 0.0,
    origin: str | int | tuple[int, ...] = "peak",
    boundary: str = "open",
    *,
    theta: Any = None,
    theta_sigma: Any = 0.0,
    x: Any = None,
    axis: int | None = None,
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
        An evenly sampled signal, image or volume. NaN and masked values are missing.
    kernel, kernel_sigma
        The response to a spike, on the data's spacing, and the noise of its measurement: one
        sd, one for each value, or "poisson" for counts. The kernel may also be "gaussian",
        "lorentzian", "exponential" or "box", or a function that gives its values for a theta.
    theta, theta_sigma
        That kernel's measured parameters and their sds, which the data improve on. A named kernel
        takes its width in samples, or one for each axis.
    origin
        The kernel's index that has no lag: "peak", "centre", or an index along each axis.
    boundary
        "open" if f goes on unseen beyond the data, or "periodic" if it wraps round.
    x
        The positions of a signal's points, for plots and files.
    axis
        Take `y` as separate signals along this axis.
    sigma, noise
        As in `denoise`.
    nonnegative
        Whether f is known not to be negative.
    normalise
        Whether to divide the kernel by its sum, so that f is in the units of y.
    prior
        A family, whose scales are learnt, or a `SeriesPrior`, on one wavelet basis. It is sampled
        exactly, which is far slower than the default.
    rho
        The power, in (0, 1], to which the likelihood is raised.
    draws, seed, threads, out, overwrite, progress
        As in `sample`, for each of two chains. The mean and the sd involve no chance.
    labels
        The names of x and y, for plots, in place of those that came with the data.
    """
    data, sd, axis = checked_data(y, x, sigma, noise, axis)
    window = data.values.shape if axis is None else (data.values.shape[axis],)
    if len(window) > 3:
        raise InputError(f"y must have up to three axes, or axis=, but has shape {window}")
    if len(window) > 1 and x is not None:
        raise InputError("x does not apply to an image")
    _check_spacing(data.positions if len(window) == 1 else None)
    periodic = checks.choice("boundary", boundary, ("open", "periodic")) == "periodic"
    check_size(data.values.size)
    refuse_series_operator("kernel", kernel)
    by_shape = isinstance(kernel, str) or callable(kernel)
    parameters = checked_theta(theta, theta_sigma, by_shape, "kernel is a name or a function", axis)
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
    shown = np.arange(float(window[-1])) if data.x is None or len(window) > 1 else data.x
    common = options, data.values, shown, window, sd, noise, bool(nonnegative), axis
    at_peak = isinstance(origin, str) and origin == "peak"
    if parameters is None:
        measured = checked_kernel(kernel, window)
        kernel_sd = _checked_kernel_sigma(kernel_sigma, measured)
        index = None if at_peak else checked_origin(origin, measured.shape)
        return Deconvolve(*common, measured, kernel_sd, index, periodic, bool(normalise)).run()
    if isinstance(kernel_sigma, str) or np.any(kernel_sigma):
        raise InputError("kernel_sigma is for a kernel's values: give theta_sigma for its theta")
    if isinstance(kernel, str):
        checks.choice("kernel", kernel, tuple(NAMED))
    place = None if at_peak else origin
    return DeconvolveByShape(*common, kernel, *parameters, place, periodic, bool(normalise)).run()


def _check_spacing(positions: Floats | None) -> None:
    if positions is not None and len(positions) > 2:
        steps = np.diff(positions)
        if np.any(abs(steps - np.median(steps)) >= UNEVEN * abs(np.median(steps))):
            raise InputError(
                "x must be evenly spaced, since the kernel moves by whole samples: mark values "
                "that are absent with NaN, or give invert a matrix"
            )


def _checked_kernel_sigma(kernel_sigma: Any, kernel: Floats) -> Floats | None:
    if isinstance(kernel_sigma, str):
        checks.choice("kernel_sigma", kernel_sigma, ("poisson",))
        checks.require("kernel", kernel, kernel >= 0, "be counts, which are not negative")
        return None
    sd = checks.broadcast("kernel_sigma", kernel_sigma, kernel.shape)
    if sd.min() < 0:
        raise InputError(f"kernel_sigma must not be negative, but has the value {sd.min()}")
    return sd
