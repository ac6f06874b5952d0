"""A Hamiltonian update of all the coefficients that the data constrain.

Where the information varies by orders of magnitude, coefficients are so correlated that none can
move alone. The mass matrix is the Fisher information plus a precision for each coefficient's prior.
With `df` above zero that precision is an auxiliary variable, drawn as if the prior were Student's
t; the acceptance step uses the true prior, so every family is sampled exactly.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cholesky import factorise, solve_lower, solve_upper
from ..families import Density
from ..jit import Floats, Indices, helper
from ..vectors import add, dot
from .atoms import Atoms, analyse
from .chain import (
    LEAST_INFORMATION,
    SLOPE,
    Chain,
    Data,
    Metric,
    accepts,
    chance_of,
    draw_precision,
    log_prior_given,
    take_steps,
    try_steps,
)

# A coefficient also joins if the data press it against a steeper prior than the normal, by this
# curvature.
STIFF = 5.0
MOST_LEAPFROG_STEPS = 12


class Block(NamedTuple):
    """The coefficients that move together, and the Cholesky factor of their mass matrix.

    Its arrays have room for all that may.
    """

    rows: Indices
    atoms: Indices
    precisions: Floats
    curvatures: Floats
    factor: Floats
    starts: NDArray[np.uint64]


def new_block(size: int) -> Block:
    (rows, atoms), (precisions, curvatures) = np.empty((2, size), np.int64), np.empty((2, size))
    factor, starts = np.empty((size, size)), np.empty(size, np.uint64)
    return Block(rows, atoms, precisions, curvatures, factor, starts)


@helper
def choose_block(
    metric: Metric, chain: Chain, df: float, fixed: Floats, rng: np.random.Generator, block: Block
) -> int:
    """Fill the block and return its size. With `df` zero, its precisions are the `fixed` ones."""
    (rows, atoms, precisions, curvatures, factor, starts), size = block, 0
    for row, atom in enumerate(metric.coupled):
        value, scale = chain.coefficients[atom], chain.scales[atom]
        precision = draw_precision(df, scale, value, rng) if df > 0 else fixed[atom] / scale**2
        if metric.diagonal[atom] > LEAST_INFORMATION * precision or fixed[atom] > STIFF:
            rows[size], atoms[size], precisions[size] = row, atom, precision
            curvatures[size] = metric.diagonal[atom] + precision
            size += 1
    factorise(metric.gram, rows[:size], precisions, factor, starts)
    return size


@helper
def add_prior(
    family: Density, df: float, block: Block, chain: Chain, steps: Floats, force: Floats
) -> float:
    """Make the likelihood's gradient the posterior's, whitened, and return the log prior.

    The prior's gradient is a central difference, which also rounds off the horseshoe's pole and
    Laplace's corner.
    """
    total = 0.0
    for k in range(force.size):
        scale, precision = chain.scales[block.atoms[k]], block.precisions[k]
        if scale < math.inf:
            value = chain.coefficients[block.atoms[k]] + steps[k]
            width = max(1 / math.sqrt(block.curvatures[k]), scale) / 2
            above = log_prior_given(family, df, scale, precision, value + width)
            below = log_prior_given(family, df, scale, precision, value - width)
            force[k] += (above - below) / (2 * width)
            total += log_prior_given(family, df, scale, precision, value)
    solve_lower(block.factor, block.starts, force)
    return total


@helper
def update_jointly(
    family: Density,
    df: float,
    data: Data,
    atoms: Atoms,
    block: Block,
    size: int,
    chain: Chain,
    angle: float,
    rng: np.random.Generator,
) -> float:
    """Follow a trajectory for a quarter turn, and return its chance of acceptance.

    A step kicks by tan(angle / 2) and drifts by sin(angle), so it is an exact rotation when the
    posterior is the normal that the mass matrix describes.
    """
    chosen = block.atoms[:size]
    momentum, steps = chain.room[0, :size], chain.room[1, :size]
    force, drift = chain.room[2, :size], chain.room[3, :size]
    for k in range(size):
        momentum[k], steps[k] = rng.standard_normal(), 0.0
    squares = dot(momentum, momentum)
    analyse(atoms, chosen, chain.cells[SLOPE], force)
    start = height = add_prior(family, df, block, chain, steps, force)
    kick, stride = math.tan(angle / 2), math.sin(angle)
    for _ in range(min(round(math.pi / 2 / angle), MOST_LEAPFROG_STEPS)):
        for k in range(size):
            momentum[k] += kick * force[k]
            drift[k] = stride * momentum[k]
        solve_upper(block.factor, block.starts, drift)
        add(1.0, drift, steps)
        height = try_steps(data, atoms, chosen, steps, chain)
        analyse(atoms, chosen, chain.trial[SLOPE], force)
        height += add_prior(family, df, block, chain, steps, force)
        add(kick, force, momentum)
    gain = height - start + (squares - dot(momentum, momentum)) / 2
    if accepts(gain, rng):
        take_steps(chosen, steps, chain)
    return chance_of(gain)
