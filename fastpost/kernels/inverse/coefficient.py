"""One coefficient: z given y = s z + N(0, 1), under the prior h(z).

That has a spike at zero, a bump at the data, or both. So z is sampled as a *pair* of particles,
one from a law for each, and picked from them by importance weight. The sum of the two weights
estimates the density of y given s, and is what Metropolis' test compares.
While s moves, each particle keeps its place in its own law, which all but integrates z out.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from ..elementary import exp, log
from ..families import Density, log_density, pull
from ..jit import Floats, helper, inline
from ..quantiles import cauchy_quantile, t2_quantile

# A smaller s would put the bump beyond the floats.
LEAST_SPREAD = 1e-290
# A formula places the bump, unless the prior moves it by this many noise sds. Power tails never do.
FAR = 2.0
NEWTON_STEPS = 30
# One update in so many is a random walk, for tails that are heavier than both laws'.
WALK_PERIOD = 16


class Coefficients(NamedTuple):
    """The prior on f. `df` belongs to the Student law that stands in for it under a matrix."""

    family: Density
    scales: Floats
    gaussian: bool
    df: float


class Laws(NamedTuple):
    """Of z: Student's t2 round `centre` for the bump, and t2 or Cauchy's law for the spike."""

    spike: float
    centre: float
    width: float
    inverse_width: float


@inline
def fit(family: Density, y: float, s: float) -> Laws:
    """The bump is the posterior under the normal prior that pulls as hard at the data."""
    sd, reach = 1 / max(abs(s), LEAST_SPREAD), abs(y) + 1
    shrinkage, spike = reach / (reach + sd * pull(family, reach * sd)), min(sd, 1.0)
    width = max(sd * math.sqrt(shrinkage), spike / 2)
    return Laws(spike, y * math.copysign(sd, s) * shrinkage, width, 1 / width)


@inline
def is_far(y: float, s: float, centre: float) -> bool:
    return abs(y - s * centre) > FAR


@helper
def fit_far(family: Density, y: float, s: float) -> Laws:
    """Put the bump at the outer mode, where z + sd^2 pull(z) = |y| sd.

    Newton's method runs on the logs of both sides, which power laws make nearly linear.
    """
    sd, nudge = 1 / max(abs(s), LEAST_SPREAD), 1e-3
    place, width = abs(y), 1.0  # In noise sds.
    for _ in range(NEWTON_STEPS):
        if not place * sd > nudge * min(sd, 1.0):
            break
        drag, farther = sd * pull(family, place * sd), sd * pull(family, place * sd * (1 + nudge))
        if not farther < 1 / LEAST_SPREAD:
            place = math.sqrt(place) / math.sqrt(sd)
            continue
        slope = 1 + (farther - drag) / (nudge * place)
        if slope < 0.25:  # The outer mode has flattened out.
            break
        width = 1 / math.sqrt(slope)
        if abs(place + drag - abs(y)) < 0.2 * slope * width:
            break
        place *= exp((place + drag) / (place * slope) * log(abs(y) / (place + drag)))
    centre, width = math.copysign(place * sd, y) * math.copysign(1.0, s), width * sd
    return Laws(min(sd, 1.0), centre, width, 1 / width)


@inline
def _is_light(family: Density) -> bool:
    """Whether h falls, ten scales out, at least as fast as t2's density."""
    return pull(family, 10.0) > 0.29


@inline
def spike_quantile(family: Density, level: float) -> float:
    return t2_quantile(level) if _is_light(family) else cauchy_quantile(level)


@inline
def _densities(family: Density, s: float, laws: Laws, z: float) -> tuple[float, float]:
    inverse_spike = max(abs(s), 1.0)
    near, far = (z * inverse_spike) ** 2, 2 + ((z - laws.centre) * laws.inverse_width) ** 2
    spike = (2 + near) * math.sqrt(2 + near) if _is_light(family) else math.pi * (1 + near)
    return inverse_spike / spike, laws.inverse_width / (far * math.sqrt(far))


@inline
def log_target(family: Density, y: float, s: float, z: float) -> float:
    return log_density(family, z) - 0.5 * (y - s * z) ** 2


@inline
def log_weight(family: Density, y: float, s: float, laws: Laws, z: float) -> float:
    spike, bump = _densities(family, s, laws, z)
    return log_target(family, y, s, z) - log(spike + bump)


@inline
def split(
    family: Density, s: float, laws: Laws, z: float, coin: float, level: float
) -> tuple[float, float]:
    """A pair, in standard units, of z and a new particle. The last two arguments are uniform."""
    spike, bump = _densities(family, s, laws, z)
    if coin * (spike + bump) < spike:
        return z * max(abs(s), 1.0), t2_quantile(level)
    return spike_quantile(family, level), (z - laws.centre) * laws.inverse_width


@inline
def pick(inner: float, outer: float, coin: float) -> tuple[float, bool]:
    """From two log weights: the log of their sum, and whether the first particle is picked."""
    odds = exp(-abs(inner - outer))
    return max(inner, outer) + log(1 + odds), (coin * (1 + odds) < 1) == (inner > outer)


@inline
def walk(family: Density, y: float, s: float, z: float, normal: float, coin: float) -> float:
    """A step in proportion to |z|, or to the spike's width, but at most the bump's."""
    sd = 1 / abs(s)
    reach = min(sd, 1 + abs(z))
    trial = z + 1.5 * reach * normal
    stretch = reach / min(sd, 1 + abs(trial))
    gain = log_target(family, y, s, trial) - log_target(family, y, s, z)
    gain += log(stretch) + 0.5 * normal * normal * (1 - stretch * stretch)
    return trial if gain > log(coin) else z


@helper
def refresh(family: Density, y: float, s: float, z: float, rng: Generator) -> float:
    """A reversible update of one coefficient. `diagonal` makes the same for many at once."""
    if rng.random() * WALK_PERIOD < 1:
        return walk(family, y, s, z, rng.standard_normal(), rng.random())
    laws = fit(family, y, s)
    if is_far(y, s, laws.centre):
        laws = fit_far(family, y, s)
    inner, outer = split(family, s, laws, z, rng.random(), rng.random())
    level, coin = -math.inf, rng.random()
    for _ in range(2):  # The pair that holds z, and then a new one.
        near, far = laws.spike * inner, laws.centre + laws.width * outer
        weights = log_weight(family, y, s, laws, near), log_weight(family, y, s, laws, far)
        height, in_spike = pick(weights[0], weights[1], coin)
        z = (near if in_spike else far) if height > level else z
        level = height + log(rng.random())
        inner, outer = spike_quantile(family, rng.random()), t2_quantile(rng.random())
    return z


@inline
def conditional_law(y: float, s: float) -> tuple[float, float, float]:
    """Under a Gaussian prior: the mean and sd of z, equation (6.4), and the log density of y."""
    shrinkage = 1 / (1 + s * s)
    height = 0.5 * (log(shrinkage) - y * y * shrinkage) if shrinkage > 0 else -math.inf
    return y * s * shrinkage, math.sqrt(shrinkage), height
