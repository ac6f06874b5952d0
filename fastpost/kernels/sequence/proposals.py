"""Tables of proposals that follow each coefficient's posterior closely.

A coefficient has 512 slots, spread over both basins, each with nearly the same posterior mass.
Their ends, the knots, are stored as the leading bits of the float 1 + |u - mode| / width, signed.
Those bits are a piecewise linear logarithm of it. So a uniform integer between two knots is nearly
uniform in the basin's coordinate t, and turns back into u with no call of exp.
"""

import math

import numpy as np

from ..elementary import ONE_BITS, bits_of_float, float_from_bits, rough_exp
from ..families import Density
from ..jit import Array, Floats, inline, kernel, summing_kernel
from .basins import Basin, Frame, log_fall, offset_at
from .quadrature import START, STOP, Survey, new_panels, survey_all

SLOT_BITS = 9
SLOTS = 1 << SLOT_BITS
# Each basin has one knot more than it has slots.
KNOTS = SLOTS + 2
# This share of the slots follows the fourth root of the density. They grade the tails and serve
# a minor mode, where the chain would otherwise stick.
DEFENSIVE_SHARE = 0.045
# The slots leave out densities more than this far below the top, in logs.
DEPTH = 25.0
CELLS_PER_PANEL = 24
EXPONENT_BITS = 0x7FF << 52

# A table has a column per coefficient, and per basin a row for each field of a Frame, then these.
HEIGHT, UNIT, ROWS = range(len(Frame._fields), len(Frame._fields) + 3)
# The rows of a basin's cells: their edges in t, their masses, and those under the fourth root.
EDGE, MASS, FLAT_MASS = range(3)


@inline
def entry(table: Floats, row: int, k: int, outer: bool) -> float:
    """A coefficient's number for one basin. Loading both lets the choice vectorise."""
    inner_value, outer_value = table[0, row, k], table[1, row, k]
    return float(outer_value if outer else inner_value)


@inline
def frame_of(table: Floats, k: int, outer: bool) -> Frame:
    return Frame(
        entry(table, 0, k, outer),
        entry(table, 1, k, outer),
        table[0, 2, k],
        entry(table, 3, k, outer),
        entry(table, 4, k, outer),
        entry(table, 5, k, outer),
    )


@inline
def _knot_at(t: float) -> int:
    return int(math.copysign((bits_of_float(rough_exp(abs(t))) - ONE_BITS) >> 32, t))


@inline
def point_in_slot(start: np.int32, stop: np.int32, position: np.uint64) -> tuple[float, float]:
    """(u - mode) / width at 32 random bits' position between knots, and its rate of change."""
    length = np.uint32(stop - start)
    code = (np.int64(start) << 32) + np.int64(np.uint64(length) * np.uint32(position))
    bits = abs(code) + ONE_BITS
    distance = float_from_bits(bits) - 1
    return distance if code > 0 else -distance, np.int32(length) * float_from_bits(
        bits & EXPONENT_BITS
    )


@summing_kernel
def _weigh_cells(
    family: Density, frame: Frame, height: float, found: Survey, panels: Floats, cells: Floats
) -> tuple[float, float]:
    """Cut a basin's panels into cells, weigh them at their midpoints, and return the totals."""
    edges, masses, flat_masses = cells[EDGE], cells[MASS], cells[FLAT_MASS]
    size = 0
    for row in range(found.first_row, found.end_row):
        start, length = panels[row, START], panels[row, STOP] - panels[row, START]
        own_edges = edges[size:]
        for cell in range(CELLS_PER_PANEL + 1):
            own_edges[cell] = start + length * (cell / CELLS_PER_PANEL)
        size += CELLS_PER_PANEL
    total = flat_total = 0.0
    for cell in range(size):
        t, length = (edges[cell] + edges[cell + 1]) / 2, edges[cell + 1] - edges[cell]
        exponent = height + log_fall(family, frame, offset_at(frame, t)) + abs(t)
        flat = rough_exp(exponent / 4) if exponent > -DEPTH else 0.0
        masses[cell], flat_masses[cell] = length * (flat * flat) * (flat * flat), length * flat
        total += masses[cell]
        flat_total += flat_masses[cell]
    return total, flat_total


@kernel
def _place_knots(
    cells: Floats, size: int, per_mass: float, per_flat: float, places: Floats, knots: Array
) -> None:
    """Put a knot at each whole number of the running sum of the cells' weighted masses."""
    last, placed, reached = len(knots) - 1, 0, 0.0
    for cell in range(size):
        mass = per_mass * cells[MASS, cell] + per_flat * cells[FLAT_MASS, cell]
        if mass > 0:
            stretch = (cells[EDGE, cell + 1] - cells[EDGE, cell]) / mass
            end = min(math.ceil(reached + mass), last)
            while placed < end:
                places[placed] = cells[EDGE, cell] + (placed - reached) * stretch
                placed += 1
            places[last] = cells[EDGE, cell + 1]
            reached += mass
    for knot in range(len(knots)):
        knots[knot] = _knot_at(places[knot])


@inline
def _record(table: Floats, k: int, basin: Basin, height: float) -> None:
    for row in range(len(basin.frame)):
        table[row, k] = basin.frame[row]
    table[HEIGHT, k], table[UNIT, k] = height, basin.unit


@kernel
def tabulate(family: Density, problems: Floats, table: Floats, splits: Array, knots: Array) -> None:
    """Fill in each coefficient's basins, how many slots the first one has, and the slots' ends."""
    panels = new_panels()
    cells = np.empty((2, 3, panels.shape[1] * CELLS_PER_PANEL + 1))
    totals, places = np.empty((2, 2)), np.empty(KNOTS)
    for k in range(len(problems)):
        count, basins, surveys, _ = survey_all(family, problems[k], panels)
        top = max(surveys[0].log_mass, surveys[1].log_mass)
        for which in range(2):
            basin, found = basins[which], surveys[which]
            # In this order a vast log evidence cancels exactly.
            height = (found.log_mass - top) - math.log(found.mass)
            _record(table[which], k, basin, height)
            totals[which, 0], totals[which, 1] = (
                _weigh_cells(family, basin.frame, height, found, panels[which], cells[which])
                if which < count and found.log_mass > top - DEPTH
                else (0.0, 0.0)
            )
        per_mass = (1 - DEFENSIVE_SHARE) / (totals[0, 0] + totals[1, 0])
        per_flat = DEFENSIVE_SHARE / (totals[0, 1] + totals[1, 1])
        shares = (
            per_mass * totals[0, 0] + per_flat * totals[0, 1],
            per_mass * totals[1, 0] + per_flat * totals[1, 1],
        )
        split = min(max(round(SLOTS * shares[0]), int(shares[0] > 0)), SLOTS - int(shares[1] > 0))
        splits[k] = split
        for which in range(2):
            own = knots[k, split + 1 :] if which else knots[k, : split + 1]
            if len(own) > 1:
                size = (surveys[which].end_row - surveys[which].first_row) * CELLS_PER_PANEL
                factor = (len(own) - 1) / shares[which]
                _place_knots(cells[which], size, factor * per_mass, factor * per_flat, places, own)
