"""Pictures of fits: a curve over its data or histogram, a batch of curves, or an image."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..checks import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INCHES = (9.0, 5.0)
DATA_COLOUR = "0.55"
# Beyond this many points, data and bands are drawn as their range in each of as many strips.
MOST_POINTS = 5000
# A batch of more signals than this is drawn as an image.
MOST_SIGNALS = 10
# So many points at either extreme are left off the scale, if they stretch it this many times.
WILD_POINTS, WILDNESS = 4, 10


class Data(NamedTuple):
    """A row for each signal, of its values at x, their residuals, their noise and its outliers."""

    x: Array
    values: Floats
    residuals: Floats
    sigma: Floats
    outliers: Array
    fitted: Floats | None = None


class Picture(NamedTuple):
    """What is drawn of some signals. Each array has a row for each of them, and `band` two such."""

    x: Array
    means: Floats
    band: Floats
    level: float
    data: Data | None
    draws: list[Floats]
    histogram: tuple[Floats, Floats] | None
    labels: tuple[str, str]
    in_row_order: bool

    def order(self, x: Array) -> Array:
        return np.arange(x.size) if self.in_row_order else np.argsort(x, kind="stable")


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=INCHES, layout="constrained")[1]


def draw_curves(ax: Axes, picture: Picture) -> None:
    order, alone = picture.order(picture.x), len(picture.means) == 1
    x = picture.x[order]
    if picture.histogram is not None:
        ax.stairs(*picture.histogram, fill=True, color="0.85", label="sample")
    if picture.data is not None:
        _draw_points(ax, picture, picture.data.values)
    for index, mean in enumerate(picture.means):
        colour = f"C{index}"
        band = _envelope(x, *picture.band[:, index, order])
        label = f"{100 * picture.level:g}% band"
        ax.fill_between(*band, color=colour, alpha=0.3, lw=0, zorder=2, label=label)
        for single in picture.draws:
            shade = "C1" if alone else colour
            ax.plot(x, single[index, order], color=shade, lw=0.5, alpha=0.5, label="draws")
        ax.plot(x, mean[order], color=colour, lw=1.2, zorder=3, label="mean")
    if picture.data is not None:
        _draw_fitted(ax, picture, picture.data)
        _show_the_bulk(ax, picture.data.x, picture.data.values, picture.means, *picture.band)
    _finish_curves(picture, ax)
    if picture.data is not None:
        _draw_residuals(ax, picture, picture.data)


def _draw_fitted(ax: Axes, picture: Picture, data: Data) -> None:
    order = picture.order(data.x)
    for row in () if data.fitted is None else data.fitted:
        ax.plot(data.x[order], row[order], color="C1", lw=0.9, zorder=2.5, label="fitted")


def draw_indirect(ax: Axes, values: Floats, fitted: Floats) -> None:
    """Data that do not lie on the curve's axis, by their index, in a panel below."""
    below, size = _split(ax, beside=False), np.clip(140 / values.size**0.5, 1, 6)
    below.plot(values.ravel(), ".", color=DATA_COLOUR, markersize=size, markeredgewidth=0)
    below.plot(fitted.ravel(), color="C1", lw=0.9)
    below.set(xlabel="index of y", ylabel="data, fitted")


def _draw_points(ax: Axes, picture: Picture, rows: Floats) -> None:
    assert picture.data is not None
    x, order = picture.data.x, picture.order(picture.data.x)
    for index, (y, outliers) in enumerate(zip(rows, picture.data.outliers, strict=True)):
        colour = DATA_COLOUR if len(rows) == 1 else f"C{index}"
        style: dict[str, Any] = {"color": colour, "zorder": 1, "label": "data"}
        if x.size <= MOST_POINTS:
            size = np.clip(140 / x.size**0.5, 2.5, 8)
            ax.plot(x, y, ".", markersize=size, markeredgewidth=0, **style)
        else:
            ax.fill_between(*_envelope(x[order], y[order], y[order]), alpha=0.4, lw=0, **style)
        if outliers.any():
            ax.plot(
                x[outliers], y[outliers], "x", color="C3", markersize=5, zorder=4, label="outliers"
            )


def _draw_residuals(ax: Axes, picture: Picture, data: Data) -> None:
    """In a panel below, in units of the noise if there is any."""
    below, scaled = _split(ax, beside=False), bool(np.all(data.sigma > 0))
    residuals = data.residuals / data.sigma if scaled else data.residuals
    below.sharex(ax)
    below.axhline(0, color="C0", lw=0.8)
    _draw_points(below, picture, residuals)
    _show_the_bulk(below, data.x, residuals)
    below.set_ylabel("residual / σ" if scaled else "residual")  # noqa: RUF001
    below.set_xlabel(ax.get_xlabel(), parse_math=False)
    ax.set_xlabel("")
    ax.tick_params(labelbottom=False)
    ax.xaxis.offsetText.set_visible(False)


