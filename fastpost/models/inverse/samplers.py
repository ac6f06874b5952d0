"""The chains behind `InverseModel`: one for each of the three kinds of operator."""

import contextlib
import ctypes
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats, InputError
from ...families import Family, Gaussian, PExponential
from ...kernels.families import HUGE
from ...kernels.inverse import entries, parametric, spectra, spectral, together
from ...kernels.inverse.batched import FIRST_VALUE, LANES
from ...kernels.inverse.lines import Linear, new_surrogate
from ...kernels.inverse.moves import Coefficients, Parameters
from ...operators import Convolution, Formula, Matrix, Operator, SingularValues, multiply
from ...priors import SeriesPrior
from ..base import ACCEPTANCE, Draws, Sampler, State, Variable

# Warm-up keeps this many thetas for each parameter, to learn the posterior's shape from.
HISTORY = 32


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


def _parameters(model: WhitenedModel, kept: int | None = None) -> Parameters:
    """What T and the prior say of theta, cut to the first `kept` entries of its last axis."""
    centres, widths, prior = model.theta, model.theta_noise, model.theta_prior
    family, scales = Gaussian().kernel, np.empty(0)
    if kept is not None:
        centres, widths = centres[..., :kept], widths[..., :kept]
    if prior is None or not widths.any():
        return Parameters(centres.flatten(), widths.flatten(), family, scales)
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
    return Parameters(centres.flatten(), widths.flatten(), family, scales)


class InverseSampler(Sampler):
    """What the three chains share. A state's "scales", if it has any, replace the prior's."""

    def __init__(self, model: WhitenedModel, theta_shape: tuple[int, ...] | None) -> None:
        family = model.prior.family
        self.model, self.theta_shape = model, theta_shape
        self.size: int = model.values.shape[-1]
        df = family.tail_index if math.isfinite(family.tail_index) else 1.0
        scales = model.scales
        if model.values.ndim == 2:  # These samplers square the scales.
            scales = np.where(scales > 0, np.maximum(scales, 1 / HUGE), 0.0)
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

    def _first_f(
        self, values: Array, rng: np.random.Generator, variances: Floats | float = 1.0
    ) -> Floats:
        """A rough draw. The mean itself may be zero, where a horseshoe's pole traps the chain."""
        gains = abs(values) if values.ndim == 1 else np.linalg.norm(values, axis=0)
        sds = self.prior.scales / np.hypot(1, gains / self.model.noise * self.prior.scales)
        return self._mean_f(values, variances) + sds * rng.standard_normal(self.size)

    def _mean_f(self, values: Array, variances: Floats | float) -> Floats:
        """The mean of f under an operator, were its prior Gaussian."""
        y, scales = self.model.y, self.prior.scales
        spreads = values * (scales / self.model.noise)
        if values.ndim == 1:
            return (
                multiply(values.conj(), y) * scales**2 / self.model.noise / (1 + abs(spreads) ** 2)
            )
        weights = np.broadcast_to(variances, y.shape) ** -0.5
        left, singular, right = np.linalg.svd(spreads * weights[:, None], full_matrices=False)
        return np.asarray(scales * ((y * weights) @ left * singular / (1 + singular**2) @ right))

    def _rows(self, out: Draws, spare_mean: int) -> tuple[Floats, Floats, Floats]:
        """Rows of theta, f and its mean. An unrecorded mean gets `spare_mean` columns."""
        f = out["f"]
        theta = out["theta"].reshape(len(f), -1) if "theta" in out else np.empty((len(f), 0))
        return theta, f, out["f_given_theta"] if self.knows_mean else np.empty((len(f), spare_mean))


