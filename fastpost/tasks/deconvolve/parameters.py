"""An operator that depends on parameters theta, which were measured with noise.

Data can rule out a blur that is too wide. They rule out one that is too narrow only if the
function is known to be sharp, and otherwise it may own the rest of the blur. In a signal, several
edges that are all equally sharp show that it is. An image is sharp if it follows a power law.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from ...checks import Floats
from ...models.deconvolution.components import Edges
from ...models.deconvolution.maps import BlurMap, LinearMap
from ...models.deconvolution.power_law import PowerLaw
from ...models.deconvolution.signals import SignalSolver
from ...models.deconvolution.solver import Solver, typical_functions
from ...noise.likelihood import MARGIN
from ...progress import Progress
from .noise import Settled

THETA_DRAWS = 1000
# Theta is kept within so many of its sds, and a signal is fitted at these.
REACH, NODES = 3.0, np.arange(-2.0, 2.1)
# No prior is exactly right, and its errors add up over the degrees of freedom. So the log evidence
# is divided by 1 + their number over this.
MISFIT_FREEDOM = 8.0
# One edge may be soft by nature. It takes two that agree to show that both are sharp.
FEWEST_EDGES = 2
# Edges were placed to suit the data, so the sd that they give is taken this many times. It must
# then be less than this share of the measurement's.
SELECTION, TELLING = 1.5, 1 / 3
# Gauss and Newton's steps towards the operator that the edges show.
POLISHING_STEPS, NUDGE = 3, 1e-3
# An image's evidence is taken at so many points for each parameter.
IMAGE_NODES = 64


class Inferred(NamedTuple):
    """The fit at a central theta, draws of theta, and equally likely changes that it makes in f.

    `widest` is the fit, within one sd, under the operator that hides most.
    """

    solver: Solver
    settled: Settled
    draws: Floats
    changes: Floats
    widest: tuple[Solver, Settled]


@dataclass(frozen=True)
class Parametric:
    """`operator_at` gives None where theta is impossible. All its operators have one domain."""

    operator_at: Callable[[Floats], LinearMap | None]
    solver_for: Callable[[LinearMap], Solver]
    theta: Floats
    sd: Floats

    def inferred(self, solver: Solver, first: Settled) -> Inferred:
        """From the fit at the measured theta."""
        with Progress("learning theta"):
            if isinstance(solver, SignalSolver):
                centre, scores, edges = self._of_signal(solver, first)
            else:
                (centre, scores), edges = self._of_image(solver.operator, first), "any"
            solver, settled = self._fit(centre, first, edges) or (solver, first)
            changes, fits = [], [(solver, settled)]
            for spread in np.diag(np.sqrt(np.mean((scores - centre) ** 2, axis=0))):
                for step in (spread, -spread) if spread.any() else ():
                    if other := self._fit(centre + step, settled, edges, warm=True):
                        fits.append(other)
                        changes.append(other[1].solution.mean - settled.solution.mean)
                        if not isinstance(solver, SignalSolver):
                            break  # An image changes about as much either way.
        examples = np.reshape(changes or [0 * settled.solution.mean], (-1, *solver.operator.domain))
        examples = examples[:, *solver.operator.shown] * math.sqrt(
            int(np.count_nonzero(self.sd)) or 1
        )
        widest = min(fits, key=lambda fit: _sharpness(fit[0].operator))
        return Inferred(solver, settled, self._theta(scores), examples, widest)

    def _theta(self, scores: Floats) -> Floats:
        return self.theta + self.sd * scores

    def _fit(
        self, scores: Floats, like: Settled, edges: Edges = "any", *, warm: bool = False
    ) -> tuple[Solver, Settled] | None:
        """At theta + sd * scores, with the noise and the outliers of an earlier fit."""
        if (operator := self.operator_at(self._theta(scores))) is None:
            return None
        solver = self.solver_for(operator)
        solver = replace(solver, edges=edges) if isinstance(solver, SignalSolver) else solver
        return solver, like.refitted(solver, warm=warm)

    def _of_signal(self, solver: SignalSolver, first: Settled) -> tuple[Floats, Floats, Edges]:
        """Each parameter in turn is tried at the nodes, and the best of those may lead to edges."""
        rng, fine = np.random.default_rng(0), np.linspace(-REACH, REACH, 601)
        scores, fits = np.zeros((THETA_DRAWS, self.sd.size)), [(np.zeros(self.sd.size), first)]
        centre = np.zeros(self.sd.size)
        for axis in np.flatnonzero(self.sd):
            places = NODES[:, None] * np.eye(self.sd.size)[axis]
            found = [(z, self._fit(z, first) if z.any() else (solver, first)) for z in places]
            row = [(z, *fit) for z, fit in found if fit]
            fits += [(z, settled) for z, _, settled in row]
            logs = np.array([settled.solution.log_evidence for *_, settled in row])
            sharpness = np.array([_sharpness(own.operator) for _, own, _ in row])
            wider = sharpness <= sharpness[:, None] * 1.01
            logs = np.where(wider, logs, -np.inf).max(axis=1)
            logs /= 1 + min(settled.solution.freedom for *_, settled in row) / MISFIT_FREEDOM
            at = [z[axis] for z, *_ in row]
            # A smaller move than to the next node is within the evidence's own error.
            centre[axis] = at[np.argmax(logs - np.square(at) / 2)]
            possible = [
                self.operator_at(self._theta(z * places[-1] / NODES[-1])) for z in fine[::20]
            ]
            allowed = np.interp(fine, fine[::20], [own is not None for own in possible]) == 1
            chances = allowed * np.exp(np.interp(fine, at, logs - logs.max()) - fine**2 / 2)
            scores[:, axis] = rng.choice(fine, THETA_DRAWS, p=chances / chances.sum())
        shown = self._from_edges(fits, "steps", rng) or self._from_edges(fits, "sharp", rng)
        return shown or (centre, scores, "any")

    def _from_edges(
        self, fits: list[tuple[Floats, Settled]], edges: Edges, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Edges] | None:
        from scipy.optimize import minimize, minimize_scalar

        start, best = max(fits, key=lambda fit: fit[1].solution.log_evidence)
        freedom = max(settled.solution.state.edge_freedom for _, settled in fits)
        if freedom < FEWEST_EDGES - 0.5 or not self.sd.any():
            return None

        def loss(scores: Floats) -> float:
            fit = self._fit(np.atleast_1d(scores), best, edges)
            return float((np.sum(scores**2) / 2 - fit[1].solution.log_evidence) if fit else 1e300)

        if start.size == 1:
            best_node = min(np.arange(-REACH + 0.5, REACH, 0.5)[:, None], key=loss)[0]
            bounds = best_node - 0.5, best_node + 0.5
            centre = np.array([minimize_scalar(loss, bounds=bounds, options={"xatol": 0.06}).x])
        else:
            simplex = start + np.eye(start.size + 1, start.size) / 2 * (self.sd > 0)
            options = {"initial_simplex": simplex, "xatol": 0.06, "fatol": np.inf, "maxfev": 60}
            centre = minimize(loss, start, method="Nelder-Mead", options=options).x
        for _ in range(POLISHING_STEPS):
            if not (fit := self._fit(centre, best, edges)):
                return None
            solver, settled = cast(SignalSolver, fit[0]), fit[1]
            slopes = self._slopes(centre, solver.operator)
            _, score, information = solver.edge_information(
                settled.y, settled.noise, settled.solution, slopes
            )
            covariance = np.linalg.inv(information + np.eye(centre.size))
            centre = centre + covariance @ (score - centre)
        worse = _less_places(settled) < _less_places(best) - MARGIN
        # The highest edge counts only as far as the others bear it out.
        _, score, information = solver.edge_information(
            settled.y, settled.noise, settled.solution, slopes, spare=1
        )
        covariance = SELECTION**2 * np.linalg.inv(information + np.eye(centre.size))
        if (
            covariance.diagonal()[self.sd > 0].min() > TELLING**2
            or worse
            or abs(centre).max() > REACH + 1
        ):
            return None
        return centre, rng.multivariate_normal(centre, covariance, THETA_DRAWS), edges

    def _slopes(self, scores: Floats, operator: LinearMap) -> Callable[[Floats], Floats]:
        """The derivatives of a function's data by each score, where that gives this operator."""
        nudged = [self.operator_at(self._theta(scores + NUDGE * z)) for z in np.eye(scores.size)]
        return lambda f: (
            np.array([(own or operator).apply(f) - operator.apply(f) for own in nudged]) / NUDGE
        )

    def _of_image(self, operator: LinearMap, first: Settled) -> tuple[Floats, Floats]:
        """Evenly spread draws of the prior, weighted by the power law's evidence."""
        from scipy.stats import qmc

        count = 2 ** math.ceil(math.log2(IMAGE_NODES * self.sd.size**2))
        tail = special.ndtr(-REACH)
        uniforms = qmc.Sobol(self.sd.size, seed=0).random(count)
        nodes = special.ndtri(tail + (1 - 2 * tail) * uniforms) * (self.sd > 0)
        law = (
            PowerLaw(first.y, first.sd)
            if isinstance(operator, BlurMap) and first.y.ndim > 1
            else None
        )
        logs = np.full(count, -np.inf)
        for index, node in enumerate(nodes):
            if (own := self.operator_at(self._theta(node))) is not None:
                logs[index] = law.log_evidence(own) if law and isinstance(own, BlurMap) else 0.0
        chances = special.softmax(logs)
        scores = np.random.default_rng(0).choice(nodes, THETA_DRAWS, p=chances)
        return np.median(scores, axis=0) if law else 0 * nodes[0], scores


def _less_places(settled: Settled) -> float:
    """A signal's log evidence, less the log of the number of ways to place its edges."""
    size, edges = settled.solution.mean.size, settled.solution.state.edge_freedom
    ways = -special.betaln(size - edges + 1, edges + 1) - math.log(size + 1)
    return float(settled.solution.log_evidence - ways)


def _sharpness(operator: LinearMap) -> float:
    """How much it passes of fine detail, beside a broad shape."""
    broad = typical_functions(operator.domain)[0]
    rng = np.random.default_rng(0)
    fine = [operator.apply(rng.standard_normal(operator.domain)) for _ in range(4)]
    return float(np.sum(np.square(fine)) / np.sum(operator.apply(broad) ** 2))
