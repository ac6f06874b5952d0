"""The options that several commands share. Each group reaches its command as one dataclass."""

# ruff: noqa: RUF009 (`option` returns a dataclass field)

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import click

Command = Callable[..., None]


def path(word: str) -> Path:
    """Path("fits/") forgets that a folder was meant, so that is checked first."""
    if str(word).endswith(("/", os.sep)) and not Path(word).is_dir():
        raise click.BadParameter(f"there is no folder {word}")
    return Path(word)


def spacings(word: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, word.split(",")))
    except ValueError:
        raise click.BadParameter("give numbers with commas between, such as 2,0.5,0.5") from None


def option(*names: str, default: Any = None, **settings: Any) -> Any:
    """A field that an option fills."""
    return field(default=default, metadata={"names": names, "settings": settings})


def add_option(group: type, name: str) -> Callable[[Command], Command]:
    """Give a command one option of a group."""
    (each,) = (each for each in fields(group) if each.name == name)
    names, settings = each.metadata["names"], each.metadata["settings"]
    return click.option(*names, name, default=each.default, **settings)


def add_group(group: type, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command the options of a group, as the argument named after it."""
    names = [each.name for each in fields(group) if each.name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**values: Any) -> None:
            chosen = group(**{name: values.pop(name) for name in names})
            command(**values, **{group.__name__.lower(): chosen})

        for name in reversed(names):
            add_option(group, name)(gather)
        return gather

    return decorate


@dataclass(frozen=True)
class Sampling:
    """What every task takes."""

    prior: str | None = option(
        "--prior",
        metavar="FAMILY",
        help="horseshoe, cauchy, student:DF, laplace, pexponential:P or gaussian.",
    )
    scales: str | None = option(
        "--scales",
        metavar="DECAY",
        help="The prior's scales: levelpower:A, geometric:S, polynomial:S or logpower:A.",
    )
    rho: float = option("--rho", default=1.0, help="Temper the likelihood by this power in (0, 1].")
    seed: int = option("--seed", default=0, help="The same seed gives the same result.")
    threads: int | None = option("--threads", type=int, help="By default, one for each core.")


@dataclass(frozen=True)
class Writing:
    """Where results go."""

    output: tuple[Path, ...] = option(
        "--output",
        "-o",
        default=(),
        type=path,
        multiple=True,
        help="Write .csv, .tsv, .npz, .h5 or, for an image, .tif; may be repeated. "
        "For many inputs, give a folder, or {} for each one's name.",
    )
    plot: Path | None = option("--plot", type=path, help="Draw a picture, as .png, .pdf or .svg.")
    peaks: Path | None = option(
        "--peaks", type=path, help="Write each peak's position, height, width and area, with sds."
    )
    at: str | None = option(
        "--at",
        metavar="X,...",
        help="Give the result at these positions, or at those in a file's first column.",
    )
    derivative: int | None = option(
        "--derivative",
        type=click.IntRange(1, 2),
        metavar="ORDER",
        help="Give the result's first or second derivative.",
    )
    chains_out: Path | None = option(
        "--chains-out", type=path, help="Stream the chains to an HDF5 file."
    )
    overwrite: bool = option(
        "--overwrite", default=False, is_flag=True, help="Replace existing chains."
    )
    level: float = option(
        "--level", default=0.95, show_default=True, help="The band's probability."
    )
    simultaneous: bool = option(
        "--simultaneous",
        default=False,
        is_flag=True,
        help="A band that holds the whole curve at once.",
    )
    json: bool = option("--json", default=False, is_flag=True, help="Print a summary as JSON.")
    quiet: bool = option(
        "--quiet", "-q", default=False, is_flag=True, help="Say only what went wrong."
    )
