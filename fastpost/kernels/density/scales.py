"""Updates of the prior scale that a level of atoms shares.

With the coefficients held still a scale can barely move, since most of them are as small as it
makes them. So those that the data hardly see are carried along in proportion.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..elementary import log
from ..families import Density, log_density
from ..jit import Indices, inline, kernel
from .atoms import synthesise
from .counts import Chain, Counts, likelihood_gain, move_along

ATTEMPTS = 4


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
def visibility(data: Counts, atom: int, value: float) -> float:
    """The odds that a coefficient is held still: about its square in standard errors."""
    return float(value * value * (abs(data.totals[atom]) + 1))


@kernel
def log_posterior(
    family: Density,
    hierarchy: Hierarchy,
    level: int,
    data: Counts,
    chain: Chain,
    carried: NDArray[np.bool_],
    factor: float,
) -> float:
    """All but the likelihood, with the level's scale and its carried atoms times `factor`."""
    first, end = hierarchy.starts[level], hierarchy.starts[level + 1]
    scale = chain.scales[first] * factor
    coarser = chain.scales[first - 1] if level > 0 else hierarchy.top
    squares = (log(scale / coarser) + hierarchy.decay) ** 2
    if end < chain.scales.size:
        squares += (log(chain.scales[end] / scale) + hierarchy.decay) ** 2
    total = -squares / (2 * hierarchy.spread**2) if scale >= hierarchy.floor else -math.inf
    for atom in range(first, end):
        value = chain.coefficients[atom]
        if carried[atom - first]:
            total -= log(1 + visibility(data, atom, value * factor))
        else:
            total += log_density(family, value / scale) - log(scale)
    return total


@kernel
def update_scale(
    family: Density,
    hierarchy: Hierarchy,
    level: int,
    data: Counts,
    chain: Chain,
    rng: np.random.Generator,
) -> None:
    """Choose at random which atoms to carry, and make a few random-walk steps of the log scale."""
    first, end = hierarchy.starts[level], hierarchy.starts[level + 1]
    carried, values, held = np.empty(end - first, np.bool_), np.empty(end - first), 0
    for k in range(end - first):
        value = chain.coefficients[first + k]
        carried[k] = rng.random() * (1 + visibility(data, first + k, value)) < 1
        values[k] = value * carried[k]
        held += not carried[k]
    size = chain.rates.size
    shape, log_rates, rates = np.zeros(size), np.empty(size), np.empty(size)
    synthesise(data.atoms, np.arange(first, end), values, shape)
    factor, present = 1.0, log_posterior(family, hierarchy, level, data, chain, carried, 1.0)
    for _ in range(ATTEMPTS):
        proposed = factor * math.exp(2.5 / math.sqrt(held + 2) * rng.standard_normal())
        move_along(chain, shape, proposed - 1, log_rates, rates)
        value = log_posterior(family, hierarchy, level, data, chain, carried, proposed)
        value += likelihood_gain(data.counts, chain, log_rates, rates)
        if value - present > -rng.standard_exponential():
            factor, present = proposed, value
    move_along(chain, shape, factor - 1, chain.log_rates, chain.rates)
    for k in range(end - first):
        chain.scales[first + k] *= factor
        chain.coefficients[first + k] *= factor if carried[k] else 1.0
