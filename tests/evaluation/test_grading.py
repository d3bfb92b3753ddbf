import numpy as np
import pandas as pd
import pytest
from builders import run_python
from pandas.testing import assert_frame_equal

from informer_hf import score_forecast
from informer_hf.files.write import write_table

DAYS = pd.date_range("2024-03-01", periods=3)
FORECAST = pd.DataFrame(
    {"shop": np.repeat(["007", "1.50", "NA"], 3), "date": np.tile(DAYS, 3), "target_name": "y", "mean": 11.0}
).assign(**{"0.1": 8.0, "0.5": 10.0, "0.9": 14.0})
ACTUALS = FORECAST[["shop", "date"]].assign(y=[10.0, 9, 12, 30, 20, np.nan, 5, 10, 15])


def test_scores_follow_their_formulas_and_the_worst_series_comes_first():
    report = score_forecast(FORECAST, pd.concat([ACTUALS, ACTUALS.assign(date=ACTUALS.date - pd.Timedelta("3D"))]))
    truth = ACTUALS.y.dropna().to_numpy()
    misses = truth[:, None] - [8, 10, 14]
    pinball = np.maximum(misses * [0.1, 0.5, 0.9], misses * [-0.9, -0.5, -0.1]).mean(axis=1)
    assert report.metrics.to_dict() == pytest.approx(
        {
            "WAPE": np.abs(truth - 10).sum() / truth.sum(),
            "bias": (11 - truth).sum() / truth.sum(),
            "coverage": 4 / 8,
            "MAE": np.abs(truth - 10).mean(),
            "WQL": 2 * pinball.sum() / truth.sum(),
            "rows": 8,
        }
    )
    assert report.by_series.set_index("shop").WAPE.to_dict() == pytest.approx({"1.50": 0.6, "NA": 1 / 3, "007": 3 / 31})
    assert report.by_series.shop.tolist() == ["1.50", "NA", "007"]
    assert "1 of the forecast's 9 rows have no actual value" in str(report)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("days", [1, 3])
def test_files_give_the_scores_of_their_tables_even_on_the_first_night(tmp_path, suffix, days):
    actuals = ACTUALS[ACTUALS.date.isin(DAYS[:days])]
    for name, table in (("forecast", FORECAST), ("actuals", actuals)):
        write_table(table, tmp_path / f"{name}.{suffix}")
    found = score_forecast(tmp_path / f"forecast.{suffix}", tmp_path / f"actuals.{suffix}")
    assert_frame_equal(
        found.by_series.astype({"shop": object, "target_name": object}), score_forecast(FORECAST, actuals).by_series
    )


def test_a_forecast_of_one_date_and_one_series_is_scored_on_that_date(tmp_path):
    forecast, actuals = (table[table.shop == "NA"].drop(columns="shop") for table in (FORECAST, ACTUALS))
    write_table(forecast[:1], tmp_path / "one_row.csv")
    assert score_forecast(tmp_path / "one_row.csv", actuals).metrics.MAE == 5
    assert score_forecast(forecast[:1], actuals[:1]).metrics.MAE == 5


def test_orders_are_summed_to_the_forecasts_steps_and_an_item_with_none_sold_nothing():
    times = pd.to_datetime(["2024-03-01 10:00", "2024-03-01 11:30", "2024-03-03 09:10", "2024-03-02 12:00"])
    orders = pd.DataFrame({"date": times, "shop": ["007", "007", "007", "NA"], "y": [4, 6, 10, 10]})
    by_series = score_forecast(FORECAST, orders, aggregate="sum").by_series
    assert by_series.shop.tolist() == ["1.50", "NA", "007"]
    assert by_series.MAE.tolist() == pytest.approx([10, 20 / 3, 10 / 3])


@pytest.mark.parametrize("alias", ["W", "W-WED", "MS", "QE"])
def test_totals_are_scored_against_sums_over_their_own_periods(alias):
    days = pd.DataFrame({"date": pd.date_range("2023-01-01", "2024-02-10"), "y": np.arange(406.0)})
    sums = days.resample(alias, on="date").y.sum()[1:-1]
    forecast = pd.DataFrame({"date": sums.index, "target_name": "y", "mean": sums.to_numpy()})
    report = score_forecast(forecast, days, aggregate="sum")
    assert (report.metrics.MAE, report.metrics.rows, report.interval) == (0, len(sums), None)
    assert np.isnan(report.metrics.coverage)


def test_a_total_over_a_lead_time_is_scored_from_its_first_day():
    days = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=60), "y": np.arange(60.0)})
    forecast = pd.DataFrame({"date": [days.date[20]], "target_name": "y", "mean": days.y[20:34].sum()})
    assert score_forecast(forecast, days, freq="14D", aggregate="sum").metrics.MAE == 0


@pytest.mark.parametrize(
    ("forecast", "actuals", "message"),
    [
        (ACTUALS, FORECAST, "The forecast must come first"),
        (FORECAST, ACTUALS.assign(date=ACTUALS.date - pd.Timedelta("9D")), "no value for any series and date"),
        (FORECAST, ACTUALS.drop(columns="y"), "no column 'y'"),
        (FORECAST.assign(mean=np.nan), ACTUALS, "empty cells"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_its_cause(forecast, actuals, message):
    with pytest.raises(ValueError, match=message):
        score_forecast(forecast, actuals)


def test_scoring_does_not_import_torch():
    assert run_python("import sys; from informer_hf import score_forecast; print('torch' in sys.modules)") == "False\n"
