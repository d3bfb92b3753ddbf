"""The public data sets of docs/benchmarks.md, read from a folder that you name."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from informer_hf import Forecaster, read_table


@dataclass
class Task:
    frame: pd.DataFrame  # item_id, timestamp, target and covariates
    horizon: int
    freq: str
    known: list[str] = field(default_factory=list)
    past: list[str] = field(default_factory=list)
    windows: int = 1
    stride: int | None = None

    @property
    def holdout(self) -> int:
        return self.horizon + (self.windows - 1) * (self.stride or 0)

    @property
    def training(self) -> pd.DataFrame:
        return self.frame[self.frame.groupby("item_id").cumcount(ascending=False) >= self.holdout]

    def earlier(self) -> Task:
        """The same task inside its training part, for choosing settings without seeing the test."""
        return replace(self, frame=self.training)

    def fit(self, config: dict | None = None, **options) -> Forecaster:
        roles = {"known_covariates": self.known, "past_covariates": self.past}
        forecaster = Forecaster(self.horizon, "target", "timestamp", "item_id", config=config, **roles)
        return forecaster.fit(self.training, verbose=False, **options)

    def metrics(self, forecaster: Forecaster) -> pd.DataFrame:
        return forecaster.backtest(self.frame, self.windows, self.stride, align="series").metrics


PANELS = {"tourism_monthly": (24, "MS"), "m4_hourly": (48, "h"), "car_parts": (12, "MS")}
# File, target, steps a day, known covariates and past covariates. Each gets 60 forecasts of a day, three days apart.
DAY_AHEAD = {
    "epf_NP": ("epf_NP.csv", "OT", 24, ["Grid load forecast", "Wind power forecast"], []),
    "bike_sharing": ("bike_sharing_hour.csv", "cnt", 24, ["workingday", "weathersit", "temp", "hum"], []),
    "vic_elec": ("vic_elec.csv", "Demand", 48, ["Temperature", "Holiday"], []),
    "beijing_pm25": ("beijing_pm25.csv", "pm2.5", 24, [], ["DEWP", "TEMP", "PRES", "Iws"]),
}
SCRATCH = {"d_model": 32}  # the recipe's own width, but naming it has `fit` train from scratch
TASKS = [*PANELS, *DAY_AHEAD]
ETT_TRAINING, ETT_PART = 8640, 2880


def load(folder: Path, name: str) -> Task:
    if name in PANELS:
        frame = pd.read_csv(folder / f"{name}.csv.gz", parse_dates=["timestamp"], dtype={"item_id": str})
        return Task(frame.sort_values(["item_id", "timestamp"], ignore_index=True), *PANELS[name])
    file, target, day, known, past = DAY_AHEAD[name]
    table, freq = read_table(folder / file), "h" if day == 24 else "30min"
    times = pd.DatetimeIndex(table[table.attrs["timestamp_column"]], name="timestamp").tz_localize(None)
    frame = table[[target, *known, *past]].astype(float).groupby(times).mean().asfreq(freq)
    frame[known] = frame[known].ffill()
    frame = frame.rename(columns={target: "target"}).reset_index().assign(item_id="series")
    return Task(frame, day, freq, known, past, windows=60, stride=3 * day)


def ett_metrics(
    folder: Path,
    name: str,
    horizon: int,
    only: str | None = None,
    config: dict | None = None,
    stride: int = 1,
    **options,
) -> pd.DataFrame:
    """The usual protocol: 12 months to train, 4 to validate, 4 to test, standardised by the training part."""
    table = pd.read_csv(
        folder / f"{name}.csv", parse_dates=["date"], index_col="date", nrows=ETT_TRAINING + 2 * ETT_PART
    )
    table = table[[only]] if only else table
    table = (table - table[:ETT_TRAINING].mean()) / table[:ETT_TRAINING].std(ddof=0)
    forecaster = Forecaster(
        horizon, config=config, joint=options.pop("joint", False), preset=options.pop("preset", None)
    )
    forecaster.fit(table, holdout=ETT_PART, validation_length=ETT_PART, refit=False, verbose=False, **options)
    return forecaster.backtest(table, windows=(ETT_PART - horizon) // stride + 1, stride=stride).metrics
