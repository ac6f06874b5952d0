"""Formats that a library reads: look-alikes of instruments' files, and seeded round trips."""

import bz2
import gzip
import importlib
import io
import lzma
import math
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import tifffile
import xarray as xr
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

import fastpost as fp
from fastpost.checks import InputError
from fastpost.files import instruments

X = 400.0 + 2 * np.arange(24)
COUNTS = np.repeat(np.random.default_rng(0).integers(-300, 3000, 12), 2)
Y = COUNTS / 100


def pick(rng, *options):
    return options[rng.integers(len(options))]


def random_array(rng, dtype, shape):
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 100, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, endpoint=True, dtype=dtype)


def packed(number, positive, negative):
    digits = str(abs(number))
    return (negative if number < 0 else positive)[int(digits[0])] + digits[1:]


def squeezed(number):
    return packed(number, "@ABCDEFGHI", " abcdefghi")


def differences(row):
    return squeezed(row[0]) + "".join(packed(d, "%JKLMNOPQR", " jklmnopqr") for d in np.diff(row))


JCAMP_ROWS = {
    "plain": lambda start: " ".join(map(str, COUNTS[start : start + 6])),
    "signed": lambda start: "".join(f"{count:+}" for count in COUNTS[start : start + 6]),
    "repeats": lambda start: "".join(squeezed(c) + "T" for c in COUNTS[start : start + 6 : 2]),
    "differences": lambda start: differences(COUNTS[start : start + 7]),
}


def jcamp(packing="plain", title="made up", kind="UV/VIS SPECTRUM", factor=0.01):
    rows = [f"{X[start]:.0f} {JCAMP_ROWS[packing](start)}" for start in range(0, len(X), 6)]
    rows += [f"{X[-1]:.0f} {squeezed(COUNTS[-1])}"] * (packing == "differences")
    labels = [f"TITLE={title}", "JCAMP-DX=4.24 $$ a remark", f"DATA TYPE={kind}", "OWNER="]
    labels += ["XUNITS=NANOMETERS", "YUNITS=ABSORBANCE", f"YFACTOR={factor}", f"FIRSTX={X[0]}"]
    labels += [f"LASTX={X[-1]}", f"NPOINTS={len(X)}", "XYDATA=(X++(Y..Y))"]
    return "\n".join([*(f"##{label}" for label in labels), *rows, "##END=\n"])


def jcamp_pairs(title="made up", factor=0.01):
    pairs = [f"{x / 2}, {count}" for x, count in zip(X, COUNTS, strict=True)]
    labels = f"##TITLE={title}\n##XFACTOR=2\n##YFACTOR={factor}\n##XYPOINTS=(XY..XY)\n"
    return labels + "; ".join(pairs[:9]) + "\n" + "\n".join(pairs[9:]) + "\n##END=\n"


def emsa(kind="Y"):
    rows = [f"{x}, {y}" if kind == "XY" else f"{y}," for x, y in zip(X, Y, strict=True)]
    labels = {"FORMAT": "EMSA/MAS Spectral Data File", "NPOINTS": len(X), "XUNITS": "eV"}
    labels |= {"DATATYPE": kind, "XPERCHAN": 2.0, "OFFSET": 400.0, "SPECTRUM": ""}
    header = [f"#{key:12}: {value}" for key, value in labels.items()]
    return "\n".join([*header, *rows, "#ENDOFDATA   : \n"])


def labview(columns="No"):
    rows = [f"{x if columns == 'One' else ''}\t{y}" for x, y in zip(X, Y, strict=True)]
    return (
        f"LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t,\nX_Columns\t{columns}\n"
        "***End_of_Header***\t\n\t\nChannels\t1\t\nX0\t400,0\t\nDelta_X\t2,0\t\n"
        "***End_of_Header***\t\t\nX_Value\tforce\tComment\n" + "\n".join(rows).replace(".", ",")
    )


TEXTS = {f"JCAMP-DX, {packing}": jcamp(packing) for packing in JCAMP_ROWS} | {
    "JCAMP-DX, NMR": jcamp(kind="NMR SPECTRUM"),
    "JCAMP-DX, pairs": jcamp_pairs(),
    "JCAMP-DX, pairs as XYDATA": jcamp_pairs().replace("XYPOINTS", "XYDATA"),
    "EMSA": emsa(),
    "EMSA, pairs": emsa("XY"),
    "LabVIEW": labview(),
    "LabVIEW, with x": labview("One"),
    "table": "".join(f"{x} {y}\n" for x, y in zip(X, Y, strict=True)),
}
SAVINGS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r").encode("utf-16"),
    lambda text: gzip.compress(text.encode()),
    lambda text: bz2.compress(text.encode()),
    lambda text: lzma.compress(text.encode()),
]


