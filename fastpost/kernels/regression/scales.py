"""Updates of the prior scale that a level of atoms shares.

With the coefficients held still a scale can barely move, since most of them are as small as it
makes them. So those that the data hardly see are carried along in proportion.
"""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import log
from ..families import Density, log_density
from ..jit import Indices, helper, inline
from .atoms import Atoms
from .chain import Chain, Data, Metric, accepts, take_steps, try_steps


class Hierarchy(NamedTuple):
    """Scales that are learnt: atoms `starts[l]:starts[l + 1]` share the scale of level l.

    The log scales are a random walk from log(`top`), whose normal steps have mean -`decay` and
    sd `spread`, and which stays above log(`floor`). With no starts, nothing is learnt.
    """

    starts: Indices
    top: float = 1.0
    decay: float = 0.0
    spread: float = 1.0
    floor: float = 0.0


@inline
def log_hyperprior(hierarchy: Hierarchy, level: int, chain: Chain, scale: float) -> float:
    first, end = hierarchy.starts[level], hierarchy.starts[level + 1]
    coarser = chain.scales[first - 1] if level > 0 else hierarchy.top
    squares = (log(scale / coarser) + hierarchy.decay) ** 2
    if end < chain.scales.size:
        squares += (log(chain.scales[end] / scale) + hierarchy.decay) ** 2
    return -squares / (2 * hierarchy.spread**2) if scale >= hierarchy.floor else -math.inf


@helper
def update_scale(
    family: Density,
    hierarchy: Hierarchy,
    level: int,
    data: Data,
    atoms: Atoms,
    metric: Metric,
    chain: Chain,
    rng: np.random.Generator,
) -> None:
    """Choose at random which atoms to carry, and make a random-walk step of the log scale."""
    chosen = chain.every[hierarchy.starts[level] : hierarchy.starts[level + 1]]
    scale, steps, held = chain.scales[chosen[0]], chain.room[0], 0
    for k, atom in enumerate(chosen):
        value = chain.coefficients[atom]
        steps[k] = value * (rng.random() * (1 + value * value * metric.diagonal[atom]) < 1)
        held += steps[k] == 0
    factor = math.exp(2.5 / math.sqrt(held + 2) * rng.standard_normal())
    gain = log_hyperprior(hierarchy, level, chain, scale * factor) - held * log(factor)
    gain -= log_hyperprior(hierarchy, level, chain, scale)
    for k, atom in enumerate(chosen):
        value = chain.coefficients[atom]
        if steps[k] == 0:
            gain += log_density(family, value / scale / factor) - log_density(family, value / scale)
        else:
            odds = value * value * metric.diagonal[atom]
            gain += log((1 + odds) / (1 + odds * factor * factor))
            steps[k] *= factor - 1
    if accepts(gain + try_steps(data, atoms, chosen, steps, chain), rng):
        take_steps(chosen, steps, chain)
        for atom in chosen:
            chain.scales[atom] *= factor
