"""`load` and `resume`: the run in a chain file, with its model and its task's result."""

import dataclasses
import functools
import importlib
import math
from concurrent.futures import Executor
from typing import Any

from . import checks
from .checks import InputError
from .fit.curves import SampledCurves
from .fit.fit import Fit
from .models.base import Posterior
from .progress import bars_shown
from .sampling.driver import Driver, draws_needed
from .sampling.interruption import resume_command, writing
from .sampling.run import Run
from .store.archive import ForeignCodeError
from .store.disk import PathLike
from .store.plan import Plan
from .store.reader import ChainFile, latest
from .tasks.base import Task
from .values import Value

# Between them, these import every kind of value that a file can hold. The quickest come first.
MODULES = (
    "models.sequence.model",
    "tasks.denoise.task",
    "tasks.density.task",
    "models.density.model",
    "models.inverse.model",
    "tasks.deconvolve.task",
    "tasks.deconvolve.invert",
)


class Retired:
    """A value whose class this release lacks. Its fields can still be read, as attributes."""

    def __init__(self, kind: str, fields: dict[str, Any]) -> None:
        vars(self).update(fields, kind=kind)

    def __repr__(self) -> str:
        return f"<{vars(self)['kind']}, which this release cannot sample>"


class SavedRun(Run):
    """A run that was read from its file."""

    def __init__(self, file: ChainFile) -> None:
        super().__init__(file.saved(), functools.partial(_model_in, file))
        self._file = file

    def fit(self) -> Fit:
        """What the task that wrote this file returned, or would return from the draws so far."""
        file, go_on = self._file, resume_command(str(self.path))
        if "task" in file.description:
            raise InputError(f"{self.path} has no result yet. To finish it: {go_on}")
        if "fit" not in file.description:
            writer = "by `sample`, not by a task" if file.version > 1 else "in format 1"
            raise InputError(
                f"{self.path} was written {writer}, so it holds draws but no fit: "
                "use the run's mean, sd and quantile"
            )
        file.verify()
        fit: Fit = file.value("fit", _build)
        if not self.complete and isinstance(fit.curves, SampledCurves):
            if self.draws == 0:
                raise InputError(f"{self.path} has no draws yet. To finish it: {go_on}")
            note = f"The run is unfinished, at {self.draws} draws a chain. To finish it: {go_on}"
            fit = dataclasses.replace(fit, notes=(*fit.notes, note))
        return dataclasses.replace(fit, run=self)


def load(path: PathLike) -> SavedRun:
    """Open a chain file lazily. Of a live or killed run it shows the draws saved so far."""
    return SavedRun(latest(path))


def resume(
    path: PathLike,
    draws: int | None = None,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    model: Posterior | None = None,
) -> SavedRun:
    """Continue the run in a chain file, with the draws that it would have made uninterrupted.

    `draws` is a new total for each chain. `model` is needed only if it holds the user's own
    code, which no file stores.
    """
    with bars_shown(progress):
        if _is_finished(file := latest(path), draws):  # That needs no right to write.
            file.verify()
            return SavedRun(file)
        with writing(file.path):
            file = latest(path, verify=True)  # Another writer may have moved it on since.
            if "task" in file.description:
                _task_in(file, threads, executor).finish(file.path)
                file = ChainFile(file.path)
            if not _is_finished(file, draws):
                plan, remedy = _plan_for(file, draws), "ask for fewer with draws="
                Driver(_model_for(file, model), plan, threads, executor, remedy).onward_from(file)
            return SavedRun(ChainFile(file.path))


def _is_finished(file: ChainFile, draws: int | None) -> bool:
    run = SavedRun(file)
    if file.partial or not run.complete or draws not in (None, run.draws):
        return False
    return draws_needed(run) == run.draws  # It may have been renamed between two rounds.


def _plan_for(file: ChainFile, draws: int | None) -> Plan:
    if draws is None:
        return file.plan
    begun = math.ceil((file.checkpoint.position.sweeps - file.plan.warmup) / file.plan.thin)
    return dataclasses.replace(file.plan, draws=checks.count("draws", draws, least=max(begun, 1)))


def _model_for(file: ChainFile, given: Posterior | None) -> Any:
    if given is None:
        _check_known(file, "model")
    elif not file.holds(given):
        raise InputError(f"model is not the one that {file.path} was sampled from")
    return given or _model_in(file)


def _check_known(file: ChainFile, name: str) -> None:
    if _class_of(kind := file.description[name]["kind"]) is None:
        raise InputError(
            f"{file.path} cannot be extended: it was sampled from a {kind!r}, which this release "
            "of fastpost no longer has, and another model's draws would not belong with its own. "
            "The saved draws still open with load; for more, run the task again"
        )


def _model_in(file: ChainFile) -> Any:
    if "model" not in file.description:
        raise InputError(f"{file.path} has no model yet: its task is still being prepared")
    try:
        return file.value("model", _build)
    except ForeignCodeError as error:
        advice = "pass the same model again, as resume(path, model=model)"
        raise InputError(f"the model holds {error}: {advice}") from None


def _task_in(file: ChainFile, threads: int | None, executor: Executor | None) -> Task:
    _check_known(file, "task")
    try:
        task: Task = file.value("task", _build)
    except ForeignCodeError as error:
        raise InputError(f"the task holds {error}: call it again, with overwrite=True") from None
    options = dataclasses.replace(task.options, threads=threads, executor=executor, out=None)
    return dataclasses.replace(task, options=options)


def _class_of(kind: str) -> type[Value] | None:
    for module in MODULES:
        if kind not in Value.kinds:
            importlib.import_module(f".{module}", __package__)
    return Value.kinds.get(kind)


def _build(kind: str, fields: dict[str, Any]) -> Any:
    """Rebuild a value through its class's own checks. Only fastpost's classes are ever called."""
    known = _class_of(kind)
    return Retired(kind, fields) if known is None else known(**fields)
