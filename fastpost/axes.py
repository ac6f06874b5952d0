"""A signal's axis, of numbers or of times, and positions on it as floats."""

import datetime
from typing import Any

import numpy as np

from .checks import Array, Floats, InputError, floats


def positions_on(axis: Array, x: Array) -> Floats:
    """x as floats. Times, in seconds, and vast integers count from the axis' least."""
    if (axis.dtype.kind in "mM" or x.dtype.kind in "mM") and axis.dtype.kind != x.dtype.kind:
        raise InputError(f"x must be of the same kind as the fit's, {axis.dtype}, not {x.dtype}")
    if axis.dtype.kind == "f":
        return np.asarray(x, np.float64)
    if axis.dtype.kind in "iu":
        return np.asarray(x - axis.min(), np.float64)
    x, origin = _in_seconds_or_finer(x), _in_seconds_or_finer(axis).min()
    return np.asarray((x - origin) / np.timedelta64(1, "s"))


def on_axis(axis: Array, positions: Floats) -> Array:
    """The inverse of `positions_on`."""
    if axis.dtype.kind in "mM":
        origin = _in_seconds_or_finer(axis).min()
        return np.asarray(origin + (positions * 1e6).round().astype("timedelta64[us]"))
    if axis.dtype.kind == "f":
        return positions
    return np.asarray(axis.min() + positions.round().astype(axis.dtype))


def _in_seconds_or_finer(times: Array) -> Array:
    """Months and years have no one length to divide by."""
    coarse = np.datetime_data(times.dtype)[0] in ("M", "Y")
    return times.astype(f"{times.dtype.kind}8[s]") if coarse else times


def axis_array(x: Any) -> Array:
    """Copy positions into an array of float64, datetime64 (in UTC if zoned) or timedelta64."""
    is_zoned = getattr(getattr(x, "dtype", None), "tz", None) is not None
    array = _plain_times(np.asarray(x, "datetime64[us]" if is_zoned else None))
    huge = array.dtype.kind in "iu" and abs(array.astype(float)).max(initial=0) >= 2**53
    shown = array.copy() if huge or array.dtype.kind in "mM" else floats("x", x)
    if (missing := np.flatnonzero(np.isnan(shown))).size:
        raise InputError(f"x[{missing[0]}] is missing; every point needs a position")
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
