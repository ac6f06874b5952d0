"""Colours, spectral cubes and related spectra: the channels are rotated to components.

A few channels are rotated whole, which adds no error. Many keep only the components that stand
above the noise, so their loadings are uncertain too, and what one line has alone is sought apart.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ...checks import Array, Floats, InputError
from ...models.base import IndependentModel
from ...models.denoising.components import ComponentModel
from ...models.denoising.groups import regrouped
from ...models.denoising.model import DenoisedModel
from ...noise import counts, tails
from ...noise.channels import factorise
from ...parallel import threaded_map
from ...progress import Progress
from .notes import CORRELATED, named, tail_notes
from .signal import Denoised, Denoiser

# With this many channels and places, most components are noise alone, and so measure it.
MANY = 16
# A few channels are rotated to suit their changes over this many places, where denoising is done.
DETAIL = 8

Factor = IndependentModel | Floats


class _Terms(NamedTuple):
    """A model's factors and units, with the noise and the outliers as places by channels."""

    parts: Sequence[Factor]
    loadings: Sequence[Factor]
    units: tuple[Floats, Floats]
    sigma: Floats
    outliers: Array
    notes: tuple[str, ...]

    def transposed(self) -> "_Terms":
        parts, loadings, units, sigma, outliers, notes = self
        return _Terms(loadings, parts, units[::-1], sigma.T, outliers.T, notes)


class _Side(NamedTuple):
    """The places or the channels: their shape, and how a function of them is denoised."""

    shape: tuple[int, ...]
    denoiser: Denoiser

    def denoised(self, rows: Floats, sds: Iterable[Floats | float | None]) -> list[Denoised]:
        def run(job: tuple[Floats, Floats | float | None]) -> Denoised:
            y, sd = job
            sd = None if sd is None else np.broadcast_to(sd, y.shape).reshape(self.shape)
            result = self.denoiser.alone()(y.reshape(self.shape), sd)
            bar.advance()
            return result

        with Progress("denoising components", len(rows)) as bar:
            return threaded_map(
                run, list(zip(rows, sds, strict=True)), self.denoiser.settings.threads
            )


def denoise_channels(denoiser: Denoiser, y: Floats, sd: Floats | None, axis: int) -> Denoised:
    counted = denoiser.kind == "poisson"
    if counted:
        y, denoiser = counts.stabilised(y), replace(denoiser, kind="white")
    places = _Side(y.shape[:axis] + y.shape[axis + 1 :], denoiser)

    def folded(values: Array) -> Array:
        return np.moveaxis(values, axis, -1).reshape(-1, y.shape[axis])

    low, high = np.nanmin(y), np.nanmax(y)
    # A level far above the data's own range would round their components away.
    origin, unit = float(np.clip(0, low, high)), (high / 2 - low / 2) or 1.0
    matrix = folded(y) - origin
    matrix /= unit
    relative = None if sd is None else folded(sd) / unit
    if len(matrix) < MANY <= matrix.shape[1]:  # A few spectra: it is they that are rotated.
        across = _Side(
            matrix.shape[1:],
            replace(
                denoiser,
                positions=None,
                grid=None,
                settings=denoiser.settings._replace(spacing=None),
            ),
        )
        terms = _few(matrix.T, None if relative is None else relative.T, across).transposed()
    elif matrix.shape[1] < MANY:
        terms = _few(matrix, relative, places)
    else:
        terms = _many(matrix, relative, places, counted * counts.STABLE_SD / unit)
    units = terms.units[0], unit * terms.units[1]
    model = ComponentModel(
        tuple(terms.parts), tuple(terms.loadings), *units, origin, y.shape, axis, counted
    )
    if counted:
        sigma = np.sqrt(np.add(*model.moments()))
    else:
        sigma = model.unfolded(np.broadcast_to(unit * terms.sigma, matrix.shape))
    outliers = model.unfolded(np.broadcast_to(terms.outliers, matrix.shape))
    notes = terms.notes + tail_notes(None, outliers, denoiser.kind)
    return Denoised(model, sigma, outliers, notes)


