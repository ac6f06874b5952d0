"""An inverse problem whose prior's scales, tau k^(-1/2 - S), are learnt with f and theta."""

import math

import numpy as np

from ...kernels.families import HUGE
from ...kernels.inverse.scales import Hyperprior, Series, update_scales
from ...operators import made_real
from ...priors import log_ranks
from ..base import Draws, Sampler, State, Variable
from .samplers import InverseSampler

# The prior sd of log tau round its first value: two of them span a factor of 400 either way.
TAU_SPREAD = 3.0


class LearntScales(Sampler):
    """Alternates updates of the scales with the sweeps of a sampler that takes them as given.

    With a `rate`, S is exponential at that rate and tau is fixed. Without, the rate is 1.
    """

    def __init__(self, given: InverseSampler, rate: float | None) -> None:
        self.given, self.log_ranks = given, log_ranks(given.size)
        centre = math.log(given.model.scales[0])
        self.hyperprior = Hyperprior(rate or 1.0, centre, 0.0 if rate else TAU_SPREAD)

    def variables(self) -> dict[str, Variable]:
        names = ["smoothness", "tau"] if self.hyperprior.spread else ["smoothness"]
        return self.given.variables() | dict.fromkeys(names, Variable())

    def start(self, rng: np.random.Generator) -> State:
        decay = np.array([self.hyperprior.centre, rng.random() / max(self.hyperprior.rate, 1)])
        return self.given.start(rng) | {"decay": decay}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        model, family, decay = self.given.model, self.given.prior.family, state["decay"]
        for row, sweep in enumerate(sweeps):
            scales = np.exp(decay[0] - (0.5 + decay[1]) * self.log_ranks).clip(1 / HUGE)
            rows = {name: draws[row : row + 1] for name, draws in out.items()}
            self.given.advance(
                state | {"scales": scales}, rng, range(sweep, sweep + 1), warmup, rows
            )
            out["smoothness"][row] = decay[1]
            if "tau" in out:
                out["tau"][row] = math.exp(decay[0])
            gains, y = made_real(self.given.operator_at(state) / model.noise, model.y)
            series = Series(y, np.atleast_2d(gains), gains.ndim == 1, self.log_ranks, state["f"])
            update_scales(family, self.hyperprior, series, decay, rng)
