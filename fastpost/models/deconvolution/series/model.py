"""A wavelet series seen through any linear map, with known noise."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ....blas import one_blas_thread
from ....checks import Floats
from ....families import Family
from ....kernels.adaptation import Adaptation, step_factor
from ...base import ACCEPTANCE, Draws, Model, State, Variable
from ..errors import RootErrors
from .hamiltonian import BasisPosterior, Potential, trajectory
from .likelihood import LinearLikelihood
from .metric import Metric, measure_curvature
from .prior import BandPrior
from .pyramid import GridBasis

STEP = Adaptation(target=0.8, rate=1.5, delay=2.0)
# A trajectory of this duration takes a well-preconditioned normal to an independent draw.
QUARTER_TURN = math.pi / 2
MOST_STEPS = 6
REACHES = (0.25, 0.9)
# For the mass matrix alone: a value's chance to lie above the floor rises from the least, where the
# guess is on it, to 1 where the guess is this share of its size higher. Both are rough guesses.
LEAST_CHANCE, SURE_HEIGHT = 0.1, 0.2


@dataclass(frozen=True, eq=False, repr=False)
class SeriesModel(Model, kind="linear_series"):
    """f = offset + unit * max(the series, the likelihood's floor).

    `slab` is the precision of a normal factor that trims each band's tails. `guess` is a series
    near the posterior; it starts the chains and tunes them, and leaves the posterior as it is.
    Each draw also takes one of the `further` errors, which an uncertain operator causes.
    """

    likelihood: LinearLikelihood
    prior: BandPrior
    family: Family
    wavelet: str
    slab: Floats
    guess: Floats
    offset: float = 0.0
    unit: float = 1.0
    further: RootErrors | None = None

    @property
    def warmup(self) -> int:
        return 100

    def variables(self) -> dict[str, Variable]:
        shape, data = self.guess[self.likelihood.operator.shown].shape, self.likelihood.data.shape
        return {
            "f": Variable(shape, _dims("", len(shape))),
            "fitted": Variable(data, _dims("data_", len(data))),
        }

    @one_blas_thread()
    def start(self, rng: np.random.Generator) -> State:
        """The guess's coefficients, plus noise of about the posterior's size."""
        target, log_scales = self.target, self.prior.centres.copy()
        metric = Metric(target.curvature, target.inverse_scales(log_scales) ** 2 + target.slab)
        coefficients = target.basis.analyse(self.guess) + metric.solve(metric.momentum(rng))
        return {"coefficients": coefficients, "log_scales": log_scales, "step": np.array([0.7])}

    @one_blas_thread()
    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        coefficients, log_scales, likelihood = (
            state["coefficients"],
            state["log_scales"],
            self.likelihood,
        )
        for row, sweep in enumerate(sweeps):
            potential = Potential(self.target, coefficients, log_scales, rng)
            steps = min(math.ceil(self._duration / state["step"][0]), MOST_STEPS)
            step = min(state["step"][0], self._duration / steps) * rng.uniform(0.7, 1.1)
            start, end, acceptance = trajectory(potential, step, steps, rng)
            point = end if rng.random() < acceptance else start
            coefficients[:], log_scales[:] = point.coefficients, point.log_scales
            factor = step_factor(STEP, sweep, warmup, acceptance)
            state["step"][0] = min(state["step"][0] * factor, 2 * QUARTER_TURN)
            shown = point.values[likelihood.operator.shown]
            further = self.further.draw(rng) if self.further else 0
            out["f"][row] = self._function(shown + further)
            out["fitted"][row] = likelihood.predicted(self._function(point.values))
            out[ACCEPTANCE][row] = acceptance

    def _function(self, series: Floats) -> Floats:
        return self.offset + self.unit * np.maximum(series, self.likelihood.floor)

    @functools.cached_property
    def target(self) -> BasisPosterior:
        above = np.clip((self.guess - self.likelihood.floor) / SURE_HEIGHT, LEAST_CHANCE, 1)
        curvature = measure_curvature(self.likelihood, self._basis, above, self._variances)
        # A log scale that k coefficients inform is known to about 1 / sqrt(k).
        seen = self.prior.pyramid.sums(1 - 1 / (1 + curvature.diagonal * self._variances))
        reach, slab = np.clip(3 / np.sqrt(1 + seen), *REACHES), self.slab[self.prior.pyramid.bands]
        return BasisPosterior(
            self.likelihood, self.prior, self.family, self._basis, curvature, slab, reach
        )

    @functools.cached_property
    def _basis(self) -> GridBasis:
        return GridBasis(self.prior.pyramid, self.wavelet, self.guess.shape)

    @functools.cached_property
    def _variances(self) -> Floats:
        """Typical prior variances of the coefficients."""
        scales = np.exp(self.prior.centres).take(self.prior.pyramid.bands)
        return np.asarray(self._basis.analyse(self.guess) ** 2 + 2 * scales**2)

    @functools.cached_property
    def _duration(self) -> float:
        """Trajectories are longer where well-determined coefficients lie outside the core."""
        curvature = self.target.curvature
        outside = np.delete(curvature.diagonal * self._variances, curvature.core).max(initial=0)
        return QUARTER_TURN * math.sqrt(1 + outside)


def _dims(prefix: str, count: int) -> tuple[str, ...]:
    names = ("point",) if count == 1 else ("plane", "row", "column")[-count:]
    return tuple(prefix + name for name in names)
