"""A checksum that adds up over the pieces of an array, in whatever order they come."""

import numpy as np

from ..jit import Array, kernel


@kernel
def checksum(words: Array, first: int, stride: int) -> np.uint64:
    """The sum modulo 2^64 of (w xor w >> 32)(2 i + 1), over each word w and its place i.

    Rows start at the places first, first + stride, ... Both factors are invertible, so a change
    to any one word always shows.
    """
    total = np.uint64(0)
    for row in range(words.shape[0]):
        own, start = words[row], np.uint64(2 * (first + row * stride) + 1)
        for k in range(own.size):
            word = np.uint64(own[k])
            total += (word ^ (word >> np.uint64(32))) * (start + np.uint64(2 * k))
    return total
