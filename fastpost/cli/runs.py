"""The commands that take a file of chains."""

from pathlib import Path

import fastpost as fp

from .. import checks
from ..files.writers import write_plot
from .destinations import check_plot, plan
from .options import Writing
from .results import print_csv, print_json, save, say_notes


def summarise(path: Path, plot: Path | None, as_json: bool) -> None:
    if plot:
        check_plot(plot, [str(path)])
    run = fp.load(path)
    _print_summary(run, as_json)
    if plot:
        write_plot(plot, run.plot_trace())


def carry_on(path: Path, draws: int | None, threads: int | None, writing: Writing) -> None:
    """Finish a run. Its task's result is written if asked for, and its summary is printed."""
    checks.fraction("--level", writing.level)
    (destinations,) = plan([str(path)], writing, also_read=[])
    prints_csv = Path("-") in writing.output
    run = fp.resume(path, draws=draws, threads=threads, progress=False if writing.quiet else None)
    if writing.output or writing.plot or writing.peaks:
        fit = run.fit()
        destinations.check_holds(writing, image=fit.mean.ndim > 1 and fit.axis is None)
        if not writing.quiet:
            say_notes(fit)
        results = save(fit, destinations, writing)
        if prints_csv:
            print_csv(results)
    if writing.json or not (writing.quiet or prints_csv):
        _print_summary(run, writing.json)


def _print_summary(run: "fp.Run", as_json: bool) -> None:
    if as_json:
        print_json(run.summary().to_dict())
    else:
        print(run.summary())
