import pandas as pd
import pytest

from informer_hf.dates.timestamps import DateOptions, to_times


def parse(values, name="date", **options):
    return list(to_times(pd.Series(values, name=name), DateOptions(**options))[0])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((text, "2024-01-31") for text in ["2024/1/31", "31/01/2024", "1/31/24", "31.01.24", "31-Jan-24", 20240131]),
        *((text, "2024-01-31") for text in ["Wed, 31 Jan 2024", "January 31st, 2024", "2024年1月31日", 45322]),
        *((text, "2024-03-01") for text in ["2024-03", "03/2024", "03.2024", "2024M03", "Mar-24", "März 2024", 202403]),
        *((text, "2024-04-01") for text in ["2024-Q2", "2024Q2", "Q2 2024", "2Q24", "2024 APR", "2024.04", 2024.25]),
        ("2024-H2", "2024-07-01"),
        ("2025-W01", "2024-12-30"),
        ("2024-W05-3", "2024-01-31"),
        ("Jan-49", "1949-01-01"),
        (1999, "1999-01-01"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("1/31/2024 1:05:09 pm", "2024-01-31 13:05:09"),
        ("31.01.2024 24:00", "2024-02-01"),
        ("31.01.2024 00:15 - 31.01.2024 00:30", "2024-01-31 00:15"),
        ("2024-01-31T10:00:00.123", "2024-01-31 10:00:00.123"),
        ("20240131T101500", "2024-01-31 10:15"),
        (2024013110, "2024-01-31 10:00"),
        (1706695200, "2024-01-31 10:00"),
        (1706695200123, "2024-01-31 10:00:00.123"),
        ("2024-01-31T10:00:00Z", "2024-01-31 10:00+00:00"),
        ("2024-01-31 10:00 -0330", "2024-01-31 10:00-03:30"),
        ("2204-01-31", "2204-01-31"),
    ],
)
def test_each_spelling_gives_its_time(value, expected):
    assert parse([value]) == [pd.Timestamp(expected)]


def test_dates_with_two_readings_are_refused_until_an_option_settles_them():
    dates = ["01/02/2024", "02/02/2024", "03/02/2024"]
    with pytest.raises(ValueError, match=r"'01/02/2024'.*dayfirst=True \(--dayfirst\).*--monthfirst"):
        parse(dates)
    assert parse(dates, dayfirst=True)[0] == parse(dates, date_format="%d/%m/%Y")[0] == pd.Timestamp("2024-02-01")
    assert parse(dates, dayfirst=False)[0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y-%m-%d"])
@pytest.mark.parametrize("frequency", ["D", "MS"])
def test_the_whole_column_settles_the_order(pattern, frequency):
    dates = pd.date_range("2020-01-01", periods=70, freq=frequency)
    assert parse(dates.strftime(pattern)) == list(dates)


def test_a_column_that_mixes_orders_is_refused():
    with pytest.raises(ValueError, match="'01/15/2024' in row 2"):
        parse(["13/01/2024", "14/01/2024", "01/15/2024"])


def test_dayfirst_leaves_iso_dates_alone():
    assert parse(["2024-01-02", "03/01/2024"], dayfirst=True) == list(pd.date_range("2024-01-02", periods=2))


def test_split_years_are_not_months():
    assert parse(["2001-02", "2002-03"]) == [pd.Timestamp("2001"), pd.Timestamp("2002")]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Australia/Adelaide"])
def test_changing_offsets_keep_both_the_instants_and_the_local_clock(zone):
    times = pd.date_range("2024-01-01", "2024-12-31", freq="7h", tz=zone)
    assert list(map(str, parse(times.astype(str)))) == list(map(str, times))


def test_offsets_that_no_zone_has_are_kept_in_utc():
    times, how = to_times(pd.Series(["2024-01-01 12:00+01:00", "2024-01-02 12:00-05:00"]), DateOptions())
    assert list(times.astype(str)) == ["2024-01-01 11:00:00+00:00", "2024-01-02 17:00:00+00:00"]
    assert how.endswith("kept in UTC")


@pytest.mark.parametrize("wrong", ["2024-02-30", "2024-01-02 25:00", "0024-01-02", "2024", "2024-01-02 10:00 XYZ"])
def test_an_impossible_time_is_named_with_its_row(wrong):
    with pytest.raises(ValueError, match=f"'{wrong}' in row 2"):
        parse(["2024-01-01", "2024-01-03", wrong])


def test_whole_numbers_are_steps_and_fractions_are_refused():
    assert parse([1, 2, 4], "time") == [1, 2, 4]
    assert parse([2000, 2001], "step") == [2000, 2001]
    with pytest.raises(ValueError, match=r"'0.5' in row 1"):
        parse([0, 0.5, 1], "time")
