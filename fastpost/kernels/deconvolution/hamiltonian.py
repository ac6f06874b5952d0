"""The prior's share of the potential energy. The model's `hamiltonian` defines the symbols."""

from ..elementary import exp
from ..families import Density, log_density
from ..jit import Array, Floats, inline, kernel, summing_kernel

# Half the width of the difference that stands in for a derivative. It rounds off a density's
# cusp, and the acceptance test corrects for that.
DIFFERENCE = 0.05


@kernel
def stretch(offsets: Floats, bands: Array, shares: Floats, factors: Floats) -> None:
    """Fill in each coefficient's factor exp(share * its band's offset)."""
    for j in range(len(factors)):
        factors[j] = offsets[bands[j]]
    for j in range(len(factors)):
        factors[j] = exp(shares[j] * factors[j])


@inline
def _excess(family: Density, guide: Density, z: float) -> float:
    return log_density(guide, z) - log_density(family, z)


@summing_kernel
def add_excess(family: Density, guide: Density, z: Floats, slopes: Floats) -> float:
    """The sum of log(guide / family) at z. Its rough derivatives are added to `slopes`."""
    total = 0.0
    for j in range(len(z)):
        total += _excess(family, guide, z[j])
        rise = _excess(family, guide, z[j] + DIFFERENCE) - _excess(family, guide, z[j] - DIFFERENCE)
        slopes[j] += rise * (0.5 / DIFFERENCE)
    return total


@kernel
def gather_gradient(
    coefficients: Floats,
    misfit_slopes: Floats,
    prior_slopes: Floats,
    inverse_scales: Floats,
    bands: Array,
    shares: Floats,
    factors: Floats,
    gradient: Floats,
) -> None:
    """Apply the chain rule. `gradient` ends with one entry per band, which is added to."""
    size = len(coefficients)
    band, total = bands[0], 0.0
    for j in range(size):
        if bands[j] != band:
            gradient[size + band] += total
            band, total = bands[j], 0.0
        pull = prior_slopes[j] * inverse_scales[j]
        gradient[j] = (misfit_slopes[j] + pull) * factors[j]
        total += coefficients[j] * (shares[j] * misfit_slopes[j] - (1 - shares[j]) * pull)
    gradient[size + band] += total
