"""The checkpoint that ships, through every interface."""

import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from builders import one_series
from gluonts.dataset.common import ListDataset
from pandas.testing import assert_frame_equal

from informer_hf import PRETRAINED, Forecaster, InformerConfig, InformerForPrediction, InformerPredictor
from informer_hf.cli.main import main
from informer_hf.pretraining.run import Pretraining, pretrained_config

WEEK = np.array([10.5, 11, 12, 11, 15, 22, 18])


@pytest.fixture(scope="module")
def pretrained():
    return Forecaster.pretrained(7)


def test_it_is_small_and_began_as_the_default_run():
    assert sum(file.stat().st_size for file in Path(PRETRAINED).iterdir()) < 5_000_000
    recorded = json.loads(Path(PRETRAINED, "forecaster.json").read_text())["pretraining"]
    assert recorded == asdict(Pretraining()) | {"further_steps": 11_100}
    shipped, made = InformerConfig.from_pretrained(PRETRAINED), pretrained_config()
    assert [name for name in InformerConfig.__annotations__ if getattr(shipped, name) != getattr(made, name)] == []


@pytest.mark.parametrize(("freq", "season"), [("15min", 96), ("h", 24), ("D", 7), ("B", 5), ("MS", 12), ("QS", 4)])
def test_one_forecaster_takes_each_frequency_and_horizon(pretrained, freq, season):
    rng = np.random.default_rng(0)
    right = np.resize(100 + 20 * np.sin(np.arange(season) * 2 * np.pi / season) + rng.normal(0, 5, season), 7 * season)
    frame = one_series(right + rng.normal(0, 1, len(right)), freq)
    rows = pretrained.predict(frame[: 6 * season], prediction_length=season)
    assert rows.date.tolist() == frame.date[6 * season :].tolist()
    np.testing.assert_allclose(rows["0.5"], right[6 * season :], rtol=0.05)


def test_series_of_unlike_lengths_get_what_each_gets_alone(pretrained):
    frames = [one_series(np.resize(WEEK, days) * days).assign(id=f"{days:04}") for days in (1, 30, 3000, 9)]
    together = pretrained.predict(pd.concat(frames), align="series")
    alone = [Forecaster.pretrained(7, id_column="id", freq="D").predict(frame) for frame in frames]
    assert_frame_equal(together, pd.concat(alone).sort_values(["id", "date"], ignore_index=True), rtol=1e-3)


def test_it_samples_plots_and_backtests_with_no_fit(sales):
    forecaster = Forecaster.pretrained(7, target="sales")
    paths, rows = forecaster.sample(sales, num_samples=3000), forecaster.predict(sales)
    np.testing.assert_allclose(paths.mean(axis=1).ravel(), rows["mean"], rtol=0.02)
    assert len(forecaster.plot(sales, prediction_length=20).axes[0].lines[1].get_ydata()) == 20
    report = forecaster.backtest(sales)
    assert report.metrics.MASE["informer"] < report.metrics.MASE["seasonal_naive"]
    assert report.plot().axes


def test_it_says_that_it_ignores_covariates(upcoming):
    with pytest.warns(UserWarning, match="uses no covariates"):
        rows = Forecaster.pretrained(7, known_covariates="promo").predict(upcoming)
    assert str(rows.date.min().date()) == "2024-05-23"


def test_it_is_saved_and_pushed_with_its_columns_and_horizon(hub, sales, tmp_path):
    forecaster = Forecaster.pretrained(5, target="sales", freq="D")
    forecaster.save_pretrained(tmp_path)
    forecaster.push_to_hub("team/pretrained")
    for source in (tmp_path, "team/pretrained"):
        assert_frame_equal(Forecaster.from_pretrained(source).predict(sales), forecaster.predict(sales))


def test_the_pipeline_takes_a_table_or_tensors(pretrained):
    frame, pipeline = one_series(np.resize(WEEK, 70)), transformers.pipeline("time-series-forecasting", PRETRAINED)
    assert_frame_equal(pipeline(frame, prediction_length=7), pretrained.predict(frame))
    found = pipeline({"past_values": frame.y.to_numpy()[None]}, prediction_length=7)
    np.testing.assert_allclose(found.quantiles[0, 1], WEEK, rtol=0.03)


def test_the_gluonts_predictor_takes_it(pretrained):
    entries = ListDataset([{"start": "2024-01-01", "target": np.resize(WEEK, days)} for days in (70, 35)], freq="D")
    forecasts = list(InformerPredictor(pretrained).predict(entries))
    assert [str(forecast.start_date) for forecast in forecasts] == ["2024-03-11", "2024-02-05"]
    np.testing.assert_allclose([forecast.quantile(0.5) for forecast in forecasts], [WEEK, WEEK], rtol=0.03)


def test_trainer_fine_tunes_it_and_its_folder_is_a_forecaster(tmp_path, sales):
    rows = torch.randn(16, 40, generator=torch.Generator().manual_seed(0))
    windows = [{"past_values": row[:34], "labels": row[34:] + 5} for row in rows]
    settings = transformers.TrainingArguments(tmp_path, max_steps=10, learning_rate=1e-3, use_cpu=True, report_to=[])
    trainer = transformers.Trainer(InformerForPrediction.from_pretrained(PRETRAINED), settings, train_dataset=windows)
    before = trainer.evaluate(windows)["eval_loss"]
    trainer.train()
    assert trainer.evaluate(windows)["eval_loss"] < before - 0.1
    trainer.save_model(tmp_path / "tuned")
    assert len(Forecaster.from_pretrained(tmp_path / "tuned", target="sales").predict(sales)) == 3 * 24


def test_the_commands_forecast_18_months_from_10_with_no_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    one_series(100 + np.random.default_rng(0).normal(0, 2, 10), "MS").to_csv("short.csv", index=False)
    assert main(["forecast", "short.csv", "--horizon", "18", "--no-fit"]) == 0
    printed = capsys.readouterr().out
    rows = pd.read_csv(io.StringIO(printed))
    assert (rows.date.iloc[0], rows.date.iloc[-1]) == ("2024-11-01", "2026-04-01")
    assert rows["0.5"].between(90, 110).all()
    assert main(["backtest", "short.csv", "--horizon", "2", "--windows", "2", "--no-fit"]) == 0
    assert main(["fit", "short.csv", "--horizon", "3", "--no-fit", "-o", "model"]) == 0
    capsys.readouterr()
    assert main(["predict", "model", "short.csv", "--horizon", "18"]) == 0
    assert capsys.readouterr().out == printed
