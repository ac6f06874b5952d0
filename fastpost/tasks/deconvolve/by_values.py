"""Deconvolution by a kernel that is given by its values, which may be noisy."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from ...checks import Floats
from ...models.deconvolution.maps import BlurMap
from ...models.deconvolution.signals import SignalSolver
from ...models.deconvolution.solver import Solver
from ...noise.likelihood import MARGIN
from ...wavelets import Shape
from .kernel import Kernel, effects_of, narrowed, pedestal_of, unwrapping_shift
from .noise import Measured, Settled
from .parameters import FEWEST_EDGES
from .recovery import LinearTask, Recovered, check_size, widened

# A mean that passes the data's range at both ends, by these shares of it, may be ringing or surely
# is, if a kernel of this much of the width explains the data better.
SUSPECT_SWING, ABSURD_SWING, NARROWING = 0.5, 3.0, 0.7
LEAST_SHARE = 0.05
# The kernel and the function are improved in turn, until the kernel moves by less than this many
# of its sds in any direction.
MOST_TURNS, SETTLED = 6, 1.0


class _Prepared(NamedTuple):
    """The kernel as it is used, its blur, and what to tell the user of them."""

    kernel: Kernel
    blur: BlurMap
    span: tuple[slice, ...]
    shift: Shape
    notes: tuple[str, ...]
    details: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Deconvolve(LinearTask, kind="deconvolve"):
    """`kernel_sd` is None for a kernel of counts, and `origin` for the kernel's peak."""

    kernel: Floats
    kernel_sd: Floats | None
    origin: Shape | None
    periodic: bool
    normalise: bool

    @functools.cached_property
    def _prepared(self) -> _Prepared:
        shape, shift = self.kernel.shape, unwrapping_shift(self.kernel, self.shape, self.periodic)
        axes, notes = range(len(shape)), []
        sd = None if self.kernel_sd is None else np.roll(self.kernel_sd, shift, axes)
        values = np.roll(self.kernel, shift, axes)
        best, pedestal = Kernel.measured(values, sd), pedestal_of(values)
        if level := pedestal.flat[abs(pedestal).argmax()]:
            best = replace(best, values=best.values - pedestal)
            notes.append(f"The kernel stands on a pedestal of {level:.4g}, which was taken off.")
        total = best.total() if self.normalise else None
        best = best if total is None else best.normalised(total)
        # A kernel that is drawn on a canvas of the image's size has the canvas's centre as origin.
        index = tuple(length // 2 for length in shape)
        if not (
            len(shape) > 1 and shape == self.shape and best.surrounds(_moved(index, shift, shape))
        ):
            index = _moved(best.peak(), -np.array(shift), shape)
        index = self.origin or index
        span = best.support(_moved(index, shift, shape))
        centre = tuple(
            np.subtract(_moved(index, shift, shape), [own.start for own in span]).tolist()
        )
        blur = BlurMap.of(best.values[span].copy(), centre, self.shape, self.periodic)
        check_size(math.prod(blur.domain))
        origin = index[0] if len(index) == 1 else index
        notes.insert(0, _kernel_note(origin, total, self.normalise))
        details = {"origin": origin, "normalisation": total or 1.0}
        return _Prepared(best, blur, span, shift, tuple(notes), details)

    def recovered(self, data: Measured, threads: int | None) -> Recovered:
        kernel, blur, span, shift, notes, details = self._prepared
        solver, settled = self.settled(blur, data, None, threads)
        if kernel.errors is not None and isinstance(solver, SignalSolver) and self.axis is None:
            kernel, solver, settled = _improved(kernel, span, solver, settled)
        solver, settled, of_width = _checked_width(solver, settled)
        blur, notes = cast(BlurMap, solver.operator), notes + of_width
        result = self.finished(data, solver, settled)
        if kernel.errors is not None:
            result = widened(
                result, effects_of(kernel.errors[:, *span], blur, settled.solution.mean)
            )
        shown = kernel.rolled(-np.array(shift)).as_fit(details["origin"])
        return result._replace(notes=notes + result.notes, details=details, kernel=shown)


def _checked_width(solver: Solver, settled: Settled) -> tuple[Solver, Settled, tuple[str, ...]]:
    """A kernel that is too wide makes the mean swing both ways, far beyond the data.

    Where the swings are absurd, the kernel is drawn in for as long as the data allow.
    An image has no evidence to say so, and is judged by its swings alone.
    """
    blur, share, notes = cast(BlurMap, solver.operator), 1.0, cast(tuple[str, ...], ())
    advice = "Check its width and its spacing, or let the data find its width, with theta."
    low, high = np.nanmin(settled.y), np.nanmax(settled.y)
    while share > LEAST_SHARE:
        mean = settled.solution.mean[blur.shown] * blur.kernel.sum()
        lesser, greater = np.sort(np.clip([low - mean.min(), mean.max() - high], 1e-100, None))
        swing = lesser / (high - low or 1)
        # A bright point swings mostly one way, and raises no suspicion.
        if swing < (SUSPECT_SWING * greater / lesser if share == 1 else SUSPECT_SWING / 10):
            break
        kernel = narrowed(blur.kernel, blur.origin, share * NARROWING)
        narrower = solver.with_operator(replace(blur, kernel=kernel))
        rival = settled.refitted(narrower, warm=False)
        # Once the given width is ruled out, the narrower kernel has the benefit of the doubt.
        needed = 2 * MARGIN if share == 1 else -2 * MARGIN
        if rival.solution.log_evidence <= settled.solution.log_evidence + needed:
            break
        if swing < ABSURD_SWING and share == 1:
            return solver, settled, (f"The kernel may be too wide for these data. {advice}",)
        solver, settled, share = narrower, rival, share * NARROWING
        notes = (
            "The kernel is too wide for these data, which have finer detail than it passes. The "
            f"fit takes it at {share:.2g} of its width, and the band does not allow for that. "
            f"{advice}",
        )
    return solver, settled, notes


def _improved(
    kernel: Kernel, span: tuple[slice, ...], solver: SignalSolver, settled: Settled
) -> tuple[Kernel, Solver, Settled]:
    """The kernel in the light of the signal's sharp edges, each of which shows its running sum.

    Its error is a sum of its examples, with independent normal weights.
    """
    blur, errors = solver.operator, kernel.errors
    assert isinstance(blur, BlurMap)
    assert errors is not None
    directions, weights = errors / math.sqrt(len(errors)), np.zeros(len(errors))
    blurs = [replace(blur, kernel=direction) for direction in directions[:, *span]]
    best: tuple[Kernel, Solver, Settled] = kernel, solver, settled
    least, values = settled.solution.log_evidence, kernel.values
    for _ in range(MOST_TURNS):
        edges, score, information = solver.edge_information(
            settled.y,
            settled.noise,
            settled.solution,
            lambda f: np.array([own.apply(f) for own in blurs]),
        )
        precisions, axes = np.linalg.eigh(information + np.eye(weights.size))
        step = axes.T @ (score - weights) / precisions
        evidence = settled.solution.log_evidence - float(weights @ weights) / 2
        if edges >= FEWEST_EDGES and evidence >= least:
            left = (axes / np.sqrt(precisions)) @ axes.T
            best, least = (Kernel(values, left @ errors), solver, settled), evidence
        if not edges or np.max(abs(step) * np.sqrt(precisions)) < SETTLED:
            break
        weights = weights + axes @ step
        values = kernel.values + weights @ directions
        solver = solver.with_operator(replace(blur, kernel=values[span]))
        settled = settled.refitted(solver, warm=False)
    return best


def _moved(index: Shape, shift: Any, shape: Shape) -> Shape:
    return tuple(map(int, np.add(index, shift) % shape))


def _kernel_note(origin: int | Shape, total: float | None, normalise: bool) -> str:
    if total is not None:
        scaling = f"was divided by its sum, {total:.6g}"
    else:
        scaling = "was not normalised" + ", because its sum is near zero" * bool(normalise)
    return f"The kernel's origin is index {origin}, and it {scaling}."
