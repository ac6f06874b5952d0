"""Checks of what `denoise` is given."""

from typing import Any, NamedTuple

import numpy as np

from ... import checks
from ...checks import Floats, InputError, floats
from ..inputs import Observations, aligned, observations

# An array with a side shorter than this is a few signals, not an image.
SHORTEST_SIDE = 8
# Far below rounding, and far from overflow.
LEAST_RELATIVE_SIGMA = 1e-24


class Layout(NamedTuple):
    """The axis of the signals, if the data are several; that of the channels; and the spacings."""

    axis: int | None = None
    channel_axis: int | None = None
    spacing: Floats | None = None


def checked_layout(
    shape: tuple[int, ...], axis: Any, channel_axis: Any, spacing: Any, has_x: bool
) -> Layout:
    if axis is not None and channel_axis is not None:
        raise InputError(
            "pass axis for separate signals or channel_axis for related ones, not both"
        )
    axis, channel = _axis("axis", axis, shape), _axis("channel_axis", channel_axis, shape)
    others = [k for k in range(len(shape)) if k != channel]
    if channel is not None and not others:
        raise InputError("channel_axis needs another axis, but y has only one")
    if channel is not None and len(others) == 1:
        axis = others[0]
    elif axis is None and len(shape) == 2 and min(shape) < SHORTEST_SIDE:
        axis = int(shape[1] >= shape[0])
    if axis is not None or len(shape) < 2:
        if spacing is not None:
            raise InputError("spacing is for images and volumes: give a signal's positions as x")
        return Layout(axis if len(shape) > 1 else None, channel)
    if len(others) > 3:
        raise InputError(
            f"y has shape {shape}: pass axis to take it as a batch of signals, or channel_axis"
        )
    if has_x:
        raise InputError("x does not apply to an image or a volume: pass spacing, or axis")
    if channel is None and spacing is None and len(shape) == 3 and shape[-1] in (3, 4):
        raise InputError(
            f"y has shape {shape}: pass channel_axis=-1 if those are colours, "
            "or spacing=(1, 1, 1) if it is a volume"
        )
    if min(shape[k] for k in others) < 2:
        raise InputError(f"y has shape {shape}: drop its axis of length 1, or pass axis")
    if spacing is not None:
        spacing = checks.real_array("spacing", spacing, ndim=1)
        checks.require("spacing", spacing, spacing > 0, "be positive")
        if spacing.size != len(others):
            raise InputError(f"spacing must hold {len(others)} numbers, not {spacing.size}")
    return Layout(None, channel, spacing)


def _axis(name: str, axis: Any, shape: tuple[int, ...]) -> int | None:
    if axis is None:
        return None
    if not isinstance(axis, int | np.integer):
        raise InputError(f"{name} must be a whole number, not {axis!r}")
    if not -len(shape) <= axis < len(shape):
        raise InputError(f"{name}={axis} does not exist: y has shape {shape}")
    return int(axis) % len(shape)


def checked_data(y: Any, x: Any, layout: Layout) -> Observations:
    if layout.axis is None and floats("y", y, copy=False).ndim > 1:
        return Observations(floats("y", y), None, None, None)
    return observations(y, x, axis=-1 if layout.axis is None else layout.axis)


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
    return sd


def observed(values: Floats, sd: Floats | None) -> Floats:
    """The values, with NaN where their sd is infinite or missing."""
    return values if sd is None or sd.max() < np.inf else np.where(sd < np.inf, values, np.nan)


def check_signals(values: Floats, axis: int | None, counts: bool, known_noise: bool) -> None:
    if counts:
        checks.require("y", values, ~(values < 0), "be counts, which are not negative")
    least = 1 if known_noise else 2
    if np.sum(~np.isnan(values), axis=axis).min() < least:
        which = "y" if axis is None else "each signal in y"
        need = "a value that is" if known_noise else "two values that are"
        raise InputError(f"{which} needs at least {need} not missing")
