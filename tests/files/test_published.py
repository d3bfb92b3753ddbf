"""Files as offices and shops publish them are read rightly, or refused with the cause."""

import numpy as np
import pandas as pd
import pytest
from builders import stored

from informer_hf import read_table
from informer_hf.data.loading import forecasting_store, span

MONTHS = pd.date_range("2019-01-01", periods=24, freq="MS")
DAYS = pd.date_range("2024-01-12", periods=4)
NOISE = np.random.default_rng(0).uniform(10, 99, 100).round(1)


@pytest.fixture
def file(tmp_path):
    def write(*parts, encoding="utf-8"):
        lines = [line for part in parts for line in ([part] if isinstance(part, str) else part)]
        (tmp_path / "a.csv").write_bytes("\n".join(lines).encode(encoding))
        return tmp_path / "a.csv"

    return write


def monthly(pattern, months=MONTHS):
    return [pattern.format(month, NOISE[at]) for at, month in enumerate(months)]


def cells(count):
    return ",".join(map(str, NOISE[:count]))


def test_chinese_months_newest_first_end_at_the_latest(file):
    path = file("月度数据,", "时间,销售额", monthly("{0.year}年{0.month}月,{1}", MONTHS[::-1]), encoding="gbk")
    with pytest.raises(ValueError, match=r"--encoding.*gbk"):
        read_table(path)
    store, _ = stored(read_table(path, encoding="gbk"))
    assert list(store.times(np.array([0]), store.lengths)) == [pd.Timestamp("2021-01-01")]


@pytest.mark.parametrize("label", ['"Population, total"', "Max Mara", "#1 Shop", "Total", "Source Foods"])
def test_a_series_is_not_dropped_for_a_word_in_its_name(file, label):
    frame = read_table(file("Name,2001,2002,2003", "North,1,2,3", "South,1,2,3", f"{label},,5,6", "", "Source: us"))
    assert list(frame["Name"].unique()) == ["North", "South", label.strip('"')]


@pytest.mark.parametrize("row", ["Max,,55", "Leeds,Last week,55", "Notebook,,55"])
def test_an_undated_row_of_data_is_refused_whatever_its_words(file, row):
    rows = [f"{shop},{day:%F},1" for shop in ("Max", "Leeds") for day in DAYS]
    with pytest.raises(ValueError, match="row 10 of the file"):
        read_table(file("shop,date,y", rows, row))


def test_undated_subtotals_are_skipped_and_counted(file):
    rows = [row for shop in "AB" for row in (*(f"{shop},{day:%F},1" for day in DAYS), f"{shop} Total,,4")]
    frame = read_table(file("shop,date,y", rows, "Grand Total,,8"))
    assert list(frame["y"]) == [1] * 8
    assert "3 total rows" in frame.attrs["reading"]


@pytest.mark.parametrize("comment", ["# as fraction of year\n# gas level", "#  date average level", "% gas"])
def test_comments_are_no_header_and_nameless_years_and_months_are_the_time(file, comment):
    rows = [
        f" {at.year} {at.month:3} {at.year + (at.month - 0.5) / 12:.4f} {y}"
        for at, y in zip(MONTHS, NOISE, strict=False)
    ]
    store, schema = stored(file("# Made up", comment, rows))
    assert (str(store.frequency), span(store)) == ("MS", ["2019-01-01", "2020-12-01"])
    assert schema.roles.targets == ["column 4"]


def test_a_commented_row_is_not_data(file):
    assert list(read_table(file("date,y", "2024-01-12,1", "#2024-01-13,2", "2024-01-14,3"))["y"]) == [1, 3]


@pytest.mark.parametrize(
    "header",
    [
        [f"V{at}" for at in range(1, 12)],
        ["id", *(f"d_{at}" for at in range(1, 11))],
        ["id", *map(str, range(1, 11))],
        [],
    ],
)
def test_a_row_for_each_series_is_a_panel_in_which_each_ends_at_its_last_value(file, header):
    path = file(",".join(header), f"H1,{cells(8)},,", f"H2,{cells(10)}", f"H3,,{cells(9)}")
    for data in (path, read_table(path)):
        store, schema = stored(data)
        assert (list(store.keys.iloc[:, 0]), schema.roles.targets) == (["H1", "H2", "H3"], ["value"])
        assert (list(store.first_steps), list(store.lengths)) == ([1, 1, 1], [8, 10, 10])
        np.testing.assert_array_equal(store.values[:8, 0], NOISE[:8])


def test_numbered_columns_beside_a_time_are_series(file):
    frame = read_table(file("date,V1,V2,V3,V4,V5", [f"{day:%F},{cells(5)}" for day in DAYS]))
    assert frame.shape == (4, 6)


