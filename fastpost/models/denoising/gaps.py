"""The part of a curve's error that comes from not being observed."""

from dataclasses import dataclass

import numpy as np

from ...checks import Array, Floats
from ...values import Value


@dataclass(frozen=True, eq=False, repr=False)
class Gaps(Value, kind="gap_errors"):
    """Each connected gap, known by its label, moves by one standard normal times `sds`."""

    labels: Array
    sds: Floats

    @classmethod
    def of(cls, variance: Floats) -> "Gaps":
        from scipy.ndimage import label

        return cls(label(variance > 0)[0], np.sqrt(variance))

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.asarray(self.sds * rng.standard_normal(self.labels.max() + 1)[self.labels])
