"""Electricity load, 168 hours ahead, with temperature and public holidays.

The backtest uses the temperatures that came to pass, so it is kinder than a weather forecast would be.
"""

import argparse

import numpy as np
import pandas as pd

from informer_hf import Forecaster, read_table


def synthetic_load() -> pd.DataFrame:
    rng, time = np.random.default_rng(0), pd.date_range("2023-01-01", "2024-06-30", freq="h")
    weather = pd.Series(rng.normal(0, 25, len(time))).ewm(span=100).mean()
    daily = -np.cos((time.hour - 3) * 2 * np.pi / 24)
    temperature = 16 + 7 * np.cos(time.dayofyear * 2 * np.pi / 365) + 4 * daily + weather
    demand = 4500 + 600 * daily * np.where(time.dayofweek < 5, 1, 0.5) + 6 * (temperature - 17) ** 2
    return pd.DataFrame({"Time": time, "Demand": demand + rng.normal(0, 60, len(time)), "Temperature": temperature})


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", help="with the columns Time, Demand and Temperature (default: synthetic data)")
parser.add_argument("--holidays", default="AU-VIC")
parser.add_argument("--zone", default="Australia/Melbourne", help="the local time zone, for a file in UTC")
parser.add_argument("--max-steps", type=int)
options = parser.parse_args()
load = read_table(options.file) if options.file else synthetic_load()
if load["Time"].dt.tz is not None:
    load["Time"] = load["Time"].dt.tz_convert(options.zone)

forecaster = Forecaster(
    168, "Demand", known_covariates="Temperature", holidays=options.holidays, freq="h", aggregate="mean"
)
report = forecaster.fit(load, holdout=8 * 168, max_steps=options.max_steps).backtest(load, windows=8)
report.plot("electricity.png")
print(f"Backtest on {options.file or 'synthetic data'}:\n{report}")
