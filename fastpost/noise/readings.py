"""Which of the data's stationary power is noise: an average over readings, by their evidence.

White noise is a floor under the spectrum, and by default all above it is signal. Noise that was
filtered has no floor. Noise with a memory cannot be told from a rough signal, unless the user says.

Harm is the error over the true noise's variance. The estimate that expects least of it weights each
reading by its posterior over its variance, so the mean removes only what is surely noise. The band
takes the posterior itself.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from .frames import Frames
from .likelihood import DEPTH, LOG_STEP, MARGIN, Levels, Weighed, profiles_for
from .spectra import whitened

# More frames than this would add time, and little to the choice of a few parameters. Uneven ones
# each need whitening of their own.
MOST_FRAMES, MOST_UNEVEN = 96, 24
# Only a family's best few, whatever each frame's level, are weighed at every common level.
FINALISTS = 5
# The shares of frames in which a feature hides a stationary process, and a walk that is alone.
HIDDEN_SHARE, STRAY_SHARE = 0.1, 0.002
# A signal has faded where it adds less than this share to the noise. The band allows for other
# readings if they expect this much more noise than the mean removes.
FADED = 0.3
# Noise is not surely there if a signal is this many times above it at every degree, or if its
# expected variance is this many times what can safely be removed.
UNSURE = 8
# A signal can mimic noise with a memory, so once that is stated the profiles' prior is worth
# this many frames.
MEMORY_PRIOR = 24.0


class Reading(NamedTuple):
    """The noise's variance and its spectrum, None if it is flat. The `frames`, with their
    likelihoods under it, come with it if it may vary."""

    variance: float
    powers: Floats | None = None
    frames: tuple[Frames, Levels] | None = None

    @property
    def slow_power(self) -> float:
        """That at low frequencies, which smoothing leaves."""
        return self.variance * (1 if self.powers is None else float(self.powers[0]))


class Readings(NamedTuple):
    """The noise that is removed, if any surely is there, and that which the band must allow for."""

    noise: Reading | None
    rival: Reading | None = None


class _Candidate(NamedTuple):
    """A family's member. `logs` are those of its evidence, and of that times the means of
    1 / variance and of variance. The noise is the share `showing` of its highest contrast."""

    logs: Floats
    levels: Levels
    showing: float = 1.0
    powers: Floats | None = None


def read_white(frames: Frames, length: int, *, plain: bool) -> Readings:
    """White noise, under a signal unless the frames are `plain`."""
    profiles = profiles_for(length)
    profiles = profiles.chosen(profiles.variances[:, 0] == 1) if plain else profiles
    levels = Levels.of(Weighed.of(frames.contrasts[None], profiles), 0, profiles)
    return _judged([_Candidate(levels.moments(), levels)], [], frames)


def read(frames: Frames, kind: str) -> Readings:
    """`kind` is "white" or "correlated" if the user has said so."""
    profiles = profiles_for(frames.places.shape[1])
    weighed = Weighed.of(frames.contrasts[None], profiles)
    white = Levels.of(weighed, 0, profiles)
    # Most frames of a sparse signal are white noise from a low degree up, and that settles it.
    faded = profiles.variances[:, profiles.variances.shape[1] // 4] < 1 + FADED
    if weighed.chances[0] @ faded > 0.5 and kind != "correlated":
        return _judged([_Candidate(white.moments(), white)], [], frames)

    # A spectrum shows only in even frames, though uneven ones must do if the user says it is there.
    even = frames.even.mean() > 0.5
    rows = np.flatnonzero(frames.even | (not even))
    rows = rows[:: -(-rows.size // (MOST_FRAMES if even else MOST_UNEVEN))]
    some = frames.chosen(rows)
    plain = white.chosen(rows)
    if kind == "correlated":
        hidden = _louder(some, plain.scores)
        found = _finalists("filtered", some, hidden) + _finalists(
            "autoregressive", some, hidden, MEMORY_PRIOR
        )
        return _correlated(found, some)
    floors = [_Candidate(plain.moments(), plain)]
    floors += _finalists("walk", some, plain) + _finalists("background", some, plain)
    if kind == "white" or not even:
        return _judged(floors, [], some)
    hidden = _louder(some, np.max([own.levels.scores for own in floors], axis=0))
    filtered, memory = (_finalists(name, some, hidden) for name in ("filtered", "autoregressive"))
    # By default, noise with a memory counts as one more signal over the floor.
    evidence, inverse, _ = _total(floors)
    if _total(filtered)[1] > _total(floors + memory)[0] + inverse - evidence + MARGIN:
        return _correlated(filtered, some)
    # A floor that no frame reaches, and whose level scatters wildly, may be a filter's side lobes.
    lobes = (
        plain.floored.max() < 0.5 and max(floors, key=lambda own: own.logs[0]).levels.scatter > 0.5
    )
    possible = (
        _total(filtered + memory)[0] > (floors[0].logs[0] if lobes else evidence) - MARGIN / 2
    )
    return _judged(floors, (filtered + memory) * int(possible), some)


def _correlated(found: list[_Candidate], frames: Frames) -> Readings:
    chosen = [own._replace(logs=own.logs + _caution(own.logs[0], own.powers)) for own in found]
    return _judged(chosen, found, frames)


def _caution(evidence: Floats, powers: Floats | None) -> Floats:
    """What a spectrum's log weight gains in the mean's choice. Harm comes of overstating its power
    at low frequencies, where a signal's misfit passes for noise. So its evidence counts a third."""
    return -2 * evidence / 3 - (0 if powers is None else np.log(powers[..., 0]))


