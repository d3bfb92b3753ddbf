"""Each form of a data set gives the store that the same table gives."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from builders import daily_sales, one_series, stored
from gluonts.dataset.common import ListDataset
from numpy.testing import assert_allclose, assert_array_equal

from informer_hf.data import sources
from informer_hf.data.loading import forecasting_store

LONG = daily_sales(days=20).sort_values(["store", "date"], ignore_index=True).drop(columns="promo")
GROUPS = list(LONG.groupby("store"))
LAYOUTS = {
    "steps": LONG.rename(columns={"sales": "target"}).to_dict("records"),
    "entries": [{"item_id": name, "start": rows.date.iloc[0], "target": rows.sales.tolist()} for name, rows in GROUPS],
    "listed": [
        {"id": name, "timestamp": rows.date.tolist(), "target": rows.sales.tolist(), "latitude": 53.0}
        for name, rows in GROUPS
    ],
}


def doubled(rows):
    return rows | {"target": (2 * np.array(rows["target"])).tolist()}


def as_tensors(rows):
    return rows | {"target": 2 * torch.tensor(rows["target"])}


FORMS = {
    "mapped": lambda dataset: dataset.map(doubled),
    "formatted": lambda dataset: dataset.map(doubled).with_format("torch"),
    "shuffled": lambda dataset: dataset.map(doubled).shuffle(seed=0).with_format("pandas"),
    "transformed": lambda dataset: dataset.with_transform(doubled),
    "transformed_to_tensors": lambda dataset: dataset.with_transform(as_tensors),
    "streamed": lambda dataset: dataset.to_iterable_dataset().map(doubled),
    "streamed_and_formatted": lambda dataset: dataset.to_iterable_dataset().map(doubled).with_format("numpy"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dataset_is_read_as_indexing_it_would_give_it(layout, form, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 30)
    store, schema = stored(FORMS[form](datasets.Dataset.from_list(LAYOUTS[layout])), freq="D")
    order = store.keys.iloc[:, 0].argsort()
    assert (store.keys.iloc[order, 0].tolist(), schema.roles.targets) == (["Bath", "Leeds", "York"], ["target"])
    assert_allclose(store.values.reshape(3, 20)[order].ravel(), 2 * LONG.sales, rtol=1e-6)
    assert list(store.times(np.arange(3), store.lengths)) == [pd.Timestamp("2024-01-21")] * 3


def test_columns_that_a_format_leaves_out_are_not_forecast():
    dataset = datasets.Dataset.from_pandas(LONG.assign(cost=LONG.sales / 2))
    assert stored(dataset.with_format("numpy", columns=["store", "date", "sales"]))[1].roles.targets == ["sales"]


def test_listed_times_keep_their_gaps_and_zone_and_need_no_id_or_frequency():
    times = pd.date_range("2024-03-30", periods=40, freq="h", tz="Europe/Oslo").delete(5)
    rows = [
        {"when": list(times), "load": list(range(39)), "heat": [at] * 39, "size": 10 * at, "kind": "flat"}
        for at in range(2)
    ]
    roles = {"target": "load", "known_covariates": "heat", "static_covariates": "size"}
    dataset = datasets.Dataset.from_list(rows)
    store, schema = stored(dataset, **roles)
    assert (str(schema.frequency), schema.frequency.zone, store.lengths.tolist()) == ("h", "Europe/Oslo", [40, 40])
    assert np.flatnonzero(np.isnan(store.values)).tolist() == [5, 45]
    assert store.static_reals.ravel().tolist() == [-1, 1]
    assert_array_equal(forecasting_store(dataset, schema).values, store.values)
    with pytest.raises(ValueError, match="Entry 1 has 39 values of 'when', but 2 of 'load'"):
        stored([rows[0], rows[1] | {"load": [1, 2]}], **roles)


@pytest.mark.parametrize(
    ("freq", "period"),
    [
        *(("W", "W"), ("W-MON", "W-MON"), ("W-MON", "W"), ("W-THU", "W"), ("2W", "2W")),
        *(("QE", "Q"), ("QS", "Q"), ("QE-NOV", "Q-NOV"), ("QS-FEB", "Q"), ("YE", "Y"), ("ME", "M"), ("B", "B")),
    ],
)
def test_periods_take_the_steps_of_the_same_table(freq, period):
    table = one_series(np.arange(12.0), freq).assign(item_id="a")
    expected, schema = stored(table, id_column="item_id")
    entries = [{"item_id": "a", "start": pd.Period(table.date[0], period), "target": table.y.to_numpy()}]
    store = forecasting_store(entries, schema)
    assert (store.first_steps, store.shifts, store.lengths) == (expected.first_steps, 0, 12)
    assert store.times(np.zeros(1, int), np.arange(12)).tolist() == table.date.tolist()
    if freq == period:
        own = stored(entries)[0]
        assert own.times(np.zeros(1, int), np.arange(12)).tolist() == table.date.tolist()


def test_entries_of_another_frequency_are_refused_unless_they_can_be_aggregated():
    def entries(freq):
        return ListDataset([{"start": "2024-01-01", "target": np.ones(70)}], freq)

    schema = stored(entries("W"))[1]
    for freq, message in (("M", "have the frequency ME, but the model's is W"), ("D", "frequency|grid|aggregate")):
        with pytest.raises(ValueError, match=message):
            forecasting_store(entries(freq), schema)
    with pytest.raises(ValueError, match="Some entries have the frequency"):
        stored([*entries("W"), *entries("D")])
    assert stored(entries("D"), freq="W", aggregate="sum")[0].values.ravel().tolist() == [7] * 10
