"""The noise on a signal or an image, from its observed points alone."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Array, Floats
from ..windows import window_means
from .floor import floor_of
from .frames import LENGTH, PATCH, Frames, frames_of, patches_of, path_along
from .level import fit_level
from .likelihood import MARGIN
from .model import FREQUENCIES, Noise
from .readings import Reading, Readings, noise_alone, read
from .rounding import rounding_sd
from .tones import without_tones

# So many equal values in a row are padding or saturation, and say nothing about the noise.
DEAD_RUN = 12
# Contrasts below this share of the data's magnitude are the rounding of float64.
ROUNDING = 2.0**-45
# A first estimate of the signal, for a level that follows it, averages over this reach.
FIRST_REACH = 1.5
# Less than this share of the noise's expected power is too little to be an error of its estimate.
LEAST_SHARE = 0.6
# An image's plain patches measure its noise, if they are more than chance leaves among textures.
PLAIN_SHARE = 0.02
# The mean share of the thirty or so patches around a plain one has an sd of 0.02.
PLAIN_NEARBY = 0.99


def estimate_noise(
    y: Floats, positions: Floats | None = None, kind: str = "gaussian", *, varying: bool = True
) -> Noise:
    """The sd is 0 if no noise is found. NaN is missing, and a signal's `positions` must rise.

    `kind` is "white" or "correlated" where the user has said so.
    """
    unit = 2.0 ** (np.frexp(np.nanmax(abs(y)))[1] - 1)  # A power of two loses no digits.
    values, stated = y / unit, kind == "correlated" and y.ndim == 1
    noise = None if stated else _measured(values, positions, kind, varying)
    if noise is None or (y.ndim == 1 and noise.spectra is not None):
        seen = ~np.isnan(y)
        values[seen] = without_tones(values[seen])
        noise = _measured(values, positions, kind, varying)
    noise = noise.scaled(unit)
    if (rounding := rounding_sd(y, noise.sd.min())) is not None:
        return Noise(np.maximum(noise.sd, rounding), rounded=True)
    return noise


def _measured(values: Floats, positions: Floats | None, kind: str, varying: bool) -> Noise:
    along = (_frames_along(values, positions, axis) for axis in range(values.ndim))
    if len(axes := [found for found in along if found]) < values.ndim:
        return Noise(np.zeros(values.shape))
    readings = [read(frames, length, kind) for frames, length in axes]
    white = all(own.noise is None or own.noise.powers is None for own in readings)
    noise = _in_patches(values, varying) if white and values.ndim > 1 else None
    noise = noise or _combined(values, axes, readings, varying)
    noise = _under_the_floor(noise, values) if values.ndim == 1 else noise
    return _doubted(noise, axes[0][0].contrasts.size)


def white_sd(y: Floats, positions: Floats | None = None) -> float:
    """One level of white noise: the most that it can be, if the data cannot tell."""
    noise = estimate_noise(y, positions, "white", varying=False)
    return float(np.mean((noise.rival or noise).sd))


def live_points(y: Floats) -> Array:
    """Those that are observed, and are not padding or saturation."""
    return np.asarray(~np.isnan(y) & ~_dead(y.ravel()).reshape(y.shape))


def too_small(share: float, freedom: float) -> bool:
    """Whether a chi-square with this share of its expected value shows the noise to be overstated.

    Chernoff's bound on its lower tail must be slight, even for the least of several bands.
    """
    return bool(0 < share < LEAST_SHARE and freedom * (share - 1 - np.log(share)) / 2 > 2 * MARGIN)


def _doubted(noise: Noise, freedom: int) -> Noise:
    """With a rival that allows for so few contrasts: by Student's 95% point over the normal's."""
    if noise.rival is None:
        return noise
    factor = 1 + 1.21 / freedom + 1.44 / freedom**2  # Fisher's expansion.
    return replace(noise, rival=replace(noise.rival, sd=factor * noise.rival.sd))


def _under_the_floor(noise: Noise, values: Floats) -> Noise:
    """The frames' noise, corrected by the floor of the whole record's spectrum."""
    seen = live_points(values)
    variances = noise.sd[seen] ** 2
    if noise.spectra is not None or (floor := floor_of(values[seen])) is None:
        return noise
    if not variances.any():
        if noise.rival is None or floor.variance is None:
            return noise
        rival = None if noise.rival.spectra is None else noise.rival
        return Noise(np.full(values.shape, np.sqrt(floor.variance)), rival=rival)
    # White noise has no more power than the quietest band. Frames miss that among high tones.
    freedom = floor.share * variances.sum() ** 2 / np.sum(variances**2)
    if too_small(floor.least / variances.mean(), freedom):
        return Noise(np.full(values.shape, np.sqrt(floor.least)), rival=noise.rival)
    return noise


def _in_patches(image: Floats, varying: bool) -> Noise | None:
    """An image's white noise, if enough patches are whole to measure it."""
    if min(image.shape[-2:]) < PATCH:
        return None
    patches = patches_of(np.where(live_points(image), image, np.nan))
    whole = ~np.isnan(patches.means)
    if whole.mean() < 1 / PATCH:
        return None
    noisy = whole & (np.abs(patches.contrasts).max(axis=1) > ROUNDING)
    if not noisy.any():
        return Noise(np.zeros(image.shape))
    # Noise alone gives the roughest contrasts their fair share of the power, whatever its level.
    roughest = patches.contrasts[:, 2 - LENGTH :]
    powers = np.mean(patches.contrasts**2, axis=1)
    shares = np.where(noisy, np.mean(roughest**2, axis=1) / np.where(noisy, powers, 1), 0)
    grid = *[planes // 2 for planes in image.shape[:-2]], -(-image.shape[-2] // PATCH), -1
    nearby = window_means(shares.reshape(grid), noisy.reshape(grid), FIRST_REACH).ravel()
    plain = (shares > 1) & (nearby > PLAIN_NEARBY)
    if plain.sum() > max(PLAIN_SHARE * noisy.sum(), PATCH):
        unbiased = roughest[plain] / np.sqrt(shares[plain, None])
        patches = patches.chosen(plain)._replace(contrasts=unbiased)
        return _under(image, patches, LENGTH, noise_alone(LENGTH), varying)
    patches = patches._replace(contrasts=roughest).chosen(noisy)
    own = read(patches, LENGTH, "white")
    sure, rival = (each and _under(image, patches, LENGTH, each, varying) for each in own)
    return sure or Noise(np.zeros(image.shape), rival=rival)


def _frames_along(values: Floats, positions: Floats | None, axis: int) -> tuple[Frames, int] | None:
    """The frames along an axis that hold any noise, and their length."""
    path = path_along(values.shape, axis)
    places = np.arange(float(path.size)) if positions is None else positions
    live = ~np.isnan(series := values.ravel()[path]) & ~_dead(series)
    if live.sum() < 2:
        return None
    frames = frames_of(series[live], places[live], path[live])
    noisy = np.abs(frames.contrasts).max(axis=1) > ROUNDING
    return (frames.chosen(noisy), min(LENGTH, int(live.sum()))) if noisy.any() else None


def _dead(series: Floats) -> Array:
    repeats = np.diff(series) == 0
    if repeats.sum() < DEAD_RUN:
        return np.zeros(series.size, bool)
    starts = sliding_window_view(repeats, DEAD_RUN - 1).all(axis=1)
    return np.convolve(starts, np.ones(DEAD_RUN, bool))


def _combined(
    values: Floats, axes: list[tuple[Frames, int]], readings: list[Readings], varying: bool
) -> Noise:
    """Every axis sees the same level. That which shows least of the signal measures it best."""

    def noise_from(chosen: list[Reading | None], varying: bool) -> Noise | None:
        found = [
            _under(values, *own, reading, varying)
            for own, reading in zip(axes, chosen, strict=True)
            if reading is not None
        ]
        if not found:
            return None
        spectra = [None if reading is None else reading.powers for reading in chosen]
        if all(powers is None for powers in spectra):
            return min(found, key=lambda noise: np.mean(noise.sd**2))
        flat = np.ones(FREQUENCIES.size)
        rows = np.array([flat if powers is None else powers for powers in spectra])
        loudest = max(found, key=lambda noise: np.mean(noise.sd**2))
        return Noise(loudest.sd, rows, loudest.law)

    noise = noise_from([own.noise for own in readings], varying)
    if any(own.rival is None for own in readings):
        return noise or Noise(np.zeros(values.shape))
    rival = noise_from([own.rival for own in readings], varying)
    return (
        Noise(np.zeros(values.shape), rival=rival)
        if noise is None
        else Noise(noise.sd, noise.spectra, noise.law, rival)
    )


def _under(values: Floats, frames: Frames, length: int, reading: Reading, varying: bool) -> Noise:
    level = fit_level(frames, length, reading, values.shape, varying)
    noise = Noise(np.broadcast_to(level.sd, values.shape), law=level.law)
    if level.law is None:
        return noise
    return noise.under(window_means(np.nan_to_num(values), ~np.isnan(values), FIRST_REACH), values)
