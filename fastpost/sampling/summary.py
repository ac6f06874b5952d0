"""The table of a run's statistics."""

import math
from typing import Any

import numpy as np

from ..checks import Floats
from ..models.base import ACCEPTANCE
from . import diagnostics
from .chains import Chains
from .diagnostics import COLUMNS

# A longer variable shows only the scalars that mix worst.
ROWS_SHOWN = 8
FORMATS = dict.fromkeys(COLUMNS, ".4g") | {"ess_bulk": ".0f", "ess_tail": ".0f", "rhat": ".3f"}


class Summary:
    """`summary["f"]["rhat"]` is an array over the stored scalars, as is each of `COLUMNS`.

    NaN marks what cannot be known: the ESS of a constant, or quantiles of draws not stored.
    `problem` says why the run has not converged, and `rows` are the scalars that get printed.
    """

    def __init__(self, run: Chains) -> None:
        self.chains, self.draws, self.planned = run.chains, run.draws, run.plan.draws
        self.acceptance, self.independent = run.acceptance, run.plan.independent
        self.tables: dict[str, dict[str, Floats]] = {}
        self.rows: dict[str, dict[str, float]] = {}
        if run.plan.kept:
            run[ACCEPTANCE][:]  # Damage shows as draws are read whole, and the rest are read below.
        for name in run.plan.variables if run.draws else ():
            statistics = _statistics(run, name)
            shape = run.plan.shapes().get(name, run.plan.variables[name].shape)
            self.tables[name] = dict(zip(COLUMNS, statistics.reshape(-1, *shape), strict=True))
            for index in np.sort(np.argsort(-np.nan_to_num(statistics[-1]))[:ROWS_SHOWN]):
                row = dict(zip(COLUMNS, statistics[:, index].tolist(), strict=True))
                self.rows[diagnostics.scalar_label(run, name, index)] = row
        self.problem = diagnostics.verdict(
            run, lambda name: diagnostics.worst_of(self[name]["rhat"], self[name]["ess_bulk"])
        )
        if not (self.problem or self.independent) and math.isnan(self.largest_rhat):
            self.problem = "nothing to judge by: that takes moving draws, or two chains' moments"

    def __getitem__(self, name: str) -> dict[str, Floats]:
        return self.tables[name]

    @property
    def converged(self) -> bool:
        return self.problem is None

    @property
    def least_ess(self) -> float:
        """The smallest bulk or tail ESS."""
        return float(np.fmin.reduce(self._all("ess_bulk", "ess_tail")))

    @property
    def largest_rhat(self) -> float:
        return float(np.fmax.reduce(self._all("rhat")))

    def _all(self, *columns: str) -> Floats:
        found = [table[column].ravel() for table in self.tables.values() for column in columns]
        return np.concatenate([[np.nan], *found])

    def to_dict(self) -> dict[str, Any]:
        """What is printed, ready for JSON."""
        return {
            "chains": self.chains,
            "draws": self.draws,
            "planned_draws": self.planned,
            "converged": self.converged,
            "independent": self.independent,
            "problem": self.problem,
            "largest_rhat": _finite(self.largest_rhat),
            "least_ess": _finite(self.least_ess),
            "acceptance": self.acceptance.tolist(),
            "rows": {
                label: {column: _finite(value) for column, value in values.items()}
                for label, values in self.rows.items()
            },
        }

    def __repr__(self) -> str:
        planned = f" of {self.planned}" if self.draws < self.planned else ""
        rates = " ".join(f"{rate:.2f}" for rate in self.acceptance)
        lines = [f"{self.chains} chains x {self.draws}{planned} draws, acceptance {rates}"]
        cells = [
            [label, *(format(values[column], FORMATS[column]) for column in COLUMNS)]
            for label, values in self.rows.items()
        ]
        if cells:
            widths = [max(map(len, column)) for column in zip(["", *COLUMNS], *cells, strict=True)]
            lines += ["  ".join(map(str.rjust, row, widths)) for row in (["", *COLUMNS], *cells)]
        if hidden := len(self._all("rhat")) - 1 - len(cells):
            lines.append(f"and {hidden} more, with lower R-hat")
        extremes = f"largest R-hat {self.largest_rhat:.3f}, least ESS {self.least_ess:.0f}"
        exact = "The draws are independent by construction"
        sound = exact if self.independent else f"Converged: {extremes}"
        lines.append(f"NOT CONVERGED: {self.problem}" if self.problem else sound)
        return "\n".join(lines)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _statistics(run: Chains, name: str) -> Floats:
    """A row for each of `COLUMNS`, over the variable's scalars."""
    if name in run.plan.kept:
        return np.concatenate(run.map_series(name, diagnostics.describe)).T
    known = {"mean": run.mean(name), "sd": run.sd(name), "rhat": diagnostics.moment_rhat(run, name)}
    unknown = np.full(known["rhat"].size, np.nan)
    return np.array([np.ravel(known.get(column, unknown)) for column in COLUMNS])
