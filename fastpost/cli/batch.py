"""Run a task on each file, or take up a file of chains, and deliver the results."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

import fastpost as fp

from .. import checks
from ..checks import InputError
from .destinations import PRINTED, check_plot, plan
from .messages import in_command_terms, say
from .options import Arguments
from .results import deliver, print_json, save_figure
from .tasks import Job

FAMILIES = ("Horseshoe", "Cauchy", "Student", "Laplace", "PExponential", "Gaussian")
DECAYS = ("LevelPower", "Geometric", "Polynomial", "LogPower")

Task = Callable[[str, Arguments], AbstractContextManager[Job]]


def fit_each(task: Task, given: Arguments, *also_read: str | None) -> None:
    """One bad file among many is reported, and the others are still fitted."""
    if not (files := given.files):
        raise InputError("Missing argument: a FILE of data" + " must come first" * bool(also_read))
    options, failures = _task_options(given), 0
    for number, (file, to) in enumerate(zip(files, plan(files, given, *also_read), strict=True)):
        try:
            with task(file, given) as job:  # A lazy fit reads its file as it is saved.
                to.check_holds(given, job.is_image, job.has_channels)
                if isinstance(job.report, str) and not given.quiet:
                    say(job.report)
                fit = job.fit(out=to.chains, labels=job.labels, **options)
                report = job.report() if callable(job.report) else job.report
                if callable(job.report) and not given.quiet:
                    say(report)
                deliver(fit, to, given, source=file if files[1:] else "", header=number == failures)
        except InputError as error:
            if len(files) == 1:
                raise
            message, failures = in_command_terms(error), failures + 1
            say(f"Error: {message}" if file in message else f"Error: {file}: {message}")
            continue
        if given.json:
            written = {"written": list(map(str, to.paths))}
            print_json({"file": file, "read": report} | _summary(fit, given) | written)
    if failures:
        raise InputError(f"{failures} of {len(files)} files could not be fitted")


def summarise(given: Arguments) -> None:
    if given.plot:
        check_plot(given.plot, str(given.run))
    _print_summary(run := fp.load(given.run), given.json)
    if given.plot:
        save_figure(run.plot_trace(), given.plot)


def carry_on(given: Arguments) -> None:
    """Finish a run. Its task's result is written if asked for, and its summary is printed."""
    to = plan([str(given.run)], given)[0]._replace(prints=PRINTED in (*given.output, given.peaks))
    progress = False if given.quiet else None
    run = fp.resume(given.run, given.draws, threads=given.threads, progress=progress)
    if given.output or given.plot or given.peaks:
        fit = run.fit()
        to.check_holds(given, is_image=fit.mean.ndim > 1 and fit.axis is None)
        deliver(fit, to, given)
    if given.json or not (given.quiet or to.prints):
        _print_summary(run, given.json)


def _print_summary(run: "fp.Run", as_json: bool) -> None:
    if as_json:
        print_json(run.summary().to_dict())
    else:
        print(run.summary())


def _task_options(given: Arguments) -> dict[str, Any]:
    checks.fraction("--rho", given.rho, or_one=True)
    checks.count("--seed", given.seed, least=0)
    options = given.only("rho", "seed", "threads", "overwrite")
    options["progress"] = False if given.quiet else None
    if given.scales and not given.prior:
        raise InputError("--scales needs --prior, such as --prior student:3")
    prior = given.prior and _build("--prior", given.prior, FAMILIES)
    if given.scales:
        prior = fp.SeriesPrior(prior, _build("--scales", given.scales, DECAYS))
    return options | {"prior": prior} if prior else options


def _build(option: str, word: str, classes: Sequence[str]) -> Any:
    """`student:3` is fp.Student(3)."""
    name, *parameters = word.lower().split(":")
    names = {each.lower(): each for each in classes}
    kind = getattr(fp, names[checks.choice(option, name, names)])
    try:
        return kind(*map(float, parameters))
    except (TypeError, ValueError) as error:
        cause = error if isinstance(error, InputError) else "write it like student:3 or logpower:1"
        raise InputError(f"{option} {word}: {cause}") from None


def _summary(fit: "fp.Fit", given: Arguments) -> dict[str, Any]:
    """The median of a lazy array would take the whole work again."""
    return {
        "shape": fit.mean.shape,
        "sigma": None if hasattr(fit.sigma, "dask") else np.median(fit.sigma),
        "sd": None if hasattr(fit.sd, "dask") else np.median(fit.sd),
        **given.only("level", "simultaneous"),
        "notes": fit.notes,
        "details": fit.details or {},
        "theta": None if fit.theta is None else np.median(fit.theta, axis=0),
        "theta_sd": None if fit.theta is None else np.std(fit.theta, axis=0),
    }
