"""The normal errors of a linear problem's mean, in the forms that its solvers give them."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import fft

from ...checks import Array, Floats
from ...values import Value
from ...wavelets import Shape


@dataclass(frozen=True, eq=False, repr=False)
class RootErrors(Value, kind="root_errors"):
    """Independent pieces: each is some flat indices, and a root of the covariance there."""

    shape: Shape
    pieces: tuple[tuple[Array, Array], ...]

    @classmethod
    def like(cls, examples: Floats) -> "RootErrors":
        """With the mean products of these equally likely examples."""
        root = examples.reshape(len(examples), -1).T / np.sqrt(len(examples))
        return cls(examples.shape[1:], ((np.arange(len(root)), root.astype(np.float32, "C")),))

    @property
    def variance(self) -> Floats:
        total = np.zeros(self.shape)
        for indices, root in self.pieces:
            total.flat[indices] += np.einsum("ij,ij->i", root, root, dtype=float)
        return total

    def draw(self, rng: np.random.Generator) -> Floats:
        total = np.zeros(self.shape)
        for indices, root in self.pieces:
            total.flat[indices] += root @ rng.standard_normal(root.shape[1], np.float32)
        return total


@dataclass(frozen=True, eq=False, repr=False)
class LocalSpectra(Value, kind="local_spectra"):
    """Errors that are nearly stationary: each value lies between two of a ladder of spectra.

    `amplitudes` has the ladder, as real FFTs on `domain`. `rungs` is each value's place on it, and
    `sd` its size.
    """

    domain: Shape
    amplitudes: Array
    rungs: Floats
    sd: Floats

    @functools.cached_property
    def _weights(self) -> Floats:
        ladder = np.arange(len(self.amplitudes)).reshape(-1, *(1,) * self.sd.ndim)
        weights = np.maximum(1 - abs(self.rungs - ladder), 0)
        filters = fft.irfftn(self.amplitudes, self.domain).reshape(len(ladder), -1)
        variance = np.einsum("a...,ab,b...->...", weights, filters @ filters.T, weights)
        return np.asarray(weights * self.sd / np.sqrt(variance))

    def draw(self, rng: np.random.Generator) -> Floats:
        white = fft.rfftn(rng.standard_normal(self.domain, np.float32))
        fields = fft.irfftn(self.amplitudes * white, self.domain)
        return np.asarray(np.sum(self._weights * fields[:, *map(slice, self.sd.shape)], axis=0))
