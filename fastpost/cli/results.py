"""Deliver a fit: as files, a picture, or on standard output."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import fastpost as fp

from ..files import writers
from ..progress import Progress, bars_shown
from .destinations import PRINTED, Destinations
from .messages import in_command_terms, say
from .options import Arguments

PLOT_DPI = 150


def deliver(fit: "fp.Fit", to: Destinations, given: Arguments, **printing: Any) -> None:
    """Say the fit's notes, write its files, and print its table if that is wanted."""
    for note in () if given.quiet else fit.notes:
        say(in_command_terms(note))
    with bars_shown(False if given.quiet else None):
        table: Any = given.peaks and fit.peaks()
        peaks = {name: table[name] for name in table.dtype.names} if given.peaks else {}
        fit = fit.derivative(given.derivative) if given.derivative else fit
        whole, fit = fit, fit if to.positions is None else fit.at(to.positions)
        lower, upper = fit.band(given.level, simultaneous=given.simultaneous)
        axis = {"x": fit.x} if fit.mean.ndim == 1 or fit.axis == 0 else {}
        if (fit.details or {}).get("channel_axis") == fit.mean.ndim - 1:
            axis["channel"] = np.arange(fit.mean.shape[-1])
        results = axis | {"mean": fit.mean, "sd": fit.sd, "lower": lower, "upper": upper}
        with Progress("writing"):
            for path in to.results:
                writers.write_results(path, results)
            if to.peaks:
                writers.write_results(to.peaks, peaks)
            if to.plot:
                save_plot(whole, to.plot, given.level)
    if to.paths and not given.quiet:
        say(f"Wrote {', '.join(map(str, to.paths))}")
    if to.prints:
        table = peaks if given.peaks == PRINTED else results
        writers.write_csv(sys.stdout.buffer, table, **printing)
        sys.stdout.flush()


def save_plot(fit: "fp.Fit", path: Path, level: float = 0.95) -> None:
    from matplotlib.figure import Figure

    from ..fit.plots import INCHES

    figure = Figure(INCHES, layout="constrained")
    fit.plot(figure.subplots(), level=level)
    save_figure(figure, path)


def save_figure(figure: Any, path: Path) -> None:
    with writers.replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=PLOT_DPI)


def print_json(summary: Any) -> None:
    """JSON has no NaN or infinity, so those become null."""
    text = json.dumps(summary, default=lambda item: getattr(item, "tolist", item.__str__)())
    print(json.dumps(json.loads(text, parse_constant=lambda _: None)), flush=True)
