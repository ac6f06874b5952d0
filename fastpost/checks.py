"""Checks of users' arguments. Each names the argument that it refuses."""

import math
import numbers
import reprlib
import secrets
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]


class InputError(ValueError):
    """An argument or a file cannot be used, for the reason that the message gives."""


def floats(name: str, data: Any, *, copy: bool = True, infinite: bool = False) -> Floats:
    """Real numbers as C-ordered float64. Masked entries, None and pandas' NA become NaN."""
    array = _plain_array(name, data)
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex: pass its real part, imaginary part or magnitude")
    if array.dtype.kind not in "biuf":
        found = "text" if array.dtype.kind in "SUT" else f"values of type {array.dtype}"
        raise InputError(f"{name} must hold real numbers, not {found}")
    values = np.array(array, np.float64, order="C", copy=copy or None)
    if np.any(mask := getattr(array, "mask", False)):  # NumPy's masked arrays, and astropy's.
        values = np.where(mask, np.nan, values)
    if not infinite and np.isinf(values).any():
        where = np.argwhere(np.atleast_1d(np.isinf(values)))[0].tolist()
        raise InputError(f"{name}{where} is infinite; mark a missing value with NaN")
    return values


def real_array(
    name: str, values: ArrayLike, *, ndim: int | None = None, copy: bool = True
) -> Floats:
    """`floats` of which there is at least one, and none is missing."""
    array = floats(name, values, copy=copy, infinite=True)
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional, but has shape {array.shape}")
    if array.size == 0:
        raise InputError(f"{name} is empty")
    if np.ma.is_masked(values):
        raise InputError(f"{name} must have no masked values")
    require(name, array, np.isfinite(array), "be finite")
    return array


def _plain_array(name: str, data: Any) -> Array:
    """`data` as a NumPy array of the narrowest type that holds it, masked if `data` is."""
    try:
        rows = data if isinstance(data, list | tuple) else ()
        masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, rows)))
        array: Array = np.ma.asanyarray(data) if masked else np.asanyarray(data)
    except ValueError:
        raise InputError(f"{name} must be rectangular, but its rows differ in length") from None
    if array.dtype != object:
        return array
    return np.reshape([_number(name, item) for item in array.ravel().tolist()], array.shape)


def _number(name: str, item: Any) -> Any:
    """Decimals and fractions as floats. Text and complex numbers stay, to be refused."""
    if item is None or type(item).__name__ in ("NAType", "NaTType"):
        return np.nan
    if isinstance(item, str | bytes | complex | np.complexfloating):
        return item
    try:
        return float(item)
    except (TypeError, OverflowError):
        raise InputError(f"{name} must hold real numbers, not {type(item).__name__}") from None


def require(name: str, array: Array, holds: Array, condition: str) -> None:
    """Refuse an array, by its first offending entry, unless `holds` is true throughout."""
    if not holds.all():
        index = np.unravel_index(np.argmin(holds), array.shape)
        entry = f"{name}[{', '.join(map(str, index))}]" if index else "it"
        raise InputError(f"{name} must {condition}, but {entry} is {array[index]}")


def broadcast(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """One finite number, or one for each entry, as an array of the given shape."""
    array = real_array(name, values)
    if array.ndim == 0:
        return np.full(shape, array)
    if array.shape != shape:
        raise InputError(f"{name} must be one number or have shape {shape}, not {array.shape}")
    return array


def real(name: str, value: object) -> float:
    """A finite number."""
    number = value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
    if not isinstance(number, numbers.Real) or not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {reprlib.repr(value)}")
    return float(number)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """A finite number above zero."""
    number = real(name, value)
    if number < 0 or (number == 0 and not or_zero):
        raise InputError(f"{name} must be {'zero or ' * or_zero}positive, not {value}")
    return number


def fraction(name: str, value: object, *, or_one: bool = False) -> float:
    """A number between 0 and 1, such as a band's level or, with `or_one`, rho."""
    number = real(name, value)
    if not (0 < number < 1 or (number == 1 and or_one)):
        raise InputError(f"{name} must lie in (0, 1{']' if or_one else ')'}, not {value}")
    return number


def count(name: str, value: object, *, least: int = 1) -> int:
    """A whole number, which may be written as a float such as 1e6."""
    number = real(name, value)
    if not number.is_integer() or number < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value}")
    return int(value) if isinstance(value, numbers.Integral) else int(number)


def seed(value: object) -> int:
    """The user's seed, or a fresh one for None."""
    return secrets.randbits(63) if value is None else count("seed", value, least=0)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """One of a few words."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value
