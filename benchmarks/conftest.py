"""Holds each benchmark's figures to their targets, and prints them beside the peers' at the end."""

import operator
import os
from fractions import Fraction

import pytest
from rich.console import Console
from rich.table import Table

# Every side gets one core, unless a benchmark asks for more.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ROWS = []
MISSES = pytest.StashKey[list]()


def meets(figure, target):
    """Whether a figure meets a target such as "<= 1.3" or ">= 0.9, <= 0.98"."""
    bounds = (bound.split() for bound in target.split(",") if bound)
    return all(COMPARISONS[sign](figure, float(Fraction(number))) for sign, number in bounds)


@pytest.fixture
def report(request):
    """One row of the closing table, and an assertion that is made once the test has ended.

    `target` bounds ours / theirs, or ours if there is no peer, and `limit` always bounds ours.
    `missed` says why a target is not reliably met, which makes a miss an expected failure.
    """

    def add(what, ours, peer=None, theirs=None, target="", *, limit="", missed=""):
        beside = (peer, f"{theirs:.4g}", f"{ours / theirs:.3g}") if peer else ("", "", "")
        met = meets(ours / theirs if peer else ours, target) and meets(ours, limit)
        wanted = "; ".join(filter(None, [f"ratio {target}" if peer and target else target, limit]))
        ROWS.append((what, f"{ours:.4g}", *beside, wanted, "" if met else "MISSED"))
        request.node.user_properties.append((what, float(ours)))
        if not met:
            misses = request.node.stash.setdefault(MISSES, [])
            misses.append((f"{what}: {' '.join(ROWS[-1][1:5])} is not {wanted}", missed))

    return add


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    misses = item.stash.get(MISSES, [])
    assert not [miss for miss, reason in misses if not reason]
    if misses:
        pytest.xfail("; ".join(f"{miss}: {reason}" for miss, reason in misses))
    return result


def pytest_terminal_summary(terminalreporter):
    table = Table("Figure", "fastpost", "Peer", "Theirs", "Ours / theirs", "Target", "", box=None)
    for row in ROWS:
        table.add_row(*row)
    console = Console(width=170, markup=False, highlight=False)
    with console.capture() as captured:
        console.print(table)
    terminalreporter.write(captured.get())
