"""The floor under a whole record's spectrum, which frames are too short to see between tones.

Whittle's likelihood compares spectra that level off with those of rough signals, which do not.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats
from .likelihood import MARGIN

# The spectrum's shape is judged in so many bands, and its least power in groups of so many.
BANDS, GROUP = 48, 4
EM_STEPS = 3


class Floor(NamedTuple):
    """The variance at which the spectrum levels off, if it plainly does, and the power of its
    quietest stretch, which has this share of the degrees of freedom."""

    variance: float | None
    least: float
    share: float


def floor_of(series: Floats) -> Floor | None:
    """None if the series is too short to fill the bands."""
    # Steps leak less power than values do, from a trend into the other bands.
    steps = np.diff(series)
    if steps.size < 2 * BANDS:
        return None
    edge = steps.size // 8
    taper = np.ones(steps.size)
    taper[:edge] = taper[: -edge - 1 : -1] = np.sin(np.pi / 2 * (np.arange(edge) + 0.5) / edge) ** 2
    powers = abs(np.fft.rfft(taper * (steps - steps.mean()))[1:]) ** 2 / (taper @ taper)
    powers /= 4 * np.sin(np.pi * np.fft.rfftfreq(steps.size)[1:]) ** 2
    starts = np.arange(BANDS) * powers.size // BANDS
    counts = np.diff(starts, append=powers.size)
    bands = np.add.reduceat(powers, starts) / counts + np.finfo(float).eps * powers.mean()
    if not bands.all():
        return None
    worth = np.mean(taper**2) ** 2 / np.mean(taper**4)
    shapes, level_off = _shapes()
    scores, scales = _whittle(bands[1:] / shapes, worth * counts[1:])
    best = np.where(level_off, scores, -np.inf).argmax()
    plain = scores[best] > scores[~level_off].max() + MARGIN
    least = bands.reshape(-1, GROUP).mean(axis=1).min()
    return Floor(scales[best] if plain else None, least, worth * GROUP / BANDS)


def _whittle(ratios: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Each row's log likelihood at its best scale, and that scale. A band may hold a tone."""
    scales = np.sort(ratios, axis=1)[:, BANDS // 2]
    for _ in range(EM_STEPS):
        own = ratios / scales[:, None]
        logs = counts * (np.log(own) - own + 1)
        totals = np.where(own > 1, np.logaddexp(logs, -MARGIN), logs)
        weights = counts * np.exp(logs - totals)
        scales = scales * np.sum(weights * own, axis=1) / weights.sum(axis=1)
    return totals.sum(axis=1), scales


@functools.cache
def _shapes() -> tuple[Floats, Array]:
    """Spectra at all bands but the lowest, and whether each levels off.

    Rough ones run from a random walk's to its integral's, or fall exponentially as lines do, and
    flatten only by aliasing. The others fall in the same ways, to meet the floor at a knee.
    """
    f = (np.arange(1, BANDS) + 0.5) / (2 * BANDS)
    walk, knees = np.sin(np.pi * f) ** -2, np.linspace(0.02, 0.34, 12)
    rough = [walk**power for power in np.linspace(1, 2, 5)]
    rough += [np.cosh(rate * (0.5 - f)) for rate in np.geomspace(10, 40, 9)]
    level = [1 + np.exp(rate * (knee - f)) for knee in knees for rate in (25, 40, 63, 100)]
    level += [1 + (walk * np.sin(np.pi * knee) ** 2) ** p for knee in knees[:7] for p in (1, 2)]
    return np.array(rough + level), np.arange(len(rough + level)) >= len(rough)
