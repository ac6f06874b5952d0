"""Which of the data's stationary power is noise.

White noise is a floor under the spectrum, and by default all above it is signal. Noise that was
filtered has no floor. Noise with a memory cannot be told from a rough signal, unless the user says.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array, Floats
from .frames import Frames
from .likelihood import MARGIN, Evidence, Profiles, profiles_for
from .spectra import spectra_of

# More frames than this would add time, and little to the choice of a few parameters.
MOST_FRAMES = 96
# The share of frames in which a sharp feature hides correlated noise.
HIDDEN_SHARE = 0.1
# Noise alone seldom leaves a frame with less than this share of the usual energy.
QUIET = 0.05
# A signal has faded where it adds less than this share to the noise.
FADED = 0.3
# Filtered noise is found unasked, and too much of it erases signal. So it must gain this much.
PLAIN = 3 * MARGIN


class Reading(NamedTuple):
    """A spectrum, None if it is flat, with the frames' log likelihood under it.

    Whitened contrasts are noise plus one of the `allowed` profiles, with these chances.
    """

    score: float
    powers: Floats | None
    whitener: Floats | None
    allowed: Array
    chances: Floats

    @property
    def falls(self) -> bool:
        return self.powers is not None and self.powers[0] > self.powers[-1]


class Readings(NamedTuple):
    """The noise that is removed, if any surely is there, and that which the band must allow for."""

    noise: Reading | None
    rival: Reading | None


def noise_alone(length: int) -> Reading:
    """That of frames which are known to hold no signal."""
    return Reading(0.0, None, None, np.arange(len(profiles_for(length).chances)) == 0, np.ones(1))


def read(frames: Frames, length: int, kind: str) -> Readings:
    """`kind` is "white" or "correlated" if the user has said so."""
    frames, profiles = frames.some(MOST_FRAMES), profiles_for(length)
    contrasts, every = frames.contrasts, np.ones(len(profiles.chances), bool)
    scores, chances = Evidence.of(contrasts, profiles, every).scores(learnt=True)
    white = Reading(scores.sum(), None, None, every, chances)
    # Most frames of a sparse signal are white noise from a low degree up, and that settles it.
    level = profiles.variances[:, contrasts.shape[1] // 4] < 1 + FADED
    if chances @ level > 0.5 and kind != "correlated":
        return Readings(white, None)

    rival = None
    # A spectrum shows only in even frames, though uneven ones must do if the user says it is there.
    even = (
        frames.even
        if frames.even.mean() > HIDDEN_SHARE
        else np.full(len(scores), kind == "correlated")
    )
    if kind != "white" and even.any():
        correlated = _correlated(contrasts[even], scores[even], profiles, kind == "correlated")
        if correlated.noise is not None:
            return correlated
        rival = correlated.rival
    rough = Evidence.of(contrasts, profiles, profiles.hiding & (profiles.powers <= 2)).scores(
        learnt=True
    )
    if white.score > rough[0].sum() + MARGIN:
        return Readings(white, rival)
    # Where no floor shows, the noise is at most all that there is in the highest degrees.
    showing = profiles.variances[:, -1] <= 2
    chances = profiles.chances[showing] / profiles.chances[showing].sum()
    return Readings(None, rival or white._replace(allowed=showing, chances=chances))


def _correlated(contrasts: Floats, white: Floats, profiles: Profiles, stated: bool) -> Readings:
    """Correlated noise that surely is there, or may be. `white` has each frame's score without."""
    filtered = _best("filtered", contrasts, profiles, learnt=False, fallback=white)
    remembering = _best("autoregressive", contrasts, profiles, learnt=not stated)
    if max(filtered.score + MARGIN, remembering.score) < white.sum() + MARGIN:
        return Readings(remembering if stated else None, None)
    floored = _best("floored", contrasts, profiles, learnt=True).score
    least = white.sum() + MARGIN if stated else max(white.sum(), remembering.score) + PLAIN
    if filtered.score > least and (
        filtered.score > floored + MARGIN or _falls_at_the_top(contrasts, profiles)
    ):
        return Readings(filtered, None)
    if stated:
        return Readings(remembering, None)
    if filtered.score > min(least, max(white.sum(), floored, remembering.score)):
        return Readings(None, filtered)
    possible = remembering.falls and remembering.score > max(white.sum() + MARGIN, floored - MARGIN)
    return Readings(None, remembering if possible else None)


def _falls_at_the_top(contrasts: Floats, profiles: Profiles) -> bool:
    """Whether filtered noise wins in the top quarter of degrees, where a signal has least say."""
    top = -(-contrasts.shape[1] // 4)
    white = Evidence.of(contrasts[:, -top:], profiles, slice(None)).scores(learnt=True)[0]
    filtered = _best("filtered", contrasts, profiles, learnt=False, top=top, fallback=white)
    floored = _best("floored", contrasts, profiles, learnt=False, top=top)
    return bool(filtered.score > max(white.sum() + MARGIN, floored.score))


def _best(
    family: str,
    contrasts: Floats,
    profiles: Profiles,
    *,
    learnt: bool,
    top: int = 0,
    fallback: Floats | None = None,
) -> Reading:
    """A family's best spectrum, judged by all the contrasts or the `top` ones."""
    allowed = (profiles.powers > 1) & ~profiles.hiding
    spectra = spectra_of(family, profiles.length)
    whiteners = spectra.whiteners[:, -top:, -top:]
    whitened = contrasts[:, -top:] @ whiteners.swapaxes(1, 2)
    scores, chances = Evidence.of(whitened, profiles, allowed).scores(learnt=learnt)
    scores += np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    if fallback is not None:
        # A feature can only add to the noise, so it does not excuse a frame that is far quieter.
        energies = np.mean(contrasts**2, axis=1)
        fallback = np.where(energies > QUIET * np.median(energies), fallback, -np.inf)
        scores = np.logaddexp(scores + np.log1p(-HIDDEN_SHARE), fallback + np.log(HIDDEN_SHARE))
    totals = scores.sum(axis=1)
    # A signal can only add to the noise that is found, so of the spectra that fit about as well,
    # that with the least noise is taken. Learnt profiles have made that allowance already.
    levels = np.median(np.mean(whitened[..., -whitened.shape[2] // 3 :] ** 2, axis=2), axis=1)
    slack = 0 if learnt else MARGIN / 2 if fallback is None else PLAIN
    best = np.where(totals >= totals.max() - slack, levels, np.inf).argmin()
    chances = chances[best] if learnt else chances
    return Reading(totals.max(), spectra.powers[best], whiteners[best], allowed, chances)
