"""The solver for images, and whatever else is too large to write out: half-quadratic splitting.

A linear solve pulls f towards the data, and the denoiser pulls it towards the prior, at a noise
level that falls from round to round. The band is that of Wiener's filter, for a power law whose
height follows the mean's own local roughness.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ... import student
from ...checks import Floats
from ...noise.model import Noise
from ...parallel import stop_if_asked
from ...progress import Progress
from ...windows import window_means
from ..base import IndependentModel
from ..denoising.groups import regrouped
from ..denoising.model import DenoisedModel
from ..denoising.posterior import GridData
from .errors import LocalSpectra
from .maps import filtered, laplacian, powers_of
from .solver import LEAST_NOISE, Solution, Solver, Units, typical_functions

# The level starts at this share of the data's highest feature, so that even a bright point's
# ripples are taken for noise. It falls by this factor a round, and f keeps this much of its pace.
# All three were set by trial, on star fields and photographs.
FIRST_LEVEL, FALL, MOMENTUM = 0.2, 1.15, 0.7
# It ends at this multiple of the geometric mean of the noise on a constant and on a spike.
LAST_LEVEL = 0.7
FEWEST_ROUNDS, MOST_ROUNDS = 8, 60
# The solve stays near the denoised f by a precision of STIFFNESS |frequency| / level^2. It then
# adds no more noise than the level at the frequencies near a quarter cycle, and above.
STIFFNESS = 0.13
# It is no slacker than at this many times the last level. Conjugate gradients would not converge
# at an open end, and would leave ripples that the data cannot see. In trials, 300 did as well.
BOLDEST = 100.0
# The rounds take these wavelets in turn.
WAVELETS = "db2", "haar", "sym4"
# An image then returns to these multiples of the last level, where groups of like patches can tell
# faint texture from the noise that wavelets took it for.
GROUP_LEVELS = 5.0, 2.5
# Conjugate gradients stop when the residual's energy has fallen so far, or after so many steps.
TOLERANCE, MOST_STEPS = 3e-5, 40
# An image's power falls as frequency^-(DECAY + axes), at a height that is averaged over this reach.
DECAY, REACH = 0.6, 2.0
# The heights that are tabulated, and the draws' ladder of spectra, lie these factors apart.
TABLE_STEP, RUNG_STEP = 2.0, 30.0
# A non-negative mean is at least this share of the least sd, so that draws can leave zero.
LEAST_HEIGHT = 0.02


class _Scaled(NamedTuple):
    """The problem in units of order one. A' W A is about `local` times a filter of this `power`."""

    units: Units
    pull: Floats
    weights: Floats
    power: Floats
    local: Floats


@dataclass(frozen=True)
class SplittingSolver(Solver):
    def solve(self, y: Floats, noise: Noise, known: bool, earlier: Solution | None) -> Solution:
        problem = self._scaled(y, noise)
        units = problem.units
        f = self._split(problem, (y - units.offset * self._flat.reshape(y.shape)) / units.unit)
        mean = units.offset + units.unit * f
        fitted = self.operator.apply(mean).reshape(y.shape)
        freedom = float(_Wiener(f, problem).looked_up(leverage=True).sum())
        count, misfit = np.sum(~np.isnan(y)), np.nansum(((y - fitted) / noise.sd) ** 2)
        # The residuals hold texture too, so they can only show that the noise was overstated.
        factor = 1.0 if known else math.sqrt(misfit / max(count - freedom, count / 10))
        return Solution(mean, fitted, factor if factor < 0.7 else 1.0, freedom, math.nan, None)

    def _split(self, problem: _Scaled, data: Floats) -> Floats:
        """f in the problem's units."""
        units, power, domain = problem.units, problem.power, self.operator.domain
        last = LAST_LEVEL * float(power.max() * power.mean()) ** -0.25
        first = max(FIRST_LEVEL * np.nanmax(abs(data)) * units.unit / units.variation, last)
        rounds = int(np.clip(math.log(first / last, FALL), FEWEST_ROUNDS, MOST_ROUNDS))
        returns = [share * last for share in GROUP_LEVELS] if len(domain) == 2 else []
        stiffness, ones = STIFFNESS * np.sqrt(laplacian(domain) + 1e-3), np.ones(domain)
        floor = -units.offset / units.unit if self.nonnegative else -np.inf
        solved = before = f = self.operator.first_estimate(data)
        with Progress("deblurring", rounds + len(returns)) as bar:
            for turn, level in enumerate([*np.geomspace(first, last, rounds), *returns]):
                ahead, before = f + MOMENTUM * (1 < turn < rounds) * (f - before), f
                precision = stiffness / min(level, BOLDEST * last) ** 2
                solved = self._nearest(problem, ahead, precision, solved)
                noisy = GridData(solved / level, ones)
                fit = noisy.posterior(WAVELETS[turn % len(WAVELETS)], self.threads)
                found = fit.mean
                if turn >= rounds:
                    pilot, steps = f / level, np.ones(2)
                    found = regrouped(
                        noisy.values, ones, pilot, fit.variance, steps, self.threads, 1
                    )
                f = np.maximum(level * found, floor)
                bar.advance()
        return f

    def posterior(
        self, y: Floats, noise: Noise, solution: Solution, rho: float
    ) -> tuple[IndependentModel, Floats]:
        problem, shown = self._scaled(y, noise), self.operator.shown
        unit, mean = problem.units.unit, solution.mean
        errors = _Wiener((mean - problem.units.offset) / unit, problem).errors(shown, rho)
        centre, sd = mean[shown], unit * errors.sd
        if not self.nonnegative:
            return DenoisedModel(centre, sd, unit, (errors,)), mean
        # f = max(g, 0), with g centred so that f keeps its mean.
        centres = np.linspace(-40, 40, 4000)
        heights, mean = np.maximum(centre, LEAST_HEIGHT * sd.min()) / sd, mean.copy()
        means = student.moments_above_zero(centres)[0]
        mean[shown] = sd * heights
        centre = sd * (heights + np.interp(heights, means, centres - means))
        return DenoisedModel(centre, sd, unit, (errors,), floor=0.0), mean

    @functools.cached_property
    def _flat(self) -> Floats:
        return self.operator.apply(np.ones(self.operator.domain))

    def _scaled(self, y: Floats, noise: Noise) -> _Scaled:
        operator, seen = self.operator, ~np.isnan(y)
        flat, sd = self._flat.reshape(y.shape), noise.sd
        typical = [operator.apply(f).ravel() for f in typical_functions(operator.domain)]
        typical_seen = np.compress(seen.ravel(), typical, axis=1)
        units = Units.of(y[seen], flat[seen], typical_seen, float(np.median(sd)))
        sd = np.maximum(sd, LEAST_NOISE * units.variation)
        weights = seen * (units.unit / sd) ** 2
        power, local = operator.information(weights)
        if noise.spectra is not None and y.ndim == power.ndim:
            # White noise of the same power where the operator passes it.
            share = np.average(powers_of(noise, operator.domain), weights=power)
            weights, power = weights / share, power / share
        data = np.nan_to_num(y - units.offset * flat) / units.unit
        return _Scaled(units, operator.adjoint(weights * data), weights, power, local)

    def _nearest(self, problem: _Scaled, centre: Floats, precision: Floats, f: Floats) -> Floats:
        """The mean under a normal prior about `centre`, by conjugate gradients from f."""
        operator, domain, weights = self.operator, self.operator.domain, problem.weights
        inverse = 1 / (problem.power + precision)

        def curvature(direction: Floats) -> Floats:
            return operator.adjoint(weights * operator.apply(direction).reshape(weights.shape))

        residual = problem.pull - curvature(f) + filtered(centre - f, precision, domain)
        direction, pushed, before, first = np.zeros(domain), np.zeros(domain), 1.0, 0.0
        for _ in range(MOST_STEPS):
            stop_if_asked()
            spectrum = fft.rfftn(residual) * inverse
            downhill = fft.irfftn(spectrum, domain)
            energy = float(np.vdot(residual, downhill))
            if energy <= TOLERANCE * (first := first or energy):
                break
            direction = downhill + energy / before * direction
            pushed = fft.irfftn(spectrum * precision, domain) + energy / before * pushed
            product = curvature(direction) + pushed
            step, before = energy / np.vdot(direction, product), energy
            f, residual = f + step * direction, residual - step * product
        return f


