"""Users' containers as float64 arrays, with their positions and labels.

pandas and xarray are known by their attributes: importing them takes longer than most fits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..axes import axis_array, positions_on
from ..checks import Array, Floats, InputError, floats
from ..values import Value


@dataclass(frozen=True, eq=False, repr=False)
class Observations(Value, kind="observations"):
    """A task's data. Every array is a private copy."""

    values: Floats
    """NaN where a value is missing."""
    x: Array | None
    """The axis to show: float64, times, or integers too large for that, if the data have one."""
    x_label: str | None
    y_label: str | None

    @property
    def positions(self) -> Floats | None:
        """The axis to compute with: see `positions_on`."""
        return None if self.x is None else positions_on(self.x, self.x)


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
    shown = None if x is None else axis_array(x)
    if shown is not None and shown.shape != (values.shape[axis],):
        raise InputError(
            f"x must hold one position for each of the {values.shape[axis]} points of {name}, "
            f"but has shape {shown.shape}"
        )
    return Observations(values, shown, label(x), label(y))


def label(data: Any) -> str | None:
    """The name that pandas or xarray gave `data`, with its units if it states them."""
    if not hasattr(data, "to_numpy"):
        return str(_unit_of(data) or "") or None
    attributes = getattr(data, "attrs", {})
    name = attributes.get("long_name", getattr(data, "name", None))
    if not isinstance(name, str):
        return None
    return f"{name} [{attributes['units']}]" if attributes.get("units") else name


def aligned(name: str, values: Any, y: Any) -> Any:
    """Values that go with `y`, in its units and the order of its labels, where they have such."""
    ours, theirs = _unit_of(values), _unit_of(y)
    if ours is not None and ours != theirs:
        try:
            values = values.to(theirs or "")
        except (AttributeError, TypeError, ValueError):
            # xarray keeps units as mere text, which many arrays lack.
            if theirs is not None or not isinstance(ours, str):
                raise InputError(
                    f"{name} is in {ours}, but y is in {theirs or 'no unit'}"
                ) from None
    if hasattr(values, "broadcast_like") and hasattr(y, "broadcast_like"):
        if not set(values.dims) <= set(y.dims):
            raise InputError(f"{name} has the dimensions {values.dims}, but y has {y.dims}")
        values = values.broadcast_like(y).transpose(*y.dims)
        labels = [
            (values.indexes[dim], y.indexes[dim]) for dim in y.indexes if dim in values.indexes
        ]
    else:
        labels = list(zip(*(getattr(each, "axes", ()) for each in (values, y)), strict=False))
    shuffled = any(
        not a.equals(b) and a.isin(b).all() for a, b in labels if hasattr(a, "isin") and a.is_unique
    )
    return values.reindex_like(y) if shuffled and np.ndim(values) == np.ndim(y) else values


def _unit_of(data: Any) -> Any:
    """As astropy, Pint or xarray state it."""
    if hasattr(data, "attrs"):
        return data.attrs.get("units") or None
    return (
        getattr(data, "unit", None) or getattr(data, "units", None) if hasattr(data, "to") else None
    )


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
