"""The likelihood of binned points, and how it changes when a series for the log density does.

Multinomial counts have the same posterior as Poisson counts with a flat intercept, which is atom 0.
As the rates then need no normalising, a coefficient touches only the bins under its atom.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..elementary import EXP_SERIES, exp, polynomial
from ..jit import Floats, Indices, inline, kernel, summing_kernel
from .atoms import Atoms, span, synthesise

# Below these changes of a log rate, series of 4 and 9 terms give the exponential to 5e-14.
SMALL_CHANGE, MODEST_CHANGE = 1e-3, 0.13
MODEST_SERIES = EXP_SERIES[-9:]


class Counts(NamedTuple):
    """Counts whose log rate is a series. All chains share it."""

    atoms: Atoms
    counts: Floats
    totals: Floats
    """Each atom's inner product with the counts."""
    peaks: Floats
    """Each atom's largest magnitude."""
    coupled: Indices
    """The atoms that may move together, ordered by where their supports end."""
    gram: Floats
    """Their Fisher information at typical rates."""
    linked: NDArray[np.bool_]
    """Which of them are correlated enough with the others to be worth moving together."""


class Chain(NamedTuple):
    """A chain's position."""

    coefficients: Floats
    scales: Floats
    log_rates: Floats
    rates: Floats


@kernel
def exponentiate(log_rates: Floats, rates: Floats) -> None:
    for i in range(rates.size):
        rates[i] = exp(log_rates[i])


@summing_kernel
def moments(atoms: Atoms, atom: int, rates: Floats) -> tuple[float, float, float]:
    """The sums of rate times the atom's first three powers."""
    linear = square = cube = 0.0
    for piece in range(2):
        first, offset, length = span(atoms, atom, piece)
        for i in range(length):
            value = atoms.values[offset + i]
            term = rates[first + i] * value
            linear += term
            square += term * value
            cube += term * value * value
    return linear, square, cube


@summing_kernel
def try_step(
    atoms: Atoms, atom: int, step: float, reach: float, chain: Chain, trial: Floats
) -> tuple[float, float, float]:
    """Fill `trial`, under an atom, with the rates after a step that changes no log by `reach`.

    Return how much their total grows, and their first two `moments`.
    """
    grown = linear = square = 0.0
    for piece in range(2):
        first, offset, length = span(atoms, atom, piece)
        if reach > MODEST_CHANGE:
            for i in range(length):
                trial[first + i] = exp(chain.log_rates[first + i] + step * atoms.values[offset + i])
        else:
            for i in range(length):
                factor = polynomial(MODEST_SERIES, step * atoms.values[offset + i])
                trial[first + i] = chain.rates[first + i] * factor
        for i in range(length):
            value, rate = atoms.values[offset + i], trial[first + i]
            grown += rate - chain.rates[first + i]
            linear += rate * value
            square += rate * value * value
    return grown, linear, square


@inline
def take_step(atoms: Atoms, atom: int, step: float, chain: Chain, trial: Floats) -> None:
    """Keep the step that `try_step` tried."""
    for piece in range(2):
        first, offset, length = span(atoms, atom, piece)
        for i in range(length):
            chain.log_rates[first + i] += step * atoms.values[offset + i]
            chain.rates[first + i] = trial[first + i]


@inline
def take_small_step(atoms: Atoms, atom: int, step: float, chain: Chain) -> None:
    for piece in range(2):
        first, offset, length = span(atoms, atom, piece)
        for i in range(length):
            change = step * atoms.values[offset + i]
            chain.log_rates[first + i] += change
            chain.rates[first + i] *= 1 + change * (1 + change * (1 / 2 + change * (1 / 6)))


@kernel
def move_along(chain: Chain, shape: Floats, step: float, log_rates: Floats, rates: Floats) -> None:
    """Fill in the rates that are a step along `shape` from the chain's."""
    for i in range(shape.size):
        log_rates[i] = chain.log_rates[i] + step * shape[i]
    exponentiate(log_rates, rates)


@summing_kernel
def likelihood_gain(counts: Floats, chain: Chain, log_rates: Floats, rates: Floats) -> float:
    """The log likelihood at the given rates, less that at the chain's."""
    total = 0.0
    for i in range(counts.size):
        total += counts[i] * (log_rates[i] - chain.log_rates[i]) - (rates[i] - chain.rates[i])
    return total


@kernel
def fill_densities(
    atoms: Atoms, coefficients: Floats, factors: Floats, widths: Floats, least: float, out: Floats
) -> None:
    """Turn each row of coefficients into `factors` times exp(series), with unit integral.

    It is zero at points that would hold less than the share `least` of that integral.
    """
    every = np.arange(coefficients.shape[1])
    for row in range(coefficients.shape[0]):
        curve = out[row]
        curve.fill(0.0)
        synthesise(atoms, every, coefficients[row], curve)
        top, integral, kept = -math.inf, 0.0, 0.0
        for i in range(curve.size):
            top = max(top, curve[i])
        for i in range(curve.size):
            curve[i] = factors[i] * exp(curve[i] - top)
        for i in range(curve.size):
            integral += curve[i] * widths[i]
        for i in range(curve.size):
            curve[i] *= curve[i] * widths[i] >= least * integral
            kept += curve[i] * widths[i]
        for i in range(curve.size):
            curve[i] /= kept
