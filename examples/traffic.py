"""Traffic at many sensors, 48 hours ahead at 15-minute steps."""

import argparse

import numpy as np
import pandas as pd

from informer_hf import Forecaster, read_table


def synthetic_traffic(sensors: int) -> pd.DataFrame:
    rng, time = np.random.default_rng(0), pd.date_range("2024-03-04", periods=6 * 672, freq="15min", name="time")
    hours, working = (time.hour + time.minute / 60).to_numpy()[:, None], (time.dayofweek < 5)[:, None]
    rushes = sum(rng.random(sensors) * np.exp(-((hours - rng.normal(peak, 0.5, sensors)) ** 2) / 2) for peak in (8, 17))
    flow = rng.uniform(50, 300, sensors) * (0.05 + 0.6 * np.exp(-((hours - 14) ** 2) / 40) + working * rushes)
    counts = np.where(rng.random(flow.shape) < 0.02, np.nan, rng.poisson(flow))  # sensors drop out now and then
    return pd.DataFrame(counts, time, [f"sensor {number}" for number in range(sensors)])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", help="a time column and a column for each sensor (default: synthetic data)")
parser.add_argument("--sensors", type=int, default=100, help="how many to generate")
parser.add_argument("--max-steps", type=int)
options = parser.parse_args()
traffic = read_table(options.file) if options.file else synthetic_traffic(options.sensors)

forecaster = Forecaster(prediction_length=192).fit(traffic, holdout=3 * 192, max_steps=options.max_steps)
report = forecaster.backtest(traffic, windows=3)
report.plot("traffic.png")
print(f"Backtest on {options.file or 'synthetic data'}:\n{report}")
