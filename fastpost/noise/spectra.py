"""The spectra that correlated noise may have, and the whitening of frames under each."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..checks import Array, Floats
from .frames import EVEN, Frames, even_polynomials, polynomials, trend_size
from .model import FREQUENCIES

# Stored numbers are rounded, so no spectrum falls further than this.
DEEPEST_FALL = 1e-9


class Whitened(NamedTuple):
    """Frames' contrasts, made independent under each stationary process of a family, with each
    frame's log Jacobian. The change is triangular, so a signal still fades with the degree.

    The noise has variance 1, and a row of `powers` as its spectrum unless it is white. Then it
    is the share `showing` of the highest contrast.
    """

    contrasts: Floats
    jacobians: Floats
    showing: Floats
    powers: Floats | None = None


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


def _walk(power: float, lags: Floats) -> Floats:
    """Fractional Brownian motion's, scaled to about 1 at the highest frequency."""
    return -2 / (2 - power) * lags**power


def _gaussian(width: float, lags: Floats) -> Floats:
    return np.exp(-((lags / width) ** 2))


def _lorentzian(width: float, lags: Floats) -> Floats:
    return 1 / (1 + (lags / width) ** 2)


# Stationary signals: the shapes of their covariances, and their heights over white noise.
SIGNALS: dict[str, list[Any]] = {
    "walk": [
        (functools.partial(_walk, power), [*np.geomspace(0.01, 5, 9), 50])
        for power in (1, 1.35, 1.7)
    ],
    "background": [(functools.partial(_walk, 1), np.geomspace(0.03, 10, 6))]
    + [
        (functools.partial(_gaussian, width), np.geomspace(1, 1e5, 6))
        for width in (2.5, 3.5, 5.3, 8)
    ]
    + [(functools.partial(_lorentzian, width), np.geomspace(1, 1e5, 6)) for width in (3, 4.5, 7)],
}


def _covariances(name: str, lags: Array, bases: Floats) -> Floats:
    """Those of contrasts from the highest degree down, by (process, frame, degree, degree)."""
    downward = bases[:, trend_size(bases.shape[1]) :][:, ::-1]

    def projected(covariances: Floats) -> Floats:
        return downward @ covariances @ downward.swapaxes(1, 2)

    if name not in SIGNALS:
        waves = np.cos(2 * np.pi * np.outer(FREQUENCIES, range(lags.shape[1])))
        return projected((_powers(name) @ waves / FREQUENCIES.size)[:, lags])
    signals = np.concatenate(
        [np.multiply.outer(heights, projected(shape(lags))) for shape, heights in SIGNALS[name]]
    )
    return np.asarray(signals + np.eye(downward.shape[1]))


@functools.cache
def _powers(name: str) -> Floats:
    powers = np.array(_filtered() if name == "filtered" else _autoregressive())
    return np.asarray(powers / powers.mean(axis=1, keepdims=True) + DEEPEST_FALL)


@functools.cache
def _even_whiteners(name: str, length: int) -> Array:
    lags = abs(np.subtract.outer(range(length), range(length)))
    roots = np.linalg.cholesky(_covariances(name, lags[None], even_polynomials(length)[None])[:, 0])
    return np.linalg.inv(roots).swapaxes(1, 2)[:, ::-1, ::-1].copy()


def whitened(name: str, frames: Frames) -> Whitened:
    """Under "filtered" or "autoregressive" noise, or one of the `SIGNALS` over white noise.

    Only a signal heeds uneven places.
    """
    (_, degrees), places = frames.contrasts.shape, frames.places
    correlated = name not in SIGNALS
    if correlated or np.ptp(np.diff(places)) < EVEN * places[:, 1].max():
        whiteners = _even_whiteners(name, places.shape[1])
        jacobians = np.log(np.diagonal(whiteners, 0, 1, 2)).sum(axis=1, keepdims=True)
        powers = _powers(name) if correlated else None
        return Whitened(frames.contrasts @ whiteners, jacobians, whiteners[:, -1, -1] ** 2, powers)
    step = places[:, -1].mean() / (places.shape[1] - 1) or 1.0
    lags = abs(places[:, None] - places[..., None]) / step
    # Cholesky's factor of a covariance that is bordered by the contrasts has them whitened there.
    bordered = np.pad(
        _covariances(name, lags, polynomials(places).swapaxes(0, 1)), [(0, 0)] * 2 + [(0, 1)] * 2
    )
    bordered[..., -1, :-1], bordered[..., -1, -1] = frames.contrasts[:, ::-1], 1e100
    roots: Array = np.linalg.cholesky(bordered)
    jacobians = -np.log(np.diagonal(roots, 0, 2, 3)[..., :degrees]).sum(axis=2)
    return Whitened(roots[..., -1, -2::-1].copy(), jacobians, roots[..., 0, 0].min(axis=1) ** -2)
