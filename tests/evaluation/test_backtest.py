import numpy as np
import pandas as pd
import pytest
from builders import one_series, quick_fit
from gluonts.dataset.common import ListDataset
from gluonts.dataset.split import split
from gluonts.ev import metrics
from gluonts.model import QuantileForecast, evaluate_forecasts
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster
from informer_hf.evaluation.metrics import WQL_LEVELS


def test_metrics_equal_gluonts(fitted, sales):
    report = fitted.backtest(sales, windows=1, quantile_levels=WQL_LEVELS)
    entries = [{"start": rows.date.iloc[0], "target": rows.sales} for _, rows in sales.groupby("store")]
    keys = ["mean", *map(str, WQL_LEVELS)]
    forecasts = [
        QuantileForecast(rows[keys].to_numpy().T, rows.date.iloc[0].to_period("D"), keys)
        for _, rows in report.forecasts.groupby("store")
    ]
    wanted = [
        metrics.MASE(),
        metrics.MeanWeightedSumQuantileLoss(WQL_LEVELS),
        metrics.MAE(),
        metrics.MSE(),
        metrics.SMAPE(),
    ]
    test = split(ListDataset(entries, freq="D"), offset=-7)[1].generate_instances(7)
    for axis, table in [(None, report.metrics[:1]), (1, report.by_series[:3]), (0, report.by_step[:7])]:
        scored = evaluate_forecasts(
            forecasts,
            test_data=test,
            metrics=[*wanted, metrics.Coverage(0.9), metrics.Coverage(0.1)],
            seasonality=7,
            axis=axis,
        ).to_numpy()
        np.testing.assert_allclose(table[["MASE", "WQL", "MAE", "MSE", "sMAPE"]], scored[:, :5], rtol=1e-4)
        np.testing.assert_allclose(table.coverage, scored[:, 5] - scored[:, 6], atol=1e-6)


def test_a_backtest_window_equals_predict_on_the_history_before_it(fitted, sales):
    rows = fitted.backtest(sales, windows=3, stride=5).forecasts
    assert rows.cutoff.dt.strftime("%m-%d").unique().tolist() == ["05-12", "05-17", "05-22"]
    assert rows.merge(sales, on=["store", "date"]).eval("actual == sales").all()
    alone = fitted.predict(sales[sales.date <= "2024-05-17"], future=sales)
    assert_frame_equal(rows[rows.cutoff == "2024-05-17"][alone.columns].reset_index(drop=True), alone, atol=1e-3)


def test_the_baselines_are_seasonal_naive_and_the_draft(fitted, sales):
    table = fitted.backtest(sales, windows=3).metrics
    changes = sales.groupby("store").sales.diff(7)[sales.date > "2024-05-08"]
    assert table.MAE["seasonal_naive"] == pytest.approx(changes.abs().mean())
    assert table.MAE["linear"] < table.MAE["seasonal_naive"]


def test_windows_that_were_trained_on_are_refused_with_the_way_out(fitted, sales):
    with pytest.raises(ValueError, match=r"start at 2024-05-02.*trained on data up to 2024-05-08.*holdout=28"):
        fitted.backtest(sales, windows=4)


def test_all_170_windows_are_scored_equally_at_any_batch_size():
    frame = one_series(np.random.default_rng(0).normal(size=400).cumsum())
    forecaster = quick_fit(frame, 4, fit={"holdout": 173})
    reports = [forecaster.backtest(frame, windows=170, stride=1, batch_size=size) for size in (13, 64, 256)]
    assert [report.forecasts.cutoff.nunique() for report in reports] == [170] * 3
    for report in reports[1:]:
        assert_frame_equal(report.metrics, reports[0].metrics, rtol=1e-5)


def test_a_discontinued_series_does_not_block_a_backtest(sales):
    frame = sales[(sales.store != "York") | (sales.date < "2024-03-01")]
    forecaster = quick_fit(frame[frame.date <= "2024-05-22"], target="sales")
    assert set(forecaster.backtest(frame, windows=1).forecasts.store) == {"Bath", "Leeds"}


def test_plots_show_the_data_and_keep_names_as_text(tmp_path):
    frame = pd.concat([one_series(np.arange(60.0) % 7).assign(id=name) for name in (r"$\x$", "b")])
    forecaster = quick_fit(frame, id_column="id", fit={"holdout": 14})
    fan = forecaster.plot(frame, path=tmp_path / "fan.png")
    assert [axes.get_title("left") for axes in fan.axes] == [r"$\x$, y", "b, y"]
    np.testing.assert_allclose(fan.axes[0].lines[1].get_ydata(), forecaster.predict(frame)["0.5"][:7])
    report = forecaster.backtest(frame, windows=2)
    figure = report.plot(tmp_path / "backtest.png")
    np.testing.assert_allclose(figure.axes[-1].lines[0].get_ydata(), report.by_step.coverage[:7])
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("fan.png", "backtest.png"))


def test_by_default_a_backtest_takes_as_many_windows_as_fit(fitted, sales):
    assert fitted.backtest(sales).forecasts.cutoff.nunique() == 3
    for steps, windows in [(100, 5), (40, 2), (11, 1)]:
        assert Forecaster.pretrained(10).backtest(one_series(np.ones(steps))).forecasts.cutoff.nunique() == windows
    with pytest.raises(ValueError, match=r"covers 50 steps, but the longest series has 40.*--windows"):
        Forecaster.pretrained(10).backtest(one_series(np.ones(40)), windows=5)


def test_plots_show_the_chosen_series_and_a_dot_for_each_isolated_value():
    values = np.where(np.isin(np.arange(20), [3, 5, 18]), np.nan, 1.0)
    frame = pd.concat([one_series(values).assign(shop=shop, item=item) for shop in "abc" for item in (1, 2)])
    forecaster = Forecaster.pretrained(2, id_column=["shop", "item"])
    figure = forecaster.plot(frame, series=[("c", 2), "a"])
    assert [axes.get_title("left") for axes in figure.axes] == ["c, 2, y", "a, 1, y", "a, 2, y"]
    assert np.flatnonzero(figure.axes[0].lines[0].get_markevery()).tolist() == [4, 19]
    assert forecaster.backtest(frame, 1).plot(series="b,1").axes[0].get_title("left") == "b, 1, y"
    with pytest.raises(ValueError, match=r"no series 'z'.*'a,1'"):
        forecaster.plot(frame, series="z")
