"""Fit on a gluonts dataset, and score with gluonts' own evaluation."""

from pathlib import Path

import pandas as pd
from gluonts.dataset.pandas import PandasDataset
from gluonts.dataset.split import split
from gluonts.ev.metrics import MASE, MeanWeightedSumQuantileLoss
from gluonts.model import evaluate_model

from informer_hf import Forecaster, InformerPredictor

sales = pd.read_csv(Path(__file__).with_name("sales.csv"))
dataset = PandasDataset.from_long_dataframe(sales, item_id="store", timestamp="date", target="sales", freq="D")
training, test = split(dataset, offset=-42)

predictor = InformerPredictor(Forecaster(prediction_length=14).fit(training, max_steps=30))
metrics = [MASE(), MeanWeightedSumQuantileLoss([0.1, 0.5, 0.9])]
print(evaluate_model(predictor, test_data=test.generate_instances(14, windows=3), metrics=metrics, seasonality=7))
