"""Updates of one coefficient at a time, which jump between the spike at 0 and the data."""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import exp, log
from ..families import Density, log_density
from ..jit import Floats, helper, inline
from ..quantiles import cauchy_quantile
from .atoms import Atoms, span
from .chain import CURVE, INFORMATION, SLOPE, Chain, Data, accepts, evaluate, log_prior

SQRT_2_PI = math.sqrt(2 * math.pi)
# Neither part of a proposal is ever rarer than this, in case its weight was misjudged.
LEAST_SHARE = 0.01
# Where the likelihood is flat, the bump is at most this many prior scales wide.
WIDEST_BUMP = 1e30


class Proposal(NamedTuple):
    """A mixture of a Cauchy spike, for the prior's centre, and a normal bump, for the data."""

    spike_share: float
    spike_centre: float
    spike_width: float
    bump_centre: float
    bump_width: float


@inline
def fit_proposal(
    family: Density,
    scale: float,
    value: float,
    slope: float,
    curvature: float,
    least_share: float,
) -> Proposal:
    """The proposal for a log likelihood with this slope and curvature at `value`."""
    variance = 1 / (curvature + 1 / (WIDEST_BUMP * scale) ** 2)
    centre = value + slope * variance
    if scale == math.inf:
        return Proposal(0.0, 0.0, 1.0, centre, math.sqrt(variance))
    if scale * scale < 1e-3 * variance and centre * centre < 4 * variance:
        # The usual case, by far: the data neither see the spike nor want the bump.
        return Proposal(1 - least_share, 0.0, scale, centre, math.sqrt(variance))
    inverse, square = 1 / (variance + scale * scale), centre * centre + variance
    reach = math.sqrt(square)
    # The odds of the bump, from one exponential because the two weights may both underflow.
    odds = exp(log_density(family, reach / scale) + 0.5 * centre * centre * inverse)
    odds *= SQRT_2_PI / (scale * math.sqrt(inverse) * variance * inverse)
    share = min(max(1 / (1 + odds), least_share), 1 - least_share)
    width = scale * math.sqrt(variance * inverse)
    # A Cauchy tail draws the bump towards 0 by this much, which doubles the rate of jumps.
    drawn = centre * (1 - 2 * variance / (scale * scale + square + variance))
    return Proposal(share, centre * scale * scale * inverse, width, drawn, math.sqrt(variance))


@inline
def draw(proposal: Proposal, rng: np.random.Generator) -> float:
    uniform = rng.random()
    if uniform < proposal.spike_share:
        spike = cauchy_quantile(uniform / proposal.spike_share)
        return proposal.spike_centre + proposal.spike_width * spike
    return proposal.bump_centre + proposal.bump_width * rng.standard_normal()


@inline
def height(proposal: Proposal, value: float) -> float:
    """The proposal's density."""
    near = (value - proposal.spike_centre) / proposal.spike_width
    far = (value - proposal.bump_centre) / proposal.bump_width
    spike = proposal.spike_share / (math.pi * proposal.spike_width * (1 + near * near))
    bump = (1 - proposal.spike_share) * exp(-0.5 * far * far) / (SQRT_2_PI * proposal.bump_width)
    return spike + bump


@helper
def slope_and_curvature(atoms: Atoms, atom: int, cells: Floats) -> tuple[float, float]:
    """Of the log likelihood, in one coefficient."""
    slope = curvature = 0.0
    for piece in range(2):
        first, offset, length = span(atoms, atom, piece)
        for i in range(length):
            value = atoms.values[offset + i]
            slope += cells[SLOPE, first + i] * value
            curvature += cells[INFORMATION, first + i] * value * value
    return slope, curvature


@helper
def update_singly(
    family: Density, data: Data, atoms: Atoms, chain: Chain, rng: np.random.Generator
) -> float:
    """Make a Metropolis-Hastings step for each coefficient, and return the share accepted."""
    cells, trial, accepted = chain.cells, chain.trial, 0
    for atom in range(chain.coefficients.size):
        value, scale = chain.coefficients[atom], chain.scales[atom]
        slope, curvature = slope_and_curvature(atoms, atom, cells)
        forward = fit_proposal(family, scale, value, slope, curvature, LEAST_SHARE)
        proposed = draw(forward, rng)
        gain = log_prior(family, scale, proposed) - log_prior(family, scale, value)
        for piece in range(2):
            first, offset, length = span(atoms, atom, piece)
            for i in range(length):
                change = (proposed - value) * atoms.values[offset + i]
                trial[CURVE, first + i] = cells[CURVE, first + i] + change
            if length:
                gain += evaluate(data, cells, trial, first, first + length)
        slope, curvature = slope_and_curvature(atoms, atom, trial)
        backward = fit_proposal(family, scale, proposed, slope, curvature, LEAST_SHARE)
        if accepts(gain + log(height(backward, value) / height(forward, proposed)), rng):
            accepted += 1
            chain.coefficients[atom] = proposed
            for piece in range(2):
                first, _, length = span(atoms, atom, piece)
                for row in range(len(cells)):
                    for i in range(first, first + length):
                        cells[row, i] = trial[row, i]
    return accepted / chain.coefficients.size
