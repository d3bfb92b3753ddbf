import numpy as np
import pandas as pd
import pytest

from informer_hf.dates.time_column import with_time_column
from informer_hf.tables.table import Table

HOURS = pd.date_range("2024-01-31 22:00", periods=4, freq="h")
MONTHS = pd.date_range("2023-11-01", periods=4, freq="MS")
DAY_TEXT = HOURS.strftime("%d/%m/%Y")
Y = [1.5, 2.5, 3.5, 4.5]

LAYOUTS = {
    "dates": ({"when": HOURS}, HOURS),
    "seconds": ({"when": HOURS.as_unit("s")}, HOURS),
    "arrow": ({"when": pd.array(HOURS, "timestamp[us][pyarrow]")}, HOURS),
    "strings": ({"when": HOURS.astype("string")}, HOURS),
    "date objects": ({"when": MONTHS.date}, MONTHS),
    "periods": ({"when": MONTHS.to_period()}, MONTHS),
    "epoch": ({"ts": HOURS.asi8 // 10**6}, HOURS),
    "digits": ({"key": MONTHS.strftime("%Y%m%d").astype(int)}, MONTHS),
    "date and time": ({"Date": DAY_TEXT, "Time": HOURS.strftime("%I:%M %p")}, HOURS),
    "date and time objects": ({"Date": HOURS.date, "Time": HOURS.time}, HOURS),
    "date and hhmm": ({"Date": DAY_TEXT, "Time": HOURS.hour * 100}, HOURS),
    "date and hour": ({"day": DAY_TEXT, "hr": HOURS.hour}, HOURS),
    "hour ending": ({"date": ["2024-01-31"] * 3 + ["2024-02-01"], "hour": [22, 23, 24, 1]}, HOURS),
    "four parts": ({"year": 2024, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour}, HOURS),
    "day of year": ({"YEAR": 2024, "DOY": HOURS.dayofyear, "HR": HOURS.hour}, HOURS),
    "month names": ({"Year": [2023, None, 2024, None], "Month": MONTHS.month_name()}, MONTHS),
    "quarters": ({"year": 2024, "quarter": ["Q1", "Q2", "Q3", "Q4"]}, pd.date_range("2024", periods=4, freq="QS")),
    "weeks": (
        {"year": [2020, 2020, 2021, 2021], "week": [52, 53, 1, 2]},
        pd.date_range("2020-12-21", periods=4, freq="7D"),
    ),
    "years": ({"year": [2020, 2021, 2022, 2023]}, pd.date_range("2020", periods=4, freq="YS")),
    "steps": ({"t": [5, 6, 7, 9]}, pd.Index([5, 6, 7, 9])),
}


def timed(frame, names=(), id_columns=()):
    table = with_time_column(Table(frame), names, id_columns)
    return table.frame, table.time


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(("columns", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_gives_one_time_column_and_leaves_the_input_alone(columns, expected, named):
    frame = pd.DataFrame(columns | {"y": Y})
    before, names = frame.copy(), list(columns) if named else []
    result, name = timed(frame, names)
    assert result.to_dict("list") == {name: list(expected), "y": Y}
    assert result[name].dtype == expected.dtype
    pd.testing.assert_frame_equal(frame, before)
    assert not frame.attrs
    pd.testing.assert_frame_equal(timed(result, names)[0], result)


@pytest.mark.parametrize("index", [MONTHS, MONTHS.to_period(), MONTHS.astype(str), MONTHS.rename("month")])
def test_time_may_be_in_the_index(index):
    result, name = timed(pd.DataFrame({"y": Y}, index=index))
    assert result.to_dict("list") == {name: list(MONTHS), "y": Y}


def test_ids_in_the_index_become_columns():
    frame = pd.DataFrame({"shop": "a", "when": HOURS, "y": Y})
    result, name = timed(frame.set_index(["shop", "when"]), id_columns=["shop"])
    assert name == "when"
    pd.testing.assert_frame_equal(result, frame)


def test_a_frame_that_has_its_dates_is_not_copied():
    frame = pd.DataFrame({"date": HOURS, "y": Y})
    result, _ = timed(frame)
    assert all(np.shares_memory(result[name].to_numpy(), frame[name].to_numpy()) for name in frame)


def test_without_a_time_column_the_integer_index_is_the_step():
    result, name = timed(pd.DataFrame({"y": Y}, index=[3, 4, 5, 7]))
    assert (name, list(result["step"])) == ("step", [3, 4, 5, 7])


@pytest.mark.parametrize(
    "columns",
    [
        {"when": ["2024-13-45", "2024-14-45", "x", "y"]},
        {"when": ["1-01", "1-02", "1-03", "1-04"]},
        {"Date": ["a", "b", "c", "d"]},
        {"Month": ["Jan", "Feb", "Mar", "Apr"]},
        {"year": 2023, "month": 2, "day": [27, 28, 29, 30]},
    ],
)
def test_broken_dates_are_an_error_and_never_steps(columns):
    with pytest.raises(ValueError, match=r"in row \d.*--timestamp"):
        timed(pd.DataFrame(columns | {"y": Y}))


def test_of_several_date_columns_the_finest_is_taken_only_if_the_others_follow_from_it():
    assert timed(pd.DataFrame({"Date": HOURS.normalize(), "start": HOURS, "y": Y}))[1] == "start"
    with pytest.raises(ValueError, match=r"'ordered', 'shipped'.*--timestamp"):
        timed(pd.DataFrame({"ordered": HOURS, "shipped": MONTHS, "y": Y}))


@pytest.mark.parametrize("measured", [{"sunrise": "07:10"}, {"hr": [7, 8, 7, 6]}, {"time": [3, 4, 5, 6]}])
def test_a_clock_that_is_a_measurement_is_not_joined_to_the_date(measured):
    frame = pd.DataFrame({"shop": list("aabb"), "date": MONTHS[[0, 1, 0, 1]], "y": Y} | measured)
    pd.testing.assert_frame_equal(timed(frame)[0], frame)


def test_a_misspelt_time_column_is_an_error_even_after_a_first_pass():
    frame, _ = timed(pd.DataFrame({"timestamp": HOURS, "y": Y}))
    with pytest.raises(ValueError, match="no column 'tiem'"):
        timed(frame, ["tiem"])


def test_timestamps_as_column_labels_are_melted():
    result, name = timed(pd.DataFrame([Y, Y], index=pd.Index(["a", "b"], name="shop"), columns=MONTHS))
    assert result.to_dict("list") == {"shop": list("aaaabbbb"), name: list(MONTHS) * 2, "value": Y * 2}


def test_series_named_like_years_are_not_melted():
    frame = pd.DataFrame({"date": MONTHS, "2001": Y, "2002": Y, "2003": Y})
    pd.testing.assert_frame_equal(timed(frame)[0], frame)


@pytest.mark.parametrize(
    ("time", "others"),
    [
        ({"t": range(4)}, {"regime": ["R1", "R2", "R1", "R2"]}),
        ({"t": range(4)}, {"stock": [1900, 1903, 1906, 1909]}),
        ({"t": range(4)}, dict.fromkeys(["X2001", "X2002", "X2003"], Y)),
        ({"date": MONTHS}, {"year": MONTHS.year} | dict.fromkeys(["Q1", "Q2", "Q3", "Q4"], Y)),
        ({"month_start": MONTHS}, {"id": range(4)} | dict.fromkeys(["x1", "x2", "x3", "x4"], Y)),
    ],
)
def test_a_plain_time_column_wins_over_what_other_columns_suggest(time, others):
    frame = pd.DataFrame(time | others | {"y": Y})
    result, name = timed(frame)
    assert name in time
    pd.testing.assert_frame_equal(result, frame)


def test_numbered_features_beside_a_count_of_the_rows_are_not_steps():
    frame = pd.DataFrame({"id": range(4)} | dict.fromkeys(["x1", "x2", "x3", "x4"], (5, 1, 9, 2)))
    pd.testing.assert_frame_equal(timed(frame)[0].drop(columns="step"), frame)
