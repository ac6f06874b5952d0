"""A sweep of the sampler, which spends on each kind of move what the warm-up found it needs."""

import math
from typing import NamedTuple

import numpy as np

from ..adaptation import Adaptation, adaptation_gain, step_factor
from ..elementary import log
from ..families import Density
from ..jit import Floats, inline, kernel
from ..vectors import add, copy, total
from .atoms import Atoms
from .block import Block, choose_block, update_jointly
from .chain import INFORMATION, Chain, Data, Metric, evaluate
from .exchange import walk
from .scales import Hierarchy, update_scale
from .scan import Surrogate, update_by_scan
from .single import update_singly
from .window import open_window

LEAST_ANGLE, QUARTER_TURN = 1e-3, math.pi / 2
# Every kind of move is made in at least this share of the sweeps, for a few percent of the time.
RARELY = 1 / 256
# Once this share of scans is rejected, every sweep also makes the moves that need no approximation.
REJECTED = 0.5
# Moves of single atoms cope with a variance inflation of 5. The block moves get their full effort
# once the logs' excesses over that sum to the second number.
TOLERATED, COLLINEAR = math.log(5), 15.0


class Tuning(NamedTuple):
    """What a chain learns in its warm-up."""

    angle: Floats
    """The Hamiltonian step."""
    normality: Floats
    """How often a scan under the normal approximation is accepted."""
    inflation: Floats
    """The log of each coupled atom's variance inflation by those before it in the block."""
    information_sums: Floats
    """The cells' information, summed over recent sweeps."""


class Moves(NamedTuple):
    """The fixed settings of the moves."""

    df: float
    """Of the Student's t behind the block's precisions, or zero to keep `precisions` instead."""
    precisions: Floats
    adaptation: Adaptation
    """Of the Hamiltonian step."""
    trajectories: float
    passes: float
    """The most of each in a sweep. A pass updates each coefficient alone, against the truth."""


@inline
def learn_inflation(block: Block, size: int, inflation: Floats, rate: float) -> None:
    for row in range(inflation.size):
        inflation[row] *= 1 - rate
    for k in range(size):
        inflation[block.rows[k]] += rate * log(block.curvatures[k] * block.factor[k, k] ** 2)


@kernel
def run_sweeps(
    family: Density,
    moves: Moves,
    walks: float | None,
    hierarchy: Hierarchy | None,
    data: Data,
    atoms: Atoms,
    metric: Metric,
    surrogate: Surrogate | None,
    chain: Chain,
    block: Block,
    tuning: Tuning,
    first_sweep: int,
    warmup: int,
    rng: np.random.Generator,
    draws: Floats,
    totals: Floats,
    acceptance: Floats,
) -> None:
    """Fill rows of `draws` with coefficients, and `totals` with the sum of the information.

    A sweep makes at most so many `walks`. numba does not compile a move whose part is None.
    """
    angle, normality, df = tuning.angle, tuning.normality, moves.df
    size, stale = choose_block(metric, chain, 0.0, moves.precisions, rng, block), True
    for row in range(acceptance.size):
        if stale:  # Only the curve is saved, so the rest must not depend on how it came about.
            evaluate(data, chain.trial, chain.cells, np.uint64(0), np.uint64(data.y.size))
        sweep, collinearity = first_sweep + row, 0.0
        rate = adaptation_gain(moves.adaptation, sweep, warmup) / 2
        for inflation in tuning.inflation:
            collinearity += max(inflation - TOLERATED, 0.0)
        effort = min(collinearity / COLLINEAR, 1.0)
        # How often the scan needs help. It cannot follow a stiff prior.
        doubt = max(((1 - normality[0]) / REJECTED) ** 4, RARELY) + collinearity + (df == 0)
        if walks is not None:
            for _ in range(int(effort * walks + rng.random())):
                walk(
                    family, df, data, atoms, open_window(atoms, metric, chain, df, rng), chain, rng
                )
        for _ in range(int(max(effort * moves.trajectories, min(doubt, 1.0)) + rng.random())):
            if df > 0 or hierarchy is not None:
                size = choose_block(metric, chain, df, moves.precisions, rng, block)
            jittered = min(angle[0] * (0.5 + rng.random()), QUARTER_TURN)
            acceptance[row] = update_jointly(
                family, df, data, atoms, block, size, chain, jittered, rng
            )
            if rate > 0:
                learn_inflation(block, size, tuning.inflation, rate)
                adapted = angle[0] * step_factor(moves.adaptation, sweep, warmup, acceptance[row])
                angle[0] = min(max(adapted, LEAST_ANGLE), 2 * QUARTER_TURN)
            if hierarchy is not None:
                for level in range(hierarchy.starts.size - 1):
                    update_scale(family, hierarchy, level, data, atoms, metric, chain, rng)
        if surrogate is not None and collinearity < 1:
            acceptance[row] = update_by_scan(family, data, atoms, surrogate, chain, rng)
            normality[0] += rate * (acceptance[row] - normality[0])
        stale = rng.random() < min(doubt, moves.passes)
        if stale:
            acceptance[row] = update_singly(family, data, atoms, chain, rng)
        copy(chain.coefficients, draws[row])
        totals[row] = total(chain.cells[INFORMATION])
        if rate > 0:
            add(1.0, chain.cells[INFORMATION], tuning.information_sums)
