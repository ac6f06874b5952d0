"""The loops of the local cosine transform, which an FFT completes."""

from ..jit import Array, Floats, kernel


@kernel
def fold(values: Floats, window: Floats, forth: float, back: float) -> None:
    """Rotate each pair of samples that mirror each other about the start of a frame, in place.

    `window` holds each pair's two factors, and `forth` and `back` the signs of the cross terms.
    """
    half = window.shape[1]
    for start in range(0, values.size, 2 * half):
        heads, tails = values[start:], values[(start - half) % values.size :][:half][::-1]
        for k in range(half):
            head, tail = heads[k], tails[k]
            heads[k] = window[0, k] * head + forth * window[1, k] * tail
            tails[k] = window[0, k] * tail + back * window[1, k] * head


@kernel
def twist(frames: Floats, turns: Array, pairs: Array, back: bool) -> None:
    """Pack each frame for the FFT of half its length that gives its DCT-IV, or unpack that."""
    for row in range(len(frames)):
        evens, odds, own = frames[row, ::2], frames[row, ::-2], pairs[row]
        for k in range(turns.size):
            if back:
                value = own[k] * turns[k]
                evens[k], odds[k] = value.real, -value.imag
            else:
                own[k] = complex(evens[k], odds[k]) * turns[k]
