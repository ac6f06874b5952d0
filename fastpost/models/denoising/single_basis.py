"""A series prior in one wavelet basis, with draws that are curves and not coefficients."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...bases import Wavelet
from ...checks import Array, Floats
from ..base import ACCEPTANCE, Draws, Model, Sampler, State, Variable
from ..sequence.coordinatewise import Jump
from ..sequence.model import SequenceModel
from .gaps import Gaps


@dataclass(frozen=True, eq=False, repr=False)
class BasisModel(Model, kind="series_in_basis"):
    """The function whose coefficients in `basis` follow `sequence`, at the grid points `cells`,
    plus `offsets` and the errors of any `gaps`."""

    sequence: SequenceModel
    basis: Wavelet
    cells: Array
    offsets: Floats
    gaps: Gaps | None

    @property
    def warmup(self) -> int:
        return self.sequence.warmup

    @functools.cached_property
    def _pieces(self) -> Sequence[Sampler]:
        parts = self.sequence.parts()
        for part in parts:
            assert isinstance(part, Jump)
            part.keep_tables()  # Every draw needs them all.
        return parts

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
        for curve in out["f"]:
            curve += self.offsets if self.gaps is None else self.offsets + self.gaps.draw(rng)
        out[ACCEPTANCE][:] = np.mean([rows[ACCEPTANCE] for rows in drawn], axis=0)
