"""The easiest posterior of case A, many sweeps at a time.

With a formula in one parameter and Gaussian priors, proposals do not depend on the state. So a
batch of them is weighed in vector instructions, where one at a time would wait on each step.
"""

from numpy.random import Generator

from ..jit import Floats, borrowing_kernel
from .diagonal import conditional_law, log_marginal
from .moves import THOROUGH_PERIOD, Parameters
from .spectra import Spectrum, singular_value

# All lanes are always computed, so that rounding does not depend on a batch's length.
LANES = THOROUGH_PERIOD
THETA, HEIGHT, SLACK, FIRST_VALUE = range(4)


@borrowing_kernel
def independence_steps(
    y: Floats,
    noise: float,
    spectrum: Spectrum,
    scales: Floats,
    parameters: Parameters,
    theta: Floats,
    values: Floats,
    height: float,
    lanes: Floats,
    rng: Generator,
    rows: tuple[int, int],
    out: tuple[Floats, Floats, Floats],
    acceptance: Floats,
) -> float:
    """Fill a range of rows, and return the last height. `lanes` has a row for each value."""
    first, count = rows[0], rows[1] - rows[0]
    for i in range(count):
        lanes[THETA, i] = parameters.centres[0] + parameters.widths[0] * rng.standard_normal()
        lanes[SLACK, i], lanes[HEIGHT, i] = rng.standard_exponential(), 0.0
        for k in range(y.size):
            out[1][first + i, k] = rng.standard_normal()
    thetas, heights = lanes[THETA], lanes[HEIGHT]
    for k in range(y.size):
        proposed, rate, datum, unit = (
            lanes[FIRST_VALUE + k],
            spectrum.rates[k],
            y[k],
            scales[k] / noise,
        )
        for i in range(thetas.size):
            proposed[i] = singular_value(spectrum.form, rate, thetas[i])
        for i in range(thetas.size):
            heights[i] += log_marginal(datum, proposed[i] * unit)
    for i in range(count):
        row, took = first + i, heights[i] > height - lanes[SLACK, i]
        if took:
            theta[0], height = thetas[i], heights[i]
        out[0][row, 0], acceptance[row] = theta[0], took
        for k in range(y.size):
            values[k] = value = lanes[FIRST_VALUE + k, i] if took else values[k]
            mean, sd = conditional_law(scales[k], y[k], value / noise)
            out[1][row, k], out[2][row, k] = mean + sd * out[1][row, k], mean
    return height
