"""Column names and units, from the lines above a table."""

import re
from typing import NamedTuple

from .cells import is_number, split, uncomment

# Group names, names, units and a marker such as "Begin data".
HEADER_LINES = 4

_UNIT = re.compile(
    r"|-+|[\[(].*[\])]|(?:1/)?[kMGmµμunpfc]?(?:s|m|g|V|A|W|Hz|eV|K|Pa|J|N|T|mol|L)(?:\^?-?\d|/\w+)?"
    r"|%|Volts?|°[CF]?|Å|deg|rad|min|h|days?|ppm|dB|cps|counts|a\.?u\.?|arb\.?(?: units)?"
)
_NAME_WITH_UNIT = re.compile(r'"[^"]*"|\S+(?:\s+[\[(][^\])]*[\])])?')
_JCAMP_UNITS = re.compile(r"^#*([XY])UNITS[\t=,; ]+(.*\S)", re.MULTILINE)


class Heading(NamedTuple):
    name: str = ""
    unit: str = ""
    aliases: tuple[str, ...] = ()


def find_headings(above: list[str], delimiter: str, width: int, filled: int) -> list[Heading]:
    """One heading per column, from the nearest lines that have a name for each.

    Only the first `filled` columns hold anything; a delimiter at the end of each row makes more.
    """
    nearest = [line for line in above if line.strip()][-HEADER_LINES:]
    rows = [names for line in nearest if (names := _names(line, delimiter, width, filled))]
    axes = dict(_JCAMP_UNITS.findall("\n".join(above)))
    if width == len(axes) == 2:
        return [Heading(axes["X"]), Heading(axes["Y"])]
    if not rows:
        return [Heading()] * width
    has_units = len(rows) > 1 and all(_UNIT.fullmatch(cell) for cell in rows[-1])
    units = rows.pop() if has_units else [""] * width
    return [
        Heading(rows[-1][index], units[index].strip("[]()-"), tuple(names[index] for names in rows))
        for index in range(width)
    ]


def _names(line: str, delimiter: str, width: int, filled: int) -> list[str] | None:
    """The line as `width` names, if there is a way to cut it so."""
    line = uncomment(line)
    if line.startswith(("sep=", "```")):
        return None
    cells = split(line, delimiter)
    named = [cell for cell in cells if cell]
    cuts = [named + [""] * (width - filled), cells, named]
    if line.startswith('"') and width > 2:
        cuts.append(["", *cells])  # R leaves its row names without a heading.
    if filled < width and all(cells[:filled]):
        cuts.append(cells[:filled] + [""] * (width - filled))  # Settings may follow the names.
    if delimiter == " ":
        cuts += [re.split(r"\s{2,}|\t", line.strip()), _NAME_WITH_UNIT.findall(line)]
    names = next((cut for cut in cuts if len(cut) == width), None)
    if not names or not re.search(r"[^\W_]|%", line):
        return None
    if is_number(names[0]) or (width == 2 and is_number(names[1])):
        return None  # A setting, such as "Points: 1024".
    return [name.strip('"').lstrip("#").strip() for name in names]
