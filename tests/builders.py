"""Small models, batches and tables that many tests share."""

import subprocess
import sys

import numpy as np
import pandas as pd
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from informer_hf import Forecaster, InformerConfig, InformerForPrediction
from informer_hf.data.loading import training_store

SMALL = {"prediction_length": 6, "context_length": 12, "lags_sequence": [1, 2, 5], "d_model": 16, "init_std": 0.2}
SCRATCH = {"d_model": 32}  # the recipe's own width, but naming it has `fit` train from scratch
NO_DROPOUT = dict.fromkeys(
    ["dropout", "attention_dropout", "activation_dropout", "encoder_layerdrop", "decoder_layerdrop"], 0.0
)


def small_model(**fields):
    torch.manual_seed(0)
    return InformerForPrediction(InformerConfig(**SMALL | {"num_time_features": 2} | fields)).eval()


def batch_for(config, size=3, seed=0, past=None):
    """Counts as values, so that every head takes them, and every feature that the config declares."""
    generator = torch.Generator().manual_seed(seed)
    past, horizon = past or config.past_length, config.prediction_length
    targets = () if config.input_size == 1 else (config.input_size,)

    def reals(*shape):
        return torch.randn(size, *shape, generator=generator)

    def codes(cardinalities, *steps):
        return torch.stack([torch.randint(count, (size, *steps), generator=generator) for count in cardinalities], -1)

    values = torch.poisson(torch.full((size, past + horizon, *targets), 8.0), generator=generator)
    time = reals(past + horizon, config.num_time_features + config.num_dynamic_real_features)
    if config.time_cardinality:
        time[..., : config.num_time_features] = codes(config.time_cardinality, past + horizon)
    batch = {
        "past_values": values[:, :past].clone(),
        "past_observed_mask": torch.ones_like(values[:, :past]),
        "past_time_features": time[:, :past],
        "future_values": values[:, past:].clone(),
        "future_time_features": time[:, past:],
    }
    if config.num_static_categorical_features:
        batch["static_categorical_features"] = codes(config.cardinality)
    if config.num_static_real_features:
        batch["static_real_features"] = reals(config.num_static_real_features)
    if config.dynamic_cardinality:
        batch["dynamic_categorical_features"] = codes(config.dynamic_cardinality, past + horizon)
    if config.past_cardinality:
        batch["past_categorical_features"] = codes(config.past_cardinality, past)
    if config.num_past_real_features:
        batch["past_real_features"] = reals(past, config.num_past_real_features)
    return batch


def draw(model, batch, samples=20, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return model.generate(**batch, num_parallel_samples=samples, generator=generator).sequences


def with_trained_lora(model, **settings):
    """The peft model, whose adapters are in `model` too. They are as far from their start as training takes them."""
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(1)
    adapted = get_peft_model(model, LoraConfig(r=2, lora_alpha=2, **settings)).eval()
    with torch.no_grad():
        for weight in adapted.parameters():
            if weight.requires_grad:
                weight += 0.05 * torch.randn_like(weight)
    return adapted


def replica_of(model):
    """As `torch.nn.parallel.replicate` makes it: the weights are plain attributes, and there are no parameters."""
    copies = {module: module._replicate_for_data_parallel() for module in model.modules()}
    for module, replica in copies.items():
        for name, child in module._modules.items():
            setattr(replica, name, copies.get(child))
        for name, weight in module._parameters.items():
            setattr(replica, name, None if weight is None else weight * 1)
    return copies[model]


class without_float64(TorchDispatchMode):
    """Makes a device refuse float64, as Apple's MPS does."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and (result.device.type, result.dtype) == (self.device, torch.float64):
            raise TypeError(f"{function} made a float64 tensor on {self.device}")
        return result


def daily_sales(stores=("Leeds", "York", "Bath"), days=150, seed=0):
    """Synthetic sales with a weekly season and a promotion that adds 30."""
    rng = np.random.default_rng(seed)
    frames = []
    for number, store in enumerate(stores):
        promo = rng.random(days) < 0.2
        sales = 100 + 20 * number + 15 * np.sin(np.arange(days) * 2 * np.pi / 7) + 30 * promo + rng.normal(0, 2, days)
        dates = pd.date_range("2024-01-01", periods=days)
        frames.append(pd.DataFrame({"store": store, "date": dates, "sales": sales, "promo": promo}))
    return pd.concat(frames, ignore_index=True)


def one_series(values, freq="D", start="2024-01-01"):
    return pd.DataFrame({"date": pd.date_range(start, periods=len(values), freq=freq), "y": values})


def panel_of(rows, freq="D"):
    return pd.concat([one_series(row, freq).assign(id=number) for number, row in enumerate(rows)], ignore_index=True)


def stored(data, holdout=0, **declared):
    """The store and schema that a Forecaster with these arguments trains on."""
    return training_store(data, Forecaster(1, **declared).declared, holdout)


def quick_fit(data, horizon=7, max_steps=10, fit=None, **declared):
    return Forecaster(horizon, **declared).fit(data, max_steps=max_steps, verbose=False, **fit or {})


def run_python(code, *arguments):
    """What the code prints, in a new process."""
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout
