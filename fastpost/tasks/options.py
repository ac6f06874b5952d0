"""The keywords that every task takes, checked."""

from concurrent.futures import Executor
from dataclasses import dataclass, field

from .. import checks
from ..checks import InputError
from ..families import Family
from ..parallel import check_executor, thread_count
from ..priors import SeriesPrior
from ..store.disk import PathLike, checked_destination
from ..values import UNSTORED, Value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Options(Value, kind="options"):
    """Those that are not stored have no effect on the result."""

    prior: Family | SeriesPrior | None
    rho: float
    seed: int
    labels: tuple[str, str]
    draws: int | None = None
    threads: int | None = field(default=None, metadata=UNSTORED)
    executor: Executor | None = field(default=None, metadata=UNSTORED)
    out: PathLike | None = field(default=None, metadata=UNSTORED)
    overwrite: bool = field(default=False, metadata=UNSTORED)
    progress: bool | None = field(default=None, metadata=UNSTORED)

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Family | SeriesPrior | None):
            raise InputError(
                f"prior must be a family such as Student(3) or a SeriesPrior, not {self.prior!r}"
            )
        self.settle(
            rho=checks.fraction("rho", self.rho, or_one=True),
            draws=None if self.draws is None else checks.count("draws", self.draws),
            threads=thread_count(self.threads),
        )
        check_executor(self.executor)
        if self.out is not None:
            checked_destination(self.out, self.overwrite)


def checked_labels(given: object, x_label: str | None, y_label: str | None) -> tuple[str, str]:
    """The user's labels of x and y, or else those that came with the data."""
    match given or ("", ""):
        case (str(x), str(y)):
            return x or x_label or "", y or y_label or ""
    raise InputError(f"labels must be two strings, for x and y, not {given!r}")
