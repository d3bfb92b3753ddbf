"""Checkpoints trained by the built-in, sampled by it and by us: python benchmarks/checkpoints.py FOLDER [TASK]..."""

import sys
import tempfile
from pathlib import Path

from built_in_recipe import BuiltIn
from datasets_used import load
from timing import print_row

from informer_hf import InformerForPrediction

HUB_SHAPE = {
    "lags_sequence": [*range(1, 8), 11, 12, 13, 23, 24, 25, 35, 36, 37],
    **{"d_model": 32, "encoder_layers": 4, "decoder_layers": 4, "sampling_factor": 2, "dropout": 0.1},
}
HOURLY = {"lags_sequence": [1, 2, 3, 23, 24, 25, 48, 168], "d_model": 32}
# Task, config, training steps, batch size, and every how many test windows one is scored.
RUNS = [
    ("tourism_monthly", HUB_SHAPE, 2500, 64, 1),
    ("m4_hourly", HOURLY | {"context_length": 96}, 3000, 32, 2),
    ("bike_sharing", HOURLY | {"context_length": 336}, 2500, 16, 1),
    ("epf_NP", HOURLY | {"context_length": 336}, 2500, 16, 1),
]

if __name__ == "__main__":
    print_row("task", "context", "windows", "built-in MASE", "our MASE", "built-in WQL", "our WQL")
    for name, fields, steps, batch_size, every in RUNS:
        if name not in (sys.argv[2:] or [name]):
            continue
        run = BuiltIn(load(Path(sys.argv[1]), name), **fields)
        run.train(steps, batch_size, decay=True)
        with tempfile.TemporaryDirectory() as folder:
            run.model.save_pretrained(folder)
            ours = InformerForPrediction.from_pretrained(folder)
        windows = run.test[::every]
        mase, wql = zip(*(run.scores(model, windows) for model in (run.model, ours)), strict=True)
        print_row(name, ours.config.context_length, len(windows), *mase, *wql)
