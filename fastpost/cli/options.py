"""The options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

Option = Callable[[Any], Any]


class Arguments(SimpleNamespace):
    """What a command was given, by the names of its options. Not all commands have these."""

    channels = overwrite = is_kernel = False
    chains_out = None

    def only(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def but(self, **changes: Any) -> "Arguments":
        return Arguments(**vars(self) | changes)


def option(usage: str, text: str, **settings: Any) -> Option:
    """The option that is used like "--output -o PATH". One that takes no value is a flag."""
    names = [word for word in usage.split() if word.startswith("-")]
    value = " ".join(usage.split()[len(names) :])
    kind: dict[str, Any] = {"metavar": value} if value else {"is_flag": True}
    return click.option(*names, help=text, **kind, **settings)


def path(word: str) -> Path:
    """Path("fits/") forgets that a folder was meant, so that is checked first."""
    if str(word).endswith(("/", os.sep)) and not Path(word).is_dir():
        raise click.BadParameter(f"there is no folder {word}")
    return Path(word)


def numbers(kind: type) -> Callable[[str], Any]:
    """The type of an option that takes a number, or one for each axis."""

    def parse(word: str) -> Any:
        try:
            first, *others = map(kind, str(word).split(","))
        except ValueError:
            raise click.BadParameter(f"give numbers with commas between, not {word}") from None
        return (first, *others) if others else first

    return parse


FILES = click.argument("files", metavar="FILE...", nargs=-1)
AXES = (
    option("--x COLUMN", "The positions, by name or number, or 'none'."),
    option("--y COLUMN", "The values, by name or number."),
    option("--sigma SD", "The noise's sd, as a number or a column. Estimated by default."),
    option("--image", "Take the whole table as one image."),
)
READING = (
    option("--delimiter NAME", "comma, semicolon, tab, space or bar."),
    option("--decimal MARK", "The decimal mark, '.' or ','."),
    option("--lines FIRST:LAST", "The lines that hold the data."),
    option("--dataset --sheet NAME", "The array, spectrum, sheet, page or colour."),
    option("--curves WHERE", "rows or columns, for a table under an axis."),
    option("--missing CODE", "A number for a missing value, or 'none'; repeatable.", multiple=True),
)
NOISE = (
    click.option(
        "--noise",
        type=click.Choice(["gaussian", "white", "correlated", "robust", "poisson"]),
        default="gaussian",
        help="white and correlated say what it is, robust removes spikes, poisson is for counts.",
    ),
    option("--draws N", "The length of each chain.", type=int),
)
NONNEGATIVE = option("--nonnegative", "Allow no value below zero.")
THREADS = option("--threads N", "By default, one for each core.", type=int)
SAMPLING = (
    option("--prior FAMILY", "horseshoe, cauchy, student:DF, laplace, pexponential:P or gaussian."),
    option("--scales DECAY", "The prior's: levelpower:A, geometric:S, polynomial:S or logpower:A."),
    option("--rho POWER", "Temper the likelihood by this power in (0, 1].", default=1.0),
    option("--seed N", "The same seed gives the same result.", default=0),
    THREADS,
    option("--chains-out PATH", "Stream the chains to an HDF5 file.", type=path),
    option("--overwrite", "Replace existing chains."),
)
PLOT = option("--plot PATH", "Draw a picture, as .png, .pdf or .svg.", type=path)
JSON = option("--json", "Print a summary as JSON.")
WRITING = (
    option(
        "--output -o PATH",
        "Write .csv, .tsv, .npz, .h5 or, for an image, .tif; may be repeated. "
        "For many inputs, give a folder, or {} for each one's name.",
        type=path,
        multiple=True,
    ),
    PLOT,
    option("--peaks PATH", "Write each peak's position, height, width and area.", type=path),
    option("--at X,...", "Give the result at these positions, or at those in a file."),
    option("--derivative ORDER", "Give its first or second derivative.", type=click.IntRange(1, 2)),
    option("--level P", "The band's probability.", default=0.95, show_default=True),
    option("--simultaneous", "A band that holds the whole curve at once."),
    JSON,
    option("--quiet -q", "Say only what went wrong."),
)
