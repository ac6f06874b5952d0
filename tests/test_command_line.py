"""The commands, as a user calls them."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fastpost as fp
from fastpost.cli import main
from fastpost.cli.commands import app

RNG = np.random.default_rng(0)
X = np.linspace(9, 1, 96)
Y = np.sin(X) + 0.1 * RNG.normal(size=X.size)
KERNEL = np.array([0.1, 0.5, 0.3, 0.1])
SAMPLE = RNG.gamma(3, size=300)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), engine="pyarrow")


def save(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save("a.csv", t=X, v=Y)
    save("wide.csv", Time=X, dark=-Y, Signal=Y, error=np.full(X.size, 0.25))
    save("kernel.csv", k=KERNEL)
    save("sample.csv", size=SAMPLE)

    def call(line, *more):
        try:
            main([*line.split(), *map(str, more)])
            code = 0
        except SystemExit as end:
            code = end.code
        return Outcome(code, *capsys.readouterr())

    return call


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(fp, "denoise", lambda *_, **__: pytest.fail("the work started"))


def assert_holds(table, fit, level=0.95):
    assert list(table) == ["x", "mean", "sd", "lower", "upper"]
    assert_array_equal(table.T, [fit.x, fit.mean, fit.sd, *fit.band(level)])


@pytest.mark.parametrize("command", ["", *app.commands])
def test_help_has_an_example(run, command):
    outcome = run(f"{command} --help")
    assert outcome.code == 0
    assert f"fastpost {command}" in outcome.out.split("Example:")[1]


def test_the_version_needs_no_numpy():
    words = [sys.executable, "-X", "importtime", "-m", "fastpost", "--version"]
    process = subprocess.run(words, capture_output=True, text=True, check=True)
    assert process.stdout == f"fastpost {fp.__version__}\n"
    assert "numpy" not in process.stderr


def test_demo(run):
    assert "95% band" in run("demo").out
    assert Image.open("fastpost-demo.png").format == "PNG"


def test_results_go_to_standard_output_in_the_inputs_order_and_at_full_precision(run):
    outcome = run("denoise a.csv --level 0.8")
    assert_holds(outcome.table, fp.denoise(Y, X), level=0.8)
    report = (
        "Read a.csv (commas; data from line 2): 96 points; x is column 1 't'; y is column 2 'v'"
    )
    assert report in outcome.err.splitlines()


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.csv").read_bytes())))
    assert run("denoise -").out == run("denoise a.csv").out


@pytest.mark.parametrize(
    ("options", "x", "sigma"),
    [
        ("--x TIME --y signal", X, None),
        ("--x 1 --y 3 --sigma Error", X, 0.25),
        ("--y 3 --sigma column:4", None, 0.25),
        ("--y 3 --sigma 4.0", None, 4),
    ],
)
def test_columns_are_chosen_by_name_or_number(run, options, x, sigma):
    assert_holds(run(f"denoise wide.csv {options}").table, fp.denoise(Y, x, sigma))


def test_dates_stay_dates(run):
    days = pd.date_range("2024-01-01", periods=Y.size).strftime("%Y-%m-%d")
    save("days.csv", day=days, v=Y)
    assert list(run("denoise days.csv --plot a.png").table["x"].astype(str)) == list(days)


def test_an_image(run):
    pixels = RNG.integers(40_000, 40_100, (12, 17), dtype=np.uint16)
    Image.fromarray(pixels).save("a.png")
    assert run("denoise a.png -o fit.tif -o fit.npz --plot fit.pdf").code == 0
    assert_array_equal(np.load("fit.npz")["mean"], fp.denoise(pixels).mean)
    assert_allclose(tifffile.imread("fit.tif"), np.load("fit.npz")["mean"], rtol=1e-7)
    assert Path("fit.pdf").read_bytes().startswith(b"%PDF")


def test_names_stay_text(run):
    save("odd.csv", **{"$x_ $": X, "[red]=cmd()\x1b[2J": Y})
    outcome = run("denoise odd.csv --plot a.svg")
    assert "'[red]=cmd()\\x1b[2J'" in outcome.err
    assert "cmd" not in outcome.out
    assert "<!-- $x_ $ -->" in Path("a.svg").read_text()


@pytest.mark.parametrize("words", ["y.csv", "y.npy", "y.npy --missing -999", "a.csv"])
def test_a_signal_stays_one_when_it_is_written_as_hdf5(run, words):
    save("y.csv", v=Y)
    np.save("y.npy", Y)
    assert run(f"denoise {words} -o fit.h5").code == 0
    with h5py.File("fit.h5") as file:
        assert_allclose(file["mean"], fp.denoise(Y, X if words == "a.csv" else None).mean)


def test_json_takes_the_place_of_the_table(run):
    summary = json.loads(run("denoise a.csv --json --sigma 0.5").out)
    assert (summary["file"], summary["shape"], summary["sigma"]) == ("a.csv", [96], 0.5)


def test_many_files_and_a_bad_one_among_them(run):
    save("b.csv", v=-Y)
    os.mkdir("fits")
    outcome = run("denoise a.csv lost.csv b.csv -o fits -o {}.npz")
    assert outcome.code == 2
    assert "lost.csv: cannot be read: No such file" in outcome.err
    assert sorted(os.listdir("fits")) == ["a.csv", "b.csv"]
    both = run("denoise a.csv b.csv").table
    assert_array_equal(both["mean"][both["file"] == "b.csv"], np.load("b.npz")["mean"])


@pytest.mark.usefixtures("no_work")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("denoise", "Missing argument"),
        ("denoise lost.csv", "No such file"),
        ("denoise .", "directory"),
        ("denoise wide.csv", "--x and --y, by name or number, from 1 'Time', 2 'dark', 3 'Signal'"),
        ("denoise wide.csv --y 9", "no column '9'"),
        ("denoise wide.csv --y 3 --sigma 4", "write 4.0 or column:4"),
        ("denoise a.csv --lines 5", "FIRST:LAST"),
        ("denoise a.csv --level 95", "--level"),
        ("denoise a.csv --rho 0", "--rho"),
        ("denoise a.csv --prior student", "student:3"),
        ("denoise a.csv -o lost/fit.csv", "no folder lost"),
        ("denoise a.csv -o lost/", "no folder lost"),
        ("denoise a.csv --plot lost/fit.png", "no folder lost"),
        ("denoise a.csv -o a.csv/fit.csv", "cannot write"),
        ("denoise a.csv -o fit.doc", "must end in .csv"),
        ("denoise a.csv -o fit.tif", "TIFF is for images"),
        ("denoise a.csv -o ./a.csv", "it is an input"),
        ("denoise a.csv -o link.csv", "it is an input"),
        ("denoise a.csv --chains-out a.csv --overwrite", "it is an input"),
        ("denoise a.csv --chains-out wide.csv", "pass --overwrite"),
        ("denoise a.csv wide.csv -o fit.csv", "written twice"),
        ("deconvolve a.csv kernel.csv -o kernel.csv", "it is an input"),
        ("deconvolve a.csv wide.csv", "with --kernel-y"),
        ("deconvolve a.csv", "FILE of data must come first"),
        ("denoise a.csv --peaks - -o -", "only one table"),
        ("denoise a.csv --at 2,x", "numbers with commas"),
        ("deconvolve - -", "only once"),
        ("density a.csv", "--column from 1 't', 2 'v'"),
        ("summary a.csv", "a.csv"),
        ("resume lost.h5", "lost.h5"),
    ],
)
def test_a_mistake_is_named_before_any_work_or_file(run, line, message):
    os.link("a.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_ctrl_c_ends_quietly(run, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(fp, "denoise", interrupted)
    assert run("denoise a.csv -o fit.csv").code == 130
    assert not Path("fit.csv").exists()


def test_chains_are_summarised_and_extended(run):
    assert run("denoise a.csv --chains-out run.h5 --draws 40").code == 0
    assert "R-hat" in run("summary run.h5 --plot traces.png").out
    assert Image.open("traces.png").format == "PNG"
    summary = json.loads(run("resume run.h5 --draws 60 --json").out)
    assert summary == json.loads(run("summary run.h5 --json").out)
    assert fp.load("run.h5")["f"].shape[1:] == (60, Y.size)


@pytest.fixture
def calls(monkeypatch):
    """The arguments that the commands give each slow task. A quick fit stands in for its result."""
    received, fit = [], fp.denoise(Y)

    def record(data, *arguments, **options):
        chunks = [data[:]] if hasattr(data, "shape") else list(data)
        received.append((np.concatenate(chunks, axis=-1), *arguments, options))
        return fit

    monkeypatch.setattr(fp, "deconvolve", record)
    monkeypatch.setattr(fp, "density", record)
    return received


def test_a_kernel_follows_the_datas_axis(run, calls):
    step = X[0] - X[1]
    save("rising.csv", t=step * np.arange(4), k=KERNEL, sd=KERNEL / 10)
    assert "reversed" in run("deconvolve a.csv rising.csv --kernel-sigma sd --origin 2").err
    _, kernel, kernel_sigma, options = calls.pop()
    assert_array_equal([kernel, kernel_sigma], [KERNEL[::-1], KERNEL[::-1] / 10])
    assert options["origin"] == 2
    save("coarse.csv", t=2 * step * np.arange(4), k=KERNEL)
    assert "sample the kernel at the data's spacing" in run("deconvolve a.csv coarse.csv").err


def test_a_sample_is_the_same_in_every_format(run, calls):
    np.save("sample.npy", SAMPLE)
    pd.DataFrame({"size": SAMPLE}).to_parquet("sample.parquet")
    with h5py.File("sample.h5", "w") as file:
        file["size"] = SAMPLE
    for suffix in "csv", "npy", "parquet", "h5":
        assert "300 values" in run(f"density sample.{suffix} --bounds 0 inf").err
        sample, options = calls.pop()
        assert_array_equal(sample, SAMPLE)
        assert options["bounds"] == (0, np.inf)
    assert run("density a.csv --weights t").code == 0
    assert_array_equal(calls.pop()[0], [Y, X])


@pytest.mark.parametrize(
    ("line", "data"),
    [("denoise in.csv", Y), ("deconvolve in.csv kernel.csv", Y), ("density in.csv", SAMPLE)],
    ids=["denoise", "deconvolve", "density"],
)
def test_scaling_and_shifting_the_data_scales_and_shifts_the_result(run, line, data):
    save("in.csv", v=data)
    plain = run(line).table
    rng = np.random.default_rng(1)
    for scale in 10 ** rng.uniform([-12, 3], [-3, 12]):
        shift = scale * rng.uniform(-1000, 1000)
        save("in.csv", v=scale * data + shift)
        moved = run(line).table
        if data is SAMPLE:
            assert_allclose((moved["x"] - shift) / scale, plain["x"], atol=1e-6)
            mean, sd = moved["mean"] * scale, moved["sd"] * scale
        else:
            mean, sd = (moved["mean"] - shift) / scale, moved["sd"] / scale
        # Rounding may send a chain another way, so they agree to Monte Carlo error only.
        assert np.all(abs(mean - plain["mean"]) <= 0.5 * plain["sd"])
        assert_allclose(sd.mean(), plain["sd"].mean(), rtol=0.1)


@pytest.mark.parametrize(
    ("name", "options", "points"),
    [
        ("RaphNMR.asc", "", 1024),
        ("esca.asc", "", 1024),
        ("VG175_1.txt", "", 1015),
        ("LS4.txt", "", 3988),
        ("J_MUR_MARS_17_0001.ttt", "--x wave --y transmittance", 1453),
        ("Atto550_DNA.txt", "", 4096),
        ("irf.txt", "", 4096),
    ],
)
def test_real_exports(run, shared_data, name, options, points):
    table = run(f"denoise {options}", shared_data / name).table
    assert table.shape == (points, 5)
    assert np.isfinite(table).all(axis=None)


@pytest.mark.parametrize(("name", "options"), [("stamps.csv", ""), ("faithful.csv", "--column 2")])
def test_real_samples(run, shared_data, name, options):
    table = run(f"density {options}", shared_data / name).table
    assert np.trapezoid(table["mean"], table["x"]) == pytest.approx(1, abs=0.05)


def test_peaks_slopes_and_other_positions(run):
    fit = fp.denoise(Y, X)
    slopes = run("denoise a.csv --peaks peaks.csv --derivative 1 --at 2,3.5 -o -").table
    assert_allclose(slopes["mean"], fit.derivative().at([2, 3.5]).mean)
    assert_allclose(pd.read_csv("peaks.csv")["area_sd"], fit.peaks()["area_sd"])
    save("places.csv", t=[2.5, 4, 8])
    assert_allclose(run("denoise a.csv --at places.csv").table["mean"], fit.at([2.5, 4, 8]).mean)
    assert_allclose(run("denoise a.csv --peaks -").table["area"], fit.peaks()["area"])
    assert "numbers with commas" in run("denoise a.csv --at nowhere.csv").err
    assert "it is an input" in run("denoise a.csv --at places.csv -o places.csv").err


def test_a_note_advises_options(run):
    save("spiky.csv", t=X, v=Y + 9 * (np.arange(X.size) == 40))
    assert "pass --noise robust" in run("denoise spiky.csv").err
    assert run("denoise spiky.csv --noise robust").table["mean"].max() < 1.2
