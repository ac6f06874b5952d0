"""The posterior of a series of local atoms, given independent observations at its cells."""

import itertools
import math

import numpy as np

from ...checks import Floats
from ...families import Family
from ...kernels.adaptation import Adaptation
from ...kernels.cholesky import factorise, solve_lower, solve_upper
from ...kernels.families import StudentDensity
from ...kernels.jit import Indices
from ...kernels.regression.atoms import Atoms, analyse, fill_gram, synthesise
from ...kernels.regression.block import new_block
from ...kernels.regression.chain import (
    CURVE,
    INFORMATION,
    ROWS,
    SLOPE,
    Chain,
    Data,
    Metric,
    evaluate,
)
from ...kernels.regression.scales import Hierarchy
from ...kernels.regression.scan import Surrogate, fill_proposals
from ...kernels.regression.sweep import COLLINEAR, TOLERATED, Moves, Tuning, run_sweeps
from ...likelihoods import Likelihood
from ..base import State

# Finer atoms than these move only one at a time, which bounds the mass matrix at 32 MB.
MOST_COUPLED = 2048
# Squares of smaller scales would underflow.
LEAST_SCALE = 1e-100
# After these sweeps of the warm-up, the mass matrix is rebuilt from the information since the last.
REFITS = (15, 40, 100, 300, 1000)
# That is costly, and gains little if no cell's information has changed by this share.
TOLERANCE = 0.5
KEPT_MATRICES = 4
# Newton's method stops after this many steps, or at one that gains less log posterior than this.
NEWTON_STEPS, LEAST_GAIN = 300, 0.1
# A pole or a corner at 0 costs acceptance at any step, which a high target would shrink in vain.
SMOOTH, CUSPED = Adaptation(target=0.7, delay=4.0), Adaptation(target=0.35, delay=4.0)
# A sweep makes at most one walk among rival sets, and one more for each so many atoms in use at
# the mode, up to a limit.
ATOMS_PER_WALK, MOST_WALKS = 1.5, 8.0
# An atom is in use once its coefficient passes both this many scales and standard errors.
USED_SCALES, USED_ERRORS = 100.0, 3.0
# It makes so many Hamiltonian trajectories, and more for each walk, for half the walk's time.
TRAJECTORIES, TRAJECTORIES_PER_WALK = 8, 3
# A cell with no counts informs only while the curve presses on it, and would hold the block near
# there. So the mass matrix discounts cells below both this information and this share of the mean.
FLOOR, FLOOR_SHARE = 2.0, 0.2
# An atom is faint if its scale is below this many standard errors, and the odds that it lies at
# the data are below the next number.
FAINT_SCALE, FAINT_ODDS = 0.03, 0.003
# A scan visits an atom once more for each such sum of squared correlations, up to so many times.
CORRELATION_PER_VISIT, MOST_VISITS = 0.1, 6


def migrate(state: State, scales: Floats) -> None:
    """Read the state that release 0.1.0 saved, whose arrays have the same sizes in order of name.

    In place of `normality` it counted rounds of block moves, up to 8, and in place of
    `variance_inflation` it held each atom's share of time in the block. A count of 1 or less can
    stay, as no tuning changes the distribution. A flat prior's scale was finite, and ignored.
    """
    state["scales"][np.isinf(scales)] = np.inf
    if (rounds := state["normality"][0]) > 1:
        shares = state["variance_inflation"]
        shares[:] = TOLERATED + COLLINEAR * rounds / 8 * shares / shares.sum()
        state["normality"][:] = 0


