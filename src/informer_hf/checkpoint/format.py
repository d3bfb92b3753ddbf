"""A Forecaster on disk: the model as transformers saves it, and forecaster.json beside it."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.torch import load, save

from informer_hf import __version__
from informer_hf.data.loading import Declared
from informer_hf.data.schema import Schema
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.report import FitReport

FORMAT_VERSION = 2
STATE, WEIGHTS, CONFIG = "forecaster.json", "model.safetensors", "config.json"
# While a save replaces files, this folder holds the old ones, and it is what loads.
PREVIOUS = ".informer_hf_previous"


@dataclass
class Checkpoint:
    model: InformerForPrediction
    columns: Schema | Declared  # a model that was not fitted to a table has only what the user declared
    report: FitReport | None = None
    backtest: dict[str, dict[str, float | None]] | None = None  # scale-free metrics, by method
    base_model: str | None = None  # the Hub repository that it was fine-tuned from
    pretraining: dict[str, Any] | None = None  # the settings of the run that the weights began with


def write_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    model = checkpoint.model
    weights = save({name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}, {"format": "pt"})
    (folder / WEIGHTS).write_bytes(weights)
    model.config.architectures, model.config.dtype = [type(model).__name__], model.dtype
    model.config.save_pretrained(folder)
    state = {
        "format_version": FORMAT_VERSION,
        "informer_hf_version": __version__,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "base_model": checkpoint.base_model,
        "report": checkpoint.report and asdict(checkpoint.report),
        "backtest": checkpoint.backtest,
        "pretraining": checkpoint.pretraining,
    }
    if isinstance(checkpoint.columns, Schema):
        state["schema"] = checkpoint.columns.to_dict()
    else:
        state["declared"] = asdict(checkpoint.columns)
    (folder / STATE).write_text(json.dumps(state, indent=1))


def is_saved_forecaster(folder: Path) -> bool:
    return (folder / STATE).exists() or (folder / PREVIOUS / STATE).exists()


def load_checkpoint(folder: Path) -> Checkpoint:
    folder = folder / PREVIOUS if (folder / PREVIOUS / STATE).exists() else folder
    with _damage_in(folder / STATE):
        state = json.loads((folder / STATE).read_text())
        is_newer = state["format_version"] > FORMAT_VERSION
    if is_newer:
        raise ValueError(
            f"{folder} has checkpoint format version {state['format_version']}, which is newer than this informer-hf "
            f"reads ({FORMAT_VERSION}). Upgrade informer-hf."
        )
    with _damage_in(folder / STATE):
        columns = Declared.from_dict(state["declared"]) if "declared" in state else Schema.from_dict(state["schema"])
        report = state["report"] and FitReport(**state["report"])
        checksum, rest = state["weights_sha256"], (state["backtest"], state["base_model"], state.get("pretraining"))
    with _damage_in(folder / CONFIG), torch.random.fork_rng([]):
        config = InformerConfig.from_dict(json.loads((folder / CONFIG).read_text()))
        model = InformerForPrediction(config).to(config.dtype or torch.float32)
    with _damage_in(folder / WEIGHTS):
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != checksum:
            raise ValueError(f"its checksum is not the one in {STATE}")
        model.load_state_dict(load(weights))
    return Checkpoint(model.eval(), columns, report, *rest)


def locate(source: str | os.PathLike, **hub_options: Any) -> Path:
    """A local folder, or the cached copy of a Hub repository."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    if not isinstance(source, str) or source.count("/") != 1 or source.startswith((".", "/", "~")):
        raise FileNotFoundError(f"{str(source)!r} is neither a folder nor a Hub repository id like 'name/model'.")
    return Path(
        snapshot_download(source, allow_patterns=["*.json", "*.safetensors", "pytorch_model.bin"], **hub_options)
    )


def check_destination(folder: Path) -> None:
    if any(part.exists() and not part.is_dir() for part in (folder, *folder.parents)):
        raise NotADirectoryError(f"Cannot save to {str(folder)!r}: it is a file, or lies under one. Name a folder.")
    existing = next(part for part in (folder.resolve(), *folder.resolve().parents) if part.exists())
    if not os.access(existing, os.W_OK):
        raise PermissionError(f"There is no permission to write in {str(existing)!r}. Choose another place.")
    config = folder / CONFIG
    is_ours = (folder / STATE).exists() or (config.exists() and '"informer' in config.read_text(errors="replace"))
    if not is_ours and (taken := [name for name in (CONFIG, WEIGHTS) if (folder / name).exists()]):
        raise FileExistsError(
            f"{folder / taken[0]} is not from an Informer, and would be overwritten. Choose another folder."
        )


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A staging folder whose files replace those in `folder`: all of them, or, if interrupted, none."""
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _roll_back(folder)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving") as scratch:
        staged, old = Path(scratch, "new"), Path(scratch, "old")
        staged.mkdir()
        old.mkdir()
        yield staged
        names = sorted((file.name for file in staged.iterdir()), key=lambda name: name == STATE)
        for name in names:
            if (folder / name).exists():
                shutil.copy2(folder / name, old / name)
        old.replace(folder / PREVIOUS)
        try:
            for name in names:
                (staged / name).replace(folder / name)
        except BaseException:
            _roll_back(folder)
            raise
        (folder / PREVIOUS).replace(old)


def _roll_back(folder: Path) -> None:
    previous = folder / PREVIOUS
    if previous.is_dir():
        for file in previous.iterdir():
            shutil.copy2(file, folder / file.name)
        (previous / STATE).unlink(missing_ok=True)  # first, so that a half-removed copy never loads
        shutil.rmtree(previous)


@contextmanager
def _damage_in(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError, FileNotFoundError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ValueError(
            f"The checkpoint is damaged: {file} cannot be used ({type(error).__name__}: {cause})."
        ) from error
