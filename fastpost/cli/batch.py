"""Run a task on each file, and deliver the results."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import fastpost as fp

from .. import checks
from ..checks import InputError
from ..files import writers
from .destinations import Destinations, plan
from .messages import say
from .options import Sampling, Writing
from .tasks import Task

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
    prints_csv = not (writing.output or writing.json) or Path("-") in writing.output
    failures = printed = 0
    for file, destinations in zip(files, plan(files, writing, also_read), strict=True):
        try:
            fit, report = _fit(task, file, options, destinations, writing.quiet)
            results = _results(fit, writing)
            _save(fit, results, destinations, writing)
        except InputError as error:
            if len(files) == 1:
                raise
            say(f"Error: {error}" if file in str(error) else f"Error: {file}: {error}")
            failures += 1
            continue
        if writing.json:
            print_json(_summary(file, report, fit, writing, destinations))
        if prints_csv:
            source = file if len(files) > 1 else None
            writers.write_csv(sys.stdout.buffer, results, source=source, header=not printed)
            sys.stdout.flush()
            printed += 1
    if failures:
        raise InputError(f"{failures} of {len(files)} files could not be fitted")


def save_plot(fit: "fp.Fit", path: Path, level: float = 0.95) -> None:
    from matplotlib.figure import Figure

    from ..plots import INCHES

    figure = Figure(INCHES, layout="constrained")
    fit.plot(figure.subplots(), level=level)
    writers.write_plot(path, figure)


def print_json(summary: Any) -> None:
    print(json.dumps(_plain(summary), allow_nan=False), flush=True)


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
    task: Task, file: str, options: dict[str, Any], destinations: Destinations, quiet: bool
) -> tuple["fp.Fit", str]:
    with task.prepare(file) as job:
        destinations.check_holds(image=job.is_image)
        if not (quiet or job.is_streamed):
            say(job.report())
        fit = job.fit(out=destinations.chains, **options)
    if not quiet:
        for line in [job.report()] * job.is_streamed + list(fit.notes):
            say(line)
    x_label, y_label = job.labels
    return replace(fit, labels=(x_label or fit.labels[0], y_label or fit.labels[1])), job.report()


def _results(fit: "fp.Fit", writing: Writing) -> writers.Results:
    lower, upper = fit.band(writing.level, simultaneous=writing.simultaneous)
    axis = {"x": fit.x} if fit.mean.ndim == 1 else {}
    return axis | {"mean": fit.mean, "sd": fit.sd, "lower": lower, "upper": upper}


def _save(
    fit: "fp.Fit", results: writers.Results, destinations: Destinations, writing: Writing
) -> None:
    for path in destinations.results:
        writers.write_results(path, results)
    if destinations.plot:
        save_plot(fit, destinations.plot, writing.level)
    if destinations.paths and not writing.quiet:
        say(f"Wrote {', '.join(map(str, destinations.paths))}")


def _summary(
    file: str, report: str, fit: "fp.Fit", writing: Writing, destinations: Destinations
) -> dict[str, Any]:
    return {
        "file": file,
        "read": report,
        "shape": fit.mean.shape,
        "sigma": np.median(fit.sigma),
        "sd": np.median(fit.sd),
        "level": writing.level,
        "simultaneous": writing.simultaneous,
        "notes": fit.notes,
        "details": fit.details or {},
        "written": list(map(str, destinations.paths)),
    }


def _plain(value: Any) -> Any:
    """`value` in the types of JSON, which has no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
