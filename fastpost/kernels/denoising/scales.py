"""Learning the law of a coefficient's variance in each band and context, from counts of cells."""

from typing import NamedTuple

import numpy as np

from ..elementary import exp
from ..jit import Array, Floats, inline, summing_kernel


class Horseshoes(NamedTuple):
    """The laws that learning starts from, one for each scale on a ladder.

    `log_evidences` has a row for each energy. `rules` has a row for each context, which holds the
    scale that each candidate rule gives it, and `log_odds` is the rules' prior.
    """

    laws: Floats
    log_evidences: Floats
    rules: Array
    log_odds: Floats


@inline
def _reshape(
    counts: Array, unit: float, likelihoods: Floats, anchor: float, steps: int, law: Floats
) -> None:
    """EM steps for one context's law, with the law as it comes worth `anchor` coefficients."""
    seen, start, pull = np.flatnonzero(counts), anchor * law, np.empty(law.size)
    for _ in range(steps):
        pull[:] = 0.0
        for energy in seen:
            own, evidence, total = likelihoods[energy], 0.0, 0.0
            for pick in range(law.size):
                evidence += law[pick] * own[pick]
            for pick in range(law.size):
                pull[pick] += own[pick] * (unit * counts[energy] / evidence)
        total = 0.0
        for pick in range(law.size):
            law[pick] = start[pick] + law[pick] * pull[pick]
            total += law[pick]
        for pick in range(law.size):
            law[pick] /= total


@summing_kernel
def learn(
    counts: Array,
    unit: float,
    first: Horseshoes,
    likelihoods: Floats,
    anchor: float,
    steps: int,
    laws: Floats,
) -> None:
    """Fill `laws`, shaped (band, context, variance). A count is worth `unit` of a coefficient."""
    by_scale = np.empty(len(first.laws))
    for band in range(len(laws)):
        weights, totals = first.log_odds.copy(), np.zeros(laws.shape[1])
        for context in range(laws.shape[1]):
            own = counts[band, context]
            for energy in range(own.size):
                totals[context] += own[energy]
            if totals[context] == 0:
                continue
            by_scale[:] = 0.0
            for energy in range(own.size):
                for scale in range(by_scale.size if own[energy] else 0):
                    by_scale[scale] += unit * own[energy] * first.log_evidences[energy, scale]
            for rule in range(weights.size):
                weights[rule] += by_scale[first.rules[context, rule]]
        top, mass = weights.max(), 0.0
        for rule in range(weights.size):
            weights[rule] = exp(weights[rule] - top)
            mass += weights[rule]
        likely = np.flatnonzero(weights > 1e-6)
        for context in range(laws.shape[1]):
            expected = 0.0
            for kept in likely:
                expected += weights[kept] * first.rules[context, kept]
            chosen, law = first.laws[round(expected / mass)], laws[band, context]
            for pick in range(law.size):
                law[pick] = chosen[pick]
            # Fewer coefficients than this could move a law by a few percent at most.
            if unit * totals[context] > anchor / 32:
                _reshape(counts[band, context], unit, likelihoods, anchor, steps, law)
