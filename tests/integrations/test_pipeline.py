import pytest
import torch
import transformers
from builders import batch_for, without_float64
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

from informer_hf import Forecaster, InformerForPrediction
from informer_hf.model import inputs

TASK = "time-series-forecasting"


def test_the_pipeline_takes_tables_and_tensors(saved, fitted, upcoming):
    pipeline = transformers.pipeline("time-series-forecasting", str(saved))
    assert_frame_equal(pipeline(upcoming, quantile_levels=[0.3]), fitted.predict(upcoming, quantile_levels=[0.3]))
    batch = batch_for(fitted.model.config)
    assert_close(pipeline(batch).quantiles, fitted.model.predict_quantiles(**batch).quantiles)


def test_a_misspelt_keyword_is_blamed_on_the_pipeline(saved, upcoming):
    pipeline = transformers.pipeline("time-series-forecasting", str(saved))
    with pytest.raises(TypeError, match=r"ForecastingPipeline.*unexpected keyword argument 'seeed'"):
        pipeline(upcoming, seeed=1)


def test_the_pipeline_takes_a_forecasters_model_and_saves_itself(fitted, upcoming, tmp_path):
    pipeline, expected = transformers.pipeline(TASK, fitted.model), fitted.predict(upcoming)
    assert_frame_equal(pipeline(upcoming), expected)
    pipeline.save_pretrained(tmp_path)
    assert_frame_equal(Forecaster.from_pretrained(tmp_path).predict(upcoming), expected)
    loaded = InformerForPrediction.from_pretrained(tmp_path)
    assert_frame_equal(transformers.pipeline(TASK, loaded)(upcoming), expected)
    assert_frame_equal(transformers.pipeline(TASK, str(tmp_path), local_files_only=True)(upcoming), expected)


def test_the_pipeline_runs_the_built_ins_checkpoints_and_models(sales, tmp_path):
    config = transformers.InformerConfig(prediction_length=30, num_time_features=3, d_model=16, num_parallel_samples=5)
    built_in = transformers.InformerForPrediction(config)
    built_in.save_pretrained(tmp_path / "theirs")
    columns = {"freq": "D", "target": "sales", "timestamp_column": "date", "id_column": "store"}
    expected = Forecaster.from_pretrained(tmp_path / "theirs", **columns).predict(sales)
    for source in (str(tmp_path / "theirs"), built_in):
        pipeline = transformers.pipeline(TASK, source, **columns)
        assert_frame_equal(pipeline(sales), expected)
    pipeline.save_pretrained(tmp_path / "ours")
    assert_frame_equal(transformers.pipeline(TASK, str(tmp_path / "ours"))(sales), expected)

    bare, batch = transformers.pipeline(TASK, built_in), batch_for(pipeline.model.config)
    bare.save_pretrained(tmp_path / "bare")
    again = transformers.pipeline(TASK, str(tmp_path / "bare"))
    assert_close(again(batch | {"item_id": ["a", "b", "c"]}, seed=1).mean, bare(batch, seed=1).mean)
    with pytest.raises(ValueError, match="give freq"):
        bare(sales)


def test_no_float64_goes_to_a_device_that_may_lack_it(fitted, upcoming, monkeypatch):
    monkeypatch.setattr(inputs, "has_float64", lambda device: False)  # the CPU stands in for MPS
    predict_quantiles = InformerForPrediction.predict_quantiles

    def on_the_device(*arguments, **batch):
        assert torch.float64 not in {tensor.dtype for tensor in batch.values()}
        with without_float64("cpu"):
            return predict_quantiles(*arguments, **batch)

    expected, pipeline = fitted.predict(upcoming), transformers.pipeline(TASK, fitted.model)
    monkeypatch.setattr(InformerForPrediction, "predict_quantiles", on_the_device)
    assert_frame_equal(pipeline(upcoming), expected)
    assert pipeline({name: part.numpy() * 1.0 for name, part in batch_for(fitted.model.config).items()}).mean.any()
