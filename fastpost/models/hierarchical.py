"""The sequence model under the hierarchical Gaussian prior, whose smoothness S is unknown."""

import functools
from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..kernels import hierarchical
from .base import ACCEPTANCE, Draws, Sampler, State, Variable

# The first grid of log S reaches past any mass, and each later one spans the last one's mass.
LOG_SMOOTHNESS_RANGE = (-40.0, 8.0)
GRID_POINTS = 257
GRID_DEPTH = 35.0


@dataclass(frozen=True, eq=False)
class SmoothnessSampler(Sampler):
    """Draws f and S from whitened data, by the collapsed or the non-centred Gibbs sampler."""

    data: Floats
    gains: Floats
    rate: float
    noncentred: bool

    @functools.cached_property
    def log_ranks(self) -> Floats:
        return np.log(np.arange(1.0, self.data.size + 1))

    @functools.cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Values of S that resolve its posterior, and the logs of their unnormalised masses."""
        low, high = np.subtract(LOG_SMOOTHNESS_RANGE, np.log(self.rate))
        while True:
            logs, step = np.linspace(low, high, GRID_POINTS, retstep=True)
            values = np.exp(logs)
            arguments = self.data, self.gains, self.log_ranks
            masses = np.array([hierarchical.log_marginal(*arguments, value) for value in values])
            masses += logs - self.rate * values + np.log(self.rate * step)
            first, last = np.flatnonzero(masses >= masses.max() - GRID_DEPTH)[[0, -1]]
            if last - first > GRID_POINTS // 2:
                return values, masses
            low, high = logs[first] - step, logs[last] + step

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
        chain = state["walk"], rng, sweeps.start, sweeps.start < warmup
        hierarchical.sweep_smoothness(*model, *chain, out["f"], out["smoothness"], out[ACCEPTANCE])
