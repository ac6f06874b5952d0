"""A wavelet series seen through any linear map, with noise."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ...blas import one_blas_thread
from ...checks import Floats
from ...families import Family
from ...kernels.adaptation import Adaptation, step_factor
from ...values import Value
from ..base import ACCEPTANCE, Draws, Model, State, Variable
from .hamiltonian import BasisPosterior, PhasePoint, Potential, trajectory
from .likelihood import LinearLikelihood
from .metric import Metric, measure_curvature
from .prior import BandPrior
from .pyramid import Shape, ShiftedBasis
from .readout import Readout
from .tails import TailLimits

AXES = {1: ("point",), 2: ("row", "column")}
STEP = Adaptation(target=0.8, rate=1.5, delay=2.0)
# A trajectory of this duration takes a well-preconditioned normal to an independent draw.
QUARTER_TURN = math.pi / 2
REACHES = (0.25, 0.9)


@dataclass(frozen=True, eq=False, repr=False)
class Component(Value, kind="mixture_component"):
    """One basis and family of the mixture, and the log scales and step that its chains start at."""

    wavelet: str
    family: Family
    shift: Shape
    log_scales: Floats
    step: float = 0.7


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Model, kind="deconvolution_mixture"):
    """An equal mixture of the posteriors of the `components`, which take sweeps in turn.

    The likelihood is exp(-misfit / noise^2). With `least_noise` the factor `noise` is only a
    start: it is learnt, under a prior that is flat from about that bound up to `most_noise`.
    `guess` is a function near the posterior; it starts the chains and tunes them, and leaves the
    posterior as it is. An `tail_limits` trims the prior's tails.
    """

    likelihood: LinearLikelihood
    prior: BandPrior
    components: tuple[Component, ...]
    guess: Floats
    readout: Readout
    tail_limits: TailLimits | None = None
    noise: float = 1.0
    least_noise: float | None = None
    most_noise: float | None = None
    warmup_rounds: int = 30
    most_steps: int = 6

    @property
    def warmup(self) -> int:
        return self.warmup_rounds * len(self.components)

    @functools.cached_property
    def targets(self) -> list[BasisPosterior]:
        return [self.target(component) for component in self.components]

    def variables(self) -> dict[str, Variable]:
        shape, data = self.readout.window, self.likelihood.data.shape
        return {
            "f": Variable(shape, AXES[len(shape)]),
            "fitted": Variable(data, tuple(f"data_{axis}" for axis in AXES[len(data)])),
        }

    @one_blas_thread()
    def start(self, rng: np.random.Generator) -> State:
        count = len(self.components)
        return {
            "coefficients": np.array([self._scattered(index, rng) for index in range(count)]),
            "log_scales": np.array([component.log_scales for component in self.components]),
            "noise": np.full(count, self.noise),
            "step": np.array([component.step for component in self.components]),
        }

    @one_blas_thread()
    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        for row, sweep in enumerate(sweeps):
            turn, index = divmod(sweep, len(self.components))
            point, acceptance = self.move(state, index, rng, turn, turn + (sweep < warmup))
            if sweep >= warmup:
                function = self.readout.in_units(point.values)
                out["f"][row] = self.readout.present(function, rng)
                out["fitted"][row] = self.likelihood.operator.apply(function)
            out[ACCEPTANCE][row] = acceptance

    def move(
        self, state: State, index: int, rng: np.random.Generator, turn: int, tuning_turns: int
    ) -> tuple[PhasePoint, float]:
        """Move one component. Returns its new state and the move's chance of acceptance."""
        coefficients, log_scales = state["coefficients"][index], state["log_scales"][index]
        weight, step = state["noise"][index] ** -2, state["step"][index]
        potential = Potential(self.targets[index], coefficients, log_scales, weight, rng)
        duration = self._durations[index]
        steps = min(math.ceil(duration / step), self.most_steps)
        step = min(step, duration / steps) * rng.uniform(0.7, 1.1)
        start, end, acceptance = trajectory(potential, step, steps, rng)
        point = end if rng.random() < acceptance else start
        coefficients[:], log_scales[:] = point.coefficients, point.log_scales
        factor = step_factor(STEP, turn, tuning_turns, acceptance)
        state["step"][index] = min(state["step"][index] * factor, 2 * QUARTER_TURN)
        if self.least_noise is not None:
            squares = 2 * point.misfit + self._observed * self.least_noise**2
            noise = math.sqrt(squares / rng.chisquare(self._observed - 1))
            if self.most_noise is None or noise <= self.most_noise:
                state["noise"][index] = noise
        return point, acceptance

    @functools.cached_property
    def _observed(self) -> int:
        return int(np.count_nonzero(self.likelihood.weights))

    @functools.cached_property
    def _durations(self) -> list[float]:
        """Trajectories are longer where well-determined coefficients lie outside the core."""
        durations = []
        for component, target in zip(self.components, self.targets, strict=True):
            information = target.curvature.diagonal * self._variances(component, target.basis)
            outside = np.delete(information, target.curvature.core).max(initial=0)
            durations.append(QUARTER_TURN * math.sqrt(1 + outside))
        return durations

    def _variances(self, component: Component, basis: ShiftedBasis) -> Floats:
        """Typical prior variances of the coefficients, in units of the noise."""
        scales = np.exp(component.log_scales).take(self.prior.pyramid.bands)
        return np.asarray((basis.analyse(self.guess) ** 2 + 2 * scales**2) / self.noise**2)

    def target(self, component: Component) -> BasisPosterior:
        domain = self.likelihood.operator.domain
        basis = ShiftedBasis(self.prior.pyramid, component.wavelet, component.shift, domain)
        variances = self._variances(component, basis)
        curvature = measure_curvature(self.likelihood, basis, self.guess, variances)
        slab = np.zeros(len(variances))
        if self.tail_limits is not None:
            slab = self.tail_limits.slab(basis, component.log_scales)
        # A log scale that k coefficients inform is known to about 1 / sqrt(k).
        seen = self.prior.pyramid.sums(1 - 1 / (1 + curvature.diagonal * variances))
        reach = np.clip(3 / np.sqrt(1 + seen), *REACHES)
        return BasisPosterior(
            self.likelihood, self.prior, component.family, basis, curvature, slab, reach
        )

    def _scattered(self, index: int, rng: np.random.Generator) -> Floats:
        """The guess's coefficients, plus noise of about the posterior's size."""
        target = self.targets[index]
        precisions = target.inverse_scales(self.components[index].log_scales) ** 2
        metric = Metric(target.curvature, self.noise**-2, precisions)
        return target.basis.analyse(self.guess) + metric.solve(metric.momentum(rng))