def _few(matrix: Floats, sd: Floats | None, places: _Side) -> _Terms:
    """Channels of equal noise stay independent under any rotation."""
    denoiser, outliers = places.denoiser, np.zeros(matrix.shape, bool)
    if sd is None:
        found = (denoiser.noise_in(own.reshape(places.shape)) for own in matrix.T)
        units = np.array([np.sqrt(np.mean((each.rival or each).sd ** 2)) for each in found])
        units[units == 0] = units.max() or 1
    else:
        units = np.median(sd, axis=0)
    matrix /= units
    if denoiser.kind == "robust":
        for own, flags in zip(matrix.T, outliers.T, strict=True):
            scores = tails.spike_scores(own.reshape(places.shape), denoiser.positions, 1.0)
            flags[:] = abs(scores.ravel()) > tails.outlying_sds(matrix.size)
        matrix[outliers] = np.nan
    whole = matrix[~np.isnan(matrix).any(axis=1)]
    if len(whole) < len(matrix) / 2:
        raise InputError("most points lack a channel: denoise each channel on its own")
    whole = whole - np.roll(whole, DETAIL, axis=0)
    rotation = np.linalg.eigh(whole.T @ whole)[1].T[::-1].copy()
    sds = [None] * len(units) if sd is None else np.sqrt(rotation**2 @ (sd / units).T ** 2)
    components = rotation @ matrix.T
    results = places._replace(denoiser=replace(denoiser, grouping=False)).denoised(components, sds)
    results = _grouped(results, components.reshape(-1, *places.shape), denoiser)
    sigma = units * np.sqrt(np.array([own.sigma.ravel() for own in results]).T ** 2 @ rotation**2)
    notes = dict.fromkeys(note for own in results for note in own.notes if "spike" not in note)
    scales = np.ones(len(matrix)), units
    return _Terms(_models(results), list(rotation), scales, sigma, outliers, tuple(notes))


def _grouped(results: list[Denoised], components: Floats, denoiser: Denoiser) -> list[Denoised]:
    """Under white noise, the components of an image or a volume share their similar patches."""
    sigma, (wavelet, threads, spacing, _) = (
        np.array([own.sigma for own in results]),
        denoiser.settings,
    )
    if (
        sigma.ndim < 3
        or wavelet
        or not sigma.all()
        or any(CORRELATED in own.notes for own in results)
    ):
        return results
    first, sd = (own.T.reshape(sigma.shape) for own in _columns(results))
    y, noise = np.where(np.isnan(components), first, components), sigma**2 / denoiser.rho
    means = regrouped(
        y, noise, first, sd**2, np.ones(y.ndim - 1) if spacing is None else spacing, threads
    )
    return [
        own._replace(model=replace(cast(DenoisedModel, own.model), mean=mean))
        for own, mean in zip(results, means, strict=True)
    ]


def _many(matrix: Floats, sd: Floats | None, places: _Side, least_sd: float) -> _Terms:
    """A feature must also stand above `least_sd`: rare counts are small noise, but tall."""
    if places.denoiser.kind == "correlated":
        raise InputError(f'noise="correlated" is for fewer than {MANY} channels')
    outliers = np.array(False)
    if places.denoiser.kind == "robust":
        outliers = _spikes(matrix, sd)
        matrix[outliers] = np.nan
    places = places._replace(denoiser=replace(places.denoiser, kind="white"))
    channels = _Side(matrix.shape[1:], Denoiser(rho=places.denoiser.rho))
    own, right, units = _scaled(matrix, sd)

    # Each side in turn is fitted to the other's posterior, as in variational Bayes.
    parts = places.denoised(*_regressed(matrix, own, right, np.zeros(right.shape)))
    left, spread = _columns(parts)
    weights = None if own is None else own.T
    loadings = channels.denoised(*_regressed(matrix.T, weights, left, spread**2))
    matrix -= left @ _columns(loadings)[0].T
    factors: tuple[list[Factor], list[Factor]] = [*_models(parts)], [*_models(loadings)]

    notes = [f"The channels share {len(parts)} component{'s' * (len(parts) > 1)}."]
    if least_sd:
        matrix /= np.maximum(least_sd / np.outer(*units), 1)
    notes += _add_features(matrix, (places, channels), factors)
    by_place, by_channel = (each[:1] if np.ptp(each) == 0 else each for each in units)
    return _Terms(*factors, units, np.outer(by_place, by_channel), outliers, tuple(notes))


