import pytest
from builders import one_series, quick_fit

from informer_hf import InformerConfig
from informer_hf.model.forecast.distribution_heads import NegativeBinomialHead
from informer_hf.model.forecast.registry import HEADS


class OtherCountHead(NegativeBinomialHead):
    losses = ("deviance",)


@pytest.fixture(autouse=True)
def one_more_head(monkeypatch):
    monkeypatch.setitem(HEADS, "other_count", OtherCountHead)


def test_a_new_head_brings_its_own_loss_and_limits():
    assert InformerConfig(prediction_length=4, distribution_output="other_count").loss == "deviance"
    assert InformerConfig(prediction_length=4, loss="deviance").head_class is OtherCountHead
    with pytest.raises(ValueError, match="counts cannot be shifted"):
        InformerConfig(prediction_length=4, distribution_output="other_count", scaling="std")


def test_a_new_head_is_fitted_as_its_declarations_ask():
    counts = one_series([3, 5, 4, 9, 2] * 16)
    forecaster = quick_fit(counts, config={"distribution_output": "other_count"})
    assert isinstance(forecaster.model.parameter_projection, OtherCountHead)
    assert forecaster.model.config.scaling == "mean"
    assert forecaster.predict(counts)["mean"].between(1, 12).all()
