"""The default sampler for a log density that is a series."""

import math
from typing import NamedTuple

import numpy as np

from .counts import Chain, Counts, exponentiate, moments
from .density_block import Block, choose_block, update_jointly
from .density_line import leave_out, update_compensated
from .density_scales import Hierarchy, update_scale
from .density_single import update_singly
from .families import Density
from .jit import Floats, inline, kernel

TARGET_ACCEPTANCE = 0.7
# An atom is collinear if those before it explain all but 1 / COLLINEAR of its information.
COLLINEAR = 8
MOST_ROUNDS = 8
ANGLES = (1e-3, math.pi / 2)


class Tuning(NamedTuple):
    """What a chain learns in its warm-up."""

    angle: Floats
    """The Hamiltonian step."""
    usage: Floats
    """How often each coupled atom is in the block."""
    rounds: Floats
    """How many rounds of compensated updates a sweep makes."""
    rate_sums: Floats
    """The bins' rates, summed over recent sweeps."""


@inline
def observe(block: Block, chain: Chain, tuning: Tuning, gain: float) -> None:
    """Move the running averages of which atoms are in the block, and how many are collinear."""
    for i in range(chain.rates.size):
        tuning.rate_sums[i] += chain.rates[i]
    collinear, rate = 0, gain / 4
    for row in range(tuning.usage.size):
        tuning.usage[row] *= 1 - rate
    for k in range(block.rows.size):
        tuning.usage[block.rows[k]] += rate
        collinear += block.curvatures[k] * block.factor[k, k] ** 2 > COLLINEAR
    tuning.rounds[0] += rate * (min(collinear, MOST_ROUNDS) - tuning.rounds[0])


@kernel
def run_sweeps(
    family: Density,
    df: float,
    precisions: Floats,
    hierarchy: Hierarchy,
    data: Counts,
    chain: Chain,
    tuning: Tuning,
    gains: Floats,
    rng: np.random.Generator,
    draws: Floats,
    acceptance: Floats,
) -> None:
    """Fill a row of `draws` with the coefficients after each sweep.

    `angle` holds the Hamiltonian step, which adapts in each sweep at the rate in `gains`.
    """
    trial = np.empty(chain.rates.size)
    factor = np.empty((data.coupled.size, data.coupled.size))
    left_out, angle = np.zeros(data.coupled.size, np.bool_), tuning.angle
    for sweep in range(gains.size):
        exponentiate(chain.log_rates, chain.rates)
        block = choose_block(data, chain, df, precisions, left_out, rng, factor)
        jittered = min(angle[0] * (0.5 + rng.random()), ANGLES[1])
        chance = update_jointly(family, df, data, block, chain, jittered, rng)
        adapted = angle[0] * math.exp(gains[sweep] * (chance - TARGET_ACCEPTANCE))
        angle[0] = min(max(adapted, ANGLES[0]), 2 * ANGLES[1])
        if gains[sweep] > 0:
            observe(block, chain, tuning, gains[sweep])
        for _ in range(round(tuning.rounds[0]) if df > 0 else 0):
            leave_out(data, chain, tuning.usage, rng, left_out)
            block = choose_block(data, chain, df, precisions, left_out, rng, factor)
            for row in range(left_out.size):
                if left_out[row]:
                    update_compensated(family, df, data, block, chain, row, rng)
                    left_out[row] = False
        acceptance[sweep] = update_singly(family, data, chain, rng, trial)
        for level in range(hierarchy.starts.size - 1):
            update_scale(family, hierarchy, level, data, chain, rng)
        for atom in range(chain.coefficients.size):
            draws[sweep, atom] = chain.coefficients[atom]
        draws[sweep, 0] -= math.log(moments(data.atoms, 0, chain.rates)[0])
