"""How large a wavelet coefficient can plausibly be, going by a first estimate of the function.

Nothing in the data checks a heavy tail in a band that the operator erases. Left alone, such
coefficients fill the posterior with spikes far larger than anything that was seen.
"""

import functools
from dataclasses import dataclass

import numpy as np

from ...checks import Floats
from ...values import Value
from .pyramid import ShiftedBasis, corner


@dataclass(frozen=True, eq=False, repr=False)
class TailLimits(Value, kind="tail_limits"):
    """An estimate of the function, for a pyramid of this depth.

    Limits are the same throughout a level unless they are `local`, which needs an estimate that
    has already found the function's features. A squared limit is `nearby` times the energy nearby,
    but at most `peak` times the level's peak energy. To that are added `scales` squared scales,
    which leaves the bulk of the prior alone.
    """

    values: Floats
    depth: int
    local: bool = False
    nearby: float = 20.0
    peak: float = 1.5
    scales: float = 900.0

    @functools.cached_property
    def energies(self) -> list[Floats]:
        """From coarse to fine, about the squared coefficient at each place, in any wavelet.

        No level falls below its parent by more than half, as a signal's jumps do, since the
        estimate lacks whatever the operator erased.
        """
        from scipy.ndimage import uniform_filter

        finer, found = self.values, []
        for width in 2 ** np.arange(1, self.depth + 1):
            smooth = uniform_filter(uniform_filter(self.values, width + 1), width + 1)
            detail = uniform_filter((finer - smooth) ** 2, width + 1)
            found.append(np.maximum(detail, 0) * width**self.values.ndim)
            finer = smooth
        found.reverse()
        for level in range(1, self.depth):
            found[level] = np.maximum(found[level], found[level - 1] / 2)
        return found

    def slab(self, basis: ShiftedBasis, log_scales: Floats) -> Floats:
        """One over each coefficient's squared limit. The coarsest have none."""
        pyramid = basis.pyramid
        levels, squares = pyramid.levels[pyramid.bands], np.full(pyramid.size, np.inf)
        for level, energy in enumerate(self.energies[1:], 2):
            peak = self.peak * energy.max()
            field = np.full(pyramid.shape, peak)
            if self.local:
                field[corner(energy.shape)] = self.nearby * energy
            squares[levels == level] = np.minimum(basis.averages(field)[levels == level], peak)
        return np.asarray(1 / (squares + self.scales * np.exp(2 * log_scales)[pyramid.bands]))
