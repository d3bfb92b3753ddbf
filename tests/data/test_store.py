"""Every form of data gives the same store, and windows are cut from it rightly."""

import tracemalloc

import datasets
import numpy as np
import pandas as pd
import pytest
from builders import daily_sales, one_series, stored
from gluonts.dataset.common import ListDataset
from gluonts.dataset.pandas import PandasDataset
from numpy.testing import assert_allclose, assert_array_equal

from informer_hf.data import sources
from informer_hf.data.loading import forecasting_store
from informer_hf.data.windows import WindowCutter, Windows

LONG = daily_sales(days=30).sort_values(["store", "date"], ignore_index=True)
ENTRIES = [
    {"item_id": store, "start": pd.Timestamp("2024-01-01"), "target": rows.sales.to_numpy()}
    for store, rows in LONG.groupby("store")
]


@pytest.mark.parametrize(
    "form",
    [
        lambda: LONG.drop(columns="promo").sample(frac=1, random_state=0),
        lambda: LONG.drop(columns="promo").set_index(["store", "date"]),
        lambda: LONG.drop(columns="promo").assign(date=LONG.date.dt.strftime("%Y-%m-%d")),
        lambda: LONG.pivot(index="store", columns="date", values="sales").reset_index(),
        lambda: datasets.Dataset.from_pandas(LONG.drop(columns="promo")),
        lambda: datasets.Dataset.from_list(ENTRIES),
        lambda: ListDataset(ENTRIES, freq="D"),
        lambda: PandasDataset.from_long_dataframe(
            LONG.copy(), item_id="store", timestamp="date", target="sales", freq="D"
        ),
    ],
)
def test_every_form_gives_the_same_store(form):
    store, _ = stored(form(), freq="D")
    assert store.keys.iloc[:, 0].tolist() == ["Bath", "Leeds", "York"]
    assert_allclose(store.values[:, 0], LONG.sales, rtol=1e-6)
    assert list(store.times(np.arange(3), store.lengths)) == [pd.Timestamp("2024-01-31")] * 3


def test_gluonts_fields_become_covariates():
    extra = {"feat_dynamic_real": np.arange(60.0).reshape(2, 30), "feat_static_cat": [4]}
    store, schema = stored(ListDataset([entry | extra for entry in ENTRIES], freq="D"))
    assert (schema.roles.known, schema.vocabularies) == (
        ["feat_dynamic_real_0", "feat_dynamic_real_1"],
        {"feat_static_cat": ["4"]},
    )
    assert store.known_reals.shape == (90, 2)


def test_an_arrow_dataset_on_disk_is_not_loaded_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 20_000)
    monkeypatch.setattr("informer_hf.data.store.BLOCK_ROWS", 20_000)
    values = np.random.default_rng(0).random((1000, 2000))
    datasets.Dataset.from_dict({"start": [pd.Timestamp("2020")] * 1000, "target": values}).save_to_disk(tmp_path)
    on_disk = datasets.load_from_disk(tmp_path)
    tracemalloc.start()
    store, _ = stored(on_disk, freq="h")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
    assert_array_equal(store.values.reshape(1000, -1), values)


def test_the_callers_frame_is_not_changed():
    frame = LONG.assign(date=LONG.date.astype(str), promo=LONG.promo.astype(float).mask(LONG.index == 3))
    before = frame.copy(deep=True)
    stored(frame, target="SALES", known_covariates="promo")
    pd.testing.assert_frame_equal(frame, before)
    assert frame.attrs == {}


def test_ids_in_several_columns_and_numeric_ids_are_inferred():
    both = pd.concat([LONG.assign(item=item) for item in "ab"])
    assert stored(both, target="sales")[1].ids == ["store", "item"]
    assert stored(LONG.assign(store=LONG.store.factorize()[0] + 10), target="sales")[1].ids == ["store"]


@pytest.mark.parametrize(("value", "shown"), [(np.inf, "inf"), ("twelve", "twelve")])
def test_a_bad_number_is_named_by_column_and_row(value, shown):
    frame = LONG.assign(sales=LONG.sales.astype(object).mask(LONG.index == 17, value))
    with pytest.raises(ValueError, match=f"'sales' has '{shown}' in row 17"):
        stored(frame, target="sales")


def test_a_column_has_one_role_and_a_static_one_is_constant():
    with pytest.raises(ValueError, match="'sales' is given two roles"):
        stored(LONG, target="sales", known_covariates="sales")
    with pytest.raises(ValueError, match=r"'promo' is a static covariate, but it changes for store 'Bath'"):
        stored(LONG, target="sales", static_covariates="promo")


def test_missing_future_covariates_are_listed():
    _, schema = stored(LONG, target="sales", known_covariates="promo")
    future = pd.DataFrame({"date": pd.date_range("2024-01-31", periods=2), "promo": True})
    with pytest.raises(ValueError, match=r"'promo'.*store 'Bath' on 2024-01-31, 2024-02-01, 2024-02-02 \(and 9 more"):
        forecasting_store(LONG, schema, 4)
    with pytest.raises(ValueError, match=r"on 2024-02-02, 2024-02-03 \(and 4 more"):
        forecasting_store(LONG, schema, 4, future)


