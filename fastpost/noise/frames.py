"""Short frames of the observed points, as contrasts in which white noise stays white.

A frame's contrasts are its coefficients in the orthonormal polynomials of its own positions, from
the quadratic up. So gaps and uneven steps cost nothing, and a signal fades with the degree.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats

# Long enough to hold the nulls of a filter's spectrum, and short enough to fit between features.
LENGTH = 32
# The least side of a square that has that many contrasts which vary both ways.
PATCH = 7
# A step is a jump if it is this many sds from its frame's usual one: normal steps never are.
JUMP_SDS = 6.0
# Steps that differ by less than this share are even, to a filter that the noise went through.
EVEN = 0.25
# The median of a standard normal's magnitude.
NORMAL_MEDIAN = 0.6745


class Frames(NamedTuple):
    """A row for each frame: its contrasts, its mean and sd, the flat index of its middle point,
    its points' places from the first on, and the number of jumps that were closed up."""

    contrasts: Floats
    means: Floats
    spreads: Floats
    middles: Array
    places: Floats
    jumps: Array

    @property
    def even(self) -> Array:
        steps = np.diff(self.places)
        return np.asarray(np.ptp(steps, axis=1) < EVEN * steps.max(axis=1))

    def chosen(self, rows: Array | slice) -> "Frames":
        return Frames(*(field[rows] for field in self))


def path_along(shape: tuple[int, ...], axis: int) -> Array:
    """The flat indices of an array's lines along an axis, joined end to end by turning back."""
    lines = np.moveaxis(np.arange(np.prod(shape)).reshape(shape), axis, -1).reshape(-1, shape[axis])
    lines[1::2] = lines[1::2, ::-1]
    return lines.ravel()


def frames_of(values: Floats, places: Floats, indices: Array) -> Frames:
    """Frames that tile the values, which are observed at these rising places and flat indices."""
    length = min(LENGTH, values.size)
    starts = np.linspace(0, values.size - length, -(-values.size // length)).round().astype(int)
    members = starts[:, None] + np.arange(length)
    own, offsets = values[members], places[members] - places[starts, None]
    steps = np.diff(offsets)
    joined, jumps = _without_jumps(own, steps)
    coefficients = joined @ even_polynomials(length).T
    # Rounded positions of an even axis are even enough: they would move a value by 1e-3 of a step.
    if (uneven := np.ptp(steps, axis=1) > 1e-3 * steps.max(axis=1)).any():
        coefficients[uneven] = np.einsum("kfi,fi->fk", polynomials(offsets[uneven]), joined[uneven])
    return Frames(
        coefficients[:, trend_size(length) :],
        own.mean(axis=1),
        own.std(axis=1),
        indices[starts + length // 2],
        offsets,
        jumps,
    )


def patches_of(image: Floats) -> Frames:
    """Frames that tile an image's last two axes, with their contrasts from the cubic up, in order
    of roughness.

    Texture that looks white along each line still fades among contrasts that are rough both ways.
    """
    rows, columns = image.shape[-2:]
    down, across = (
        np.linspace(0, length - PATCH, -(-length // PATCH)).round().astype(int)[:, None]
        + np.arange(PATCH)
        for length in (rows, columns)
    )
    members = (down[:, None, :, None] * columns + across[:, None]).ravel()
    members = np.add.outer(range(0, image.size, rows * columns), members).reshape(-1, PATCH**2)
    own, degrees = image.ravel()[members], np.arange(PATCH)
    roughest = np.argsort(np.outer(degrees, degrees), axis=None, kind="stable")
    roughest = roughest[np.add.outer(degrees, degrees).flat[roughest] > 2]
    products = np.kron(even_polynomials(PATCH), even_polynomials(PATCH))[roughest]
    contrasts = own @ products.T
    if image.ndim > 2:  # Texture fades further between one plane and the next.
        pairs = np.arange(len(own) // len(image) * (len(image) // 2 * 2)).reshape(
            -1, 2, len(own) // len(image)
        )
        first, second = pairs[:, 0].ravel(), pairs[:, 1].ravel()
        contrasts = (contrasts[first] - contrasts[second]) / np.sqrt(2)
        own, members = np.hstack([own[first], own[second]]), members[first]
    return Frames(
        contrasts,
        own.mean(axis=1),
        own.std(axis=1),
        members[:, PATCH**2 // 2],
        np.empty((len(own), 0)),
        np.zeros(len(own), int),
    )


def trend_size(length: int) -> int:
    """The level and the slope belong to the signal, as far as that leaves a contrast."""
    return min(2, length - 1)


def _without_jumps(frames: Floats, steps: Floats) -> tuple[Floats, Array]:
    """Each frame from zero, with its jumps and spikes closed up. They would fill every contrast."""
    changes = np.diff(frames)
    usual = steps * _medians(changes / np.where(steps > 0, steps, np.inf))
    surprises = abs(changes - usual)
    jumps = surprises > JUMP_SDS / NORMAL_MEDIAN * _medians(surprises)
    joined = np.zeros(frames.shape)
    joined[:, 1:] = np.where(jumps, usual, changes).cumsum(axis=1)
    return joined, jumps.sum(axis=1)


def _medians(rows: Floats) -> Floats:
    return np.sort(rows, axis=1)[:, rows.shape[1] // 2, None]


@functools.cache
def even_polynomials(length: int) -> Floats:
    """Gram's polynomials, as rows."""
    return polynomials(np.arange(float(length))[None])[:, 0]


def polynomials(places: Floats) -> Floats:
    """The orthonormal polynomials of each row of places, shaped (degree, row, place).

    Householder's reduction of the places to a tridiagonal matrix would give the same, but Arnoldi's
    runs for all rows at once. Tied places are told apart by a hair.
    """
    count, length = places.shape
    ranks = np.linspace(-1, 1, length)
    scaled = places / np.maximum(places[:, -1:], np.finfo(float).tiny) * 2 - 1 + 1e-9 * ranks
    basis = np.empty((count, length, length))
    basis[:, 0] = length**-0.5
    for degree in range(1, length):
        earlier, raised = basis[:, :degree], (scaled * basis[:, degree - 1])[:, None]
        for _ in range(2):  # Once would lose orthogonality where places crowd.
            raised = raised - raised @ earlier.swapaxes(1, 2) @ earlier
        basis[:, degree] = raised[:, 0] / np.linalg.norm(raised, axis=2)
    return basis.swapaxes(0, 1)
