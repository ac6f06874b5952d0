"""Convergence: the statistics of single scalars, and the verdict on a whole run."""

import functools
import inspect
import itertools
import math
import traceback
import warnings
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..checks import Floats
from ..kernels.sampling import diagnostics as kernels
from ..kernels.sampling.screen import disagreement
from ..parallel import slices, threaded_map
from .chains import Chains, slab_threads, sorted_quantiles

COLUMNS = ("mean", "sd", "q05", "q50", "q95", "mcse", "ess_bulk", "ess_tail", "rhat")
# With fewer draws a chain, the statistics mean nothing.
FEWEST_DRAWS = 20
# A run as good as this is called unconverged at most this often, however many scalars it has.
GOOD_ESS, GOOD_SHARE, FALSE_ALARMS = 400.0, 0.25, 1e-3
LEAST_ESS, LEAST_SHARE = 50.0, 0.05
# The check after every run looks closely at this many suspects, at no more than this many draws.
SUSPECTS, SUSPECT_DRAWS, SUSPICION = 4, 2**16, 0.005
SCREEN_VALUES = 2**19


class ConvergenceWarning(UserWarning):
    """The chains disagree or barely move, so their draws may not describe the posterior."""


class Suspect(NamedTuple):
    """A scalar that may mix badly: its position among a variable's, its R-hat and bulk ESS."""

    flat: int
    rhat: float
    ess: float


def warn_of(problem: str | None) -> None:
    """Pass a run's problem, if it has one, on to the user's own line of code."""
    if problem:
        frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        ours = (frame.f_globals.get("__name__", "").startswith("fastpost.") for frame in frames)
        depth = sum(itertools.takewhile(bool, ours))
        message = f"the chains have not converged: {problem}; see run.summary()"
        warnings.warn(message, ConvergenceWarning, stacklevel=depth + 1)


def describe(series: Floats) -> Floats:
    """A row of `COLUMNS` for each scalar of draws shaped (scalar, chain, draw)."""
    count, chains, draws = series.shape
    pooled = series.reshape(count, -1)
    half = draws // 2
    split = np.delete(series, half, axis=2).reshape(count, -1) if draws % 2 else pooled
    quantiles = sorted_quantiles(np.sort(pooled), np.array([0.05, 0.5, 0.95]))
    found = np.full((count, 4), np.nan)
    if draws >= FEWEST_DRAWS:
        tails, scores = quantiles[:, ::2].copy(), _half_rank_scores(split.shape[1])
        kernels.diagnose(split, np.argsort(split), tails, 2 * chains, scores, found)
    sd = pooled.std(axis=1, ddof=int(pooled.shape[1] > 1))
    mcse = sd / np.sqrt(found[:, kernels.ESS_MEAN])
    rest = found[:, [kernels.ESS_BULK, kernels.ESS_TAIL, kernels.RHAT]]
    return np.column_stack([pooled.mean(axis=1), sd, quantiles, mcse, rest])


@functools.lru_cache(maxsize=1)
def _half_rank_scores(size: int) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)))


def moment_rhat(run: Chains, name: str) -> Floats:
    """The classic R-hat, which needs only running moments, and two chains."""
    means, variances = run.chain_moments(name)
    if run.chains == 1 or run.draws < FEWEST_DRAWS:
        return np.full(means.shape[1], np.nan)
    with np.errstate(all="ignore"):
        return np.asarray(np.sqrt(1 + means.var(axis=0, ddof=1) / variances.mean(axis=0)))


def _chi_squared_point(freedom: int, tail: float) -> float:
    """Wilson and Hilferty's approximation of the point that has this probability above it."""
    spread = 2 / (9 * freedom)
    return float(freedom * (1 - spread - NormalDist().inv_cdf(tail) * math.sqrt(spread)) ** 3)


