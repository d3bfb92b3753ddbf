import json
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers
from gluonts.time_feature import month_of_year

from informer_hf import Forecaster
from informer_hf.inference.forecasts import cutter_of, last_windows


def test_a_built_in_checkpoint_is_wrapped_by_stating_its_frequency_and_columns(tmp_path):
    fields = {"prediction_length": 4, "context_length": 8, "num_time_features": 2, "d_model": 16, "init_std": 0.3}
    config = transformers.InformerConfig(**fields, num_static_categorical_features=1, cardinality=[2])
    built_in = transformers.InformerForPrediction(config).eval()
    built_in.save_pretrained(tmp_path / "theirs")
    dates, values = pd.date_range("2020", periods=34, freq="MS"), 1 + torch.rand(34)
    frame = pd.DataFrame({"id": "a", "date": dates[:30], "y": values[:30]})
    stated = {"freq": "MS", "target": "y", "timestamp_column": "date", "id_column": "id"}
    with pytest.raises(ValueError, match="categories="):
        Forecaster.from_pretrained(tmp_path / "theirs", **stated)
    wrapped = Forecaster.from_pretrained(tmp_path / "theirs", **stated, categories={"id": ["b", "a"]})

    time = torch.stack([torch.tensor(month_of_year(dates)).float(), torch.arange(2.0, 36).log10()], dim=1)[None]
    labels = {"future_values": values[None, 30:]}
    expected = built_in(
        values[None, 15:30], time[:, 15:30], None, torch.tensor([[1]]), future_time_features=time[:, 30:], **labels
    )
    cutter = cutter_of(wrapped.model, wrapped.schema, frame)
    windows = last_windows(cutter)
    torch.testing.assert_close(
        wrapped.model(**cutter.cut(windows), **labels).params, expected.params, atol=1e-4, rtol=1e-4
    )
    wrapped.fit(pd.concat([frame, frame.assign(id="new")]), max_steps=3, verbose=False).save_pretrained(
        tmp_path / "ours"
    )
    assert json.loads((tmp_path / "ours" / "config.json").read_text())["cardinality"] == [4]


def test_a_forecaster_trained_from_scratch_refuses_to_be_told_its_columns():
    with pytest.raises(ValueError, match="Leave out freq, target"):
        Forecaster.from_pretrained(Path(__file__).parents[1] / "fixtures" / "format_1", freq="D", target="sales")
