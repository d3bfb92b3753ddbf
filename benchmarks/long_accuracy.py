"""Do long contexts, chunks and the two schedules help on real data? python benchmarks/long_accuracy.py FOLDER"""

import sys
from pathlib import Path

from datasets_used import load
from timing import print_row

# Without a draft, so that what is measured is the network's use of its context.
SHORT = {"draft_length": 0, "patch_length": 8, "context_length": 336, "sampling_factor": 4}
LONG = SHORT | {"context_length": 4032}
VARIANTS = {
    "context 336": (SHORT, {}),
    "context 4,032": (LONG, {}),
    "4,032, full attention": (LONG | {"attention_type": "full"}, {}),
    "4,032, chunks of 128 tokens": (LONG | {"encoder_chunk_length": 128, "encoder_chunk_overlap": 16}, {}),
    "4,032, context growing from 336": (LONG, {"initial_context_length": 336}),
    "4,032, factor falling from 8 to 4": (LONG, {"initial_sampling_factor": 8}),
}

if __name__ == "__main__":
    tasks = {name: load(Path(sys.argv[1]), name) for name in ("vic_elec", "epf_NP")}
    print_row("variant", *(f"{name}, MASE" for name in tasks))
    for label, (config, options) in VARIANTS.items():
        fits = [(task, task.fit(config, max_steps=200, batch_size=16, **options)) for task in tasks.values()]
        print_row(label, *(task.metrics(run).MASE["informer"] for task, run in fits))
