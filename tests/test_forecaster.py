"""From a table to a dated forecast."""

import numpy as np
import pandas as pd
import pytest
import torch
from builders import SCRATCH, daily_sales, one_series, quick_fit
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

from informer_hf import Forecaster

LEVELS = ["0.1", "0.5", "0.9"]


def test_a_forecast_is_dated_in_the_original_units_and_follows_the_promotions(fitted, sales, upcoming):
    rows = fitted.predict(upcoming)
    assert list(rows) == ["store", "date", "target_name", "mean", *LEVELS]
    joined = rows.merge(sales, on=["store", "date"], validate="1:1")
    assert len(joined) == 21
    assert joined.promo.any()
    assert (joined["0.5"] - joined.sales).abs().mean() < 4
    assert (np.diff(rows[LEVELS]) > 0).all()


def test_only_the_target_is_forecast_in_any_column_order():
    rng = np.random.default_rng(0)
    frame = one_series(1000 + rng.random(60)).assign(a=rng.random(60), b=-50 * rng.random(60))
    first, second = (
        quick_fit(frame[order], target="y", past_covariates=["a", "b"]).predict(frame[order])
        for order in (["date", "a", "y", "b"], ["y", "b", "a", "date"])
    )
    assert_frame_equal(first, second)
    assert set(first.target_name) == {"y"}
    assert first["mean"].between(999, 1002).all()


@pytest.mark.parametrize("joint", [False, True])
def test_several_targets_each_come_back_on_their_own_scale(joint):
    wide = daily_sales(days=80).pivot(index="date", columns="store", values="sales") * [1, 1000, 0.001]
    forecaster = quick_fit(wide, joint=joint)
    assert forecaster.model.config.input_size == (3 if joint else 1)
    means = forecaster.predict(wide).groupby("target_name")["mean"].mean()
    np.testing.assert_allclose(means, wide.mean(), rtol=0.15)
    np.testing.assert_allclose(forecaster.sample(wide).mean(axis=(0, 1, 2)), wide.mean(), rtol=0.15)


@pytest.mark.parametrize(
    "config",
    [
        {"decoding": "autoregressive"},
        {"distribution_output": "student_t"},
        {"distribution_output": "negative_binomial"},
        {"loss": "mse", "time_embedding": "fixed"},
        {"draft_length": 0, "patch_length": 1, "time_embedding": "continuous"},
    ],
    ids=str,
)
def test_other_configs_fit_forecast_and_backtest(config):
    frame = daily_sales(days=90).round().drop(columns="promo")
    forecaster = quick_fit(frame, config=config, fit={"holdout": 7})
    assert forecaster.predict(frame)["0.5"].between(60, 220).all()
    assert forecaster.backtest(frame, windows=1).metrics.MASE.lt(3).all()


def test_short_and_long_series_go_together_and_a_short_one_works_alone():
    rng = np.random.default_rng(0)
    frame = pd.concat([one_series(50 + rng.random(count)).assign(id=count) for count in (5, 200)])
    rows = quick_fit(frame, id_column="id").predict(frame, align="series")
    assert rows.groupby("id").date.min().dt.strftime("%m-%d").tolist() == ["01-06", "07-19"]
    assert rows["0.5"].between(49, 52).all()
    short = one_series(50 + rng.random(30))
    assert quick_fit(short).predict(short)["0.5"].between(49, 52).all()
    with pytest.raises(ValueError, match=r"at least 48 rows.*longest has 30"):
        quick_fit(short, horizon=24, config=SCRATCH)


@pytest.mark.parametrize(("level", "step"), [(0, 0), (7.5, 0), (1e-6, 1e-8), (1e9, 1), (1000, 0.001)])
def test_extreme_series_are_forecast_on_their_own_scale(level, step):
    frame = one_series(level + step * np.random.default_rng(0).normal(size=80))
    tolerance = 5 * step if step else 1e-3
    assert (quick_fit(frame).predict(frame)[["mean", *LEVELS]] - level).abs().max().max() <= tolerance


def test_new_series_and_categories_are_forecast_and_known_ones_keep_their_codes():
    frame = daily_sales(("007", "NA"), days=60).assign(region=lambda rows: rows.store + "-land", sky="sun")
    forecaster = quick_fit(frame, target="sales", id_column="store", static_covariates="region", past_covariates="sky")
    more = pd.concat([daily_sales(("001",), days=60)[20:].assign(region="new", sky="hail"), frame])
    rows = forecaster.predict(more)
    assert list(rows.store.unique()) == ["001", "007", "NA"]
    assert_frame_equal(rows.iloc[7:].reset_index(drop=True), forecaster.predict(frame), atol=1e-3)
    assert rows["0.5"].between(60, 180).all()


