"""What attention adds to the pretrained model: python benchmarks/attention.py FOLDER [STEPS].

Each variant is pretrained anew, briefly and on the same series, with a part's way into the forecast cut off.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from datasets_used import TASKS, load
from timing import print_row

from informer_hf import Forecaster
from informer_hf.pretraining.run import Pretraining, initial_model, pretrain


def without_copying(readout, arguments):
    decoded, window = arguments
    cycles = replace(window.cycles, available=torch.zeros_like(window.cycles.available))
    return decoded, replace(window, cycles=cycles)


def without_encoder_and_decoder(readout, arguments):
    decoded, window = arguments
    return 0 * decoded, window


VARIANTS = {"whole": None, "no copying": without_copying, "no encoder or decoder": without_encoder_and_decoder}


def forecaster_without(cut, steps: int) -> Forecaster:
    model = initial_model(seed=0)
    if cut:
        model.readout.register_forward_pre_hook(cut)
    pretrain(model, Pretraining(steps=steps))
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        forecaster = Forecaster.from_pretrained(folder, target="target", id_column="item_id")
    if cut:
        forecaster.model.readout.register_forward_pre_hook(cut)
    return forecaster


if __name__ == "__main__":
    tasks = [load(Path(sys.argv[1]), name) for name in TASKS]
    print_row("MASE", *TASKS)
    for label, cut in VARIANTS.items():
        forecaster, errors = forecaster_without(cut, int(sys.argv[2]) if sys.argv[2:] else 800), []
        for task in tasks:
            forecaster.model.config.prediction_length = forecaster.prediction_length = task.horizon
            errors.append(task.metrics(forecaster).MASE["informer"])
        print_row(label, *errors)
