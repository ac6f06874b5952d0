"""Many signals along one axis of an array, each denoised on its own."""

import collections
import functools
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import cast

import numpy as np

from ...blas import one_blas_thread
from ...checks import Floats
from ...models.base import IndependentModel
from ...models.denoising.model import BatchModel
from ...parallel import slices, threaded_map
from ...progress import Progress
from .notes import named
from .signal import Denoised, Denoiser

# Signals go through the kernels together, up to so many points in all, which stay in cache.
STACKED_POINTS = 2**13


def denoise_batch(
    denoiser: Denoiser, values: Floats, sd: Floats | None, axis: int, executor: Executor | None
) -> Denoised:
    """The signals' posteriors as one, by the executor if there is one and else by threads."""
    signals = list(signals_along(values, axis))
    sds = [None] * len(signals) if sd is None else list(signals_along(sd, axis))
    stacks = slices(len(signals), max(STACKED_POINTS // values.shape[axis], 1))
    jobs = [(signals[stack], sds[stack]) for stack in stacks]
    run = functools.partial(_run, denoiser.alone())
    with Progress("denoising", len(signals)) as bar:

        def counted(stack: list[Denoised]) -> list[Denoised]:
            bar.advance(len(stack))
            return stack

        if executor is None:
            done = threaded_map(lambda job: counted(run(job)), jobs, denoiser.settings.threads)
        else:
            done = list(map(counted, executor.map(run, jobs)))
    results = [result for stack in done for result in stack]
    model = BatchModel(
        tuple(cast(IndependentModel, result.model) for result in results), values.shape, axis
    )
    sigma = model.joined([result.sigma for result in results])
    return Denoised(
        model,
        sigma,
        model.joined([result.outliers for result in results]),
        batch_notes([result.notes for result in results], model),
    )


def batch_notes(each: list[tuple[str, ...]], model: BatchModel) -> tuple[str, ...]:
    """Each note once, with the signals that it concerns."""
    concerned, others = collections.defaultdict(list), np.delete(model.shape, model.axis)
    for index, notes in enumerate(each):
        for note in notes:
            concerned[note].append(index)
    return tuple(
        f"{len(own)} of {len(each)} signals, at index "
        f"{named(np.transpose(np.unravel_index(own, others.tolist())))}: {note}"
        for note, own in concerned.items()
    )


@one_blas_thread()
def _run(denoiser: Denoiser, job: tuple[list[Floats], Sequence[Floats | None]]) -> list[Denoised]:
    return denoiser.together(*job)


def signals_along(values: Floats, axis: int) -> Floats:
    return np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])
