"""Deliver a fit: as files, a picture, or on standard output."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import fastpost as fp

from ..checks import Array, InputError
from ..files import writers
from ..progress import Progress, bars_shown
from .destinations import Destinations
from .messages import say, with_options
from .options import Writing


def say_notes(fit: "fp.Fit") -> None:
    for note in fit.notes:
        say(with_options(note))


def save(fit: "fp.Fit", destinations: Destinations, writing: Writing) -> writers.Results:
    """Write the files, and return the columns that they hold."""
    with bars_shown(False if writing.quiet else None):
        peaks = fit.peaks() if destinations.peaks else None
        fit = fit.derivative(writing.derivative) if writing.derivative else fit
        fit = fit if writing.at is None else fit.at(_positions(writing.at, fit.x))
        lower, upper = fit.band(writing.level, simultaneous=writing.simultaneous)
        axis = {"x": fit.x} if fit.mean.ndim == 1 or fit.axis == 0 else {}
        if (fit.details or {}).get("channel_axis") == fit.mean.ndim - 1:
            axis["channel"] = np.arange(fit.mean.shape[-1])
        results = axis | {"mean": fit.mean, "sd": fit.sd, "lower": lower, "upper": upper}
        with Progress("writing"):
            for path in destinations.results:
                writers.write_results(path, results)
            if destinations.peaks and peaks is not None:
                names = peaks.dtype.names or ()
                writers.write_results(destinations.peaks, {name: peaks[name] for name in names})
            if destinations.plot:
                save_plot(fit, destinations.plot, writing.level)
    if destinations.paths and not writing.quiet:
        say(f"Wrote {', '.join(map(str, destinations.paths))}")
    return results


def _positions(word: str, axis: Array) -> Array:
    """The numbers or the dates that --at lists, or that its file holds."""
    if Path(word).is_file():
        return fp.read(word, [1])[0]
    try:
        return np.array(word.replace(" ", "").split(","), "M8" if axis.dtype.kind == "M" else float)
    except ValueError:
        kind = "dates such as 2024-03-01" if axis.dtype.kind == "M" else "numbers"
        raise InputError(f"--at {word}: give a file, or {kind} with commas between") from None


def print_csv(results: writers.Results, source: str | None = None, header: bool = True) -> None:
    writers.write_csv(sys.stdout.buffer, results, source=source, header=header)
    sys.stdout.flush()


def save_plot(fit: "fp.Fit", path: Path, level: float = 0.95) -> None:
    from matplotlib.figure import Figure

    from ..fit.plots import INCHES

    figure = Figure(INCHES, layout="constrained")
    fit.plot(figure.subplots(), level=level)
    writers.write_plot(path, figure)


def print_json(summary: Any) -> None:
    print(json.dumps(_plain(summary), allow_nan=False), flush=True)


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
