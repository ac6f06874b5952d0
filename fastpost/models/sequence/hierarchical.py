"""The sequence model under the hierarchical Gaussian prior, whose smoothness S is unknown."""

import functools
from dataclasses import dataclass

import numpy as np

from ...checks import Floats
from ...kernels.sequence import hierarchical
from ...priors import log_ranks
from ..base import ACCEPTANCE, Draws, Sampler, State, Variable

# The first grid of log S reaches past any mass, and each later one spans the last one's mass.
LOG_SMOOTHNESS_RANGE = (-40.0, 8.0)
GRID_POINTS, MOST_GRID_POINTS = 129, 2049
GRID_DEPTH, FINEST_STEP = 35.0, 1e-9
# The trapezoid rule's error is about the square of the gap between its even and odd points.
GRID_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class SmoothnessSampler(Sampler):
    """Draws f and S from whitened data, by the collapsed or the non-centred Gibbs sampler."""

    data: Floats
    gains: Floats
    rate: float
    noncentred: bool

    @functools.cached_property
    def log_ranks(self) -> Floats:
        return log_ranks(self.data.size)

    @functools.cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Values of S that resolve its posterior, and the logs of their unnormalised masses."""
        low, high = np.subtract(LOG_SMOOTHNESS_RANGE, np.log(self.rate))
        points = GRID_POINTS
        while True:
            logs, step = np.linspace(low, high, points, retstep=True)
            values = np.exp(logs)
            arguments = self.data, self.gains, self.log_ranks
            masses = np.array([hierarchical.log_marginal(*arguments, value) for value in values])
            masses += logs - self.rate * values + np.log(self.rate * step)
            first, last = np.flatnonzero(masses >= masses.max() - GRID_DEPTH)[[0, -1]]
            even, odd = (np.logaddexp.reduce(masses[parity::2]) for parity in range(2))
            if last - first < points // 2 and step > FINEST_STEP:
                low, high = logs[first] - step, logs[last] + step
            elif abs(even - odd) > GRID_TOLERANCE and points < MOST_GRID_POINTS:
                points = 2 * points - 1
            else:
                return values, masses

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable(self.data.shape, ("coefficient",)), "smoothness": Variable()}

    def start(self, rng: np.random.Generator) -> State:
        values, masses = self.grid
        smoothness = values[np.argmax(masses + rng.gumbel(size=masses.size))]
        return {"walk": np.array([smoothness, np.log(values[-1] / values[0]) / 10])}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        model = self.data, self.gains, self.log_ranks, self.rate, self.noncentred
        chain = state["walk"], rng, sweeps.start, warmup
        hierarchical.sweep_smoothness(*model, *chain, out["f"], out["smoothness"], out[ACCEPTANCE])
