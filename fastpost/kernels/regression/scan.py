"""Updates of every coefficient under a normal approximation, with one test against the truth.

This is a surrogate transition (Liu, 2001). It visits the cells once, not once for each coefficient,
and is reversible because a scan runs either way.
"""

from typing import NamedTuple

import numpy as np

from ..elementary import exp, log
from ..families import Density, log_density
from ..jit import Array, Floats, Indices, helper, inline, kernel
from ..quantiles import cauchy_quantile
from ..random import fill_uniform
from ..vectors import copy
from .atoms import Atoms
from .chain import Chain, Data, accepts, chance_of, log_prior, take_steps, try_steps
from .single import LEAST_SHARE, Proposal, draw, fit_proposal, height


class Surrogate(NamedTuple):
    """A quadratic log likelihood of the coefficients."""

    centre: Floats
    slopes: Floats
    diagonal: Floats
    faint: Array
    """Whether the data hardly see an atom, so that it need not interact with others."""
    atoms: Indices
    """The others."""
    gram: Floats
    """The information of the first of those, off its diagonal. The rest do not interact."""
    proposals: Floats
    """A row for each of them, made for all other coefficients at the centre."""
    visits: Indices
    """The order of a scan, as places in `atoms`."""


@kernel
def fill_proposals(family: Density, normal: Surrogate, scales: Floats) -> None:
    for row, atom in enumerate(normal.atoms):
        value, slope, curvature = normal.centre[atom], normal.slopes[atom], normal.diagonal[atom]
        proposal = fit_proposal(family, scales[atom], value, slope, curvature, LEAST_SHARE)
        for k in range(len(proposal)):
            normal.proposals[row, k] = proposal[k]


@inline
def own_gain(normal: Surrogate, atom: int, value: float, proposed: float) -> float:
    """Of the approximate log likelihood, were all other coefficients at the centre."""
    middle = (value + proposed) / 2 - normal.centre[atom]
    return float((proposed - value) * (normal.slopes[atom] - normal.diagonal[atom] * middle))


@inline
def spread(normal: Surrogate, row: int, step: float, pulls: Floats) -> None:
    """Change the slopes of the other atoms for a step of this one."""
    for other in range(len(normal.gram) * (row < len(normal.gram))):
        pulls[np.uint64(other)] -= step * normal.gram[row, np.uint64(other)]


@helper
def redraw_faint(
    family: Density, normal: Surrogate, chain: Chain, rng: np.random.Generator
) -> float:
    """Propose the faint coefficients from Cauchy's law, in loops that vectorise."""
    values, proposals, gains, scales = chain.room[0], chain.room[2], chain.room[3], chain.scales
    fill_uniform(rng, proposals)
    fill_uniform(rng, gains)
    for atom in range(values.size):
        z, old = cauchy_quantile(proposals[atom]), values[atom] / scales[atom]
        proposals[atom] = z * scales[atom]
        odds = log((1 + z * z) / (1 + old * old) / gains[atom])
        gains[atom] = odds + log_density(family, z) - log_density(family, old)
    total = 0.0
    for atom in range(values.size):
        value, proposed = values[atom], proposals[atom]
        gain = own_gain(normal, atom, value, proposed)
        accepted = normal.faint[atom] & (gains[atom] + gain > 0)
        values[atom], total = proposed if accepted else value, total + (gain if accepted else 0.0)
    return total


@helper
def scan(
    family: Density, normal: Surrogate, chain: Chain, backwards: bool, rng: np.random.Generator
) -> float:
    """Update the other coefficients in turn, and return the surrogate's gain."""
    values, pulls, scales, total = chain.room[0], chain.room[1], chain.scales, 0.0
    for row in range(pulls.size):
        pulls[row] = 0.0
    for row, atom in enumerate(normal.atoms):
        spread(normal, row, values[atom] - normal.centre[atom], pulls)
    for turn in range(normal.visits.size):
        row = normal.visits[normal.visits.size - 1 - turn if backwards else turn]
        atom = normal.atoms[row]
        value, scale, own = values[atom], scales[atom], normal.proposals[row]
        # Fitting it anew would take as long as all the rest, so only the bump follows the others.
        proposal = Proposal(own[0], own[1], own[2], own[3] + pulls[row] * own[4] ** 2, own[4])
        proposed = draw(proposal, rng)
        gain = own_gain(normal, atom, value, proposed) + (proposed - value) * pulls[row]
        prior = log_prior(family, scale, proposed) - log_prior(family, scale, value)
        if rng.random() * height(proposal, proposed) < exp(gain + prior) * height(proposal, value):
            values[atom] = proposed
            total += gain
            spread(normal, row, proposed - value, pulls)
    return total


@helper
def update_by_scan(
    family: Density,
    data: Data,
    atoms: Atoms,
    normal: Surrogate,
    chain: Chain,
    rng: np.random.Generator,
) -> float:
    """Return the chance of acceptance."""
    values, steps, backwards = chain.room[0], chain.room[1], rng.random() < 0.5
    copy(chain.coefficients, values)
    gain = -redraw_faint(family, normal, chain, rng) if backwards else 0.0
    gain -= scan(family, normal, chain, backwards, rng)
    gain -= 0.0 if backwards else redraw_faint(family, normal, chain, rng)
    for atom in range(steps.size):
        steps[atom] = values[atom] - chain.coefficients[atom]
    gain += try_steps(data, atoms, chain.every, steps, chain)
    if accepts(gain, rng):
        take_steps(chain.every, steps, chain)
        copy(values, chain.coefficients)  # A step to a tiny value loses its digits.
    return chance_of(gain)
