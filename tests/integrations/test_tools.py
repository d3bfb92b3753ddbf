"""Trainer, gluonts and the exports."""

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from builders import batch_for, quick_fit, small_model
from gluonts.dataset.common import ListDataset
from gluonts.dataset.split import split
from gluonts.ev.metrics import MASE
from gluonts.evaluation import make_evaluation_predictions
from gluonts.model import evaluate_model
from torch.testing import assert_close

from informer_hf import Forecaster, InformerPredictor, collate_windows
from informer_hf.inference.forecasts import last_windows
from informer_hf.integrations.exports import export_built_in, export_onnx


def trainer_for(forecaster, sales, folder, **arguments):
    training, validation = forecaster.window_datasets(sales)
    settings = transformers.TrainingArguments(folder, use_cpu=True, disable_tqdm=True, report_to=[], **arguments)
    return transformers.Trainer(forecaster.model, settings, collate_windows, training, validation)


def test_trainer_evaluates_keeps_the_best_model_and_predicts(sales, tmp_path):
    forecaster = Forecaster(7, "sales", known_covariates="promo")
    schedule = {"max_steps": 30, "eval_strategy": "steps", "eval_steps": 10, "save_steps": 10, "learning_rate": 3e-3}
    trainer = trainer_for(forecaster, sales, tmp_path, load_best_model_at_end=True, **schedule)
    trainer.train()
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert len(set(losses)) == 3
    assert trainer.evaluate()["eval_loss"] == pytest.approx(min(losses))
    (params, loc, scale), labels, _ = trainer.predict(trainer.eval_dataset)
    assert labels.shape == (24, 7, 1)
    median = (loc + scale * params[6]) ** (1 / forecaster.model.config.value_power)
    assert np.abs(median - labels[..., 0]).mean() < 6


def test_trainer_averages_the_loss_over_accumulation_steps(sales, tmp_path):
    def first_loss(size, accumulated):
        forecaster = Forecaster(7, "sales", config={"dropout": 0.0})
        batching = {"per_device_train_batch_size": size, "gradient_accumulation_steps": accumulated}
        return trainer_for(forecaster, sales, tmp_path, max_steps=1, **batching).train().training_loss

    assert first_loss(16, 4) == pytest.approx(first_loss(64, 1), rel=0.05)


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


def test_an_export_to_the_built_in_gives_the_same_parameters(sales, tmp_path):
    model = quick_fit(
        sales, max_steps=3, target="sales", known_covariates="promo", config={"decoding": "autoregressive"}
    ).model
    export_built_in(model, tmp_path)
    built_in, info = transformers.InformerForPrediction.from_pretrained(tmp_path, output_loading_info=True)
    assert transformers.AutoConfig.from_pretrained(tmp_path).model_type == "informer"
    assert not any(info.values())
    batch = batch_for(model.config)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "randint", lambda low, high, size: torch.arange(high))
        assert_close(built_in(**batch).params, model(**batch).params, atol=1e-4, rtol=1e-4)


def test_an_export_with_a_long_horizon_keeps_the_decoder_that_its_weights_were_trained_with(tmp_path):
    model = small_model(prediction_length=60)
    export_built_in(model, tmp_path / "plain")
    built_in, batch = transformers.InformerForPrediction.from_pretrained(tmp_path / "plain"), batch_for(model.config)
    assert_close(built_in(**batch).params, model(**batch).params, atol=1e-4, rtol=1e-4)
    export_built_in(small_model(prediction_length=60, blend_idle_queries=True), tmp_path / "blended")
    assert transformers.AutoConfig.from_pretrained(tmp_path / "blended").attention_type == "prob"


def test_an_export_that_cannot_work_names_the_options_in_the_way(fitted, tmp_path):
    with pytest.raises(ValueError, match=r"decoding='generative'.*patch_length=.*draft_length="):
        export_built_in(fitted.model, tmp_path)
    with pytest.raises(ValueError, match="decoding='generative'"):
        export_onnx(small_model(), tmp_path / "model.onnx")


def test_onnx_equals_torch_at_any_batch_size(sales, tmp_path):
    config = {"context_length": 150, "patch_length": 1, "draft_covariate_length": 3, "value_power": 0.5}
    forecaster = quick_fit(sales.assign(sky="sun"), target="sales", past_covariates=["promo", "sky"], config=config)
    model = forecaster.model
    for weight in model.parameter_projection.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    cutter, windows = last_windows(model, forecaster.schema, sales.assign(sky="sun").drop(index=[140, 145]), None)
    for rows in ([0], [0, 1, 2, 1, 0]):
        batch = cutter.cut(windows[rows])
        batch["past_values"], batch["past_categorical_features"] = (
            batch["past_values"].float(),
            batch["past_categorical_features"].long(),
        )
        mean, quantiles = session.run(None, {name: tensor.numpy() for name, tensor in batch.items()})
        expected = model.predict_quantiles(model.config.quantile_levels, **batch)
        np.testing.assert_allclose(mean[..., 0], expected.mean, rtol=1e-3)
        np.testing.assert_allclose(quantiles[..., 0], expected.quantiles, rtol=1e-3)