def test_a_series_that_was_never_negative_stays_so_and_counts_are_whole():
    rng = np.random.default_rng(0)
    counts, signed = (
        one_series(rng.poisson(0.4, 120)).assign(id="counts"),
        one_series(rng.normal(size=120)).assign(id="signed"),
    )
    frame = pd.concat([counts, signed])
    forecaster = quick_fit(frame, id_column="id")
    assert (forecaster.predict(frame, quantile_levels=[0.01]).groupby("id")["0.01"].min() < 0).tolist() == [False, True]
    paths = quick_fit(counts).sample(counts)
    assert paths.min() == 0
    assert (paths == paths.round()).all()


def test_the_same_seed_gives_the_same_model_and_the_global_state_is_left_alone(sales):
    state = torch.get_rng_state()
    first, again, other = (
        quick_fit(sales, target="sales", config=SCRATCH, fit={"seed": seed}).model.state_dict() for seed in (1, 1, 2)
    )
    assert_close(first, again, atol=0, rtol=0)
    assert not torch.equal(first["readout.fc1.weight"], other["readout.fc1.weight"])
    first, again = (quick_fit(sales, target="sales", known_covariates="promo").model.state_dict() for _ in range(2))
    assert_close(first, again, atol=0, rtol=0)
    assert torch.equal(torch.get_rng_state(), state)


def test_data_after_the_cutoff_changes_neither_weights_nor_forecast(sales):
    frame = sales.assign(promo=sales.promo * 1.0, visits=sales.sales / 3)
    later = frame.date > "2024-05-22"
    changed = frame.assign(sales=frame.sales.mask(later, -1000 * frame.sales), visits=frame.visits.mask(later, 1e6))
    roles = {"target": "sales", "known_covariates": "promo", "past_covariates": "visits", "fit": {"holdout": 7}}
    first, second = quick_fit(frame, **roles), quick_fit(changed.assign(promo=frame.promo.mask(later, 1e3)), **roles)
    assert_close(first.model.state_dict(), second.model.state_dict(), atol=0, rtol=0)
    forecasts = [
        run.backtest(data, windows=1).forecasts.drop(columns="actual")
        for run, data in ((first, frame), (second, changed))
    ]
    assert_frame_equal(*forecasts, check_exact=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Forecaster(0), "from 1 to 10,000"),
        (lambda: Forecaster(10**6), "from 1 to 10,000"),
        (lambda: Forecaster(7, config={"context_length": 10**8}), "at most 1,000,000"),
        (lambda: Forecaster(7, config={"dmodel": 8}), "unknown field 'dmodel'"),
        (lambda: Forecaster(7, freq="fortnight"), "not a supported frequency"),
        (lambda: Forecaster(7, holidays="Atlantis"), "not a known country"),
        (lambda: Forecaster(7).predict(daily_sales()), "no model yet"),
        (lambda: Forecaster(7, target="revenue").fit(daily_sales()), "no column 'revenue'.*'sales'"),
        (lambda: Forecaster(7).fit(daily_sales(), holdout=-1), "holdout must be"),
        (lambda: Forecaster(7).fit(np.ones(99)), "Cannot take a ndarray"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_series_that_fell_silent_is_forecast_from_its_last_values_with_a_warning(sales):
    frame = sales.assign(sales=sales.sales.mask((sales.store == "York") & (sales.date > "2024-02-15")))
    with pytest.warns(UserWarning, match="'sales' for store 'York' has no value in its last"):
        rows = quick_fit(frame, target="sales", config=SCRATCH).predict(frame).query("store == 'York'")
    assert str(rows.date.min().date()) == "2024-05-30"
    assert rows["0.5"].between(95, 155).all()
    assert quick_fit(frame, target="sales").predict(frame).query("store == 'York'")["0.5"].between(95, 155).all()


@pytest.mark.parametrize("method", ["fit", "predict", "sample", "backtest", "push_to_hub", "from_pretrained"])
def test_a_misspelt_keyword_is_blamed_on_the_method_that_was_called(method):
    with pytest.raises(TypeError, match=rf"^Forecaster.{method}\(\) got an unexpected keyword argument 'seeed'"):
        getattr(Forecaster(7), method)("unused", seeed=1)


@pytest.mark.parametrize("typed", ["LEEDS", "Leeds.", " Leeds", "\uff2ceeds"])
def test_ids_that_look_alike_are_pointed_out(typed):
    table = pd.DataFrame({"shop": "Leeds", "date": pd.date_range("2024", periods=20), "target": np.arange(20.0)})
    table.loc[19, "shop"] = typed
    with pytest.warns(UserWarning, match="in 'shop' are taken as different labels"):
        Forecaster.pretrained(3, id_column="shop").predict(table)
