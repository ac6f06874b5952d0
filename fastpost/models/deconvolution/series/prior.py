"""Independent wavelet coefficients, with a scale for each band that the data choose."""

import functools
from dataclasses import dataclass

import numpy as np

from ....checks import Floats
from ....values import Value
from .pyramid import WaveletGrid


@dataclass(frozen=True, eq=False, repr=False)
class BandPrior(Value, kind="band_prior"):
    """c_j = s_b z_j for coefficient j of band b, with z_j from a family.

    log s_b - centres[b] is a normal random walk from coarse bands to fine ones. Its steps, and a
    drift that all share, have sd `spread`. So bands that the data cannot see continue the decay of
    those that they can.
    """

    pyramid: WaveletGrid
    centres: Floats
    spread: float
    root_factor: float = 2.0
    """The smooth band's log scale is this many times less certain than a step between levels."""

    @functools.cached_property
    def precision(self) -> Floats:
        """The inverse covariance of the log scales."""
        steps = np.eye(len(self.centres))
        steps[np.arange(1, len(steps)), self.pyramid.parents] = -1
        steps[0, 0] = 1 / self.root_factor
        covariance = np.linalg.inv(steps.T @ steps) + np.outer(*[self.pyramid.levels] * 2)
        return np.linalg.inv(covariance) / self.spread**2
