"""The noise on a linear problem's data, found in turn with the function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...checks import Floats
from ...models.deconvolution.maps import BlurMap, LinearMap, frequencies, powers_of
from ...models.deconvolution.solver import LEAST_NOISE, Solution, Solver, root_mean_square
from ...noise import tails
from ...noise.estimate import estimate_noise, live_points, white_sd
from ...noise.likelihood import MARGIN
from ...noise.model import Noise
from ...windows import window_means
from .outliers import FEWEST_POINTS, Cleaned, by_residuals, makes_any_spike, sharper_than

# A rate is taken to be at least this many counts, or this share of the mean count if that is less.
LEAST_RATE, LEAST_RATE_SHARE = 0.5, 0.25
# The noise is settled when a refit moves its sd by less than this share, in the mean square.
SETTLED, MOST_REFITS = 0.1, 5
# Where the data show no noise, the search for it starts at this share of their variation.
FIRST_NOISE = 1e-4
# A blurred texture has at most the blur's own mean square frequency. This factor, set by trial,
# allows for the error of a fitted spectrum.
TEXTURE_ROUGHNESS = 1.5


class Settled(NamedTuple):
    """The data as they were used, the noise that the solver assumed, and its solution.

    `doubt` is how the mean would change under another noise that the data allow.
    """

    data: Cleaned
    noise: Noise
    solution: Solution
    known: bool
    doubt: Floats | None = None

    @property
    def y(self) -> Floats:
        return self.data.y

    @property
    def sd(self) -> Floats:
        return self.noise.sd * self.solution.factor

    @property
    def resolution(self) -> float:
        """Residuals below this may be the solvers' rounding errors."""
        return 10 * LEAST_NOISE * variation(self.y)

    def refitted(self, solver: Solver, *, warm: bool) -> "Settled":
        """By another solver, with the same noise and outliers."""
        noise = replace(self.noise, sd=self.sd)
        solution = solver.solve(self.y, noise, self.known, self.solution if warm else None)
        return self._replace(noise=noise, solution=solution)


class Measured(NamedTuple):
    """Data, and what the user says of their noise. NaN is missing.

    `added` gives the variance that an operator's own errors add to the data of a function.
    """

    y: Floats
    sigma: Floats | None
    kind: str
    added: Callable[[Floats], Floats | float] | None = None


