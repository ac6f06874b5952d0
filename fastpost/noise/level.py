"""The noise's level: constant, a function of the signal, or of the place.

Each model predicts a frame's sigma from the other frames, and the best prediction wins.
"""

import math
from dataclasses import replace

import numpy as np

from ..checks import Floats
from ..windows import window_sums
from .frames import Frames
from .likelihood import LOG_STEP, MARGIN, SCATTERS, Levels
from .model import VarianceLaw

# In frames, or for an image in squares of the root of a frame's area twice over.
REACHES = (0.5, 1.0, 3.0, 9.0, 27.0)
# The prior sd of a local log sigma about the overall one.
LOCAL_SPREAD = 2.0
MOST_CANDIDATE_FRAMES = 512
# What each frame gains from a level that varies by 6%, which a signal's leaks could also cause.
SLIGHT_GAIN = 0.1


def level_of(
    frames: Frames, levels: Levels, shape: tuple[int, ...], white: bool
) -> Floats | VarianceLaw | None:
    """An sd for each point, or its law, if that beats a constant.

    None if the frames agree. If they differ wildly in no such way, only the noise of the quietest
    is sure, and of `white` noise none unless they level off.
    """
    # Whitening flattens a signal's leaks too, so correlated noise must vary more plainly.
    margin = MARGIN / 2 if white else 3 * MARGIN
    count, wild = len(frames.means), levels.scatter == SCATTERS[-1]
    # A sharp feature or a rough stretch fills a frame, and must not pass for a rise in the noise.
    # Nor must what is left of one whose flanks were closed up as jumps.
    floored = levels.floored * (frames.jumps <= 2)
    sds = np.exp(levels.peak(levels.tables[0]))
    if floored.sum() > 1 + count / 4:
        levels = replace(levels, floored=floored).as_bounds()
        constant = max(
            levels.at(own, levels.peak(own.sum(axis=0) - own)).sum() for own in levels.tables[:2]
        )
        constant += max(margin, SLIGHT_GAIN * count)
        (local, log_sd), (lawful, law) = _local(levels, frames, shape), _law(levels, frames)
        if lawful > max(constant + MARGIN, local - MARGIN):
            return law
        if local > constant:
            return np.exp(log_sd)
    if not wild:
        return None
    quietest = sds[(floored > 0.5) & (sds < 2 * sds.min())]
    return np.full(shape, np.median(quietest) if quietest.size else sds.min() * (not white))


def _score(levels: Levels, log_sigmas: Floats) -> float:
    """The log likelihood of a log sigma for each frame, with the scatter that suits it best."""
    return max(float(levels.at(table, log_sigmas).sum()) for table in levels.tables)


def _local(levels: Levels, frames: Frames, shape: tuple[int, ...]) -> tuple[float, Floats]:
    """The score and the log sd of a level that is pooled over nearby frames."""
    side = (math.prod(shape) / len(frames.means) * 4 ** (len(shape) - 1)) ** (1 / len(shape))
    counts = tuple(math.ceil(length / side) for length in shape)
    places = np.array(np.unravel_index(frames.middles, shape)) // side
    cell_of = np.ravel_multi_index(places.astype(int), counts)
    cells = np.zeros((math.prod(counts), levels.grid.size))
    np.add.at(cells, cell_of, levels.tables[1])
    prior = ((levels.grid - levels.peak(cells.sum(axis=0))) / LOCAL_SPREAD) ** 2 / 2

    def pooled(reach: float) -> Floats:
        return window_sums(cells.reshape(*counts, -1), reach, range(len(shape))) - prior

    # In an image, what changes from one cell to the next is texture.
    scores = {
        reach: _score(levels, levels.peak(pooled(reach).reshape(cells.shape) - cells)[cell_of])
        for reach in REACHES[len(shape) > 1 :]
    }
    field = levels.peak(pooled(max(scores, key=scores.__getitem__)))
    for axis, length in enumerate(shape):
        places = np.clip((np.arange(length) + 0.5) / side - 0.5, 0, counts[axis] - 1)
        below = places.astype(int)
        lower, upper = (field.take(index, axis, mode="clip") for index in (below, below + 1))
        field = lower + (upper - lower) * (places - below).reshape(
            -1, *[1] * (len(shape) - 1 - axis)
        )
    return max(scores.values()), field


def _law(levels: Levels, frames: Frames) -> tuple[float, VarianceLaw]:
    """The score and the best of the laws of shot noise and of noise in proportion to the signal."""
    means, lowest, table = frames.means, np.min(frames.means - frames.spreads), levels.tables[0]
    rows = slice(None, None, -(-len(means) // MOST_CANDIDATE_FRAMES))
    laws = [
        VarianceLaw(floor * (np.ptp(means) or 1) ** power, 1.0, origin, power)
        for origin in {lowest, min(means.min(), 0)}
        for power in (1.0, 2.0)
        for floor in np.geomspace(1, 1e-7, 22) ** power
    ]
    # A floor far below the quietest frame's variance cannot be learnt, and is not assumed.
    laws = [
        law for law in laws if 16 * law.floor >= (means.min() - law.origin) ** law.power
    ] or laws
    shapes = np.log([law.sd(means[rows]) for law in laws])
    own = levels.peak(table[rows])
    scales = np.median(own - shapes, axis=1)[:, None] + np.arange(-4, 3) * LOG_STEP
    scores = levels.at(table[rows], shapes[:, None] + scales[..., None]).sum(axis=-1)
    best, step = np.unravel_index(scores.argmax(), scores.shape)
    shape, around = (
        np.log(laws[best].sd(means)),
        scales[best, step] + np.linspace(-1, 1, 11) * LOG_STEP,
    )
    scale = around[levels.at(table, shape + around[:, None]).sum(axis=1).argmax()]
    law = laws[best]._replace(
        floor=math.exp(2 * scale) * laws[best].floor, gain=math.exp(2 * scale)
    )
    # The cost of naming the law stands in for leaving each frame out.
    return _score(levels, shape + scale) - math.log(len(laws)), law
