"""The noise on a linear problem's data, found in turn with the function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...models.deconvolution.solver import Solution, Solver, root_mean_square
from ...noise import tails
from ...noise.estimate import estimate_noise, white_sd
from ...noise.likelihood import MARGIN
from ...noise.model import Noise
from ...windows import window_means

# A rate is taken to be at least this many counts, or this share of the mean count if that is less.
LEAST_RATE, LEAST_RATE_SHARE = 0.5, 0.25
# The noise is settled when a refit moves its sd by less than this share, in the mean square.
SETTLED, MOST_REFITS = 0.1, 5
# So many contrasts make a frame's trend and noise distinguishable.
FEWEST_POINTS = 32


class Settled(NamedTuple):
    """The data without their outliers, the noise that the solver assumed, and its solution.

    `doubt` is how the mean would change under another noise that the data allow.
    """

    y: Floats
    noise: Noise
    solution: Solution
    outliers: Array
    known: bool
    law: tails.Tails | None = None
    doubt: Floats | None = None

    @property
    def sd(self) -> Floats:
        return self.noise.sd * self.solution.factor

    def refitted(self, solver: Solver, *, warm: bool) -> "Settled":
        """By another solver, with the same noise and outliers."""
        noise = replace(self.noise, sd=self.sd)
        solution = solver.solve(self.y, noise, self.known, self.solution if warm else None)
        return self._replace(noise=noise, solution=solution)


@dataclass(frozen=True)
class Measured:
    """Data, and what the user says of their noise. NaN is missing.

    `added` gives the variance that an operator's own errors add to the data of a function.
    """

    y: Floats
    sigma: Floats | None
    kind: str
    added: Callable[[Floats], Floats | float] | None = None

    @property
    def known(self) -> bool:
        return self.sigma is not None or self.kind == "poisson"

    def first_noise(self) -> Noise:
        y = self.y
        if self.kind == "poisson":
            return self._of_rates(window_means(np.nan_to_num(y), ~np.isnan(y), 1.0))
        if self.sigma is not None:
            return Noise(np.where(np.isnan(y), np.nanmax(self.sigma[~np.isnan(y)]), self.sigma))
        # Data that show no noise may still hold some, or the operator may not be exact.
        least = 1e-4 * (root_mean_square(y[~np.isnan(y)] - np.nanmean(y)) or 1.0)
        found = self._found(y)
        if not found.sd.all():
            return Noise(np.full(y.shape, max(white_sd(y), least)))
        # For a signal, the evidence will judge any correlation that the user has not stated.
        stated = y.ndim > 1 or self.kind == "correlated"
        return Noise(np.maximum(found.sd, least), found.spectra if stated else None)

    def settled(self, solver: Solver, noise: Noise) -> Settled:
        now = self._first(solver, noise)
        for rival in self._rivals(now):
            solution = solver.solve(now.y, rival, False, None)
            gain = solution.log_evidence - now.solution.log_evidence
            simpler = rival.constant and rival.spectra is now.noise.spectra
            if gain > (0 if simpler else 2 * MARGIN):
                now = now._replace(noise=rival, solution=solution, doubt=None)
            elif gain > 0 and rival.spectra is not None and now.noise.spectra is None:
                now = now._replace(doubt=solution.mean - now.solution.mean)
        for _ in range(MOST_REFITS):
            if (revised := self._revised(now)) is None:
                break
            solution = solver.solve(revised.y, revised.noise, self.known, now.solution)
            now = revised._replace(solution=solution, doubt=now.doubt)
        return now

    def _first(self, solver: Solver, noise: Noise) -> Settled:
        """With the data's lone spikes or without, whichever the evidence prefers.

        As an outlier, a spike costs its place, its sign and a density of one over its size.
        """
        y, limit = self.y, tails.outlying_sds(self.y.size)
        scores = abs(tails.spike_scores(y, None, noise.sd))

        def without(outliers: Array) -> Settled:
            kept = np.where(outliers, np.nan, y)
            return Settled(
                kept, noise, solver.solve(kept, noise, self.known, None), outliers, self.known
            )

        if self.kind == "robust":
            return without(scores > limit)
        kept, spikes = without(np.zeros(y.shape, bool)), tails.lone(scores > limit)
        if not spikes.any() or np.isnan(kept.solution.log_evidence) or y.size < FEWEST_POINTS:
            return kept
        dropped = without(spikes)
        cost = np.log(2 * y.size * limit * (scores * noise.sd)[spikes]).sum() + MARGIN
        return (
            dropped if dropped.solution.log_evidence - cost > kept.solution.log_evidence else kept
        )

    def _revised(self, now: Settled) -> Settled | None:
        """With outliers left out and the noise of the fitted function, if that changes anything."""
        solution, noise = now.solution, replace(now.noise, sd=now.sd)
        if self.kind == "poisson":
            noise = self._of_rates(solution.fitted)
        elif self.sigma is not None:
            noise = self.first_noise()
        if self.added is not None:
            added = np.broadcast_to(self.added(solution.mean), self.y.size).reshape(self.y.shape)
            own = noise.sd**2 if self.known else np.maximum(np.mean(noise.sd**2 - added), 0)
            noise = replace(noise, sd=np.sqrt(own + added))
        y, outliers, law = self._without_outliers(now, noise.sd)
        # A solver with no evidence has not yet used the factor that it found.
        assumed = now.sd if np.isfinite(solution.log_evidence) else now.noise.sd
        moved = np.sqrt(np.mean(np.log(noise.sd / assumed) ** 2)) > SETTLED
        if moved or (outliers != now.outliers).any() or (law and not now.law):
            return Settled(y, noise, solution, outliers, self.known, law)
        return None

    def _without_outliers(
        self, now: Settled, sd: Floats
    ) -> tuple[Floats, Array, tails.Tails | None]:
        """An outlier is a spike that is left in the residuals, so no function can explain it."""
        fitted, seen = now.solution.fitted, ~np.isnan(self.y)
        residuals = self.y - fitted
        if self.kind == "poisson":  # On this scale a low count's law has normal tails.
            residuals = 2 * sd * (np.sqrt(self.y + 3 / 8) - np.sqrt(np.maximum(fitted, 0) + 3 / 8))
        scores = residuals / sd
        if seen.sum() < FEWEST_POINTS:
            return now.y, now.outliers, None
        spikes, limit = tails.spike_scores(scores, None, 1.0), tails.outlying_sds(seen.sum())
        # A misfit that is everywhere makes no point an outlier.
        scores = scores / max(np.median(abs(scores[seen])) / 0.6745, 1.0)
        heavy = not self.known and (now.law or tails.may_be_heavy(spikes[seen]))
        if heavy and (law := tails.fit_tails(scores[seen])):
            tamed = fitted + sd * law.tamed(scores, np.zeros(scores.shape))
            return tamed, abs(scores) > limit, law
        outliers = (abs(scores) > limit) & (now.outliers | (spikes * np.sign(scores) > limit))
        return np.where(outliers, np.nan, self.y), outliers, None

    def _rivals(self, now: Settled) -> Iterator[Noise]:
        """Other levels or spectra of the noise, as the residuals or the data themselves suggest."""
        y, solution = now.y, now.solution
        few = np.sum(~np.isnan(y)) < FEWEST_POINTS
        if self.known or self.added or few or np.isnan(solution.log_evidence):
            return
        if not now.noise.constant:  # A burst of signal can pass for a rise in the noise.
            yield Noise(np.full(y.shape, now.sd.min()), now.noise.spectra)
        if self.kind != "correlated" and solution.freedom > y.size / 8:
            # So free a fit has taken up much of any correlated noise.
            found = self._found(y)
            if (found := found.rival or found).spectra is not None and found.sd.all():
                yield replace(found, rival=None)
        found = self._found(y - solution.fitted)
        found = found.rival or found
        varies = now.noise.constant and not found.constant and self.kind != "correlated"
        if found.sd.all() and (found.spectra is not None or varies):
            yield Noise(found.sd, found.spectra)

    def _found(self, values: Floats) -> Noise:
        return estimate_noise(values, None, self.kind)

    def _of_rates(self, rates: Floats) -> Noise:
        mean = max(float(np.nanmean(self.y)), 1 / self.y.size)
        return Noise(np.sqrt(np.maximum(rates, min(LEAST_RATE, LEAST_RATE_SHARE * mean))))
