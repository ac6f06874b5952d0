"""The density exp(f) / integral of exp(f) on [0, 1], under a wavelet series prior on f."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...checks import Floats, InputError
from ...kernels.density.pcn import run_pcn
from ...likelihoods import MOST_POINTS, Poisson
from ...priors import SeriesPrior
from ..base import ACCEPTANCE, Draws, State
from ..regression.model import SLIDES_PRIOR, WaveletModel
from ..regression.sampler import SeriesSampler


@dataclass(frozen=True, eq=False, repr=False)
class DensityModel(WaveletModel, kind="density_model"):
    """Points with density exp(f) / integral of exp(f), given as `counts` in 2^J equal bins.

    f is a periodic wavelet series, with as many coefficients as `prior` has scales, or else the
    2^`levels` coarsest, or else one for each bin. The likelihood is raised to the power `rho`.
    A draw "f" holds the coefficients. The constant cancels, so its prior plays no part, and it
    is reported as the one that makes exp(f) integrate to 1.

    `sampler="pcn"` is the slides' whitened pCN, which converges only for small samples.
    """

    counts: ArrayLike
    wavelet: str = "sym8"
    prior: SeriesPrior = SLIDES_PRIOR
    rho: float = 1.0
    levels: int | None = None
    sampler: str = "blocked"

    def __post_init__(self) -> None:
        counts = checks.real_array("counts", self.counts, ndim=1)
        checks.require("counts", counts, counts >= 0, "not be negative")
        self.settle(
            counts=counts, sampler=checks.choice("sampler", self.sampler, ("blocked", "pcn"))
        )
        self._settle_series("counts", "bins")
        if not 0 < counts.sum() <= MOST_POINTS:
            raise InputError(
                f"counts must total more than 0 and at most {MOST_POINTS:g}, not {counts.sum():g}"
            )

    @property
    def cells(self) -> int:
        return int(np.size(self.counts))

    @property
    def warmup(self) -> int:
        return 5000 if self.sampler == "pcn" else 500

    def density(self, f: ArrayLike) -> Floats:
        """The density at `x` for coefficients along the last axis, such as `run["f"]`."""
        curves = self.curve(f)
        heights = np.exp(curves - curves.max(axis=-1, keepdims=True))
        return np.asarray(heights / heights.mean(axis=-1, keepdims=True))

    def start(self, rng: np.random.Generator) -> State:
        if self.sampler == "pcn":
            return {"normals": rng.uniform(-1, 1, self.size), "step": np.array([0.1])}
        return self._series.start()

    def advance(
        self, state: State, rng: np.random.Generator, sweeps: range, warmup: int, out: Draws
    ) -> None:
        if self.sampler == "pcn":
            problem = self._atoms, self._tempered, self._quantiles, self._scales
            chain = state["normals"], state["step"], sweeps.start, warmup
            run_pcn(*problem, *chain, rng, out["f"], out[ACCEPTANCE])
        else:
            totals = self._series.advance(state, rng, sweeps, warmup, out["f"], out[ACCEPTANCE])
            out["f"][:, 0] -= np.log(totals)  # A Poisson count's information is its mean.

    @functools.cached_property
    def _scales(self) -> Floats:
        return self.prior.scales_for(self.size)

    @functools.cached_property
    def _tempered(self) -> Floats:
        return self.rho * np.asarray(self.counts, np.float64)

    @functools.cached_property
    def _series(self) -> SeriesSampler:
        """Poisson counts with a flat intercept are multinomial given their total."""
        scales = np.append(np.inf, self._scales[1:])
        data = self._atoms, self._tempered, Poisson(), 1.0
        return SeriesSampler(*data, self.prior.family, scales, offset=-math.log(self.cells))

    @functools.cached_property
    def _quantiles(self) -> Floats:
        return self.prior.family.quantile_table()