class _Wiener:
    """Wiener's filter at each place, for the power law at which it would make a mean this rough.

    `places` index a table of the law's heights, each times the local weight of the data.
    """

    def __init__(self, mean: Floats, problem: _Scaled) -> None:
        self.problem, self.domain = problem, mean.shape
        bends = laplacian(mean.shape)
        self.law = (bends + max(mean.shape) ** -2.0) ** (-(DECAY + mean.ndim) / 2)
        self.local = np.maximum(problem.local, 1e-9)
        # Bends, unlike slopes, are mostly those of the finest detail that the mean has kept.
        roughness = self.local * window_means(
            ndimage.laplace(mean) ** 2, np.ones(mean.shape), REACH
        )
        least = 1 / (self.law * problem.power).max()
        heights = [least]
        table: list[list[float]] = []
        while not table or (table[-1][0] < roughness.max() and len(table) < 200):
            errors = self._errors(heights[-1])
            table.append(
                [_mean(field) for field in ((heights[-1] * self.law - errors) * bends**2, errors)]
                + [_mean(errors * problem.power)]
            )
            heights.append(TABLE_STEP * heights[-1])
        self.least, self.table = least, np.log(np.maximum(table, 1e-300)).T
        self.places = np.interp(np.log(roughness + 1e-300), self.table[0], range(len(table)))

    def _errors(self, height: float) -> Floats:
        return np.asarray(1 / (1 / (height * self.law) + self.problem.power))

    def looked_up(self, *, leverage: bool) -> Floats:
        row = self.table[1 + leverage]
        return np.asarray(np.exp(np.interp(self.places, range(row.size), row)))

    def errors(self, shown: tuple[slice, ...], rho: float) -> LocalSpectra:
        sd = np.sqrt(self.looked_up(leverage=False) / self.local / rho)[shown]
        logs = self.places[shown] * math.log(TABLE_STEP)
        rungs = (logs - logs.min()) / math.log(RUNG_STEP)
        heights = (
            self.least * math.exp(logs.min()) * RUNG_STEP ** np.arange(math.ceil(rungs.max()) + 1)
        )
        amplitudes = np.sqrt([self._errors(height) for height in heights])
        amplitudes /= amplitudes.max(axis=tuple(range(1, amplitudes.ndim)), keepdims=True)
        return LocalSpectra(self.domain, amplitudes.astype(np.float32), rungs, sd)


def _mean(spectrum: Floats) -> float:
    """Over all waves, of which a real FFT holds those of frequency 0 once and the others half."""
    return float(
        (2 * spectrum.sum() - spectrum[..., 0].sum()) / (2 * spectrum.size - spectrum[..., 0].size)
    )
