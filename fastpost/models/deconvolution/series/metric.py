"""The mass matrix of the Hamiltonian moves: the posterior precision, as far as is affordable.

Wavelets nearly diagonalise a blur. They fail to at gaps and ends, and where the kernel's
spectrum drops within one level. So the coefficients that the data determine best, the core,
get their exact Galerkin matrix, and the others only its diagonal.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from ....checks import Array, Floats
from ....parallel import stop_if_asked
from .likelihood import LinearLikelihood
from .pyramid import GridBasis

# Factorising this many takes a third of a sweep of 2048 points.
LARGEST_CORE = 400
# Below this ratio of the data's precision to the prior's, the diagonal is enough.
LEAST_INFORMATION = 0.3
# Random probes estimate the diagonal to about 20%.
PROBES = 40
# Added to the core's diagonal, relative to it, so that rounding leaves it positive definite.
JITTER = 1e-11


class Curvature(NamedTuple):
    """The misfit's Hessian in a basis: its diagonal, and its block at the indices `core`."""

    diagonal: Floats
    core: Array
    block: Floats


def measure_curvature(
    likelihood: LinearLikelihood, basis: GridBasis, above: Floats, variances: Floats
) -> Curvature:
    """For coefficients of about these prior variances."""
    rng, diagonal = np.random.default_rng(0), np.zeros(len(variances))
    for _ in range(PROBES):
        stop_if_asked()
        diagonal += basis.analyse(likelihood.probe(above, rng)) ** 2 / PROBES
    information = diagonal * variances
    best = np.argsort(-information)[:LARGEST_CORE]
    core = np.sort(best[: max(np.count_nonzero(information > LEAST_INFORMATION), 1)])
    block = np.empty((len(core), len(core)), order="F")
    for column, index in enumerate(core):
        stop_if_asked()
        unit = np.zeros(len(variances))
        unit[index] = 1
        block[:, column] = basis.analyse(likelihood.curvature(basis.synthesise(unit), above))[core]
    diagonal[core] = abs(block.diagonal())
    np.fill_diagonal(block, diagonal[core] * (1 + JITTER))
    return Curvature(diagonal, core, block)


class Metric:
    """The matrix M = curvature + diag(added), where `added` may be the longer."""

    def __init__(self, curvature: Curvature, added: Floats) -> None:
        self.core = curvature.core
        masses = added.copy()
        masses[: len(curvature.diagonal)] += curvature.diagonal
        self.inverse = 1 / masses
        block = curvature.block.copy("F")
        np.fill_diagonal(block, block.diagonal() + added[self.core])
        self.factor, failed = lapack.dpotrf(block, lower=True, overwrite_a=True, clean=False)
        if failed:
            self.factor = np.diag(np.sqrt(masses[self.core]))

    def momentum(self, rng: np.random.Generator) -> Floats:
        """A draw from N(0, M)."""
        normals = rng.standard_normal(len(self.inverse))
        momentum = normals / np.sqrt(self.inverse)
        momentum[self.core] = blas.dtrmv(self.factor, normals[self.core], lower=True)
        return momentum

    def solve(self, vector: Floats) -> Floats:
        """M^-1 times a vector."""
        solution = vector * self.inverse
        half = blas.dtrsv(self.factor, vector[self.core], lower=True)
        solution[self.core] = blas.dtrsv(self.factor, half, lower=True, trans=1)
        return solution
