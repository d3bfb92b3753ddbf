"""Sums over series and over time."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from builders import panel_of, quick_fit
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster

IDS = ["firm", "region", "shop"]
# Six series in three regions, to 20 March.
PANEL = panel_of(np.random.default_rng(0).poisson(np.arange(1, 7)[:, None] * 20, (6, 80))).assign(
    region=lambda rows: rows.id.map(dict(enumerate("bacabb")))
)


@pytest.fixture(scope="module")
def forecaster():
    return Forecaster.pretrained(41)  # to 30 April


@pytest.mark.parametrize("by", [[], ["region"], ["region", "id"]])
@pytest.mark.parametrize("period", [None, "MS", "ME", "horizon"])
def test_means_are_the_sums_of_predicts_and_of_the_actual_values_so_far(forecaster, by, period):
    rows = forecaster.predict(PANEL).merge(PANEL[["id", "region"]].drop_duplicates())
    if period == "horizon":
        rows["date"] = rows.date.min()
    elif period is not None:
        rows = pd.concat([PANEL[PANEL.date >= "2024-03-01"].rename(columns={"y": "mean"}), rows])
    time = pd.Grouper(key="date", freq=period) if period in ("MS", "ME") else "date"
    expected = rows.groupby([*by, time])["mean"].sum().reset_index()
    totals = forecaster.predict_totals(PANEL, by=by, period=period, num_samples=50)
    assert list(totals) == [*by, "date", "target_name", "mean", "0.1", "0.5", "0.9"]
    assert_frame_equal(totals[expected.columns], expected, rtol=1e-5)
    assert_allclose(totals["0.5"], totals["mean"], rtol=0.2)


@pytest.mark.parametrize("series_at_once", [1, 4, 100])
def test_quantiles_are_those_of_summed_paths_however_the_series_are_chunked(forecaster, monkeypatch, series_at_once):
    paths = forecaster.sample(PANEL, num_samples=3000, prediction_length=7).sum(axis=2)
    expected = [np.quantile(paths[members].sum(axis=0), [0.1, 0.9]) for members in ([1, 3], [0, 4, 5], [2])]
    monkeypatch.setattr("informer_hf.inference.paths.CHUNK_CELLS", series_at_once * 3000 * 7)
    totals = forecaster.predict_totals(PANEL, by="region", period="horizon", prediction_length=7, num_samples=3000)
    assert_allclose(totals[["0.1", "0.9"]], expected, rtol=0.015)
    assert_allclose(totals["0.9"] - totals["0.1"], np.diff(expected)[:, 0], rtol=0.1)


def test_intervals_hold_the_truth_under_shared_shocks_where_independent_paths_do_not():
    """Each firm has shocks of its own, so its grand total is one more trial. So have its two regions."""
    rng, shape, horizon = np.random.default_rng(0), (24, 2, 4, 112), 14
    values = 200 + rng.normal(0, 6, (24, 1, 1, 112)) + rng.normal(0, 6, (24, 2, 1, 112)) + rng.normal(0, 3, shape)
    levels = [*map(range, shape[:3]), pd.date_range("2024", periods=shape[3])]
    frame = pd.DataFrame({"y": values.ravel()}, pd.MultiIndex.from_product(levels, names=[*IDS, "date"])).reset_index()
    history, truth = frame[frame.date < levels[3][-horizon]], values[..., -horizon:]
    forecaster = quick_fit(history, horizon, max_steps=0, id_column=IDS)
    paths = forecaster.sample(history, num_samples=300).reshape(*shape[:3], 300, horizon)
    independent = rng.permuted(paths, axis=3)
    for by, summed in ((["firm"], (1, 2)), (["firm", "region"], (2,))):
        totals, actual = forecaster.predict_totals(history, by=by, num_samples=300), truth.sum(axis=summed).ravel()
        assert 0.72 < np.mean((totals["0.1"] <= actual) & (actual <= totals["0.9"])) < 0.88
        low, high = np.quantile(independent.sum(axis=summed), [0.1, 0.9], axis=-2).reshape(2, -1)
        assert np.mean((low <= actual) & (actual <= high)) < 0.68


def test_a_period_that_the_horizon_does_not_complete_is_left_out(forecaster):
    with pytest.warns(UserWarning, match="from 2024-04-01 is left out, since the horizon covers only 4 "):
        totals = forecaster.predict_totals(PANEL, period="MS", prediction_length=15, num_samples=20)
    assert totals.date.tolist() == [pd.Timestamp("2024-03-01")]


def test_the_period_so_far_counts_series_that_ended_and_does_not_count_gaps_as_zero(forecaster):
    steady = PANEL.assign(y=10.0)
    ended, lagging = (steady.id == 2) & (steady.date > "2024-03-05"), (steady.id == 1) & (steady.date > "2024-03-17")
    frame = steady[~ended & ~lagging & ~((steady.id == 0) & (steady.date == "2024-03-09"))]
    with pytest.warns(UserWarning, match="ended before"), pytest.warns(UserWarning, match="4 of its values so far"):
        totals = forecaster.predict_totals(frame, by="region", period="MS", prediction_length=11, num_samples=20)
    assert_allclose(totals["mean"], [2 * 310, 3 * 310, 50], rtol=0.01)


@pytest.mark.parametrize("joint", [False, True])
def test_targets_stay_apart_and_whole_number_steps_are_summed_in_blocks(joint):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"step": range(42), "a": 10 + rng.random(42), "b": 1000 + rng.random(42)})
    totals = quick_fit(frame, 8, 0, joint=joint).predict_totals(frame, period=5, num_samples=50)
    assert totals[["step", "target_name"]].to_numpy().tolist() == [[40, "a"], [45, "a"], [40, "b"], [45, "b"]]
    assert_allclose(totals[["mean", "0.5"]].T, [[52.5, 52.5, 5002.5, 5002.5]] * 2, atol=2)


def test_local_days_are_summed_from_hours_through_a_clock_change():
    times = pd.date_range(end="2024-10-26 11:00", periods=200, freq="h", tz="Europe/Berlin")
    totals = Forecaster.pretrained(37).predict_totals(
        pd.DataFrame({"date": times, "y": 1.0}), period="D", num_samples=9
    )
    assert totals.date.tolist() == list(pd.date_range("2024-10-26", periods=2, tz="Europe/Berlin"))
    assert totals["0.5"].tolist() == [24, 25]


def test_memory_does_not_grow_with_the_paths_of_all_series(monkeypatch):
    monkeypatch.setattr("informer_hf.inference.paths.CHUNK_CELLS", 50_000)
    frame = pd.DataFrame({"id": np.arange(200).repeat(10), "step": np.tile(range(10), 200), "y": 1.5})
    forecaster = Forecaster.pretrained(5)
    tracemalloc.start()
    forecaster.predict_totals(frame, by="id", num_samples=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 1000 * 5 * 8 / 3


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "country"}, "no column 'country'"),
        ({"by": "weekday"}, r"cannot be grouped by 'weekday': it changes for id '0'.*--id"),
        ({"period": "h"}, "shorter than the data's steps"),
        ({"period": "fortnight"}, "must be a pandas alias"),
        ({"period": 7}, "does not fit steps of D"),
        ({"period": "YS"}, "does not reach the end of the period 2024-01-01"),
        ({"num_samples": 0}, "take from 1 to"),
        ({"quantile_levels": [1e-9]}, "less extreme"),
    ],
)
def test_a_total_that_cannot_be_taken_is_refused_with_its_cause(forecaster, asked, message):
    with pytest.raises(ValueError, match=message):
        forecaster.predict_totals(PANEL.assign(weekday=PANEL.date.dt.day_name()), **asked)


def test_a_plot_of_totals_shows_the_chosen_groups_past_sums(forecaster):
    figure = forecaster.plot_totals(PANEL, by="region", period="W", series=["c", "a"], prediction_length=11)
    assert [axes.get_title("left") for axes in figure.axes] == ["c, total y", "a, total y"]
    weeks = PANEL[PANEL.region == "a"].resample("W", on="date").y.sum()
    assert figure.axes[1].lines[0].get_ydata().tolist() == weeks[1:-1].tolist()
