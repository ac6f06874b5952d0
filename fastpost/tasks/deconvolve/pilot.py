"""Short trial runs, which find where chains should start and which wavelets suit the data."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ...blas import one_blas_thread
from ...checks import Floats
from ...families import Cauchy, Family, Student
from ...models.deconvolution.model import Component, LinearModel
from ...models.deconvolution.prior import BandPrior
from ...models.deconvolution.pyramid import ShiftedBasis
from ...parallel import threaded_map
from ...progress import Progress

# The wavelets and families tried on signals and on images, which are less sparse. The last of
# each suits a function that is rough all over.
CANDIDATES: dict[int, list[tuple[str, Family]]] = {
    1: [*((name, Cauchy()) for name in ("haar", "db2", "sym5", "sym16")), ("sym16", Student(10))],
    2: [*((name, Student(2)) for name in ("haar", "db2", "sym4")), ("sym6", Student(10))],
}
ROUNDS = 40
# The most by which a log scale starts below its parent's.
STEEPEST_START = 1.3
# The first guess stops at this many conjugate gradient steps, or this relative residual.
MOST_ITERATIONS, TOLERANCE = 600, 1e-6
# A short chain misses about this share of the degrees of freedom if the tail index is at most this,
# because it keeps to one choice of large coefficients.
CRITERION_BIAS, HEAVY_TAIL = 0.1, 1
# Multiples of this share of a period spread evenly round it, and of the next in a second axis.
STRIDES = (0.618, 0.755)


@dataclass(frozen=True)
class Trial:
    """Averages over the second half of one component's trial run."""

    component: Component
    mean: Floats
    variance: Floats
    noise: float
    misfit: float
    """That of the mean."""
    freedom: float
    """The degrees of freedom used, from how much better the mean fits than a typical draw."""


def candidates(family: Family | None, prior: BandPrior) -> tuple[Component, ...]:
    """The components to try, with the user's family if there is one."""
    axes = len(prior.pyramid.shape)
    pairs = dict.fromkeys((name, family or usual) for name, usual in CANDIDATES[axes])
    return tuple(Component(*pair, (0,) * axes, prior.centres) for pair in pairs)


def first_guess(model: LinearModel) -> Floats:
    """The posterior mean in the last component's basis, were the prior and the noise normal."""
    from scipy.sparse.linalg import LinearOperator, cg

    target, weight = model.target(model.components[-1]), model.noise**-2
    basis, likelihood = target.basis, dataclasses.replace(model.likelihood, counts=None)
    precisions = target.inverse_scales(model.components[-1].log_scales) ** 2

    def multiply(vector: Floats) -> Floats:
        curved = likelihood.curvature(basis.synthesise(vector), model.guess)
        return weight * basis.analyse(curved) + precisions * vector

    # A preconditioner nearer to the posterior would leave junk wherever the operator is blind,
    # which chains are slow to clear. With the prior's, an unfinished guess is only too smooth.
    square = (len(precisions),) * 2
    solution, _ = cg(
        LinearOperator(square, multiply, dtype=float),
        -weight * basis.analyse(likelihood.misfit(np.zeros_like(model.guess))[1]),
        rtol=TOLERANCE,
        maxiter=MOST_ITERATIONS,
        M=LinearOperator(square, lambda vector: vector / precisions, dtype=float),
    )
    return basis.synthesise(solution)


def rescaled_components(model: LinearModel) -> tuple[Component, ...]:
    """The components, starting from the guess's scales. It says nothing of bands that it lacks."""
    pyramid, components = model.prior.pyramid, []
    for component in model.components:
        basis = ShiftedBasis(pyramid, component.wavelet, component.shift, model.guess.shape)
        squares = pyramid.sums(basis.analyse(model.guess) ** 2) / pyramid.counts
        log_scales = np.log(np.maximum(squares, np.finfo(float).tiny)) / 2
        log_scales[0] = model.prior.centres[0]
        for band, parent in enumerate(pyramid.parents, 1):
            log_scales[band] = max(log_scales[band], log_scales[parent] - STEEPEST_START)
        components.append(dataclasses.replace(component, log_scales=log_scales))
    return tuple(components)


def trial_runs(model: LinearModel, seed: int, threads: int | None) -> list[Trial]:
    """A trial of each component."""

    @one_blas_thread()
    def run(index: int) -> Trial:
        alone = dataclasses.replace(model, components=(model.components[index],))
        return _trial(alone, np.random.default_rng([seed, index]), bar)

    with Progress("trial runs", ROUNDS * len(model.components)) as bar:
        return threaded_map(run, range(len(model.components)), threads)


def _trial(model: LinearModel, rng: np.random.Generator, bar: Progress) -> Trial:
    state, kept = model.start(rng), ROUNDS // 2
    mean, squares = np.zeros((2, *model.guess.shape))
    log_scales = np.zeros(len(model.prior.centres))
    misfit = noise = 0.0
    for turn in range(ROUNDS):
        point, _ = model.move(state, 0, rng, turn, ROUNDS)
        bar.advance()
        if turn >= ROUNDS - kept:
            mean += point.values / kept
            squares += point.values**2 / kept
            log_scales += point.log_scales / kept
            misfit += point.misfit / kept
            noise += state["noise"][0] / kept
    component = dataclasses.replace(
        model.components[0], log_scales=log_scales, step=float(state["step"][0])
    )
    best = model.likelihood.misfit(mean)[0]
    freedom = 2 * (misfit - best) / noise**2
    return Trial(component, mean, np.maximum(squares - mean**2, 0), noise, best, freedom)


def trial_weights(trials: list[Trial]) -> Floats:
    """Weights from the deviance information criterion, tempered by its error."""
    # A component that mistakes noise for signal must not be judged by its own noise level.
    variance = np.median([trial.noise for trial in trials]) ** 2
    losses = np.array([trial.misfit / variance + _full_freedom(trial) for trial in trials])
    least = max(min(trial.freedom for trial in trials) / 2, 1)
    error = max(math.sqrt(least), CRITERION_BIAS * least)
    weights = np.exp((losses.min() - losses) / error)
    return np.asarray(weights / weights.sum())


def _full_freedom(trial: Trial) -> float:
    heavy = trial.component.family.tail_index <= HEAVY_TAIL
    return trial.freedom * (1 + CRITERION_BIAS * heavy)


def allot(model: LinearModel, weights: Floats, count: int) -> tuple[Component, ...]:
    """Components in proportion to the weights of the model's own, each with a shift of its own."""
    chosen = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count)
    # Odd strides visit every position within a fine wavelet's period before any repeats.
    down, across = (int(share * 2**model.prior.pyramid.depth) | 1 for share in STRIDES)
    components = []
    for place, index in enumerate(chosen):
        component = model.components[index]
        shift = (place * down, (place + place // 2) * across)[: len(component.shift)]
        components.append(dataclasses.replace(component, shift=shift))
    return tuple(components)
