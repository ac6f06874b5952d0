"""How the noise's level varies along a signal or across an image.

The log energy of fine coefficients is taken in small blocks. Blocks where the signal shows are
dropped, and if the rest vary more than chance allows, they are themselves denoised.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Array, Floats
from ..models.denoising.mixture import Mixture
from ..models.denoising.shifted import filter_pair
from ..models.denoising.windows import window_means
from .details import TAPS, WAVELET, across, quiet_variance

# The side of a block, by the number of axes.
BLOCK = {1: 16, 2: 8}
FEWEST_BLOCKS = 8
# A block holds signal if its energy and the next levels' are out of step by this factor.
IMBALANCE = {1: 4.0, 2: 1.8}
# Nor may it exceed by that factor the median of this many blocks, which follows a step in the
# noise. Where the signal is hard to tell from the noise, local means of these reaches apply too.
MEDIAN_BLOCKS, ENVELOPE_REACHES = 9, (6.0, 6.0, 6.0, 4.0, 4.0)
# The standard errors by which the blocks must vary, and the least sd of their log energy.
SIGNIFICANCE, LEAST_VARIATION = 4.0, {1: 0.15, 2: 0.3}
# Noise counts as smoothed if it grows by this factor from the finest level to the next.
SMOOTHED = 8.0
# An image's patches are sorted by brightness into this many groups, of at least this many.
SHADES, FEWEST_PATCHES = 8, 100
# Their variances must span this factor, and stray from a line by at most this many standard errors
# beyond this share.
SHOT_RANGE, SHOT_ERRORS, SHOT_SLACK = 2.0, 3.0, 0.15


def sd_profile(values: Floats) -> Floats:
    """The noise's sd at each point up to a factor: all ones, unless it clearly varies."""
    flat = np.ones(values.shape)
    if values.size < 2 * FEWEST_BLOCKS * BLOCK[values.ndim] ** values.ndim:
        return flat
    fine, coarser = _signal_energies(values) if values.ndim == 1 else _image_energies(values)
    if not (fine > 0).any() or fine.size < FEWEST_BLOCKS:
        return flat
    # Whole numbers, such as counts, may show no noise at all over a stretch.
    floor = np.quantile(fine[fine > 0], 0.02) / 2
    logs, coarser = np.log(np.maximum(fine, floor)), np.log(np.maximum(coarser, floor))
    clean = _without_signal(logs, coarser)
    if clean.sum() < FEWEST_BLOCKS:
        return flat
    logs = np.where(clean, logs, window_means(np.nan_to_num(logs), clean, 2.0))
    steps = np.diff(logs)[clean[..., 1:] & clean[..., :-1]]
    scatter = max(math.sqrt(np.mean(steps**2) / 2), 0.5 / values.ndim) if steps.size else math.inf
    if not _varies(logs, clean, scatter):
        return flat
    centre = logs.mean()
    smooth = Mixture((logs - centre) / scatter, np.ones(1)).moments().mean * scatter
    return np.exp(_enlarged(smooth, values.shape) / 2)


def shot_profile(image: Floats) -> Floats | None:
    """The noise's sd up to a factor, if its variance is linear in the brightness, as a camera's is.

    That follows the noise across edges, where blocks see only the picture.
    """
    known = ~np.isnan(image)
    brightness = window_means(np.nan_to_num(image), known, 1.0)
    high = filter_pair("db2")[1]
    diagonal = across(image, high, high)[::2, ::2]
    shades = across(brightness, high**2, high**2)[::2, ::2][~np.isnan(diagonal)]
    if shades.size < SHADES * FEWEST_PATCHES:
        return None
    groups, diagonal = np.array_split(np.argsort(shades), SHADES), diagonal[~np.isnan(diagonal)]
    centres = np.array([shades[group].mean() for group in groups])
    variances = np.array([quiet_variance(diagonal[np.sort(group)]) for group in groups])
    if not 0 < SHOT_RANGE * variances.min() < variances.max():
        return None
    line = np.polyfit(centres, variances, 1, w=1 / variances)
    fitted = np.polyval(line, centres)
    tolerance = SHOT_SLACK + SHOT_ERRORS * math.sqrt(2 / groups[0].size)
    if np.any(abs(variances - fitted) > tolerance * fitted):
        return None
    return np.asarray(np.sqrt(np.maximum(np.polyval(line, brightness), fitted.min())))


