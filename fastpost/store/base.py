"""What the driver asks of a store, and what a `Run` reads from one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..checks import Floats
from .plan import Plan

Box = tuple[slice, ...]


class Resumable(Protocol):
    """One chain of one part of a model."""

    moments: dict[str, Floats]

    def snapshot(self) -> bytes: ...


@dataclass(eq=False)
class Position:
    """How far a run has come: its sweeps, and each chain's sum of acceptance rates."""

    sweeps: int
    accepted: Floats


@dataclass(frozen=True, eq=False)
class Saved:
    """A store's contents at one checkpoint.

    `moments` are shaped (chain, mean or sum of squares, column). A run is `underway` until the
    driver has seen it reach its target.
    """

    plan: Plan
    position: Position
    arrays: Mapping[str, Any]
    moments: dict[str, Floats]
    path: Path | None = None
    underway: bool = False


class Store(ABC):
    """Room for all the draws of a plan."""

    plan: Plan
    #: Whether a checkpoint saves anything, so that the driver should stop to make them.
    durable = False

    def view(self, name: str, chain: int, rows: slice, columns: slice) -> Floats | None:
        """The float64 memory of some draws, where a sampler can write there itself."""
        return None

    @abstractmethod
    def write(self, name: str, chain: int, rows: slice, columns: slice, values: Floats) -> None:
        """Store some of a chain's draws, from any thread. A scalar has the one column 0."""

    @abstractmethod
    def checkpoint(self, position: Position, strands: Sequence[Resumable]) -> None:
        """Make all that was written so far count."""

    @abstractmethod
    def resize(self, plan: Plan, position: Position, strands: Sequence[Resumable]) -> None:
        """Adopt a plan with another number of draws."""

    @abstractmethod
    def saved(self) -> Saved:
        """The run as of the last checkpoint."""
