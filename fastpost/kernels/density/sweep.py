"""The default sampler for a log density that is a series.

A sweep updates the block and the learnt scales, and then each coefficient alone. Where atoms are
collinear it adds rounds in which a few atoms stay out of the block, which then makes up for them.
"""

import math
from typing import NamedTuple

import numpy as np

from ..adaptation import Adaptation, adaptation_gain, step_factor
from ..families import Density
from ..jit import Floats, inline, kernel
from .block import Block, choose_block, update_jointly
from .compensated import leave_out, update_compensated
from .counts import Chain, Counts, exponentiate, moments
from .scales import Hierarchy, update_scale
from .single import update_singly

# An atom is collinear if those before it explain all but 1 / COLLINEAR of its information.
COLLINEAR = 5
LEAST_ANGLE, QUARTER_TURN = 1e-3, math.pi / 2


class Tuning(NamedTuple):
    """What a chain learns in its warm-up."""

    angle: Floats
    """The Hamiltonian step."""
    usage: Floats
    """How often each coupled atom is in the block."""
    rounds: Floats
    """How many rounds a sweep adds."""
    rate_sums: Floats
    """The bins' rates, summed over recent sweeps."""


class Moves(NamedTuple):
    """The fixed settings of the block moves."""

    df: float
    """Of the Student's t behind the block's precisions, or zero to keep `precisions` instead."""
    precisions: Floats
    most_rounds: int
    adaptation: Adaptation
    """Of the Hamiltonian step."""


@inline
def learn(block: Block, chain: Chain, tuning: Tuning, most_rounds: int, gain: float) -> None:
    """Move the running averages of the rates, the block's members and its collinear atoms."""
    for i in range(chain.rates.size):
        tuning.rate_sums[i] += chain.rates[i]
    collinear, rate = 0, gain / 4
    for row in range(tuning.usage.size):
        tuning.usage[row] *= 1 - rate
    for k in range(block.rows.size):
        tuning.usage[block.rows[k]] += rate
        collinear += block.curvatures[k] * block.factor[k, k] ** 2 > COLLINEAR
    tuning.rounds[0] += rate * (min(3 * collinear, most_rounds) - tuning.rounds[0])


@kernel
def run_sweeps(
    family: Density,
    moves: Moves,
    hierarchy: Hierarchy,
    data: Counts,
    chain: Chain,
    tuning: Tuning,
    first_sweep: int,
    warmup: int,
    rng: np.random.Generator,
    draws: Floats,
    acceptance: Floats,
) -> None:
    """Fill a row of `draws` with the coefficients after each sweep."""
    trial = np.empty(chain.rates.size)
    factor = np.empty((data.coupled.size, data.coupled.size))
    left_out, angle, df = np.zeros(data.coupled.size, np.bool_), tuning.angle, moves.df
    exponentiate(chain.log_rates, chain.rates)
    block = choose_block(data, chain, 0.0, moves.precisions, left_out, rng, factor)
    for sweep in range(acceptance.size):
        gain = adaptation_gain(moves.adaptation, first_sweep + sweep, warmup)
        for turn in range(1 + round(tuning.rounds[0])):
            # Log-concave priors have one mode, so no atom needs leaving out.
            if turn > 0 and df > 0:
                leave_out(data, chain, tuning.usage, rng, left_out)
            if df > 0 or hierarchy.starts.size:
                block = choose_block(data, chain, df, moves.precisions, left_out, rng, factor)
            if turn == 0 and gain > 0:
                learn(block, chain, tuning, moves.most_rounds, gain)
            jittered = min(angle[0] * (0.5 + rng.random()), QUARTER_TURN)
            chance = update_jointly(family, df, data, block, chain, jittered, rng)
            adapted = angle[0] * step_factor(moves.adaptation, first_sweep + sweep, warmup, chance)
            angle[0] = min(max(adapted, LEAST_ANGLE), 2 * QUARTER_TURN)
            for row in range(left_out.size):
                if left_out[row]:
                    update_compensated(family, df, data, block, chain, row, rng)
                    left_out[row] = False
            for level in range(hierarchy.starts.size - 1):
                update_scale(family, hierarchy, level, data, chain, rng)
        acceptance[sweep] = update_singly(family, data, chain, rng, trial)
        exponentiate(chain.log_rates, chain.rates)
        for atom in range(chain.coefficients.size):
            draws[sweep, atom] = chain.coefficients[atom]
        draws[sweep, 0] -= math.log(moments(data.atoms, 0, chain.rates)[0])
