"""Tables that are not plainly one curve. Each piece of advice is followed, to the right numbers."""

import re
import shlex

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpost as fp
from fastpost.checks import InputError
from fastpost.cli import inputs, tasks
from fastpost.cli.commands import app
from fastpost.cli.options import Arguments
from fastpost.files import stream, text

X = 400.0 + 5 * np.arange(30)
CURVES = np.random.default_rng(0).normal(20, 1, (12, 30)).round(2)
Y = CURVES[0]


def lines(*columns, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.fixture(params=["line by line", "in bulk"])
def path(request, monkeypatch, tmp_path):
    if request.param == "in bulk":
        monkeypatch.setattr(text, "SHORT_BYTES", 40)
    return tmp_path / "table.txt"


def given(command, *words):
    return Arguments(**app.commands[command].make_context(command, list(map(str, words))).params)


def signal(path, options=""):
    """What a command reads, given its options."""
    arguments = given("denoise", path, *shlex.split(options))
    with inputs.opened(str(path), arguments, whole=True) as source:
        return inputs.read_signal(source, arguments)


def question(path, options=""):
    with pytest.raises(InputError) as error:
        signal(path, options)
    return str(error.value)


@pytest.mark.parametrize("divider", ["# next\n", "\n\n", "\n% scan\n", ""])
def test_tables_below_each_other_are_not_averaged(path, divider):
    path.write_text("x,y\n" + divider.join(lines(X, curve) for curve in CURVES[:3]))
    spans = re.findall(r"--lines \d+:\d+", question(path))
    assert_array_equal([signal(path, span).y for span in spans], CURVES[:3])
    with pytest.raises(InputError, match=spans[1]):
        _ = fp.read(path).y


def test_divided_tables_are_joined_only_on_request(path):
    path.write_text("# scan\n".join(lines(X, curve, -curve) for curve in CURVES[:2]))
    assert "join them with --lines 1:" in question(path, "--x 1 --y 2")
    with pytest.warns(UserWarning, match="2 runs of column 1 are pooled"):
        assert_array_equal(signal(path, "--x 1 --y 2 --lines 1:").y, CURVES[:2].ravel())


def test_titled_tables_of_one_column_are_not_joined(path):
    path.write_text("".join(f"# run\n{lines(curve)}" for curve in CURVES[:2]))
    spans = re.findall(r"--lines \d+:\d+", question(path))
    assert_array_equal([signal(path, span).y for span in spans], CURVES[:2])


def test_a_comment_amid_one_curve_divides_nothing(path):
    path.write_text(f"# scan\n{lines(X[:15], Y[:15])}# lamp changed\n{lines(X[15:], Y[15:])}")
    assert_array_equal(signal(path).y, Y)


def test_a_sweep_up_and_down_is_not_averaged(path):
    path.write_text(lines([*X, *X[::-1]], CURVES[:2].ravel()).replace("\n", "\r\n\r\n"))
    assert re.search("2 runs: pass --lines 1:61, .*--x none --y 2", question(path))
    assert_array_equal(signal(path, "--x none --y 2").y, CURVES[:2].ravel())


@pytest.mark.parametrize("first", [CURVES[1], np.zeros(30), np.repeat([0, 5], 15)])
def test_one_channel_is_not_fitted_against_the_other(path, first):
    path.write_text("CH1,CH2,Start,Step,\nVolt,Volt,-3e-2,1e-4\n" + lines(first, Y, [""] * 30))
    assert question(path) == question(path, "--y CH2")
    assert re.search("'CH1.*no axis.*--x none --y 2 or --x none --y 1.*--x 1", question(path))
    assert_array_equal(signal(path, "--x none --y 2").y, Y)
    assert_array_equal(signal(path, "--x none --y 1").y, first)
    assert_array_equal(signal(path, "--x 1").x, first)
    with pytest.raises(InputError, match="no axis"):
        _ = fp.read(path).x
    assert_array_equal(fp.read(path, ["CH1", "CH2"]).x, first)


@pytest.mark.parametrize(("names", "x"), [("x,y", CURVES[1]), ("t,v", X // 10), ("t,v", -X)])
def test_scattered_tied_or_falling_positions_need_no_option(path, names, x):
    path.write_text(f"{names}\n{lines(x, Y)}")
    assert_array_equal(signal(path).x, x)


def test_settings_beside_the_data(path):
    settings = ["Record Length,3e+01", "Interval,5", ",", "Source,CH1", "Units,V"] + [","] * 25
    path.write_text(lines(settings, [""] * 30, X, Y, [""] * 30))
    assert_array_equal([signal(path).x, signal(path).y], [X, Y])


def test_a_number_as_the_only_name(path):
    path.write_text(f",254.0\n{lines(X, Y)}", "utf-16")
    assert_array_equal([signal(path).x, signal(path).y], [X, Y])


@pytest.mark.parametrize("code", ["-99.99", "-999", "9999", "-9999.0", "1e+30", "-32768"])
def test_a_code_for_missing_values_is_not_fitted(path, code):
    table = lines(X, [code if x in (420, 500) else y for x, y in zip(X, Y, strict=True)])
    expected = np.where(np.isin(X, (420, 500)), np.nan, Y)
    path.write_text(f"# {code} marks a missing month\n{table}")
    assert_array_equal(signal(path).y, expected)
    assert re.search("marks missing values.*2 of them missing", signal(path).report)
    assert_array_equal(np.concatenate(list(stream(path, 2))), expected)
    path.write_text(table)
    assert_array_equal(signal(path, re.search(r"--missing \S+", question(path))[0]).y, expected)
    assert signal(path, "--missing none").y[4] == float(code)
    with pytest.raises(InputError, match="--missing"):
        list(stream(path, 2))


def test_nines_among_their_neighbours_are_data(path):
    path.write_text(f"# missing: -99\nt,v\n{lines(np.arange(-99, -69), 999 - np.arange(30) % 7)}")
    assert np.isfinite(fp.read(path)).all()


@pytest.mark.parametrize(
    ("corner", "labels", "delimiter"),
    [
        ("\t\t", [[-50] * 12, range(12)], "\t"),
        ("", [[-50] * 12, range(12)], " "),
        ("sample,", [list("abcdefghijkl")], ","),
        ("", [], ";"),
        ("# ", [], " "),
    ],
)
def test_spectra_in_rows_under_their_axis(path, corner, labels, delimiter):
    axis = corner + delimiter.join(map(str, X))
    path.write_text(f"{axis}\n{lines(*labels, *CURVES.T, delimiter=delimiter)}")
    assert re.search("12 spectra of 30 points.*--y.* 4 'line 4'", question(path))
    assert_array_equal([signal(path, "--y 4").x, signal(path, "--y 4").y], [X, CURVES[2]])
    assert_array_equal(signal(path, "--image").y, CURVES)
    assert_array_equal(fp.read(path).arrays, [X, *CURVES])


@pytest.mark.parametrize("corner", ["time", "", "0"])
def test_a_table_with_two_axes_can_be_read_either_way(path, corner):
    path.write_text(lines([corner, *range(1, 13)], *np.vstack([X, CURVES]).T))
    assert "--curves rows" in question(path)
    assert_array_equal(signal(path, "--y 2").y, CURVES[:, 0])
    assert_array_equal(signal(path, "--curves rows --y 2").y, CURVES[0])
    assert_array_equal(signal(path, "--image").y, CURVES)


def test_an_image_is_advised_only_where_every_number_is_a_pixel(path):
    path.write_text(lines(*CURVES))
    assert "--image" in question(path)
    assert_array_equal(signal(path, "--image").y, CURVES.T)
    path.write_text(lines(X, *CURVES))
    assert "--image" not in question(path)


@pytest.mark.parametrize("labels", [[f"sample {i}" for i in range(30)], [""] * 30])
def test_a_total_is_no_sample(path, labels):
    path.write_text(f"name,mass\n{lines(labels, Y)}Total,600\nMean,20\n")
    table = fp.read(path, ["mass"])
    assert_array_equal(table.y, Y)
    assert "footer from line 32, 'Total,600'" in table.description


def test_total_may_be_one_label_among_others(path):
    path.write_text(lines(["male", "female", "total"] * 10, Y))
    assert_array_equal(fp.read(path).y, Y)


def test_many_rows_labelled_mean_are_no_footer(path):
    path.write_text(lines(["daily"] * 15 + ["mean"] * 15, Y))
    assert re.search("line 16.*--lines", question(path))
    assert_array_equal(signal(path, "--lines 1:30").y, Y)


def test_a_column_that_starts_late_does_not_vanish(path, monkeypatch):
    monkeypatch.setattr(text, "HEAD_LINES", 10)
    table = lines(X, [""] * 20 + [*Y[20:]])
    path.write_text(table)
    assert re.search("line 21.*number in column 2.*--lines", question(path))
    assert_array_equal(signal(path, "--lines 21:").y, Y[20:])
    path.write_text(f"t,v\n{table}")
    assert_array_equal(signal(path).y, np.where(X < 500, np.nan, Y))


@pytest.mark.parametrize("row", [1, 10, 30])
def test_an_error_in_a_sheets_only_column_is_named(tmp_path, row):
    book = openpyxl.Workbook()
    for number, cell in enumerate(["ratio", *Y]):
        book.active.append(["#DIV/0!" if number == row else cell])
    book.save(tmp_path / "a.xlsx")
    assert re.search(f"line {row + 1}, .*'#DIV/0!'", question(tmp_path / "a.xlsx"))


@pytest.mark.parametrize("cell", ["inf", ""])
def test_a_point_without_a_finite_sigma_is_missing(path, cell):
    path.write_text("t,v,sd\n" + lines(X, Y, [cell if x == 500 else 0.5 for x in X]))
    data = signal(path, "--sigma sd")
    assert_array_equal([data.y, data.sigma], [np.where(X == 500, np.nan, Y), np.full(30, 0.5)])
    assert "1 of them missing" in data.report


def test_a_command_takes_durations_as_seconds(tmp_path):
    pd.DataFrame({"v": Y}, pd.to_timedelta(X, "ms").rename("t")).to_parquet(tmp_path / "a")
    assert_allclose(signal(tmp_path / "a").x, X / 1000)
    assert signal(tmp_path / "a").labels == ("t [s]", "v")


def test_rows_that_all_rise_are_data_unless_the_user_says_otherwise(path):
    growth = np.vstack([X, CURVES.cumsum(axis=1).round(2)])
    path.write_text(lines(list("abcdefghijklm"), *growth.T))
    assert_array_equal(fp.read(path), growth)
    assert_array_equal(fp.read(path, curves="rows").arrays, growth)
    assert "is the axis" in question(path, "--curves rows --y 1")


def test_a_row_of_x_above_a_row_of_y(path):
    path.write_text(lines(["nm", "counts"], *zip(X, Y, strict=True)))
    assert_array_equal([signal(path).x, signal(path).y], [X, Y])


def test_a_line_break_in_the_first_row_loses_no_row(path):
    path.write_text("t,note,v\n" + lines(X, ['"two\nlines"', *"a" * 29], Y))
    assert "line 2" in question(path)


def test_a_kernel_beside_another_channel_is_chosen_by_its_own_option(path):
    path.write_text(lines(CURVES[1], Y))
    with pytest.raises(InputError, match="no axis: choose the values with --kernel-y"):
        tasks.Deconvolving(given("deconvolve", "data", path)).kernel(False)
    kernel = tasks.Deconvolving(given("deconvolve", "data", path, "--kernel-y", 2)).kernel(False)
    assert kernel.x is None
    assert_array_equal(kernel.y, Y)


@pytest.mark.parametrize(
    "x", [np.where(X == 410, np.nan, X), X // 15 + X // 10, np.tile(X[:15], 2)]
)
def test_a_flawed_axis_is_not_taken_for_a_channel(path, x):
    path.write_text(lines(x, *CURVES[:3]))
    assert "column 1 may be the axis: pass --x 1" in question(path, "--channels")
    if np.isnan(x).any():
        assert "line 3, column 1" in question(path, "--channels --x 1")
    else:
        assert_array_equal(signal(path, "--channels --x 1").y, CURVES[:3].T)


def test_a_smooth_curve_before_its_axis_is_advised_the_other_column(path):
    path.write_text(lines(np.sin(X / 40).round(3), X))
    assert question(path).endswith("--x 2")
    assert_array_equal(signal(path, "--x 2").x, X)
