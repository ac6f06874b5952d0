"""Updates of one coefficient while the block makes up for it.

Where other atoms can imitate one, it can join or leave the spike at 0 only if they move too. So
it steps along the line on which they undo as much of its change as their priors let them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..cholesky import solve_lower, solve_upper
from ..elementary import log
from ..families import Density, log_density
from ..jit import Floats, inline, kernel, summing_kernel
from .atoms import synthesise
from .block import Block, log_prior
from .counts import Chain, Counts, likelihood_gain, move_along
from .single import draw, fit_proposal, height

# The atoms of one round cannot make up for each other, so a round takes only a few.
LEFT_OUT = 6


@inline
def interest(data: Counts, chain: Chain, usage: Floats, row: int) -> float:
    """How likely an atom is to matter. It must not depend on the coefficients."""
    atom = data.coupled[row]
    reach = min(chain.scales[atom] * math.sqrt(data.gram[row, row]), 1.0)
    return float(usage[row] + 0.5 * math.sqrt(reach)) if atom > 0 else 0.0


@kernel
def leave_out(
    data: Counts, chain: Chain, usage: Floats, rng: np.random.Generator, chosen: NDArray[np.bool_]
) -> None:
    """Mark the atoms of the next round, by systematic sampling so that they lie far apart."""
    total = 0.0
    for row in range(chosen.size):
        total += interest(data, chain, usage, row)
    stride = total / LEFT_OUT
    due = stride * rng.random()
    for row in range(chosen.size):
        due -= interest(data, chain, usage, row)
        chosen[row] = due < 0
        due += stride * (0.5 + rng.random()) if chosen[row] else 0.0


@summing_kernel
def slope_and_curvature(counts: Floats, rates: Floats, shape: Floats) -> tuple[float, float]:
    """Of the log likelihood, as the log rates move along `shape`."""
    slope = curvature = 0.0
    for i in range(shape.size):
        slope += (counts[i] - rates[i]) * shape[i]
        curvature += rates[i] * shape[i] ** 2
    return slope, curvature


@kernel
def update_compensated(
    family: Density,
    df: float,
    data: Counts,
    block: Block,
    chain: Chain,
    row: int,
    rng: np.random.Generator,
) -> None:
    """Make a Metropolis-Hastings step for a coupled atom that is not in the block."""
    atom, line, shape = data.coupled[row], np.empty(block.rows.size), np.zeros(chain.rates.size)
    for k in range(line.size):
        line[k] = -data.gram[row, block.rows[k]]
    solve_lower(block.factor, block.starts, line)
    solve_upper(block.factor, block.starts, line)
    synthesise(data.atoms, block.atoms, line, shape)
    synthesise(data.atoms, data.coupled[row : row + 1], np.ones(1), shape)
    pull = stiffness = 0.0
    for k in range(line.size):
        pull += block.precisions[k] * line[k] * chain.coefficients[block.atoms[k]]
        stiffness += block.precisions[k] * line[k] ** 2
    value, scale = chain.coefficients[atom], chain.scales[atom]
    slope, curvature = slope_and_curvature(data.counts, chain.rates, shape)
    forward = fit_proposal(family, scale, value, slope - pull, curvature + stiffness)
    proposed = draw(forward, rng)
    step = proposed - value
    log_rates, rates = np.empty(shape.size), np.empty(shape.size)
    move_along(chain, shape, step, log_rates, rates)
    slope, curvature = slope_and_curvature(data.counts, rates, shape)
    pull += step * stiffness
    backward = fit_proposal(family, scale, proposed, slope - pull, curvature + stiffness)
    gain = likelihood_gain(data.counts, chain, log_rates, rates)
    gain += log(height(backward, value) / height(forward, proposed))
    gain += log_density(family, proposed / scale) - log_density(family, value / scale)
    for k in range(line.size):
        other, precision = block.atoms[k], block.precisions[k]
        if other > 0:
            old, spread = chain.coefficients[other], chain.scales[other]
            gain += log_prior(family, df, spread, precision, old + step * line[k])
            gain -= log_prior(family, df, spread, precision, old)
    if gain > -rng.standard_exponential() and math.isfinite(curvature):
        chain.coefficients[atom] = proposed
        for k in range(line.size):
            chain.coefficients[block.atoms[k]] += step * line[k]
        for i in range(shape.size):
            chain.log_rates[i], chain.rates[i] = log_rates[i], rates[i]
