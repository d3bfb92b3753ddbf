"""Orders and meter readings become whole periods, with zeros or gaps where there is no row."""

import numpy as np
import pandas as pd
import pytest
from builders import one_series, stored
from numpy.testing import assert_allclose, assert_array_equal

from informer_hf import Forecaster

DAILY_SUMS = {"target": "y", "freq": "D", "aggregate": "sum"}


def orders(days, per_day, item="a", start="2022-01-03", hours=(0, 24), seed=0):
    rng = np.random.default_rng(seed)
    count = round(days * per_day)
    minutes = 1440 * rng.integers(days, size=count) + rng.integers(60 * hours[0], 60 * hours[1], count)
    times = pd.Timestamp(start) + pd.to_timedelta(np.sort(minutes), "min")
    return pd.DataFrame({"date": times, "id": item, "y": rng.integers(1, 5, count).astype(float)})


def series_of(store, number=0):
    positions = np.arange(store.lengths[number])
    return pd.Series(store.values[store.offsets[number] + positions, 0], store.times(np.array([number]), positions))


@pytest.mark.parametrize("with_clock", [True, False])
def test_a_day_with_no_order_is_zero_from_an_items_first_row_to_the_tables_end(with_clock):
    parts = [orders(200, 30, "a"), orders(200, 0.3, "b"), orders(60, 1, "c"), orders(50, 1, "d", "2022-06-02")]
    frame = pd.concat(parts)
    store, schema = stored(
        frame if with_clock else frame.assign(date=frame.date.dt.normalize()), id_column="id", **DAILY_SUMS
    )
    for number, part in enumerate(parts):
        sums = part.groupby(part.date.dt.normalize()).y.sum()
        assert series_of(store, number).equals(sums.reindex(pd.date_range(sums.index[0], "2022-07-21"), fill_value=0))
    assert schema.absent == "zero"
    assert "read as events" in store.cautions[0]


def test_all_items_are_forecast_from_one_midnight_and_the_reading_is_said():
    frame = pd.concat([orders(200, 30, "staple"), orders(200, 0.2, "slow"), orders(20, 1, "gone")])
    with pytest.warns(UserWarning, match="read as events.*absent='gap'"):
        rows = Forecaster.pretrained(3, id_column="id", **DAILY_SUMS).predict(frame)
    assert rows.date.tolist() == list(pd.date_range("2022-07-22", periods=3)) * 3
    assert rows[rows.id != "staple"]["0.5"].max() < 1


@pytest.mark.parametrize("alias", ["h", "15min"])
@pytest.mark.parametrize("meters", [1, 3])
def test_an_outage_of_readings_is_a_gap_and_so_is_a_day_that_it_cuts_short(alias, meters):
    times = pd.date_range("2024-01-01", "2024-03-01", freq=alias, inclusive="left").repeat(meters)
    frame = pd.DataFrame({"date": times, "y": 1.0})
    store, schema = stored(frame[~frame.date.between("2024-01-20 09:00", "2024-01-25 15:00")], **DAILY_SUMS)
    days = series_of(store)
    assert list(days.index[days.isna()]) == list(pd.date_range("2024-01-20", "2024-01-25"))
    assert set(days.dropna()) == {len(times) / 60}
    assert schema.absent == "gap"
    assert "regular readings" in store.cautions[0]


def test_one_option_overrules_either_reading():
    readings = one_series(np.ones(240), "h").drop(index=range(48, 84))
    assert series_of(stored(readings, absent="zero", **DAILY_SUMS)[0])[1:5].tolist() == [24, 0, 12, 24]
    events = orders(100, 0.5)
    store, _ = stored(events, absent="gap", **DAILY_SUMS)
    assert series_of(store).count() == events.date.dt.date.nunique()
    assert not store.cautions