class SeriesSampler:
    """y_i follows `likelihood` at `offset` + the sum of c_j atom_j(i).

    Each c_j / scale_j is from `family`, and an infinite scale makes a prior flat. NaN marks a
    missing y. Atoms that come with a `hierarchy`, even an empty one, are taken to overlap so much
    that only their curve matters: no time goes on scans, nor on rival sets of them.
    """

    def __init__(
        self,
        atoms: Atoms,
        y: Floats,
        likelihood: Likelihood,
        rho: float,
        family: Family,
        scales: Floats,
        hierarchy: Hierarchy | None = None,
        offset: float = 0.0,
    ) -> None:
        parameters, observed = likelihood.parameters(y), ~np.isnan(y)
        self.data = Data(likelihood.kernel, np.nan_to_num(y), parameters, rho * observed)
        # A scale of zero fixes its coefficient, so its atom is emptied.
        self.atoms = atoms._replace(spans=atoms.spans * (scales > 0)[:, None, None])
        self.family, self.hierarchy, self.free = family, hierarchy, scales > 0
        self.scales = np.maximum(scales, LEAST_SCALE)
        self.coupled = _by_end_of_support(self.atoms, min(scales.size, MOST_COUPLED))
        guess = np.zeros_like(y)
        guess[observed] = likelihood.guess(y[observed], parameters[observed])
        self.mode, self.cells = self._find_mode(guess, offset)
        self._recent: dict[bytes, tuple[Metric, Surrogate | None]] = {}
        smooth = isinstance(family.kernel, StudentDensity) or _power(family) >= 2
        stiffness = _stiffness(family, self.mode / self.scales)
        df, adaptation = _auxiliary_df(family), SMOOTH if smooth else CUSPED
        self.walks, curve_only = None, hierarchy is not None
        if df > 0 and not curve_only:  # A log-concave prior has no spike, and so no rivals.
            self.walks = min(1 + self._in_use() / ATOMS_PER_WALK, MOST_WALKS)
        trajectories = (
            1.0 if curve_only else TRAJECTORIES + TRAJECTORIES_PER_WALK * (self.walks or 0.0)
        )
        self.moves = Moves(df, stiffness, adaptation, trajectories, 0.5 if curve_only else 1.0)

    def start(self) -> State:
        return {
            "angle": np.array([0.3]),
            "coefficients": self.mode.copy(),
            "curve": self.cells[CURVE].copy(),
            "information_sums": np.zeros_like(self.data.y),
            "normality": np.zeros(1),
            "scales": self.scales.copy(),
            "typical_information": self.cells[INFORMATION].copy(),
            "variance_inflation": np.zeros(self.coupled.size),
        }

    def advance(
        self,
        state: State,
        rng: np.random.Generator,
        sweeps: range,
        warmup: int,
        draws: Floats,
        acceptance: Floats,
    ) -> Floats:
        """Fill rows of `draws` with coefficients, and return each row's total information."""
        migrate(state, self.scales)
        cells, trial = np.zeros((2, *self.cells.shape))
        cells[CURVE] = state["curve"]
        sums, totals = state["information_sums"], np.empty(len(sweeps))
        room = np.zeros((ROWS, self.scales.size)), np.arange(self.scales.size)
        chain = Chain(state["coefficients"], state["scales"], cells, trial, *room)
        block = new_block(self.coupled.size)
        tuning = Tuning(state["angle"], state["normality"], state["variance_inflation"], sums)
        moves = self.moves, self.walks
        problem = self.family.kernel, *moves, self.hierarchy, self.data, self.atoms
        refits = {
            refit: refit - last
            for last, refit in itertools.pairwise((0, *REFITS))
            if sweeps.start < refit <= min(sweeps.stop, 0.8 * warmup)
        }
        for start, stop in itertools.pairwise(sorted({sweeps.start, *refits, sweeps.stop})):
            rows = slice(start - sweeps.start, stop - sweeps.start)
            normal = self._approximations(state["typical_information"])
            out = draws[rows], totals[rows], acceptance[rows]
            run_sweeps(*problem, *normal, chain, block, tuning, start, warmup, rng, *out)
            if stop in refits:
                typical, sums[:] = sums / refits[stop], 0
                if not np.allclose(typical, state["typical_information"], TOLERANCE, 0):
                    state["typical_information"][:] = typical
        state["curve"][:] = cells[CURVE]
        draws[:, ~self.free] = 0
        return totals

    def _approximations(self, information: Floats) -> tuple[Metric, Surrogate | None]:
        """Those for a chain's typical information, which are costly to find."""
        key = information.tobytes()
        if (found := self._recent.get(key)) is None:
            squares = self.atoms._replace(values=self.atoms.values**2)
            diagonal = _products(squares, np.arange(self.scales.size), information)
            floor = min(FLOOR_SHARE * information.mean(), FLOOR) + np.finfo(float).tiny
            gram = self._gram(self.coupled, information**2 / (information + floor))
            metric = Metric(information.copy(), diagonal, self.coupled, gram)
            found = metric, self._surrogate(metric) if self.hierarchy is None else None
            self._recent = dict(list(self._recent.copy().items())[-KEPT_MATRICES:]) | {key: found}
        return found

    def _surrogate(self, metric: Metric) -> Surrogate:
        """The likelihood's expansion round the mode, and the order in which to scan it."""
        slopes = _products(self.atoms, np.arange(self.scales.size), self.cells[SLOPE])
        errors = 1 / np.sqrt(metric.diagonal + np.finfo(float).tiny)
        z, log_scales = slopes * errors + self.mode / errors, np.log(self.scales) - np.log(errors)
        odds = log_scales + z**2 / 2 - np.log1p(z**2)
        faint = (log_scales < math.log(FAINT_SCALE)) & (odds < math.log(FAINT_ODDS))
        atoms = np.flatnonzero(~faint)
        first = atoms[:MOST_COUPLED]
        gram = self._gram(first, metric.cells)
        np.fill_diagonal(gram, 0)
        # Correlation matters only among the atoms that the data hold, not the prior.
        weights = np.where(odds[first] > 0, errors[first], 0)
        correlations = ((gram * weights * weights[:, None]) ** 2).sum(axis=1)
        repeats = np.pad(correlations / CORRELATION_PER_VISIT, (0, atoms.size - first.size))
        # An atom also has two modes if it is a few errors from 0 and the odds are not decisive.
        repeats += ((abs(z) > 1.5) & (abs(odds) < 8) & (log_scales < 0))[atoms]
        visits = np.nonzero(repeats.round() >= np.arange(MOST_VISITS)[:, None])[1].copy()
        expansion, proposals = (self.mode, slopes, metric.diagonal), np.empty((atoms.size, 5))
        surrogate = Surrogate(*expansion, faint, atoms, gram, proposals, visits)
        fill_proposals(self.family.kernel, surrogate, self.scales)
        return surrogate

    def _in_use(self) -> float:
        """How many atoms the mode has far out in their priors' tails."""
        information = self._approximations(self.cells[INFORMATION])[0].diagonal
        with np.errstate(divide="ignore", over="ignore"):
            least = np.hypot(USED_SCALES * self.scales, USED_ERRORS / np.sqrt(information))
        return float((abs(self.mode) > least).sum())

    def _find_mode(self, guess: Floats, offset: float) -> tuple[Floats, Floats]:
        """Coefficients near the posterior's mode, and their cells.

        Newton's method, with the prior replaced at each step by a normal of the same pull. It
        starts from a wide prior, because a coefficient that starts in the spike never leaves it.
        """
        scales, power = self.scales[self.coupled], _power(self.family)
        weights = self._expanded(guess, np.zeros((4, guess.size)))[0][INFORMATION]
        target = _products(self.atoms, self.coupled, weights * (guess - offset))
        wide = _pull(self.family, 1 / scales) if power < 2 else 1.0
        values = self._solve(weights, np.minimum(wide, 1) / scales**2, target)
        if power > 2:  # The likelihood could not pay for a larger coefficient.
            reach = scales * (1 + weights @ (1 + guess**2)) ** (1 / power)
            values = values.clip(-reach, reach)
        cells, _ = self._expanded(offset + self._curve(values), np.zeros((4, guess.size)))
        for _ in range(NEWTON_STEPS):
            precisions = _pull(self.family, values / scales) / scales**2
            gradient = _products(self.atoms, self.coupled, cells[SLOPE]) - precisions * values
            curvatures = np.maximum(precisions * max(power - 1, 1), (power > 2) / scales**2)
            step = self._solve(cells[INFORMATION], curvatures, gradient)
            change, penalty = self._curve(step), self._penalty(values)
            for length in 0.5 ** np.arange(40):
                trial, gain = self._expanded(cells[CURVE] + length * change, cells)
                gain -= self._penalty(values + length * step) - penalty
                if gain > 0:
                    values, cells = values + length * step, trial
                    break
            if not gain > LEAST_GAIN:
                break
        mode = np.zeros_like(self.scales)
        mode[self.coupled] = values
        return mode, cells

    def _expanded(self, curve: Floats, old: Floats) -> tuple[Floats, float]:
        """The cells for a curve, and the log likelihood's gain on the `old` ones."""
        cells = np.tile(curve, (len(old), 1))
        return cells, evaluate(self.data, old, cells, np.uint64(0), np.uint64(curve.size))

    def _penalty(self, values: Floats) -> float:
        """The negative log prior whose gradient `_pull` gives."""
        z, power = values / self.scales[self.coupled], _power(self.family)
        if power:
            with np.errstate(over="ignore"):
                return float((_size(z, power) ** power).sum() / power)
        df = _auxiliary_df(self.family)
        return float((df + 1) / 2 * np.log(df + z**2).sum())

    def _curve(self, values: Floats) -> Floats:
        curve = np.zeros_like(self.data.y)
        synthesise(self.atoms, self.coupled, values, curve)
        return curve

    def _gram(self, chosen: Indices, weights: Floats) -> Floats:
        gram = np.zeros((chosen.size, chosen.size))
        fill_gram(self.atoms, chosen, weights, gram)
        return gram

    def _solve(self, weights: Floats, precisions: Floats, vector: Floats) -> Floats:
        gram, solution = self._gram(self.coupled, weights), vector.copy()
        factor, starts = np.empty_like(gram), np.empty(vector.size, np.uint64)
        factorise(gram, np.arange(vector.size), precisions, factor, starts)
        solve_lower(factor, starts, solution)
        solve_upper(factor, starts, solution)
        return solution