@pytest.mark.parametrize(
    "lines",
    [
        ["a,b", *(f"{a},{b}" for a, b in NOISE.reshape(-1, 2))],
        ["year,month,y", *monthly("{0.year},{0.month},{1}")],
        ["shop,2001,2002,2003", "a,1,2,4"],
        ["id,d_1,d_2,d_3,d_4", "a,1,2,4,3"],
    ],
)
def test_a_file_that_was_fitted_on_can_be_forecast_from_by_its_path(file, lines):
    store, schema = stored(file(lines))
    np.testing.assert_array_equal(forecasting_store(file(lines), schema).values, store.values)


@pytest.mark.parametrize(
    ("lines", "blamed"),
    [
        (["when,y", "luty 2021,5", "styczeń 2021,7"], "'when'.*'luty 2021' in row 2"),
        (["index,when,y", "0,luty 2021,5", "1,styczeń 2021,7"], "'when'"),
        (["shop,y", "a,5", "a,7", "b,6", "b,2"], "'shop'"),
        (["serial,y", "45300,5", "45299,7", "45298,2", "45297,9"], "'serial'"),
        ([",y", "201901,5", "201902,7", "201903,2", "201904,6", "2019,9"], "'201901'"),
        (["code,POP2010,POP2011,POP2012", "9,1,5,2", "3,7,2,9"], "across 'POP2010'"),
    ],
)
def test_rows_are_not_numbered_while_a_column_looks_like_a_time_or_a_label(file, lines, blamed):
    with pytest.raises(ValueError, match=f"{blamed}.*--timestamp step"):
        read_table(file(lines))
    assert list(read_table(file(lines), timestamp_column="step")["step"]) == list(range(len(lines) - 1))


def test_declared_ids_and_covariates_do_not_stop_the_numbering():
    frame = pd.DataFrame({"shop": list("aabb"), "sky": ["sun", "rain"] * 2, "y": [1.0, 2, 3, 4]})
    store, _ = stored(frame, target="y", id_column="shop", past_covariates="sky")
    assert list(store.lengths) == [2, 2]


@pytest.mark.parametrize("years", [[2022, 2021, 2020, 2019], [1990, 2000, 2010, 2020], [2019, 2020, 2021] * 2])
def test_years_are_known_by_their_values_down_and_across(file, years):
    down = read_table(file("Rok,y", [f"{year},{y}" for year, y in zip(years, NOISE, strict=False)]))
    assert list(down["Rok"].dt.year) == years
    across = read_table(file("land," + ",".join(f"Y{year}" for year in years[:3]), "a,5,7,6"))
    assert list(across["date"].dt.year) == years[:3]


def test_years_and_quarters_under_blank_names_are_joined(file):
    rows = [f"{year if at == 1 else ''},Q{at},{year + at}" for year in (2019, 2020) for at in (1, 2, 3, 4)]
    assert list(read_table(file(",,GDP", rows))["timestamp"]) == list(pd.date_range("2019", periods=8, freq="QS"))


def test_years_down_and_quarters_across_are_melted(file):
    frame = read_table(file("Year,Q1,Q2,Q3,Q4,Total", "2019,1,2,3,4,10", "2020,5,6,,,11"))
    assert frame.to_dict("list") == {"date": list(pd.date_range("2019", None, 6, "QS")), "value": [1, 2, 3, 4, 5, 6]}


def test_odd_spaces_and_invisible_marks_do_not_make_another_series(file):
    names = ["North\u00a0 Street", "North Street", "North  Street", "\u200bNorth\u202fStreet"]
    frame = read_table(file("shop,date,y", [f"{name},{day:%F},1" for name, day in zip(names, DAYS, strict=True)]))
    assert list(frame["shop"].unique()) == ["North Street"]


def test_ids_too_long_for_a_number_are_not_rounded(file):
    ids = [str(2**64 - 1), str(2**64 - 2)]
    assert list(read_table(file("who,date,y", [f"{name},2024-01-12,1" for name in ids]))["who"]) == ids


@pytest.mark.parametrize(("freq", "steps"), [("YS", 2), ("QS", 8), ("MS", 24)])
def test_mixed_periods_are_named_and_freq_picks_one(file, freq, steps):
    quarters = [f"{year} Q{at},2" for year in (2019, 2020) for at in (1, 2, 3, 4)]
    path = file("Title,Rate", "Unit,%", "2019,1", "2020,1", quarters, monthly("{0:%Y %b},{1}"))
    with pytest.raises(ValueError, match=r"mixes years \('2019'\), quarters \('2019 Q1'\), months .*--freq"):
        read_table(path)
    assert list(read_table(path, freq=freq)["Title"]) == list(pd.date_range("2019", periods=steps, freq=freq))
    store, schema = stored(path, freq=freq)
    assert list(store.lengths) == list(forecasting_store(path, schema).lengths) == [steps]


