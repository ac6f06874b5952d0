"""Users' containers as float64 arrays, with their positions and labels.

pandas and xarray are known by their attributes: importing them takes longer than most fits.
"""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import Array, Floats, InputError, floats
from ..values import Value


@dataclass(frozen=True, eq=False, repr=False)
class Observations(Value, kind="observations"):
    """A task's data. Every array is a private copy."""

    values: Floats
    """NaN where a value is missing."""
    x: Array | None
    """The axis to show: float64, datetime64 or timedelta64. None if the data have none."""
    x_label: str | None
    y_label: str | None

    @property
    def positions(self) -> Floats | None:
        """The axis to compute with: `x`, with times as seconds after the earliest."""
        if self.x is None or self.x.dtype.kind == "f":
            return self.x
        seconds: Floats = (self.x - self.x.min()) / np.timedelta64(1, "s")
        return seconds


def observations(y: Any, x: Any = None, *, axis: int = -1, name: str = "y") -> Observations:
    """Unpack `y`. Its positions along `axis` are `x`, or else its own index or coordinate."""
    values = floats(name, y)
    if values.size == 0:
        raise InputError(f"{name} is empty")
    if values.ndim == 0:
        raise InputError(f"{name} must be an array of values, not a single number")
    if not -values.ndim <= axis < values.ndim:
        raise InputError(f"axis={axis} does not exist: {name} has shape {values.shape}")
    axis %= values.ndim
    if x is None:
        x = _own_axis(y, axis)
    shown = None if x is None else _axis_array(x)
    if shown is not None and shown.shape != (values.shape[axis],):
        raise InputError(
            f"x must hold one position for each of the {values.shape[axis]} points of {name}, "
            f"but has shape {shown.shape}"
        )
    return Observations(values, shown, label(x), label(y))


def label(data: Any) -> str | None:
    """The name that pandas or xarray gave `data`, with its units if it states them."""
    if not hasattr(data, "to_numpy"):
        return None
    attributes = getattr(data, "attrs", {})
    name = attributes.get("long_name", getattr(data, "name", None))
    if not isinstance(name, str):
        return None
    return f"{name} [{attributes['units']}]" if attributes.get("units") else name


def _own_axis(data: Any, axis: int) -> Any:
    """The pandas index or xarray coordinate along `axis`, if it holds positions."""
    if hasattr(data, "coords") and hasattr(data, "dims"):
        if data.dims[axis] not in data.coords:
            return None
        coordinate = data.coords[data.dims[axis]]
        return coordinate if coordinate.dtype.kind in "iufmM" else None
    if not hasattr(data, "axes"):
        return None
    index = data.axes[axis]
    if index.dtype.kind in "iu" and index.name is None and not index.is_monotonic_increasing:
        return None  # Row numbers left over from sorting or joining frames.
    if index.dtype.kind in "iufmM" or index.inferred_type in ("period", "date", "datetime"):
        return index
    return None


def _axis_array(x: Any) -> Array:
    """Copy positions into an array of float64, datetime64 (in UTC if zoned) or timedelta64."""
    is_zoned = getattr(getattr(x, "dtype", None), "tz", None) is not None
    array = _plain_times(np.asarray(x, "datetime64[us]" if is_zoned else None))
    shown = array.copy() if array.dtype.kind in "mM" else floats("x", x)
    if np.isnan(shown).any():
        raise InputError(
            f"x[{np.flatnonzero(np.isnan(shown))[0]}] is missing; every point needs a position"
        )
    return shown


def _plain_times(array: Array) -> Array:
    """Python's and pandas' time objects as NumPy's; any other array unchanged."""
    first = array.flat[0] if array.dtype == object and array.size else None
    if isinstance(first, datetime.timedelta):
        return array.astype("timedelta64[us]")
    if isinstance(first, datetime.date) or hasattr(first, "to_timestamp"):
        return np.array([_naive_time(item) for item in array.flat], dtype="datetime64[us]")
    return array


def _naive_time(time: Any) -> Any:
    if time is None or time != time:  # pandas' NaT
        return None
    if hasattr(time, "to_timestamp"):
        return time.to_timestamp()
    if getattr(time, "tzinfo", None):
        return time.astimezone(datetime.UTC).replace(tzinfo=None)
    return time
