"""The chains behind `InverseModel`: one moves theta and carries f, and one integrates it out."""

import contextlib
import ctypes
import functools
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats, InputError
from ...families import Family, Gaussian, PExponential
from ...kernels.families import HUGE, Density
from ...kernels.inverse import diagonal, entries, lines, spectra, theta
from ...kernels.inverse.coefficient import LEAST_SPREAD, Coefficients
from ...kernels.inverse.matrix import Dense
from ...kernels.inverse.theta import Parameters
from ...operators import Convolution, Formula, Matrix, Operator, SingularValues
from ...priors import SeriesPrior
from ..base import ACCEPTANCE, Draws, Sampler, State, Variable

# Warm-up keeps this many thetas for each parameter, to learn the posterior's shape from.
HISTORY = 32
# The second half of a pilot run this long shows the typical size of each coefficient.
PILOT_SWEEPS = 60


class WhitenedModel(NamedTuple):
    """An `InverseModel`, checked, tempered and cut off. y is in units of the noise."""

    y: Floats
    noise: float
    home: Floats  # T, or a theta near it if T lies outside the operator's domain
    values: Array  # K at that theta
    prior: SeriesPrior
    scales: Floats
    theta: Floats
    theta_noise: Floats
    theta_prior: SeriesPrior | None
    gibbs: bool


def _is_gaussian(family: Family) -> bool:
    return isinstance(family, Gaussian) or (isinstance(family, PExponential) and family.p == 2)


def _parameters(model: WhitenedModel, kept: int | None = None) -> tuple[Density | None, Parameters]:
    """What T and the prior say of theta, cut to the first `kept` entries of its last axis."""
    centres, widths, prior = model.theta, model.theta_noise, model.theta_prior
    family, scales = None, np.empty(0)
    if kept is not None:
        centres, widths = centres[..., :kept], widths[..., :kept]
    if prior is None or not widths.any():
        return family, Parameters(centres.flatten(), widths.flatten(), scales)
    if isinstance(prior.scales, np.ndarray) and prior.scales.shape == model.theta.shape:
        given = prior.scales
    else:
        given = prior.scales_for(model.theta.size).reshape(model.theta.shape)
    given = given if kept is None else given[..., :kept]
    if not given.all():
        raise InputError("the scales of theta_prior must be positive")
    if _is_gaussian(prior.family):
        share = given / np.hypot(given, widths)
        centres, widths = centres * share**2, widths * share
    else:
        family, scales = prior.family.kernel, given.flatten()
    return family, Parameters(centres.flatten(), widths.flatten(), scales)


class InverseSampler(Sampler):
    """What the chains share. A state's "scales", if it has any, replace the prior's."""

    newer_state = ("anchor", "centres")

    def __init__(self, model: WhitenedModel, theta_shape: tuple[int, ...] | None) -> None:
        family, least = model.prior.family, 1 / HUGE if model.values.ndim == 2 else LEAST_SPREAD
        self.model, self.theta_shape = model, theta_shape
        self.size: int = model.values.shape[-1]
        df = family.tail_index if math.isfinite(family.tail_index) else 1.0
        scales = np.where(model.scales > 0, np.maximum(model.scales, least), 0.0)
        self.prior = Coefficients(family.kernel, scales, _is_gaussian(family), df)
        self.knows_mean = self.prior.gaussian

    def variables(self) -> dict[str, Variable]:
        variables = {"f": Variable((self.size,), ("coefficient",))}
        if self.theta_shape is not None:
            shape = self.theta_shape
            variables["theta"] = Variable(shape, tuple(f"theta_{n}" for n in range(len(shape))))
        if self.knows_mean:
            variables["f_given_theta"] = Variable((self.size,), ("coefficient",), mean_of="f")
        return variables

    @abstractmethod
    def operator_at(self, state: State) -> Array:
        """K at a chain's theta: a matrix, or a diagonal."""

    def _prior_at(self, state: State) -> Coefficients:
        return self.prior._replace(scales=state["scales"]) if "scales" in state else self.prior

    def _first_f(self, rng: np.random.Generator) -> Floats:
        """A draw as if y were zero. Zero itself would do, but for the horseshoe's pole."""
        gains = np.linalg.norm(np.atleast_2d(self.model.values), axis=0) / self.model.noise
        return np.asarray(rng.normal(0, self.prior.scales / np.hypot(1, gains * self.prior.scales)))

    def _no_anchor(self) -> Floats:
        return np.full((diagonal.ANCHOR_ROWS, self.size), math.nan)

    def _dense(
        self, state: State, values: Floats, noise: float, groups: int, band: tuple[int, int]
    ) -> Dense:
        """The posterior of f under a matrix, for so many groups of rows with their own spreads."""
        size, length = self.size, self.size + self.model.y.size
        prior, room = self._prior_at(state), np.zeros((lines.ROWS, length))
        target = lines.Target(prior, np.zeros((groups, size)), band, room)
        weights, order = np.ones(length), np.flatnonzero(prior.scales)
        weights[:size] = 0
        means, heights, curvatures, anchor = np.zeros((4, size))
        own = lines.Lines(np.zeros((size, length)), weights, curvatures, order)
        return Dense(target, self.model.y, noise, values, state["f"], means, heights, own, anchor)

    def _rows(self, out: Draws) -> tuple[tuple[Floats, Floats, Floats], Floats]:
        """Rows of theta, f and its mean, with no columns if unrecorded; and of the acceptance."""
        f, none = out["f"], np.empty((len(out["f"]), 0))
        recorded = out.get("theta", none).reshape(len(f), -1), f, out.get("f_given_theta", none)
        return recorded, out[ACCEPTANCE]

    def _diagonal(self, state: State, values: Floats, turning: bool = False) -> diagonal.Diagonal:
        anchor, work = state["anchor"], np.zeros((diagonal.ROWS, self.size))
        if "scales" in state:
            anchor[0, 0] = math.nan
        data = self._prior_at(state), self.model.y, self.model.noise, turning
        means, heights = np.zeros(self.size), anchor[diagonal.HEIGHT]
        return diagonal.Diagonal(*data, values, state["f"], means, heights, anchor, work)


