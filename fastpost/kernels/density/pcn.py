"""Whitened preconditioned Crank-Nicolson steps for a log density.

Each coefficient is a monotone function of a standard normal, which a table holds.
"""

import math

import numpy as np

from ..adaptation import Adaptation, step_factor
from ..elementary import exp
from ..families import TABLE_END
from ..jit import Floats, inline, kernel
from ..regression.atoms import Atoms, synthesise

STEP = Adaptation(target=0.25, delay=4.0)


@inline
def colour(table: Floats, normal: float) -> float:
    """The family's quantile at a normal one. `table` holds its asinh at equal steps."""
    place = min(abs(normal) / TABLE_END * (table.size - 1), table.size - 2.0)
    node = int(place)
    stretched = table[node] + (place - node) * (table[node + 1] - table[node])
    return math.copysign(math.sinh(stretched), normal)


@kernel
def log_likelihood(
    atoms: Atoms, counts: Floats, table: Floats, scales: Floats, normals: Floats, series: Floats
) -> float:
    """Fill `series` with the coefficients that normalise the density, and score the counts."""
    series[0] = 0.0
    for j in range(1, series.size):
        series[j] = scales[j] * colour(table, normals[j])
    curve = np.zeros(counts.size)
    synthesise(atoms, np.arange(series.size), series, curve)
    top, mass, total = curve.max(), 0.0, 0.0
    for i in range(curve.size):
        mass += exp(curve[i] - top)
    series[0] = -top - math.log(mass / curve.size)
    for i in range(curve.size):
        total += counts[i] * (curve[i] + series[0])
    return total


@kernel
def run_pcn(
    atoms: Atoms,
    counts: Floats,
    table: Floats,
    scales: Floats,
    normals: Floats,
    step: Floats,
    first_sweep: int,
    warmup: int,
    rng: np.random.Generator,
    draws: Floats,
    acceptance: Floats,
) -> None:
    """Fill a row of `draws` after each proposal."""
    series, trial, moved = np.empty(scales.size), np.empty(scales.size), np.empty(scales.size)
    present = log_likelihood(atoms, counts, table, scales, normals, series)
    for sweep in range(acceptance.size):
        for j in range(normals.size):
            moved[j] = math.sqrt(1 - step[0] ** 2) * normals[j] + step[0] * rng.standard_normal()
        proposed = log_likelihood(atoms, counts, table, scales, moved, trial)
        acceptance[sweep] = accepted = proposed - present > -rng.standard_exponential()
        present = proposed if accepted else present
        for j in range(normals.size):
            if accepted:
                normals[j], series[j] = moved[j], trial[j]
            draws[sweep, j] = series[j]
        step[0] = min(step[0] * step_factor(STEP, first_sweep + sweep, warmup, accepted), 1.0)
