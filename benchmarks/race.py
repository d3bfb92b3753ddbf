"""How soon each model reaches NHITS's final MASE and WQL: python benchmarks/race.py FOLDER NHITS_PYTHON

NHITS_PYTHON is an interpreter that has neuralforecast, which is best kept in an environment of its own.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from built_in_recipe import BuiltIn
from datasets_used import SCRATCH, Task, load
from timing import print_row

from informer_hf import InformerForPrediction
from informer_hf.data.calendars import gluonts_lags
from informer_hf.data.frequency import Frequency
from informer_hf.evaluation.metrics import WQL_LEVELS, cell_terms
from informer_hf.inference.forecasts import Forecasts

WEEK = {"h": 168, "30min": 336, "MS": 0}
BUDGETS = (0, 50, 100, 200, 400, 800, None)


def nhits(task: Task, python: str, scorer: BuiltIn) -> list[tuple[float, float, float]]:
    """Seconds of training, MASE and WQL, at each fifth of its 1,000 steps."""
    with tempfile.TemporaryDirectory() as folder:
        frame = task.frame.rename(columns={"item_id": "unique_id", "timestamp": "ds", "target": "y"})
        frame.to_parquet(Path(folder, "data.parquet"))
        settings = [task.freq, task.horizon, max(2 * task.horizon, WEEK[task.freq]), task.windows, task.stride or 0]
        script = Path(__file__).with_name("race_nhits.py")
        subprocess.run([python, script, folder, *map(str, settings)], check=True, stdout=subprocess.DEVNULL)
        saved = np.load(Path(folder, "forecasts.npz"))
        truth, units = scorer.cutter.truth(scorer.test), scorer.cutter.of_target(scorer.units, scorer.test)
        curve = []
        for seconds, quantiles in zip(saved["seconds"], saved["quantiles"][..., None], strict=True):
            terms = cell_terms(Forecasts(quantiles[:, 4], quantiles), WQL_LEVELS, truth, units)
            curve.append(
                (seconds, terms["scaled"].sum() / terms["scalable"].sum(), terms["pinball"].sum() / terms["size"].sum())
            )
        return curve


def ours(task: Task, goal: tuple[float, float]) -> str:
    """A whole fit, selection and calibration included, at growing budgets."""
    for steps in BUDGETS:
        start = time.perf_counter()
        forecaster = task.fit(SCRATCH, max_steps=steps)
        seconds, scores = time.perf_counter() - start, task.metrics(forecaster).loc["informer"]
        if goal[0] >= scores.MASE and goal[1] >= scores.WQL:
            return f"{seconds:.1f} s (max_steps={steps})"
    return "never"


def built_in(run: BuiltIn, goal: tuple[float, float], limit: float) -> str:
    """It trains for as long as NHITS did. Our sampler scores its weights, off the clock."""
    seconds = 0.0
    for check in (limit / 2, limit):
        while seconds < check:
            start = time.perf_counter()
            run.train(5, 64)
            seconds += time.perf_counter() - start
        sampler = InformerForPrediction(run.model.config)
        sampler.load_state_dict(run.model.state_dict())
        mase, wql = run.scores(sampler, run.test, at_once=512)
        if mase <= goal[0] and wql <= goal[1]:
            return f"{seconds:.1f} s"
    return f"never (MASE {mase:.3f}, WQL {wql:.4f})"


if __name__ == "__main__":
    print_row("task", "NHITS MASE", "NHITS WQL", "NHITS, whole run", "NHITS, first as good", "ours", "built-in")
    for name in sys.argv[3:] or ("tourism_monthly", "m4_hourly", "vic_elec"):
        task = load(Path(sys.argv[1]), name)
        lags = gluonts_lags(Frequency.parse(task.freq), max(2 * task.horizon, WEEK[task.freq]))
        run = BuiltIn(task, context_length=2 * task.horizon, lags_sequence=lags)
        curve = nhits(task, sys.argv[2], run)
        total, *goal = curve[-1]
        first = next(seconds for seconds, mase, wql in curve if mase <= goal[0] and wql <= goal[1])
        print_row(name, *goal, f"{total:.1f} s", f"{first:.1f} s", ours(task, goal), built_in(run, goal, total))
