"""Informer as published, on ETTh1's seven columns at horizon 24: python benchmarks/paper_preset.py FOLDER [PROGRESS]

It trains in bfloat16 mixed precision, for minutes an epoch. With a PROGRESS folder, the same command resumes.
"""

import sys
from pathlib import Path

from accelerate import Accelerator
from datasets_used import ett_metrics
from timing import print_row

PUBLISHED_MSE = 0.577
# The paper searches the input's length for each task. These are the lengths in its authors' script for this one.
LENGTHS = {"context_length": 48, "label_length": 48}

if __name__ == "__main__":
    progress = sys.argv[2] if len(sys.argv) > 2 else None
    options = {"preset": "paper", "checkpoint_dir": progress, "accelerator": Accelerator(mixed_precision="bf16")}
    metrics = ett_metrics(Path(sys.argv[1]), "ETTh1", 24, config=LENGTHS, **options)
    print_row("method", "MSE", "MAE")
    print_row("the paper's table", PUBLISHED_MSE, "")
    for method, row in metrics.iterrows():
        print_row(method, row.MSE, row.MAE)