def test_mixed_periods_across_the_top_are_named_too(file):
    path = file("land,2019Q1,2019Q2,2019M01,2019M02", "a,1,2,3,4")
    with pytest.raises(ValueError, match=r"mixes quarters.*months"):
        read_table(path)
    assert list(read_table(path, freq="MS")["value"]) == [3, 4]


@pytest.mark.parametrize(
    ("last", "message"),
    [("2021 1 5 6  Provisional", "Row 26 .*'Provisional'.*remark"), ("2021 1   6", "Row 26 has fewer")],
)
def test_in_aligned_columns_a_remark_or_a_blank_is_named(file, last, message):
    with pytest.raises(ValueError, match=message):
        read_table(file("yyyy mm tmax tmin", monthly("{0.year} {0.month} {1} {1}"), last))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Date,a,Date,b", "2024-01-12,1,2023-01-12,2", "2024-01-13,1,2023-01-13,2"], "side by side"),
        (["<!DOCTYPE html>", "<p>Not found</p>"], "web page"),
        (["step,y", "0,5", "1,7", "2,6", "Total,18"], "'Total' in row 5"),
    ],
)
def test_what_is_not_one_table_is_refused(file, lines, message):
    with pytest.raises(ValueError, match=message):
        read_table(file(lines))


def test_nested_json_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"observations": [{"date": "2024-01-12", "y": 1}]}')
    with pytest.raises(ValueError, match="'observations' holds lists"):
        read_table(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("first", "message"),
    [
        (["10 sty 2024,5,6", "11 sty 2024,7,8"], "'10 sty 2024' in row 1"),
        (["2024-0l-11,5,6"], "'2024-0l-11' in row 1"),
        (["Sales", "sty-24,5,6"], "'sty-24' in row 2"),
        (["unknown,5,6", "unknown,7,8"], "'unknown' in row 1"),
        ([",5.5,6"], "no time in row 1"),
    ],
)
def test_first_rows_with_unreadable_dates_are_not_taken_for_a_title_or_a_header(file, first, message):
    with pytest.raises(ValueError, match=message):
        read_table(file(first, [f"{day:%F},{cells(2)}" for day in DAYS]))


@pytest.mark.parametrize("header", [",0,1", ",101,205", "when,205,101", "Date (UTC+01),7,3"])
def test_series_may_be_named_by_numbers(file, header):
    frame = read_table(file("Sales", header, [f"{day:%F},{cells(2)}" for day in DAYS]))
    assert list(frame.columns[1:]) == header.split(",")[1:]
    assert list(frame.iloc[:, 0]) == list(DAYS)


def test_a_counter_does_not_stand_in_for_dates_that_cannot_be_read(file):
    path = file("t,when,y", "1,2021 day 90,5", "2,2021 day 89,7", "3,2021 day 88,6")
    with pytest.raises(ValueError, match=r"'when' has '2021 day 90' in row 2.*--date-format.*--timestamp"):
        read_table(path)
    assert list(read_table(path, date_format="%Y day %j")["when"].dt.day) == [31, 30, 29]
    assert read_table(path, timestamp_column="t").attrs["timestamp_column"] == "t"


def test_a_total_that_is_kept_as_a_series_is_named(file):
    frame = read_table(file("Name,2001,2002,2003", "North,1,2,3", "South,1,2,3", "Grand Total,2,4,6"))
    assert list(frame["value"][-3:]) == [2, 4, 6]
    assert "kept 'Grand Total' in 'Name'" in frame.attrs["reading"]


@pytest.mark.parametrize("index", [["shop", "date"], ["date", "shop"]])
def test_a_cell_that_is_merged_down_stands_in_each_of_its_rows(tmp_path, index):
    table = pd.DataFrame({"shop": list("aaaabbbb"), "date": [*DAYS, *DAYS], "y": NOISE[:8]})
    table = table.set_index(index).sort_index()
    table.to_excel(tmp_path / "a.xlsx", merge_cells=True)
    assert read_table(tmp_path / "a.xlsx").to_dict("list") == table.reset_index().to_dict("list")


def test_a_year_and_a_month_with_a_dot_between_are_months(file):
    assert list(read_table(file("date,y", monthly("{0:%Y.%m},{1}")))["date"]) == list(MONTHS)


@pytest.mark.parametrize(
    "lines",
    [
        ["area,item,2001,2002,2003", "North,a,1,2,3", ",b,4,5,6", "South,a,7,8,9", ",b,1,5,9"],
        ["area,date,y", "North,2024-01-12,1", ",2024-01-13,2", "South,2024-01-12,3", ",2024-01-13,4"],
    ],
)
def test_a_label_that_is_given_once_for_a_group_of_rows_is_named_as_the_cause(file, lines):
    with pytest.raises(ValueError, match=r"'area' is empty in row 3 of the file.*merged cell"):
        stored(file(lines))
