"""Posteriors of the sequence model by quadrature, with no sampling."""

import math
from abc import ABC, abstractmethod
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ... import checks
from ...checks import Floats, InputError
from ...kernels.sequence import basins, quadrature
from ...parallel import slices, threaded_map
from ...priors import SeriesPrior
from .hierarchical import SmoothnessSampler
from .model import SequenceModel

BATCH = 4096
BISECTIONS = 80


class ExactPosterior(ABC):
    """Each coefficient's posterior `mean` and `sd`, and the whole model's `log_evidence`.

    The evidence is the integral of the likelihood, to the power rho, against the prior.
    """

    mean: Floats
    sd: Floats
    log_evidence: float

    def quantile(self, q: ArrayLike) -> Floats:
        """Each coefficient's quantiles, shaped (*q.shape, coefficients)."""
        levels = checks.real_array("q", q)
        checks.require("q", levels, (levels > 0) & (levels < 1), "lie in (0, 1)")
        return self._quantiles(levels.ravel()).reshape(*levels.shape, -1)

    @abstractmethod
    def _quantiles(self, levels: Floats) -> Floats:
        """A row for each level."""

    def __repr__(self) -> str:
        return f"<posterior of {self.mean.size} coefficients, log evidence {self.log_evidence:.6g}>"


def exact(model: SequenceModel, *, threads: int | None = None) -> ExactPosterior:
    """The posterior of a `SequenceModel`, to about eight digits."""
    if not isinstance(model, SequenceModel):
        raise InputError(f"model must be a SequenceModel, not {type(model).__name__}: use sample")
    if isinstance(model.prior, SeriesPrior):
        return _Independent(model, model.prior, threads)
    return _NormalMixture(model, model.prior.rate)


def _log_likelihood_constant(model: SequenceModel) -> float:
    return model.rho / 2 * math.log(model.n / (2 * math.pi))


class _Independent(ExactPosterior):
    """Under a series prior. `log_evidences` holds each coefficient's term of the evidence."""

    def __init__(self, model: SequenceModel, prior: SeriesPrior, threads: int | None) -> None:
        self._family, self._problems, self._threads = prior.family.kernel, model.problems(), threads
        self._batches = slices(len(self._problems), BATCH)
        out = np.empty((len(self._problems), 3))

        def integrate(batch: slice) -> None:
            quadrature.moments(self._family, self._problems[batch], out[batch])

        threaded_map(integrate, self._batches, threads)
        self.mean, self.sd, log_integrals = out.T.copy()
        self.mean[self._problems[:, basins.DATUM] == 0] = 0  # By symmetry, however vast the sd.
        data, gains = model.whitened()
        unexplained = np.where(gains == 0, data, 0) ** 2 / 2
        self.log_evidences = log_integrals - unexplained + _log_likelihood_constant(model)
        self.log_evidence = float(self.log_evidences.sum())

    def _quantiles(self, levels: Floats) -> Floats:
        mirrored = self._problems[:, [basins.OUTER_UNIT]] < 0
        out = np.empty((len(self._problems), levels.size))

        def invert(batch: slice) -> None:
            own_levels = np.where(mirrored[batch], 1 - levels, levels)
            quadrature.quantiles(self._family, self._problems[batch], own_levels, out[batch])

        threaded_map(invert, self._batches, self._threads)
        return out.T


class _NormalMixture(ExactPosterior):
    """Under the hierarchical prior, each coefficient is normal given the smoothness."""

    def __init__(self, model: SequenceModel, rate: float) -> None:
        self._whitened = SmoothnessSampler(*model.whitened(), rate, noncentred=False)
        self._smoothness, log_masses = self._whitened.grid
        log_total = float(np.logaddexp.reduce(log_masses))
        self._weights = np.exp(log_masses - log_masses.max())
        self._weights /= self._weights.sum()
        size = self._whitened.data.size
        self.log_evidence = log_total + size * _log_likelihood_constant(model)
        self.mean, self.sd = np.empty((2, size))
        for batch in slices(size, BATCH):
            means, sds = self._conditionals(batch)
            self.mean[batch] = self._weights @ means
            self.sd[batch] = np.sqrt(self._weights @ (sds**2 + (means - self.mean[batch]) ** 2))

    def _conditionals(self, batch: slice) -> tuple[Floats, Floats]:
        """Means and sds given each smoothness on the grid, as rows."""
        data, gains = self._whitened.data[batch], self._whitened.gains[batch]
        log_scales = -np.outer(0.5 + self._smoothness, self._whitened.log_ranks[batch])
        scales = np.maximum(np.exp(log_scales), np.finfo(float).tiny)
        sds = scales / np.hypot(1, gains * scales)
        return data * gains * sds**2, sds

    def _quantiles(self, levels: Floats) -> Floats:
        from scipy.special import ndtr

        out = np.empty((levels.size, self.mean.size))
        for batch in slices(self.mean.size, BATCH):
            means, sds = self._conditionals(batch)
            for row, level in enumerate(levels):
                own = means + sds * NormalDist().inv_cdf(level)
                low, high = own.min(axis=0), own.max(axis=0)
                for _ in range(BISECTIONS):
                    middle = (low + high) / 2
                    with np.errstate(over="ignore"):
                        above = self._weights @ ndtr((middle - means) / sds) > level
                    low, high = np.where(above, low, middle), np.where(above, middle, high)
                out[row, batch] = low
        return out
