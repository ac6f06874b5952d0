"""Running means and variances."""

from ..jit import Floats, kernel


@kernel
def accumulate(rows: Floats, seen: int, mean: Floats, squares: Floats) -> None:
    """Welford's update of the mean and the sum of squared deviations of `seen` earlier rows."""
    for row in range(len(rows)):
        share = 1 / (seen + row + 1)
        for k in range(len(mean)):
            deviation = rows[row, k] - mean[k]
            mean[k] += share * deviation
            squares[k] += deviation * deviation * (1 - share)
