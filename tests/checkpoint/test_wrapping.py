import json
from pathlib import Path

import numpy as np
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


def test_a_forecaster_trained_from_scratch_takes_its_layers_to_another_table(tmp_path):
    folder = Path(__file__).parents[1] / "fixtures" / "format_1"
    wave = 50 + 10 * np.sin(np.arange(129) * 2 * np.pi / 12)
    monthly = pd.DataFrame({"month": pd.date_range("2010-01-01", periods=120, freq="MS"), "visits": wave[:120]})
    forecaster = Forecaster.from_pretrained(folder, prediction_length=9, target="visits")
    with pytest.raises(ValueError, match=r"from scratch for one table.*Call fit"):
        forecaster.predict(monthly)

    forecaster.fit(monthly, max_steps=0, verbose=False).save_pretrained(tmp_path)
    moved, earlier = Forecaster.from_pretrained(tmp_path), Forecaster.from_pretrained(folder).model
    torch.testing.assert_close(moved.model.get_encoder().layers.state_dict(), earlier.get_encoder().layers.state_dict())
    np.testing.assert_allclose(moved.predict(monthly)["0.5"], wave[120:], atol=0.5)
