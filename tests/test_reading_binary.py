"""Arrays, Parquet, spreadsheets and images."""

import datetime
import struct
import zlib

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fastpost as fp
from fastpost.checks import InputError
from fastpost.files import arrays, stream

X = np.arange(50)
Y = np.where(X == 7, np.nan, np.sqrt(X))
PIXELS = np.random.default_rng(0).integers(0, 2**16, (9, 12), dtype=np.uint16)


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


TABLES = {
    "columns.npy": lambda path: np.save(path, np.column_stack([X, Y])),
    "rows.npy": lambda path: np.save(path, np.array([X, Y], ">f8")),
    "fields.npy": lambda path: np.save(path, np.rec.fromarrays([X, Y], names="t,v")),
    "arrays.npz": lambda path: np.savez_compressed(path, t=X, v=Y),
    "arrays.h5": lambda path: save_hdf5(path, t=X, v=Y, gain=2.0),
    "nested.dat": lambda path: save_hdf5(path, **{"scan/data": np.column_stack([X, Y])}),
    "frame.parquet": lambda path: pd.DataFrame({"t": X, "note": "a", "v": Y}, X**2).to_parquet(
        path, row_group_size=20
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_format_reads_and_streams_the_same_numbers(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arrays, "VALUES_PER_CHUNK", 16)
    TABLES[name](tmp_path / name)
    table = fp.read(tmp_path / name)
    assert_array_equal(table.x, X)
    assert_array_equal(table.y, Y)
    chunks = list(stream(tmp_path / name, table.columns[1].index + 1))
    assert len(chunks) > 2
    assert_array_equal(np.concatenate(chunks), Y)


@pytest.mark.parametrize("name", TABLES)
def test_a_truncated_file_is_a_users_error(tmp_path, name):
    path = tmp_path / name
    TABLES[name](path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        fp.read(path)


def test_a_dataset_is_chosen_by_name(tmp_path):
    save_hdf5(tmp_path / "a.h5", **{"raw/signal": Y, "dark": PIXELS})
    with pytest.raises(InputError, match="--dataset from 'dark', 'raw/signal'"):
        fp.read(tmp_path / "a.h5")
    assert_array_equal(fp.read(tmp_path / "a.h5", dataset="/raw/Signal"), Y)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(4, complex), "complex"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.array(["a"]), "no numbers"),
        (np.array([{}]), "cannot be read"),
        (np.array([1, np.inf]), r"\[1\].* is infinite"),
    ],
)
def test_arrays_that_are_no_data(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        fp.read(tmp_path / "a.npy")


def test_too_many_values_are_refused_unread(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("y", (10**10,), "f8", chunks=True)
    with pytest.raises(InputError, match="more than 268,435,456 values"):
        fp.read(tmp_path / "a.h5")


def test_a_sheet_is_read_like_a_text_table(tmp_path):
    day = datetime.datetime(2024, 3, 1, 12)
    rows = [["Run 7"], [], [None, "Day", "Level\n(m)"], [None, day, 0.1], [], [None, day, None]]
    save_book(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows, bad=[["y"], [1], ["oops"], [2]])
    table = fp.read(tmp_path / "a.xlsx", dataset="Data")
    assert table.names == ["Day", "Level (m)"]
    assert table.x.tolist() == [day, day]
    assert_array_equal(table.y, [0.1, np.nan])
    with pytest.raises(InputError, match="--sheet from 'data', 'bad'"):
        fp.read(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="line 3, 'oops'"):
        fp.read(tmp_path / "a.xlsx", dataset="bad")


@pytest.mark.parametrize(
    ("name", "options"), [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})]
)
def test_images_keep_sixteen_bits(tmp_path, name, options):
    Image.fromarray(PIXELS).save(tmp_path / name, **options)
    assert_array_equal(fp.read(tmp_path / name), PIXELS)


def test_colours_and_pages_are_chosen_unless_they_agree(tmp_path):
    grey = PIXELS.astype(np.uint8)
    Image.fromarray(grey).convert("RGBA").save(tmp_path / "grey.png")
    assert_array_equal(fp.read(tmp_path / "grey.png"), grey)
    layers = [PIXELS // 2, PIXELS, PIXELS // 3]
    tifffile.imwrite(tmp_path / "rgb.tif", np.dstack(layers), photometric="rgb")
    tifffile.imwrite(tmp_path / "pages.tif", np.array(layers), photometric="minisblack")
    for name, part in ("rgb.tif", "green"), ("pages.tif", "2"):
        with pytest.raises(InputError, match=f"--dataset from .*'{part}'"):
            fp.read(tmp_path / name)
        assert_array_equal(fp.read(tmp_path / name, dataset=part), PIXELS)


def test_sixteen_bit_colour_is_never_cut_to_eight(tmp_path):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    pixel = chunk(b"IDAT" + zlib.compress(b"\0" + b"\x12\x34" * 3))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixel + chunk(b"IEND"))
    assert fp.read(tmp_path / "a.png").y == 0x1234


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_colour_of_a_picture_is_what_pillow_reads(tmp_path, name):
    Image.fromarray(np.dstack([PIXELS, PIXELS // 2, PIXELS // 3]).astype("u1")).save(
        tmp_path / name
    )
    expected = np.asarray(Image.open(tmp_path / name))[..., 1]
    assert_allclose(fp.read(tmp_path / name, dataset="green"), expected, atol=1)


def test_an_animation_is_not_cut_to_its_first_frame(tmp_path):
    first, second = (Image.fromarray((PIXELS >> shift).astype("u1")) for shift in (0, 8))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="known format"):
        fp.read(tmp_path / "a.png")


@pytest.mark.parametrize("name", [None, "time"])
def test_pandas_index_in_parquet_is_x(tmp_path, name):
    index = pd.Index([0.5, 1.5, 4.0], name=name)
    index.to_series().mul(-2).to_frame("signal").to_parquet(tmp_path / "a.parquet")
    assert_array_equal(fp.read(tmp_path / "a.parquet"), [[0.5, -1], [1.5, -3], [4, -8]])


def test_of_two_datasets_the_axis_is_x(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["intensity"], file["wavelength"] = [1.0, 3.0, 2.0], np.uint16([600, 500, 400])
    assert_array_equal(fp.read(tmp_path / "a.h5").x, [600, 500, 400])
