"""The prior of the components' variances, MacKay's update under it, and what it may have missed.

Let M invert the covariance of the data g, and q = M g. The evidence is stationary in a component's
variance where its energy q' C_j q equals its trace tr(M C_j), and MacKay's update multiplies the
variance by their ratio. The prior adds to the trace: a price for each degree of freedom, and one
for roughness. The prices, the first shares and the allowances were set on random test problems.
"""

import math
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from .components import Components

# Twice the log odds against a degree of freedom. A sparse component is one of some sixty rivals
# that noise could favour, which gives 2 log(60).
SMOOTH_PRICE, SPARSE_PRICE = 0.5, 8.0
# Twice the log odds against a component that is as rough as the whole fit. Without this, a wave
# that the operator all but erases could explain some noise at any height.
ROUGHNESS_PRICES = {"smooth": 0.3, "wave": 20.0, "bump": 4.0, "edge": 1.0}
# The same against a smooth one that is as large as the fit, for the slow waves that it erases.
SIZE_PRICE = 2.0
# The sparse components enter after two steps, each with this much of a degree of freedom. Sharp
# edges, which have no neighbours to pool with, get twice that. The prices then rise to their
# full height over four more.
ENTRY, FIRST_SHARE, RAMP = 1, 0.02, 4
# A component rests at this share, from which it can return, and is left out below thrice that.
RESTING_SHARE = 1e-3
# MacKay's ratio is raised to this power, which saves a fifth of the steps.
OVERRELAXATION = 1.3
# A variance of this many times the signal's is as good as unbounded.
VAGUENESS = 300.0
# The band allows for a random walk that the data would just fail to detect. A variance that k
# degrees of freedom inform is uncertain by about sqrt(4 + k) of them. Where they see nothing, it
# has up to this many times that in variance.
UNDETECTED, STEEPEST_WALK = 0.06, 10.0
# A square wave's first overtone has this share of the tone's power.
OVERTONE_SHARE = 1 / 9
# Few degrees of freedom, k, say little of a variance: the band takes 1 + this / (1 + k)^2 times it.
SPARE_FREEDOM = 100.0


class Usage(NamedTuple):
    """How a fit under these variances uses each component."""

    parts: Components
    variances: Floats
    energies: Floats
    traces: Floats

    @property
    def shares(self) -> Floats:
        """The degrees of freedom that each takes."""
        return self.variances * self.traces

    def revised(self, variances: Floats, mean: Floats, step: int) -> tuple[Floats, Floats]:
        """The next variances, with the resting ones and without."""
        parts, crowding = self.parts, self._crowding
        # Neighbours that share a degree of freedom pay for it once, but two jumps are two.
        unpaid = np.where(parts.sharp_edges, abs(1 - crowding), 1 - crowding).clip(0, 1)
        cost = self.traces * (1 + np.clip((step - ENTRY) / RAMP, 0, 1) * self._prices * unpaid)
        whole = np.array([np.sum(np.diff(mean, order) ** 2) + 1e-30 for order in (1, 2)])
        cost += parts.by_kind(ROUGHNESS_PRICES) * parts.roughness / whole[parts.orders - 1]
        cost += 1 / VAGUENESS + SIZE_PRICE * parts.smooth / (np.var(mean) + 1e-30)
        variances = parts.pooling @ (variances * (self.energies / cost) ** OVERRELAXATION)
        if step >= ENTRY:
            entering = FIRST_SHARE * (step == ENTRY) * ~parts.smooth * (1 + parts.sharp_edges)
            variances = np.maximum(variances, np.maximum(entering, RESTING_SHARE) / cost)
        return variances, variances * (variances * cost > 3 * RESTING_SHARE)

    def log_prior(self) -> float:
        """What the degrees of freedom have cost."""
        crowding = self._crowding
        paid = np.where(crowding < 1, 1 - crowding / 2, 0.5 / np.maximum(crowding, 1))
        return -float(np.sum(self._prices * self.shares * paid)) / 2

    def undetected(self, freedom: float) -> Floats:
        """The further variances that these data cannot rule out, for the band to allow for."""
        parts, traces = self.parts, self.traces
        walk = UNDETECTED * math.sqrt(4 + freedom) / (parts.size * (traces + 1 / STEEPEST_WALK))
        # The prices hold a tone's variance down, so its power is taken from the mean itself.
        octaves = OVERTONE_SHARE * (parts.octaves @ (self.variances**2 * self.energies / 2))
        octaves /= 1 + octaves * (parts.neighbours @ traces) / SPARSE_PRICE
        spare = self.variances * SPARE_FREEDOM / (1 + freedom) ** 2
        return np.asarray(parts.sharp_edges * walk + octaves + spare)

    @property
    def _prices(self) -> Floats:
        return np.where(self.parts.smooth, SMOOTH_PRICE, SPARSE_PRICE)

    @property
    def _crowding(self) -> Floats:
        """The freedom of each one together with the neighbours that could stand in for it."""
        return np.where(self.parts.smooth, self.shares, self.parts.neighbours @ self.shares)
