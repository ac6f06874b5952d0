"""Builds a problem's model, and improves it by trial runs until it stops changing."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...checks import Floats
from ...families import Family
from ...models.deconvolution.likelihood import LinearLikelihood, PoissonCounts
from ...models.deconvolution.model import LinearModel
from ...models.deconvolution.pyramid import corner
from ...models.deconvolution.readout import Readout
from ...models.deconvolution.tails import TailLimits
from ...priors import SeriesPrior
from ...progress import Progress
from . import pilot
from .problem import Problem, band_prior, choose_units

# As shares of the data's variation: the least noise to learn, since on clean data chains would
# stall; the least to be told; and the least beside which single precision is harmless.
LEAST_LEARNT_NOISE, LEAST_NOISE, SINGLE_PRECISION_NOISE = 1e-4, 1e-6, 1e-3
# Trials are repeated, up to this many times, while they move the noise level by this factor.
MOST_TRIALS, UNSETTLED = 5, 2.0
# The wall at zero is this thin beside the posterior sd without it.
WALL_THICKNESS = 0.15


@dataclass
class Tuner:
    """The model so far. Its noise is `model.noise` times `sd`, in the user's units."""

    problem: Problem
    model: LinearModel
    sd: Floats
    seed: int
    threads: int | None

    def settle(self) -> Floats:
        """Tune the model, and return the weights of its components."""
        revise = self.problem.noise.revise
        with Progress("a first guess"):
            self._adopt(pilot.first_guess(self.model))
        if self.model.tail_limits is not None:
            self.model = replace(self.model, components=pilot.rescaled_components(self.model))
        for done in range(MOST_TRIALS):
            before = self.model.noise
            trials = self._run_trials()
            settled = 1 / UNSETTLED < self.model.noise / before < UNSETTLED
            if revise is not None:
                function = self.model.readout.in_units(self.model.guess)
                self._reweigh(revise(function, self.problem.operator.apply(function)))
            if settled and (done > 0 or revise is None):
                break
        if self.problem.nonnegative:
            # The weights stay as they are: against a wall, Haar's steps would win too easily.
            self._build_wall(trials)
            self._run_trials()
        if self.model.tail_limits is not None:
            self.model = replace(
                self.model, tail_limits=replace(self.model.tail_limits, local=True)
            )
        return pilot.trial_weights(trials)

    def _run_trials(self) -> list[pilot.Trial]:
        trials = pilot.trial_runs(self.model, self.seed, self.threads)
        weights = pilot.trial_weights(trials)
        self.model = replace(self.model, components=tuple(trial.component for trial in trials))
        if self.model.least_noise is not None:
            noise = float(weights @ [trial.noise for trial in trials])
            self.model = replace(self.model, noise=noise)
        self._adopt(np.average([trial.mean for trial in trials], 0, weights))
        return trials

    def _adopt(self, guess: Floats) -> None:
        self.model = replace(self.model, guess=guess)
        if self.model.tail_limits is not None:
            tail_limits = replace(self.model.tail_limits, values=guess[corner(self.problem.window)])
            self.model = replace(self.model, tail_limits=tail_limits)

    def _reweigh(self, sd: Floats) -> None:
        model = self.model
        likelihood = replace(model.likelihood, weights=model.likelihood.weights * self.sd / sd)
        # A factor that is learnt has already made up for what the old levels lacked.
        factor = 1.0 if model.least_noise is None else np.median(self.sd / sd)
        self.model, self.sd = replace(model, likelihood=likelihood, noise=model.noise * factor), sd

    def _build_wall(self, trials: list[pilot.Trial]) -> None:
        """A hard wall would stall the sampler. The little that passes this one is cut off."""
        from scipy.ndimage import uniform_filter

        model = self.model
        spreads = [trial.variance + (trial.mean - model.guess) ** 2 for trial in trials]
        variance = uniform_filter(np.average(spreads, 0, pilot.trial_weights(trials)), 5)
        wall = model.noise / (WALL_THICKNESS * np.sqrt(np.maximum(variance, LEAST_NOISE**2)))
        floor = -model.readout.offset / (model.readout.unit or 1)
        likelihood = replace(model.likelihood, wall=wall, floor=floor)
        self.model = replace(model, likelihood=likelihood, least_noise=None)


def first_model(problem: Problem, prior: Family | SeriesPrior | None) -> tuple[LinearModel, Floats]:
    """A model with a component for each candidate wavelet, and the noise levels it assumes."""
    noise, pyramid, seen = problem.noise, problem.pyramid, ~np.isnan(problem.y)
    as_given = isinstance(prior, SeriesPrior)
    typical = float(np.median(noise.sd[seen]))
    units = choose_units(problem, typical, centred=not as_given)
    variation = units.gain * units.unit or typical or 1.0
    sd, least = np.maximum(noise.sd, LEAST_NOISE * variation), LEAST_LEARNT_NOISE * variation
    if not noise.known and sd.max() < least:
        sd = np.full(sd.shape, least)
    # Single precision also needs the operator's gain to lie well within its range.
    single = sd.min() > SINGLE_PRECISION_NOISE * variation and abs(math.log10(units.gain)) < 10
    counts = None
    if noise.least_rate is not None:
        counts = PoissonCounts(np.nan_to_num(problem.y), units.unit, noise.least_rate)
    likelihood = LinearLikelihood(
        problem.operator,
        units.data,
        seen * (units.unit or 1) / sd,
        counts=counts,
        dtype="float32" if single else "float64",
    )
    bands = band_prior(prior, pyramid, units.unit)
    model = LinearModel(
        likelihood,
        bands,
        pilot.candidates(prior.family if isinstance(prior, SeriesPrior) else prior, bands),
        np.zeros(problem.operator.domain),
        Readout(
            problem.window, units.offset, units.unit, problem.nonnegative, problem.kernel_error
        ),
        tail_limits=None if as_given else TailLimits(np.zeros(problem.window), pyramid.depth),
        least_noise=None if noise.known or not units.unit else least / sd.max(),
        most_noise=noise.most,
    )
    return model, sd
