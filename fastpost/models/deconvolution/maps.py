"""Linear maps from a function's values to the data, known only by their action."""

import functools
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from ...checks import Array, Floats
from ...values import Value
from .pyramid import Shape, corner


def filtered(values: Floats, transfer: Array, shape: Shape) -> Floats:
    """The circular convolution on `shape` whose real FFT is `transfer`; `values` is zero-padded."""
    if len(shape) == 1:  # The calls for any number of axes cost a third more.
        return np.asarray(fft.irfft(fft.rfft(values, shape[0]) * transfer, shape[0]))
    spectrum = fft.rfftn(values, shape)
    spectrum *= transfer
    return np.asarray(fft.irfftn(spectrum, shape, overwrite_x=True))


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


@dataclass(frozen=True, eq=False, repr=False)
class BlurMap(LinearMap, kind="blur_map"):
    """y[i] = sum of kernel[j] f[i + origin - j], for i within `window`, on a periodic domain."""

    kernel: Floats
    origin: Shape
    window: Shape

    @functools.cached_property
    def transfer(self) -> Array:
        return transfer_of(self.kernel, self.origin, self.domain)

    @functools.cached_property
    def _transfers(self) -> dict[int, tuple[Array, Array]]:
        """The transfer and its conjugate, in the precision of values of each size in bytes."""
        single = self.transfer.astype(np.complex64)
        return {4: (single, single.conj()), 8: (self.transfer, self.transfer.conj())}

    def apply(self, values: Floats) -> Floats:
        transfer, _ = self._transfers[values.itemsize]
        return filtered(values, transfer, self.domain)[corner(self.window)]

    def adjoint(self, data: Floats) -> Floats:
        _, conjugate = self._transfers[data.itemsize]
        return filtered(data, conjugate, self.domain)


@dataclass(frozen=True, eq=False, repr=False)
class DenseMap(LinearMap, kind="dense_map"):
    """A matrix, acting on flattened values."""

    matrix: Floats

    @functools.cached_property
    def _matrices(self) -> dict[int, Array]:
        """The matrix in the precision of values of each size in bytes."""
        return {4: self.matrix.astype(np.float32), 8: self.matrix}

    def apply(self, values: Floats) -> Floats:
        return self._matrices[values.itemsize] @ values.ravel()

    def adjoint(self, data: Floats) -> Floats:
        return (data @ self._matrices[data.itemsize]).reshape(self.domain)


@dataclass(frozen=True, eq=False, repr=False)
class SparseMap(LinearMap, kind="sparse_map"):
    """A matrix in compressed rows, acting on flattened values."""

    entries: Floats
    columns: Array
    row_starts: Array

    @functools.cached_property
    def matrix(self) -> Any:
        from scipy.sparse import csr_array

        shape = (len(self.row_starts) - 1, np.prod(self.domain))
        return csr_array((self.entries, self.columns, self.row_starts), shape)

    @functools.cached_property
    def _transposed(self) -> Any:
        return self.matrix.T.tocsr()

    def apply(self, values: Floats) -> Floats:
        return np.asarray(self.matrix @ values.ravel())

    def adjoint(self, data: Floats) -> Floats:
        return np.reshape(self._transposed @ data, self.domain)


# Users' operators may keep buffers, so only one thread at a time calls them.
_ONE_CALLER = threading.Lock()


@dataclass(frozen=True, eq=False, repr=False)
class OpaqueMap(LinearMap, kind="opaque_map"):
    """A user's object with `matvec` and `rmatvec`, which a chain file cannot hold."""

    operator: Any

    def apply(self, values: Floats) -> Floats:
        with _ONE_CALLER:
            return np.array(
                self.operator.matvec(values.astype(float).ravel()), dtype=np.float64
            ).ravel()

    def adjoint(self, data: Floats) -> Floats:
        with _ONE_CALLER:
            values = np.array(self.operator.rmatvec(data.astype(float)), dtype=np.float64)
        return values.reshape(self.domain)