def test_a_summed_table_that_leaves_out_its_zeros_gets_them_back_but_keeps_its_empty_cells():
    whole = pd.concat([one_series([2, 0, 0, 1, np.nan, 3, 0, 0]).assign(id="a"), one_series([1.0] * 8).assign(id="b")])
    assert_array_equal(stored(whole[whole.y != 0], absent="zero")[0].values[:, 0], whole.y)
    assert np.isnan(stored(whole[whole.y != 0])[0].values).sum() == 3


def test_a_saved_model_keeps_the_reading_that_its_table_settled(tmp_path):
    Forecaster(3, **DAILY_SUMS).fit(orders(60, 0.5), verbose=False).save_pretrained(tmp_path)
    loaded = Forecaster.from_pretrained(tmp_path)
    assert loaded.schema.absent == "zero"
    assert "read as events" in str(loaded.fit_report)
    assert stored(one_series(np.ones(30)), **DAILY_SUMS)[1].absent is None


@pytest.mark.parametrize("target", [None, "id"])
def test_rows_are_counted_with_or_without_a_column_to_count(target):
    frame = orders(90, 2)[["date", "id"]]
    store, schema = stored(frame, target=target, freq="D", aggregate="count")
    assert series_of(store).tolist() == frame.resample("D", on="date").size().tolist()
    assert schema.roles.targets == [target or "count"]


def test_a_file_of_nothing_but_times_is_counted_by_the_hour(tmp_path):
    frame = orders(3, 1200)[["date"]]
    frame.rename(columns={"date": "when"}).to_csv(tmp_path / "calls.csv", index=False)
    store, schema = stored(tmp_path / "calls.csv", freq="h", aggregate="count")
    assert (schema.time_name, series_of(store).tolist()) == ("when", frame.resample("h", on="date").size().tolist())


@pytest.mark.parametrize(
    ("alias", "start", "days", "first", "last"),
    [
        ("MS", "2022-01-01", 365, "2022-01-01", "2022-12-01"),
        ("MS", "2022-01-01", 367, "2022-01-01", "2022-12-01"),
        ("ME", "2022-01-12", 374, "2022-02-28", "2022-12-31"),
        ("QS", "2022-01-01", 1000, "2022-01-01", "2024-04-01"),
        ("W", "2022-01-05", 140, "2022-01-16", "2022-05-22"),
    ],
)
@pytest.mark.parametrize("kind", ["orders", "dated orders", "readings"])
def test_a_partly_filled_first_or_last_period_is_left_out_with_a_note(alias, start, days, first, last, kind):
    frame = (
        one_series(np.ones(days), start=start) if kind == "readings" else orders(days, 20, start=start, hours=(9, 17))
    )
    frame = frame.assign(date=frame.date.dt.normalize()) if kind == "dated orders" else frame
    store, _ = stored(frame, target="y", freq=alias, aggregate="sum")
    every_period = frame.resample(alias, on="date").y.sum()
    assert series_of(store).equals(every_period[first:last])
    assert sum("left out" in caution for caution in store.cautions) == len(every_period) - store.lengths[0]


@pytest.mark.parametrize(("stop", "days"), [("2022-04-12 23:59", 100), ("2022-04-12 12:00", 99)])
def test_a_shop_that_closes_in_the_evening_has_finished_its_day_but_not_at_noon(stop, days):
    frame = orders(100, 40, hours=(9, 17))
    assert stored(frame[frame.date < stop], **DAILY_SUMS)[0].lengths.tolist() == [days]


@pytest.mark.parametrize("alias", ["D", "B"])
def test_a_short_or_closed_weekend_does_not_hide_an_unfinished_tuesday(alias):
    frame = orders(100, 40, hours=(9, 17))
    frame = frame[(frame.date.dt.dayofweek < 5) | ((frame.date.dt.hour < 11) & (alias == "D"))]
    store, _ = stored(frame[frame.date < "2022-04-12 11:30"], target="y", freq=alias, aggregate="sum")
    assert series_of(store).index[-1] == pd.Timestamp("2022-04-11")