def _total(candidates: list[_Candidate]) -> Floats:
    return np.asarray(np.logaddexp.reduce([own.logs for own in candidates]))


def _judged(chosen: list[_Candidate], rivals: list[_Candidate], frames: Frames) -> Readings:
    """The mean goes by the `chosen` readings, and so does the band unless there are `rivals`."""
    evidence, inverse, mean = _total(chosen)
    chances, weights = np.exp([own.logs[:2] - (evidence, inverse) for own in chosen]).T
    showing = np.array([own.showing for own in chosen])
    # The less of a floor shows, the less is gained by risking that there is none.
    unsure = weights @ (showing < 1 / UNSURE) > (chances @ showing) ** 2 / 2
    unsure |= mean + inverse - 2 * evidence > np.log(UNSURE)
    levels = chosen[chances.argmax()].levels
    # Where no floor shows, the noise is at most all that the first reading finds.
    rivals = rivals or (chosen[:1] if unsure else chosen)
    noise = Reading(
        np.exp(evidence - inverse),
        _spectrum(chosen, 0),
        (frames, levels) if levels.scatter else None,
    )
    rivals_evidence, _, rivals_mean = _total(rivals)
    rival = Reading(np.exp(rivals_mean - rivals_evidence), _spectrum(rivals, 2))
    if unsure:
        return Readings(None, rival)
    return Readings(noise, rival if rival.slow_power > (1 + FADED) * noise.slow_power else None)


def _spectrum(candidates: list[_Candidate], moment: int) -> Floats | None:
    powers = [own.powers for own in candidates if own.powers is not None]
    weights = np.exp([own.logs[moment] for own in candidates] - _total(candidates)[moment])
    return weights @ np.array(powers) if powers else None


def _louder(frames: Frames, scores: Floats) -> Levels:
    """A feature can only add to the noise, so it excuses no frame that is quieter than that."""
    loudest = np.log(np.mean(frames.contrasts**2, axis=1))[:, None] / 2
    grid = np.arange(loudest.min() - DEPTH, loudest.max(), LOG_STEP)
    return Levels(
        (grid < loudest) * LOG_STEP / DEPTH, scores, grid[0], frames.contrasts.shape[1], 0 * scores
    )


def _finalists(name: str, frames: Frames, hidden: Levels, worth: float = 1.0) -> list[_Candidate]:
    """A family's, whose members share its prior. A frame that a feature fills has `hidden` levels.

    A walk with nothing else on it is the plainest signal with no floor, so it takes no profiles.
    """
    contrasts, jacobians, showing, powers = whitened(name, frames)
    profiles, alone = profiles_for(frames.places.shape[1]), name == "walk"
    profiles = profiles.chosen(np.arange(1) if alone else profiles.powers > 1)
    weighed = Weighed.of(contrasts, profiles, worth)
    share = STRAY_SHARE if alone else HIDDEN_SHARE
    strays = hidden.scores + np.log(share)
    scores = np.logaddexp(weighed.scores + jacobians + np.log1p(-share), strays)
    totals, found = scores.sum(axis=1), []
    safest = totals + _caution(totals, powers) - 2 * weighed.log_sigmas[..., 0].mean(axis=1)
    for k in np.unique(np.argsort([totals, safest])[:, -FINALISTS:]).tolist():
        levels = Levels.of(weighed, k, profiles).mixed(
            hidden, np.exp(strays - scores[k]), scores[k]
        )
        # Whitening flattens a signal too, so only a frame that is flat without it shows a floor.
        levels = replace(levels, floored=hidden.floored) if powers is None else levels
        logs = levels.moments() - np.log(len(contrasts))
        found.append(
            _Candidate(
                logs,
                levels,
                showing[k] if powers is None else 1,
                None if powers is None else powers[k],
            )
        )
    return found
