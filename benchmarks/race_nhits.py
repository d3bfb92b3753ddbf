"""neuralforecast's NHITS for race.py, untuned: quantile loss, standard scaler, 1,000 steps of 256 windows."""

import copy
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MQLoss
from neuralforecast.models import NHITS
from pytorch_lightning import Callback

folder, freq = Path(sys.argv[1]), sys.argv[2]
horizon, input_size, windows, stride = map(int, sys.argv[3:])
frame = pd.read_parquet(folder / "data.parquet")
known = [name for name in frame if name not in ("unique_id", "ds", "y")]
left = frame.groupby("unique_id").cumcount(ascending=False)
snapshots = []


class Snapshots(Callback):
    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step % 200 == 0:
            snapshots.append((time.perf_counter() - start, copy.deepcopy(module.state_dict())))


quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False, "enable_checkpointing": False}
model = NHITS(
    h=horizon,
    input_size=input_size,
    futr_exog_list=known or None,
    loss=MQLoss(quantiles=[tenth / 10 for tenth in range(1, 10)]),
    scaler_type="standard",
    max_steps=1000,
    windows_batch_size=256,
    start_padding_enabled=True,
    callbacks=[Snapshots()],
    **quiet,
)
forecaster = NeuralForecast([model], freq=freq)
start = time.perf_counter()
forecaster.fit(frame[left >= horizon + (windows - 1) * stride])

# Every test window becomes a series of its own, so that one call forecasts them all.
parts = []
for number, end in enumerate(range((windows - 1) * stride, -1, -max(stride, 1))):
    rows = frame[left.between(end, end + horizon + input_size - 1)]
    parts.append(rows.assign(unique_id=rows.unique_id + f" {number:03}", ahead=left[rows.index] < end + horizon))
cut = pd.concat(parts)
history, future = cut[~cut.ahead].drop(columns="ahead"), cut[cut.ahead].drop(columns=["ahead", "y"])
quantiles = []
for _, weights in snapshots:
    forecaster.models[0].load_state_dict(weights)
    rows = forecaster.predict(history, futr_df=future if known else None).sort_values(["unique_id", "ds"])
    quantiles.append(np.sort(rows.filter(like="NHITS").to_numpy(), axis=1).reshape(-1, horizon, 9).swapaxes(1, 2))
np.savez(folder / "forecasts.npz", seconds=[seconds for seconds, _ in snapshots], quantiles=quantiles)
