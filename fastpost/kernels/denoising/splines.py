"""Smoothing splines of orders 1 to 4, one in each lane, by the two-filter information smoother.

The state is the function's first four Taylor coefficients. Each node kicks that of degree
order - 1 by a normal of variance step / stiffness, and those above it stay at zero. A filter holds
the precision J and the shift h of all that the data on one side say of the state.

A group of `splines` has these rows: the kick's direction, J's first diagonal, and the stiffness.
"""

import numpy as np

from ..elementary import log
from ..jit import Floats, borrowing_kernel, inline, kernel
from .lanes import LANES, Lanes, load, store, total

# In place of no precision and of certainty, on J's diagonal.
NONE, CERTAIN = 1e-100, 1e100
# The forward filter is stored for this many nodes at a time, which stay in cache.
TILE = 128

Vector = tuple[Lanes, Lanes, Lanes, Lanes]
# J's rows, and then h.
Filter = tuple[Vector, Vector, Vector, Vector, Vector]


@inline
def _four(rows: Floats, first: int) -> Vector:
    return load(rows, first), load(rows, first + 1), load(rows, first + 2), load(rows, first + 3)


@inline
def _loaded(rows: Floats) -> Filter:
    """From J's upper triangle alone, which spares the work on the rest and keeps it symmetric."""
    (a, b, c, d), (_, e, f, g) = _four(rows, 0), _four(rows, 4)
    h, i, j = load(rows, 10), load(rows, 11), load(rows, 15)
    return (a, b, c, d), (b, e, f, g), (c, f, h, i), (d, g, i, j), _four(rows, 16)


@inline
def _save(rows: Floats, own: Filter) -> None:
    for row in range(5):
        for column in range(row % 4, 4):
            store(rows, 4 * row + column, own[row][column])


@inline
def _plus(u: Vector, factor: Lanes, v: Vector) -> Vector:
    return u[0] + factor * v[0], u[1] + factor * v[1], u[2] + factor * v[2], u[3] + factor * v[3]


@inline
def _dot(u: Vector, v: Vector) -> Lanes:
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
def _kicked(own: Filter, along: Vector, precision: Lanes) -> Filter:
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
    (a, b, c, d), (e, f, g, h) = own[0], own[4]
    return (a + weight, b, c, d), own[1], own[2], own[3], (e + weight * y, f, g, h)


@inline
def _prediction(own: Filter) -> tuple[Lanes, Lanes]:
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


@kernel
def _start(diagonal: Floats) -> Floats:
    state = np.zeros((20, LANES))
    for degree in range(4):
        store(state, 5 * degree, load(diagonal, degree))
    return state


@borrowing_kernel
def _forward(state: Floats, splines: Floats, y: float, weight: float, step: float) -> None:
    own = _observed(_loaded(state), y, weight)
    _save(state, _moved(_kicked(own, _four(splines, 0), load(splines, 8) * (1 / step)), step))


@kernel
def score(y: Floats, weights: Floats, steps: Floats, splines: Floats) -> Floats:
    """Each lane's log evidence, up to a constant."""
    state, scores, products = _start(splines[4:]), np.zeros(LANES), np.ones(LANES)
    for node in range(y.size):
        if weights[node] > 0:
            precision, shift = _prediction(_loaded(state))
            variance = 1 / precision
            error, spread = y[node] - shift * variance, variance + 1 / weights[node]
            store(scores, 0, load(scores, 0) - 0.5 * error * error / spread)
            store(products, 0, load(products, 0) * spread * weights[node])
        # Logarithms are slow, so they are taken only of products that near the limits of float64.
        if node == y.size - 1 or total(load(products, 0)) > CERTAIN:
            for lane in range(LANES):
                scores[lane], products[lane] = scores[lane] - log(products[lane]) / 2, 1.0
        _forward(state, splines, y[node], weights[node], steps[node])
    return scores


@kernel
def predict(y: Floats, weights: Floats, steps: Floats, splines: Floats, shares: Floats) -> Floats:
    """The lanes mixed by their shares: rows of each node's posterior mean and variance, and of the
    squared standard score of its datum, as predicted from all the others."""
    starts, state = np.empty((-(-y.size // TILE), 20, LANES)), _start(splines[4:])
    for node in range(y.size):
        for row in range(20 if node % TILE == 0 else 0):
            store(starts[node // TILE], row, load(state, row))
        _forward(state, splines, y[node], weights[node], steps[node])
    later = _start(np.where(splines[4:8] == CERTAIN, CERTAIN, NONE))
    earlier, out, share = np.zeros((TILE, 20, LANES)), np.empty((3, y.size)), load(shares, 0)
    for tile in range(len(starts) - 1, -1, -1):
        nodes, state = range(tile * TILE, min((tile + 1) * TILE, y.size)), starts[tile]
        for node in nodes:
            _save(earlier[node % TILE], _loaded(state))
            _forward(state, splines, y[node], weights[node], steps[node])
        for node in range(nodes.stop - 1, nodes.start - 1, -1):
            both, weight, step = earlier[node % TILE], weights[node], steps[node - 1]
            for row in range(20):
                store(both, row, load(both, row) + load(later, row))
            precision, shift = _prediction(_loaded(both))
            variance = 1 / (precision + weight)
            means, misfit = (shift + weight * y[node]) * variance, shift - precision * y[node]
            out[0, node] = mean = total(share * means)
            out[1, node] = total(share * (variance + (means - mean) * (means - mean)))
            out[2, node] = total(share * misfit * misfit * weight * variance / precision)
            own = _moved(_observed(_loaded(later), y[node], weight), -step)
            _save(later, _kicked(own, _four(splines, 0), load(splines, 8) * (1 / step)))
    return out
