"""Grids with empty cells, with cells far noisier than their neighbours, or with points off centre.

An orthonormal basis needs a value at the centre of every cell, with noise that varies slowly. The
stationary models, which need neither, supply what is lacking.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...noise.frames import path_along
from ...windows import window_means
from . import stationary
from .sparse import mixture

# A cell is compared with the others over this reach. With this share of their precision it needs
# no help.
REACH, ADEQUATE = 8.0, 0.5
# Fewer than one datum in a thousand is so many of its sds from the truth.
CONTRADICTING = 3.3


class Completed(NamedTuple):
    """Values with noise of this variance, of which the share `own` is each cell's own datum.

    `gap_variance` is the signal's where a cell is empty. A point's value lies `offsets` above that
    of its cell's centre. A signal also has its `spline`.
    """

    values: Floats
    variance: Floats
    own: Floats
    gap_variance: Floats
    offsets: Floats
    spline: stationary.Spline | None


def completed(
    y: Floats, precision: Floats, displacements: Floats | None, gain: float, follows: bool
) -> Completed:
    """`precision` is 0 where y is missing, and a signal's points may lie so far from the centres.

    At low frequencies the noise has `gain` times its mean power. Where its level `follows` the
    signal, a noisy cell is a peak, for which its neighbours cannot stand in.
    """
    observed, offsets, spline = precision > 0, np.zeros(y.shape), None
    if y.ndim == 1:
        spline, offsets = _spline_at_centres(y, precision / gain, displacements)
        y = y - offsets
    even = precision.min() == precision.max()
    usual = precision if even else window_means(precision, observed, REACH)
    adequate = observed if follows or even else _adequate(precision, usual)
    own = np.where(adequate, 1, precision / usual)
    variance = 1 / np.where(own == 1, precision, usual)
    if own.min() == 1:
        return Completed(y, variance, own, np.zeros(y.shape), offsets, spline)

    parts = np.empty((y.ndim, 2, 3, y.size))
    for axis in range(y.ndim):
        path = path_along(y.shape, axis)
        lines = (field.ravel()[path] for field in (np.nan_to_num(y), precision, own, variance))
        # Where one line ends and the next begins, a spline must start afresh.
        places = np.arange(y.size) + np.arange(y.size) // y.shape[axis] * float(y.shape[axis])
        found = _predictions(*lines, places=places, spline=spline, gain=gain)
        parts[axis][..., path] = list(found)
    mean, spread = mixture(parts.reshape(-1, 3, *y.shape), 1.0)
    # A weak datum that rules their prediction out has seen a feature, and stands.
    stands = (y - mean) ** 2 * precision > CONTRADICTING**2
    own[stands], variance[stands] = 1, 1 / precision[stands]
    values = np.where(own == 1, y, mean)
    return Completed(values, variance, own, spread, offsets, spline)


def _adequate(precision: Floats, usual: Floats) -> Array:
    """Only a narrow dip in the precision needs help. Beside a step, the cells are like the next."""
    adequate = precision >= ADEQUATE * usual
    if np.any(precision[~adequate]):
        from scipy.ndimage import grey_closing

        adequate |= precision > ADEQUATE * grey_closing(precision, 2 * int(REACH) + 1)
    return adequate


def _predictions(
    y: Floats,
    precision: Floats,
    own: Floats,
    variance: Floats,
    *,
    places: Floats,
    spline: stationary.Spline | None,
    gain: float,
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Each model's mean of the cells' values, its variance of the signal, and its log weight."""
    spline = spline or stationary.spline(y, precision / gain, places)
    first, observed = spline.mean + own * (y - spline.mean), precision > 0
    with np.errstate(divide="ignore"):
        weights = precision / (1 - own)  # Of each datum, as a measurement of its cell's value.
    # Where the data are calmer than these models expect, or wilder, so is what they lack.
    typical = spline.surprise[observed].mean() or 1.0
    volatility = window_means(spline.surprise, observed, REACH) / typical
    for mean, spread in (
        (first, spline.variance + variance),
        stationary.interpolated(first, y, weights),
    ):
        spread = np.maximum(spread, variance)
        yield mean, (spread - variance) * volatility, -2 * np.log(spread)


def refilled(data: Completed, y: Floats, displacements: Floats | None, pilot: Floats) -> Completed:
    """The same, with a pilot fit in place of the stationary models."""
    offsets, spline = data.offsets, data.spline
    if displacements is not None:
        from scipy.interpolate import CubicSpline

        centres = np.arange(y.size)
        offsets = CubicSpline(centres, pilot)(centres + displacements) - pilot
        # The spline needs no help to be right at the points.
        spline = spline and spline._replace(mean=spline.mean + data.offsets - offsets)
    values = pilot + data.own * np.nan_to_num(y - offsets - pilot)
    return data._replace(values=values, offsets=offsets, spline=spline)


def _spline_at_centres(
    y: Floats, weights: Floats, displacements: Floats | None
) -> tuple[stationary.Spline, Floats]:
    """The spline through the points where they are, and its rise from each centre to its point."""
    centres = np.arange(float(y.size))
    if displacements is None:
        return stationary.spline(y, weights, centres), np.zeros(y.size)
    places = np.append(centres + displacements, centres)
    order, nothing = np.argsort(places, kind="stable"), np.zeros(y.size)
    both = stationary.spline(
        np.append(y, nothing)[order], np.append(weights, nothing)[order], places[order]
    )
    at_points, at_centres = np.split(np.array(both)[:, np.argsort(order)], 2, axis=1)
    return stationary.Spline(at_centres[0], *at_points[1:]), at_points[0] - at_centres[0]
