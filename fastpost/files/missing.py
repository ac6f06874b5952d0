"""Numbers that stand for a missing value, such as -99.99."""

import re
from collections.abc import Sequence

import numpy as np

from ..checks import Array, InputError
from .columns import AXIS_ROWS, Column, is_monotonic

_CODE = re.compile(
    r"""(-|9\.?) 9\.?9[9.]* | -1e\+\d\d | -999\.25  # nines, and the null of well logs
    | -3276[78] | 1e\+[23]\d | -?9\.9\d*e\+3\d | -?3\.402823e\+38  # fill values and overloads
    """,
    re.VERBOSE,
)
_MENTION = re.compile(r"missing|fill.?value|no.?data|null|invalid|undefined", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_SINGLE_PRECISION = 1e-7  # A code may have been stored as float32.


class MissingCodes:
    """Codes that the user or the file's header gives are missing. Likely others are asked about."""

    def __init__(self, given: Sequence[str | float] = (), header: Sequence[str] = ()) -> None:
        lines = " ".join(filter(_MENTION.search, header))
        self._mentioned = set(map(float, _NUMBER.findall(lines)))
        self._asks = "none" not in given
        try:
            self.codes = {float(code) for code in given if code != "none"}
        except (TypeError, ValueError):
            raise InputError(f"--missing takes a number or 'none', not {given}") from None
        if self._asks:
            self.codes |= set(filter(_is_code, self._mentioned))
        self.found: set[float] = set()

    def blank(self, column: Column, values: Array) -> Array:
        """`values` with NaN for each code. An axis in the first column may run through one."""
        for code in self.codes if column.kind == "numbers" else ():
            is_code = np.isclose(values, code, rtol=_SINGLE_PRECISION, atol=0)
            is_axis = column.index == 0 and len(values) >= AXIS_ROWS and is_monotonic(values)
            if is_code.any() and not is_axis:
                self.found.add(code)
                values = np.where(is_code, np.nan, values)
        return values

    def check(self, values: Array, where: str) -> None:
        """Ask about a least or greatest value that looks like a code and stands apart."""
        if not self._asks or len(values) < AXIS_ROWS:
            return
        for end in np.fmin.reduce(values), np.fmax.reduce(values):
            if (_is_code(end) or end in self._mentioned) and _stands_apart(end, values):
                raise InputError(
                    f"{end:.7g} in {where} looks like a code for a missing value: "
                    f"pass --missing {end:.7g} if it is one, or --missing none if it is data"
                )


def _is_code(number: float) -> bool:
    return _CODE.fullmatch(f"{number:.7g}") is not None


def _stands_apart(end: float, values: Array) -> bool:
    """Whether it alone is negative, or is further from the rest than their quartiles are apart."""
    rest = np.unique(values[np.isfinite(values) & (values != end)])
    return len(rest) > 1 and bool(
        end < 0 <= rest[0] or abs(rest - end).min() > np.ptp(np.quantile(rest, [0.25, 0.75]))
    )
