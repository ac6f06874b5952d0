"""The settings of a run, and the shapes of what it stores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import Array, InputError
from ..models.base import ACCEPTANCE, Sampler, Variable

Keep = Mapping[str, Any] | Sequence[str] | Sequence[int] | Array | slice | None


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything but the model that decides a run's draws and their layout.

    `kept` maps each stored variable to the stored indices of its first axis, or to None for all
    of them. `part_width` is the length of that axis in one part of the model, if it has several.
    A run goes on past `draws` until it has `target_ess`, or else `most_draws` in each chain.
    Draws that are `independent` by construction have nothing to converge to.
    """

    variables: dict[str, Variable]
    kept: dict[str, Array | None]
    part_width: int | None
    draws: int
    chains: int
    warmup: int
    thin: int
    seed: int
    dtype: str
    target_ess: float | None = None
    most_draws: int | None = None
    independent: bool = False

    @property
    def sweeps(self) -> int:
        return self.warmup + self.draws * self.thin

    def draws_after(self, sweeps: int) -> int:
        """How many draws that many sweeps yield."""
        return max(sweeps - self.warmup, 0) // self.thin

    def rows(self, sweeps: range) -> slice:
        """The draws that those sweeps yield."""
        return slice(self.draws_after(sweeps.start), self.draws_after(sweeps.stop))

    @property
    def summed(self) -> list[str]:
        """The variables not stored whole and exactly, which therefore keep running moments."""
        exact = [name for name, indices in self.kept.items() if indices is None]
        return [name for name in self.variables if name not in exact or self.dtype != "float64"]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one draw of each stored array."""
        shapes = {}
        for name, indices in self.kept.items():
            whole = self.variables[name].shape
            shapes[name] = whole if indices is None else (len(indices), *whole[1:])
        return shapes | {ACCEPTANCE: ()} if shapes else {}

    def stored_bytes(self) -> int:
        values = sum(map(math.prod, self.shapes().values()))
        return self.chains * self.draws * values * np.dtype(self.dtype).itemsize


# That of a task that has yet to build its model.
NO_PLAN = Plan({}, {}, None, draws=0, chains=0, warmup=0, thin=1, seed=0, dtype="float64")


def joined_variables(parts: Sequence[Sampler]) -> dict[str, Variable]:
    """The parts' variables, joined along their first axis."""
    each = [part.variables() for part in parts]
    if len(each) == 1:
        return each[0]
    return {
        name: first._replace(shape=(sum(own[name].shape[0] for own in each), *first.shape[1:]))
        for name, first in each[0].items()
    }


def kept_indices(keep: Keep, variables: dict[str, Variable]) -> dict[str, Array | None]:
    """The user's `keep` in the plan's form. Bare indices choose among the coefficients "f"."""
    if keep is None:
        return dict.fromkeys(variables)
    if isinstance(keep, str):
        keep = [keep]
    if isinstance(keep, Sequence) and all(isinstance(name, str) for name in keep):
        keep = dict.fromkeys(map(str, keep))
    if not isinstance(keep, Mapping):
        keep = {
            name: keep if "f" in (name, variable.mean_of) else None
            for name, variable in variables.items()
        }
    if unknown := keep.keys() - variables.keys():
        raise InputError(f"keep names {sorted(unknown)}, but the variables are {list(variables)}")
    return {
        name: None if keep[name] is None else _indices(name, keep[name], variable)
        for name, variable in variables.items()
        if name in keep
    }


def _indices(name: str, chosen: Any, variable: Variable) -> Array:
    if isinstance(chosen, bool):
        raise InputError(f"keep must hold indices or names, not {chosen}")
    try:
        everything = np.arange(variable.shape[0])
        indices = np.ravel(everything[chosen if isinstance(chosen, slice) else np.asarray(chosen)])
    except IndexError as error:
        raise InputError(f"keep does not fit {name}, of shape {variable.shape}: {error}") from None
    if indices.size == 0 or (np.diff(indices) <= 0).any():
        raise InputError(f"keep must list one or more indices of {name}, in increasing order")
    return indices
