import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from builders import daily_sales, quick_fit
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster, InformerForPrediction
from informer_hf.checkpoint import hub
from informer_hf.checkpoint.format import load_checkpoint
from informer_hf.inference.forecasts import cutter_of, last_windows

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
    cutter = cutter_of(fitted.model, fitted.schema, upcoming)
    windows = last_windows(cutter)
    bare = InformerForPrediction.from_pretrained(saved).predict_quantiles([0.9], **cutter.cut(windows))
    assert bare.quantiles.flatten().tolist() == fitted.predict(upcoming)["0.9"].tolist()


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_checkpoint_of_each_format_still_gives_its_forecast(name):
    forecaster = Forecaster.from_pretrained(FIXTURES / name)
    expected = pd.read_csv(FIXTURES / f"{name}_forecast.csv", parse_dates=["date"])
    found = forecaster.predict(FIXTURES / f"{name}_history.csv").astype({"store": object})
    assert_frame_equal(found, expected, rtol=1e-4)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("renames", [0, 1, 3, 5, 6])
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
    assert sorted(os.listdir(left)) == sorted(os.listdir(saved))


def test_saves_to_one_folder_take_turns_and_a_reader_sees_a_whole_one(saved, tmp_path):
    first, second = (load_checkpoint(saved) for _ in range(2))
    second.model.parameter_projection.shrink(0, 0)
    hub.save(first, tmp_path)
    jobs = [partial(hub.save, first), partial(hub.save, second), load_checkpoint] * 3
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda job: job(tmp_path), jobs))
    assert load_checkpoint(tmp_path).columns == first.columns
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(saved))


def test_each_saved_file_and_its_folder_reach_the_disk(fitted, tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    fitted.save_pretrained(tmp_path)
    assert {path.stat().st_ino for path in (tmp_path, *tmp_path.iterdir())} <= synced


def test_a_forecaster_and_its_backtest_can_be_pickled(saved, sales, upcoming):
    forecaster = Forecaster.from_pretrained(saved)
    report = forecaster.backtest(sales, windows=1)
    copied = pickle.loads(pickle.dumps(forecaster))
    assert_frame_equal(copied.predict(upcoming), forecaster.predict(upcoming))
    assert_frame_equal(pickle.loads(pickle.dumps(report)).forecasts, report.forecasts)
    assert b"Leeds" not in pickle.dumps(forecaster.model)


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
            lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'),
            "newer.*Upgrade",
        ),
    ],
)
def test_a_damaged_or_newer_checkpoint_gets_a_clear_error(saved, tmp_path, name, spoil, message):
    folder = shutil.copytree(saved, tmp_path / "model")
    (folder / name).write_bytes(spoil((folder / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        Forecaster.from_pretrained(folder)
