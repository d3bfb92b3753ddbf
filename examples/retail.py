"""Unit sales of thousands of items, 90 days ahead, with promotions, and the quantiles of each item's 90-day total."""

import argparse

import numpy as np
import pandas as pd

from informer_hf import Forecaster, read_table


def synthetic_sales(items: int) -> pd.DataFrame:
    rng, dates = np.random.default_rng(0), pd.date_range("2023-01-01", periods=540)
    promo = (rng.random((items, len(dates) // 6)) < 0.12).repeat(6, axis=1)
    popularity = rng.lognormal(0.5, 1, (items, 1)) * np.exp(rng.normal(0, 0.02, promo.shape).cumsum(axis=1))
    units = rng.poisson(popularity * np.where(dates.dayofweek < 5, 0.85, 1.4) * np.where(promo, 2.2, 1))
    index = pd.MultiIndex.from_product([range(items), dates], names=["item", "date"])
    return pd.DataFrame({"units": units.ravel(), "promo": promo.ravel()}, index).reset_index()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", help="with the columns item, date, units and promo (default: synthetic data)")
parser.add_argument("--items", type=int, default=2000, help="how many to generate")
parser.add_argument("--max-steps", type=int)
options = parser.parse_args()
sales = read_table(options.file, id_column="item") if options.file else synthetic_sales(options.items)

forecaster = Forecaster(90, target="units", id_column="item", known_covariates="promo")
report = forecaster.fit(sales, holdout=90, max_steps=options.max_steps).backtest(sales, windows=1)
report.plot("retail.png")
print(f"Backtest on {options.file or 'synthetic data'}:\n{report}")

# A total's quantiles come from whole paths: adding up the days' quantiles would overstate its spread.
is_past = sales["date"] <= sales["date"].max() - pd.Timedelta(days=90)
totals = forecaster.predict_totals(sales[is_past], sales[~is_past], by="item", period="horizon", num_samples=200)
totals = totals.join(sales[~is_past].groupby("item", observed=True)["units"].sum().rename("actual"), on="item")
print(
    totals.head(),
    f"\nTotals inside the 80% interval: {totals['actual'].between(totals['0.1'], totals['0.9']).mean():.0%}",
)
