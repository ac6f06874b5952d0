"""Standard scores: draws from the posterior in one basis, less its mean and over its sd."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ...checks import Floats
from ...kernels.denoising import shrinkage
from . import prior
from .mixture import Component

# The share of a coefficient's variance that is drawn from its posterior. The rest is normal, as in
# an average over bases. Undiluted, the rare spikes would make a simultaneous band twice too wide.
TAIL_SHARE = 0.3


class Scores:
    """Curves of mean 0 and variance 1, with one basis' posterior correlations."""

    def __init__(self, component: Component, priors: Floats, tables: list[Floats]) -> None:
        data = [bands[1:].copy() for bands in component.data]
        variances, _ = component.shrink(tables)
        self._bases, self._priors = component.bases, priors.reshape(-1, prior.GAINS.size)
        self._shapes = [cells.shape for cells in component.cells]
        self._sd = np.sqrt(self._bases.variance_of_samples(variances))
        self._smooth_sd = np.sqrt(variances[-1][0, 0])
        cells, posteriors = [], []
        for level, (own, table) in enumerate(zip(component.cells, tables, strict=True)):
            noise = component.noise_variances[level][1:]
            columns = np.broadcast_arrays(data[level], noise, table[0, own], variances[level][1:])
            posteriors.append(np.stack(columns, axis=-1, dtype=np.float32).reshape(-1, 4))
            cells.append(own.ravel().astype(np.int32) + level * table.shape[1])
        self._cells, self._posteriors = np.concatenate(cells), np.concatenate(posteriors)

    def draw(self, generators: Sequence[np.random.Generator]) -> Floats:
        """One curve from each generator."""
        count = len(generators)
        uniforms, details = np.empty((2, count, self._cells.size))
        smooth = np.empty((count, *self._smooth_sd.shape))
        for index, generator in enumerate(generators):
            generator.random(out=uniforms[index])
            generator.standard_normal(out=details[index])
            generator.standard_normal(out=smooth[index])
        law = self._priors, prior.LIKELIHOODS, prior.GAINS
        shrinkage.deviate(self._cells, self._posteriors, *law, TAIL_SHARE, uniforms, details)
        # The draws take the place of the shifts.
        levels = []
        for bands, _, rows, columns in self._shapes:
            own, details = np.hsplit(details, [bands * rows * columns])
            levels.append(np.empty((1 + bands, count, rows, columns)))
            levels[-1][1:] = own.reshape(count, bands, rows, columns).swapaxes(0, 1)
        levels[-1][0] = smooth * self._smooth_sd
        bases = dataclasses.replace(self._bases, shifts=[*self._bases.shifts] * count)
        return bases.padding.crop(bases.synthesise(levels) / self._sd)
