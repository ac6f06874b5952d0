"""What is known of the noise on some data."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats

# The frequencies, in cycles a sample, at which spectra are given.
FREQUENCIES = (np.arange(1024) + 0.5) / 2048
# A datum rules out a signal that is so many of its sds away.
RULED_OUT = 5.0


class VarianceLaw(NamedTuple):
    """The variance floor + gain (f - origin)^power for f above the origin, all in `unit`s."""

    floor: float
    gain: float
    origin: float
    power: float
    unit: float = 1.0

    def sd(self, signal: Floats) -> Floats:
        height = np.maximum(signal - self.origin, 0) / self.unit
        return self.unit * np.sqrt(self.floor + self.gain * height**self.power)

    def allowed(self, signal: Floats, y: Floats) -> Floats:
        """The estimate, but no higher than each datum permits. Blur carries it far past a cliff."""
        return np.asarray(np.fmin(signal, y + RULED_OUT * self.sd(y)))


@dataclass(frozen=True)
class Noise:
    """Stationary noise of variance 1, times `sd` at each point.

    `spectra` has a row for each axis, of mean 1, and their product is the noise's own. It is None
    for white noise. With a `law`, the sd follows the signal. If it is `rounded`, it shows only as
    flicks between levels.

    Where the data cannot tell noise from a rough signal, `sd` is only what is surely noise, and
    `rival` is the noise under the other reading.
    """

    sd: Floats
    spectra: Floats | None = None
    law: VarianceLaw | None = None
    rival: "Noise | None" = None
    rounded: bool = False

    @property
    def constant(self) -> bool:
        return bool(self.sd.min() == self.sd.max())

    def spectrum(self, frequencies: Array, axis: int = -1) -> Floats:
        """Its relative power at these frequencies along an axis."""
        if self.spectra is None:
            return np.ones(np.shape(frequencies))
        return np.asarray(np.interp(abs(frequencies), FREQUENCIES, self.spectra[axis]))

    def at(self, index: Array) -> "Noise":
        """The noise at these points."""
        return replace(self, sd=self.sd[index], rival=self.rival and self.rival.at(index))

    def under(self, signal: Floats, y: Floats) -> "Noise":
        """The noise on y, given this estimate of its signal."""
        law = self.law
        return self if law is None else replace(self, sd=law.sd(law.allowed(signal, y)))

    def scaled(self, unit: float, centre: float = 0.0) -> "Noise":
        """The noise on centre + unit * data."""
        law = self.law and self.law._replace(
            unit=self.law.unit * unit, origin=centre + unit * self.law.origin
        )
        rival = self.rival and self.rival.scaled(unit, centre)
        return replace(self, sd=self.sd * unit, law=law, rival=rival)
