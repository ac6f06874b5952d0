"""Smoothing splines of orders 1 to 4, by the two-filter information smoother, many at a time.

The state is the function's first four Taylor coefficients. Each node kicks that of degree
order - 1 by a normal of variance step / stiffness, and those above it stay at zero. A filter holds
the precision J and the shift h of all that the data on one side say of the state.

Each lane is one spline. Loops over the lanes have no branches, and vectorise.
"""

import numpy as np

from ..elementary import log
from ..jit import Floats, borrowing_kernel, inline, kernel

LANES = 16
# A filter is J's upper triangle by rows, and then h, with a lane for each spline.
ENTRIES = 14
SIZE = ENTRIES * LANES
# In place of no precision and of certainty, on J's diagonal.
NONE, CERTAIN = 1e-100, 1e100
# The forward filter is stored for this many nodes at a time, which stay in cache.
TILE = 128

Vector = tuple[float, float, float, float]
Filter = tuple[Vector, Vector, Vector, Vector, Vector]


@inline
def _four(store: Floats, entry: int, lane: int) -> Vector:
    at = entry * LANES + lane
    return store[at], store[at + LANES], store[at + 2 * LANES], store[at + 3 * LANES]


@inline
def _load(store: Floats, lane: int) -> Filter:
    a, b, c, d = _four(store, 0, lane)
    e, f, g, h = _four(store, 4, lane)
    i, j = store[8 * LANES + lane], store[9 * LANES + lane]
    return (a, b, c, d), (b, e, f, g), (c, f, h, i), (d, g, i, j), _four(store, 10, lane)


@inline
def _save(store: Floats, lane: int, own: Filter) -> None:
    store[lane], store[LANES + lane], store[2 * LANES + lane], store[3 * LANES + lane] = own[0]
    _, store[4 * LANES + lane], store[5 * LANES + lane], store[6 * LANES + lane] = own[1]
    store[7 * LANES + lane], store[8 * LANES + lane] = own[2][2], own[2][3]
    store[9 * LANES + lane] = own[3][3]
    store[10 * LANES + lane], store[11 * LANES + lane] = own[4][0], own[4][1]
    store[12 * LANES + lane], store[13 * LANES + lane] = own[4][2], own[4][3]


@inline
def _plus(u: Vector, factor: float, v: Vector) -> Vector:
    return u[0] + factor * v[0], u[1] + factor * v[1], u[2] + factor * v[2], u[3] + factor * v[3]


@inline
def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2] + u[3] * v[3]


@inline
def _shifted(v: Vector, t: float) -> Vector:
    """The transpose of Taylor's shift by t, by Horner's rule."""
    b, c, d = v[1] + t * v[0], v[2] + t * v[1], v[3] + t * v[2]
    c, d = c + t * b, d + t * c
    return v[0], b, c, d + t * c


@inline
def _moved(own: Filter, step: float) -> Filter:
    """The same information about the state `step` further on."""
    a, b, c, d = (
        _shifted(own[0], -step),
        _shifted(own[1], -step),
        _shifted(own[2], -step),
        _shifted(own[3], -step),
    )
    return (
        _shifted((a[0], b[0], c[0], d[0]), -step),
        _shifted((a[1], b[1], c[1], d[1]), -step),
        _shifted((a[2], b[2], c[2], d[2]), -step),
        _shifted((a[3], b[3], c[3], d[3]), -step),
        _shifted(own[4], -step),
    )


@inline
def _kicked(own: Filter, along: Vector, precision: float) -> Filter:
    """Woodbury's update, for a normal change of the state in one direction."""
    pull = _dot(own[0], along), _dot(own[1], along), _dot(own[2], along), _dot(own[3], along)
    factor = -1 / (precision + _dot(pull, along))
    return (
        _plus(own[0], factor * pull[0], pull),
        _plus(own[1], factor * pull[1], pull),
        _plus(own[2], factor * pull[2], pull),
        _plus(own[3], factor * pull[3], pull),
        _plus(own[4], factor * _dot(own[4], along), pull),
    )


@inline
def _observed(own: Filter, y: float, weight: float) -> Filter:
    first = (1.0, 0.0, 0.0, 0.0)
    return _plus(own[0], weight, first), own[1], own[2], own[3], _plus(own[4], weight * y, first)


@inline
def _prediction(own: Filter) -> tuple[float, float]:
    """The precision and the shift of the value alone, with the derivatives eliminated."""
    a, b, c, d, h = own
    factor = -1 / d[3]
    a, b, c, h = (
        _plus(a, factor * d[0], d),
        _plus(b, factor * d[1], d),
        _plus(c, factor * d[2], d),
        _plus(h, factor * h[3], d),
    )
    factor = -1 / max(c[2], NONE)
    a, b, h = _plus(a, factor * c[0], c), _plus(b, factor * c[1], c), _plus(h, factor * h[2], c)
    factor = -b[0] / max(b[1], NONE)
    return max(a[0] + factor * b[0], NONE), h[0] + factor * h[1]


