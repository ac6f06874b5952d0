"""Channels that share their parts: a sum of products of a component and its loadings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Array, Floats
from ...noise.counts import rate_at
from ..base import IndependentModel, Variable


class _Moments(NamedTuple):
    means: Floats
    variances: Floats


@dataclass(frozen=True, eq=False, repr=False)
class ComponentModel(IndependentModel, kind="components"):
    """f[p, c] = origin + place_units[p] channel_units[c] sum_k scores[k][p] loadings[k][c].

    A factor is a model or, where it is certain, an array. The channels lie along `axis` of an
    array of this `shape`. For `counts`, f is on Anscombe's scale.
    """

    scores: tuple[IndependentModel | Floats, ...]
    loadings: tuple[IndependentModel | Floats, ...]
    place_units: Floats
    channel_units: Floats
    origin: float
    shape: tuple[int, ...]
    axis: int
    counts: bool = False

    def variables(self) -> dict[str, Variable]:
        axes = range(len(self.shape))
        dims = ("channel" if axis == self.axis else f"axis_{axis}" for axis in axes)
        return {"f": Variable(self.shape, tuple(dims))}

    def moments(self) -> tuple[Floats, Floats]:
        a = _moments(self.scores, self.place_units / self.place_units.max())
        b = _moments(self.loadings, self.channel_units * self.place_units.max())
        mean = a.means.T @ b.means
        mean += self.origin
        # Scaled, so that no square overflows.
        unit = self.channel_units.max() * self.place_units.max()
        sd = np.vstack([a.variances, a.means**2 + a.variances]).T @ np.vstack(
            [(b.means / unit) ** 2, b.variances]
        )
        np.sqrt(sd, out=sd)
        sd *= unit
        if self.counts:
            mean, sd = rate_at(mean), (rate_at(mean + sd) - rate_at(mean - sd)) / 2
            sd += 1 / mean.size  # Even where none was seen, there may be one count in all.
        return self.unfolded(mean), self.unfolded(sd)

    def draw(self, seeds: Array) -> Floats:
        def drawn(factors: tuple[IndependentModel | Floats, ...], side: int) -> Floats:
            rows = [
                np.broadcast_to(own, (len(seeds), own.size))
                if isinstance(own, np.ndarray)
                else own.draw(np.insert(seeds, 1, 2 * k + side, axis=1)).reshape(len(seeds), -1)
                for k, own in enumerate(factors)
            ]
            return np.stack(rows, axis=1)

        parts = (self.place_units * drawn(self.scores, 0)).swapaxes(1, 2)
        curves = self.origin + parts @ (self.channel_units * drawn(self.loadings, 1))
        return self.unfolded(rate_at(curves) if self.counts else curves)

    def unfolded(self, matrices: Array) -> Array:
        """From places by channels to the data's shape. Leading axes stay in front."""
        places = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        arrays = matrices.reshape(*matrices.shape[:-2], *places, -1)
        return np.moveaxis(arrays, -1, self.axis - len(self.shape))


def _moments(factors: tuple[IndependentModel | Floats, ...], units: Floats) -> _Moments:
    """A row for each factor. The variances are in units of the largest."""
    pairs = [(own, 0 * own) if isinstance(own, np.ndarray) else own.moments() for own in factors]
    means, sds = (np.reshape(each, (len(factors), -1)) for each in zip(*pairs, strict=True))
    return _Moments(means * units, (sds * units / units.max()) ** 2)
