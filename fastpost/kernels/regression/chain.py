"""What every move works on: the data, a chain's position, and the terms of the log posterior."""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import exp, log
from ..families import Density, log_density
from ..jit import Floats, Indices, helper, inline, summing_kernel
from ..likelihoods import Observation, expand
from ..vectors import copy
from .atoms import Atoms, synthesise

# The rows of an array of cells: the curve, and the likelihood's expansion there.
CURVE, VALUE, SLOPE, INFORMATION = range(4)
# The rows of a chain's room, each with a place for every atom.
ROWS = 4
# A coefficient moves with others when its information is this share of its prior precision.
LEAST_INFORMATION = 0.3


class Data(NamedTuple):
    """The log likelihood: the sum over cells of a weight times that of y given the curve."""

    likelihood: Observation
    y: Floats
    parameters: Floats
    weights: Floats


class Metric(NamedTuple):
    """The Fisher information, as a chain typically finds it."""

    cells: Floats
    diagonal: Floats
    """Each atom's."""
    coupled: Indices
    """The atoms that may move together, ordered by where their supports end."""
    gram: Floats
    """Theirs."""


class Chain(NamedTuple):
    """A chain's position, and room for a proposal."""

    coefficients: Floats
    scales: Floats
    """Infinite for a flat prior."""
    cells: Floats
    trial: Floats
    room: Floats
    every: Indices
    """The atoms' numbers."""


@summing_kernel
def evaluate(data: Data, old: Floats, new: Floats, first: np.uint64, end: np.uint64) -> float:
    """Expand the likelihood round the `new` curve in some cells, and return its gain on `old`."""
    gain = 0.0
    for i in range(first, end):
        weight = data.weights[i]
        value, slope, information = expand(
            data.likelihood, data.y[i], data.parameters[i], new[CURVE, i]
        )
        # A missing cell counts for nothing, even where its likelihood overflows.
        value = weight * value if weight > 0 else 0.0
        gain += value - old[VALUE, i]
        new[VALUE, i] = value
        new[SLOPE, i] = weight * slope if weight > 0 else 0.0
        new[INFORMATION, i] = weight * information if weight > 0 else 0.0
    return gain


@helper
def try_steps(data: Data, atoms: Atoms, chosen: Indices, steps: Floats, chain: Chain) -> float:
    """Fill the trial cells for steps of the chosen atoms, and return the likelihood's gain."""
    copy(chain.cells[CURVE], chain.trial[CURVE])
    synthesise(atoms, chosen, steps, chain.trial[CURVE])
    return evaluate(data, chain.cells, chain.trial, np.uint64(0), np.uint64(data.y.size))


@helper
def take_steps(chosen: Indices, steps: Floats, chain: Chain) -> None:
    """Keep what `try_steps` tried."""
    for k in range(chosen.size):
        chain.coefficients[chosen[k]] += steps[k]
    for row in range(len(chain.cells)):
        copy(chain.trial[row], chain.cells[row])


@inline
def accepts(gain: float, rng: np.random.Generator) -> bool:
    """Metropolis' test, which a gain that overflowed fails."""
    return log(rng.random()) < gain < math.inf


@inline
def chance_of(gain: float) -> float:
    """That `accepts` passes this gain."""
    return exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0


@inline
def log_prior(family: Density, scale: float, value: float) -> float:
    return log_density(family, value / scale) if scale < math.inf else 0.0


@helper
def draw_precision(df: float, scale: float, value: float, rng: np.random.Generator) -> float:
    """An auxiliary variable: the precision of a coefficient, were its prior Student's t."""
    return 2 * rng.standard_gamma((df + 1) / 2) / (df * scale * scale + value * value)


@inline
def log_prior_given(
    family: Density, df: float, scale: float, precision: float, value: float
) -> float:
    """The true log prior given that precision, or with `df` zero given nothing."""
    z = value / scale
    auxiliary = (df + 1) / 2 * log(df + z * z) - precision * value * value / 2
    return log_prior(family, scale, value) + (auxiliary if df > 0 else 0.0)
