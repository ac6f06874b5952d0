"""What the driver asks of a store."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..checks import Floats, InputError
from .plan import Plan
from .strand import Strand

if TYPE_CHECKING:
    from .run import Run


@dataclass(eq=False)
class Tally:
    """How far a run has come: its sweeps, and each chain's sum of acceptance rates."""

    sweeps: int
    accepted: Floats


class Store(ABC):
    """Room for all the draws of a plan."""

    plan: Plan
    #: Whether a checkpoint saves anything, so that the driver should stop to make them.
    durable = False

    def place(self, name: str, chain: int, rows: slice, columns: slice) -> tuple[Any, ...]:
        """The index of some draws in a stored array."""
        return (chain, rows, columns) if self._has_columns(name) else (chain, rows)

    def _has_columns(self, name: str) -> bool:
        return name in self.plan.variables and bool(self.plan.variables[name].shape)

    def view(self, name: str, place: tuple[Any, ...]) -> Floats | None:
        """The float64 memory of some draws, where a sampler can write there itself."""
        return None

    @abstractmethod
    def write(self, name: str, place: tuple[Any, ...], values: Floats) -> None:
        """Store draws, from any thread. The caller leaves `values` alone afterwards."""

    @abstractmethod
    def checkpoint(self, tally: Tally, strands: Sequence[Strand]) -> None:
        """Make all that was written so far count."""

    @abstractmethod
    def resize(self, plan: Plan, tally: Tally, strands: Sequence[Strand]) -> None:
        """Adopt a plan with another number of draws."""

    @abstractmethod
    def run(self) -> "Run":
        """The run as of the last checkpoint."""


def refuse_unless_room(needed: int, free: int, where: str, remedy: str) -> None:
    """Stop a run that cannot fit, before it starts."""
    if needed > free:
        raise InputError(
            f"the run needs {_in_words(needed)}, but {where} has {_in_words(free)} free: {remedy}, "
            "or store less with fewer draws and a larger thin=, dtype='float32' or keep="
        )


def _in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
