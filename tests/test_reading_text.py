"""Text tables, in every dialect and with every flaw."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastpost as fp
from fastpost.checks import InputError
from fastpost.files import reader, stream, text


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, *columns, encoding="utf-8", **options):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode(encoding))
        return fp.read(path, columns or None, **options)

    return write_and_read


@pytest.fixture(params=["line by line", "in bulk"])
def either_parser(request, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(text, "SHORT_BYTES", 40)
        monkeypatch.setattr(text, "HEAD_BYTES", 2000)
        monkeypatch.setattr(text, "BLOCK_BYTES", 700)


def random_table(rng):
    """Numbers, their names, and the text and encoding of a file that holds them."""

    def pick(*options):
        return options[rng.integers(len(options))]

    width, height = pick(1, 2, 2, 3, 6), pick(40, 150)
    delimiter = pick(",", ", ", ";", " ; ", "\t", " ", "    ")
    quote = pick("", "", '"')
    decimal = "." if "," in delimiter and not quote else pick(".", ",")
    style = pick("{!r}", "{:.2f}", "{:.6e}", "{:+.4f}")
    numbers = rng.normal(size=(height, width)) * 10.0 ** rng.integers(0, 5, width)
    cells = [[style.format(value) for value in row] for row in numbers.tolist()]
    if delimiter.strip(" ") and width > 1:
        cells[rng.integers(height)][rng.integers(width)] = pick("", "NaN", "n/a", "#N/A")
    values = np.array([[float(c) if c[-1:].isdigit() else np.nan for c in row] for row in cells])

    def line(cells):
        return delimiter.join(f"{quote}{cell}{quote}" for cell in cells)

    names = pick(None, ["Länge", "y", "Größe", "b", "c", "d"][:width])
    lines = [line([cell.replace(".", decimal) for cell in row]) for row in cells]
    lines.insert(
        rng.integers(1, height), pick("", "  ", "# lamp changed", line(["", ""]).replace('"', ""))
    )
    if names:
        lines[:0] = [line(names), *pick([], [line(["[µm]"] * width)])]
    lines[:0] = pick([], ["# exported today"], ["Run 7, sample B", "Gain: 2.5", ""])
    lines += pick([], [""], ["", "End of data", "Exposure: 300 s"])
    content = pick("\n", "\r\n", "\r").join(lines)
    return values, names, content, pick("utf-8", "utf-8-sig", "utf-16", "latin-1")


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("seed", range(4))
def test_any_dialect_reads_back_as_the_same_numbers(read, seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        values, names, content, encoding = random_table(rng)
        table = read(content, encoding=encoding)
        assert_array_equal(np.column_stack(table.arrays), values, err_msg=repr(content[:300]))
        assert not names or table.names == names


ROWS = [(1.5, 20.25), (2.5, -3.0), (4.0, 1234.5), (3.0, 0.125)]
LOOK_ALIKES = {
    "settings above": (
        "Item: decay\n\nTime: 3.5\nComment: \n\nChan\tData\n{}",
        "\t",
        ".",
        ["Chan", "Data"],
    ),
    "unit row": (
        "\xa0\nAverage: 20 scans\nWave  ;Ref \n[nm] ;[counts] \n{}",
        ";",
        ",",
        ["Wave [nm]", "Ref [counts]"],
    ),
    "padded title": ("Lamp\0\0\n" + "Gain: 2\n" * 9 + "a;b\n{}", ";", ".", ["a", "b"]),
    "bare units": ("t,U\ns,mV\n{}", ",", ".", ["t [s]", "U [mV]"]),
    "group names": ("Values,\nt,U\n{}", ",", ".", ["t", "U"]),
    "commented names": ("#Wave\t\t#Intensity\n{}", "\t", ".", ["Wave", "Intensity"]),
    "names with spaces": (
        "Shift (1/cm) Signal (a.u.)\n{}",
        " ",
        ".",
        ["Shift (1/cm)", "Signal (a.u.)"],
    ),
    "aligned names": (
        "Raman shift    Raw signal\n-----  -----\n{}",
        "  ",
        ".",
        ["Raman shift", "Raw signal"],
    ),
    "keys and values around": (
        "TITLE\t\nDELTAX\t0.2\nXUNITS\t1/CM\nYUNITS\tINT\nNPOINTS\t  4\nXYDATA\n"
        "{}\n[More]\nScans\t3\nEnd\t4.0 cm\n",
        "\t",
        ".",
        ["1/CM", "INT"],
    ),
    "settings right above": ("Owner\tme\nGain\t2\nPoints\t4\n{}", "\t", ".", None),
    "marker below names": ("a\tb\n>>>Begin data<<<\n{}>>>End<<<", "\t", ".", ["a", "b"]),
    "hint for Excel": ("sep=;\n{};\n;\n", ";", ",", ["", ""]),
    "code fence": ("```csv\n{}```\n", ",", ".", ["", ""]),
    "total below": ("a,b\n{}Total,1251.9\n", ",", ".", ["a", "b"]),
}


@pytest.mark.parametrize(
    ("frame", "delimiter", "decimal", "labels"), LOOK_ALIKES.values(), ids=LOOK_ALIKES
)
def test_instrument_exports(read, frame, delimiter, decimal, labels):
    body = "".join(delimiter.join(str(v).replace(".", decimal) for v in row) + "\n" for row in ROWS)
    table = read(frame.format(body), encoding="latin-1")
    assert_array_equal(table, ROWS)
    assert not labels or [column.label for column in table.columns] == labels


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('x,y\n1,"1,234.5"\n2,"1,000"\n', [[1, 1234.5], [2, 1000]]),
        ("1;1.234,5\n2;1.000\n", [[1, 1234.5], [2, 1000]]),
        ("1\t1\xa0234,5\n2\t7\n", [[1, 1234.5], [2, 7]]),
        ("1,500;2,250\n2,500;3,750\n", [[1.5, 2.25], [2.5, 3.75]]),
        ("1 \N{MINUS SIGN}2.5D-1 # a note\n2. .5\n", [[1, -0.25], [2, 0.5]]),
        ('name,v\nrun 1,1.5\n"a, b",2.5\n', [1.5, 2.5]),
        ("y\n\uff11\uff0e\uff15\n2.5\n", [1.5, 2.5]),
        ("#a\t\t#b\n1\t2\t\n3\t4\t\n", [[1, 2], [3, 4]]),
        ("1.5,2,,4,\n", [1.5, 2, np.nan, 4]),
        ("#a\t\t#b\n1\t\n3\t\n", [[1, np.nan], [3, np.nan]]),
        ("x,y,\n1,2,\n3,4,\n", [[1, 2], [3, 4]]),
        ('y\n1.5\n""\n\nNaN\n2.5\n', [1.5, np.nan, np.nan, 2.5]),
        ("x;y\n1;1 234,5\n2;12 000\n", [[1, 1234.5], [2, 12000]]),
        ("1 234\n2 345\n", [[1, 234], [2, 345]]),
        (",0\n0,1.5\n1,2.5\n", [[0, 1.5], [1, 2.5]]),
        ("0,1,2\n1.5,2.0,3.0\n4.5,5.0,6.0\n", [[1.5, 2, 3], [4.5, 5, 6]]),
        ("0,1\n0.5,0.6\n1,0.4\n", [[0, 1], [0.5, 0.6], [1, 0.4]]),
        ("0,1\n1,0.25\n" + "2,0\n" * 9, [[0, 1], [1, 0.25], *[[2, 0]] * 9]),
        ("gain = 2.5\n" * 20 + "x,y\n1.5,2.5\n3.5,4.5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("a,b\n1,5\n7,2\n", [[1, 5], [7, 2]]),
        ("depth\n1,5\n7,2\n3,4\n", [1.5, 7.2, 3.4]),
        ("1,05\n7,25\n", [1.05, 7.25]),
        ("1,234.5\n7,512.25\n", [[1, 234.5], [7, 512.25]]),
        ("".join(f"{i},{100 + i * i}\n" for i in range(12)), [[i, 100 + i * i] for i in range(12)]),
    ],
)
def test_numbers_as_people_write_them(read, content, expected):
    assert_array_equal(read(content), expected)


@pytest.mark.parametrize(
    ("content", "message", "option", "expected"),
    [
        ("1,5\n7,2\n", "one number or two.*--decimal", {"decimal": ","}, [1.5, 7.2]),
        ("1,5\n7,2\n", "one number or two.*--delimiter", {"delimiter": "comma"}, [[1, 5], [7, 2]]),
        ("1\t1,234\n2\t987\n", "decimals or thousands", {"decimal": "."}, [[1, 1234], [2, 987]]),
        ("1\t1,234\n2\t987\n", "decimals or thousands", {"decimal": ","}, [[1, 1.234], [2, 987]]),
        ("1;1.024\n2;987\n", "decimals or thousands", {"decimal": ","}, [[1, 1024], [2, 987]]),
        ("0\n" + "7.5\n8.5\n" * 5, "data or the columns' names", {"lines": "2:"}, [7.5, 8.5] * 5),
        ("a b\n1 2\n3 4\nnext\n5 6\n", "line 4.*--lines", {"lines": ":3"}, [[1, 2], [3, 4]]),
        ("1 2\n3 4\n5 6 7\n8 9 10\n", "line 1.*--lines", {"lines": "3:"}, [[5, 6, 7], [8, 9, 10]]),
        ("2\nvalues\n1.5\n2.5\n", "line 2.*--lines", {"lines": "3:"}, [1.5, 2.5]),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(
    read, content, message, option, expected
):
    with pytest.raises(InputError, match=message):
        read(content)
    assert_array_equal(read(content, **option), expected)


FLAWS = [
    "7.5,oops",
    "about 7.5,1",
    "#DIV/0!,1",
    "7.5",
    "7.5,1,2",
    "7.5,inf",
    "7.5,1e999",
    "7.5x,1",
    "7..5,1",
]


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("line", [2, 3, 400, 501])
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_bad_row_is_named_by_its_line(read, flaw, line):
    lines = ["x,y", *(f"{i}.5,{i}.25" for i in range(500))]
    lines[line - 1] = flaw
    with pytest.raises(InputError, match=rf"table.txt: line {line}\b"):
        read("\n".join(lines))


def test_a_stray_decimal_comma_does_not_turn_points_into_thousands(read):
    with pytest.raises(InputError, match=r"line 2.*'1\.250' is not a number; --decimal"):
        read("x\ty\n1\t1.250\n2\t3.125\n3\t4,5\n")


@pytest.mark.usefixtures("either_parser")
def test_only_the_chosen_columns_must_be_numbers(read):
    rows = [f"{i},{'oops' if i == 50 else i},{2 * i}" for i in range(99)]
    rows[70:70] = ["# 1,2,3", ",,"]
    table = read("\n".join(["a,b,c", *rows, "Sum,1,2"]), "C")
    assert_array_equal(table.y, 2 * np.arange(99))
    assert table.description.endswith(
        "skipped 2 empty or comment lines; footer from line 103, 'Sum,1,2'"
    )


@pytest.mark.usefixtures("either_parser")
def test_an_open_quote_swallows_no_rows(read):
    notes = {400: '"3 inch', 402: 'pipe"'}
    table = read("".join(f"{i}.5,{notes.get(i, 'ok')}\n" for i in range(500)))
    assert_array_equal(table.y, np.arange(500) + 0.5)


@pytest.mark.usefixtures("either_parser")
def test_a_span_of_lines(read):
    table = read("".join(f"{i}.5\n" for i in range(1, 1000)), lines="600:900")
    assert_array_equal(table.y, np.arange(600, 901) + 0.5)


@pytest.mark.parametrize("cell", ["12 %", "1.5mV", "7 counts", "(1.0+2.0j)", "1.5-101"])
def test_x_does_not_pose_as_y_when_y_is_more_than_a_number(read, cell):
    with pytest.raises(InputError, match=r"line 2, column 2 'y': .* is not a number"):
        read("x,y\n" + f"1.25,{cell}\n" * 2)


def test_x_does_not_pose_as_y_when_y_is_mostly_text(read):
    with pytest.raises(InputError, match="line 2, column 2 'y': 'low' is not a number"):
        read("x,y\n" + "1.5,low\n" * 9 + "2.5,3\n")


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("form", ["%Y-%m-%d;%H:%M:%S", "%d.%m.%Y;%H:%M:%S.%f", "%m/%d/%Y;%I:%M %p"])
def test_a_date_takes_its_time_from_the_next_column(read, form):
    times = np.datetime64("2024-03-20", "us") + np.arange(99) * np.timedelta64(25, "m")
    assert_array_equal(read("".join(f"{time:{form}};1,5\n" for time in times.tolist())).x, times)


@pytest.mark.usefixtures("either_parser")
def test_dates(read):
    days = np.arange("2024-01-01", "2024-03-01", dtype="datetime64[D]")
    assert_array_equal(read("day,v\n" + "".join(f"{day},1.5\n" for day in days)).x, days)
    assert_array_equal(
        read("".join(f"{day} 06:00 1.5\n" for day in days)).x - days, np.timedelta64(6, "h")
    )
    zoned = read("".join(f"{day}T02:00:00+02:00;1,5\n" for day in days))
    assert_array_equal(zoned.x, days)


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%Y"],
)
def test_dates_in_other_forms_are_x_even_in_the_second_column(read, form):
    days = np.array(["2024-03-01", "2024-03-02", "2024-03-20"], "datetime64[us]")
    assert_array_equal(read("".join(f"1.5\t{day:{form}}\n" for day in days.tolist())).x, days)


def test_days_and_months_are_not_guessed(read):
    with pytest.raises(InputError, match=r"line 1.*day or its month first.*--x none"):
        read("01/02/2024,1.5\n01/03/2024,2.5\n")


def test_a_date_in_the_other_order_is_not_swapped(read, monkeypatch):
    monkeypatch.setattr(text, "HEAD_LINES", 2)
    with pytest.raises(InputError, match=r"line 3.*not a date like the others"):
        read("12/01/2024,1.5\n13/01/2024,2.5\n01/14/2024,3.5\n")


def test_r_names_no_column_of_row_numbers(read):
    assert read('"a" "b"\n"1" 0.5 2\n"2" 1.5 3\n').names == ["", "a", "b"]


def test_columns_by_name_or_number(read):
    table = read("Time (s),Signal,note,Ref\n1,2,a,3\n4,5,b,6\n")
    assert table.names == ["Time (s)", "Signal", "Ref"]
    assert [table[key][0] for key in ("time", "SIGNAL", "4", 0)] == [1, 2, 3, 1]
    with pytest.raises(InputError, match=r"--x and --y.*2 'Signal'"):
        _ = table.y
    with pytest.raises(InputError, match=r"no column 'z'"):
        table["z"]
    with pytest.raises(InputError, match="holds text"):
        read("a,note\n1,x\n2,y\n", "note")


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "is empty"), ("x,y\n", "no rows of numbers"), ("\x7fELF\0\0\0", "neither a text table")],
)
def test_files_without_data(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_too_much_text_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reader.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 2 GiB"):
        fp.read(tmp_path / "huge.csv")


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_streaming_gives_what_reading_gives(tmp_path, monkeypatch, opener):
    monkeypatch.setattr(text, "HEAD_BYTES", 500)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1000)
    values = np.random.default_rng(0).normal(size=500)
    rows = "".join(f"{i};{value}\r\n".replace(".", ",") for i, value in enumerate(values))
    with opener(tmp_path / "a", "wb") as file:
        file.write(f"Run 1\r\ni;Größe\r\n{rows}End\r\n".encode("latin-1"))
    chunks = list(stream(tmp_path / "a", "größe"))
    assert len(chunks) > 5
    assert_array_equal(np.concatenate(chunks), values)


def test_reading_and_writing_do_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text("1.5,\n" + "1.5,2.5\n" * 50_000)
    code = (
        "import sys, fastpost.files.writers as w; from fastpost.files import read;"
        "w.write_csv(sys.stdout.buffer, {'mean': read('a.csv')[1]});"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)
