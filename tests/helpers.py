"""Truths that owe nothing to fastpost's own numerics, and a check against them."""

from pathlib import Path

import numpy as np

import fastpost as fp

FAMILIES = {
    "student3": fp.Student(3),
    "student7.5": fp.Student(7.5),
    "cauchy": fp.Cauchy(),
    "horseshoe": fp.Horseshoe(),
    "laplace": fp.Laplace(),
    "gaussian": fp.Gaussian(),
}

# Posteriors exp(-(x - f)^2 / 2) h(f / s) / s, from 60-digit quadrature checked by a second route.
# prob_bump is P(|f| > |x| / 2).
_REFERENCE = np.genfromtxt(
    Path(__file__).parent / "data" / "scalar_posteriors.csv",
    delimiter=",",
    names=True,
    dtype=None,
    encoding="utf-8",
)
LEVELS = {"q025": 0.025, "q500": 0.5, "q975": 0.975}


def reference(family, **options):
    """A family's reference posteriors, and the model that has them as its coefficients."""
    rows = _REFERENCE[_REFERENCE["family"] == family]
    prior = fp.SeriesPrior(FAMILIES[family], rows["s"])
    return rows, fp.SequenceModel(rows["x"], 1, prior, **options)


def z_scores(events, probability, batches=40):
    """How many Monte Carlo errors the frequency of (chain, draw, ...) events is from the truth.

    The error comes from batch means, but is never taken below that of independent draws.
    """
    pooled = events.reshape(batches, -1, *events.shape[2:])
    error = pooled.mean(axis=1).std(axis=0, ddof=1) / np.sqrt(batches)
    count = events.shape[0] * events.shape[1]
    floor = np.sqrt((probability * (1 - probability) + 1 / count) / count)
    return abs(pooled.mean(axis=(0, 1)) - probability) / np.clip(error, floor, 5 * floor)
