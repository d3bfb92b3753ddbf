"""Informer as published, on ETTh1's seven columns at horizon 24: python benchmarks/paper_preset.py FOLDER [PROGRESS]

It trains for minutes an epoch. With a PROGRESS folder, the same command resumes.
"""

import sys
from pathlib import Path

from datasets_used import ett_metrics
from timing import print_row

PUBLISHED_MSE = 0.577
# The paper searches the input's length for each task. These are the lengths in its authors' script for this one.
LENGTHS = {"context_length": 48, "label_length": 48}

if __name__ == "__main__":
    progress = sys.argv[2] if len(sys.argv) > 2 else None
    metrics = ett_metrics(Path(sys.argv[1]), "ETTh1", 24, config=LENGTHS, preset="paper", checkpoint_dir=progress)
    print_row("method", "MSE", "MAE")
    print_row("the paper's table", PUBLISHED_MSE, "")
    for method, row in metrics.iterrows():
        print_row(method, row.MSE, row.MAE)
