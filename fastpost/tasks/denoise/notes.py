"""What a fit says of the noise that it found."""

import numpy as np

from ...checks import Array
from ...noise.model import Noise
from ...noise.tails import Tails

# So many outliers or signals are named.
NAMED = 5
CORRELATED = 'The noise is correlated. If that is signal, pass noise="white".'
VARYING = "The noise level varies, and the band follows it."


def noise_notes(noise: Noise) -> tuple[str, ...]:
    notes = []
    if noise.rival is not None:
        white = 'noise="white"' if noise.sd.any() else "sigma"
        notes.append(
            "The data cannot tell a rough signal from noise. The mean keeps it, and the band "
            f'allows for either. To settle it, pass {white} or noise="correlated".'
        )
    elif not noise.sd.any():
        notes.append("No noise was found, so the fit is the data. Pass sigma if there is some.")
    if noise.spectra is not None:
        notes.append(CORRELATED)
    if not noise.constant:
        notes.append(VARYING)
    return tuple(notes)


def named(indices: Array) -> str:
    """The first few rows of indices."""
    words = [str(tuple(own) if own[1:] else own[0]) for own in indices[:NAMED].tolist()]
    return ", ".join(words) + " and others" * (len(indices) > NAMED)


def tail_notes(tails: Tails | None, outliers: Array, kind: str) -> tuple[str, ...]:
    if tails is not None:
        return (
            f"The noise has heavy tails, like Student's t{tails.df:g}: outliers are discounted.",
        )
    if not (count := int(outliers.sum())):
        return ()
    spikes = f"{count} lone spike{'s' * (count > 1)}, at index {named(np.argwhere(outliers))}"
    if kind == "robust":
        return (f"Removed {spikes}.",)
    if kind == "poisson":
        return (f"Kept {spikes}. If such are outliers and not lines, mark them as missing.",)
    return (f'Kept {spikes}. If such are outliers and not lines, pass noise="robust".',)
