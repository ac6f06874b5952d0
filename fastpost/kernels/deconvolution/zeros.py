"""Exact zeros in a non-negative draw."""

import numpy as np

from ..jit import Floats, Indices, kernel


@kernel
def zero_smallest(draw: Floats, order: Indices, gram: Floats) -> None:
    """Set values to zero in this rising order, while the change d has d' gram d under 1."""
    pull, moved = np.zeros(draw.size), 0.0
    for i in order:
        moved += draw[i] * (2 * pull[i] + draw[i] * gram[i, i])
        if moved >= 1 and draw[i] > 0:
            return
        for j in range(draw.size):
            pull[j] += draw[i] * gram[i, j]
        draw[i] = 0.0
