"""The noise on a signal or an image, from its observed points alone."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Array, Floats
from ..windows import window_means
from .frames import LENGTH, PATCH, Frames, frames_of, patches_of, path_along
from .level import level_of
from .likelihood import MARGIN
from .model import FREQUENCIES, Noise, VarianceLaw
from .readings import FADED, Reading, Readings, read, read_white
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
    values = y / unit
    noise = _measured(values, positions, kind, varying)
    if y.ndim == 1 and (calmer := without_tones(values)) is not None:
        # Tones can only add to the noise that is found, but the harmonics of pulses do not.
        other = replace(_measured(calmer, positions, kind, varying), law=None)
        first, second = (np.mean((own.rival or own).sd ** 2) for own in (noise, other))
        noise = other if noise.spectra is not None or (1 + FADED) * second < first else noise
    noise = noise.scaled(unit)
    if (rounding := rounding_sd(y, noise.sd.min())) is not None:
        return Noise(np.maximum(noise.sd, rounding), rounded=True)
    return noise


def _measured(values: Floats, positions: Floats | None, kind: str, varying: bool) -> Noise:
    along = (_frames_along(values, positions, axis) for axis in range(values.ndim))
    if len(axes := [found for found in along if found]) < values.ndim:
        return Noise(np.zeros(values.shape))
    readings = [read(frames, kind) for frames in axes]
    white = all(own.noise is None or own.noise.powers is None for own in readings)
    if white and values.ndim > 1 and min(values.shape[-2:]) >= PATCH:
        patches = patches_of(np.where(live_points(values), values, np.nan))
        if np.mean(~np.isnan(patches.means)) > 1 / PATCH:  # Enough of them are whole.
            readings = [_in_patches(patches, values.shape)]
    noise = _combined(values, [own.noise for own in readings], varying)
    if any(own.rival is None for own in readings):
        return noise
    rival = _combined(values, [own.rival for own in readings], False)
    # Doubt about one level is moot if there are many.
    return replace(noise, rival=rival) if noise.constant or rival.spectra is not None else noise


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


def _in_patches(patches: Frames, shape: tuple[int, ...]) -> Readings:
    """An image's white noise, from its plain patches or else from the roughest contrasts of all."""
    noisy = np.abs(patches.contrasts).max(axis=1) > ROUNDING
    if not noisy.any():
        return Readings(None)
    # Noise alone gives the roughest contrasts their fair share of the power, whatever its level.
    roughest = patches.contrasts[:, 2 - LENGTH :]
    powers = np.mean(patches.contrasts**2, axis=1)
    shares = np.where(noisy, np.mean(roughest**2, axis=1) / np.where(noisy, powers, 1), 0)
    grid = *[planes // 2 for planes in shape[:-2]], -(-shape[-2] // PATCH), -1
    nearby = window_means(shares.reshape(grid), noisy.reshape(grid), FIRST_REACH).ravel()
    plain = (shares > 1) & (nearby > PLAIN_NEARBY)
    if plain.sum() > max(PLAIN_SHARE * noisy.sum(), PATCH):
        unbiased = roughest[plain] / np.sqrt(shares[plain, None])
        patches = patches.chosen(plain)._replace(contrasts=unbiased)
        return read_white(patches, LENGTH, plain=True)
    patches = patches._replace(contrasts=roughest).chosen(noisy)
    return read_white(patches, LENGTH, plain=False)


def _frames_along(values: Floats, positions: Floats | None, axis: int) -> Frames | None:
    """The frames along an axis that hold any noise."""
    path = path_along(values.shape, axis)
    places = np.arange(float(path.size)) if positions is None else positions
    live = ~np.isnan(series := values.ravel()[path]) & ~_dead(series)
    if live.sum() < 2:
        return None
    frames = frames_of(series[live], places[live], path[live])
    noisy = np.abs(frames.contrasts).max(axis=1) > ROUNDING
    return frames.chosen(noisy) if noisy.any() else None


def _dead(series: Floats) -> Array:
    repeats = np.diff(series) == 0
    if repeats.sum() < DEAD_RUN:
        return np.zeros(series.size, bool)
    starts = sliding_window_view(repeats, DEAD_RUN - 1).all(axis=1)
    return np.convolve(starts, np.ones(DEAD_RUN, bool))


def _combined(values: Floats, axes: list[Reading | None], varying: bool) -> Noise:
    """Every axis sees the same level. That with least of the signal measures white noise best."""
    found = [reading for reading in axes if reading is not None]
    if not found:
        return Noise(np.zeros(values.shape))
    white = all(reading.powers is None for reading in found)
    variance, _, frames = (min if white else max)(found, key=lambda own: own.variance)
    flat = np.ones(FREQUENCIES.size)
    rows = [flat if own is None or own.powers is None else own.powers for own in axes]
    noise = Noise(np.full(values.shape, np.sqrt(variance)), None if white else np.array(rows))
    level = level_of(*frames, values.shape, white) if varying and frames else None
    if isinstance(level, VarianceLaw):
        first = window_means(np.nan_to_num(values), ~np.isnan(values), FIRST_REACH)
        return replace(noise, law=level).under(first, values)
    if level is None:
        return noise
    if np.ptp(level) > 0:
        return replace(noise, sd=level)
    return Noise(level, noise.spectra, rival=noise if noise.sd.max() > level.max() else None)
