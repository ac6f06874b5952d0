"""Reading beside pandas, start-up, and each command from end to end."""

import subprocess
import sys
import time

import h5py
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

import fastpost as fp
from fastpost.files.arrow import format_rows

MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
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
    words = [sys.executable, "-m", "fastpost", *arguments.split()]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)


def peak_memory(arguments, folder):
    """A command's peak in MB. A small process starts it, as a child inherits its parent's peak."""
    words = [sys.executable, "-c", MEASURE, sys.executable, "-m", "fastpost", *arguments.split()]
    return int(subprocess.check_output(words, cwd=folder)) / 1024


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


@pytest.fixture(scope="module")
def piece():
    return np.random.default_rng(0).normal(size=10**6).round(6)


def save_repeated(path, piece, times):
    """A table of an index and a sample, or the sample alone, without ever holding all of it."""
    if path.suffix == ".csv":
        text = format_rows([np.arange(piece.size), piece], ",")
        with path.open("wb") as file:
            file.writelines([b"i,v\n", *[text] * times])
    elif path.suffix == ".parquet":
        table = pyarrow.table({"i": np.arange(piece.size), "v": piece})
        with pyarrow.parquet.ParquetWriter(path, table.schema) as writer:
            for _ in range(times):
                writer.write_table(table)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("v", (times * piece.size,), "f8")
            for start in range(0, dataset.size, piece.size):
                dataset[start : start + piece.size] = piece
    else:
        with path.open("wb") as file:
            header = {"descr": "<f8", "fortran_order": False, "shape": (times * piece.size,)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines([piece.data] * times)


@pytest.mark.parametrize("suffix", ["npy", "h5", "parquet", "csv"])
def test_density_streams(benchmark, report, scratch, piece, suffix):
    save_repeated(scratch / f"big.{suffix}", piece, 100)
    arguments = f"density big.{suffix} -q -o fit.csv" + " --column v" * (
        suffix in ("csv", "parquet")
    )
    memory = benchmark.pedantic(peak_memory, [arguments, scratch], rounds=1, warmup_rounds=1)
    report(f"fastpost density, 10^8 values in .{suffix} (s)", benchmark.stats["min"])
    report(f"fastpost density, 10^8 values in .{suffix} (MB)", memory, target="under 500")
