"""Updates of one coefficient of a log density, which jump between the spike at 0 and the data."""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import exp, log
from ..families import Density, log_density
from ..jit import Floats, inline, kernel
from .counts import SMALL_CHANGE, Chain, Counts, moments, take_small_step, take_step, try_step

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
    family: Density, scale: float, value: float, slope: float, curvature: float
) -> Proposal:
    """The proposal for a log likelihood with this slope and curvature at `value`."""
    variance = 1 / (curvature + 1 / (WIDEST_BUMP * scale) ** 2)
    centre = value + slope * variance
    if scale * scale < 1e-3 * variance and centre * centre < 4 * variance:
        # The usual case, by far: the data neither see the spike nor want the bump.
        return Proposal(1 - LEAST_SHARE, 0.0, scale, centre, math.sqrt(variance))
    inverse = 1 / (variance + scale * scale)
    reach = math.sqrt(centre * centre + variance)
    # The odds of the bump, from one exponential because the two weights may both underflow.
    odds = exp(log_density(family, reach / scale) + 0.5 * centre * centre * inverse)
    odds *= SQRT_2_PI / (scale * math.sqrt(inverse) * variance * inverse)
    share = min(max(1 / (1 + odds), LEAST_SHARE), 1 - LEAST_SHARE)
    width = scale * math.sqrt(variance * inverse)
    return Proposal(share, centre * scale * scale * inverse, width, centre, math.sqrt(variance))


@inline
def draw(proposal: Proposal, rng: np.random.Generator) -> float:
    uniform = rng.random()
    if uniform < proposal.spike_share:
        angle = math.pi * (uniform / proposal.spike_share - 0.5)
        return proposal.spike_centre + proposal.spike_width * math.tan(angle)
    return proposal.bump_centre + proposal.bump_width * rng.standard_normal()


@inline
def height(proposal: Proposal, value: float) -> float:
    """The proposal's density."""
    near = (value - proposal.spike_centre) / proposal.spike_width
    far = (value - proposal.bump_centre) / proposal.bump_width
    spike = proposal.spike_share / (math.pi * proposal.spike_width * (1 + near * near))
    bump = (1 - proposal.spike_share) * exp(-0.5 * far * far) / (SQRT_2_PI * proposal.bump_width)
    return spike + bump


@kernel
def update_singly(
    family: Density, data: Counts, chain: Chain, rng: np.random.Generator, trial: Floats
) -> float:
    """Make a Metropolis-Hastings step for each coefficient, and return the share accepted."""
    atoms, accepted = data.atoms, 0
    for atom in range(1, chain.coefficients.size):
        value, scale, total = chain.coefficients[atom], chain.scales[atom], data.totals[atom]
        linear, square, cube = moments(atoms, atom, chain.rates)
        forward = fit_proposal(family, scale, value, total - linear, square)
        proposed = draw(forward, rng)
        step = proposed - value
        reach = abs(step) * data.peaks[atom]
        small = reach < SMALL_CHANGE
        if small:
            grown = step * (linear + step * (square / 2 + step * cube / 6))
            linear, square = linear + step * (square + step * cube / 2), square + step * cube
        else:
            grown, linear, square = try_step(atoms, atom, step, reach, chain, trial)
        backward = fit_proposal(family, scale, proposed, total - linear, square)
        gain = step * total - grown + log(height(backward, value) / height(forward, proposed))
        gain += log_density(family, proposed / scale) - log_density(family, value / scale)
        if gain > -rng.standard_exponential() and math.isfinite(square):
            accepted += 1
            chain.coefficients[atom] = proposed
            if small:
                take_small_step(atoms, atom, step, chain)
            else:
                take_step(atoms, atom, step, chain, trial)
    return accepted / (chain.coefficients.size - 1)