def _show_the_bulk(ax: Axes, x: Array, values: Floats, *curves: Floats) -> None:
    """Keep a few wild points from flattening the rest. Arrows at the edge stand for them."""
    if not np.isfinite(values).any():
        return
    seen = np.sort(values[np.isfinite(values)])
    wild = min(WILD_POINTS, seen.size // 20)
    low, high = seen[wild], seen[-1 - wild]
    if not 0 < WILDNESS * (high - low) < seen[-1] - seen[0]:
        return
    for curve in curves:
        near = curve[abs(curve - (low + high) / 2) < 2 * (high - low)]
        low, high = near.min(initial=low), near.max(initial=high)
    low, high = low - (high - low) / 8, high + (high - low) / 8
    ax.set_ylim(low, high)
    for beyond, edge, marker in (values < low, low, "v"), (values > high, high, "^"):
        if (places := x[beyond.any(axis=0)]).size:
            style: dict[str, Any] = {"color": "C3", "clip_on": False, "label": "off the scale"}
            ax.plot(places, np.full(places.size, edge), marker, markersize=5, zorder=4, **style)


def _envelope(x: Array, lower: Floats, upper: Floats) -> tuple[Array, Floats, Floats]:
    starts = np.arange(0, x.size, -(-x.size // MOST_POINTS))
    return x[starts], np.fmin.reduceat(lower, starts), np.fmax.reduceat(upper, starts)


def _frame_histogram(ax: Axes, heights: Floats, edges: Floats) -> None:
    """Bars that widen in proportion are those of a skewed sample, and get logarithmic axes."""
    ax.set_xlim(edges[0], edges[-1])
    widening = edges[0] > 0 and edges[-1] - edges[-2] > 2 * (edges[1] - edges[0])
    if widening and np.ptp(np.diff(np.log(edges))) < 1e-9:
        ax.set(xscale="log", yscale="log", ylim=(heights[heights > 0].min() / 3, heights.max() * 3))
    else:
        ax.set_ylim(bottom=0)


def _finish_curves(picture: Picture, ax: Axes) -> None:
    """Limits, labels and the legend."""
    ax.margins(x=0.01)
    if picture.histogram is not None:
        _frame_histogram(ax, *picture.histogram)
    given = picture.x if picture.data is None else picture.data.x
    descending = given.size > 1 and np.all(given[1:] < given[:-1])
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


def draw_arrays(ax: Axes, mean: Floats, sd: Floats, details: dict[str, Any]) -> None:
    """An image, colours, or the slices through the middle of a volume or a cube."""
    channel = details.get("channel_axis")
    spacing = np.asarray(details.get("spacing", np.ones(mean.ndim - (channel is not None))))
    if channel is not None:
        mean, sd = np.moveaxis(mean, channel, 0), np.moveaxis(sd, channel, 0)
        if mean.ndim == 4:
            mean, sd = mean[len(mean) // 2], sd[len(sd) // 2]
        elif len(mean) in (3, 4):
            colours = np.moveaxis(mean[:3], 0, -1)
            colours = (colours - colours.min()) / (np.ptp(colours) or 1)
            return draw_images(ax, colours, sd.mean(axis=0), spacing[0] / spacing[1])
        else:  # A spectrum has no length, so it is given half the image's.
            spacing = np.append(spacing[0] * mean.shape[1] / len(mean) / 2, spacing[:2])
    if mean.ndim == 2:
        return draw_images(ax, mean, sd, spacing[0] / spacing[1])
    depth = np.clip(spacing[0] * len(mean), spacing[1:].max(), max(spacing[1:] * mean.shape[1:]))
    sheets = (_slices(field, *np.round(depth / spacing[1:]).astype(int)) for field in (mean, sd))
    draw_images(ax, next(sheets), next(sheets), spacing[1] / spacing[2], ", middle slices")


def _slices(volume: Floats, down: int, across: int) -> Floats:
    """The middle plane, with the side views below and beside it, stretched to so many samples."""
    planes, rows, columns = volume.shape
    margin = max(rows, columns) // 32 + 1
    sheet = np.full((rows + margin + down, columns + margin + across), np.nan)
    sheet[:rows, :columns] = volume[planes // 2]
    sheet[-down:, :columns] = volume[np.arange(down) * planes // down, rows // 2]
    sheet[:rows, -across:] = volume[np.arange(across) * planes // across, :, columns // 2].T
    return sheet


def draw_images(ax: Axes, mean: Floats, sd: Floats, aspect: Any, remark: str = "") -> None:
    """The mean on `ax`, and the sd beside it."""
    for panel, title, field, colours in (
        (ax, "mean", mean, "gray"),
        (_split(ax, beside=True), "sd", sd, "magma"),
    ):
        image = panel.imshow(field, colours, aspect=aspect)
        panel.set_title(title + remark)
        if remark:
            panel.set_axis_off()
        if field.ndim == 2:
            panel.figure.colorbar(image, cax=panel.inset_axes((1.03, 0, 0.04, 1)))


def _split(ax: Axes, *, beside: bool) -> Axes:
    """Give the right half of an Axes' place to a new one, or else the lowest quarter."""
    if (place := ax.get_subplotspec()) is None:
        box = ax.get_position()
        kept, given = (
            (half.shrunk(0.8, 1) for half in box.splitx(0.5))
            if beside
            else box.splity(0.22, 0.25)[::-2]
        )
        ax.set_position(kept)
        return ax.figure.add_axes(given.bounds)
    loose = not ax.figure.get_constrained_layout()
    if beside:
        parts = place.subgridspec(1, 2, wspace=0.45 if loose else None)
    else:
        parts = place.subgridspec(2, 1, height_ratios=(3.5, 1), hspace=0.08 if loose else 0)
    ax.set_subplotspec(parts[0])
    return ax.figure.add_subplot(parts[1])
