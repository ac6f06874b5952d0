"""R-hat and effective sample sizes, by Vehtari, Gelman, Simpson, Carpenter and Buerkner's rules.

A series here is one scalar's half-chains laid end to end.
"""

import math

import numpy as np

from ..jit import Array, Floats, inline, kernel, summing_kernel

RHAT, ESS_BULK, ESS_TAIL, ESS_MEAN = range(4)
# Correlations are summed lag by lag, which beats an FFT for any chain that mixes. Past this lag
# the series is replaced by means of batches, so that one that does not mix stays cheap.
LONGEST_LAG, BATCH = 1024, 16


@summing_kernel
def _centre(series: Floats, halves: int) -> float:
    """Subtract each half-chain's mean, and return the variance of those means."""
    length = len(series) // halves
    means = np.empty(halves)
    for half in range(halves):
        own, total = series[half * length : (half + 1) * length], 0.0
        for index in range(length):
            total += own[index]
        means[half] = mean = total / length
        for index in range(length):
            own[index] -= mean
    overall = between = 0.0
    for half in range(halves):
        overall += means[half] / halves
    for half in range(halves):
        between += (means[half] - overall) ** 2 / (halves - 1)
    return between


@summing_kernel
def _autocovariance(series: Floats, halves: int, lag: int) -> float:
    length, total = len(series) // halves, 0.0
    for half in range(halves):
        early, late = series[half * length :], series[half * length + lag :]
        for index in range(length - lag):
            total += early[index] * late[index]
    return total / len(series)


@kernel
def _rhat(series: Floats, halves: int) -> float:
    length, between = len(series) // halves, _centre(series, halves)
    within = _autocovariance(series, halves, 0) * length / (length - 1)
    return math.sqrt((length - 1) / length + between / within)


@kernel
def _ess(series: Floats, halves: int) -> float:
    """Geyer's initial monotone sequence estimate. It overwrites the series."""
    size, length, between = len(series), len(series) // halves, _centre(series, halves)
    variance = _autocovariance(series, halves, 0)
    pooled = variance + between
    if pooled == 0:
        return float(size)
    floor = 1 - variance * length / (length - 1) / pooled
    stride, lag, time = 1, 0, -1.0
    even, odd = 1.0, floor + _autocovariance(series, halves, 1) / pooled
    ceiling = math.inf
    while even + odd > 0 and lag + 4 < length:
        ceiling = min(ceiling, even + odd)
        time, lag = time + 2 * stride * ceiling, lag + 2
        if lag == LONGEST_LAG and length > 4 * LONGEST_LAG:
            series = _batch_means(series, halves)
            length, stride, lag = len(series) // halves, stride * BATCH, lag // BATCH
        even = floor + _autocovariance(series, halves, lag) / pooled
        odd = floor + _autocovariance(series, halves, lag + 1) / pooled
    time += stride * (even if even + odd >= 0 else max(even, 0.0))
    return size / max(time, 1 / math.log10(size))


@inline
def _batch_means(series: Floats, halves: int) -> Floats:
    length = len(series) // halves
    batches = length // BATCH
    for half in range(halves):
        for batch in range(batches):
            total = 0.0
            for index in range(BATCH):
                total += series[half * length + batch * BATCH + index]
            series[half * batches + batch] = total / BATCH
    return series[: halves * batches]


@kernel
def _normal_scores(ascending: Floats, order: Array, scores: Floats, out: Floats) -> None:
    """out[order[i]] is the score of the i-th rank. Ties share theirs: `scores` has half ranks."""
    first = 0
    while first < len(ascending):
        last = first
        while last + 1 < len(ascending) and ascending[last + 1] == ascending[first]:
            last += 1
        for index in range(first, last + 1):
            out[order[index]] = scores[first + last]
        first = last + 1


@inline
def _fold(ascending: Floats, order: Array, distances: Floats, folded_order: Array) -> None:
    """Sort the distances from the median, by merging outward from it."""
    size = len(ascending)
    below, above = size // 2 - 1, size // 2
    median = (ascending[below] + ascending[above]) / 2
    for index in range(size):
        left = median - ascending[below] if below >= 0 else math.inf
        right = ascending[above] - median if above < size else math.inf
        leftward = above == size or (below >= 0 and left <= right)
        distances[index] = left if leftward else right
        folded_order[index] = order[below if leftward else above]
        below, above = below - leftward, above + (not leftward)


@kernel
def diagnose(
    rows: Floats, orders: Array, tails: Floats, halves: int, scores: Floats, out: Floats
) -> None:
    """Fill a row of `out` for each series, given its sorting order and its 5% and 95% points."""
    size = rows.shape[1]
    ascending, distances, work, spare = (
        np.empty(size),
        np.empty(size),
        np.empty(size),
        np.empty(size),
    )
    folded_order = np.empty(size, np.int64)
    for k in range(len(rows)):
        series, order = rows[k], orders[k]
        for index in range(size):
            ascending[index] = series[order[index]]
        spread = ascending[-1] - ascending[0]
        if not spread > 0:
            out[k] = math.nan
            continue
        _normal_scores(ascending, order, scores, work)
        for index in range(size):
            spare[index] = work[index]
        bulk_rhat, out[k, ESS_BULK] = _rhat(spare, halves), _ess(work, halves)
        _fold(ascending, order, distances, folded_order)
        _normal_scores(distances, folded_order, scores, work)
        out[k, RHAT] = np.fmax(bulk_rhat, _rhat(work, halves))
        for index in range(size):
            work[index], spare[index] = series[index] <= tails[k, 0], series[index] <= tails[k, 1]
        out[k, ESS_TAIL] = min(_ess(work, halves), _ess(spare, halves))
        for index in range(size):
            work[index] = (series[index] - ascending[size // 2]) / spread
        out[k, ESS_MEAN] = _ess(work, halves)
