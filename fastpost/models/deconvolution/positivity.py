"""Non-negative draws: each normal draw moves to the nearest function that has no negative value.

Distance is the posterior's own, so a draw still fits the data as well as the constraint allows, and
it is exactly zero wherever the constraint binds or the data cannot tell it from zero.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ... import student
from ...checks import Array, Floats
from ...kernels.deconvolution.zeros import zero_smallest
from ...parallel import stop_if_asked
from ..base import IndependentModel, Variable

# In opposite pairs, whose mean errs by less than a twentieth of the sd.
PAIRS = 160
# Expectation propagation moves this far towards each new site.
DAMPING = 0.4


@dataclass(frozen=True, eq=False, repr=False)
class DrawnModel(IndependentModel, kind="drawn"):
    """Each of these curves is equally likely."""

    examples: Floats

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable(self.examples.shape[1:], ("x",))}

    def moments(self) -> tuple[Floats, Floats]:
        unit = abs(self.examples).max() or 1.0
        return self.examples.mean(axis=0), unit * np.std(self.examples / unit, axis=0)

    def draw(self, seeds: Array) -> Floats:
        picks = [
            np.random.default_rng(seed).integers(len(self.examples)) for seed in seeds.tolist()
        ]
        return self.examples[picks]


def revised_sites(sites: Floats, mean: Floats, variance: Floats, floor: float) -> Floats:
    """Normal factors, as precisions and pulls, that give f the moments of max(f, floor).

    They let the constraint take part while the prior is learnt.
    """
    precision, pull = sites[0], sites[1] - sites[0] * floor
    others = np.maximum(1 / variance - precision, 1e-6 / variance)
    # Three sds below the floor, a value is held to a hundredth of its sd, which is enough.
    z = np.maximum(((mean - floor) / variance - pull) / np.sqrt(others), -3)
    above, density = special.ndtr(z), np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    height = z * above + density
    spread = np.minimum(above - height * (height - z), 1)
    precision = precision + DAMPING * (others * (1 / spread - 1) - precision)
    pull += DAMPING * (np.sqrt(others) * (height / spread - z) - pull)
    return np.array([precision, pull + precision * floor])


def projected_draws(mean: Floats, root: Floats, gram: Floats) -> Floats:
    """A column for each draw of mean + root z, with z moved as little as makes it non-negative.

    Its smallest values are then zero, as many as move the data by less than their noise: by less
    than 1 under the Galerkin matrix, `gram`.
    """
    from scipy.optimize import nnls

    rng, sd = np.random.default_rng(0), np.linalg.norm(root, axis=1)
    normals = rng.standard_normal((root.shape[1], PAIRS)) * [
        student.scale(rng) for _ in range(PAIRS)
    ]
    errors, directions = normals.T @ root.T, root / sd[:, None]
    draws, gram = mean + np.vstack([errors, -errors]), np.ascontiguousarray(gram)
    for draw in draws:
        stop_if_asked()
        if draw.min() < 0:
            # Lawson and Hanson's least distance programme.
            system = np.vstack([directions.T, -draw / sd])
            residual = system @ nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0]
            draw += root @ residual[:-1] / (1 - residual[-1])
        zero_smallest(draw, np.argsort(draw), gram)
    return np.asarray(draws.T)
