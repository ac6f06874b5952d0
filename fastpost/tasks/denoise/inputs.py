"""Checks of what `denoise` is given."""

from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError, floats
from ..inputs import Observations, aligned, observations

# An array with a side shorter than this is a few signals, not an image.
SHORTEST_SIDE = 8
# Far below rounding, and far from overflow.
LEAST_RELATIVE_SIGMA = 1e-24


def checked_data(y: Any, x: Any, axis: int | None) -> tuple[Observations, int | None]:
    """The data, and the axis along which they are a batch of signals, if they are."""
    if axis is not None and not isinstance(axis, int | np.integer):
        raise InputError(f"axis must be a whole number, not {axis!r}")
    shape = floats("y", y).shape
    if axis is None and len(shape) > 2:
        raise InputError(f"y has shape {shape}: pass axis to take it as a batch of signals")
    if axis is None and len(shape) == 2:
        if min(shape) < SHORTEST_SIDE:
            axis = int(shape[1] >= shape[0])
        elif x is not None:
            raise InputError("x does not apply to an image: pass axis to take y as signals")
        else:
            return Observations(floats("y", y), None, None, None), None
    data = observations(y, x, axis=-1 if axis is None else axis)
    return data, None if axis is None or len(shape) == 1 else int(axis) % len(shape)


def checked_sigma(
    sigma: Any, y: Any, values: Floats, axis: int | None, noise: str
) -> Floats | None:
    """An sd for each of the `values` that came as `y`."""
    if sigma is None:
        return None
    if noise in ("poisson", "correlated"):
        raise InputError(
            f'sigma does not apply to noise="{noise}": it is for independent normal noise'
        )
    sd = floats("sigma", aligned("sigma", sigma, y), infinite=True)
    if sd.ndim == 0:
        checks.positive("sigma", float(sd))
    elif axis is not None and sd.shape == (values.shape[axis],):
        sd = sd.reshape(-1, *[1] * (values.ndim - 1 - axis))
    try:
        sd = np.broadcast_to(sd, values.shape)
    except ValueError:
        raise InputError(
            f"sigma must be one number or have shape {values.shape}, not {sd.shape}"
        ) from None
    missing = np.isnan(observed(values, sd))
    checks.require("sigma", sd, missing | (sd > 0), "be positive")
    resolved = missing | (sd >= LEAST_RELATIVE_SIGMA * np.nanmax(abs(values), initial=0))
    checks.require("sigma", sd, resolved, f"be at least {LEAST_RELATIVE_SIGMA:g} of the largest y")
    return sd.copy()


def observed(values: Floats, sd: Floats | None) -> Floats:
    """The values, with NaN where their sd is infinite or missing."""
    return values if sd is None else np.where(sd < np.inf, values, np.nan)


def check_signals(values: Floats, axis: int | None, counts: bool, known_noise: bool) -> None:
    if counts:
        checks.require("y", values, ~(values < 0), "be counts, which are not negative")
    least = 1 if known_noise else 2
    if np.sum(~np.isnan(values), axis=axis).min() < least:
        which = "y" if axis is None else "each signal in y"
        need = "a value that is" if known_noise else "two values that are"
        raise InputError(f"{which} needs at least {need} not missing")
