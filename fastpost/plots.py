"""Pictures of fits: a curve over its data or histogram, a batch of curves, or an image."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import checks
from .checks import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .fit.fit import Fit

INCHES = (9.0, 4.5)
DATA_COLOUR = "0.55"
# Beyond this many points, data and bands are drawn as their range in each of as many strips.
MOST_POINTS = 5000
# A batch of more signals than this is drawn as an image.
MOST_SIGNALS = 10


def plot_fit(fit: Fit, ax: Axes | None = None, *, level: float = 0.95, draws: int = 0) -> Axes:
    """Draw a fit on `ax`, or on a new figure. An image's sd goes beside `ax`."""
    level, draws = checks.fraction("level", level), checks.count("draws", draws, least=0)
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=INCHES, layout="constrained")
    if fit.mean.ndim == 1 or (fit.axis is not None and fit.mean.size <= MOST_SIGNALS * fit.x.size):
        _plot_curves(fit, ax, level, draws)
    else:
        _plot_images(fit, ax)
    return ax


def _plot_curves(fit: Fit, ax: Axes, level: float, draws: int) -> None:
    order = np.argsort(fit.x, kind="stable")
    x = fit.x[order]

    def lines(field: Floats) -> Floats:
        return _rows(fit, field)[:, order]

    if fit.histogram is not None:
        heights, edges = fit.histogram
        ax.stairs(heights, edges, fill=True, color="0.85", label="sample")
    means, (lower, upper) = lines(fit.mean), map(lines, fit.band(level))
    singles = [lines(curve) for curve in fit.draws(draws)] if draws else []
    for index, mean in enumerate(means):
        colour = f"C{index}"
        if fit.y is not None and fit.y.shape == fit.mean.shape:
            _plot_data(ax, x, lines(fit.y)[index], DATA_COLOUR if len(means) == 1 else colour)
        band = _envelope(x, lower[index], upper[index])
        ax.fill_between(
            *band, color=colour, alpha=0.3, lw=0, zorder=2, label=f"{100 * level:g}% band"
        )
        for single in singles:
            ax.plot(
                x,
                single[index],
                color="C1" if len(means) == 1 else colour,
                lw=0.5,
                alpha=0.5,
                label="draws",
            )
        ax.plot(x, mean, color=colour, lw=1.2, zorder=3, label="mean")
    _finish_curves(fit, ax)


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


def _finish_curves(fit: Fit, ax: Axes) -> None:
    """Limits, labels and the legend."""
    ax.margins(x=0.01)
    if fit.histogram is not None:
        ax.set_xlim(fit.histogram[1][0], fit.histogram[1][-1])
        ax.set_ylim(bottom=0)
    descending = fit.x.size > 1 and np.all(fit.x[1:] < fit.x[:-1])
    if descending and not ax.xaxis_inverted():
        ax.invert_xaxis()
    if fit.x.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    # A user's label is text, whatever dollar signs it holds.
    ax.set_xlabel(fit.labels[0], parse_math=False)
    ax.set_ylabel(fit.labels[1] or "density" * (fit.histogram is not None), parse_math=False)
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


def _plot_images(fit: Fit, ax: Axes) -> None:
    panels = (ax, "mean", fit.mean, "gray"), (_split(ax), "sd", fit.sd, "magma")
    for panel, title, field, colours in panels:
        batch = fit.axis is not None
        image = panel.imshow(
            _rows(fit, field) if batch else field, colours, aspect="auto" if batch else "equal"
        )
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


def _rows(fit: Fit, field: Floats) -> Floats:
    """One row for each signal."""
    return np.moveaxis(field, -1 if fit.axis is None else fit.axis, -1).reshape(-1, fit.x.size)
