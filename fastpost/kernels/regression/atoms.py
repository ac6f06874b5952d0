"""Series of locally supported functions on a grid: synthesis, its transpose and the Gram matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import Floats, Indices, inline, summing_kernel


class Atoms(NamedTuple):
    """Atom j is `values[offset:offset + length]` from point `first` on, for both its spans.

    The second span is the part of a periodic atom that wraps round, and is otherwise empty.
    """

    spans: NDArray[np.uint64]
    """(atom, 2, [first, offset, length]). Unsigned, as tests for negative indices slow a loop."""
    values: Floats


@inline
def span(atoms: Atoms, atom: int, piece: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    return atoms.spans[atom, piece, 0], atoms.spans[atom, piece, 1], atoms.spans[atom, piece, 2]


@summing_kernel
def synthesise(atoms: Atoms, chosen: Indices, coefficients: Floats, curve: Floats) -> None:
    """Add the sum over k of `coefficients[k]` times atom `chosen[k]` to `curve`."""
    for k in range(chosen.size):
        coefficient = coefficients[k]
        for piece in range(2 * (coefficient != 0)):
            first, offset, length = span(atoms, chosen[k], piece)
            for i in range(length):
                curve[first + i] += coefficient * atoms.values[offset + i]


@summing_kernel
def analyse(atoms: Atoms, chosen: Indices, curve: Floats, products: Floats) -> None:
    """Set `products[k]` to the inner product of `curve` with atom `chosen[k]`."""
    for k in range(chosen.size):
        total = 0.0
        for piece in range(2):
            first, offset, length = span(atoms, chosen[k], piece)
            for i in range(length):
                total += curve[first + i] * atoms.values[offset + i]
        products[k] = total


@summing_kernel
def fill_gram(atoms: Atoms, chosen: Indices, weights: Floats, gram: Floats) -> None:
    """Add to a `gram` of zeros the weighted inner products of the chosen atoms."""
    for row in range(chosen.size):
        for piece in range(2):
            first, offset, length = span(atoms, chosen[row], piece)
            for column in range((row + 1) * (length > 0)):
                for other_piece in range(2):
                    other_first, other_offset, other_length = span(
                        atoms, chosen[column], other_piece
                    )
                    start = max(first, other_first)
                    end = min(first + length, other_first + other_length)
                    if start < end:
                        total = gram[row, column]
                        for i in range(start, end):
                            other = atoms.values[other_offset + i - other_first]
                            total += weights[i] * atoms.values[offset + i - first] * other
                        gram[row, column] = gram[column, row] = total
