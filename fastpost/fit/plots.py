"""Pictures of fits: a curve over its data or histogram, a batch of curves, or an image."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..checks import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INCHES = (9.0, 4.5)
DATA_COLOUR = "0.55"
# Beyond this many points, data and bands are drawn as their range in each of as many strips.
MOST_POINTS = 5000
# A batch of more signals than this is drawn as an image.
MOST_SIGNALS = 10


class Picture(NamedTuple):
    """What is drawn of some signals. Each array has a row for each of them, and `band` two such."""

    x: Array
    means: Floats
    band: Floats
    level: float
    data: Floats | None
    draws: list[Floats]
    histogram: tuple[Floats, Floats] | None
    labels: tuple[str, str]


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=INCHES, layout="constrained")[1]


def draw_curves(ax: Axes, picture: Picture) -> None:
    order, alone = np.argsort(picture.x, kind="stable"), len(picture.means) == 1
    x = picture.x[order]
    if picture.histogram is not None:
        ax.stairs(*picture.histogram, fill=True, color="0.85", label="sample")
    for index, mean in enumerate(picture.means):
        colour = f"C{index}"
        if picture.data is not None:
            _plot_data(ax, x, picture.data[index, order], DATA_COLOUR if alone else colour)
        band = _envelope(x, *picture.band[:, index, order])
        label = f"{100 * picture.level:g}% band"
        ax.fill_between(*band, color=colour, alpha=0.3, lw=0, zorder=2, label=label)
        for single in picture.draws:
            shade = "C1" if alone else colour
            ax.plot(x, single[index, order], color=shade, lw=0.5, alpha=0.5, label="draws")
        ax.plot(x, mean[order], color=colour, lw=1.2, zorder=3, label="mean")
    _finish_curves(picture, ax)


def _plot_data(ax: Axes, x: Array, y: Floats, colour: str) -> None:
    style: dict[str, Any] = {"color": colour, "zorder": 1, "label": "data"}
    if x.size <= MOST_POINTS:
        ax.plot(
            x, y, ".", markersize=np.clip(140 / x.size**0.5, 2.5, 8), markeredgewidth=0, **style
        )
    else:
        ax.fill_between(*_envelope(x, y, y), alpha=0.4, lw=0, **style)


def _envelope(x: Array, lower: Floats, upper: Floats) -> tuple[Array, Floats, Floats]:
    starts = np.arange(0, x.size, -(-x.size // MOST_POINTS))
    return x[starts], np.fmin.reduceat(lower, starts), np.fmax.reduceat(upper, starts)


def _finish_curves(picture: Picture, ax: Axes) -> None:
    """Limits, labels and the legend."""
    ax.margins(x=0.01)
    if picture.histogram is not None:
        ax.set_xlim(picture.histogram[1][0], picture.histogram[1][-1])
        ax.set_ylim(bottom=0)
    descending = picture.x.size > 1 and np.all(picture.x[1:] < picture.x[:-1])
    if descending and not ax.xaxis_inverted():
        ax.invert_xaxis()
    if picture.x.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    # A user's label is text, whatever dollar signs it holds.
    ax.set_xlabel(picture.labels[0], parse_math=False)
    ax.set_ylabel(
        picture.labels[1] or "density" * (picture.histogram is not None), parse_math=False
    )
    handles, labels = ax.get_legend_handles_labels()
    firsts = {label: handles[labels.index(label)] for label in labels}
    ax.legend(
        firsts.values(),
        firsts,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=len(firsts),
        frameon=False,
    )


def draw_images(ax: Axes, mean: Floats, sd: Floats, *, equal_sides: bool) -> None:
    """The mean on `ax`, and the sd beside it."""
    for panel, title, field, colours in (ax, "mean", mean, "gray"), (_split(ax), "sd", sd, "magma"):
        image = panel.imshow(field, colours, aspect="equal" if equal_sides else "auto")
        panel.set_title(title)
        panel.figure.colorbar(image, cax=panel.inset_axes((1.03, 0, 0.04, 1)))


def _split(ax: Axes) -> Axes:
    """Give the right half of an Axes' place to a new one."""
    if (place := ax.get_subplotspec()) is None:
        left, right = ax.get_position().splitx(0.5)
        ax.set_position(left.shrunk(0.8, 1))
        return ax.figure.add_axes(right.shrunk(0.8, 1).bounds)
    halves = place.subgridspec(1, 2, wspace=None if ax.figure.get_constrained_layout() else 0.45)
    ax.set_subplotspec(halves[0])
    return ax.figure.add_subplot(halves[1])
