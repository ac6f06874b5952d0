"""The options that say how to read a file, and which of its numbers to fit."""

from dataclasses import dataclass

from .options import option

FILES = (
    "FILE is a text table, an array, a spreadsheet, an image or an instrument's file; "
    "- is standard input."
)


@dataclass(frozen=True)
class Axes:
    """Which numbers of a file are the signal."""

    x: str | None = option(
        "--x", metavar="COLUMN", help="The positions, by name or number, or 'none'."
    )
    y: str | None = option("--y", metavar="COLUMN", help="The values, by name or number.")
    sigma: str | None = option(
        "--sigma",
        metavar="SD",
        help="The noise's sd, as a number or a column. Estimated by default.",
    )
    image: bool = option(
        "--image", default=False, is_flag=True, help="Take the whole table as one image."
    )


@dataclass(frozen=True)
class Reading:
    """What settles an ambiguous file."""

    delimiter: str | None = option(
        "--delimiter", metavar="NAME", help="comma, semicolon, tab, space or bar."
    )
    decimal: str | None = option("--decimal", metavar="MARK", help="The decimal mark, '.' or ','.")
    lines: str | None = option(
        "--lines", metavar="FIRST:LAST", help="The lines that hold the data."
    )
    dataset: str | None = option(
        "--dataset", "--sheet", metavar="NAME", help="The array, spectrum, sheet, page or colour."
    )
    curves: str | None = option(
        "--curves", metavar="WHERE", help="rows or columns, for a table under an axis."
    )
    missing: tuple[str, ...] = option(
        "--missing",
        default=(),
        multiple=True,
        metavar="CODE",
        help="A number that stands for a missing value, or 'none'; may be repeated.",
    )