@dataclass(frozen=True)
class NoiseSearch:
    """It starts from the `first` noise, whose level may be `known`. The data alone show `found`."""

    data: Measured
    first: Noise
    known: bool
    found: Noise

    @classmethod
    def of(cls, data: Measured, operator: LinearMap) -> "NoiseSearch":
        y, sigma, kind, _ = data
        seen = ~np.isnan(y)
        if sigma is not None:
            noise = Noise(np.where(seen, sigma, sigma[seen].max()))
            return cls(data, noise, True, noise)
        if kind == "poisson":
            noise = _of_rates(window_means(np.nan_to_num(y), seen, 1.0), y)
            return cls(data, noise, True, noise)
        found, least = estimate_noise(y, None, kind), FIRST_NOISE * (variation(y) or 1.0)
        if step := _staircase_step(y):
            return cls(data, Noise(np.maximum(found.sd, step / 12**0.5)), True, found)
        blur = operator if isinstance(operator, BlurMap) else None
        if not found.sd.all():
            rival = found.rival
            if blur and rival and rival.spectra is not None and not _may_be_texture(rival, blur):
                return cls(data, Noise(np.maximum(rival.sd, least), rival.spectra), True, found)
            return cls(data, Noise(np.full(y.shape, max(white_sd(y), least))), False, found)
        data = data._replace(y=_without_padding(y))
        # A signal's evidence will judge whether the noise is correlated. An image has none.
        sd, spectra = found.sd, found.spectra if y.ndim > 1 or kind == "correlated" else None
        if blur and spectra is not None and kind != "correlated" and _may_be_texture(found, blur):
            sd, spectra = sd * np.sqrt(spectra.min(axis=1).prod()), None
        return cls(data, Noise(np.maximum(sd, least), spectra), False, found)

    def settled(self, solver: Solver) -> Settled:
        now = self._with_spikes_or_without(solver)
        for rival in self._rivals(now):
            solution = solver.solve(now.y, rival, False, None)
            gain = solution.log_evidence - now.solution.log_evidence
            simpler = rival.constant and rival.spectra is now.noise.spectra
            if gain > (0 if simpler else 2 * MARGIN):
                now = now._replace(noise=rival, solution=solution, doubt=None)
            elif gain > 0 and rival.spectra is not None and now.noise.spectra is None:
                now = now._replace(doubt=solution.mean - now.solution.mean)
        for _ in range(MOST_REFITS):
            noise = self._under(now)
            data = self._cleaned(now, noise, solver.operator)
            # A solver with no evidence has not yet used the factor that it found.
            assumed = now.sd if np.isfinite(now.solution.log_evidence) else now.noise.sd
            same = (data.outliers == now.data.outliers).all() and bool(data.law) == bool(
                now.data.law
            )
            if same and root_mean_square(np.log(noise.sd / assumed)) < SETTLED:
                break
            solution = solver.solve(data.y, noise, self.known, now.solution)
            now = now._replace(data=data, noise=noise, solution=solution)
        return now

    def _with_spikes_or_without(self, solver: Solver) -> Settled:
        """As the evidence prefers. An outlier costs its place, its sign and one over its size."""
        y, noise, limit = self.data.y, self.first, tails.outlying_sds(self.data.y.size)
        scores = abs(tails.spike_scores(y, None, noise.sd))
        spikes = tails.lone(scores > limit)

        def fitted(data: Cleaned) -> Settled:
            return Settled(data, noise, solver.solve(data.y, noise, self.known, None), self.known)

        if self.data.kind == "robust":
            return fitted(Cleaned.without(y, scores > limit))
        if y.ndim > 1 and isinstance(solver.operator, BlurMap):
            return fitted(Cleaned.without(y, spikes & sharper_than(solver.operator.kernel, y)))
        kept = fitted(Cleaned(y, np.zeros(y.shape, bool)))
        if not spikes.any() or np.isnan(kept.solution.log_evidence) or y.size < FEWEST_POINTS:
            return kept
        dropped = fitted(Cleaned.without(y, spikes))
        cost = np.log(2 * y.size * limit * (scores * noise.sd)[spikes]).sum() + MARGIN
        better = dropped.solution.log_evidence - cost > kept.solution.log_evidence
        return dropped if better else kept

    def _rivals(self, now: Settled) -> Iterator[Noise]:
        """Other levels or spectra of the noise, as the residuals or the data themselves suggest."""
        y, solution, stated = now.y, now.solution, self.data.kind == "correlated"
        little = np.sum(~np.isnan(y)) < FEWEST_POINTS or now.sd.max() < now.resolution
        if self.known or self.data.added or little or np.isnan(solution.log_evidence):
            return
        if not now.noise.constant:  # A burst of signal can pass for a rise in the noise.
            yield Noise(np.full(y.shape, now.sd.min()), now.noise.spectra)
        own = self.found.rival or self.found
        if not stated and own.spectra is not None and own.sd.all():
            yield Noise(own.sd, own.spectra)
        left = estimate_noise(y - solution.fitted, None, self.data.kind)
        left = left.rival or left
        varies = now.noise.constant and not left.constant and not stated
        if left.sd.all() and (left.spectra is not None or varies):
            yield Noise(left.sd, left.spectra)

    def _under(self, now: Settled) -> Noise:
        """The noise in the light of the fitted function."""
        y, _, kind, added = self.data
        noise = self.first if self.known else replace(now.noise, sd=now.sd)
        if kind == "poisson":
            noise = _of_rates(now.solution.fitted, y)
        if added is None:
            return noise
        more = np.broadcast_to(added(now.solution.mean), y.size).reshape(y.shape)
        own = noise.sd**2 if self.known else np.maximum(np.mean(noise.sd**2 - more), 0)
        return replace(noise, sd=np.sqrt(own + more))

    def _cleaned(self, now: Settled, noise: Noise, operator: LinearMap) -> Cleaned:
        y, sd = self.data.y, np.maximum(noise.sd, now.resolution)
        if len(operator.domain) > 1 and self.data.kind != "robust" and makes_any_spike(operator):
            return now.data
        if y.ndim > 1 and isinstance(operator, BlurMap) and not now.data.law:
            # A bright point's misfit is a spike too, so the image itself must show heavy tails.
            spikes = tails.spike_scores(now.y, None, sd) * sharper_than(operator.kernel, now.y)
            if not tails.may_be_heavy(spikes.ravel()):
                return now.data
        return by_residuals(y, now.solution.fitted, sd, now.data, self.data.kind, self.known)


def variation(y: Floats) -> float:
    return root_mean_square(y[~np.isnan(y)] - np.nanmean(y))


def _of_rates(rates: Floats, counts: Floats) -> Noise:
    mean = max(float(np.nanmean(counts)), 1 / counts.size)
    return Noise(np.sqrt(np.maximum(rates, min(LEAST_RATE, LEAST_RATE_SHARE * mean))))


def _may_be_texture(noise: Noise, blur: BlurMap) -> bool:
    """Whether it is as smooth as the blur leaves a white f."""
    squares = sum(along**2 for along in frequencies(blur.domain))
    powers = powers_of(noise, blur.domain), abs(blur.transfer) ** 2
    own, passed = (np.average(squares, weights=power) for power in powers)
    return bool(own < TEXTURE_ROUGHNESS * passed)


def _staircase_step(y: Floats) -> float:
    """No blur gives a staircase of equal steps, but rounding a smooth curve does."""
    steps = abs(np.diff(y[~np.isnan(y)]))
    moves = steps[steps > 0]
    equal = 2 < moves.size < steps.size / 2 and np.ptp(moves) < moves.min() / 100
    return float(moves.min()) if equal else 0.0


def _without_padding(y: Floats) -> Floats:
    """In a noisy signal, a run of equal values at an end was never measured."""
    dead = ~live_points(y)
    if y.ndim > 1 or np.sum(~dead) < 2 * FEWEST_POINTS:
        return y
    ends = np.minimum.accumulate(dead) | np.minimum.accumulate(dead[::-1])[::-1]
    return np.where(ends, np.nan, y)
