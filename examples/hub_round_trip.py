"""Push a forecaster to a private Hub repository and load it again: python hub_round_trip.py NAME/REPO"""

import sys
from pathlib import Path

from transformers import pipeline

from informer_hf import Forecaster, read_table

repository = sys.argv[1]
sales = read_table(Path(__file__).with_name("sales.csv"))
forecaster = Forecaster(prediction_length=14).fit(sales, holdout=28, max_steps=30)
forecaster.backtest(sales, windows=2)  # its scores go on the model card
forecaster.push_to_hub(repository, license="apache-2.0")

print(Forecaster.from_pretrained(repository).predict(sales).head())
print(pipeline("time-series-forecasting", repository)(sales).head())
