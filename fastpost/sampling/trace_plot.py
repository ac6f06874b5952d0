"""Trace plots."""

import math
from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from ..checks import Array, InputError
from .chains import Chains
from .diagnostics import scalar_label
from .summary import Summary

TRACES, MOST_POINTS = 4, 4000


def plot_trace(
    run: Chains, name: str, indices: Array | list[int] | None, summary: Callable[[], Summary]
) -> Figure:
    """A row for each chosen position among the variable's stored scalars."""
    if name not in run.plan.kept or run.draws == 0:
        raise InputError(f"the run has no stored draws of {name!r} to plot")
    draws, stride = run[name], math.ceil(run.draws / MOST_POINTS)
    if indices is None:
        indices = np.sort(np.argsort(summary()[name]["ess_bulk"].ravel())[:TRACES])
    indices = np.atleast_1d(indices)
    figure = plt.figure(figsize=(9, 0.6 + 1.6 * len(indices)), layout="constrained")
    axes = figure.subplots(len(indices), 2, sharey="row", width_ratios=(5, 1), squeeze=False)
    for flat, (trace, histogram) in zip(indices, axes, strict=True):
        place = np.unravel_index(flat, draws.shape[2:])
        chains = draws[(slice(None), slice(None, None, stride), *place)]
        trace.plot(np.arange(0, run.draws, stride), chains.T, linewidth=0.5, alpha=0.7)
        trace.set_ylabel(scalar_label(run, name, flat))
        histogram.hist(chains.T, bins=40, histtype="step", orientation="horizontal")
        histogram.set_xticks([])
    axes[-1, 0].set_xlabel("draw")
    return figure
