"""Pretrained `predict` beside Chronos-2 and AutoETS, in one run: pip install chronos-forecasting statsforecast."""

import time

import numpy as np
import pandas as pd
from chronos import Chronos2Pipeline
from statsforecast import StatsForecast
from statsforecast.models import AutoETS
from timing import print_row, seconds

from informer_hf import Forecaster

# Series, steps, frequency, season and horizon.
PANELS = [(400, 110, "MS", 12, 12), (150, 900, "D", 7, 28)]


def synthetic_panel(series: int, steps: int, freq: str, season: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    seasonal = np.tile(rng.normal(0, 10, (series, season)), steps // season + 1)[:, :steps]
    values = 300 + seasonal + rng.normal(0, 2, (series, steps)).cumsum(axis=1) + rng.normal(0, 4, (series, steps))
    names = np.repeat([f"series {number}" for number in range(series)], steps)
    times = np.tile(pd.date_range("2015-01-01", periods=steps, freq=freq), series)
    return pd.DataFrame({"item_id": names, "timestamp": times, "target": values.ravel()})


def compare(chronos: Chronos2Pipeline, series: int, steps: int, freq: str, season: int, horizon: int) -> None:
    table, ours = synthetic_panel(series, steps, freq, season), Forecaster.pretrained(horizon)
    ets = StatsForecast([AutoETS(season_length=season)], freq, n_jobs=-1)
    columns = {"id_col": "item_id", "time_col": "timestamp", "target_col": "target"}
    times = seconds(
        lambda: ours.predict(table),
        lambda: chronos.predict_df(table, prediction_length=horizon, quantile_levels=[0.1, 0.5, 0.9]),
        rounds=3,
    )
    ets.forecast(df=table[: 4 * steps], h=horizon, level=[80], **columns)  # a warm-up, since it is too slow to repeat
    started = time.perf_counter()
    ets.forecast(df=table, h=horizon, level=[80], **columns)
    times.append(time.perf_counter() - started)
    print_row(f"{series} x {steps} {freq}", *times, times[1] / times[0], times[2] / times[0])


if __name__ == "__main__":
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    print_row("panel", "ours, s", "Chronos-2, s", "AutoETS, s", "ratio to Chronos-2", "ratio to AutoETS")
    for panel in PANELS:
        compare(pipeline, *panel)