def verdict(run: Chains, suspects: Callable[[str], list[Suspect]]) -> str | None:
    """What is wrong, if a variable's worst scalars mix worse than chance explains in this run.

    R-hat^2 - 1 is about chi-squared over the ESS, so the limit rises with the number of scalars.
    """
    if run.draws < FEWEST_DRAWS:
        return f"there are fewer than {FEWEST_DRAWS} draws"
    if lost := _lost_in_rounding(run):
        return lost
    if run.plan.independent:
        return None
    halves, total = 2 * run.chains, run.chains * run.draws
    point = _chi_squared_point(halves - 1, FALSE_ALARMS / (2 * _scalar_count(run)))
    limit = math.sqrt(1 + point * halves / (halves - 1) / min(GOOD_ESS, GOOD_SHARE * total))
    for name in run.plan.variables:
        for flat, rhat, ess in suspects(name):
            label = scalar_label(run, name, flat)
            if rhat > limit:
                return f"{label} has R-hat {rhat:.3f}, above this run's limit of {limit:.3f}"
            if ess < min(LEAST_ESS, LEAST_SHARE * total):
                return f"{label} has an effective sample size of only {ess:.0f}"
    return None


def worst_of(rhats: Floats, sizes: Floats) -> list[Suspect]:
    """The scalars with the largest R-hat and the least ESS. NaN is no sign of trouble."""
    rhats, sizes = np.nan_to_num(rhats).ravel(), np.nan_to_num(sizes, nan=np.inf).ravel()
    return [Suspect(int(at), rhats[at], sizes[at]) for at in (rhats.argmax(), sizes.argmin())]


def _lost_in_rounding(run: Chains) -> str | None:
    """Names a stored scalar whose spread is lost in single precision."""
    for name, kept in run.plan.kept.items() if run.plan.dtype == "float32" else ():
        mean, sd = (
            np.ravel(m if kept is None else m[kept]) for m in (run.mean(name), run.sd(name))
        )
        with np.errstate(over="ignore", invalid="ignore"):
            lost = (sd > 0) & ~(sd > 2 * np.spacing(abs(mean).astype(np.float32)))
        if lost.any():
            label = scalar_label(run, name, int(lost.argmax()))
            return f"float32 is too coarse for the draws of {label}, so store float64"
    return None


def _scalar_count(run: Chains) -> int:
    return sum(math.prod(variable.shape) for variable in run.plan.variables.values())


def scalar_label(run: Chains, name: str, flat: int) -> str:
    """Such as "f[12]", from a position among a variable's stored scalars (all, if none is)."""
    shape = run.plan.shapes().get(name, run.plan.variables[name].shape)
    index = list(map(int, np.unravel_index(flat, shape)))
    if (kept := run.plan.kept.get(name)) is not None:
        index[0] = int(kept[index[0]])
    return f"{name}{index}" if index else name


def screened(run: Chains, name: str) -> list[Suspect]:
    """The scalars on which the chains disagree most, for a small part of the cost of sampling."""
    if name not in run.plan.kept:
        rhats = moment_rhat(run, name)
        return worst_of(rhats, np.full(rhats.size, np.nan))
    draws, disagreement = run[name], _screen(run, name)
    limit = _chi_squared_point(2 * run.chains - 1, SUSPICION / _scalar_count(run))
    beyond = np.flatnonzero(disagreement > limit)
    suspects = []
    for flat in beyond[np.argsort(-disagreement[beyond])[:SUSPECTS]]:
        rows = slice(None, None, math.ceil(run.draws / SUSPECT_DRAWS))
        series = draws[(slice(None), rows, *np.unravel_index(flat, draws.shape[2:]))]
        row = dict(zip(COLUMNS, describe(np.array([series], np.float64))[0], strict=True))
        suspects.append(Suspect(int(flat), row["rhat"], row["ess_bulk"]))
    return suspects


def _screen(run: Chains, name: str) -> Floats:
    """How much each scalar's half-chains differ in place or in spread, on a few draws of each."""
    draws, halves = run[name], 2 * run.chains
    length = min(max(2**12 // _scalar_count(run), 16), 128, run.draws // 2)
    stride = run.draws // (2 * length)
    rows = slice(run.draws - 2 * length * stride, None, stride)
    width = max(SCREEN_VALUES // (halves * length * math.prod(draws.shape[3:])), 1)

    def of_slab(span: slice) -> Floats:
        slab = np.ascontiguousarray(draws[(slice(None), rows, span)[: draws.ndim]], np.float64)
        groups = slab.reshape(halves, length, -1)
        statistics = np.empty(groups.shape[2])
        disagreement(groups, np.sort(groups[:, 0], axis=0)[halves // 2], statistics)
        return statistics

    spans = slices(math.prod(draws.shape[2:3]), width)
    return np.concatenate(threaded_map(of_slab, spans, slab_threads(draws)))
