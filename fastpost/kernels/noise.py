"""The loops of the noise's model: the likelihood of its level, and the search for spikes."""

from .elementary import exp, log
from .jit import Array, Floats, inline, kernel, summing_kernel


@summing_kernel
def weigh_profiles(
    degrees: int,
    log_determinants: Floats,
    squares: Floats,
    shares: Floats,
    scores: Floats,
    chances: Floats,
) -> None:
    """Turn mean `squares`, by (reading, frame, profile), into log sigmas, and fill the rest.

    The `chances` come in as the prior, whose sum is its worth in frames. They are learnt by
    Dirichlet's rule: once from all the frames, and then for each frame from the others.
    """
    count, size = squares.shape[1:]
    for row in range(len(squares)):
        prior, learnt = chances[row].copy(), chances[row]
        first, second, worth = prior.copy(), prior.copy(), prior.sum()
        for frame in range(count):
            own, logs = squares[row, frame], shares[row, frame]
            for k in range(size):
                own[k] = log(own[k]) / 2
                logs[k] = -degrees * own[k] - log_determinants[k] / 2
            top = scores[row, frame] = logs.max()
            for k in range(size):
                logs[k] = exp(max(logs[k] - top, -200.0))
            _add_posterior(logs, prior, first)
        for frame in range(count):
            _add_posterior(shares[row, frame], first, second)
        for frame in range(count):
            own, mass, total = shares[row, frame], 0.0, 0.0
            for k in range(size):
                mass += own[k] * first[k]
            for k in range(size):
                own[k] *= max(second[k] - own[k] * first[k] / mass, prior[k])
                total += own[k]
            for k in range(size):
                own[k] /= total
            scores[row, frame] += log(total / (count - 1 + worth))
        for k in range(size):
            learnt[k] = second[k] / (count + worth)


@summing_kernel
def _add_posterior(likelihoods: Floats, chances: Floats, totals: Floats) -> None:
    mass = 0.0
    for k in range(chances.size):
        mass += likelihoods[k] * chances[k]
    for k in range(chances.size):
        totals[k] += likelihoods[k] * chances[k] / mass


@kernel
def spread_over_levels(
    places: Floats, shares: Floats, hiding: Array, density: float, masses: Floats
) -> None:
    """Add each share to the two levels around its place or, if it is `hiding`, to all below."""
    for frame in range(len(masses)):
        own = masses[frame]
        for profile in range(hiding.size):
            place, share = min(places[frame, profile], own.size - 1.0), shares[frame, profile]
            if hiding[profile]:
                for level in range(int(place)):
                    own[level] += density * share
            elif 0 <= place < own.size - 1:
                own[int(place)] += share * (int(place) + 1 - place)
                own[int(place) + 1] += share * (place - int(place))


@inline
def _suggestions(series: Floats, places: Floats, k: int, step: int) -> tuple[float, float]:
    """A neighbour's value, and that at k of the line through it and the next. Ends look inward."""
    if not 0 <= k + step < series.size:
        step = -step
    near = k + step
    far = min(max(near + (1 if step > 0 else -1), 0), series.size - 1)
    run = places[near] - places[far]
    slope = (series[near] - series[far]) / run if run != 0 else 0.0
    return series[near], series[near] + slope * (places[k] - places[near])


@kernel
def fill_protrusions(series: Floats, places: Floats, protrusions: Floats) -> None:
    """How far each value lies beyond all that its neighbours suggest, alone or with one of them.

    They suggest their own values and the lines through them, which covers a jump and the top of a
    smooth peak. A value counts only if it passes those lines by more than they pass the neighbours.
    """
    for k in range(series.size):
        protrusions[k] = 0.0
        for left, right in ((1, 1), (1, 2), (2, 1)):
            a, from_left = _suggestions(series, places, k, -left)
            b, from_right = _suggestions(series, places, k, right)
            sign = 1.0 if series[k] > a else -1.0
            near = max(sign * a, sign * b)
            far = max(near, sign * from_left, sign * from_right)
            beyond = sign * series[k] - far
            if beyond > max(far - near, abs(protrusions[k])):
                protrusions[k] = sign * beyond
