"""A series prior in one wavelet basis, with draws that are curves and not coefficients."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..bases import Wavelet
from ..checks import Array, Floats
from .base import ACCEPTANCE, Draws, Model, Sampler, State, Variable
from .sequence import SequenceModel


@dataclass(frozen=True, eq=False, repr=False)
class BasisModel(Model):
    """The function whose coefficients in `basis` follow `sequence`, at the grid points `cells`."""

    sequence: SequenceModel
    basis: Wavelet
    cells: Array

    @property
    def warmup(self) -> int:
        return self.sequence.warmup

    @functools.cached_property
    def _pieces(self) -> Sequence[Sampler]:
        return self.sequence.parts()

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable(self.cells.shape, ("x",))}

    def start(self, rng: np.random.Generator) -> State:
        states = enumerate(piece.start(rng) for piece in self._pieces)
        return {f"{index}_{name}": part for index, state in states for name, part in state.items()}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        states: list[State] = [{} for _ in self._pieces]
        for key, part in state.items():
            index, name = key.split("_", 1)
            states[int(index)][name] = part
        drawn = []
        for piece, own in zip(self._pieces, states, strict=True):
            variables = piece.variables() | {ACCEPTANCE: Variable()}
            drawn.append({name: np.zeros((len(sweeps), *v.shape)) for name, v in variables.items()})
            piece.advance(own, rng, sweeps, warmup, drawn[-1])
        out["f"][:] = self.basis.synthesise(np.hstack([rows["f"] for rows in drawn]))[:, self.cells]
        out[ACCEPTANCE][:] = np.mean([rows[ACCEPTANCE] for rows in drawn], axis=0)


def variance_of_values(basis: Wavelet, variances: Floats) -> Floats:
    """The sum over k of variances[k] phi_k^2, at each grid point."""
    size = variances.size
    spectrum = np.zeros(size // 2 + 1, complex)
    for level, squares in _squared_wavelets(basis, size):
        comb = np.zeros(size)
        comb[:: size // variances[level].size] = variances[level]
        spectrum += np.fft.rfft(comb) * squares
    return np.maximum(np.fft.irfft(spectrum, size), 0)


def variance_of_coefficients(basis: Wavelet, variances: Floats) -> Floats:
    """Each coefficient's variance, under independent noise of these variances on the values."""
    size, spectrum = variances.size, np.fft.rfft(variances)
    sums = [
        np.fft.irfft(spectrum * squares.conj(), size)[:: size // (level.stop - level.start)]
        for level, squares in _squared_wavelets(basis, size)
    ]
    return np.asarray(np.maximum(np.concatenate(sums), size * variances.min()) / size**2)


def _squared_wavelets(basis: Wavelet, size: int) -> list[tuple[slice, Array]]:
    """Each level, and the spectrum of its first function's square. The others are its shifts."""
    edges = [0, *(2**level for level in range(int(math.log2(size)) + 1))]
    return [
        (slice(start, stop), np.fft.rfft(basis.synthesise(np.eye(1, size, start)[0]) ** 2))
        for start, stop in zip(edges, edges[1:], strict=False)
    ]