@pytest.fixture
def path(tmp_path):
    """A name that tells nothing of the format."""
    return tmp_path / "measurement.dat"


@pytest.mark.parametrize("name", TEXTS)
def test_a_spectrum_is_scaled_and_on_its_axis_however_it_is_saved(path, name):
    for save in SAVINGS:
        path.write_bytes(save(TEXTS[name]))
        table = fp.read(path)
        assert_allclose([table.x, table.y], [X, Y])


@pytest.mark.parametrize(
    ("name", "module"),
    [("JCAMP-DX, plain", "nmrglue"), ("EMSA", "rsciio"), ("LabVIEW", "lvm_read")],
)
def test_without_its_library_a_format_is_not_read_as_a_table(path, monkeypatch, name, module):
    for loaded in [module, *(each for each in sys.modules if each.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, loaded, None)
    path.write_text(TEXTS[name])
    with pytest.raises(InputError, match=rf"{module}.*pip install '\.\[formats\]'"):
        fp.read(path)


@pytest.mark.parametrize("name", ["JCAMP-DX, plain", "JCAMP-DX, differences", "EMSA"])
def test_a_spectrum_that_lost_a_line_is_refused(path, name):
    lines = TEXTS[name].splitlines(keepends=True)
    path.write_text("".join(lines[:-4] + lines[-3:]))
    with pytest.raises(InputError, match="its header says 24"):
        fp.read(path)


def test_a_format_is_known_in_a_pipe(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(emsa().encode()))))
    assert_allclose(fp.read("-").arrays, [X, Y])
    assert not sys.stdin.closed


def test_a_file_too_large_to_read_at_once_is_refused_unread(path):
    with path.open("wb") as file:
        file.write(b"MATLAB 5.0 MAT-file")
        file.truncate(2**31 + 1)
    with pytest.raises(InputError, match="larger than 2 GiB"):
        fp.read(path)


def test_one_of_several_jcamp_blocks_is_chosen(path):
    blocks = [jcamp(title="sample"), jcamp_pairs("dark", 0.02), jcamp("repeats", "lamp", factor=1)]
    path.write_text("##TITLE=all\n##DATA TYPE=LINK\n##BLOCKS=3\n" + "".join(blocks) + "##END=\n")
    with pytest.raises(InputError, match=r"--dataset from .*'dark'"):
        fp.read(path)
    for title, factor in ("sample", 1), ("Dark", 2), ("lamp", 100):
        assert_allclose(fp.read(path, dataset=title).y, factor * Y)


def test_real_and_imaginary_parts_of_a_jcamp_spectrum_are_columns(path):
    pages = "".join(
        f"##PAGE=N={number}\n##DATA TABLE=(X++({part}..{part})), XYDATA\n"
        f"400 {' '.join(map(str, COUNTS))}\n"
        for number, part in enumerate("RI", 1)
    )
    path.write_text(
        "##TITLE=made up\n##JCAMP-DX=5.0\n##DATA TYPE=NMR SPECTRUM\n##DATA CLASS=NTUPLES\n"
        "##NTUPLES=NMR SPECTRUM\n##SYMBOL=X,R,I,N\n##VAR_DIM=24,24,24,2\n##UNITS=HZ,,,\n"
        "##FIRST=400,0,0,1\n##LAST=446,0,0,2\n##FACTOR=1,0.01,-1,1\n"
        f"{pages}##END NTUPLES=\n##END=\n"
    )
    assert_allclose(fp.read(path).arrays, [X, Y, -COUNTS])
    path.write_text(path.read_text().replace("I..I", "R..R"))
    with pytest.raises(InputError, match="multiple real arrays"):
        fp.read(path)


@pytest.mark.parametrize(("name", "points"), [("BRUKDIF.DX", 16384), ("PE1800.DX", 3301)])
def test_real_jcamp_files_agree_with_their_own_headers(shared_data, name, points):
    table = fp.read(shared_data / name)
    lines = (shared_data / name).read_text("latin-1").splitlines()
    labels = dict(line[2:].split("=", 1) for line in lines if line.startswith("##"))
    found = [table.x[0], table.x[-1], table.y[0], table.y.max()]
    stated = [float(labels[key]) for key in ("FIRSTX", "LASTX", "FIRSTY", "MAXY")]
    assert len(table) == points
    assert_allclose(found, stated, rtol=1e-3)


