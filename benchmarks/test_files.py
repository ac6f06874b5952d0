"""Reading beside pandas, start-up, and each command from end to end."""

import io
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

import fastpost as fp
from benchmarks.measure import best_of, in_fresh_process
from fastpost.files.writers import write_csv

RUN_COMMAND = "import sys; from fastpost.cli import main; main(sys.argv[1:])"
ROWS = 10**7
DIALECTS = {
    "commas": (b",", b".", {}),
    "semicolons and decimal commas": (b";", b",", {"sep": ";", "decimal": ","}),
    "aligned with spaces": (b"   ", b".", {"sep": r"\s+"}),
}


def format_rows(x, y):
    write_csv(file := io.BytesIO(), {"x": x, "y": y}, header=False)
    return file.getvalue()


@pytest.fixture(scope="module")
def rows():
    """An axis and a signal to six decimals, as an instrument would write them."""
    signal = np.random.default_rng(0).normal(size=ROWS).round(6)
    return b"x,y\n" + format_rows(np.arange(ROWS) / 100, signal)


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    for path in tmp_path.iterdir():
        path.unlink()


def command(arguments, folder):
    words = [sys.executable, "-m", "fastpost", *arguments.split()]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_ten_million_rows(benchmark, report, rows, scratch, dialect):
    delimiter, decimal, options = DIALECTS[dialect]
    path = scratch / "long.csv"
    path.write_bytes(rows.replace(b",", delimiter).replace(b".", decimal))
    table = benchmark.pedantic(fp.read, [path], rounds=3)
    assert len(table) == ROWS
    theirs, _ = best_of(lambda: pd.read_csv(path, **options), 3)
    ours = benchmark.stats["min"]
    report(f"10^7 rows, {dialect} (s)", ours, "pandas.read_csv", theirs, "<= 1.5")


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("--version", ""),
        ("--help", "< 0.3"),
        ("deconvolve --help", "< 0.3"),
        ("demo", ""),
        ("denoise signal.txt -o fit.csv", ""),
        ("denoise signal.txt -o fit.csv --chains-out new.h5 --overwrite", "< 1"),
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


def save_sample(path, count, size=10**6):
    """`count` pieces of a normal sample, never held at once. Tables have an index beside it."""
    rng = np.random.default_rng(0)
    pieces, index = (rng.normal(size=size) for _ in range(count)), np.arange(size)
    if path.suffix == ".csv":
        with path.open("wb") as file:
            file.writelines(format_rows(index, piece) for piece in pieces)
    elif path.suffix == ".parquet":
        schema = pyarrow.schema({"i": "int64", "v": "float64"})
        with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
            for piece in pieces:
                writer.write_table(pyarrow.table([index, piece], schema=schema))
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("v", (count * size,), "f8")
            for number, piece in enumerate(pieces):
                dataset[number * size : (number + 1) * size] = piece
    else:
        with path.open("wb") as file:
            header = {"descr": "<f8", "fortran_order": False, "shape": (count * size,)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(piece.data for piece in pieces)


@pytest.mark.parametrize("suffix", ["npy", "h5", "parquet", "csv"])
def test_density_streams(benchmark, report, scratch, suffix):
    path = scratch / f"big.{suffix}"
    save_sample(path, 100)
    column = 2 if suffix in ("csv", "parquet") else 1
    arguments = [RUN_COMMAND, "density", path, "--column", column, "-q", "-o", scratch / "fit.csv"]
    (memory,) = benchmark.pedantic(in_fresh_process, arguments, rounds=1, warmup_rounds=1)
    report(f"fastpost density, 10^8 values in .{suffix} (s)", benchmark.stats["min"])
    report(f"fastpost density, 10^8 values in .{suffix} (MB)", memory, target="< 500")
