"""Pictures of fits: a curve over its data or histogram, a batch of curves, or an image."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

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


def draw(fit: Any, curve: Callable[[], Any], ax: Axes | None, level: float, draws: int) -> Axes:
    """The picture of a `Fit`. `curve` gives that fit on a grid that also covers its gaps."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=INCHES, layout="constrained")[1]
    if fit.mean.ndim > 1 and fit.axis is None:
        _draw_arrays(ax, fit.mean, fit.sd, fit.details or {})
    elif fit.mean.size > MOST_SIGNALS * fit.x.size:
        for panel in _draw_images(ax, _rows(fit, fit.mean), _rows(fit, fit.sd), "auto"):
            places = np.linspace(0, fit.x.size - 1, 4).round().astype(int)
            numbers = fit.x[places].tolist()
            panel.set_xticks(places, [f"{x:.5g}" if type(x) is float else str(x) for x in numbers])
            panel.set_xlabel(fit.labels[0], parse_math=False)
    else:
        has_data = fit.y is not None and not fit.indirect
        if fit.histogram is not None:
            ax.stairs(*fit.histogram, fill=True, color="0.85", label="sample")
        if has_data:
            _draw_points(ax, fit, fit.y)
        extents = _draw_curves(ax, curve(), level, draws)
        if has_data:
            for row in _rows(fit, fit.fitted)[:, _order(fit)] if fit.origin is not None else ():
                ax.plot(fit.x[_order(fit)], row, color="C1", lw=0.9, zorder=2.5, label="fitted")
            _show_the_bulk(ax, fit.x, _rows(fit, fit.y), *extents)
        _label(ax, fit)
        if has_data:
            _draw_residuals(ax, fit)
        elif fit.y is not None and fit.axis is None:
            _draw_indirect(ax, fit.y, fit.fitted)
    return ax


def _rows(fit: Any, values: Array) -> Array:
    """One row for each signal."""
    return np.moveaxis(values, -1 if fit.axis is None else fit.axis, -1).reshape(-1, fit.x.size)


def _order(fit: Any) -> Array:
    return np.arange(fit.x.size) if fit.in_row_order else np.argsort(fit.x, kind="stable")


def _draw_curves(ax: Axes, fit: Any, level: float, draws: int) -> list[Floats]:
    """Returns the means and the ends of their bands."""
    x = fit.x[order := _order(fit)]
    means, lower, upper = (_rows(fit, each)[:, order] for each in (fit.mean, *fit.band(level)))
    singles = [_rows(fit, curve)[:, order] for curve in fit.draws(draws)] if draws else []
    for index, mean in enumerate(means):
        band, colour = _envelope(x, lower[index], upper[index]), f"C{index}"
        label = f"{100 * level:g}% band"
        ax.fill_between(*band, color=colour, alpha=0.3, lw=0, zorder=2, label=label)
        for single in singles:
            shade = "C1" if len(means) == 1 else colour
            ax.plot(x, single[index], color=shade, lw=0.5, alpha=0.5, label="draws")
        ax.plot(x, mean, color=colour, lw=1.2, zorder=3, label="mean")
    return [means, lower, upper]


def _draw_indirect(ax: Axes, values: Floats, fitted: Floats) -> None:
    """Data that do not lie on the curve's axis, by their index, in a panel below."""
    below, size = _split(ax, beside=False), np.clip(140 / values.size**0.5, 1, 6)
    below.plot(values.ravel(), ".", color=DATA_COLOUR, markersize=size, markeredgewidth=0)
    below.plot(fitted.ravel(), color="C1", lw=0.9)
    below.set(xlabel="index of y", ylabel="data, fitted")


def _draw_points(ax: Axes, fit: Any, values: Floats) -> None:
    x, order, rows = fit.x, _order(fit), _rows(fit, values)
    for index, (y, outliers) in enumerate(zip(rows, _rows(fit, fit.outliers), strict=True)):
        colour = DATA_COLOUR if len(rows) == 1 else f"C{index}"
        style: dict[str, Any] = {"color": colour, "zorder": 1, "label": "data"}
        if x.size <= MOST_POINTS:
            size = np.clip(140 / x.size**0.5, 2.5, 8)
            ax.plot(x, y, ".", markersize=size, markeredgewidth=0, **style)
        else:
            ax.fill_between(*_envelope(x[order], y[order], y[order]), alpha=0.4, lw=0, **style)
        if outliers.any():
            ax.plot(x[outliers], y[outliers], "C3x", markersize=5, zorder=4, label="outliers")


