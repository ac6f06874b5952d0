"""Coordinate-wise Metropolis for independent coefficients, vectorised across them.

The jump is an independence step. Its proposal picks one of 256 slots, equally likely, and a point
within it. The slots are stretches of t with nearly equal posterior mass, spread over both basins,
so that almost every proposal is accepted and a change of mode costs nothing.
"""

import math

import numpy as np

from .basins import Basin, Frame, log_fall, offset_at
from .elementary import exp
from .families import Density
from .jit import Array, Floats, inline, kernel, summing_kernel
from .quadrature import START, STOP, Survey, new_panels, survey_all
from .random import bit_field, random_bits, uniform

SLOT_BITS = 8
SLOTS = 1 << SLOT_BITS
# Each basin has one knot more than it has slots.
KNOTS = SLOTS + 2
# This share of the slots follows the fourth root of the density. They grade the tails and serve
# a minor mode, where the chain would otherwise stick.
DEFENSIVE_SHARE = 0.07
# The slots leave out densities more than this far below the top, in logs.
DEPTH = 30.0
CELLS_PER_PANEL = 24
WALK_ACCEPTANCE = 0.44

# A table has a column per coefficient, and per basin a row for each field of a Frame, then these.
HEIGHT, UNIT, ROWS = range(len(Frame._fields), len(Frame._fields) + 3)


@inline
def _entry(table: Floats, row: int, k: int, outer: bool) -> float:
    inner_value, outer_value = table[0, row, k], table[1, row, k]
    return float(outer_value if outer else inner_value)


@inline
def _frame(table: Floats, k: int, outer: bool) -> Frame:
    return Frame(
        _entry(table, 0, k, outer),
        _entry(table, 1, k, outer),
        table[0, 2, k],
        _entry(table, 3, k, outer),
        _entry(table, 4, k, outer),
        _entry(table, 5, k, outer),
    )


@summing_kernel
def _weigh_cells(
    family: Density, frame: Frame, height: float, found: Survey, panels: Floats, cells: Floats
) -> tuple[float, float]:
    """Fill the rows of `cells` with the midpoint masses of the density and of its fourth root."""
    edges, masses, flat_masses = cells[0], cells[1], cells[2]
    size = (found.end_row - found.first_row) * CELLS_PER_PANEL
    for row in range(found.first_row, found.end_row):
        length = (panels[row, STOP] - panels[row, START]) / CELLS_PER_PANEL
        for cell in range(CELLS_PER_PANEL + 1):
            edges[(row - found.first_row) * CELLS_PER_PANEL + cell] = (
                panels[row, START] + cell * length
            )
    total = flat_total = 0.0
    for cell in range(size):
        t, length = (edges[cell] + edges[cell + 1]) / 2, edges[cell + 1] - edges[cell]
        exponent = height + log_fall(family, frame, offset_at(frame, t)) + abs(t)
        flat = exp(exponent / 4) if exponent > -DEPTH else 0.0
        masses[cell], flat_masses[cell] = length * (flat * flat) * (flat * flat), length * flat
        total += masses[cell]
        flat_total += flat_masses[cell]
    return total, flat_total


@kernel
def _place_knots(cells: Floats, size: int, per_mass: float, per_flat: float, knots: Array) -> None:
    """Put a knot at each whole number of the running sum of the cells' weighted masses."""
    placed, reached = 0, 0.0
    for cell in range(size):
        mass = per_mass * cells[1, cell] + per_flat * cells[2, cell]
        if mass > 0:
            stretch = (cells[0, cell + 1] - cells[0, cell]) / mass
            while placed < min(reached + mass, len(knots) - 1):
                knots[placed] = cells[0, cell] + (placed - reached) * stretch
                placed += 1
            knots[-1] = cells[0, cell + 1]
            reached += mass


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
    totals = np.empty((2, 2))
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
                _place_knots(cells[which], size, factor * per_mass, factor * per_flat, own)


