"""Timestamps become a regular grid, and forecasts get the right dates."""

import numpy as np
import pandas as pd
import pytest
from builders import daily_sales, one_series, stored

from informer_hf.data.loading import forecasting_store


def next_times(frame, count=3, **declared):
    store, _ = stored(frame, **declared)
    return list(store.times(np.array([0]), store.lengths[0] + np.arange(count)))


def thinned(frame):
    """Shuffled, with a tenth of the inner rows gone."""
    inner = frame.iloc[2:-2].sample(frac=0.9, random_state=0)
    return pd.concat([frame.iloc[-2:], inner, frame.iloc[:2]])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "alias",
    [
        *("ms", "250ms", "s", "15min", "15T", "H", "6h", "bh", "D", "3D", "B", "W", "W-WED", "2W", "30D", "28D"),
        *("M", "ME", "MS", "BME", "BMS", "2MS", "Q", "QS", "QS-FEB", "YS", "YE", "YE-JUN"),
    ],
)
@pytest.mark.parametrize("stated", [False, True])
def test_the_next_stamps_are_those_of_pandas_despite_gaps_and_order(alias, stated):
    times = pd.date_range("1990-01-31", periods=123, freq=alias)
    frame = pd.DataFrame({"date": times[:120], "y": np.arange(120.0)})
    assert next_times(thinned(frame), freq=alias if stated else None) == list(times[120:])


def test_month_ends_follow_the_calendar():
    frame = one_series(np.ones(25), "ME", "2022-01-31")
    assert next_times(frame, 2) == [pd.Timestamp("2024-02-29"), pd.Timestamp("2024-03-31")]


def test_mid_month_stamps_keep_their_day():
    frame = one_series(np.ones(12), "MS").assign(date=lambda rows: rows.date + pd.Timedelta(days=14))
    assert next_times(frame, 1) == [pd.Timestamp("2025-01-15")]


def test_an_integer_index_is_steps():
    assert next_times(pd.DataFrame({"y": np.ones(20)}, index=range(100, 200, 5))) == [200, 205, 210]


def test_shuffled_rows_are_sorted_and_a_gap_is_a_masked_step():
    store, _ = stored(one_series([1.0, 2, 3, 4, 5]).drop(index=2).iloc[[2, 0, 3, 1]])
    np.testing.assert_array_equal(store.values[:, 0], [1, 2, np.nan, 4, 5])


def test_weekdays_with_a_holiday_go_on_next_monday():
    days = pd.bdate_range("2024-06-24", "2024-07-05").drop("2024-07-04")
    assert next_times(pd.DataFrame({"date": days, "y": 1.0}), 2) == list(pd.to_datetime(["2024-07-08", "2024-07-09"]))


def test_a_shop_closed_on_sundays_gets_no_sunday():
    frame = one_series(np.ones(62)).query("date.dt.dayofweek < 6")
    assert [time.day_name() for time in next_times(frame, 2)] == ["Monday", "Tuesday"]


def test_berlin_hours_run_through_the_clock_change():
    frame = pd.DataFrame({"date": pd.date_range(end="2024-10-27", periods=100, freq="h", tz="Europe/Berlin"), "y": 1.0})
    assert [time.strftime("%H%z") for time in next_times(frame, 4)] == ["01+0200", "02+0200", "02+0100", "03+0100"]


@pytest.mark.parametrize("alias", ["D", "6h"])
def test_stamps_on_the_local_clock_stay_on_it(alias):
    times = pd.date_range(end="2024-10-29", periods=1000, freq=alias).tz_localize("Europe/Berlin")
    assert next_times(pd.DataFrame({"date": times[:-10], "y": 1.0}), 10) == list(times[-10:])


def test_naive_local_hours_are_read_as_they_are_with_a_note():
    times = pd.date_range("2023-01-01", "2024-12-01", freq="h", tz="Europe/Berlin").tz_localize(None)
    store, _ = stored(pd.DataFrame({"date": times, "y": np.arange(len(times), dtype=float)}))
    assert np.isnan(store.values).sum() == 2
    assert (store.values % 1 == 0.5).sum() == 2
    assert "clock changes" in store.notes[0]


def test_a_loggers_jitter_is_rounded_away():
    frame = one_series(np.ones(200), "5min")
    jittered = frame.assign(date=frame.date + pd.to_timedelta(np.random.default_rng(0).integers(-9, 9, 200), unit="s"))
    assert next_times(jittered) == next_times(frame)