def test_trailing_rows_and_a_future_frame_are_the_same_future():
    _, schema = stored(LONG, target="sales", known_covariates="promo")
    later = LONG.date > "2024-01-26"
    trailing = forecasting_store(LONG.assign(sales=LONG.sales.mask(later)), schema, 4)
    apart = forecasting_store(LONG[~later], schema, 4, LONG[later].sample(frac=1, random_state=0))
    assert trailing.lengths.tolist() == apart.lengths.tolist() == [26] * 3
    assert_array_equal(trailing.known_reals, apart.known_reals)


def test_a_gap_just_before_the_given_future_is_history():
    _, schema = stored(LONG, target="sales", known_covariates="promo")
    history = LONG[LONG.date <= "2024-01-26"].assign(sales=lambda rows: rows.sales.mask(rows.date > "2024-01-24"))
    assert forecasting_store(history, schema, 4, LONG[LONG.date > "2024-01-26"]).lengths.tolist() == [26] * 3


@pytest.mark.parametrize("joint", [False, True])
def test_windows_equal_a_plain_lookup_by_date(joint):
    rng = np.random.default_rng(0)
    starts = {"a": "2024-01-01", "b": "2024-01-20", "c": "2031-05-05"}
    frame = pd.concat(
        [one_series(rng.random(25), start=start).assign(id=name, z=rng.random(25)) for name, start in starts.items()]
    )
    store, schema = stored(frame, target=["y", "z"], joint=joint)
    schema.calendar = ["day_of_month"]
    windows = Windows(rng.integers(3, size=60), rng.integers(1, 26, size=60), rng.integers(2, size=60))
    batch = WindowCutter(store, schema, 8, 4, calendar_codes=True).cut(windows, labelled=True)
    for row, (series, origin, target) in enumerate(zip(windows.series, windows.origins, windows.targets, strict=True)):
        name = "abc"[series]
        dates = pd.Timestamp(starts[name]) + pd.to_timedelta(np.arange(origin - 8, origin + 4), unit="D")
        expected = frame[frame.id == name].set_index("date").reindex(dates)[["y", "z"] if joint else ["yz"[target]]]
        assert_array_equal(np.concatenate([batch["past_values"][row], batch["future_values"][row]]), expected)
        assert_array_equal(
            np.concatenate([batch["past_time_features"][row], batch["future_time_features"][row]])[:, 0], dates.day - 1
        )


def test_calendar_features_follow_local_time():
    frame = pd.DataFrame({"date": pd.date_range(end="2024-10-27", periods=99, freq="h", tz="Europe/Berlin"), "y": 1.0})
    store, schema = stored(frame)
    schema.calendar = ["hour_of_day"]
    cutter = WindowCutter(store, schema, 4, 4, calendar_codes=True)
    batch = cutter.cut(cutter.every_target(np.array([0]), store.lengths))
    assert batch["future_time_features"].flatten().tolist() == [1, 2, 2, 3]


def test_holidays_mark_the_day_and_its_neighbours():
    store, schema = stored(one_series(np.ones(30), start="2024-06-03"), holidays="US")
    cutter = WindowCutter(store, schema, 4, 4, calendar_codes=True)
    batch = cutter.cut(cutter.every_target(np.array([0]), store.lengths))  # from 3 July
    assert batch["future_time_features"][0].T.tolist() == [[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]]


def test_memory_grows_in_step_with_the_number_of_series():
    peaks = []
    for count in (2000, 20_000):
        dates = np.tile(pd.date_range("2020", periods=36, freq="MS"), count)
        frame = pd.DataFrame({"id": np.arange(count).repeat(36), "date": dates, "y": 1.5})
        tracemalloc.start()
        stored(frame, id_column="id")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 11 * peaks[0]


@pytest.mark.parametrize(
    ("values", "declared", "categories"),
    [
        (["0"] * 7 + ["a", "b", "c"], None, ["0", "a", "b", "c"]),
        ([0] * 8 + ["0", "a"], None, ["0", "a"]),
        (["0", "1", "2"] * 3 + ["3+"], None, ["0", "1", "2", "3+"]),
        ([1.0, 2.0, 7.0, np.nan, 1.0] * 2, "kind", ["1", "2", "7"]),
    ],
)
def test_a_covariate_of_codes_is_categories(values, declared, categories):
    frame = LONG.assign(kind=values * 9)
    assert stored(frame, target="sales", known_covariates="kind", categorical=declared)[1].vocabularies == {
        "kind": categories
    }


@pytest.mark.parametrize("numbers", [np.arange(90) / 7, np.arange(90) % 2])
def test_a_stray_word_in_a_covariate_of_numbers_is_still_refused(numbers):
    with pytest.raises(ValueError, match="'price' has 'tbd' in row 5"):
        stored(
            LONG.assign(price=pd.Series(numbers, dtype=object).mask(LONG.index == 5, "tbd")), past_covariates="price"
        )
