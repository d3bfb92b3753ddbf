"""Time and memory of a training step on long inputs: python benchmarks/long_inputs.py [PLOT.png]

Each measurement runs in a process of its own, forked before any model is built. Linux only.
"""

import multiprocessing
import sys
from pathlib import Path

import torch
import transformers
from matplotlib.figure import Figure
from speed import batch_of, training_step
from timing import print_row, seconds

from informer_hf import InformerConfig, InformerForPrediction

LENGTHS = [96, 192, 384, 1024, 3000, 4096, 8192, 30_000]
# With dropout a CPU has no fused kernel, so full attention runs without it.
KINDS = {
    "ProbSparse": {},
    "fused full": {"attention_type": "full", "attention_dropout": 0.0},
    "built-in": {"built_in": True},
}
LONGEST = {"built-in": 8192}
CHUNKS = {"encoder_chunk_length": 2048, "encoder_chunk_overlap": 128}
OPTIONS = [
    ("plain", 30_000, {}),
    ("activation checkpointing", 30_000, {"checkpointed": True}),
    ("bfloat16", 30_000, {"bfloat16": True}),
    ("chunks of 2,048", 30_000, CHUNKS),
    ("plain", 100_000, {}),
    ("chunks and checkpointing", 100_000, CHUNKS | {"checkpointed": True}),
    ("patches of 24", 100_000, {"decoding": "generative", "patch_length": 24, "label_length": 48}),
]


def megabytes(name: str) -> float:
    lines = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(lines[name].split()[0]) / 1024


def measure(context: int, size: int, options: dict) -> tuple[float, float, float]:
    """Milliseconds a step, the memory that steps add, and the process's peak."""
    fields = dict(options, context_length=context, prediction_length=96, num_time_features=2)
    built_in, checkpointed, bfloat16 = (fields.pop(name, False) for name in ("built_in", "checkpointed", "bfloat16"))
    fields |= {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}
    if built_in:
        model = transformers.InformerForPrediction(transformers.InformerConfig(**fields))
    else:
        model = InformerForPrediction(InformerConfig(**fields))
        if checkpointed:
            model.activation_checkpointing_enable({"use_reentrant": False})
    step, before = training_step(model, batch_of(context, 96, size, labelled=True)), megabytes("VmRSS")
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16, cache_enabled=False):
        (taken,) = seconds(step, rounds=1 if context > 5000 and fields.get("attention_type") else 3, least=0.15)
    return taken * 1e3, megabytes("VmHWM") - before, megabytes("VmHWM")


def apart(*arguments) -> tuple[float, float, float]:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(measure, arguments)


def plot(results: dict, path: str) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for column, (axes, label) in enumerate(
        zip(figure.subplots(1, 2), ("milliseconds", "added memory, MB"), strict=True)
    ):
        for kind, rows in results.items():
            axes.loglog(list(rows), [row[column] for row in rows.values()], "o-", label=kind)
        axes.set(xlabel="context, steps", ylabel=label)
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.suptitle("One training step, batch of 1, horizon 96")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    transformers.InformerForPrediction  # noqa: B018  (imported once, before the forks)
    results = {
        kind: {length: apart(length, 1, options) for length in LENGTHS if length <= LONGEST.get(kind, length)}
        for kind, options in KINDS.items()
    }
    print_row("context", *(f"{kind}: ms, MB" for kind in KINDS))
    for length in LENGTHS:
        print_row(
            length, *("{:.0f}, {:.0f}".format(*rows[length]) if length in rows else "" for rows in results.values())
        )
    print_row("option", "context", "ms", "added MB", "peak MB")
    for kind in ("ProbSparse", "built-in"):
        print_row(f"{kind}, batch of 4", 4096, *map(round, apart(4096, 4, KINDS[kind])))
    print_row("activation checkpointing, batch of 4", 4096, *map(round, apart(4096, 4, {"checkpointed": True})))
    for name, length, options in OPTIONS:
        print_row(name, length, *map(round, apart(length, 1, options)))
    if sys.argv[1:]:
        plot(results, sys.argv[1])
