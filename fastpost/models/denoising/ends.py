"""The ends of a signal, where its mirror image meets it."""

import numpy as np

from ...checks import Floats

SHORTEST_STRETCH = 8
# A slope counts if it is this many standard errors from zero. A stretch is straight while its
# slope and its residuals are within this many of what the shorter ones and the noise allow.
SIGNIFICANCE, TOLERANCE = 3.0, 2.5
# An end has data on one side only, so a fit there has this times the variance. The excess fades
# over this share of the points that the fit averages.
END_VARIANCE, REACH = 2.5, 0.5


def unkinked(padded: Floats, margins: tuple[int, int], variances: tuple[float, float]) -> Floats:
    """A mirrored signal whose slopes carry on through its ends, and do not turn back there.

    A kink would cost a large coefficient at every level. `variances` are the noise's at the ends.
    """
    result = padded.copy()
    for step in (1, -1):
        (margin, other), line = margins[::step], padded[::step]
        slope, length = _end_slope(line[margin : line.size - other], variances[::step][0])
        distance = np.arange(margin, 0, -1) - 0.5
        fade = np.exp(-((distance / min(2 * length, margin / 2)) ** 2))
        result[::step][:margin] -= 2 * slope * distance * fade
    return result


def _end_slope(values: Floats, variance: float) -> tuple[float, int]:
    """The slope of the longest straight stretch at the start, or 0 if unclear, and its length."""
    found, low, high = (0.0, SHORTEST_STRETCH), -np.inf, np.inf
    length = SHORTEST_STRETCH
    while length <= values.size:
        places = np.arange(length) - (length - 1) / 2
        stretch = values[:length] - values[:length].mean()
        slope = places @ stretch / (places @ places)
        error = np.sqrt(variance / (places @ places))
        low, high = max(low, slope - TOLERANCE * error), min(high, slope + TOLERANCE * error)
        misfit = np.mean((stretch - slope * places) ** 2) / variance - 1
        if low > high or misfit > TOLERANCE * np.sqrt(2 / length):
            break
        found = (slope if abs(slope) > SIGNIFICANCE * error else 0.0), length
        length *= 2
    return found


def end_factors(variance: Floats, noise_variance: Floats) -> Floats:
    """How much less certain each point is for being near an end.

    The transform takes mirrored noise for fresh data. That matters as far as the fit averages,
    which is about noise_variance / variance points.
    """
    index = np.arange(variance.size)
    distance = np.minimum(index, index[::-1])
    return np.asarray(
        1 + (END_VARIANCE - 1) * np.exp(-distance * variance / noise_variance / REACH)
    )
