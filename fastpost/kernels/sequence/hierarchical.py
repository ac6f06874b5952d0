"""Samplers for y_k ~ N(g_k f_k, 1), f_k ~ N(0, k^(-1 - 2 S)) and an exponential smoothness S."""

import math

import numpy as np

from ..adaptation import WALK_ACCEPTANCE, Adaptation, step_factor
from ..elementary import exp, log
from ..jit import Floats, kernel, summing_kernel

WALK = Adaptation(WALK_ACCEPTANCE, rate=3.0)
# Each step of S is this cheap beside drawing f, so a sweep makes several.
STEPS_PER_SWEEP = 4


@summing_kernel
def log_marginal(data: Floats, gains: Floats, log_ranks: Floats, smoothness: float) -> float:
    """The log likelihood of S with f integrated out, less (size / 2) log(2 pi)."""
    total = 0.0
    for k in range(len(data)):
        variance = 1 + (gains[k] * exp(-(0.5 + smoothness) * log_ranks[k])) ** 2
        total += log(variance) + data[k] ** 2 / variance
    return -total / 2


@summing_kernel
def _log_noncentred(
    data: Floats, gains: Floats, log_ranks: Floats, smoothness: float, standard: Floats
) -> float:
    """The log likelihood of S with the standardised coefficients f_k / sigma_k held."""
    total = 0.0
    for k in range(len(data)):
        total += (data[k] - gains[k] * exp(-(0.5 + smoothness) * log_ranks[k]) * standard[k]) ** 2
    return -total / 2


@kernel
def sweep_smoothness(
    data: Floats,
    gains: Floats,
    log_ranks: Floats,
    rate: float,
    noncentred: bool,
    walk: Floats,
    rng: np.random.Generator,
    first_sweep: int,
    warmup: int,
    out: Floats,
    out_smoothness: Floats,
    acceptance: Floats,
) -> None:
    """Alternate a random walk of log S with exact draws of f. `walk` holds S and its step."""
    standard = np.empty(len(data))
    for sweep in range(len(out)):
        smoothness, step = walk[0], walk[1]
        for k in range(len(data)):
            standard[k] = rng.standard_normal()
        for k in range(len(data)):
            scale = exp(-(0.5 + smoothness) * log_ranks[k])
            spread = 1 / math.sqrt(1 + (gains[k] * scale) ** 2)
            standard[k] = spread * (gains[k] * scale * spread * data[k] + standard[k])
            out[sweep, k] = scale * standard[k]
        out_smoothness[sweep] = smoothness
        proposal, height, accepted = smoothness, -math.inf, 0
        # The first round proposes to stay, which finds the present height.
        for attempt in range(STEPS_PER_SWEEP + 1):
            proposed = (
                math.log(proposal)
                - rate * proposal
                + (
                    _log_noncentred(data, gains, log_ranks, proposal, standard)
                    if noncentred
                    else log_marginal(data, gains, log_ranks, proposal)
                )
            )
            if rng.standard_exponential() > height - proposed:
                smoothness, height, accepted = proposal, proposed, accepted + (attempt > 0)
            proposal = smoothness * math.exp(step * rng.standard_normal())
        acceptance[sweep] = accepted / STEPS_PER_SWEEP
        walk[0] = smoothness
        walk[1] = step * step_factor(WALK, first_sweep + sweep, warmup, acceptance[sweep])
