"""What the driver asks of a model."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from ..checks import Array, Floats
from ..values import Value

State = dict[str, Array]
Draws = dict[str, Floats]

ACCEPTANCE = "acceptance_rate"


class Variable(NamedTuple):
    """Something that a model records at each draw.

    `dims` names each axis of `shape`. Variables that share a name of an axis agree on its
    length. With `mean_of`, this is another variable's conditional mean, and `Run.mean` averages
    it in that variable's place.
    """

    shape: tuple[int, ...] = ()
    dims: tuple[str, ...] = ()
    mean_of: str | None = None


class Sampler(ABC):
    """A Markov chain whose whole memory is a state and a random generator."""

    #: Arrays of the state that release 0.1.0 did not save. Its runs resume with their first values.
    newer_state: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def variables(self) -> dict[str, Variable]:
        """What each draw holds."""

    @abstractmethod
    def start(self, rng: np.random.Generator) -> State:
        """One chain's first state. Its arrays keep their names, shapes and types for good."""

    @abstractmethod
    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        """Make the given sweeps, changing `state` in place.

        Each sweep fills a row of every array in `out`: one for each variable, and `ACCEPTANCE`
        for the share of proposals accepted. All are C-ordered float64, except that a part's rows
        may lie apart when there are several parts. Tuning happens only in
        sweeps below `warmup`, whose rows nobody reads; no call straddles that point. The result
        must not depend on how the sweeps are divided among calls. Several threads call this at
        once, each with its own state.
        """


class Posterior(Value, ABC):
    """Data and a prior, as fields that a chain file can hold."""

    @property
    def warmup(self) -> int:
        """The sweeps to discard by default."""
        return 500

    @property
    def shortest_block(self) -> int:
        """The fewest sweeps between checkpoints that repay the cost of taking up each part."""
        return 1

    @property
    def may_stick(self) -> bool:
        """Whether chains can stick unseen by a quick screen, and so need full diagnostics."""
        return False

    @abstractmethod
    def parts(self) -> Sequence[Sampler]:
        """Samplers of independent pieces, whose variables join along their first axis.

        That axis has the same length in all parts, but may be shorter in the last.
        """

    @functools.cached_property
    def samplers(self) -> Sequence[Sampler]:
        """The parts, made once."""
        return self.parts()


class Model(Posterior, Sampler):
    """A posterior that does not fall into pieces, and so is its own sampler."""

    def parts(self) -> Sequence[Sampler]:
        return [self]


class IndependentModel(Model):
    """A posterior whose draws are independent. Each is a function of its own seed."""

    @property
    def warmup(self) -> int:
        return 0

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The centre and the spread at each point."""

    @abstractmethod
    def draw(self, seeds: Array) -> Floats:
        """A curve for each row of whole numbers."""

    def curves(self, count: int, rng: np.random.Generator) -> Floats:
        """`count` draws."""
        return self.draw(rng.integers(2**63, size=(count, 1)))

    def start(self, rng: np.random.Generator) -> State:
        return {}

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        out["f"][:] = self.curves(len(sweeps), rng)
        out[ACCEPTANCE][:] = 1.0
