"""Times what users call, on synthetic data: python benchmarks/interfaces.py [PART...]"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import torch
import transformers
from gluonts.dataset.common import ListDataset
from speed import batch_of
from timing import print_row, seconds

from informer_hf import PRETRAINED, Forecaster, InformerConfig, InformerForPrediction, InformerPredictor
from informer_hf.data.loading import training_store
from informer_hf.files.write import write_table
from informer_hf.inference.forecasts import cutter_of, last_windows
from informer_hf.integrations.exports import export_onnx

SAMPLE = Path(__file__).parents[1] / "examples" / "sales.csv"
HORIZON = 14


def panel(series: int, steps: int, freq: str = "D", promoted: bool = False) -> pd.DataFrame:
    """With `promoted`, a known covariate goes on for a horizon after the values."""
    rng, rows = np.random.default_rng(0), steps + HORIZON if promoted else steps
    week = np.sin(np.arange(rows) * 2 * np.pi / 7)
    values = 50 + 9 * week * rng.random((series, 1)) + rng.normal(size=(series, rows))
    ids = np.array([f"item {number}" for number in range(series)], dtype=object).repeat(rows)
    frame = pd.DataFrame({"id": ids, "date": np.tile(pd.date_range("2020-01-01", periods=rows, freq=freq), series)})
    if promoted:
        frame["promotion"] = (rng.random(len(frame)) < 0.1).astype(int)
        values += 20 * frame["promotion"].to_numpy().reshape(values.shape)
        values[:, steps:] = np.nan
    return frame.assign(y=values.ravel().round(2))


def once(job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def report(name: str, job, slow: bool = False) -> float:
    taken = once(job) if slow else seconds(job, rounds=3, least=0.1)[0]
    print_row(name, taken * 1e3)
    return taken


def model() -> None:
    """The default config at context 96 and horizon 24, with 100 samples."""
    kinds = [("autoregressive", head, 1) for head in ("student_t", "normal", "negative_binomial")]
    kinds += [("autoregressive", "student_t", 7), ("generative", "student_t", 7)]
    kinds += [("generative", head, 1) for head in ("student_t", "normal", "negative_binomial", "quantile", "point")]
    for decoding, head, targets in kinds:
        fields = {"decoding": decoding, "distribution_output": head, "input_size": targets, "num_time_features": 2}
        network = InformerForPrediction(InformerConfig(prediction_length=24, context_length=96, **fields)).eval()
        one, many = (
            partial(network.generate, **batch_of(96, 24, size) | {"past_values": 1 + torch.rand(size, 103, targets)})
            for size in (1, 1000)
        )
        print_row(
            f"generate, {decoding}, {head}, {targets} target(s); batch 1 and 1,000",
            seconds(one)[0] * 1e3,
            once(many) * 1e3,
        )


def forecasts(forecaster: Forecaster, name: str, **options) -> None:
    """`options` go to `panel`."""
    one, large, largest = (panel(series, 120, **options) for series in (1, 10_000, 100_000))
    report(f"{name}: predict, 1 series", partial(forecaster.predict, one))
    cutter = cutter_of(forecaster.model, forecaster.columns, large)
    batches = [cutter.cut(part) for part in last_windows(cutter).batches(500)]
    with torch.no_grad():
        jobs = partial(forecaster.predict, large), lambda: [forecaster.model(**part) for part in batches]
        whole, network = seconds(*jobs, rounds=2)
    print_row(f"{name}: predict, 10,000 series", whole * 1e3, f"{whole / network:.2f}x its network's forward pass")
    report(f"{name}: predict, 100,000 series", partial(forecaster.predict, largest), slow=True)
    report(f"{name}: predict_totals, 1 series", partial(forecaster.predict_totals, one, period="horizon"))
    report(f"{name}: predict_totals, 10,000 series", partial(forecaster.predict_totals, large), slow=True)


def pretrained() -> None:
    forecaster, large = Forecaster.pretrained(HORIZON), panel(10_000, 120)
    forecasts(forecaster, "pretrained")
    for series, samples in [(1, 100), (1, 100_000), (1, 1_000_000), (10_000, 100), (10_000, 1000)]:
        job = partial(forecaster.sample, panel(series, 120), num_samples=samples)
        report(f"sample, {series:,} series, {samples:,} paths", job, slow=series * samples > 100)
    pipeline = transformers.pipeline("time-series-forecasting", PRETRAINED)
    report("pipeline, 1 series", partial(pipeline, panel(1, 120), prediction_length=HORIZON))
    report("pipeline, 10,000 series", partial(pipeline, large, prediction_length=HORIZON), slow=True)
    entries = ListDataset([{"start": "2020-01-01", "target": row} for row in large.y.to_numpy().reshape(-1, 120)], "D")
    report("gluonts predictor, 10,000 series", lambda: list(InformerPredictor(forecaster).predict(entries)), slow=True)


def fitted() -> None:
    for series, steps in [(1, 200), (1, 3000), (200, 120), (20_000, 120)]:
        job = partial(Forecaster(HORIZON).fit, panel(series, steps), verbose=False)
        report(f"fit, {series:,} series of {steps:,} days", job, slow=True)
    forecaster, table = Forecaster(HORIZON, target="y", known_covariates="promotion"), panel(200, 120, promoted=True)
    job = partial(forecaster.fit, table, holdout=2 * HORIZON, verbose=False)
    report("fit, 200 series of 120 days with a promotion", job, slow=True)
    forecasts(forecaster, "fitted", promoted=True)
    report("explain, 200 series", partial(forecaster.explain, table))
    report("explain, 10,000 series", partial(forecaster.explain, panel(10_000, 120, promoted=True)), slow=True)
    report("backtest with baselines, 200 series, 15 windows", lambda: forecaster.backtest(table, 15, 1).metrics)
    with tempfile.TemporaryDirectory() as folder:
        report("save", partial(forecaster.save_pretrained, folder))
        report("load", partial(Forecaster.from_pretrained, folder))


def onnx() -> None:
    """The graph takes the whole context, so both get 2,048 steps."""
    network = Forecaster.pretrained(HORIZON).model
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        report("ONNX export", partial(export_onnx, network, file), slow=True)
        session = onnxruntime.InferenceSession(file)
    for size in (1, 256):
        past = panel(size, network.config.past_length).y.to_numpy(np.float32).reshape(size, -1, 1)
        flags = {"nonnegative": np.ones((size, 1), bool), "whole_numbers": np.zeros((size, 1), bool)}
        feed = {"past_values": past, "season_lengths": np.tile(np.float32([7, 365.25]), (size, 1)), **flags}
        tensors = {name: torch.from_numpy(array) for name, array in feed.items()}
        times = seconds(partial(session.run, None, feed), partial(network.predict_quantiles, **tensors), rounds=3)
        print_row(f"ONNX Runtime, {size} series", times[0] * 1e3, f"{times[0] / times[1]:.1f}x torch's time")


def reading() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_table(panel(1000, 10_000, "h"), file := Path(folder, "large.csv"))
        jobs = partial(training_store, file, Forecaster(24).declared), partial(pd.read_csv, file, parse_dates=["date"])
        ours, theirs = seconds(*jobs, rounds=1)
    print_row(
        "10 million rows of CSV to a series store", ours * 1e3, f"{ours / theirs:.2f}x pandas.read_csv with dates"
    )


def commands() -> None:
    lines = [
        "--help",
        f"inspect {SAMPLE}",
        f"forecast {SAMPLE} --horizon 28 --no-fit -o out.csv",
        "forecast short.csv --horizon 12",
        f"forecast {SAMPLE} --horizon 28 --plot out.png",
        f"fit {SAMPLE} --horizon 28 --holidays GB-ENG -o model",
        f"predict model {SAMPLE}",
        f"explain model {SAMPLE}",
        f"backtest {SAMPLE} --horizon 28 --windows 2",
        "forecast earlier.csv --horizon 12 --no-fit -o out.csv",
        "score out.csv short.csv",
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_table(panel(1, 48, "MS"), Path(folder, "short.csv"))
        write_table(panel(1, 36, "MS"), Path(folder, "earlier.csv"))
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        importing = partial(run, [sys.executable, "-c", "from transformers import PreTrainedModel"])
        report("importing transformers' PreTrainedModel", importing)
        for line in lines:
            command = partial(run, [sys.executable, "-m", "informer_hf", *line.split()])
            report(f"informer-hf {line.replace(str(SAMPLE), SAMPLE.name)}", command, slow=True)


if __name__ == "__main__":
    print_row("work", "ms", "")
    parts = {part.__name__: part for part in (model, pretrained, fitted, onnx, reading, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