class ParametricSampler(InverseSampler):
    """Case A."""

    def __init__(self, model: WhitenedModel, operator: Operator, rows: int) -> None:
        super().__init__(model, model.theta.shape)
        self.operator, self.rows, self.parameters = operator, rows, _parameters(model)
        conjugate = self.prior.gaussian and not self.parameters.scales.size
        moving = model.theta_noise.any() and not model.gibbs
        self.batched = isinstance(operator, Formula) and conjugate and moving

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
        theta = history[0].copy()
        with np.errstate(all="ignore"):
            values = self._evaluate(theta)
            if not np.isfinite((values / self.model.noise) ** 4).all():
                theta, values = self.model.home.flatten(), self.model.values
        state = {"theta": theta, "values": values.flatten(), "f": self._first_f(values, rng)}
        return state | {"history": history, "steps": widths.copy(), "tally": np.zeros(1)}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        model, dense = self.model, None
        point = parametric.Point(state["theta"], state["values"], state["f"])
        trial = parametric.Point(*(array.copy() for array in point))
        anchor = together.Anchor(np.zeros(self.size), np.zeros(self.size, dtype=bool))
        tuning = parametric.WarmupMemory(state["history"], state["steps"], state["tally"])
        if model.values.ndim == 2:
            matrix, band = np.empty(model.values.shape), (model.y.size, self.size)
            linear = Linear(model.y, matrix, np.zeros((1, self.size)), np.ones(1), band)
            dense = linear, new_surrogate(linear)
        lanes = np.zeros((FIRST_VALUE + self.size, LANES if self.batched else 0))
        work = np.empty((together.ROWS, self.size))
        with self._spectrum(trial) as spectrum:
            target = parametric.Target(
                model.y, model.noise, spectrum, self._prior_at(state), self.parameters, model.gibbs
            )
            parametric.advance_parametric(
                *(target, dense, point, trial, anchor, tuning, lanes, work, sweeps.start, warmup),
                *(rng, self._rows(out, self.size), out[ACCEPTANCE]),
            )

    @contextlib.contextmanager
    def _spectrum(self, trial: parametric.Point) -> Iterator[spectra.Spectrum]:
        """The operator as the kernel calls it. An error in a user's function is raised after."""
        if isinstance(self.operator, Formula):
            yield self.operator.spectrum(self.size)
            return
        errors: list[BaseException] = []

        def evaluate() -> None:
            try:
                trial.values[:] = math.nan if errors else self._evaluate(trial.theta).ravel()
            except BaseException as error:  # It cannot pass through compiled code.
                trial.values[:] = math.nan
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
        size = model.values.size
        if isinstance(operator, Convolution):
            if size % 2 == 0:
                raise InputError(f"size must be odd, to keep each sine with its cosine, not {size}")
            at = np.arange(0, size, 2)
            in_theta = (at // 2, 0 * at) if operator.symmetric else (at, at > 0)
            self.layout = np.column_stack([at, at > 0, *in_theta])
        else:
            self.layout = np.outer(np.arange(size), [1, 0, 1, 0])
        kept = int(self.layout[-1, 2]) + 1
        super().__init__(model, (kept,))
        self.operator, self.parameters = operator, _parameters(model, kept)
        # A joint jump draws a real theta from a normal law, and an f that is not integrated out.
        normal = model.theta_noise.any() and not (
            self.parameters.scales.size or self.layout[:, 3].any()
        )
        self.jumping = normal and not (self.prior.gaussian or model.gibbs)
        fixed = self.prior.scales == 0
        if isinstance(operator, Convolution) and (fixed[1::2] != fixed[2::2]).any():
            raise InputError("the scales of a sine and its cosine must both be zero, or neither")

    def operator_at(self, state: State) -> Array:
        return self.operator.evaluate(state["theta"], self.size)

    def start(self, rng: np.random.Generator) -> State:
        theta = rng.normal(self.parameters.centres, self.parameters.widths)
        f = self._first_f(self.operator.evaluate(theta, self.size), rng)
        return {"theta": theta, "f": f, "tally": np.zeros(len(self.layout))}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        model, prior = self.model, self._prior_at(state)
        work = np.empty((together.ROWS, self.size * bool(self.jumping)))
        chain = state["theta"], state["f"], state["tally"], work, sweeps.start, warmup, rng
        rows = self._rows(out, self.size), out[ACCEPTANCE]
        spectral.advance_spectral(
            model.y, model.noise, self.layout, prior, self.parameters, model.gibbs, *chain, *rows
        )


class EntriesSampler(InverseSampler):
    """Case C. It holds the matrix in units of the noise."""

    def __init__(self, model: WhitenedModel, operator: Matrix) -> None:
        shape, known = model.values.shape, not model.theta_noise.any()
        super().__init__(model, None if known else shape)
        self.knows_mean = self.prior.gaussian and (known or model.gibbs)
        family = model.theta_prior and model.theta_prior.family
        if isinstance(family, PExponential) and family.p > 2:
            raise InputError(f"theta_prior of a matrix must have p <= 2, not {family.p}")
        given, unit = (
            _parameters(model, self.size),
            operator.band(*shape).ravel() / model.noise,
        )
        self.parameters = Parameters(
            given.centres * unit, given.widths * unit, given.family, given.scales / model.noise
        )
        self.centres, self.widths = self.parameters.centres, self.parameters.widths
        self.log_peaks, self.precisions = np.zeros((2, given.scales.size))
        if given.scales.size:
            places = np.hypot(given.centres, np.minimum(given.widths, given.scales)) / model.noise
            entries.touch_from_below(self.parameters, places, self.log_peaks, self.precisions)
            share = 1 / (1 + self.precisions * self.widths**2)
            self.centres, self.widths = self.centres * share, self.widths * np.sqrt(share)
        self.band = operator.sides(*shape)
        by_row = self.widths.reshape(shape)
        alike = model.gibbs or ((by_row == by_row[0]).all() and not given.scales.size)
        self.groups = 1 if alike else shape[0]

    def operator_at(self, state: State) -> Array:
        return state["theta"].reshape(self.model.values.shape) * self.model.noise

    def start(self, rng: np.random.Generator) -> State:
        shape = self.model.values.shape
        theta = rng.normal(self.centres, self.widths)
        spreads = self.widths.reshape(shape)[: self.groups] ** 2 * (not self.model.gibbs)
        variances = np.ones(self.groups)
        for _ in range(3):  # f sets the noise that the matrix adds, which in turn sets f.
            f = self._first_f(theta.reshape(shape) * self.model.noise, rng, variances)
            variances = 1 + spreads @ f**2
        state = {"theta": theta, "free": self.widths > 0, "f": f}
        return state | {"variances": variances, "tally": np.zeros(1)}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        model = self.model
        matrix, spreads = np.empty(model.values.shape), np.empty((self.groups, self.size))
        linear = Linear(model.y, matrix, spreads, state["variances"], self.band)
        matrix_entries = entries.Entries(
            state["theta"],
            state["free"],
            self.centres,
            self.widths,
            self.log_peaks,
            self.precisions,
        )
        problem = linear, new_surrogate(linear), matrix_entries, model.noise, self._prior_at(state)
        chain = state["f"], state["tally"], sweeps.start, warmup, rng
        rows = self._rows(out, 0), out[ACCEPTANCE]
        entries.advance_entries(*problem, self.parameters, model.gibbs, *chain, *rows)
