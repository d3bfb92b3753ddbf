import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers
from builders import daily_sales, quick_fit
from gluonts.time_feature import month_of_year
from huggingface_hub import ModelCard
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster, InformerForPrediction
from informer_hf.inference.forecasts import last_windows

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_new_process_without_the_training_data_gives_equal_forecasts(tmp_path):
    frame = daily_sales(days=60).assign(
        kind=lambda rows: rows.store.str[0], date=lambda rows: rows.date.dt.tz_localize("Asia/Tokyo")
    )
    forecaster = quick_fit(frame, target="sales", id_column="store", static_covariates="kind", holidays="JP")
    forecaster.save_pretrained(tmp_path / "model")
    frame.to_parquet(tmp_path / "new.parquet")
    code = "import informer_hf as hf; hf.Forecaster.from_pretrained('model').predict('new.parquet').to_parquet('out')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert_frame_equal(pd.read_parquet(tmp_path / "out").astype({"store": object}), forecaster.predict(frame))
    assert Forecaster.from_pretrained(tmp_path / "model").schema == forecaster.schema
    assert {file.suffix for file in (tmp_path / "model").iterdir()} == {".json", ".safetensors", ".md", ".py"}


def test_the_bare_model_alone_reproduces_the_forecast(saved, fitted, upcoming):
    cutter, windows = last_windows(fitted.model, fitted.schema, upcoming, None)
    bare = InformerForPrediction.from_pretrained(saved).predict_quantiles([0.9], **cutter.cut(windows))
    assert bare.quantiles.flatten().tolist() == fitted.predict(upcoming)["0.9"].tolist()


def test_a_checkpoint_of_format_1_still_gives_its_forecast():
    forecaster = Forecaster.from_pretrained(FIXTURES / "format_1")
    expected = pd.read_csv(FIXTURES / "format_1_forecast.csv", parse_dates=["date"])
    found = forecaster.predict(FIXTURES / "format_1_history.csv").astype({"store": object})
    assert_frame_equal(found, expected, rtol=1e-4)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("renames", range(7))
def test_an_interrupted_save_leaves_the_old_checkpoint_whole(
    saved, fitted, upcoming, tmp_path, monkeypatch, renames, killed
):
    folder, replace, calls = shutil.copytree(saved, tmp_path / "model"), Path.replace, []
    newer = Forecaster.from_pretrained(folder)
    newer.model.parameter_projection.shrink(0, 0)

    def failing(source, target):
        calls.append(None)
        if len(calls) > renames:
            shutil.copytree(folder, tmp_path / "as_a_kill_leaves_it")
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(KeyboardInterrupt):
            newer.save_pretrained(folder)
    left = tmp_path / "as_a_kill_leaves_it" if killed else folder
    assert_frame_equal(Forecaster.from_pretrained(left).predict(upcoming), fitted.predict(upcoming))
    newer.save_pretrained(left)
    assert_frame_equal(Forecaster.from_pretrained(left).predict(upcoming), newer.predict(upcoming))


def test_saving_leaves_other_files_alone(fitted, tmp_path):
    for name in ("README.md", "notes.txt", "encoder.py"):
        (tmp_path / name).write_text("mine")
    fitted.save_pretrained(tmp_path)
    assert all((tmp_path / name).read_text() == "mine" for name in ("README.md", "notes.txt", "encoder.py"))
    assert (tmp_path / "MODEL_CARD.md").exists()
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "config.json").write_text("{}")
    with pytest.raises(FileExistsError, match="would be overwritten"):
        fitted.save_pretrained(tmp_path / "app")


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("model.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), r"damaged.*model\.safetensors"),
        ("model.safetensors", lambda data: data[:100], r"damaged.*model\.safetensors"),
        ("config.json", lambda data: data[:100], r"damaged.*config\.json"),
        ("forecaster.json", lambda data: b"[]", r"damaged.*forecaster\.json"),
        (
            "forecaster.json",
            lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'),
            "newer.*Upgrade",
        ),
    ],
)
def test_a_damaged_or_newer_checkpoint_gets_a_clear_error(saved, tmp_path, name, spoil, message):
    folder = shutil.copytree(saved, tmp_path / "model")
    (folder / name).write_bytes(spoil((folder / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        Forecaster.from_pretrained(folder)


def test_the_card_has_valid_metadata_and_a_snippet_that_runs(sales, tmp_path, monkeypatch):
    forecaster = quick_fit(sales, fit={"holdout": 14}, target="sales", known_covariates="promo")
    forecaster.save_pretrained(tmp_path)
    assert "Scores from validation" in ModelCard.load(tmp_path / "README.md").text
    metrics = forecaster.backtest(sales, windows=2).metrics
    forecaster.save_pretrained(tmp_path)
    card = ModelCard.load(tmp_path / "README.md")
    assert card.data.pipeline_tag == "time-series-forecasting"
    assert card.data.eval_results[0].metric_value == pytest.approx(metrics.MASE["informer"], abs=1e-4)
    assert "seasonal naive" in card.text
    assert not re.search(f"Leeds|2024|{tmp_path.parent.name}|png", str(card))
    sales[sales.date <= "2024-05-22"].to_csv(tmp_path / "history.csv", index=False)
    sales[sales.date > "2024-05-22"].drop(columns="sales").to_csv(tmp_path / "future.csv", index=False)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], names := {})
    assert len(names["forecast"]) == 21
    forecaster.save_pretrained(tmp_path, card_plot=True)
    assert (tmp_path / "backtest.png").exists()


def test_a_column_name_stays_text_in_the_card(tmp_path):
    name = "<script>|[x](http://y)\n# *z*"
    quick_fit(daily_sales(days=40).rename(columns={"sales": name}), max_steps=0, target=name).save_pretrained(tmp_path)
    line = next(line for line in (tmp_path / "README.md").read_text().splitlines() if "target columns" in line)
    assert line.count("|") == 3
    assert not set("<>[]()*:") & set(line)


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
    cutter, windows = last_windows(wrapped.model, wrapped.schema, frame, None)
    torch.testing.assert_close(
        wrapped.model(**cutter.cut(windows), **labels).params, expected.params, atol=1e-4, rtol=1e-4
    )
    wrapped.fit(pd.concat([frame, frame.assign(id="new")]), max_steps=3, verbose=False).save_pretrained(
        tmp_path / "ours"
    )
    assert json.loads((tmp_path / "ours" / "config.json").read_text())["cardinality"] == [4]