@inline
def _direction(order: float) -> Vector:
    return 1.0 * (order == 1), 1.0 * (order == 2), 1.0 * (order == 3), 1.0 * (order == 4)


@kernel
def _start(lanes: Floats, first_precision: float) -> Floats:
    """A curve may start at any level within 1 / root(first_precision), and change by as much over
    twice its spline's bandwidth."""
    store = np.zeros(SIZE)
    for lane in range(LANES):
        order, stiffness = lanes[lane], lanes[LANES + lane]
        for degree, entry in enumerate((0, 4, 7, 9)):
            known = first_precision * (4 * stiffness ** (1 / order)) ** degree + NONE
            store[entry * LANES + lane] = known if degree < order else CERTAIN
    return store


@borrowing_kernel
def _forward(store: Floats, lanes: Floats, y: float, weight: float, step: float) -> None:
    for lane in range(len(lanes) // 2):
        own = _observed(_load(store, lane), y, weight)
        own = _kicked(own, _direction(lanes[lane]), lanes[LANES + lane] / step)
        _save(store, lane, _moved(own, step))


@borrowing_kernel
def _backward(store: Floats, lanes: Floats, y: float, weight: float, step: float) -> None:
    for lane in range(len(lanes) // 2):
        own = _moved(_observed(_load(store, lane), y, weight), -step)
        _save(store, lane, _kicked(own, _direction(lanes[lane]), lanes[LANES + lane] / step))


@borrowing_kernel
def _add_score(store: Floats, y: float, weight: float, totals: Floats) -> None:
    for lane in range(len(totals)):
        precision, shift = _prediction(_load(store, lane))
        variance = 1 / precision
        error, total = y - shift * variance, variance + 1 / weight
        totals[lane] -= (error * error / total + log(total)) / 2


@borrowing_kernel
def _posterior(store: Floats, y: float, weight: float, found: Floats) -> None:
    for lane in range(len(found) // 3):
        precision, shift = _prediction(_load(store, lane))
        variance = 1 / (precision + weight)
        found[lane], found[LANES + lane] = (shift + weight * y) * variance, variance
        found[2 * LANES + lane] = (shift - precision * y) ** 2 * weight * variance / precision


@kernel
def score(
    y: Floats, weights: Floats, steps: Floats, lanes: Floats, first_precision: float
) -> Floats:
    """Each lane's log evidence. `lanes` holds their orders, and then their stiffnesses."""
    store, totals = _start(lanes, first_precision), np.zeros(LANES)
    for node in range(y.size):
        if weights[node] > 0:
            _add_score(store, y[node], weights[node], totals)
        _forward(store, lanes, y[node], weights[node], steps[node])
    return totals


@kernel
def predict(
    y: Floats, weights: Floats, steps: Floats, lanes: Floats, first_precision: float, shares: Floats
) -> Floats:
    """The lanes mixed by their shares: rows of each node's posterior mean and variance, and of the
    squared standard score of its datum, as predicted from all the others."""
    starts, store = np.empty((-(-y.size // TILE), SIZE)), _start(lanes, first_precision)
    for node in range(y.size):
        for k in range(SIZE if node % TILE == 0 else 0):
            starts[node // TILE, k] = store[k]
        _forward(store, lanes, y[node], weights[node], steps[node])
    earlier, later = np.empty((TILE, SIZE)), _start(lanes, 0.0)
    found, out = np.empty(3 * LANES), np.zeros((3, y.size))
    for tile in range(len(starts) - 1, -1, -1):
        nodes, store = range(tile * TILE, min((tile + 1) * TILE, y.size)), starts[tile]
        for node in nodes:
            for k in range(SIZE):
                earlier[node % TILE, k] = store[k]
            _forward(store, lanes, y[node], weights[node], steps[node])
        for node in range(nodes.stop - 1, nodes.start - 1, -1):
            both = earlier[node % TILE]
            for k in range(SIZE):
                both[k] += later[k]
            _posterior(both, y[node], weights[node], found)
            _backward(later, lanes, y[node], weights[node], steps[node - 1])
            mean = variance = surprise = 0.0
            for lane in range(LANES):
                mean += shares[lane] * found[lane]
            for lane in range(LANES):
                variance += shares[lane] * (found[LANES + lane] + (found[lane] - mean) ** 2)
                surprise += shares[lane] * found[2 * LANES + lane]
            out[0, node], out[1, node], out[2, node] = mean, variance, surprise
    return out
