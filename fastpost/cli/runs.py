"""The commands that take a file of chains."""

from pathlib import Path

import fastpost as fp

from ..files.writers import write_plot
from .batch import print_json
from .destinations import check_plot


def summarise(path: Path, plot: Path | None, as_json: bool) -> None:
    if plot:
        check_plot(plot, [str(path)])
    run = fp.load(path)
    _print_summary(run, as_json)
    if plot:
        write_plot(plot, run.plot_trace())


def carry_on(
    path: Path, draws: int | None, threads: int | None, as_json: bool, quiet: bool
) -> None:
    run = fp.resume(path, draws=draws, threads=threads, progress=False if quiet else None)
    if as_json or not quiet:
        _print_summary(run, as_json)


def _print_summary(run: "fp.Run", as_json: bool) -> None:
    if as_json:
        print_json(run.summary().to_dict())
    else:
        print(run.summary())