class ParametricSampler(InverseSampler):
    """Case A."""

    def __init__(self, model: WhitenedModel, operator: Operator, rows: int) -> None:
        super().__init__(model, model.theta.shape)
        self.operator, self.rows, (self.h, self.parameters) = operator, rows, _parameters(model)

    def operator_at(self, state: State) -> Array:
        return state["values"].reshape(self.model.values.shape)

    def _evaluate(self, theta: Floats) -> Floats:
        values = self.operator.evaluate(theta.reshape(self.model.theta.shape), self.rows)
        kept = values[..., : self.size]
        if kept.shape != self.model.values.shape:
            raise InputError(f"the operator changed its shape to {values.shape} at theta = {theta}")
        return kept

    def start(self, rng: np.random.Generator) -> State:
        centres, widths = self.parameters.centres, self.parameters.widths
        history = centres + widths * rng.standard_normal((HISTORY * centres.size, centres.size))
        first = history[0].copy()
        with np.errstate(all="ignore"):
            values = self._evaluate(first)
            if not np.isfinite((values / self.model.noise) ** 4).all():
                first, values = self.model.home.flatten(), self.model.values
        state = {"theta": first, "values": values.flatten(), "f": self._first_f(rng)}
        tuning = {"history": history, "centres": centres.copy(), "steps": widths.copy()}
        return state | tuning | {"tally": np.zeros(1), "anchor": self._no_anchor()}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        model, values, size = self.model, state["values"], state["theta"].size
        problem = (
            self._dense(state, values, model.noise, 1, (0, 0))
            if model.values.ndim == 2
            else self._diagonal(state, values)
        )
        moves = theta.Ridges(state["centres"], state["steps"], state["history"])
        blocks = np.array([[0, size, 0, self.size]])
        with self._spectrum(state) as spectrum:
            room = np.zeros((theta.ROWS, size))
            chain = theta.Chain(
                problem, spectrum, self.parameters, model.gibbs, state["theta"], room
            )
            place = moves, blocks, state["tally"], sweeps.start, warmup, rng
            theta.run_sweeps(chain, self.h, *place, *self._rows(out))

    @contextlib.contextmanager
    def _spectrum(self, state: State) -> Iterator[spectra.Spectrum]:
        """The operator as the kernel calls it. An error in a user's function is raised after."""
        if isinstance(self.operator, Formula):
            yield self.operator.spectrum(self.size)
            return
        errors: list[BaseException] = []

        def evaluate() -> None:
            try:
                state["values"][:] = math.nan if errors else self._evaluate(state["theta"]).ravel()
            except BaseException as error:  # It cannot pass through compiled code.
                state["values"][:] = math.nan
                errors.append(error)

        callback = ctypes.CFUNCTYPE(None)(evaluate)
        address = ctypes.cast(callback, ctypes.c_void_p).value or 0
        with np.errstate(all="ignore"):  # Trial thetas range widely, and NaN just refuses one.
            yield spectra.Spectrum(spectra.CALLBACK, np.empty(0), address)
        if errors:
            raise errors[0]


