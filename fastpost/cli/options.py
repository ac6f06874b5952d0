"""The options that several commands share, in groups."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


Threads = Annotated[int | None, option("Threads to use; by default, every core.", "N")]
Json = Annotated[bool, option("Print a summary as JSON on standard output.", None, "--json")]
Quiet = Annotated[bool, option("Print only warnings and errors.", None, "--quiet", "-q")]


@dataclass(frozen=True)
class Axes:
    """Which numbers of a file are the signal."""

    x: Annotated[
        str | None,
        option("The column of positions, by name or number, or 'none'.", "COLUMN", "--x"),
    ] = None
    y: Annotated[
        str | None, option("The column of values, by name or number.", "COLUMN", "--y")
    ] = None
    sigma: Annotated[
        str | None,
        option(
            "The noise's sd: a number, or a column (column:3 by number). Estimated by default.",
            "SD",
        ),
    ] = None
    image: Annotated[bool, option("Take the whole table as one 2-D image.", None, "--image")] = (
        False
    )


@dataclass(frozen=True)
class Reading:
    """What settles an ambiguous file."""

    delimiter: Annotated[str | None, option("comma, semicolon, tab, space or bar.", "NAME")] = None
    decimal: Annotated[str | None, option("The decimal mark, '.' or ','.", "MARK")] = None
    lines: Annotated[str | None, option("The lines that hold the data.", "FIRST:LAST")] = None
    dataset: Annotated[
        str | None,
        option("The array, sheet, page or colour to read.", "NAME", "--dataset", "--sheet"),
    ] = None


@dataclass(frozen=True)
class Sampling:
    """What every task takes."""

    prior: Annotated[
        str | None,
        option("horseshoe, cauchy, student:DF, laplace, pexponential:P or gaussian.", "FAMILY"),
    ] = None
    rho: Annotated[float, option("Temper the likelihood by this power in (0, 1].", "POWER")] = 1.0
    seed: Annotated[int, option("The same seed gives the same result.", "N")] = 0
    threads: Threads = None


@dataclass(frozen=True)
class Writing:
    """Where results go. In a path, {} stands for the name of the input."""

    output: Annotated[
        list[Path] | None,
        option(
            "Write .csv, .tsv, .npz or, for an image, .tif; may be repeated. "
            "For many inputs give a folder, or {} for each one's name.",
            "PATH",
            "--output",
            "-o",
        ),
    ] = None
    plot: Annotated[Path | None, option("Draw the result as .png, .pdf or .svg.", "PATH")] = None
    chains_out: Annotated[Path | None, option("Stream the chains to an HDF5 file.", "PATH")] = None
    overwrite: Annotated[
        bool, option("Replace an existing file of chains.", None, "--overwrite")
    ] = False
    level: Annotated[float, option("The probability that the band holds.", "P")] = 0.95
    simultaneous: Annotated[
        bool,
        option("A band for the whole curve at once, not for each point.", None, "--simultaneous"),
    ] = False
    json: Json = False
    quiet: Quiet = False


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass argument as options, and gather them again."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [each for name in own for each in fields.get(name, {name: own[name]}).values()]

    def gather(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    functools.update_wrapper(gather, command)
    gather.__annotations__ = {each.name: each.annotation for each in flat}
    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in flat]
    gather.__dict__["__signature__"] = inspect.Signature(keywords)
    return gather