def _products(atoms: Atoms, chosen: Indices, curve: Floats) -> Floats:
    products = np.empty(chosen.size)
    analyse(atoms, chosen, curve, products)
    return products


def _by_end_of_support(atoms: Atoms, size: int) -> Indices:
    """The first atoms, in the order that keeps their Gram matrix's factor sparse."""
    first, _, length = atoms.spans[:size, 0].astype(np.int64).T
    return np.lexsort((-np.arange(size), first + length))


def _power(family: Family) -> float:
    """The p of a tail like exp(-|z|^p); zero for a heavy tail."""
    return float(getattr(family.kernel, "p", 0.0))


def _auxiliary_df(family: Family) -> float:
    """The Student's t that stands in for a family in the mass matrix; zero if it is log-concave."""
    if _power(family) >= 1:
        return 0.0
    return family.tail_index if math.isfinite(family.tail_index) else 1.0


def _size(z: Floats, power: float) -> Floats:
    """|z|, with its corner rounded off where a power of it would keep one."""
    return np.asarray(np.hypot(z, power < 2))


def _pull(family: Family, z: Floats) -> Floats:
    """Roughly -(log h)'(z) / z: the precision of the normal that pulls as hard as the family."""
    if _power(family):
        return np.asarray(_size(z, _power(family)) ** (_power(family) - 2))
    return (_auxiliary_df(family) + 1) / (_auxiliary_df(family) + z**2)


def _stiffness(family: Family, z: Floats) -> Floats:
    """Roughly -(log h)''(z) for a log-concave family, and never quite zero."""
    power = _power(family)
    least = 1.0 if power > 2 else 1 / (1 + z**2)
    return np.asarray(np.maximum((power - 1) * _size(z, power) ** (power - 2), least))