@inline
def _slot(bits: np.uint64) -> np.int32:
    return bit_field(bits, 64 - SLOT_BITS, SLOT_BITS)


@kernel
def jump(
    family: Density,
    table: Floats,
    splits: Array,
    knots: Array,
    keys: Array,
    values: Floats,
    weights: Floats,
    first_sweep: int,
    out: Floats,
    stride: int,
    acceptance: Floats,
) -> None:
    """Jump, filling rows `stride` apart in `out`. `weights` is posterior over proposal."""
    size = len(values)
    bits, places = np.empty(size, np.uint64), np.empty(size, np.uint32)
    starts, stops = np.empty(size, np.float32), np.empty(size, np.float32)
    offsets, exponents = np.empty(size), np.empty(size)
    all_knots = knots.reshape(-1)
    # One long loop would wait on its own chain of results. Short ones overlap their iterations,
    # and only the look-up among them does not vectorise.
    for sweep in range(len(acceptance)):
        for k in range(size):
            bits[k] = random_bits(keys[k], first_sweep + sweep)
            places[k] = k * KNOTS + _slot(bits[k]) + (_slot(bits[k]) >= splits[k])
        for k in range(size):
            place = np.uint64(places[k])
            starts[k], stops[k] = all_knots[place], all_knots[place + np.uint64(1)]
        for k in range(size):
            outer = _slot(bits[k]) >= splits[k]
            t = starts[k] + (np.float64(stops[k]) - starts[k]) * uniform(bits[k], 25, 31)
            offsets[k] = offset_at(_frame(table, k, outer), t)
            exponents[k] = _entry(table, HEIGHT, k, outer) + abs(t)
        for k in range(size):
            outer = _slot(bits[k]) >= splits[k]
            frame = _frame(table, k, outer)
            exponents[k] += log_fall(family, frame, offsets[k])
            offsets[k] = (frame.mode + offsets[k]) * _entry(table, UNIT, k, outer)
        accepted, row = 0, out[sweep * stride :]
        for k in range(size):
            weight = (np.float64(stops[k]) - starts[k]) * exp(exponents[k])
            value, old_value, old_weight = offsets[k], values[k], weights[k]
            accept = uniform(bits[k], 0, 25) * old_weight < weight
            weights[k] = weight if accept else old_weight
            row[k] = values[k] = value if accept else old_value
            accepted += accept
        acceptance[sweep] = accepted / size


@kernel
def walk(
    family: Density,
    table: Floats,
    keys: Array,
    offsets: Floats,
    steps: Floats,
    first_sweep: int,
    adapt: bool,
    out: Floats,
    acceptance: Floats,
) -> None:
    """Fill the rows of `out` by a random walk of the offsets from each first basin's mode."""
    size = len(offsets)
    heights = np.empty(size)
    for sweep in range(-1, len(out)):
        # A first round of steps of no length finds the heights, just as later rounds would.
        moving = sweep >= 0
        gain = 3 / math.sqrt(first_sweep + sweep + 1) if adapt and moving else 0.0
        grow, shrink = math.exp(gain * (1 - WALK_ACCEPTANCE)), math.exp(-gain * WALK_ACCEPTANCE)
        row, accepted = max(sweep, 0), 0
        for k in range(size):
            bits, old_offset, old_height = (
                random_bits(keys[k], first_sweep + row),
                offsets[k],
                heights[k],
            )
            offset = old_offset + moving * steps[k] * (2 * uniform(bits, 33, 31) - 1)
            height = log_fall(family, _frame(table, k, False), offset)
            accept = (uniform(bits, 0, 31) < exp(height - old_height)) | (not moving)
            heights[k] = height if accept else old_height
            out[row, k] = offsets[k] = offset if accept else old_offset
            steps[k] *= grow if accept else shrink
            accepted += accept
        acceptance[row] = accepted / size
