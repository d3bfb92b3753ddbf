"""The way back to a Forecaster from Trainer and from peft."""

import shutil
from copy import deepcopy

import pytest
import torch
import transformers
from builders import SCRATCH, daily_sales, with_trained_lora
from pandas.testing import assert_frame_equal

from informer_hf import PRETRAINED, Forecaster, InformerForPrediction, collate_windows

SALES = daily_sales(days=60)


@pytest.fixture(scope="module", params=[None, SCRATCH], ids=["pretrained", "scratch"])
def prepared(request, tmp_path_factory):
    """The folder of a forecaster that is ready for a loop of one's own, and its training windows."""
    forecaster, folder = Forecaster(7, "sales", config=request.param), tmp_path_factory.mktemp("prepared")
    windows, _ = forecaster.window_datasets(SALES)
    forecaster.save_pretrained(folder)
    return folder, windows


def trained(model, windows, folder):
    settings = transformers.TrainingArguments(
        folder, max_steps=2, learning_rate=0.01, use_cpu=True, disable_tqdm=True, report_to=[], save_strategy="no"
    )
    trainer = transformers.Trainer(model, settings, collate_windows, windows)
    trainer.train()
    return trainer


def assert_forecasts_alike(found, expected):
    assert_frame_equal(found.predict(SALES), expected.predict(SALES), rtol=1e-3)


def test_trainers_folder_becomes_a_forecaster_again(prepared, tmp_path):
    folder, windows = prepared
    forecaster = Forecaster.from_pretrained(folder)
    before = forecaster.predict(SALES)
    trainer = trained(forecaster.model, windows, tmp_path)
    assert not forecaster.predict(SALES)["mean"].equals(before["mean"])
    trainer.save_model(tmp_path / "alone")
    with pytest.raises(ValueError, match=r"forecaster\.load_weights\(folder\)"):
        Forecaster.from_pretrained(tmp_path / "alone")
    assert_forecasts_alike(Forecaster.from_pretrained(folder).load_weights(tmp_path / "alone"), forecaster)

    trainer.save_model(shutil.copytree(folder, tmp_path / "over"))
    with pytest.warns(UserWarning, match="were saved after"):
        assert_forecasts_alike(Forecaster.from_pretrained(tmp_path / "over"), forecaster)


def test_lora_on_a_forecasters_model_forecasts_saves_loads_and_calibrates(prepared, tmp_path):
    folder, windows = prepared
    forecaster = Forecaster.from_pretrained(folder)
    before = forecaster.predict(SALES)
    norms = ["conv_layers.0.norm"] if forecaster.model.config.distil else None  # whose statistics training moves
    adapted = with_trained_lora(forecaster.model, target_modules="all-linear", modules_to_save=norms)
    trained(adapted, windows, tmp_path).save_model(tmp_path / "adapter")
    assert (forecaster.predict(SALES)["mean"] - before["mean"]).abs().mean() > 0.05

    forecaster.save_pretrained(tmp_path / "merged")
    assert_forecasts_alike(Forecaster.from_pretrained(tmp_path / "merged"), forecaster)
    for base in (Forecaster.from_pretrained(folder), deepcopy(forecaster)):  # the adapter is never applied twice
        assert_forecasts_alike(base.load_weights(tmp_path / "adapter"), forecaster)
    with pytest.raises(ValueError, match="adapter alone"):
        Forecaster.from_pretrained(tmp_path / "adapter")
    adapted.save_pretrained(shutil.copytree(folder, tmp_path / "beside"))
    assert_forecasts_alike(Forecaster.from_pretrained(tmp_path / "beside"), forecaster)
    with pytest.raises(FileExistsError, match="holds a peft adapter"):
        forecaster.save_pretrained(tmp_path / "beside")

    forecaster.window_datasets(SALES)
    assert forecaster.model is adapted.get_base_model()
    calibrated = [
        each.fit(SALES, max_steps=0, verbose=False)
        for each in (forecaster, Forecaster.from_pretrained(tmp_path / "merged"))
    ]
    assert_forecasts_alike(*calibrated)


def test_weights_of_another_model_are_refused(prepared, tmp_path):
    forecaster = Forecaster.from_pretrained(prepared[0])
    other = Forecaster(7, "sales", known_covariates="promo", config={"encoder_layers": 3})
    other.window_datasets(SALES)
    other.model.save_pretrained(tmp_path / "whole")
    with_trained_lora(other.model, target_modules=["layers.2.fc1"]).save_pretrained(tmp_path / "adapter")
    for name, cause in (("whole", "num_dynamic_real_features"), ("adapter", "another model")):
        with pytest.raises(ValueError, match=cause):
            forecaster.load_weights(tmp_path / name)
    with pytest.raises(FileNotFoundError, match="neither a model nor"):
        forecaster.load_weights(tmp_path)


def test_an_adapter_that_a_new_model_would_lose_and_a_quantised_save_are_refused(tmp_path):
    forecaster = Forecaster.pretrained(7, "sales")
    with_trained_lora(forecaster.model, target_modules=["q_proj"])
    with pytest.raises(ValueError, match="Call `window_datasets` first"):
        forecaster.window_datasets(SALES)
    forecaster = Forecaster.pretrained(7, "sales")
    torch.ao.quantization.quantize_dynamic(forecaster.model, {torch.nn.Linear}, inplace=True)
    with pytest.raises(ValueError, match="quantised"):
        forecaster.save_pretrained(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_bare_pretrained_models_adapter_or_weights_forecast_any_table(tmp_path):
    adapted = with_trained_lora(InformerForPrediction.from_pretrained(PRETRAINED), target_modules="all-linear")
    expected = transformers.pipeline("time-series-forecasting", adapted)(
        SALES.drop(columns="promo"), prediction_length=3
    )
    assert not expected["mean"].equals(Forecaster.pretrained(3, "sales").predict(SALES)["mean"])
    adapted.save_pretrained(tmp_path / "adapter")
    adapted.merge_and_unload().save_pretrained(tmp_path / "whole")
    for name in ("adapter", "whole"):
        found = Forecaster.pretrained(3, "sales").load_weights(tmp_path / name).predict(SALES)
        assert_frame_equal(found, expected, rtol=1e-3)
