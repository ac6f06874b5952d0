"""A wavelet series prior on f, and independent observations at its cells through a likelihood."""

import functools
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...bases import Wavelet
from ...checks import Floats, InputError
from ...families import Cauchy
from ...kernels.regression.atoms import Atoms
from ...likelihoods import Likelihood
from ...priors import Decay, LevelPower, SeriesPrior
from ..base import ACCEPTANCE, Draws, Model, State, Variable
from .sampler import SeriesSampler

SLIDES_PRIOR = SeriesPrior(Cauchy(), LevelPower(1.5))
MOST_CELLS = 2**16


class WaveletModel(Model):
    """A posterior of a periodic wavelet series on 2^J equal cells of [0, 1]."""

    wavelet: str
    prior: SeriesPrior
    rho: float
    levels: int | None

    @property
    @abstractmethod
    def cells(self) -> int:
        """The number of cells."""

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return 1 << (self.levels or 0)

    @property
    def x(self) -> Floats:
        """The middles of the cells."""
        return Wavelet(self.wavelet).grid(self.cells)

    @property
    def may_stick(self) -> bool:
        return True

    def curve(self, f: ArrayLike) -> Floats:
        """The series at `x`, for coefficients along the last axis, such as `run["f"]`."""
        return Wavelet(self.wavelet).synthesise(f, self.cells)

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable((self.size,), ("coefficient",))}

    def _settle_series(self, name: str, cells: str) -> None:
        """Check the fields above, for data of this name, whose cells go by that word."""
        if self.cells.bit_count() != 1 or not 2 <= self.cells <= MOST_CELLS:
            raise InputError(
                f"{name} must have a power of two of {cells} from 2 to {MOST_CELLS}, "
                f"not {self.cells}"
            )
        if not isinstance(self.prior, SeriesPrior):
            raise InputError(f"prior must be a SeriesPrior, not {self.prior!r}")
        self.settle(
            wavelet=Wavelet(self.wavelet).name,
            rho=checks.fraction("rho", self.rho, or_one=True),
            levels=self._checked_levels(cells),
        )
        self.prior.scales_for(self.size)

    def _checked_levels(self, cells: str) -> int:
        scales, most = self.prior.scales, self.cells.bit_length() - 1
        if self.levels is not None:
            if checks.count("levels", self.levels) > most:
                raise InputError(
                    f"levels must be at most {most} for {self.cells} {cells}, not {self.levels}"
                )
            return int(self.levels)
        if isinstance(scales, Decay) or np.ndim(scales) == 0:
            return most
        size = np.size(scales)
        if size.bit_count() != 1 or not 2 <= size <= self.cells:
            raise InputError(
                f"the prior must have a power of two of scales from 2 to {self.cells}, "
                f"the constant's first, but has {size}"
            )
        return size.bit_length() - 1

    @functools.cached_property
    def _atoms(self) -> Atoms:
        return wavelet_atoms(Wavelet(self.wavelet), self.size, self.cells)


@dataclass(frozen=True, eq=False, repr=False)
class RegressionModel(WaveletModel, kind="regression_model"):
    """Independent observations `y` on 2^J equal cells, each from `likelihood` given f there.

    f is a periodic wavelet series, with as many coefficients as `prior` has scales, or else the
    2^`levels` coarsest, or else one for each cell. NaN marks a missing cell. The likelihood is
    raised to the power `rho`. A draw "f" holds the coefficients, which `curve` turns into f.
    """

    y: ArrayLike
    likelihood: Likelihood
    prior: SeriesPrior = SLIDES_PRIOR
    wavelet: str = "sym8"
    rho: float = 1.0
    levels: int | None = None

    def __post_init__(self) -> None:
        y = checks.floats("y", self.y)
        if y.ndim != 1:
            raise InputError(f"y must be 1-dimensional, but has shape {y.shape}")
        if not isinstance(self.likelihood, Likelihood):
            raise InputError(
                f"likelihood must be one such as likelihoods.Binomial(30), not {self.likelihood!r}"
            )
        self.settle(y=y)
        self._settle_series("y", "cells")
        if np.isnan(y).all():
            raise InputError("y has no observation: every cell is missing")
        self.likelihood.parameters(y)

    @property
    def cells(self) -> int:
        return int(np.size(self.y))

    def start(self, rng: np.random.Generator) -> State:
        return self._series.start()

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        self._series.advance(state, rng, sweeps, warmup, out["f"], out[ACCEPTANCE])

    @functools.cached_property
    def _series(self) -> SeriesSampler:
        y, scales = np.asarray(self.y), self.prior.scales_for(self.size)
        return SeriesSampler(self._atoms, y, self.likelihood, self.rho, self.prior.family, scales)


def wavelet_atoms(basis: Wavelet, size: int, points: int) -> Atoms:
    """The first wavelets on a grid. Those of a level are shifts of one, and share its values."""
    spans, values, offset = [np.array([[[0, 0, points], [0, 0, 0]]])], [np.ones(points)], points
    for level in range(size.bit_length() - 1):
        shape = basis.synthesise(np.arange(2 ** (level + 1)) == 2**level, points)
        nonzero = np.flatnonzero(shape)
        gaps = np.diff(nonzero, prepend=nonzero[-1] - points)
        start, length = nonzero[gaps.argmax()], points + 1 - gaps.max()
        first = (start + np.arange(2**level) * (points >> level)) % points
        inside, zero = np.minimum(length, points - first), np.zeros_like(first)
        pieces = [[first, offset + zero, inside], [zero, offset + inside, length - inside]]
        spans.append(np.transpose(pieces, (2, 0, 1)))
        values.append(np.roll(shape, -start)[:length])
        offset += length
    return Atoms(np.concatenate(spans).astype(np.uint64, order="C"), np.concatenate(values))
