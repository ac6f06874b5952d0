"""The normal sequence model X_k ~ N(lambda_k f_k, 1 / n)."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...checks import Floats, InputError
from ...kernels.sequence import basins
from ...parallel import slices
from ...priors import HierarchicalGaussian, SeriesPrior
from ..base import Posterior, Sampler
from .coordinatewise import TILE, Jump, Walk
from .hierarchical import SmoothnessSampler

# Limits in units of the noise, within which the kernels' arithmetic stays finite.
LARGEST_DATUM, LARGEST_UNIT = 1e30, 1e270
LOG_SCALE_LIMIT = math.log(1e250)
# Enough parts to share among threads, but few enough that handing them out costs little.
PARTS, MOST_TILES_IN_A_PART = 48, 32


@dataclass(frozen=True, eq=False, repr=False)
class SequenceModel(Posterior, kind="sequence_model"):
    """The posterior of f, given x_k ~ N(singular_values_k f_k, 1 / n).

    The likelihood is raised to the power `rho`. Under a `SeriesPrior`, `sampler` is "jump",
    which moves freely between modes, or "walk", the plain random walk, which may stay in one;
    the walk starts from `initial`, or else from a rough draw of the posterior. Under
    `HierarchicalGaussian` it is "collapsed" or "gibbs", the non-centred Gibbs sampler.
    """

    x: ArrayLike
    n: float
    prior: SeriesPrior | HierarchicalGaussian
    singular_values: ArrayLike = 1.0
    rho: float = 1.0
    _: KW_ONLY
    sampler: str | None = None
    initial: ArrayLike | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.prior, SeriesPrior | HierarchicalGaussian):
            raise InputError(
                f"prior must be a SeriesPrior or a HierarchicalGaussian, not {self.prior!r}"
            )
        x = checks.real_array("x", np.atleast_1d(self.x), ndim=1)
        series = isinstance(self.prior, SeriesPrior)
        samplers = ("jump", "walk") if series else ("collapsed", "gibbs")
        self.settle(
            x=x,
            n=checks.positive("n", self.n),
            singular_values=checks.broadcast("singular_values", self.singular_values, x.shape),
            rho=checks.fraction("rho", self.rho, or_one=True),
            sampler=checks.choice("sampler", self.sampler or samplers[0], samplers),
        )
        if self.initial is not None:
            self.settle(initial=checks.broadcast("initial", self.initial, x.shape))
        within = abs(x) <= LARGEST_DATUM / self.precision_root
        checks.require("x", x, within, f"be within {LARGEST_DATUM:g} noise sds of zero")
        if isinstance(self.prior, SeriesPrior):
            log_scales = self.prior.log_scales_for(x.size)
            if (log_scales + np.maximum(self._log_gains(), 0)).max() > LOG_SCALE_LIMIT:
                raise InputError("the prior's scales must be below 1e250, also in noise sds")

    @property
    def warmup(self) -> int:
        # A jump forgets where it started.
        return {"jump": 10, "collapsed": 300}.get(str(self.sampler), 1000)

    @property
    def may_stick(self) -> bool:
        return self.sampler in ("walk", "gibbs")

    @property
    def shortest_block(self) -> int:
        # Large models rebuild their tables in each block.
        return 256 if isinstance(self.prior, SeriesPrior) else 1

    @property
    def precision_root(self) -> float:
        """One over the noise's sd, once the likelihood is tempered."""
        return math.sqrt(self.n * self.rho)

    def whitened(self) -> tuple[Floats, Floats]:
        """The data and the singular values in units of that noise."""
        root = self.precision_root
        return np.asarray(self.x) * root, np.asarray(self.singular_values) * root

    def _log_gains(self) -> Floats:
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(np.abs(self.singular_values))
        return logs + math.log(self.precision_root)

    def problems(self) -> Floats:
        """Each coefficient's posterior in the kernels' standard form, as a row."""
        assert isinstance(self.prior, SeriesPrior)
        data, gains = self.whitened()
        log_scales = self.prior.log_scales_for(data.size)
        log_whitened = log_scales + self._log_gains()
        # A scale below the floor is raised to it. That only changes the spike's unit, and the
        # mass of the far tail by a power that the family knows.
        log_floors = np.maximum(log_scales - math.log(LARGEST_UNIT), -LOG_SCALE_LIMIT)
        floored = log_whitened < log_floors
        signs = np.where((data < 0) != (gains < 0), -1.0, 1.0)
        scales = np.exp(np.maximum(log_whitened, log_floors))
        units = 1 / np.maximum(abs(gains), 1 / LARGEST_UNIT)
        problems = np.zeros((data.size, 5))
        problems[:, basins.DATUM] = abs(data) * (gains != 0)
        problems[:, basins.SCALE] = scales
        problems[:, basins.INNER_UNIT] = signs * units
        problems[:, basins.OUTER_UNIT] = signs * units
        log_spike_units = log_scales[floored] - log_floors[floored]
        problems[floored, basins.INNER_UNIT] = signs[floored] * np.exp(log_spike_units)
        shortfall = log_whitened[floored] - log_floors[floored]
        problems[floored, basins.PENALTY] = self.prior.family.tail_index * shortfall
        return problems

    def parts(self) -> Sequence[Sampler]:
        if isinstance(self.prior, HierarchicalGaussian):
            return [SmoothnessSampler(*self.whitened(), self.prior.rate, self.sampler == "gibbs")]
        family, problems = self.prior.family.kernel, self.problems()
        tiles = min(max(len(problems) // (PARTS * TILE), 1), MOST_TILES_IN_A_PART)
        pieces = slices(len(problems), tiles * TILE)
        if self.sampler == "jump":
            return [Jump(family, problems[piece]) for piece in pieces]
        initial = None if self.initial is None else np.asarray(self.initial)
        return [
            Walk(family, problems[piece], None if initial is None else initial[piece])
            for piece in pieces
        ]
