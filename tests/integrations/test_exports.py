import re
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from builders import batch_for, quick_fit, small_model, with_trained_lora
from torch.testing import assert_close

from informer_hf import PRETRAINED, Forecaster, InformerForPrediction
from informer_hf.inference.forecasts import cutter_of, last_windows
from informer_hf.integrations.exports import export_built_in, export_onnx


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
    with pytest.raises(ValueError, match="no place for the pretrained model"):
        export_built_in(fitted.model, tmp_path)
    with pytest.raises(ValueError, match=r"decoding='generative', patch_length=2"):
        export_built_in(small_model(decoding="generative", patch_length=2), tmp_path)
    with pytest.raises(ValueError, match="decoding='generative'"):
        export_onnx(small_model(), tmp_path / "model.onnx")


def test_a_fitted_pretrained_model_in_onnx_equals_torch(sales, upcoming, tmp_path):
    forecaster = Forecaster(7, "sales", known_covariates="promo")
    forecaster.window_datasets(sales)
    model = forecaster.model
    torch.nn.init.normal_(model.adapter.output.weight, std=0.05)
    export_onnx(model, tmp_path / "model.onnx")
    cutter = cutter_of(model, forecaster.schema, upcoming)
    cutter = replace(cutter, past_length=model.config.past_length)
    batch = cutter.cut(last_windows(cutter), labelled=True)
    del batch["future_values"]
    batch["past_values"] = batch["past_values"].float()
    batch["past_values"][0, -5] = 1e5
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    _, quantiles = session.run(None, {name: tensor.numpy() for name, tensor in batch.items()})
    expected = model.predict_quantiles(model.config.quantile_levels, **batch).quantiles
    np.testing.assert_allclose(quantiles[..., 0], expected, rtol=2e-3, atol=0.05)


def test_onnx_equals_torch_at_any_batch_size_has_the_adapter_and_holds_no_path(sales, tmp_path):
    config = {"context_length": 150, "patch_length": 1, "draft_covariate_length": 3, "value_power": 0.5}
    forecaster = quick_fit(sales.assign(sky="sun"), target="sales", past_covariates=["promo", "sky"], config=config)
    model = forecaster.model
    for weight in model.parameter_projection.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    with_trained_lora(model, target_modules=["q_proj", "fc1"])
    export_onnx(model, tmp_path / "model.onnx")
    assert not re.search(rb"\.py\b|site-packages", (tmp_path / "model.onnx").read_bytes())
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    cutter = cutter_of(model, forecaster.schema, sales.assign(sky="sun").drop(index=[140, 145]))
    windows = last_windows(cutter)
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


def test_the_pretrained_model_in_onnx_loads_quietly_and_equals_torch(tmp_path, capfd):
    model, rng = InformerForPrediction.from_pretrained(PRETRAINED), np.random.default_rng(0)
    export_onnx(model, tmp_path / "model.onnx")
    past = (50 + np.resize(rng.normal(0, 5, 12), 2048) + rng.normal(0, 1, (4, 2048))).astype(np.float32)
    past[1, :-30] = past[2, 1000:2040:3] = past[3, :-1] = np.nan
    batch = {
        "past_values": past[..., None],
        "season_lengths": np.float32([[0, 0], [12, 1], [24, 168], [7, 365.25]]),
        "nonnegative": np.ones((4, 1), bool),
        "whole_numbers": np.zeros((4, 1), bool),
    }
    mean, quantiles = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, batch)
    assert "W:onnxruntime" not in capfd.readouterr().err
    tensors = {name: torch.from_numpy(array) for name, array in batch.items()}
    expected = model.predict_quantiles(model.config.quantile_levels, **tensors)
    np.testing.assert_allclose(mean[..., 0], expected.mean, rtol=2e-3)
    np.testing.assert_allclose(quantiles[..., 0], expected.quantiles, rtol=2e-3, atol=1e-2)
