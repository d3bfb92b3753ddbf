"""The adapter for fev, on a synthetic Parquet task whose right forecast is known."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

fev = pytest.importorskip("fev")


@pytest.fixture(scope="module")
def summary():
    return runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "fev_bench.py"))["summary"]


@pytest.fixture
def task(tmp_path, monkeypatch):
    """Ids whose order as text is not their order as numbers, series that end years apart, and two targets."""
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    rng, rows = np.random.default_rng(0), []
    for number, start in ((2, "2020-01-01"), (10, "2023-01-01"), (33, "2023-01-01")):
        promo = rng.random(150) < 0.2
        sales = 100 * number * (1 + 0.5 * promo) * rng.normal(1, 0.01, 150)
        times = pd.date_range(start, periods=150)
        rows.append({"id": str(number), "timestamp": times, "sales": sales, "cost": sales / 4, "promo": promo * 1.0})
    pd.DataFrame(rows).map(lambda cell: cell if isinstance(cell, str) else list(cell)).to_parquet(
        tmp_path / "a.parquet"
    )
    return fev.Task(
        dataset_path=str(tmp_path / "a.parquet"),
        horizon=7,
        num_windows=2,
        target=["sales", "cost"],
        known_dynamic_columns=["promo"],
        quantile_levels=[0.1, 0.9],
        eval_metric="MAPE",
        extra_metrics=["SQL"],
    )


@pytest.mark.parametrize(("fit", "least", "most"), [(False, 0.02, 0.15), (True, 0, 0.02)])
def test_each_forecast_meets_its_own_series_and_only_a_fit_sees_the_promotions(summary, task, fit, least, most):
    assert least < summary(task, fit)["test_error"] < most
