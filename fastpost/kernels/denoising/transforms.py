"""Wavelet and local cosine transforms, with a shift of the basis in each lane.

Signals are rows, and their coefficients have the shape (signal, coefficient, lane). Analysis runs
in float64, so that a bright signal does not leak into coefficients that are only noise.
"""

import numpy as np

from ..jit import Array, Floats, Indices, borrowing_kernel, inline, kernel
from .lanes import LANES, load, store


@borrowing_kernel
def _halve(
    source: Array, target: Array, step: Indices, taps: Array, first: int, back: bool
) -> None:
    """A step of `kernels.wavelets`, or its inverse.

    Pair k of the target is the sum over j of the 2 x 2 taps[j] times the source's pair
    k + first + j. A pair is two neighbouring samples, or a smooth coefficient and its detail.
    """
    outer, count, inner = step[0], step[1] // 2, step[2]
    samples, halves = (2 * inner, inner), (inner, outer * count * inner)
    (read, read_gap), (write, write_gap) = (halves, samples) if back else (samples, halves)
    zero = 0 * load(taps, 0)
    for line in range(outer):
        start = first % count
        for k in range(count):
            for column in range(inner):
                one, two, place = zero, zero, start
                for j in range(len(taps)):
                    row = (line * count + place) * read + column
                    u, v = load(source, row), load(source, row + read_gap)
                    one = one + (load(taps, 4 * j) * u + load(taps, 4 * j + 1) * v)
                    two = two + (load(taps, 4 * j + 2) * u + load(taps, 4 * j + 3) * v)
                    place = place + 1 if place + 1 < count else 0
                row = (line * count + k) * write + column
                store(target, row, one)
                store(target, row + write_gap, two)
            start = start + 1 if start + 1 < count else 0


@inline
def _copy(source: Array, target: Array, start: int, stop: int) -> None:
    for row in range(start, stop):
        store(target, row, load(source, row))


@borrowing_kernel
def analyse_wavelets(
    signals: Floats, steps: Indices, taps: Floats, first: int, spare: Floats, coefficients: Array
) -> None:
    """Each step is (outer, length, inner, the size that the next one sees), with its own taps."""
    for signal in range(len(signals)):
        source, target, size = spare[0], spare[1], signals.shape[1]
        for row in range(size):
            store(source, row, signals[signal, row])
        for step in range(len(steps)):
            _halve(source, target, steps[step], taps[step], first, False)
            _copy(target, coefficients[signal], steps[step, 3], size)
            source, target, size = target, source, steps[step, 3]


@borrowing_kernel
def synthesise_wavelets(
    coefficients: Array, steps: Indices, taps: Array, first: int, spare: Array
) -> None:
    """In place. The taps are those of the transposed steps."""
    for signal in range(len(coefficients)):
        own, source, target = coefficients[signal], spare[0], spare[1]
        for step in range(len(steps) - 1, -1, -1):
            _copy(own, source, steps[step, 3], steps[step - 1, 3] if step else len(own))
            _halve(source, target if step else own, steps[step], taps[step], first, True)
            source, target = target, source


@borrowing_kernel
def _cosine_transform(frame: Floats, turns: Floats, order: Indices, work: Floats) -> None:
    """The DCT-IV in place, by an FFT of half its length whose input is in bit-reversed `order`.

    `turns` has the cosines and the sines of the twist before and after it, and then of its own.
    """
    half = len(order)
    for k in range(half):
        a, b = load(frame, 2 * k), load(frame, 2 * (half - k) - 1)
        store(work, 2 * order[k], a * turns[0, k] - b * turns[1, k])
        store(work, 2 * order[k] + 1, a * turns[1, k] + b * turns[0, k])
    span, stride = 1, half // 2
    while stride:
        for block in range(stride):
            for k in range(span):
                near, far = 2 * (2 * block * span + k), 2 * ((2 * block + 1) * span + k)
                cosine, sine = turns[2, k * stride], turns[3, k * stride]
                c, d = load(work, far), load(work, far + 1)
                a, b = load(work, near), load(work, near + 1)
                c, d = c * cosine - d * sine, c * sine + d * cosine
                store(work, near, a + c)
                store(work, near + 1, b + d)
                store(work, far, a - c)
                store(work, far + 1, b - d)
        span, stride = 2 * span, stride // 2
    for k in range(half):
        a, b = load(work, 2 * k), load(work, 2 * k + 1)
        store(frame, 2 * k, a * turns[0, k] - b * turns[1, k])
        store(frame, 2 * (half - k) - 1, -a * turns[1, k] - b * turns[0, k])


@kernel
def analyse_cosines(
    signals: Floats, window: Floats, turns: Floats, order: Indices, squared: bool, out: Array
) -> None:
    """Each frame's window spans two frames, and each lane's frames start an eighth of one later.

    If `squared`, each coefficient is the mean of the values under its window.
    """
    length, half = 2 * len(order), len(order)
    frame, work = np.empty((length, LANES)), np.empty((length, LANES))
    for signal in range(len(signals)):
        coefficients = out[signal]
        for start in range(0, len(coefficients), length):
            for lane in range(LANES):
                own = signals[signal, start + lane * length // LANES :]
                if squared:
                    mean = 0.0
                    for k in range(2 * length):
                        mean += window[k] ** 2 * own[k] / length
                    frame[:, lane] = mean
                for k in range(0 if squared else half):
                    a, b, c, d = _mirrors(half, k)
                    frame[k, lane] = window[a] * own[a] + window[b] * own[b]
                    frame[np.uint64(length - 1 - k), lane] = window[c] * own[c] - window[d] * own[d]
            if not squared:
                _cosine_transform(frame, turns, order, work)
            for k in range(length):
                store(coefficients, start + k, load(frame, k))


@inline
def _mirrors(half: int, k: int) -> tuple[np.uint64, ...]:
    """The places in a window that lie k inside and outside the frame's start, and then its end."""
    start, end = np.uint64(half + k), np.uint64(3 * half - 1 - k)
    return start, np.uint64(half - 1 - k), end, np.uint64(3 * half + k)


@kernel
def synthesise_cosines(
    coefficients: Array, window: Floats, turns: Floats, order: Indices, squared: bool, out: Floats
) -> None:
    """Add the transpose of that analysis, summed over the lanes, to the signals in `out`."""
    length, half = 2 * len(order), len(order)
    frame, work = np.empty((length, LANES)), np.empty((length, LANES))
    for signal in range(len(out)):
        given = coefficients[signal]
        for start in range(0, len(given), length):
            sums = 0 * load(turns, 0)
            for k in range(length):
                store(frame, k, load(given, start + k))
                sums = sums + load(frame, k)
            if squared:
                store(frame, 0, sums / length)
            else:
                _cosine_transform(frame, turns, order, work)
            for lane in range(LANES):
                own, mean = out[signal, start + lane * length // LANES :], frame[0, lane]
                for k in range(2 * length if squared else 0):
                    own[k] += window[k] ** 2 * mean
                for k in range(0 if squared else half):
                    a, b, c, d = _mirrors(half, k)
                    head, tail = frame[k, lane], frame[np.uint64(length - 1 - k), lane]
                    own[a] += window[a] * head
                    own[b] += window[b] * head
                    own[c] += window[c] * tail
                    own[d] -= window[d] * tail
