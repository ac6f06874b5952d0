"""A Hamiltonian update of all the coefficients of a log density that the data constrain.

Where the density varies by orders of magnitude, coefficients are so correlated that none can move
alone. The mass matrix is the Fisher information plus a precision for each coefficient's prior.
With `df` above zero that precision is an auxiliary variable, drawn as if the prior were Student's
t; the acceptance step uses the true prior, so every family is sampled exactly.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cholesky import factorise, solve_lower, solve_upper
from ..elementary import log
from ..families import Density, log_density
from ..jit import Floats, Indices, inline, kernel
from .atoms import analyse, synthesise
from .counts import Chain, Counts, exponentiate, likelihood_gain

# A coefficient joins the block when its information is this share of its prior precision.
LEAST_INFORMATION = 0.3
# So does one that the data press against a steeper prior than the normal, by this curvature.
STIFF = 5.0
MOST_LEAPFROG_STEPS = 12


class Block(NamedTuple):
    """The coefficients that move together, and the Cholesky factor of their mass matrix."""

    rows: Indices
    atoms: Indices
    precisions: Floats
    curvatures: Floats
    factor: Floats
    starts: NDArray[np.uint64]


@kernel
def choose_block(
    data: Counts,
    chain: Chain,
    df: float,
    fixed: Floats,
    left_out: NDArray[np.bool_],
    rng: np.random.Generator,
    factor: Floats,
) -> Block:
    """Draw the priors' precisions, or with `df` zero take the `fixed` ones, and factorise."""
    most = data.coupled.size
    rows, atoms = np.empty(most, np.int64), np.empty(most, np.int64)
    precisions, curvatures, size = np.empty(most), np.empty(most), 0
    for row in range(most):
        if left_out[row] or not data.linked[row]:
            continue
        atom = data.coupled[row]
        value, scale = chain.coefficients[atom], chain.scales[atom]
        precision = 0.0 if atom == 0 else fixed[atom] / (scale * scale)
        if df > 0 and atom > 0:
            precision = 2 * rng.standard_gamma((df + 1) / 2) / (df * scale * scale + value * value)
        if data.gram[row, row] > LEAST_INFORMATION * precision or fixed[atom] > STIFF:
            rows[size], atoms[size], precisions[size] = row, atom, precision
            curvatures[size] = data.gram[row, row] + precision
            size += 1
    starts = np.empty(size, np.uint64)
    factorise(data.gram, rows[:size], precisions, factor, starts)
    return Block(rows[:size], atoms[:size], precisions[:size], curvatures[:size], factor, starts)


@inline
def log_prior(family: Density, df: float, scale: float, precision: float, value: float) -> float:
    """A coefficient's log prior, given its auxiliary precision if it has one."""
    z = value / scale
    auxiliary = (df + 1) / 2 * log(df + z * z) - precision * value * value / 2
    return log_density(family, z) + (auxiliary if df > 0 else 0.0)


@kernel
def find_force(
    family: Density, df: float, data: Counts, block: Block, at: Chain, force: Floats
) -> float:
    """Fill `force` with the whitened gradient of the log posterior, and return the log prior.

    Here `at.coefficients` and `at.scales` are those of the block alone. The prior's gradient is
    a central difference, which also rounds off the horseshoe's pole and Laplace's corner.
    """
    analyse(data.atoms, block.atoms, at.rates, force)
    total = 0.0
    for k in range(force.size):
        force[k] = data.totals[block.atoms[k]] - force[k]
        if block.atoms[k] > 0:
            value, scale, precision = at.coefficients[k], at.scales[k], block.precisions[k]
            width = max(1 / math.sqrt(block.curvatures[k]), scale) / 2
            above = log_prior(family, df, scale, precision, value + width)
            below = log_prior(family, df, scale, precision, value - width)
            force[k] += (above - below) / (2 * width)
            total += log_prior(family, df, scale, precision, value)
    solve_lower(block.factor, block.starts, force)
    return total


@kernel
def update_jointly(
    family: Density,
    df: float,
    data: Counts,
    block: Block,
    chain: Chain,
    angle: float,
    rng: np.random.Generator,
) -> float:
    """Follow a trajectory for a quarter turn, and return its chance of acceptance.

    A step kicks by tan(angle / 2) and drifts by sin(angle), so it is an exact rotation when the
    posterior is the normal that the mass matrix describes.
    """
    size = block.atoms.size
    at = Chain(np.empty(size), np.empty(size), chain.log_rates.copy(), chain.rates.copy())
    momentum, force, drift = np.empty(size), np.empty(size), np.empty(size)
    gain = 0.0
    for k in range(size):
        at.coefficients[k] = chain.coefficients[block.atoms[k]]
        at.scales[k] = chain.scales[block.atoms[k]]
        momentum[k] = rng.standard_normal()
        gain += momentum[k] ** 2 / 2
    prior = find_force(family, df, data, block, at, force)
    gain -= prior
    kick, stride = math.tan(angle / 2), math.sin(angle)
    for _ in range(min(round(math.pi / 2 / angle), MOST_LEAPFROG_STEPS)):
        for k in range(size):
            momentum[k] += kick * force[k]
            drift[k] = stride * momentum[k]
        solve_upper(block.factor, block.starts, drift)
        synthesise(data.atoms, block.atoms, drift, at.log_rates)
        exponentiate(at.log_rates, at.rates)
        for k in range(size):
            at.coefficients[k] += drift[k]
        prior = find_force(family, df, data, block, at, force)
        for k in range(size):
            momentum[k] += kick * force[k]
    gain += prior + likelihood_gain(data.counts, chain, at.log_rates, at.rates)
    for k in range(size):
        gain -= momentum[k] ** 2 / 2
    if not math.isfinite(gain):
        return 0.0
    if gain > -rng.standard_exponential():
        for k in range(size):
            chain.coefficients[block.atoms[k]] = at.coefficients[k]
        for i in range(at.rates.size):
            chain.log_rates[i], chain.rates[i] = at.log_rates[i], at.rates[i]
    return math.exp(min(gain, 0.0))
