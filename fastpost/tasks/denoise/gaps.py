"""Grids with empty cells, or with cells far noisier than their neighbours.

A wavelet transform needs a value in every cell, with noise that varies slowly. So weak cells take
a pilot fit plus their neighbours' residuals, and the noise is raised to what that really leaves.
"""

import dataclasses

import numpy as np

from ...checks import Array, Floats
from ...models.denoising.mixture import Mixture
from ...models.denoising.windows import window_means, window_sums

PILOT_ROUNDS, PILOT_SHIFTS = 2, 4
# Precisions are compared over this many of the usual distances between observed cells, and
# residuals are lent over this many.
COMPARISON_REACH, LENDING_REACH = 4.0, 0.67
# A cell with this share of its neighbours' mean precision needs no help.
ADEQUATE = 0.5
# A squared residual of this many variances contradicts the pilot.
CONTRADICTION = 6.0
# Residuals fade into a gap: zero counts as this share of a neighbour.
FADE = 0.15
# Inside gaps deeper than this, a pilot only repeats what it was given, so it is interpolated.
SHALLOW = 1.5
# A gap at an end adds this many times the variance of one inside.
EXTRAPOLATION = 3.0


def completed(mixture: Mixture, threads: int | None) -> Mixture:
    """The same data with a usable value in every cell. An empty one has infinite variance."""
    if mixture.noise_variance.size == 1:
        return mixture
    precision, axes = 1 / mixture.noise_variance, mixture.values.ndim
    observed = precision > 0
    spacing = _usual_spacing(observed)
    usual = inpainted(window_means(precision, observed, COMPARISON_REACH * spacing), observed)
    if (precision >= ADEQUATE * usual).all():
        return mixture
    data, own = np.where(observed, mixture.values, 0), np.minimum(precision / usual, 1)
    reach = LENDING_REACH * spacing
    borrowed = (1 - own) / (window_sums(precision, reach, axes) + FADE * usual)
    # A datum's noise counts in its own cell, and again in each that borrows from it.
    influence = own + precision * window_sums(borrowed, reach, axes)
    given = influence**2 / np.where(observed, precision, 1)
    variance = window_means(given, np.ones(given.shape), COMPARISON_REACH * spacing)
    variance = np.maximum(variance, 1 / usual)

    def around(pilot: Floats) -> Mixture:
        residuals = data - pilot
        lent = borrowed * window_sums(precision * residuals, reach, axes)
        # Even a weak datum knows better than a pilot that it contradicts outright.
        doubt = CONTRADICTION / np.maximum(precision * residuals**2, CONTRADICTION)
        values = data + doubt * (lent - (1 - own) * residuals)
        return dataclasses.replace(mixture, values=values, noise_variance=variance)

    # The first pilot takes each datum as it is: that keeps jumps sharp, and mistakes no noise.
    raw_variance = np.maximum(variance, inpainted(1 / np.where(observed, precision, 1), observed))
    current = dataclasses.replace(
        mixture, values=inpainted(data, observed), noise_variance=raw_variance
    )
    shallow = distances(observed) <= SHALLOW
    for _ in range(PILOT_ROUNDS):
        pilot = dataclasses.replace(current, shifts=PILOT_SHIFTS).moments(threads).mean
        current = around(inpainted(pilot, shallow))
    return current


def _usual_spacing(observed: Array) -> float:
    """The distance between observed cells, leaving out the long gaps."""
    indices = np.flatnonzero(observed)
    if indices.size < 2:
        return 1.0
    steps = np.diff(indices)
    return float(np.minimum(steps, 4 * np.median(steps)).mean() ** (1 / observed.ndim))


def distances(observed: Array) -> Floats:
    """How far each cell is from an observed one."""
    if observed.ndim == 2:
        from scipy.ndimage import distance_transform_edt

        return np.asarray(distance_transform_edt(~observed))
    index = np.arange(observed.size, dtype=float)
    before = np.maximum.accumulate(np.where(observed, index, -np.inf))
    after = np.minimum.accumulate(np.where(observed, index, np.inf)[::-1])[::-1]
    return np.asarray(np.minimum(index - before, after - index))


def inpainted(values: Floats, known: Array) -> Floats:
    """The values with the rest interpolated: by straight lines, or smoothly across an image."""
    if known.all():
        return values
    if values.ndim == 1:
        return np.interp(np.arange(values.size), np.flatnonzero(known), values[known])
    depth, values = distances(known), np.where(known, values, 0)
    filled = values
    for reach in _doublings(depth.max()):
        filled = np.where(depth >= reach, window_means(values, known, reach / 2), filled)
    return filled


def gap_variance(mean: Floats, variance: Floats, observed: Array) -> Floats:
    """The variance that not being observed adds.

    At a distance d from the data, that is half of the fit's mean squared change over d, both
    nearby and overall, and more for what is too small for the fit to show. Past the last datum,
    where nothing holds the other side, it is more still.
    """
    depth = distances(observed)
    added, everywhere = variance * np.sqrt(depth), np.ones(mean.shape)
    for lag in _doublings(depth.max()):
        padded = np.pad(mean, lag, "symmetric")
        inside = padded[(slice(lag, -lag),) * mean.ndim]
        moves = [(step, axis) for step in (lag, -lag) for axis in range(mean.ndim)]
        moved = (np.roll(padded, *move)[(slice(lag, -lag),) * mean.ndim] for move in moves)
        change = sum((other - inside) ** 2 for other in moved) / len(moves)
        typical = window_means(np.asarray(change), everywhere, 2.0 * lag) + np.mean(change)
        added += np.where((depth >= lag) & (depth < 2 * lag), typical * depth / lag / 2, 0)
    if mean.ndim == 1:
        first, last = np.flatnonzero(observed)[[0, -1]]
        added[np.r_[:first, last + 1 : mean.size]] *= EXTRAPOLATION
    return np.asarray(added)


def _doublings(limit: float) -> list[int]:
    return [2**power for power in range(int(limit).bit_length())]
