"""Linear maps from a function's values to the data, known only by their action."""

import functools
import math
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from ...checks import Array, Floats
from ...noise.model import Noise
from ...values import Value
from ...wavelets import Shape
from ...windows import window_means

# They estimate each power to a quarter.
PROBES = 16
# Weights whose sum is a smaller share of their absolute sum take differences.
LEAST_SUM = 0.05


def filtered(values: Floats, transfer: Array, shape: Shape) -> Floats:
    """The circular convolution on `shape` whose real FFT is `transfer`; `values` is zero-padded."""
    if len(shape) == 1:  # The calls for any number of axes cost a third more.
        return np.asarray(fft.irfft(fft.rfft(values, shape[0]) * transfer, shape[0]))
    spectrum = fft.rfftn(values, shape)
    spectrum *= transfer
    return np.asarray(fft.irfftn(spectrum, shape, overwrite_x=True))


def laplacian(shape: Shape) -> Floats:
    """The squared size of the gradient of each wave of a real FFT."""
    return np.asarray(sum(4 * np.sin(np.pi * axis) ** 2 for axis in frequencies(shape)))


def frequencies(shape: Shape) -> tuple[Floats, ...]:
    return np.ix_(*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1]))


def powers_of(noise: Noise, shape: Shape) -> Floats:
    """Its relative power in each wave of a real FFT."""
    return np.asarray(math.prod(noise.spectrum(f, a) for a, f in enumerate(frequencies(shape))))


def takes_differences(rows: Any) -> bool:
    """Whether these weights all but cancel: a flat kernel's, or those in each row of a matrix."""
    return bool(abs(rows.sum(axis=-1)).sum() < LEAST_SUM * abs(rows).sum())


def hann_window(shape: Shape) -> Floats:
    return np.asarray(math.prod(np.ix_(*(np.hanning(length + 2)[1:-1] for length in shape))))


def bridged(y: Floats) -> Floats:
    """With straight lines across the gaps."""
    seen = np.flatnonzero(~np.isnan(y))
    return np.interp(np.arange(y.size), seen, y.flat[seen]).reshape(y.shape)


def transfer_of(kernel: Floats, origin: Shape, shape: Shape) -> Array:
    """The real FFT of a kernel that is wrapped round `shape`, with its origin at index 0."""
    wrapped = np.zeros(shape)
    lags = zip(kernel.shape, origin, shape, strict=True)
    np.add.at(wrapped, np.ix_(*[(np.arange(m) - at) % n for m, at, n in lags]), kernel)
    return np.asarray(fft.rfftn(wrapped))


@dataclass(frozen=True, eq=False, repr=False)
class LinearMap(Value, ABC):
    """A map of arrays shaped `domain`."""

    domain: Shape

    @abstractmethod
    def apply(self, values: Floats) -> Floats:
        """A f."""

    @abstractmethod
    def adjoint(self, data: Floats) -> Floats:
        """A' y."""

    @property
    def shown(self) -> tuple[slice, ...]:
        """The part of the domain that the user asked for."""
        return tuple(slice(0, length) for length in self.domain)

    @functools.cached_property
    def rows(self) -> int:
        return self.apply(np.zeros(self.domain)).size

    @functools.cached_property
    def written_out(self) -> Any:
        """A dense or a sparse matrix."""
        size = math.prod(self.domain)
        units = (np.eye(1, size, index).reshape(self.domain) for index in range(size))
        return np.transpose([self.apply(unit).ravel() for unit in units])

    def information(self, weights: Floats) -> tuple[Floats, Floats]:
        """A' W A as a filter's real FFT, and a factor of mean 1 at each place, by random probes."""
        rng, roots = np.random.default_rng(0), np.sqrt(weights)
        probes = [self.adjoint(roots * rng.standard_normal(roots.shape)) for _ in range(PROBES)]
        local = window_means(np.mean(np.square(probes), axis=0), np.ones(self.domain), 1.0)
        taper = hann_window(self.domain)
        power = np.mean([abs(fft.rfftn(taper * probe)) ** 2 for probe in probes], axis=0)
        return power / np.sum(taper**2 * local) * local.mean(), local / local.mean()

    def first_estimate(self, y: Floats) -> Floats:
        """What is plain of f before anything is solved."""
        return np.zeros(self.domain)


