"""Families as mixtures of normals: z is N(0, u), for a random variance u."""

import math

import numpy as np

from ..checks import Floats
from ..families import Cauchy, Family, Gaussian, Horseshoe, Laplace, PExponential, Student
from ..kernels.horseshoe import draw_mixing_variances

# The cusp of a smaller power stalls the moves, whatever guides them.
LEAST_POWER = 0.8
# Sizes of z are held within this range, so that its square and the variances stay finite.
SIZES = (1e-50, 1e50)


def guide_for(family: Family) -> Family:
    """The family itself if its variances can be drawn, or else the most similar that can."""
    if isinstance(family, Student | Cauchy | Horseshoe | Laplace | Gaussian):
        return family
    if math.isfinite(family.tail_index):
        return Student(family.tail_index)
    return Gaussian() if isinstance(family, PExponential) and family.p > 1.5 else Laplace()


def mixing_variances(guide: Family, z: Floats, rng: np.random.Generator) -> Floats:
    """A draw of each u given its z."""
    sizes, variances = abs(z).clip(*SIZES), np.ones(len(z))
    if isinstance(guide, Student | Cauchy):
        df = guide.tail_index
        variances = (df + sizes**2) / rng.chisquare(df + 1, len(z))
    elif isinstance(guide, Laplace):
        variances = 1 / rng.wald(1 / sizes, 1)
    elif isinstance(guide, Horseshoe):
        draw_mixing_variances(sizes, rng, variances)
    return variances