def test_orders_that_are_summed_by_a_label_need_no_id():
    frame = pd.concat([orders(60, 5, "a"), orders(60, 50, "b")]).rename(columns={"id": "region"})
    totals = Forecaster.pretrained(7, **DAILY_SUMS).predict_totals(frame, by="region", period="horizon", num_samples=9)
    assert totals.set_index("region")["mean"].to_dict() == pytest.approx({"a": 7 * 12.5, "b": 7 * 125}, rel=0.3)


def test_a_month_that_ends_on_a_weekend_is_whole_for_a_firm_that_works_on_weekdays():
    frame = orders(485, 20, start="2022-01-01").query("date.dt.dayofweek < 5")  # to Sunday 30 April
    assert series_of(stored(frame, target="y", freq="MS", aggregate="sum")[0]).index[-1] == pd.Timestamp("2023-04-01")


@pytest.mark.parametrize(("alias", "stamp"), [("MS", "2024-01-01"), ("ME", "2024-01-31"), ("W", "2024-01-07")])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_periods_are_stamped_as_pandas_does_whenever_the_orders_came(alias, stamp, zone):
    frame = orders(728, 3, hours=(9, 17))
    store, _ = stored(frame.assign(date=frame.date.dt.tz_localize(zone)), target="y", freq=alias, aggregate="sum")
    assert store.times(np.array([0]), store.lengths)[0] == pd.Timestamp(stamp, tz=zone)


def test_labels_that_split_orders_into_single_rows_are_not_taken_for_ids():
    frame, rng = orders(700, 0.8), np.random.default_rng(0)
    labels = {name: [f"{name}{number}" for number in rng.integers(200, size=len(frame))] for name in ("who", "what")}
    frame = frame.drop(columns="id").assign(date=frame.date.dt.normalize(), order_no=5000 + frame.index, **labels)
    with pytest.raises(ValueError, match=r"would split 560 rows into 5\d\d series.*--id"):
        stored(frame)
    store, schema = stored(frame, aggregate="sum")
    assert (schema.ids, schema.roles.targets, store.values.sum()) == ([], ["y"], frame.y.sum())
    assert "whatever their 'who', 'what'" in store.cautions[-1]


def test_a_day_with_no_order_takes_the_promotion_that_other_items_show():
    frame = pd.concat([orders(100, 30, "a"), orders(100, 0.3, "b", seed=1)])
    frame["promo"] = frame.date.dt.day % 3 == 0
    store, schema = stored(frame, id_column="id", known_covariates="promo", **DAILY_SUMS)
    mean, deviation = schema.moments["promo"]
    assert_allclose(store.known_reals[100:, 0] * deviation + mean, series_of(store, 1).index.day % 3 == 0, atol=1e-5)


def test_the_plan_need_not_cover_an_unfinished_day_and_an_item_that_begins_in_it_waits():
    frame = pd.concat([orders(50, 30, "a"), orders(1, 5, "new", "2022-02-21", hours=(0, 6))]).assign(promo=0.0)
    frame = frame[frame.date < "2022-02-21 09:00"]
    forecaster = Forecaster(3, id_column="id", known_covariates="promo", **DAILY_SUMS).fit(frame, verbose=False)
    with pytest.warns(UserWarning, match=r"no whole step of history yet: id 'new'"):
        rows = forecaster.predict(frame, pd.DataFrame({"date": pd.date_range("2022-02-22", periods=2), "promo": 0.0}))
    assert rows.date.tolist() == list(pd.date_range("2022-02-21", periods=3))


def test_a_mistyped_date_on_an_items_only_order_is_refused_before_zeros_run_up_to_it():
    frame = pd.concat([orders(50, 2), orders(1, 1, "b", "2202-01-01")], ignore_index=True)
    with pytest.raises(ValueError, match=r"2202-01-01.* in row 100"):
        stored(frame, id_column="id", **DAILY_SUMS)