def _add_features(
    residuals: Floats, sides: tuple[_Side, _Side], factors: tuple[list[Factor], list[Factor]]
) -> list[str]:
    """Denoise each channel or place whose residuals are not noise, as a component of its own."""
    views = residuals.T, residuals
    notes: list[str] = []
    scores = [_tallest(view) for view in views]
    for turn, side in enumerate(np.argsort([-own.max() for own in scores])):
        own = _tallest(views[side]) if turn and notes else scores[side]
        if (lines := np.flatnonzero(own > tails.outlying_sds(2 * residuals.size))).size:
            found = sides[side].denoised(views[side][lines], np.ones(lines.size))
            views[side][lines] -= _columns(found)[0].T
            factors[side].extend(_models(found))
            factors[1 - side].extend(1.0 * (np.arange(own.size) == line) for line in lines)
            where = named(np.transpose(np.unravel_index(lines, sides[1 - side].shape)))
            notes.append(f"Kept what only one {('channel', 'place')[side]} has, at index {where}.")
    return notes


def _scaled(
    matrix: Floats, sd: Floats | None
) -> tuple[Floats | None, Floats, tuple[Floats, Floats]]:
    """Bring the noise to sd 1. Returns each value's weight unless all are 1, loadings and units."""
    missing = np.isnan(matrix)
    own = 1.0 - missing if missing.any() or (sd is not None and np.ptp(sd) > 0) else None
    if missing.any():
        matrix[missing] = 0
        matrix += missing * (matrix.sum(axis=0) / np.maximum(np.sum(~missing, axis=0), 1))
    with Progress("finding the components"):
        if len(matrix) >= matrix.shape[1]:
            _, right, by_place, by_channel = factorise(matrix, sd, own)
        else:
            flipped = (None if each is None else each.T for each in (sd, own))
            right, _, by_channel, by_place = factorise(matrix.T, *flipped)
    unit, right = by_place.max(), right if right.any() else right + 1
    return own, right / np.linalg.norm(right, axis=0), (by_place / unit, by_channel * unit)


def _spikes(matrix: Floats, sd: Floats | None) -> Array:
    """Values that protrude from their neighbours on either side, and that the rest rule out."""
    limit = tails.outlying_sds(matrix.size)
    level = np.outer(*_scaled(matrix.copy(), sd)[2]) if sd is None else sd
    suspects = np.zeros(matrix.shape, bool)
    for order in "C", "F":
        scores = tails.spike_scores(matrix.ravel(order), None, level.ravel(order))
        suspects |= abs(scores.reshape(matrix.shape, order=order)) > limit
    filled = np.where(suspects, np.nan, matrix)
    level = np.outer(*_scaled(filled, sd)[2])
    return (
        np.asarray(abs(matrix - level * filled) > limit * (level if sd is None else sd)) & suspects
    )


def _regressed(
    matrix: Floats, own: Floats | None, means: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """Each row's coefficients on these uncertain columns, and their sds: a row for each column."""
    second = means.T @ means + np.diag(variances.sum(axis=0))
    coefficients = np.linalg.solve(second, (matrix @ means).T)
    sds = np.sqrt(np.diag(np.linalg.inv(second)))[:, None]
    if own is None:
        return coefficients, sds
    shares = (own @ (means**2 + variances) / np.diag(second)).T
    return np.where(shares > 0, coefficients, np.nan), sds / np.sqrt(
        np.where(shares > 0, shares, 1)
    )


def _tallest(lines: Floats) -> Floats:
    """Each line's greatest standard score, among its sums over half-overlapping windows."""
    tallest, sums, width = np.zeros(len(lines)), lines, 1
    while sums.size:
        height = np.maximum(sums.max(axis=1), -sums.min(axis=1))
        tallest = np.maximum(tallest, height / math.sqrt(width))
        sums = sums[:, :-1] + sums[:, 1:] if width == 1 else sums[:, :-2:2] + sums[:, 2::2]
        width *= 2
    return tallest


def _models(results: list[Denoised]) -> list[IndependentModel]:
    return [own.model for own in results if isinstance(own.model, IndependentModel)]


def _columns(results: list[Denoised]) -> tuple[Floats, Floats]:
    means, sds = np.reshape(
        [own.moments() for own in _models(results)], (len(results), 2, -1)
    ).T.swapaxes(0, 1)
    return means, sds
