"""The data of a linear problem, checked."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ... import checks
from ...checks import Floats, InputError
from ...operators import Operator
from ..denoise.inputs import check_signals, checked_sigma, observed
from ..denoise.task import KINDS
from ..inputs import Observations, observations

# So many values are the fewest from which a level, a slope and the noise can all be found.
FEWEST_VALUES = 4


def checked_data(
    y: Any, x: Any, sigma: Any, noise: str, axis: int | None
) -> tuple[Observations, Floats | None, int | None]:
    """The data, NaN where they have no weight, their sds, and the axis of a batch."""
    data = observations(y, x, axis=-1 if axis is None else axis)
    axis = None if axis is None or data.values.ndim == 1 else axis % data.values.ndim
    counts = checks.choice("noise", noise, KINDS) == "poisson"
    sd = checked_sigma(sigma, y, data.values, axis, noise)
    values, known = observed(data.values, sd), counts or sd is not None
    check_signals(values, axis, counts, known_noise=True)
    if not known and np.sum(~np.isnan(values), axis=axis).min() < FEWEST_VALUES:
        raise InputError(f"y needs sigma, or at least {FEWEST_VALUES} values that are not missing")
    return replace(data, values=values), sd, axis


def checked_theta(
    theta: Any, theta_sigma: Any, wanted: bool, what: str, axis: int | None
) -> tuple[Floats, Floats] | None:
    """The measured parameters and their sds, in the shape that the user gave them."""
    if not wanted:
        if theta is not None or np.any(theta_sigma):
            raise InputError(f"theta applies only if {what}")
        return None
    if theta is None:
        raise InputError(f"theta, the measured parameters, is needed if {what}")
    values = checks.real_array("theta", theta)
    if values.ndim > 1:
        raise InputError(f"theta must be a number or a list, but has shape {values.shape}")
    sd = checks.broadcast("theta_sigma", theta_sigma, values.shape)
    if sd.min() < 0:
        raise InputError(f"theta_sigma must not be negative, but has the value {sd.min()}")
    if axis is not None and sd.any():
        raise InputError(
            "theta_sigma applies to one signal: fit one, and give its theta to the rest"
        )
    return values, sd


def called(function: Callable[[Any], Any], theta: Floats, like: Floats) -> Any:
    """The user's function, given a number if theta came as one."""
    return function(float(theta[0]) if like.ndim == 0 else theta.copy())


def refuse_series_operator(name: str, operator: object) -> None:
    if isinstance(operator, Operator):
        raise InputError(
            f"{name} is one of fp.operators, which act on a series' coefficients: call "
            "fp.sample(fp.InverseModel(...)) or fp.galerkin with it, or give this task an array or "
            "a function of theta"
        )
