"""How the noise's level varies along a signal or across an image.

The log energy of fine coefficients is taken in small blocks. Blocks where the signal shows are
dropped, and if the rest vary more than chance allows, they are themselves denoised.
"""

import math

import numpy as np

from ..checks import Array, Floats
from .details import WAVELET, across, filter_pair, quiet_variance
from .mixture import Mixture
from .windows import window_means

# The side of a block, by the number of axes.
BLOCK = {1: 16, 2: 8}
FEWEST_BLOCKS = 8
# A block holds signal if its energy and the next levels' are out of step by this factor.
IMBALANCE = {1: 4.0, 2: 1.8}
# The reaches, in blocks, of the local means that a clean block must not exceed by that factor.
ENVELOPE_REACHES = {1: (2.0,), 2: (6.0, 6.0, 6.0, 4.0, 4.0)}
# The standard errors by which the blocks must vary, and the least sd of their log energy.
SIGNIFICANCE, LEAST_VARIATION = 4.0, {1: 0.15, 2: 0.3}
# Smoothed noise is measured at the first level that has this share of the next one's variance.
LEVEL_SHARE = 1 / 8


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
    logs = np.where(clean, logs, window_means(np.nan_to_num(logs), clean * 1.0, 2.0))
    steps = np.diff(logs)[clean[..., 1:] & clean[..., :-1]]
    scatter = max(math.sqrt(np.mean(steps**2) / 2), 0.5 / values.ndim) if steps.size else math.inf
    if not _varies(logs, clean, scatter):
        return flat
    centre = logs.mean()
    smooth = Mixture((logs - centre) / scatter, np.ones(1)).moments().mean * scatter
    return np.exp(_enlarged(smooth, values.shape) / 2)


def _signal_energies(values: Floats) -> tuple[Floats, Floats]:
    """Block energies of the level to measure and of the next two."""
    low, high = filter_pair(WAVELET)
    levels = []
    for level in range(5):
        margin = (low.size - 1) << level
        padded = np.pad(values, (margin // 2, margin - margin // 2), "symmetric")
        taps = [padded[tap << level :][: values.size] for tap in range(low.size)]
        values, detail = np.array([low, high]) @ taps
        levels.append(detail)
    variances = [quiet_variance(detail[:: 2**level]) for level, detail in enumerate(levels[:3])]
    first = next((k for k in (0, 1) if variances[k] >= LEVEL_SHARE * variances[k + 1]), 2)
    side = BLOCK[1] << first
    fine, *coarser = (_block_means(detail**2, side) for detail in levels[first : first + 3])
    return fine, np.array(coarser)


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
    if logs.ndim == 1:
        # Correlated noise has an imbalance of its own, the same everywhere.
        quietest = logs <= np.median(logs)
        excess -= np.median(excess[:, quietest], axis=1, keepdims=True)
    limit = math.log(IMBALANCE[logs.ndim])
    lasting = window_means(excess[0], known * 1.0, 2.0)
    clean = known & (excess.max(axis=0) < limit) & (abs(lasting) < limit / 2)
    # A lone spike raises all levels too, but only in a block or two.
    # So does an image's texture, over wider patches.
    for reach in ENVELOPE_REACHES[logs.ndim]:
        clean &= logs < window_means(np.nan_to_num(logs), clean * 1.0, reach) + limit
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
