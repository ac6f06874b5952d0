"""The density exp(f) / integral of exp(f) on [0, 1], under a wavelet series prior on f."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...bases import Wavelet
from ...checks import Floats, InputError
from ...families import Cauchy
from ...kernels.density.atoms import Atoms
from ...kernels.density.pcn import TABLE_END, fill_log_density, run_pcn
from ...priors import Decay, LevelPower, SeriesPrior
from ..base import ACCEPTANCE, Draws, Model, State, Variable
from .log_series import MOST_POINTS, LogSeries

SLIDES_PRIOR = SeriesPrior(Cauchy(), LevelPower(1.5))
MOST_ROUNDS = 8
MOST_BINS = 2**16
TABLE_NODES = 2**14


@dataclass(frozen=True, eq=False, repr=False)
class DensityModel(Model, kind="density_model"):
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
        if counts.size.bit_count() != 1 or not 2 <= counts.size <= MOST_BINS:
            raise InputError(
                f"counts must have a power of two of bins from 2 to {MOST_BINS}, not {counts.size}"
            )
        if not 0 < counts.sum() <= MOST_POINTS:
            raise InputError(
                f"counts must total more than 0 and at most {MOST_POINTS:g}, not {counts.sum():g}"
            )
        if not isinstance(self.prior, SeriesPrior):
            raise InputError(f"prior must be a SeriesPrior, not {self.prior!r}")
        self.settle(
            counts=counts,
            wavelet=Wavelet(self.wavelet).name,
            rho=checks.fraction("rho", self.rho, or_one=True),
            levels=self._checked_levels(counts.size),
            sampler=checks.choice("sampler", self.sampler, ("blocked", "pcn")),
        )
        self.prior.scales_for(self.size)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return 1 << (self.levels or 0)

    @property
    def x(self) -> Floats:
        """The middles of the bins."""
        return Wavelet(self.wavelet).grid(np.size(self.counts))

    @property
    def warmup(self) -> int:
        return 5000 if self.sampler == "pcn" else 500

    def density(self, f: ArrayLike) -> Floats:
        """The density at `x` for coefficients along the last axis, such as `run["f"]`."""
        curves = Wavelet(self.wavelet).synthesise(f, np.size(self.counts))
        heights = np.exp(curves - curves.max(axis=-1, keepdims=True))
        return np.asarray(heights / heights.mean(axis=-1, keepdims=True))

    @property
    def may_stick(self) -> bool:
        return True

    def variables(self) -> dict[str, Variable]:
        return {"f": Variable((self.size,), ("coefficient",))}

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
            self._series.advance(state, rng, sweeps, warmup, out["f"], out[ACCEPTANCE])
            out["f"][:, 1:][:, self._scales[1:] == 0] = 0

    def _checked_levels(self, bins: int) -> int:
        scales, most = self.prior.scales, bins.bit_length() - 1
        if self.levels is not None:
            if checks.count("levels", self.levels) > most:
                raise InputError(
                    f"levels must be at most {most} for {bins} bins, not {self.levels}"
                )
            return int(self.levels)
        if isinstance(scales, Decay) or np.ndim(scales) == 0:
            return most
        size = np.size(scales)
        if size.bit_count() != 1 or not 2 <= size <= bins:
            raise InputError(
                f"the prior must have a power of two of scales from 2 to {bins}, "
                f"the constant's first, but has {size}"
            )
        return size.bit_length() - 1

    @functools.cached_property
    def _scales(self) -> Floats:
        return self.prior.scales_for(self.size)

    @functools.cached_property
    def _tempered(self) -> Floats:
        return self.rho * np.asarray(self.counts, np.float64)

    @functools.cached_property
    def _atoms(self) -> Atoms:
        return wavelet_atoms(Wavelet(self.wavelet), self.size, self._tempered.size)

    @functools.cached_property
    def _series(self) -> LogSeries:
        widths = np.full(self._tempered.size, 1 / self._tempered.size)
        return LogSeries(
            self._atoms, self._tempered, widths, self.prior.family, self._scales, MOST_ROUNDS
        )

    @functools.cached_property
    def _quantiles(self) -> Floats:
        """asinh of the family's quantiles at equally spaced normal ones, by quadrature."""
        from scipy.special import ndtri_exp

        log_z = np.sinh(np.linspace(math.asinh(600), math.asinh(-30), TABLE_NODES))
        log_masses = np.empty_like(log_z)
        fill_log_density(self.prior.family.kernel, np.exp(log_z), log_masses)
        log_masses += log_z + np.log(-np.gradient(log_z))
        trapezoids = np.logaddexp(log_masses[:-1], log_masses[1:])
        log_tails = np.logaddexp.accumulate(trapezoids)[::-1]
        normals = -ndtri_exp(log_tails - log_tails[0] - math.log(2))
        nodes = np.linspace(0, TABLE_END, TABLE_NODES)
        return np.asarray(np.interp(nodes, normals, np.arcsinh(np.exp(log_z[:0:-1]))))


def wavelet_atoms(basis: Wavelet, size: int, points: int) -> Atoms:
    """The first wavelets on a grid. Those of a level are shifts of one, and share its values."""
    spans, values, offset = [np.array([[[0, 0, points], [0, 0, 0]]])], [np.ones(points)], points
    for level in range(size.bit_length() - 1):
        shape = basis.synthesise(np.arange(2 ** (level + 1)) == 2**level, points)
        nonzero = np.flatnonzero(shape)
        gaps = np.diff(nonzero, prepend=nonzero[-1] - points)
        start, length = nonzero[gaps.argmax()], points + 1 - gaps.max()
        first = (start + np.arange(2**level) * (points >> level)) % points
        inside, zero = np.minimum(length, points - first), np.zeros_like(first)
        pieces = [[first, offset + zero, inside], [zero, offset + inside, length - inside]]
        spans.append(np.transpose(pieces, (2, 0, 1)))
        values.append(np.roll(shape, -start)[:length])
        offset += length
    return Atoms(np.concatenate(spans).astype(np.uint64, order="C"), np.concatenate(values))
