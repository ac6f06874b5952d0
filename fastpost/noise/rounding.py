"""Noise in coarsely rounded values and rare counts, where most frames show none."""

import numpy as np

from ..checks import Floats
from ..windows import window_means

# Data on a few levels are noisy if they flick to the next level and back this often: in all, and as
# a share of their changes. A signal's own steps seldom return at once.
FEWEST_FLICKS, FLICK_SHARE = 4, 0.05
# Flicks of up to this many levels count as noise, over this reach.
LARGEST_FLICK, FLICK_REACH = 3, 16.0


def rounding_sd(y: Floats, found: float) -> Floats | None:
    """The root of step^2 (1/12 + the flicks' local mean square).

    It is None if there are no flicks, or the noise that was `found` spans the step between levels.
    """
    changes = np.diff(y / 2)
    sizes = abs(changes)
    half_step = np.min(sizes, where=sizes > 0, initial=np.inf)
    if found >= half_step:
        return None
    steps, flicks = np.nan_to_num(changes / half_step).round(), np.zeros(y.shape)
    steps[abs(steps) > LARGEST_FLICK] = 0
    flicks[..., 1:-1] = np.maximum(-steps[..., 1:] * steps[..., :-1], 0)
    if np.sum(flicks == 1) < max(FEWEST_FLICKS, FLICK_SHARE * np.sum(sizes > 0)):
        return None
    rate = window_means(flicks, np.ones(y.shape), FLICK_REACH)
    return np.asarray(2 * half_step * np.sqrt(1 / 12 + rate))
