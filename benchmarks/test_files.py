"""Reading beside pandas, start-up, and each command from end to end."""

import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import fastpost as fp
from fastpost.files.arrow import format_rows

ROWS = 10**7
DIALECTS = {
    "commas": (b",", b".", {}),
    "semicolons and decimal commas": (b";", b",", {"sep": ";", "decimal": ","}),
    "aligned with spaces": (b"   ", b".", {"sep": r"\s+"}),
}


@pytest.fixture(scope="module")
def rows():
    """An axis and a signal to six decimals, as an instrument would write them."""
    signal = np.random.default_rng(0).normal(size=ROWS).round(6)
    return b"x,y\n" + format_rows([np.arange(ROWS) / 100, signal], ",")


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    for path in tmp_path.iterdir():
        path.unlink()


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def command(arguments, folder):
    """Run a command in a new process, and return its peak memory in MB."""
    words = [sys.executable, "-m", "fastpost", *arguments.split()]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


@pytest.mark.parametrize("dialect", DIALECTS)
def test_ten_million_rows(benchmark, report, rows, scratch, dialect):
    delimiter, decimal, options = DIALECTS[dialect]
    path = scratch / "long.csv"
    path.write_bytes(rows.replace(b",", delimiter).replace(b".", decimal))
    table = benchmark.pedantic(fp.read, [path], rounds=3)
    assert len(table) == ROWS
    theirs = min(seconds(pd.read_csv, path, **options) for _ in range(3))
    ours = benchmark.stats["min"]
    report(f"10^7 rows, {dialect} (s)", ours, "pandas.read_csv", theirs, "at most 1.5")


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("--version", ""),
        ("--help", "under 0.3"),
        ("deconvolve --help", "under 0.3"),
        ("demo", ""),
        ("denoise signal.txt -o fit.csv", ""),
        ("denoise signal.txt -o fit.csv --chains-out new.h5 --overwrite", "about 1"),
        ("denoise signal.txt -o fit.csv --plot fit.png", ""),
        ("deconvolve signal.txt kernel.txt -o fit.csv", ""),
        ("density sample.txt -o fit.csv", ""),
        ("summary run.h5", ""),
        ("resume run.h5", ""),
    ],
)
def test_command(benchmark, report, scratch, arguments, target):
    rng = np.random.default_rng(0)
    kernel = np.hanning(15) / np.hanning(15).sum()
    steps = np.convolve(np.repeat(rng.normal(size=16), 64), kernel, "same")
    np.savetxt(scratch / "signal.txt", steps + 0.1 * rng.normal(size=steps.size))
    np.savetxt(scratch / "kernel.txt", kernel)
    np.savetxt(scratch / "sample.txt", rng.gamma(3, size=1000))
    if "run.h5" in arguments:
        command("denoise signal.txt --chains-out run.h5", scratch)
    benchmark.pedantic(command, [arguments, scratch], rounds=3, warmup_rounds=1)
    report(f"fastpost {arguments} (s)", benchmark.stats["median"], target=target)
