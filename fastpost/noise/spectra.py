"""The spectra that correlated noise may have, and the whitening of frames under each."""

import functools
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from .frames import even_polynomials, trend_size
from .model import FREQUENCIES

# Stored numbers are rounded, so no spectrum falls further than this.
DEEPEST_FALL = 1e-9


class Spectra(NamedTuple):
    """A row for each spectrum. `whiteners` make a frame's contrasts independent, of variance 1.

    They are triangular, so a signal that fades with the degree still does.
    """

    powers: Floats
    whiteners: Floats


def _filtered() -> list[Floats]:
    """Noise that an instrument has smoothed or interpolated. It falls away, with no floor."""
    f, angles = FREQUENCIES, 2 * np.pi * FREQUENCIES
    lags = np.arange(-40, 41)

    def through(taps: Floats) -> Floats:
        return (
            np.asarray(np.cos(np.outer(angles, np.arange(taps.size) - taps.size / 2 + 0.5)) @ taps)
            ** 2
        )

    gaussians = [through(np.exp(-((lags / sd) ** 2) / 2)) for sd in np.geomspace(0.7, 5, 12)]
    boxes = [through(np.ones(span)) for span in range(2, 12)]
    hanns = [through(np.hanning(span + 2)[1:-1]) for span in range(3, 20, 2)]
    factors = np.geomspace(1.6, 8, 15)
    lines = [np.sinc(factor * f) ** 4 for factor in factors]
    splines = [np.sinc(factor * f) ** 8 / (2 + np.cos(factor * angles)) ** 2 for factor in factors]
    return gaussians + boxes + hanns + lines + splines


def _autoregressive() -> list[Floats]:
    """Noise that remembers its last value. It has the spectrum of a rough signal."""
    memories = np.tanh(np.r_[-0.8:-0.1:0.2, 0.2:1.55:0.1])
    return [1 / (1 + a * a - 2 * a * np.cos(2 * np.pi * FREQUENCIES)) for a in memories]


def _floored() -> list[Floats]:
    """A stationary signal over white noise: a random walk, or one that is smooth."""
    walk = np.sin(np.pi * FREQUENCIES) ** -2.0
    smooth = [np.exp(-((FREQUENCIES / width) ** 2)) for width in (0.04, 0.06, 0.09, 0.13)]
    walks = [1 + height * walk for height in np.geomspace(0.01, 3, 8)]
    return walks + [1 + height * shape for shape in smooth for height in np.geomspace(10, 1e6, 6)]


FAMILIES = {
    "filtered": _filtered,
    "autoregressive": _autoregressive,
    "floored": _floored,
}


@functools.cache
def spectra_of(family: str, length: int) -> Spectra:
    """One of `FAMILIES`, for frames of this length."""
    powers = np.array(FAMILIES[family]())
    powers = powers / powers.mean(axis=1, keepdims=True) + DEEPEST_FALL
    lags = np.arange(length)
    covariances = powers @ np.cos(2 * np.pi * np.outer(FREQUENCIES, lags)) / FREQUENCIES.size
    downward = even_polynomials(length)[trend_size(length) :][::-1]
    roots = np.linalg.cholesky(downward @ covariances[:, abs(lags[:, None] - lags)] @ downward.T)
    return Spectra(powers, np.linalg.inv(roots)[:, ::-1, ::-1].copy())
