"""The one criterion of the noise's model: the predictive likelihood of the frames.

Once whitened, a frame's contrasts are independent normals of variance sigma^2 (1 + s_k). The
signal's share s falls with the degree k, along one of many profiles. Each frame draws its own
profile, with chances that are learnt from the other frames.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats
from .frames import even_polynomials, trend_size

# A profile falls as a random walk's does, to one of these powers: a kink's is 2.
POWERS = (1, 2, 4, 8)
# A signal of limited bandwidth stands at one of these heights, then falls so many times a degree.
HEIGHTS, EDGE_FALL = 10.0 ** np.array([1, 2, 3, 4, 5, 7]), 10.0
CROSSINGS = 12
# Profiles this far above the noise at every degree hide it.
HIDING = 1e6
LEARNING_ROUNDS = 2
# A richer model must gain this much log likelihood: odds of about 50 to 1.
MARGIN = 4.0


class Profiles(NamedTuple):
    """A row of 1 + s for each profile, the first being noise alone, its prior chance, the
    power by which it falls, and whether it hides the noise."""

    variances: Floats
    chances: Floats
    powers: Floats
    hiding: Array
    length: int


@functools.cache
def profiles_for(length: int) -> Profiles:
    lags, polynomials = np.arange(length), even_polynomials(length)[trend_size(length) :]
    walk = -((polynomials @ abs(lags[:, None] - lags)) * polynomials).sum(axis=1)
    walk /= walk[-1]
    crossings = np.geomspace(walk[0], 1, CROSSINGS)
    rows = [(np.inf, 0 * walk)]
    for power in POWERS:
        beyond = np.array([3.0, 10, 30, HIDING]) ** (-1 / power)
        rows += [(power, (walk / crossing) ** power) for crossing in (*crossings, *beyond)]
    for height in HEIGHTS:
        for end in np.linspace(0.15, 0.9, CROSSINGS) * walk.size:
            rows.append((np.inf, 1 / (1 / height + EDGE_FALL ** (np.arange(walk.size) - end))))
    powers, shares = map(np.array, zip(*rows, strict=True))
    chances = np.append(0.5, np.full(len(rows) - 1, 0.5 / (len(rows) - 1)))
    return Profiles(1 + shares, chances, powers, shares[:, -1] > HIDING / 2, length)


class Evidence(NamedTuple):
    """Frames under each profile: their sums of squares, shaped (..., frame, profile), and the
    log determinants. `degrees` is the number of contrasts in a frame."""

    squares: Floats
    log_determinants: Floats
    chances: Floats
    degrees: int

    @classmethod
    def of(cls, contrasts: Floats, profiles: Profiles, allowed: Array | slice) -> "Evidence":
        """Of contrasts from some degree up."""
        variances = profiles.variances[allowed, -contrasts.shape[-1] :]
        chances = profiles.chances[allowed]
        squares = contrasts**2 @ (1 / variances).T
        log_determinants = np.log(variances).sum(axis=1)
        return cls(squares, log_determinants, chances / chances.sum(), contrasts.shape[-1])

    def scores(self, *, learnt: bool) -> tuple[Floats, Floats]:
        """Each frame's log likelihood whatever its sigma, and the profiles' chances.

        Chances that are `learnt` follow Dirichlet's rule, with each frame left out of its own.
        """
        logs = -(self.degrees * np.log(self.squares) + self.log_determinants) / 2
        top = logs.max(axis=-1, keepdims=True)
        likelihoods, overall = np.exp(logs - top), self.chances
        joint, count = likelihoods * overall, logs.shape[-2]
        for _ in range(LEARNING_ROUNDS * learnt):
            shares = joint / joint.sum(axis=-1, keepdims=True)
            totals = shares.sum(axis=-2, keepdims=True)
            joint = likelihoods * (np.maximum(totals - shares, 0) + self.chances) / count
            overall = (totals[..., 0, :] + self.chances) / (count + 1)
        return np.log(joint.sum(axis=-1)) + top[..., 0], overall