def _draw_residuals(ax: Axes, fit: Any) -> None:
    """In a panel below, in units of the noise if there is any."""
    below, scaled = _split(ax, beside=False), bool(np.all(fit.sigma > 0))
    residuals = (fit.y - fit.fitted) / (fit.sigma if scaled else 1)
    below.sharex(ax)
    below.axhline(0, color="C0", lw=0.8)
    _draw_points(below, fit, residuals)
    _show_the_bulk(below, fit.x, _rows(fit, residuals))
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


def _label(ax: Axes, fit: Any) -> None:
    """Limits, labels and the legend."""
    ax.margins(x=0.01)
    if fit.histogram is not None:
        _frame_histogram(ax, *fit.histogram)
    if fit.x.size > 1 and np.all(fit.x[1:] < fit.x[:-1]):
        ax.xaxis.set_inverted(True)
    if fit.x.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    # A user's label is text, whatever dollar signs it holds.
    ax.set_xlabel(fit.labels[0], parse_math=False)
    ax.set_ylabel(fit.labels[1] or "density" * (fit.histogram is not None), parse_math=False)
    handles, labels = ax.get_legend_handles_labels()
    firsts = {label: handles[labels.index(label)] for label in labels}
    above: Any = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": len(firsts)}
    ax.legend(firsts.values(), firsts, frameon=False, handlelength=1, columnspacing=1, **above)


def _draw_arrays(ax: Axes, mean: Floats, sd: Floats, details: dict[str, Any]) -> list[Axes]:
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
            return _draw_images(ax, colours, sd.mean(axis=0), spacing[0] / spacing[1])
        else:  # A spectrum has no length, so it is given half the image's.
            spacing = np.append(spacing[0] * mean.shape[1] / len(mean) / 2, spacing[:2])
    if mean.ndim == 2:
        return _draw_images(ax, mean, sd, spacing[0] / spacing[1])
    depth = np.clip(spacing[0] * len(mean), spacing[1:].max(), max(spacing[1:] * mean.shape[1:]))
    sheets = (_slices(field, *np.round(depth / spacing[1:]).astype(int)) for field in (mean, sd))
    return _draw_images(ax, next(sheets), next(sheets), spacing[1] / spacing[2], ", middle slices")


def _slices(volume: Floats, down: int, across: int) -> Floats:
    """The middle plane, with the side views below and beside it, stretched to so many samples."""
    planes, rows, columns = volume.shape
    margin = max(rows, columns) // 32 + 1
    sheet = np.full((rows + margin + down, columns + margin + across), np.nan)
    sheet[:rows, :columns] = volume[planes // 2]
    sheet[-down:, :columns] = volume[np.arange(down) * planes // down, rows // 2]
    sheet[:rows, -across:] = volume[np.arange(across) * planes // across, :, columns // 2].T
    return sheet


def _draw_images(ax: Axes, mean: Floats, sd: Floats, aspect: Any, remark: str = "") -> list[Axes]:
    """The mean on `ax`, and the sd beside it."""
    panels = [ax, _split(ax, beside=True)]
    for panel, title, field in zip(panels, ("mean", "sd"), (mean, sd), strict=True):
        image = panel.imshow(field, "gray" if panel is ax else "magma", aspect=aspect)
        panel.set_title(title + remark)
        if remark:
            panel.set_axis_off()
        if field.ndim == 2:
            panel.figure.colorbar(image, cax=panel.inset_axes((1.03, 0, 0.04, 1)))
    return panels


def _split(ax: Axes, *, beside: bool) -> Axes:
    """Give the right half of an Axes' place to a new one, or else the lowest quarter."""
    from matplotlib.gridspec import GridSpec

    place = ax.get_subplotspec() or GridSpec(1, 1, None, *ax.get_position().extents)[0]
    loose = not ax.figure.get_constrained_layout()
    if beside:
        parts = place.subgridspec(1, 2, wspace=0.45 if loose else None)
    else:
        parts = place.subgridspec(2, 1, height_ratios=(3.5, 1), hspace=0.08 if loose else 0)
    ax.set_subplotspec(parts[0])
    return ax.figure.add_subplot(parts[1])
