"""How long to sample: briefly, and then again for longer if the chains disagree."""

import math
from typing import Any

from ...models.density.splines import SplineDensity
from ...sampling.diagnostics import quick_complaint, warn_of
from ...sampling.driver import sample
from ...sampling.run import Run

CHAINS = 4
# From a sample of this size on: the draws of a chain, the R-hat that is good enough, and the most
# work that a second run may take.
EFFORTS = (
    (0, 400, 1.05, 3e8),
    (1e4, 400, 1.05, 4e8),
    (1e8, 500, 1.01, 6e8),
)
# Below this size, the full diagnostics would take longer to load than the sample takes to fit.
THOROUGH_SIZE = 1e4


def sample_enough(model: SplineDensity, **options: Any) -> Run:
    """Sample with the driver's options. A second run is thinned, so it needs no more memory."""
    size = model.counts.sum()
    _, draws, enough, budget = max(effort for effort in EFFORTS if effort[0] <= size)
    run = sample(model, draws, chains=CHAINS, warn=False, **options)
    if size < THOROUGH_SIZE and not quick_complaint(run):
        return run
    excess = (run.summary().largest_rhat - 1) / (enough - 1)
    affordable = budget // (model.work * CHAINS * (draws + model.warmup))
    thin = int(min(math.ceil(3 * excess), affordable)) if excess > 1 else 1
    if thin > 1:
        options |= {"seed": run.plan.seed, "overwrite": True}
        return sample(model, draws, chains=CHAINS, warmup=thin * model.warmup, thin=thin, **options)
    warn_of(quick_complaint(run))
    return run