def _signal_energies(values: Floats) -> tuple[Floats, Floats]:
    """Block energies of the finest level and of the next two."""
    filters, energies = filter_pair(WAVELET), []
    for level in range(3):
        margin = (TAPS - 1) << level
        padded = np.pad(values, (margin // 2, margin - margin // 2), "symmetric")
        values, detail = filters @ [padded[tap << level :][: values.size] for tap in range(TAPS)]
        energies.append(_block_means(detail**2, BLOCK[1]))
    return energies[0], np.array(energies[1:])


def _image_energies(image: Floats) -> tuple[Floats, Floats]:
    """Block energies of the finest diagonal details and of the other two directions."""
    low, high = filter_pair(WAVELET)
    padded = np.pad(image, (low.size // 2 - 1, low.size // 2), "symmetric")
    fine, *others = (
        _block_means(across(padded, *pair) ** 2, BLOCK[2])
        for pair in ((high, high), (low, high), (high, low))
    )
    return fine, np.array(others)


def _block_means(values: Floats, side: int) -> Floats:
    """Means over blocks of about this side, which tile the array."""
    for axis, length in enumerate(values.shape):
        edges = np.linspace(0, length, max(length // side, 1) + 1).round().astype(int)
        sums = np.add.reduceat(values, edges[:-1], axis=axis).swapaxes(axis, -1)
        values = (sums / np.diff(edges)).swapaxes(axis, -1)
    return values


def _without_signal(logs: Floats, coarser: Floats) -> Array:
    """The blocks that hold noise alone, which raises all levels alike where a signal does not."""
    known = ~np.isnan(logs + coarser.sum(axis=0))
    excess = np.where(known, coarser - logs, 0)
    limit, hard_to_tell = math.log(IMBALANCE[logs.ndim]), True
    if logs.ndim == 1:
        # Correlated noise has an imbalance of its own, the same everywhere.
        usual = np.median(excess[:, logs <= np.median(logs)], axis=1, keepdims=True)
        excess -= usual
        hard_to_tell = usual[0, 0] > math.log(SMOOTHED)
    lasting = window_means(excess[0], known, 2.0)
    clean = known & (excess.max(axis=0) < limit) & (abs(lasting) < limit / 2)
    # A spike or a burst raises all levels too, but only for a few blocks.
    if logs.ndim == 1:
        medians = np.median(sliding_window_view(logs, MEDIAN_BLOCKS), axis=1)
        clean &= logs < np.pad(medians, MEDIAN_BLOCKS // 2, "edge") + limit
    for reach in ENVELOPE_REACHES if hard_to_tell else ():
        clean &= logs < window_means(np.nan_to_num(logs), clean, reach) + limit
    return np.asarray(clean)


def _varies(logs: Floats, clean: Array, scatter: float) -> bool:
    """Whether groups of blocks, of any size, differ by more than their scatter explains."""
    centred = np.where(clean, logs - logs[clean].mean(), 0)
    side = 2
    while (shares := _block_means(clean * 1.0, side)).size > 1:
        sums, used = _block_means(centred, side), shares > 0
        spread = np.sum(sums[used] ** 2 / shares[used]) * logs.size / shares.size
        freedom = max(used.sum() - 1, 1)
        # Wilson and Hilferty: the cube root of a chi-square is nearly normal.
        cube_root, variance = (spread / scatter**2 / freedom) ** (1 / 3), 2 / (9 * freedom)
        excess = (spread - freedom * scatter**2) / clean.sum()
        if (
            cube_root > 1 - variance + SIGNIFICANCE * variance**0.5
            and excess > LEAST_VARIATION[logs.ndim] ** 2
        ):
            return True
        side *= 2
    return False


def _enlarged(blocks: Floats, shape: tuple[int, ...]) -> Floats:
    """Values at the blocks' centres, interpolated to every point."""
    for axis, length in enumerate(shape):
        count = blocks.shape[axis]
        places = np.clip((np.arange(length) + 0.5) * count / length - 0.5, 0, count - 1)
        below, part = places.astype(int), places % 1
        lines = blocks.swapaxes(axis, -1)
        lines = lines[..., below] * (1 - part) + lines[..., np.minimum(below + 1, count - 1)] * part
        blocks = lines.swapaxes(axis, -1)
    return blocks