def write_with_rosetta(plugin, path, values, spectral=True, **options):
    """A spectrum, one at each point of a map, or an image."""
    axes = [
        {
            "name": name,
            "size": size,
            "offset": 0.0,
            "scale": 1.0,
            "units": "nm",
            "navigate": spectral,
        }
        for name, size in zip("zyx"[-values.ndim :], values.shape, strict=True)
    ]
    if spectral:
        axes[-1] |= {"name": "Energy", "navigate": False, "offset": 400.0, "scale": 2.0}
    axes = [axis | {"index_in_array": index} for index, axis in enumerate(axes)]
    empty = {
        key: {} for key in ("original_metadata", "learning_results", "models", "tmp_parameters")
    }
    metadata = {"General": {"title": "scan"}, "Signal": {"signal_type": ""}}
    signal = empty | {"data": values, "axes": axes, "attributes": {"_lazy": False}}
    signal |= {"metadata": metadata, "package_info": {"name": "", "version": ""}}
    importlib.import_module(f"rsciio.{plugin}").file_writer(str(path), signal, **options)


@pytest.mark.parametrize(
    ("plugin", "name", "grid"),
    [
        ("hspy", "a.hspy", (2, 3)),
        ("emd", "a.EMD", ()),
        ("digitalsurf", "a.pro", ()),
        ("digitalsurf", "a.sur", (2, 3)),
        ("msa", "a.msa", ()),
    ],
)
def test_vendors_spectra_are_on_their_axis(tmp_path, plugin, name, grid):
    spectra = np.arange(1, math.prod(grid) + 1).reshape(*grid, 1) * Y
    write_with_rosetta(plugin, tmp_path / name, spectra)
    expected = [X, *spectra.reshape(-1, len(X))]
    assert_allclose(fp.read(tmp_path / name).arrays, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("plugin", "name"), [("hspy", "a.hspy"), ("emd", "a.emd"), ("digitalsurf", "a.sur")]
)
def test_vendors_images_keep_their_rows_and_columns(tmp_path, plugin, name):
    write_with_rosetta(plugin, tmp_path / name, np.outer(X, Y[:9]), spectral=False)
    assert_allclose(fp.read(tmp_path / name), np.outer(X, Y[:9]), atol=1e-4)


def test_an_mrc_image(tmp_path):
    pixels, header = np.outer(X, Y[:9]).astype("<f4"), np.zeros(256, "<i4")
    header[[0, 1, 2, 3, 7, 8, 9, 16, 17, 18]] = 9, 24, 1, 2, 9, 24, 1, 1, 2, 3
    header.view("S4")[52:54] = b"MAP ", b"DD"
    (tmp_path / "a.mrc").write_bytes(header.tobytes() + pixels.tobytes())
    assert_array_equal(fp.read(tmp_path / "a.mrc"), pixels)


