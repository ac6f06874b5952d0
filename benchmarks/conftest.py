"""Collects each benchmark's figures beside its peer's, and prints the ratios at the end."""

import os

import pytest
from rich.console import Console
from rich.table import Table

# Every side gets one core, unless a benchmark asks for more.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

ROWS = []


@pytest.fixture
def report(request):
    """report(what, ours, peer=None, theirs=None, target=""): one row of the closing table."""

    def add(what, ours, peer=None, theirs=None, target=""):
        beside = (peer, f"{theirs:.4g}", f"{ours / theirs:.3g}") if peer else ("", "", "")
        ROWS.append((what, f"{ours:.4g}", *beside, target))
        request.node.user_properties.append((what, float(ours)))

    return add


def pytest_terminal_summary(terminalreporter):
    table = Table("Figure", "fastpost", "Peer", "Theirs", "Ours / theirs", "Target", box=None)
    for row in ROWS:
        table.add_row(*row)
    console = Console(width=160, markup=False, highlight=False)
    with console.capture() as captured:
        console.print(table)
    terminalreporter.write(captured.get())
