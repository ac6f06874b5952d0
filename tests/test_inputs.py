"""Users' containers become float64 arrays, with their positions and labels."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from fastpost.checks import InputError, floats
from fastpost.tasks.inputs import observations

DAYS = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-05"])


@pytest.mark.parametrize(
    "data",
    [
        [1, None, 3],
        (1.0, float("nan"), Decimal(3)),
        np.array([1, np.nan, 3], np.float32),
        np.ma.array([1, 99, 3], mask=[0, 1, 0]),
        np.ma.masked_invalid([1, np.inf, 3]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, pd.NA, 3], dtype=object),
        xr.DataArray([1, np.nan, 3]),
    ],
)
def test_missing_values_become_nan(data):
    values = observations(data).values
    assert type(values) is np.ndarray
    assert values.dtype == np.float64
    assert_array_equal(values, [1, np.nan, 3])


def test_rows_keep_their_masks():
    assert_array_equal(floats("y", [np.ma.array([1, 2], mask=[0, 1])]), [[1, np.nan]])


def test_the_callers_arrays_are_never_shared():
    y, x = np.ma.array([1.0, 2.0], mask=[0, 1]), np.arange(2.0)
    data = observations(y, x)
    assert y.data[1] == 2
    assert not np.shares_memory(data.values, y.data)
    assert not np.shares_memory(data.x, x)


@pytest.mark.parametrize(
    "index",
    [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period("D"), DAYS.date, DAYS - DAYS[0]],
    ids=["naive", "zoned", "periods", "dates", "durations"],
)
def test_times_become_seconds(index):
    for data in observations(pd.Series([1, 2, 3], index)), observations([1, 2, 3], list(index)):
        assert data.x.dtype.kind in "mM"
        assert_array_equal(data.positions, np.array([0, 1, 4]) * 86_400)


def test_a_series_brings_its_index_and_names():
    data = observations(pd.Series([1, 2], pd.Index([9, 7], name="shift"), name="counts"))
    assert (data.x.tolist(), data.x_label, data.y_label) == ([9, 7], "shift", "counts")


@pytest.mark.parametrize("index", [["a", "b", "c"], [2, 0, 1]])
def test_row_labels_are_not_positions(index):
    assert observations(pd.Series([1, 2, 3], index)).x is None


def test_xarray_brings_the_coordinate_of_the_axis_and_its_units():
    coordinates = {"t": ("t", [0.5, 2.5], {"units": "s"})}
    array = xr.DataArray(np.ones((2, 3)), coordinates, ["t", "probe"], "U", {"units": "V"})
    data = observations(array, axis=0)
    assert (data.x.tolist(), data.x_label, data.y_label) == ([0.5, 2.5], "t [s]", "U [V]")
    assert observations(array).x is None


@pytest.mark.parametrize(
    ("y", "x", "message"),
    [
        (np.array([1 + 0j, 2]), None, "y is complex"),
        ([None, np.complex64(1j)], None, "y is complex"),
        (pd.Series([1j, 2]), None, "y is complex"),
        (["1", "2"], None, "not text"),
        ([1, datetime.date.min], None, "not date"),
        ([[1, 2], [3]], None, "rectangular"),
        ([], None, "empty"),
        (5, None, "single number"),
        ([1, np.inf], None, r"y\[1\] is infinite"),
        ([1, 2], [1j, 2], "x is complex"),
        ([1, 2], [1, 2, 3], "x must hold one position for each of the 2"),
        ([1, 2], [1, None], r"x\[1\] is missing"),
        ([1, 2], [DAYS[0], pd.NaT], r"x\[1\] is missing"),
    ],
)
def test_bad_input_is_refused_by_name(y, x, message):
    with pytest.raises(InputError, match=message):
        observations(y, x)
