"""Times what users call, on synthetic data: python benchmarks/interfaces.py [model] [tables] [reading] [commands]"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from datasets_used import SCRATCH
from gluonts.dataset.common import ListDataset
from speed import batch_of, training_step
from timing import print_row, seconds

from informer_hf import Forecaster, InformerConfig, InformerForPrediction, InformerPredictor
from informer_hf.data.loading import training_store
from informer_hf.files.write import write_table
from informer_hf.inference.forecasts import cutter_of, last_windows
from informer_hf.training.batches import RandomBatches
from informer_hf.training.splits import Examples

SAMPLE = Path(__file__).parents[1] / "examples" / "sales.csv"


def panel(series: int, steps: int, freq: str = "D") -> pd.DataFrame:
    rng = np.random.default_rng(0)
    values = (
        50 + 9 * np.sin(np.arange(steps) * 2 * np.pi / 7) * rng.random((series, 1)) + rng.normal(size=(series, steps))
    )
    ids = np.array([f"item {number}" for number in range(series)], dtype=object).repeat(steps)
    dates = np.tile(pd.date_range("2020-01-01", periods=steps, freq=freq), series)
    return pd.DataFrame({"id": ids, "date": dates, "y": values.ravel().round(2)})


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


def tables() -> None:
    forecaster, small = Forecaster(14, config=SCRATCH), panel(200, 120)
    single = Forecaster(14, config=SCRATCH)
    report("fit, 1 series of 200 days", partial(single.fit, panel(1, 200), verbose=False), slow=True)
    report("fit, 200 series of 120 days", partial(forecaster.fit, small, holdout=28, verbose=False), slow=True)
    report("predict, 1 series", partial(forecaster.predict, panel(1, 120)))
    large = panel(10_000, 120)
    cutter = cutter_of(forecaster.model, forecaster.schema, large)
    windows = last_windows(cutter)
    batches = [cutter.cut(part) for part in windows.batches(2000)]
    with torch.no_grad():
        whole, network = seconds(
            partial(forecaster.predict, large), lambda: [forecaster.model(**part) for part in batches]
        )
    print_row("predict, 10,000 series", whole * 1e3, f"{whole / network:.2f}x its network's forward pass")
    for series in (20_000, 100_000, 200_000):
        report(f"predict, {series:,} series of 36 days", partial(forecaster.predict, panel(series, 36)), slow=True)
    report("sample, 10,000 series, 100 paths", partial(forecaster.sample, large), slow=True)
    report("backtest with baselines, 200 series, 15 windows", lambda: forecaster.backtest(small, 15, 1).metrics)

    examples = Examples.of(cutter.store, forecaster.schema, forecaster.model.config)
    draw = partial(RandomBatches(examples, 128, forecaster.model.config), 0, np.random.default_rng(0))
    entries = ListDataset([{"start": "2020-01-01", "target": row} for row in large.y.to_numpy().reshape(-1, 120)], "D")
    report("gluonts predictor, 10,000 series", lambda: list(InformerPredictor(forecaster).predict(entries)), slow=True)
    with tempfile.TemporaryDirectory() as folder:
        report("save", partial(forecaster.save_pretrained, folder))
        report("load", partial(Forecaster.from_pretrained, folder))
        report("pipeline, 10,000 series", partial(transformers.pipeline("time-series-forecasting", folder), large))
    batching, step = seconds(draw, training_step(forecaster.model, draw()))
    print_row("cutting a training batch", batching * 1e3, f"{batching / (batching + step):.0%} of a step")


def reading() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_table(panel(1000, 10_000, "h"), file := Path(folder, "large.csv"))
        jobs = partial(training_store, file, Forecaster(24).declared), partial(pd.read_csv, file, parse_dates=["date"])
        ours, theirs = seconds(*jobs, rounds=1)
    print_row(
        "10 million rows of CSV to a series store", ours * 1e3, f"{ours / theirs:.2f}x pandas.read_csv with dates"
    )


def commands() -> None:
    lines = ["--help", f"inspect {SAMPLE}", f"forecast {SAMPLE} --horizon 28 -o out.csv --plot out.png"]
    lines += [
        f"fit {SAMPLE} --horizon 28 -o model",
        f"predict model {SAMPLE}",
        f"backtest {SAMPLE} --horizon 28 --windows 2",
    ]
    lines += [f"diagnose model {SAMPLE}", "export model -o model.onnx"]
    with tempfile.TemporaryDirectory() as folder:
        for line in lines:
            command = [sys.executable, "-m", "informer_hf", *line.split()]
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            report(f"informer-hf {line.split()[0]}, from a cold start", run, slow=True)


if __name__ == "__main__":
    print_row("work", "ms", "")
    parts = {part.__name__: part for part in (model, tables, reading, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