class SpectralSampler(InverseSampler):
    """Case B."""

    def __init__(self, model: WhitenedModel, operator: SingularValues | Convolution) -> None:
        size, paired = model.values.size, isinstance(operator, Convolution)
        if paired and size % 2 == 0:
            raise InputError(f"size must be odd, to keep each sine with its cosine, not {size}")
        if paired and ((model.scales[1::2] == 0) != (model.scales[2::2] == 0)).any():
            raise InputError("the scales of a sine and its cosine must both be zero, or neither")
        self.operator, self.turning = operator, np.iscomplexobj(model.values)
        shared = paired and not self.turning
        self.spectrum = spectra.Spectrum(spectra.PAIRED if shared else spectra.OWN, np.empty(0))
        in_f = np.append(0, np.arange(1, size + 1, 1 + paired))
        in_theta = np.arange(in_f.size) if shared else in_f
        self.blocks = np.column_stack([in_theta[:-1], in_theta[1:], in_f[:-1], in_f[1:]])
        super().__init__(model, (int(in_theta[-1]),))
        self.h, self.parameters = _parameters(model, in_theta[-1])

    def operator_at(self, state: State) -> Array:
        return self.operator.evaluate(state["theta"], self.size)

    def start(self, rng: np.random.Generator) -> State:
        first = rng.normal(self.parameters.centres, self.parameters.widths)
        state = {"theta": first, "f": self._first_f(rng), "anchor": self._no_anchor()}
        return state | {"tally": np.zeros(len(self.blocks))}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        values = state["theta"].copy() if self.turning else np.array(self.operator_at(state))
        problem = self._diagonal(state, values, self.turning), self.spectrum, self.parameters
        room = np.zeros((theta.ROWS, state["theta"].size))
        chain = theta.Chain(*problem, self.model.gibbs, state["theta"], room)
        place = state["tally"], sweeps.start, warmup, rng
        theta.run_sweeps(chain, self.h, theta.Frequencies(), self.blocks, *place, *self._rows(out))


class EntriesSampler(InverseSampler):
    """Case C. It holds the matrix in units of the noise."""

    def __init__(self, model: WhitenedModel, operator: Matrix) -> None:
        shape, known = model.values.shape, not model.theta_noise.any()
        super().__init__(model, None if known else shape)
        self.knows_mean = self.prior.gaussian and (known or model.gibbs)
        family = model.theta_prior and model.theta_prior.family
        if isinstance(family, PExponential) and family.p > 2:
            raise InputError(f"theta_prior of a matrix must have p <= 2, not {family.p}")
        self.h, given = _parameters(model, self.size)
        unit = operator.band(*shape).ravel() / model.noise
        centres, widths = given.centres * unit, given.widths * unit
        self.parameters = Parameters(centres, widths, given.scales / model.noise)
        log_peaks, precisions = np.zeros((2, given.scales.size))
        if self.h is not None:
            places = np.hypot(given.centres, np.minimum(given.widths, given.scales)) / model.noise
            entries.touch_from_below(self.h, self.parameters, places, log_peaks, precisions)
            share = 1 / (1 + precisions * widths**2)
            centres, widths = centres * share, widths * np.sqrt(share)
        self.free_laws, self.band = (centres, widths, log_peaks, precisions), operator.sides(*shape)
        by_row = widths.reshape(shape)
        alike = model.gibbs or ((by_row == by_row[0]).all() and self.h is None)
        self.groups = 1 if alike else shape[0]

    def operator_at(self, state: State) -> Array:
        return state["theta"].reshape(self.model.values.shape) * self.model.noise

    def start(self, rng: np.random.Generator) -> State:
        centres, widths, *_ = self.free_laws
        state = {"theta": rng.normal(centres, widths), "free": widths > 0, "f": self._first_f(rng)}
        return state | {"variances": np.ones(self.groups), "tally": np.zeros(1)}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        changing = self.model.gibbs or self.h is not None or "scales" in state
        typical = None if changing or self.knows_mean else self._typical
        self._run(state, typical, rng, sweeps, warmup, out)

    def _run(
        self,
        state: State,
        typical: lines.Lines | None,
        rng: np.random.Generator,
        sweeps: range,
        warmup: int,
        out: Draws,
    ) -> Dense:
        problem = self._dense(state, np.empty(state["theta"].size), 1.0, self.groups, self.band)
        typical = typical or problem.lines._replace(order=np.zeros(0, np.int64))
        typical = typical._replace(weights=typical.weights.copy())  # A scan changes them briefly.
        matrix = entries.Entries(state["theta"], state["free"], *self.free_laws)
        laws = self.h, self.parameters, self.model.gibbs, self.model.noise
        place = state["variances"], state["tally"], sweeps.start, warmup, rng
        entries.run_sweeps(*(problem, typical, matrix, *laws, *place, *self._rows(out)))
        return problem

    @functools.cached_property
    def _typical(self) -> lines.Lines:
        """The lines under a pilot's mean precisions, with the best-measured coefficients first."""
        rng, (_, scales, gaussian, df) = np.random.default_rng(0), self.prior
        out = {name: np.empty((PILOT_SWEEPS, *v.shape)) for name, v in self.variables().items()}
        out[ACCEPTANCE] = np.empty(PILOT_SWEEPS)
        problem = self._run(self.start(rng), None, rng, range(PILOT_SWEEPS), PILOT_SWEEPS, out)
        _, weights, _, order = problem.lines
        squares = out["f"][PILOT_SWEEPS // 2 :] ** 2
        weights[self.size :] = 1 / (1 + problem.target.spreads @ squares.mean(axis=0))
        if not gaussian:
            weights[order] = ((df + 1) / (df * scales[order] ** 2 + squares[:, order])).mean(axis=0)
        information = weights[self.size :] @ problem.values.reshape(-1, self.size) ** 2
        order[:] = order[np.argsort(-information[order] / weights[order])]
        entries.fix_lines(problem)
        return problem.lines
