"""The evidence that an image's spectrum gives for a blur, if the image follows a power law.

The image may have a Gaussian blur of its own, and each direction has a height of its own.
"""

import math

import numpy as np
from scipy import fft, special

from ...checks import Floats
from .maps import BlurMap, bridged, frequencies, hann_window, laplacian, transfer_of

# The frequencies are pooled by direction, and by size from this many cycles a sample upwards.
DIRECTIONS, SIZES, LOWEST = 6, 14, 0.025
# Photographs' powers fall as frequency^-(axes + decay), with decays of about this mean and sd, and
# stray from that law by about this log factor.
DECAY, DECAY_SD, SCATTER = 0.5, 0.3, 0.25
# The variance of an image's own blur, in square samples, has the Cauchy law with the quartiles
# that 37 photographs showed. It is negative for a texture that is finer than any power law's.
_NODES = np.arange(-3, 5.1, 0.35)
OWN_VARIANCES, OWN_CHANCES = 0.3 + 0.35 * np.sinh(_NODES), 1 / np.cosh(_NODES)


class PowerLaw:
    def __init__(self, y: Floats, sd: Floats) -> None:
        self.shape, waves = y.shape, np.broadcast_arrays(*frequencies(y.shape))
        sizes = np.sqrt(sum(axis**2 for axis in waves))
        rings = np.floor(np.log(np.maximum(sizes, 1e-9) / LOWEST) / math.log(0.5 / LOWEST) * SIZES)
        # In a volume the angle is that from the first axis, along which a blur differs most.
        across = waves[1] if y.ndim == 2 else np.hypot(waves[1], waves[2])
        turns = np.round(np.arctan2(across, waves[0]) / np.pi * DIRECTIONS) % DIRECTIONS
        inside = (rings >= 0) & (rings < SIZES)
        self._pools = (
            np.where(inside, turns * SIZES + rings, DIRECTIONS * SIZES).astype(int).ravel()
        )
        self._counts = np.bincount(self._pools, minlength=DIRECTIONS * SIZES + 1)
        # A taper keeps the ends, and straight lines keep the gaps, from leaking into the stopband.
        taper, filled, unit = hann_window(y.shape), bridged(y), np.sqrt(np.mean(sd**2))
        spectrum = fft.rfftn(taper * (filled - filled.mean()) / unit)
        self._logs = np.log(self._pooled(abs(spectrum) ** 2 / np.sum(taper**2)) + 1e-300)
        self._squares = laplacian(y.shape) + 1e-9

    def _pooled(self, field: Floats) -> Floats:
        means = np.bincount(self._pools, field.ravel(), self._counts.size) / np.maximum(
            self._counts, 1
        )
        return np.asarray(means[:-1].reshape(DIRECTIONS, SIZES))

    def log_evidence(self, blur: BlurMap) -> float:
        gains = abs(transfer_of(blur.kernel, blur.origin, self.shape)) ** 2
        passed = gains * self._squares ** (-(len(self.shape) + DECAY) / 2)
        usual = self._pooled(passed) + 1e-300
        squares = self._pooled(passed * self._squares) / usual + 1e-9
        scores = np.linspace(-2, 2, 5)[:, None, None, None]
        laws = (
            usual
            * squares ** (-scores * DECAY_SD / 2)
            * np.exp(-OWN_VARIANCES[:, None, None] * squares)
        )
        counts = self._counts[:-1].reshape(DIRECTIONS, SIZES)
        # Under the taper, about a quarter of the frequencies are independent.
        precisions = counts / (4 + counts * SCATTER**2)
        height = np.sum(np.exp(self._logs) * precisions) / np.sum(
            laws * precisions, (2, 3), keepdims=True
        )
        factors = np.exp(np.arange(-3, 3.1, 0.15))[:, None, None, None, None]
        misses = np.log1p(factors * height * laws) - self._logs
        each = special.logsumexp(-np.sum(precisions * misses**2, axis=-1) / 2, axis=0).sum(axis=-1)
        return float(special.logsumexp(each - scores[:, 0, 0] ** 2 / 2 + np.log(OWN_CHANCES)))
