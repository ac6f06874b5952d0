"""Sums under a two-sided exponential window."""

from typing import Any

import numpy as np

from .jit import Array, borrowing_kernel


@borrowing_kernel
def window_sums(values: Array, length: int, inner: int, decay: Any, spare: Array) -> None:
    """Replace v[k] by the sum of decay^|k - j| v[j], along the middle of (outer, length, inner)."""
    span = length * inner
    for start in range(0, len(values), span):
        line = values[start : start + span]
        if inner == 1:
            # Both directions in one loop, as each must wait for its own last result.
            forward = backward = decay - decay  # Zero, in its own precision.
            for k in range(length):
                spare[k] = line[k]
            for k in range(length):
                opposite = np.uint64(length - 1 - k)
                line[k] += decay * forward
                line[opposite] += decay * backward
                forward, backward = decay * forward + spare[k], decay * backward + spare[opposite]
            continue
        for k in range(span):
            spare[k] = line[k]
        for row in range(inner, span, inner):
            before, own = line[row - inner :], line[row:]
            for k in range(inner):
                own[k] += decay * before[k]
        for row in range(span - 2 * inner, -1, -inner):
            after, own, total = spare[row + inner :], spare[row:], line[row:]
            for k in range(inner):
                own[k] += decay * after[k]
                total[k] += decay * after[k]
