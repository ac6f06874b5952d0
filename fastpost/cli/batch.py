"""Run a task on each file, and deliver the results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import fastpost as fp

from .. import checks
from ..checks import InputError
from .destinations import Destinations, plan
from .messages import in_command_terms, say
from .options import Sampling, Writing
from .results import print_csv, print_json, save, say_notes
from .tasks import Job, Task

FAMILIES = ("Horseshoe", "Cauchy", "Student", "Laplace", "PExponential", "Gaussian")
DECAYS = ("LevelPower", "Geometric", "Polynomial", "LogPower")


def fit_each(
    task: Task,
    files: Sequence[str],
    sampling: Sampling,
    writing: Writing,
    also_read: Sequence[str] = (),
) -> None:
    """One bad file among many is reported, and the others are still fitted."""
    checks.fraction("--level", writing.level)
    options = _task_options(sampling, writing)
    prints_csv = (
        not (writing.output or writing.peaks or writing.json) or Path("-") in writing.output
    )
    failures = printed = 0
    for file, destinations in zip(files, plan(files, writing, also_read), strict=True):
        try:
            with task.prepare(file) as job:  # A lazy fit reads its file as it is saved.
                fit, report = _fit(job, options, destinations, writing)
                results = save(fit, destinations, writing)
        except InputError as error:
            if len(files) == 1:
                raise
            message = in_command_terms(error)
            say(f"Error: {message}" if file in message else f"Error: {file}: {message}")
            failures += 1
            continue
        if writing.json:
            print_json(_summary(file, report, fit, writing, destinations))
        if prints_csv:
            print_csv(results, source=file if len(files) > 1 else None, header=not printed)
            printed += 1
    if failures:
        raise InputError(f"{failures} of {len(files)} files could not be fitted")


def _task_options(sampling: Sampling, writing: Writing) -> dict[str, Any]:
    options = {
        "rho": checks.fraction("--rho", sampling.rho, or_one=True),
        "seed": checks.count("--seed", sampling.seed, least=0),
        "threads": None
        if sampling.threads is None
        else checks.count("--threads", sampling.threads),
        "overwrite": writing.overwrite,
        "progress": False if writing.quiet else None,
    }
    if sampling.prior is None:
        if sampling.scales:
            raise InputError("--scales needs --prior, such as --prior student:3")
        return options
    prior = _build("--prior", sampling.prior, FAMILIES)
    if sampling.scales:
        prior = fp.SeriesPrior(prior, _build("--scales", sampling.scales, DECAYS))
    return options | {"prior": prior}


def _build(option: str, word: str, classes: Sequence[str]) -> Any:
    """`student:3` is fp.Student(3)."""
    name, *parameters = word.lower().split(":")
    names = {each.lower(): each for each in classes}
    kind = getattr(fp, names[checks.choice(option, name, names)])
    try:
        return kind(*map(float, parameters))
    except (TypeError, ValueError) as error:
        cause = (
            error if isinstance(error, InputError) else "write it like student:3 or levelpower:1.5"
        )
        raise InputError(f"{option} {word}: {cause}") from None


def _fit(
    job: Job, options: dict[str, Any], destinations: Destinations, writing: Writing
) -> tuple["fp.Fit", str]:
    destinations.check_holds(writing, image=job.is_image, several=not job.is_one_signal)
    if not (writing.quiet or job.is_streamed):
        say(job.report())
    fit = job.fit(out=destinations.chains, labels=job.labels, **options)
    if not writing.quiet:
        if job.is_streamed:
            say(job.report())
        say_notes(fit)
    return fit, job.report()


def _median(values: Any) -> Any:
    """That of a lazy array would take the whole work again."""
    return None if hasattr(values, "dask") else np.median(values)


def _summary(
    file: str, report: str, fit: "fp.Fit", writing: Writing, destinations: Destinations
) -> dict[str, Any]:
    return {
        "file": file,
        "read": report,
        "shape": fit.mean.shape,
        "sigma": _median(fit.sigma),
        "sd": _median(fit.sd),
        "level": writing.level,
        "simultaneous": writing.simultaneous,
        "notes": fit.notes,
        "details": fit.details or {},
        "theta": None if fit.theta is None else np.median(fit.theta, axis=0),
        "theta_sd": None if fit.theta is None else np.std(fit.theta, axis=0),
        "written": list(map(str, destinations.paths)),
    }
