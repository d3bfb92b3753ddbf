import numpy as np
import pytest
from gluonts.dataset.common import ListDataset
from gluonts.dataset.split import split
from gluonts.ev.metrics import MASE
from gluonts.evaluation import make_evaluation_predictions
from gluonts.model import evaluate_model

from informer_hf import InformerPredictor


@pytest.fixture
def entries(sales):
    listed = [
        {"item_id": store, "start": rows.date.iloc[0], "target": rows.sales, "feat_dynamic_real": [rows.promo.tolist()]}
        for store, rows in sales.groupby("store", sort=False)
    ]
    return ListDataset(listed, freq="D")


def test_the_predictor_passes_through_make_evaluation_predictions(fitted, entries, upcoming):
    forecasts = list(make_evaluation_predictions(entries, InformerPredictor(fitted), num_samples=2000)[0])
    expected = fitted.predict(upcoming).set_index("store")
    assert [forecast.item_id for forecast in forecasts] == ["Leeds", "York", "Bath"]
    for forecast in forecasts:
        assert (str(forecast.start_date), forecast.samples.shape) == ("2024-05-23", (2000, 7))
        np.testing.assert_allclose(forecast.mean, expected["mean"][forecast.item_id], atol=0.4)


def test_the_predictor_passes_through_evaluate_model_with_several_windows(fitted, entries, sales):
    test = split(entries, offset=-21)[1].generate_instances(7, windows=3)
    scores = evaluate_model(
        InformerPredictor(fitted, num_samples=1000), test_data=test, metrics=[MASE()], seasonality=7
    )
    assert scores.iloc[0, 0] == pytest.approx(fitted.backtest(sales, windows=3).metrics.MASE["informer"], rel=0.05)


def test_the_predictor_refuses_another_frequency(fitted):
    for freq in ("W", "h"):
        with pytest.raises(ValueError, match=f"have the frequency {freq}, but the model's is D"):
            next(InformerPredictor(fitted).predict(ListDataset([{"start": "2024-01-07", "target": [1] * 50}], freq)))