@dataclass(frozen=True, eq=False, repr=False)
class BlurMap(LinearMap, kind="blur_map"):
    """y[i] = sum of kernel[j] f[i + origin - j], for i within `window`.

    Unless it is periodic, the domain has `margins` before the window, and more after it, for the
    unseen values that blur in.
    """

    kernel: Floats
    origin: Shape
    window: Shape
    margins: Shape

    @classmethod
    def of(cls, kernel: Floats, origin: Shape, window: Shape, periodic: bool) -> "BlurMap":
        if periodic:
            return cls(window, kernel, origin, window, (0,) * kernel.ndim)
        needed = np.add(window, kernel.shape) - 1
        domain = tuple(fft.next_fast_len(int(length), real=True) for length in needed)
        margins = np.subtract(kernel.shape, origin) - 1 + (domain - needed) // 2
        return cls(domain, kernel, origin, window, tuple(margins.tolist()))

    @property
    def periodic(self) -> bool:
        return self.domain == self.window and self.kernel.size > 1

    @property
    def shown(self) -> tuple[slice, ...]:
        return tuple(slice(m, m + n) for m, n in zip(self.margins, self.window, strict=True))

    def information(self, weights: Floats) -> tuple[Floats, Floats]:
        whole, inside = np.zeros((2, *self.domain))
        whole[self.shown], inside[self.shown] = weights, 1
        local = window_means(whole, inside, 1.0)
        typical = float(np.exp(np.log(weights[weights > 0]).mean()) * np.mean(weights > 0))
        return typical * abs(self.transfer) ** 2, local / typical

    def first_estimate(self, y: Floats) -> Floats:
        """The data themselves, with straight lines across their gaps."""
        filled, total = bridged(y), self.kernel.sum()
        spare = [(own.start, n - own.stop) for own, n in zip(self.shown, self.domain, strict=True)]
        return np.asarray(np.pad(filled, spare, "edge") * total / abs(self.kernel).sum() ** 2)

    @functools.cached_property
    def transfer(self) -> Array:
        return transfer_of(self.kernel, self.origin, self.domain)

    def apply(self, values: Floats) -> Floats:
        return filtered(values, self.transfer, self.domain)[self.shown]

    def adjoint(self, data: Floats) -> Floats:
        whole = np.zeros(self.domain)
        whole[self.shown] = data.reshape(self.window)
        return filtered(whole, self.transfer.conj(), self.domain)


@dataclass(frozen=True, eq=False, repr=False)
class DenseMap(LinearMap, kind="dense_map"):
    """A matrix, acting on flattened values."""

    matrix: Floats

    @functools.cached_property
    def written_out(self) -> Floats:
        return self.matrix

    def apply(self, values: Floats) -> Floats:
        return self.matrix @ values.ravel()

    def adjoint(self, data: Floats) -> Floats:
        return (data.ravel() @ self.matrix).reshape(self.domain)


@dataclass(frozen=True, eq=False, repr=False)
class SparseMap(LinearMap, kind="sparse_map"):
    """A matrix in compressed rows, acting on flattened values."""

    entries: Floats
    columns: Array
    row_starts: Array

    @functools.cached_property
    def written_out(self) -> Any:
        from scipy.sparse import csr_array

        shape = (len(self.row_starts) - 1, np.prod(self.domain))
        return csr_array((self.entries, self.columns, self.row_starts), shape)

    @functools.cached_property
    def _transposed(self) -> Any:
        return self.written_out.T.tocsr()

    def apply(self, values: Floats) -> Floats:
        return np.asarray(self.written_out @ values.ravel())

    def adjoint(self, data: Floats) -> Floats:
        return np.reshape(self._transposed @ data.ravel(), self.domain)


# Users' operators may keep buffers, so only one thread at a time calls them.
_ONE_CALLER = threading.Lock()


@dataclass(frozen=True, eq=False, repr=False)
class OpaqueMap(LinearMap, kind="opaque_map"):
    """A user's object with `matvec` and `rmatvec`, which a chain file cannot hold."""

    operator: Any

    def apply(self, values: Floats) -> Floats:
        with _ONE_CALLER:
            return np.array(self.operator.matvec(values.flatten()), dtype=np.float64).ravel()

    def adjoint(self, data: Floats) -> Floats:
        with _ONE_CALLER:
            values = np.array(self.operator.rmatvec(data.flatten()), dtype=np.float64)
        return values.reshape(self.domain)
