"""The posterior of a log density that is a series of local atoms, given counts in bins."""

import itertools
import math

import numpy as np

from ...checks import Floats
from ...families import Family
from ...kernels.adaptation import Adaptation
from ...kernels.cholesky import factorise, solve_lower, solve_upper
from ...kernels.density.atoms import Atoms, analyse, fill_gram, synthesise
from ...kernels.density.counts import Chain, Counts
from ...kernels.density.scales import Hierarchy
from ...kernels.density.sweep import Moves, Tuning, run_sweeps
from ...kernels.families import StudentDensity
from ...kernels.jit import Indices
from ..base import State

# Finer atoms than these move only one at a time, which bounds the mass matrix at 32 MB.
MOST_COUPLED = 2048
# Squares of smaller scales would underflow.
LEAST_SCALE = 1e-100
# With more points, rounding errors in the log likelihood near 1.
MOST_POINTS = 1e14
# After these sweeps of the warm-up, the mass matrix is rebuilt from the rates since the last.
REFITS = (15, 40, 100, 300, 1000)
KEPT_MATRICES = 4
# An atom whose squared correlations with the others sum to less than this mixes well alone.
LEAST_COUPLING = 0.1
# Newton's method stops after this many steps, or at one that gains less log posterior than this.
NEWTON_STEPS, LEAST_GAIN = 300, 0.1
# A pole or a corner at 0 costs acceptance at any step, which a high target would shrink in vain.
SMOOTH, CUSPED = Adaptation(target=0.7, delay=4.0), Adaptation(target=0.35, delay=4.0)
MOST_LOG_RATE = 100.0
FIXED_SCALES = Hierarchy(np.zeros(0, np.int64))


