"""The result of sampling."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..checks import Array
from ..models.base import Posterior
from ..store.base import Saved
from ..store.plan import Plan
from .chains import Chains
from .summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run(Chains):
    """Chains of draws, with their model and their diagnostics."""

    def __init__(self, saved: Saved, model: Posterior | Callable[[], Posterior]) -> None:
        super().__init__(saved)
        self._model = model

    @functools.cached_property
    def model(self) -> Posterior:
        """The posterior that was sampled. A file's is rebuilt only when asked for."""
        return self._model() if callable(self._model) else self._model

    @functools.cached_property
    def _summary(self) -> Summary:
        return Summary(self)

    def summary(self) -> Summary:
        """Means, quantiles, R-hat, ESS and Monte Carlo errors, with a verdict on convergence."""
        return self._summary

    def plot_trace(self, name: str = "f", indices: Array | list[int] | None = None) -> "Figure":
        """Traces and histograms of some scalars: by default, those that mix worst."""
        from .trace_plot import plot_trace

        return plot_trace(self, name, indices, self.summary)

    def __repr__(self) -> str:
        if not self.plan.variables:
            return f"<Run in {self.path}, whose task is still being prepared>"
        shapes = ", ".join(f"{name}{list(v.shape)}" for name, v in self.plan.variables.items())
        planned = f" of {self.plan.draws}" * (self.draws < self.plan.draws)
        place = f" in {self.path}" if self.path else ""
        return f"<Run of {self.chains} chains x {self.draws}{planned} draws: {shapes}{place}>"


class LazyRun(Run):
    """A run that is sampled when its draws are first asked for."""

    def __init__(self, model: Posterior, plan: Plan, sample: Callable[[], Run]) -> None:
        self._model, self.plan, self.path, self._sample = model, plan, None, sample

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_sample" not in vars(self):
            raise AttributeError(name)
        vars(self).update(vars(self._sample()))
        del self._sample
        return getattr(self, name)