def test_each_weekly_series_keeps_its_own_weekday():
    frame = pd.concat([one_series(np.ones(20), f"W-{day}").assign(id=day) for day in ("MON", "THU")])
    store, _ = stored(frame)
    assert list(store.times(np.arange(2), store.lengths).day_name()) == ["Monday", "Thursday"]


def test_a_repeated_time_is_refused_unless_it_is_a_copy_or_aggregated():
    frame = daily_sales(days=20).drop(columns="promo")
    clean, _ = stored(frame)
    np.testing.assert_array_equal(stored(pd.concat([frame, frame.iloc[[25]]]))[0].values, clean.values)
    clashing = pd.concat([frame, frame.iloc[[25]].assign(sales=1.0)])
    with pytest.raises(ValueError, match=r"store 'York' at 2024-01-06.*aggregate="):
        stored(clashing, id_column="store")
    assert stored(clashing, id_column="store", aggregate="sum")[0].values.sum() == pytest.approx(clean.values.sum() + 1)


@pytest.mark.parametrize(("alias", "first"), [("D", 24), ("W", 168), ("MS", 744)])
def test_finer_rows_are_summed_to_a_stated_frequency_as_pandas_does(alias, first):
    frame = one_series(np.ones(2000), "h")
    store, _ = stored(frame, freq=alias, aggregate="sum")
    expected = frame.set_index("date").y.resample(alias).sum()[:-1]  # the last period is unfinished
    assert list(store.times(np.array([0]), np.arange(store.lengths[0]))) == list(expected.index)
    assert store.values[: store.lengths[0], 0].tolist() == expected.tolist()
    assert store.values[0, 0] == first


@pytest.mark.parametrize("alias", ["s", "D", "MS"])
def test_a_mistyped_year_is_refused_by_its_row(alias):
    frame = one_series(np.ones(100), alias)
    frame.loc[40, "date"] = frame.date[40].replace(year=2204)
    with pytest.raises(ValueError, match=r"2204.* in row 40"):
        stored(frame)


def test_a_stray_or_irregular_stamp_is_refused():
    frame = one_series(np.ones(100), "h")
    frame.loc[7, "date"] += pd.Timedelta("30min")
    with pytest.raises(ValueError, match="07:30:00 in row 7 is not on the grid"):
        stored(frame)
    events = pd.Timestamp("2024") + pd.to_timedelta(np.random.default_rng(0).exponential(500, 200).cumsum(), unit="s")
    with pytest.raises(ValueError, match="not evenly spaced"):
        stored(pd.DataFrame({"date": events, "y": 1.0}))


@pytest.mark.parametrize("alias", ["MS", "W", "h"])
def test_data_at_another_frequency_than_the_models_is_refused(alias):
    _, schema = stored(one_series(np.arange(50.0)))
    with pytest.raises(ValueError, match=r"not their frequency|several different rows"):
        forecasting_store(one_series(np.arange(50.0), alias), schema)


@pytest.mark.parametrize(
    "is_open",
    [
        lambda times: np.where(times.dayofweek == 6, times.hour.isin(range(11, 16)), times.hour.isin(range(8, 20))),
        lambda times: times.hour.isin([9, 10, 11, 14, 15, 16]) & (times.dayofweek < 5),
        lambda times: times.hour.isin([21, 22, 23, 0, 1]),
    ],
    ids=["short Sundays", "a lunch break", "over midnight"],
)
@pytest.mark.parametrize(("alias", "zone"), [("h", None), ("30min", "Europe/Berlin")])
def test_hours_of_the_week_that_never_have_a_row_get_no_forecast(is_open, alias, zone):
    times = pd.date_range("2024-08-01", "2024-11-05", freq=alias)
    times = times[is_open(times)].tz_localize(zone)
    history = pd.DataFrame({"date": times[:-200], "y": 1.0})
    assert next_times(thinned(history), 200) == list(times[-200:])


def test_an_hour_that_chance_left_empty_stays_on_the_grid():
    frame = one_series(np.ones(24 * 28), "h").sample(frac=0.6, random_state=0)
    assert frame.groupby([frame.date.dt.dayofweek, frame.date.dt.hour]).ngroups < 168
    assert next_times(frame, 168) == list(pd.date_range(frame.date.max(), periods=169, freq="h")[1:])
