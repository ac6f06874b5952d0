"""Results are written exactly, and whole or not at all."""

import errno
import io
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastpost as fp
from fastpost.checks import InputError
from fastpost.files import writers


def csv_text(results, **options):
    file = io.BytesIO()
    writers.write_csv(file, results, **options)
    return file.getvalue().decode()


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.npz"])
def test_every_bit_reads_back(tmp_path, name):
    rng = np.random.default_rng(0)
    x, mean = rng.normal(size=(2, 200)) * 10.0 ** rng.integers(-300, 300, (2, 200))
    writers.write_results(tmp_path / name, {"x": x, "mean": mean})
    table = fp.read(tmp_path / name)
    assert table.names == ["x", "mean"]
    assert_array_equal(table, np.column_stack([x, mean]))


@pytest.mark.parametrize("time", ["2024-03-01", "2024-03-01 12:30:00", "2024-03-01 12:30:00.250"])
def test_times_are_written_no_finer_than_they_are(time):
    results = {"x": np.array([time], "datetime64[ns]"), "mean": np.ones(1)}
    assert csv_text(results) == f"x,mean\n{time},1\n"


def test_an_image_as_tiff_and_as_rows(tmp_path):
    image = {"mean": np.array([[0.5, 65535.25], [-1, 2]])}
    writers.write_results(tmp_path / "a.tif", image)
    assert_array_equal(fp.read(tmp_path / "a.tif"), image["mean"])
    assert csv_text(image).splitlines()[:3] == ["row,column,mean", "0,0,0.5", "0,1,65535.25"]


def test_a_name_is_never_a_formula():
    text = csv_text({"mean": np.ones(2)}, source='=cmd("a",1)')
    assert text.splitlines() == ["file,mean"] + ['"\'=cmd(""a"",1)",1'] * 2


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_until_the_disk_is_full(path):
        with writers.replacing(path) as file:
            file.write(b"new")
            raise OSError(errno.ENOSPC, "No space left")

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(InputError, match="No space left"):
        write_until_the_disk_is_full(tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    writers.write_results(tmp_path / "link.csv", {"mean": np.ones(1)})
    assert (tmp_path / "real.csv").read_text() == "mean\n1\n"

    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        writers.write_results(tmp_path / "pipe", {"mean": np.ones(1)})
        assert pipe.read() == "mean\n1\n"
