"""Write orders.csv: half a year of synthetic orders for three items in three regions, with promotions."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
days = pd.date_range("2024-06-02", "2024-12-17")
promo = (rng.random(len(days) // 7 + 1) < 0.25).repeat(7)[: len(days)]  # whole weeks, for all items
busyness = np.where(days.dayofweek < 5, 1.0, 0.5) * np.where(promo, 1.6, 1.0) * rng.lognormal(0, 0.15, len(days))

parts = []
for region, size in {"north": 1.0, "south": 0.6, "west": 0.3}.items():
    for item, orders_a_day in {"bolts": 8.0, "glue": 4.0, "hinges": 2.0}.items():
        day = np.arange(len(days)).repeat(rng.poisson(size * orders_a_day * busyness))
        time = days[day] + pd.to_timedelta(rng.integers(8 * 60, 18 * 60, len(day)), unit="min")
        units = 1 + rng.poisson(2, len(day))
        parts.append(pd.DataFrame({"time": time, "region": region, "item": item, "units": units, "promo": promo[day]}))

orders = pd.concat(parts).sort_values("time", kind="stable").astype({"promo": int})
exported = orders[orders["time"] < "2024-12-17 10:00"]  # in the middle of a day
exported.to_csv("orders.csv", index=False, date_format="%Y-%m-%d %H:%M")
