"""What all tasks do: check the room, prepare a model, sample it, and return a `Fit`."""

import contextlib
import dataclasses
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from ..fit.curves import SampledCurves
from ..fit.fit import Fit
from ..machine import check_disk, check_memory
from ..models.base import Posterior
from ..progress import bars_shown
from ..sampling.driver import Driver
from ..sampling.interruption import writing
from ..sampling.run import LazyRun
from ..store.base import Position
from ..store.disk import checked_destination, partial_path
from ..store.plan import NO_PLAN, Plan
from ..values import Value
from .options import Options


class Prepared(NamedTuple):
    """A model, how to sample it, and the fit that lacks only the run."""

    model: Posterior
    plan: Plan
    fit: Fit


class Needs(NamedTuple):
    """About the bytes of memory that the work takes, and those of its draws if it keeps any."""

    work: int
    draws: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Task(Value, ABC):
    """Checked data and options. A chain file holds them until it can hold the model."""

    options: Options
    #: How a caller can store fewer draws.
    remedy: ClassVar[str] = "ask for fewer with draws="
    #: Whether a fit has a run even where nothing needs its draws.
    always_has_run: ClassVar[bool] = False

    @abstractmethod
    def needs(self) -> Needs: ...

    @abstractmethod
    def prepare(self) -> Prepared:
        """Do all that comes before sampling. The same fields give the same result."""

    def run(self) -> Fit:
        """Do the task from its start."""
        out = self.options.out
        with bars_shown(self.options.progress):
            self._check_room()
            if out is None:
                driver, fit = self._driver_and_fit()
                if isinstance(fit.curves, SampledCurves):
                    return dataclasses.replace(fit, run=driver.in_memory())
                lazy = LazyRun(driver.model, driver.plan, driver.in_memory)
                return dataclasses.replace(fit, run=lazy) if self.always_has_run else fit
            with writing(out):
                path = checked_destination(out, self.options.overwrite)
                self._save(path)
                try:
                    return self.finish(path)
                except Exception:
                    _remove_if_only_a_task(path)
                    raise

    def finish(self, path: Path) -> Fit:
        """Prepare and sample, into a file that the caller is `writing`."""
        driver, fit = self._driver_and_fit()
        return dataclasses.replace(fit, run=driver.to_file(path, fit=fit))

    def _driver_and_fit(self) -> tuple[Driver, Fit]:
        model, plan, fit = self.prepare()
        return Driver(model, plan, self.sampling_threads(), None, self.remedy), fit

    def sampling_threads(self) -> int | None:
        return self.options.threads

    def _check_room(self) -> None:
        work, draws = self.needs()
        check_memory(work, "bin the data, or take them in pieces")
        if self.options.out is None:
            check_memory(work + draws, f"stream the draws to a file with out=, or {self.remedy}")
        else:
            check_disk(draws, checked_destination(self.options.out, True).parent, self.remedy)

    def _save(self, path: Path) -> None:
        from ..store.layout import Contents
        from ..store.writer import FileStore

        with contextlib.closing(FileStore(path, Contents.of({"task": self}), self.remedy)) as store:
            store.open(NO_PLAN, Position(0, np.zeros(0)), [])


def _remove_if_only_a_task(path: Path) -> None:
    """What failed before any draw would fail again, so there is nothing to resume."""
    from ..store.reader import ChainFile

    if partial_path(path).exists() and "task" in ChainFile(partial_path(path)).description:
        partial_path(path).unlink()