@pytest.mark.parametrize("suffix", instruments.VENDORS.pattern[3:-1].split("|"))
@pytest.mark.filterwarnings("ignore")
def test_a_vendors_file_goes_to_its_plugin_and_is_never_a_table(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text(TEXTS["table"])
    with pytest.raises(InputError, match=r"cannot be read: .|holds no data"):
        fp.read(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("seed", range(3))
def test_tiff_gives_what_tifffile_reads(path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        dtype = pick(rng, "u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8")
        compression = pick(rng, None, "lzw", "lzw", "zlib", "packbits", "zstd", "lzma")
        tifffile.imwrite(
            path,
            random_array(rng, dtype, rng.integers(2, 40, 2)),
            byteorder=pick(rng, "<", ">"),
            bigtiff=pick(rng, False, True),
            compression=compression,
            predictor=compression in ("lzw", "zlib") and pick(rng, False, True),
            photometric=pick(rng, "minisblack", "miniswhite"),
            tile=pick(rng, None, (16, 16)),
        )
        assert_array_equal(fp.read(path), tifffile.imread(path))


def test_every_page_of_a_tiff_can_be_chosen(path):
    rng = np.random.default_rng(0)
    pages = [random_array(rng, "u2", (size, size)) for size in (8, 20, 8, 20)]
    tifffile.imwrite(path, np.full((8, 8), 7, "u1"), compression="jpeg", subfiletype=1)
    for page in pages:
        tifffile.imwrite(path, page, append=True)
    with pytest.raises(InputError, match=r"uint16 \(20, 20\).*--dataset from '1', .* '5'"):
        fp.read(path)
    for number, page in enumerate([np.full((8, 8), 7), *pages], 1):
        assert_array_equal(fp.read(path, dataset=str(number)), page)


def test_a_stack_with_one_header_has_all_its_pages(path):
    stack = random_array(np.random.default_rng(0), "u2", (5, 8, 9))
    tifffile.imwrite(path, stack, imagej=True, truncate=True)
    assert_array_equal(fp.read(path, dataset="4"), stack[3])


@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_every_band_of_a_tiff_can_be_chosen(path, planes):
    bands = random_array(np.random.default_rng(0), "f4", (2, 2, 8, 9))
    stored = bands if planes == "separate" else np.moveaxis(bands, 1, -1)
    tifffile.imwrite(path, stored[0], photometric="minisblack", planarconfig=planes)
    with pytest.raises(InputError, match="--dataset from '1', '2'"):
        fp.read(path)
    assert_array_equal(fp.read(path, dataset="2"), bands[0, 1])
    tifffile.imwrite(path, stored, photometric="minisblack", planarconfig=planes)
    with pytest.raises(InputError, match="--dataset from '2:1', '2:2'"):
        fp.read(path, dataset="2")
    assert_array_equal(fp.read(path, dataset="2:1"), bands[1, 0])


@pytest.mark.parametrize("seed", range(2))
def test_netcdf_gives_what_xarray_reads(path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(12):
        times = pd.date_range("2024-01-01", periods=len(X), freq="6h")
        axis = pick(rng, None, X, times, times - times[0])
        values = np.where(rng.random(len(X)) < 0.2, np.nan, Y)
        data = xr.Dataset({"level": ("t", values)}, {} if axis is None else {"t": axis})
        packing = {"dtype": "i2", "scale_factor": 0.02, "add_offset": 5.0, "_FillValue": -999}
        encoding = pick(rng, {}, {"dtype": "f4", "_FillValue": -1e30}, packing)
        engine = pick(rng, "netcdf4", "h5netcdf", "scipy")
        encoding |= {} if engine == "scipy" else {"zlib": pick(rng, False, True)}
        data.to_netcdf(path, engine=engine, encoding={"level": encoding})
        table, expected = fp.read(path), xr.load_dataset(path, engine=engine)
        assert_array_equal(table.y, expected["level"])
        assert_array_equal(table.x, None if axis is None else expected["t"])


def test_netcdf_variables_have_their_units_groups_and_shapes(path):
    pixels = np.outer(X, Y[:9])
    data = xr.Dataset({"a": ("t", Y, {"units": "K"}), "b": ("t", -Y)}, {"t": X})
    data.to_netcdf(path)
    assert [column.label for column in fp.read(path).columns] == ["t", "a [K]", "b"]
    more = xr.Dataset({"map": (("z", "u", "v"), pixels[None]), "pair": (("u", "w"), pixels[:, :2])})
    more.assign_coords(u=X).to_netcdf(path, mode="a", group="more")
    assert_array_equal(fp.read(path, dataset="b").arrays, [X, -Y])
    assert_array_equal(fp.read(path, dataset="more/map"), pixels)
    assert_array_equal(fp.read(path, dataset="more/pair").arrays, [X, *pixels.T[:2]])


@pytest.mark.parametrize("seed", range(2))
def test_parquet_gives_what_pandas_reads(path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        steps = np.cumsum(rng.integers(1, 10**10, len(X)))
        unit = pick(rng, "ms", "us", "ns")
        dates = pd.DatetimeIndex(steps.astype(f"M8[{unit}]"))
        durations = pd.TimedeltaIndex(steps.astype(f"m8[{unit}]"))
        zoned = dates.tz_localize("Asia/Tokyo")
        index = pick(rng, pd.RangeIndex(90, 18, -3), pd.Index(X), dates, zoned, durations)
        values = pd.Series(abs(COUNTS) // 30, index.rename("t"))
        values = values.astype(pick(rng, "i1", "u8", "f4", "Int32", "Float64"))
        values = values.mask(rng.random(len(X)) < pick(rng, 0, 0.2))
        compression = pick(rng, None, "snappy", "gzip", "zstd")
        values.to_frame("v").to_parquet(path, compression=compression, row_group_size=10)
        table, expected = fp.read(path), pd.read_parquet(path)
        assert_array_equal(
            table.x, expected.index.tz_convert(None) if index is zoned else expected.index
        )
        assert_array_equal(table.y, expected["v"].to_numpy(float, na_value=np.nan))


@pytest.mark.parametrize("seed", range(2))
def test_fits_gives_what_astropy_reads(path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(15):
        shape = pick(rng, X.shape, (1, 1, len(X)), (9, 12))
        values = random_array(rng, pick(rng, "u1", "i2", "u2", "i4", "f4", "f8"), shape)
        kind = pick(rng, fits.PrimaryHDU, fits.ImageHDU, fits.CompImageHDU)
        unit = kind(values)
        if values.dtype.kind == "f" and kind is not fits.CompImageHDU and rng.random() < 0.5:
            unit.scale("int16", bscale=0.25, bzero=10)
        step = pick(rng, "CDELT1", "CD1_1")
        unit.header.update({"CRPIX1": 3, "CRVAL1": 404, step: 2, "CTYPE1": "WAVE", "CUNIT1": "nm"})
        units = [unit] if kind is fits.PrimaryHDU else [fits.PrimaryHDU(), unit]
        fits.HDUList(units).writeto(path, overwrite=True)
        expected = fits.getdata(path, memmap=False).squeeze()
        path.write_bytes(pick(rng, bytes, gzip.compress)(path.read_bytes()))
        table = fp.read(path)
        assert_array_equal(table if expected.ndim == 2 else table.y, expected)
        if expected.ndim == 1:
            assert_allclose(table.x, X)


def test_a_fits_table_has_names_units_and_nulls(path):
    flux = MaskedColumn(COUNTS, mask=X == 410, unit="Jy")
    table = fits.table_to_hdu(Table({"wave": X, "flux": flux}))
    table.name = "SPECTRUM"
    fits.HDUList([fits.PrimaryHDU(np.eye(9)), table]).writeto(path)
    with pytest.raises(InputError, match="--dataset from 'PRIMARY', 'SPECTRUM'"):
        fp.read(path)
    read = fp.read(path, dataset="spectrum")
    assert read.columns[1].label == "flux [Jy]"
    assert_array_equal(read.arrays, [X, np.where(X == 410, np.nan, COUNTS)])


def test_sound_is_on_an_axis_of_seconds(path):
    wavfile.write(path, 8000, COUNTS.astype("i2"))
    assert_array_equal(fp.read(path).arrays, [np.arange(24) / 8000, COUNTS])
    wavfile.write(path, 8000, np.column_stack([Y, -Y]))
    assert_array_equal(fp.read(path).arrays[1:], [Y, -Y])


def save_matlab_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.atleast_2d(array).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_matlab_73])
def test_matlab(path, save):
    save(path, {"absorbance": Y, "wave": X[:, None], "gain": 2.0})
    table = fp.read(path)
    assert_array_equal([table.x, table.y], [X, Y])
    save(path, {"picture": np.outer(X, Y[:9]), "wave": X})
    assert_array_equal(fp.read(path, dataset="picture"), np.outer(X, Y[:9]))


def test_fields_of_a_matlab_struct_are_columns(path):
    scipy.io.savemat(path, {"scan": {"x": X, "y": Y, "note": "a text"}})
    assert_array_equal(fp.read(path).arrays, [X, Y])
    scipy.io.savemat(path, {"runs": np.array([X[:5], Y], object)})
    assert_array_equal(fp.read(path, dataset="runs/2"), Y)


@pytest.mark.parametrize("locking", [None, False])
def test_hdf5_that_this_process_is_writing_is_read_and_left_open(path, locking):
    with h5py.File(path, "w", locking=locking) as file:
        dataset = file.create_dataset("y", data=Y)
        assert_array_equal(fp.read(path).y, Y)
        assert_array_equal(dataset, Y)


def test_hdf5_links_are_followed(path, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["raw/y"] = Y
    with h5py.File(path, "w") as file:
        file["entry"] = h5py.ExternalLink("other.h5", "raw")
        file["signal"] = h5py.SoftLink("/entry/y")
        file["lost"] = h5py.SoftLink("/nowhere")
        file["group/up"] = h5py.SoftLink("/")
    for dataset in None, "signal", "entry/y":
        assert_array_equal(fp.read(path, dataset=dataset), Y)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"SIMPLE  = T\n1 2\n3 4\n", "cannot be read"),
        (b"CDF\x01\n1 2\n3 4\n", "cannot be read"),
        (b"RIFF\0\0\0\0WAVE\n1 2\n", "cannot be read"),
        (b"MATLAB 5.0 MAT-file\n1 2\n", "cannot be read"),
        (bz2.compress(b"1 2\n" * 99)[:-9], "cannot be read"),
        (b'<?xml version="1.0"?>\n<a>\n1 2\n3 4\n</a>', "export it as text"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_broken_file_of_a_known_format_is_no_table(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        fp.read(path)
