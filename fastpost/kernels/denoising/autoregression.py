"""An autoregression: Burg's fit, its forecast, and its law in a series' gaps."""

import numpy as np

from ..jit import Floats, Indices, summing_kernel

# An error below this share of the series' power is rounding, and further terms would only fit that.
LEAST_POWER = 1e-13


@summing_kernel
def burg(series: Floats, taps: Floats) -> float:
    """Fill the filter, from 1 on, that leaves the series' innovations. Returns their variance."""
    forward, backward, before = series.copy(), series.copy(), np.empty(taps.size)
    taps[:], taps[0] = 0.0, 1.0
    first = power = 0.0
    for order in range(1, taps.size):
        ahead, cross, energy = forward[order:], 0.0, 0.0
        for k in range(ahead.size):
            cross += ahead[k] * backward[k]
            energy += ahead[k] * ahead[k] + backward[k] * backward[k]
        power = energy / (2 * ahead.size)
        first = max(first, power)
        if power <= LEAST_POWER * first:
            break
        reflection = -2 * cross / energy
        for k in range(order + 1):
            before[k] = taps[order - k]
        for k in range(order + 1):
            taps[k] += reflection * before[k]
        for k in range(ahead.size):
            ahead[k], backward[k] = (
                ahead[k] + reflection * backward[k],
                backward[k] + reflection * ahead[k],
            )
    return power


@summing_kernel
def forecast(series: Floats, known: int, taps: Floats) -> None:
    """Go on from the first values."""
    backwards = taps[::-1].copy()
    for k in range(known, series.size):
        past, total = series[k - taps.size + 1 :], 0.0
        for j in range(taps.size - 1):
            total -= backwards[j] * past[j]
        series[k] = total


@summing_kernel
def interpolate(
    series: Floats,
    places: Indices,
    data: Floats,
    weights: Floats,
    products: Floats,
    variances: Floats,
) -> None:
    """Replace the series at these places by its mean given the rest, and given weighted data there.

    The precision matrix is a band whose entry (i, i + d) is products[d, min(i, n - 1 - i - d, p)],
    by Gohberg and Semencul's formula. It is factored as L D L', and Takahashi's recursion then
    gives the diagonal of its inverse.
    """
    count, width, last = places.size, len(products), series.size - 1
    band, reach, solution = np.zeros((count, width)), np.empty(count, np.int64), weights * data
    for row in range(count):
        series[places[row]] = 0.0
    for row in range(count):
        i, reach[row] = places[row], 0
        for j in range(max(i - width + 1, 0), min(i + width, series.size)):
            solution[row] -= (
                products[abs(i - j), min(i, j, last - max(i, j), width - 1)] * series[j]
            )
        while row + reach[row] < count and places[row + reach[row]] < i + width:
            j = places[row + reach[row]]
            band[row, reach[row]] = products[j - i, min(i, last - j, width - 1)]
            reach[row] += 1
        band[row, 0] += weights[row] + LEAST_POWER * products[0, -1]
    for row in range(count):
        own = band[row]
        for k in range(1, reach[row]):
            factor = own[k] / own[0]
            solution[row + k] -= factor * solution[row]
            for m in range(reach[row] - k):
                band[row + k, m] -= factor * own[k + m]
    inverse = np.zeros((width, width))  # Its last few rows, each from its diagonal on.
    for row in range(count - 1, -1, -1):
        own, new = band[row], inverse[row % width]
        for k in range(1, reach[row]):
            solution[row] -= own[k] * solution[row + k]
        solution[row] /= own[0]
        new[0] = 1 / own[0]
        for k in range(1, reach[row]):
            new[k] = 0.0
            for m in range(1, reach[row]):
                new[k] -= own[m] / own[0] * inverse[(row + min(k, m)) % width, abs(k - m)]
            new[0] -= own[k] / own[0] * new[k]
        series[places[row]], variances[row] = solution[row], new[0]
