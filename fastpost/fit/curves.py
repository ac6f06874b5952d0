"""The distributions of whole curves that stand behind a `Fit`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from .. import student
from ..checks import Floats
from ..models.base import IndependentModel
from ..parallel import slices
from ..progress import Progress
from ..sampling.run import Run
from ..values import Value

# The draws behind a summary: as many as hold this many values, within these limits.
SUMMARY_VALUES, FEWEST_DRAWS, SUMMARY_DRAWS = 2**27, 200, 1000
# They are made in batches of about this many values, to bound memory.
BATCH_VALUES = 2**23


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curves(Value, ABC):
    """A distribution of curves or images. Each method is given the fit's run, if it has one."""

    nonnegative: bool = False

    @abstractmethod
    def moments(self, run: Run | None) -> tuple[Floats, Floats]:
        """The mean and the sd."""

    @abstractmethod
    def draws(self, run: Run | None, count: int, rng: np.random.Generator) -> Floats:
        """`count` curves, stacked along a new first axis."""

    def pointwise(self, run: Run | None, level: float) -> tuple[Floats, Floats]:
        """The ends of the central interval that holds `level` of the mass at each point."""
        return self.student_band(*self.moments(run), level)

    def student_band(self, centre: Floats, spread: Floats, level: float) -> tuple[Floats, Floats]:
        reach = student.reach(level) * spread
        return self.clip(centre - reach), self.clip(centre + reach)

    def batches(self, run: Run | None, size: int, seed: int) -> Iterator[Floats]:
        """The draws behind a summary of curves of this size, a few at a time."""
        rng, step = np.random.default_rng(seed), max(BATCH_VALUES // size, 1)
        count = min(max(SUMMARY_VALUES // size, FEWEST_DRAWS), SUMMARY_DRAWS)
        with Progress("drawing curves", count) as bar:
            for batch in slices(count, step):
                yield self.draws(run, batch.stop - batch.start, rng)
                bar.advance(batch.stop - batch.start)

    def clip(self, end: Floats) -> Floats:
        """A band's end, brought within the values that a curve can take."""
        return np.maximum(end, 0) if self.nonnegative else end


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledCurves(Curves, kind="sampled_curves"):
    """The draws of a run's variable "f". Their mean and sd may be known `exactly`."""

    exactly: tuple[Floats, Floats] | None = None

    def moments(self, run: Run | None) -> tuple[Floats, Floats]:
        return self.exactly or (cast(Run, run).mean("f"), cast(Run, run).sd("f"))

    def draws(self, run: Run | None, count: int, rng: np.random.Generator) -> Floats:
        stored = cast(Run, run)["f"]
        chains, length = stored.shape[:2]
        picks = rng.choice(chains * length, count, replace=count > chains * length)
        return np.array([stored[divmod(int(pick), length)] for pick in picks], dtype=np.float64)

    def pointwise(self, run: Run | None, level: float) -> tuple[Floats, Floats]:
        lower, upper = cast(Run, run).quantile("f", [(1 - level) / 2, (1 + level) / 2])
        return lower, upper


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudentCurves(Curves, kind="student_curves"):
    """A model's own draws, which follow Student's law at each point before any is cut off at zero.

    A signal's model may lie on a `grid` of positions that also covers its gaps.
    """

    model: IndependentModel
    grid: Floats | None = None

    def moments(self, run: Run | None) -> tuple[Floats, Floats]:
        centre, spread = self.model.moments()
        if not self.nonnegative:
            return centre, spread
        mean, variance = student.moments_above_zero(centre / spread)
        return spread * mean, spread * np.sqrt(variance)

    def draws(self, run: Run | None, count: int, rng: np.random.Generator) -> Floats:
        return self.model.curves(count, rng)

    def pointwise(self, run: Run | None, level: float) -> tuple[Floats, Floats]:
        return self.student_band(*self.model.moments(), level)