class LogSeries:
    """counts_i ~ Poisson(exposure_i exp(sum of c_j atom_j(i))), with c_j / scale_j from `family`.

    Atom 0 is the constant 1 and has a flat prior, so the counts are multinomial given their total.
    """

    def __init__(
        self,
        atoms: Atoms,
        counts: Floats,
        exposure: Floats,
        family: Family,
        scales: Floats,
        most_rounds: int,
        hierarchy: Hierarchy = FIXED_SCALES,
    ) -> None:
        # A scale of zero fixes its coefficient, so its atom is emptied.
        atoms = atoms._replace(spans=atoms.spans * np.append(True, scales[1:] > 0)[:, None, None])
        self.atoms, self.counts, self.log_exposure = atoms, counts, np.log(exposure)
        self.family, self.hierarchy = family, hierarchy
        self.scales = np.maximum(scales, LEAST_SCALE)
        self.coupled = _by_end_of_support(atoms, min(scales.size, MOST_COUPLED))
        self.mode, self.log_rates = self._find_mode()
        self.totals, self.peaks = self._products(np.arange(scales.size), counts), _peaks(atoms)
        self._recent: dict[bytes, Counts] = {}
        stiffness = _stiffness(family, np.append(0, self.mode[1:]) / self.scales)
        smooth = isinstance(family.kernel, StudentDensity) or _power(family) >= 2
        adaptation = SMOOTH if smooth else CUSPED
        self.moves = Moves(_auxiliary_df(family), stiffness, most_rounds, adaptation)

    def start(self) -> State:
        return {
            "coefficients": self.mode.copy(),
            "scales": self.scales.copy(),
            "log_rates": self.log_rates.copy(),
            "angle": np.array([0.3]),
            "usage": np.zeros(self.coupled.size),
            "rounds": np.zeros(1),
            "rate_sums": np.zeros_like(self.counts),
            "typical_rates": np.exp(self.log_rates),
        }

    def advance(
        self,
        state: State,
        rng: np.random.Generator,
        sweeps: range,
        warmup: int,
        draws: Floats,
        acceptance: Floats,
    ) -> None:
        """Fill rows of `draws` with coefficients, whose constant makes the total rate 1."""
        rates = np.empty_like(self.counts)
        chain = Chain(state["coefficients"], state["scales"], state["log_rates"], rates)
        tuning = Tuning(state["angle"], state["usage"], state["rounds"], state["rate_sums"])
        prior = (self.family.kernel, self.moves, self.hierarchy)
        refits = [
            refit for refit in REFITS if sweeps.start < refit <= min(sweeps.stop, 0.8 * warmup)
        ]
        for start, stop in itertools.pairwise(sorted({sweeps.start, *refits, sweeps.stop})):
            rows = slice(start - sweeps.start, stop - sweeps.start)
            data, out = self._data(state), (draws[rows], acceptance[rows])
            run_sweeps(*prior, data, chain, tuning, start, warmup, rng, *out)
            if stop in refits:
                sums = state["rate_sums"]
                state["typical_rates"][:] = sums * (self.counts.sum() / sums.sum())
                sums[:] = 0

    def _data(self, state: State) -> Counts:
        """The counts, with the information at a chain's typical rates, which is costly to find."""
        key = state["typical_rates"].tobytes()
        if (data := self._recent.get(key)) is None:
            gram = self._information(state["typical_rates"])
            inverses = 1 / (gram.diagonal() + np.finfo(float).tiny)
            coupling = np.einsum("ij,ij->i", gram * inverses, gram * inverses[:, None]) - 1
            linked = (coupling > LEAST_COUPLING) | (self.coupled == 0) | (self.moves.df == 0)
            data = Counts(
                self.atoms, self.counts, self.totals, self.peaks, self.coupled, gram, linked
            )
            self._recent = dict(list(self._recent.copy().items())[-KEPT_MATRICES:]) | {key: data}
        return data

    def _find_mode(self) -> tuple[Floats, Floats]:
        """Coefficients near the posterior's mode, and their log rates.

        Newton's method, with the prior replaced at each step by a normal of the same pull. It
        starts from a wide prior, because a coefficient that starts in the spike never leaves it.
        """
        chosen, scales = self.coupled, self.scales[self.coupled]
        penalised = chosen > 0
        weights = self.counts + min(0.5, self.counts.mean())
        target = self._products(chosen, weights * (np.log(weights) - self.log_exposure))
        wide = _pull(self.family, 1 / scales) if _power(self.family) < 2 else 1.0
        values = self._solve(weights, penalised * np.minimum(wide, 1) / scales**2, target)
        if (power := _power(self.family)) > 2:  # No count could pay for a larger coefficient.
            reach = np.where(penalised, scales * (1 + self.counts.sum()) ** (1 / power), np.inf)
            values = values.clip(-reach, reach)
        log_rates = self.log_exposure + self._curve(values)
        flattest = penalised * (power > 2) / scales**2
        for _ in range(NEWTON_STEPS):
            rates = np.exp(log_rates)
            precisions = penalised * _pull(self.family, penalised * values / scales) / scales**2
            gradient = self._products(chosen, self.counts - rates) - precisions * values
            step = self._solve(
                rates, np.maximum(precisions * max(power - 1, 1), flattest), gradient
            )
            change, penalty = self._curve(step), self._penalty(values)
            for length in 0.5 ** np.arange(40):
                grown = np.exp((log_rates + length * change).clip(max=MOST_LOG_RATE)) - rates
                gain = (self.counts * length * change - grown).sum()
                gain -= self._penalty(values + length * step) - penalty
                if gain > 0:
                    values, log_rates = values + length * step, log_rates + length * change
                    break
            if not gain > LEAST_GAIN:
                break
        mode = np.zeros_like(self.scales)
        mode[chosen] = values
        return mode, log_rates

    def _penalty(self, values: Floats) -> float:
        """The negative log prior whose gradient `_pull` gives."""
        z, power = (values / self.scales[self.coupled])[self.coupled > 0], _power(self.family)
        if power:
            with np.errstate(over="ignore"):
                return float((_size(z, power) ** power).sum() / power)
        df = self.family.tail_index
        return float((df + 1) / 2 * np.log(df + z**2).sum())

    def _curve(self, values: Floats) -> Floats:
        curve = np.zeros_like(self.counts)
        synthesise(self.atoms, self.coupled, values, curve)
        return curve

    def _products(self, chosen: Indices, curve: Floats) -> Floats:
        products = np.empty(chosen.size)
        analyse(self.atoms, chosen, curve, products)
        return products

    def _information(self, weights: Floats) -> Floats:
        gram = np.empty((self.coupled.size, self.coupled.size))
        fill_gram(self.atoms, self.coupled, weights, gram)
        return gram

    def _solve(self, weights: Floats, precisions: Floats, vector: Floats) -> Floats:
        gram, solution = self._information(weights), vector.copy()
        factor, starts = np.empty_like(gram), np.empty(vector.size, np.uint64)
        factorise(gram, np.arange(vector.size), precisions, factor, starts)
        solve_lower(factor, starts, solution)
        solve_upper(factor, starts, solution)
        return solution


def _by_end_of_support(atoms: Atoms, size: int) -> Indices:
    """The first atoms, in the order that keeps their Gram matrix's factor sparse."""
    first, _, length = atoms.spans[:size, 0].astype(np.int64).T
    return np.lexsort((-np.arange(size), first + length))


def _peaks(atoms: Atoms) -> Floats:
    pieces = atoms.spans[:, :, 1:].reshape(-1, 2).astype(np.int64)
    distinct, which = np.unique(pieces, axis=0, return_inverse=True)
    peaks = [abs(atoms.values[at : at + length]).max(initial=0) for at, length in distinct]
    return np.asarray(np.array(peaks)[which].reshape(-1, 2).max(axis=1))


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
    return (family.tail_index + 1) / (family.tail_index + z**2)


def _stiffness(family: Family, z: Floats) -> Floats:
    """Roughly -(log h)''(z) for a log-concave family, and never quite zero."""
    power = _power(family)
    least = 1.0 if power > 2 else 1 / (1 + z**2)
    return np.asarray(np.maximum((power - 1) * _size(z, power) ** (power - 2), least))
