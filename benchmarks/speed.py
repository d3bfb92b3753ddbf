"""Our model against the built-in, side by side: python benchmarks/speed.py [generate] [encoder] [train] [attention]"""

import sys
from functools import partial

import torch
import transformers
from timing import print_row, seconds

import informer_hf
from informer_hf.model.network.attention import MultiHeadAttention


def models(context: int, horizon: int, **fields):
    """The built-in and ours, with the same weights."""
    fields |= {"num_time_features": 2, "encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}
    config = transformers.InformerConfig(context_length=context, prediction_length=horizon, **fields)
    built_in, ours = transformers.InformerForPrediction(config), informer_hf.InformerForPrediction(config)
    ours.load_state_dict(built_in.state_dict())
    return built_in.eval(), ours.eval()


def batch_of(context: int, horizon: int, size: int, labelled: bool = False) -> dict[str, torch.Tensor]:
    batch = {
        "past_values": torch.rand(size, context + 7) + 1,
        "past_observed_mask": torch.ones(size, context + 7),
        "past_time_features": torch.rand(size, context + 7, 2),
        "future_time_features": torch.rand(size, horizon, 2),
    }
    return batch | {"future_values": torch.rand(size, horizon) + 1} if labelled else batch


def training_step(model, batch):
    """Forward, backward and AdamW, the same optimiser for every model."""
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-4, fused=True)

    def step():
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()

    return step


def report(name: str, theirs: float, ours: float) -> None:
    print_row(name, theirs * 1e3, ours * 1e3, f"{theirs / ours:.1f}x")


def generate() -> None:
    for size in [(48, 24, 16), (96, 48, 8), (336, 96, 4)]:
        fields = {"context_length": size[0], "prediction_length": size[1], "num_time_features": 2}
        one_pass = informer_hf.InformerForPrediction(informer_hf.InformerConfig(**fields, decoding="generative")).eval()
        jobs = [partial(model.generate, **batch_of(*size)) for model in (*models(*size[:2]), one_pass)]
        theirs, stepwise, generative = seconds(*jobs, least=0.6)
        report(f"generate {size}", theirs, stepwise)
        report(f"generative decoder {size}", theirs, generative)


@torch.no_grad()
def encoder() -> None:
    pair = models(4096, 96)
    tokens = pair[0].model.create_network_inputs(**batch_of(4096, 96, 4))[0]
    jobs = [partial(model.get_encoder(), inputs_embeds=tokens) for model in pair]
    report("encoder forward (4096, 96, 4)", *seconds(*jobs))


def train() -> None:
    for size in [(48, 24, 64), (336, 96, 32), (4096, 96, 4)]:
        batch = batch_of(*size, labelled=True)
        report(
            f"training step {size}", *seconds(*(training_step(model, batch) for model in models(*size[:2])), rounds=15)
        )


@torch.no_grad()
def attention() -> None:
    """Whole modules, projections included. Asking full attention for its weights makes it take the plain route."""
    hidden, full = torch.randn(4, 4096, 64), MultiHeadAttention(64, 2).eval()
    sparse = informer_hf.ProbSparseAttention(64, 2).eval()
    plain, fused, ours = seconds(
        partial(full, hidden, None, True), partial(full, hidden), partial(sparse, hidden), rounds=11
    )
    report("attention at 4,096, against plain", plain, ours)
    report("attention at 4,096, against fused", fused, ours)


if __name__ == "__main__":
    print_row("work (context, horizon, batch)", "theirs, ms", "ours, ms", "ratio")
    parts = {part.__name__: part for part in (generate, encoder, train, attention)}
    for name in sys.argv[1:] or parts:
        parts[name]()
