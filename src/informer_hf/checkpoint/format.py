"""A Forecaster on disk: the model as transformers saves it, and forecaster.json beside it."""

import hashlib
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.torch import load, save

from informer_hf import __version__
from informer_hf.checkpoint.ledger import Ledger
from informer_hf.checkpoint.trained import ADAPTER_CONFIG, check_reads_the_table, with_adapter_of
from informer_hf.data.loading import Declared
from informer_hf.data.schema import Schema
from informer_hf.files.durable import flush_to_disk, locked
from informer_hf.model.configuration import SAVED_WITH_FORECASTER, InformerConfig
from informer_hf.model.merging import merged
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.report import FitReport

FORMAT_VERSION = 2
STATE, WEIGHTS, CONFIG = "forecaster.json", "model.safetensors", "config.json"
TRAINER_ARGUMENTS = "training_args.bin"
# While a save replaces files, this folder holds the old ones, and it is what loads. It also lists those that are new.
PREVIOUS, ADDED = ".informer_hf_previous", ".added.json"
SCRATCH_PREFIX = ".informer_hf_saving"


@dataclass
class Checkpoint:
    model: InformerForPrediction
    columns: Schema | Declared  # a model that was not fitted to a table has only what the user declared
    report: FitReport | None = None
    backtest: dict[str, dict[str, float | None]] | None = None  # scale-free metrics, by method
    base_model: str | None = None  # the Hub repository that it was fine-tuned from
    pretraining: dict[str, Any] | None = None  # the settings of the run that the weights began with
    license: str | None = None  # as the Hub names it
    preset: str | None = None  # the named recipe that it was trained by, and that goes on to train it
    ledger: Ledger = field(default_factory=Ledger)


def write_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    model = merged(checkpoint.model)
    weights = save({name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}, {"format": "pt"})
    (folder / WEIGHTS).write_bytes(weights)
    model.config.architectures, model.config.dtype = [InformerForPrediction.__name__], model.dtype
    model.config.save_pretrained(folder)
    config = json.loads((folder / CONFIG).read_text()) | {SAVED_WITH_FORECASTER: True}
    (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n")
    state = {
        "format_version": FORMAT_VERSION,
        "informer_hf_version": __version__,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "marks_config": True,
        "base_model": checkpoint.base_model,
        "license": checkpoint.license,
        "preset": checkpoint.preset,
        "report": checkpoint.report and asdict(checkpoint.report),
        "backtest": checkpoint.backtest,
        "pretraining": checkpoint.pretraining,
    }
    if isinstance(checkpoint.columns, Schema):
        state["schema"] = checkpoint.columns.to_dict()
        state["ledger"] = checkpoint.ledger.to_dict(checkpoint.columns)
    else:
        state["declared"] = asdict(checkpoint.columns)
    (folder / STATE).write_text(json.dumps(state, indent=1))


def is_saved_forecaster(folder: Path) -> bool:
    return (folder / STATE).exists() or (folder / PREVIOUS / STATE).exists()


def load_checkpoint(folder: Path) -> Checkpoint:
    """Weights or an adapter that Trainer has saved into the folder since are taken, without the old scores."""
    with locked(folder, for_writing=False):
        checkpoint = _read(folder / PREVIOUS if (folder / PREVIOUS / STATE).exists() else folder)
    if (folder / ADAPTER_CONFIG).exists():
        checkpoint.model = with_adapter_of(checkpoint.model, folder)
        checkpoint.report = checkpoint.backtest = None
    return checkpoint


def _read(folder: Path) -> Checkpoint:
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
        has_ledger = isinstance(columns, Schema) and "ledger" in state
        ledger = Ledger.from_dict(state["ledger"], columns) if has_ledger else Ledger()  # type: ignore[arg-type]
        report, backtest = state["report"] and FitReport(**state["report"]), state["backtest"]
        checksum = state["weights_sha256"]
        origin = {name: state.get(name) for name in ("base_model", "pretraining", "license", "preset")}
    with _damage_in(folder / CONFIG), torch.random.fork_rng([]):
        fields = json.loads((folder / CONFIG).read_text())
        config = InformerConfig.from_dict(fields)
        model = InformerForPrediction(config).to(config.dtype or torch.float32)
    # transformers writes the config along with the weights, and leaves our mark out.
    could_tell = state.get("marks_config") or (folder / TRAINER_ARGUMENTS).exists()
    is_resaved = could_tell and SAVED_WITH_FORECASTER not in fields
    with _damage_in(folder / WEIGHTS):
        weights = (folder / WEIGHTS).read_bytes()
        is_changed = hashlib.sha256(weights).hexdigest() != checksum
        if is_changed and not is_resaved:
            raise ValueError(f"its checksum is not the one in {STATE}")
        model.load_state_dict(load(weights))
    if is_changed:
        check_reads_the_table(config, columns, folder)
        warnings.warn(
            f"The weights in {folder} were saved after its {STATE}, so the earlier scores are dropped. "
            "`fit(data, max_steps=0)` calibrates them.",
            stacklevel=2,
        )
        report = backtest = None
    return Checkpoint(model.eval(), columns, report, backtest, ledger=ledger, **origin)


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
    check_holds_no_adapter(str(folder), (folder / ADAPTER_CONFIG).exists())
    config = folder / CONFIG
    is_ours = is_saved_forecaster(folder) or (config.exists() and '"informer' in config.read_text(errors="replace"))
    if not is_ours and (taken := [name for name in (CONFIG, WEIGHTS) if (folder / name).exists()]):
        raise FileExistsError(
            f"{folder / taken[0]} is not from an Informer, and would be overwritten. Choose another folder."
        )


def check_holds_no_adapter(place: str, holds_one: bool) -> None:
    if holds_one:
        raise FileExistsError(
            f"{place} holds a peft adapter ({ADAPTER_CONFIG}), which would be applied on top of the saved weights. "
            "Choose another place."
        )


@dataclass
class Change:
    staged: Path  # takes the files to add or replace
    removed: list[str] = field(default_factory=list)


@contextmanager
def replacing(folder: Path) -> Iterator[Change]:
    """A change to the files in `folder`, which happens whole or, if interrupted, not at all. Saves take turns."""
    if not folder.is_dir():
        check_destination(folder)
        folder.mkdir(parents=True, exist_ok=True)
        flush_to_disk(folder.parent)
    with locked(folder, for_writing=True):
        _roll_back(folder)
        check_destination(folder)
        for leftover in folder.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(leftover)
        with tempfile.TemporaryDirectory(dir=folder, prefix=SCRATCH_PREFIX) as scratch:
            change, old = Change(Path(scratch, "new")), Path(scratch, "old")
            change.staged.mkdir()
            old.mkdir()
            yield change
            _apply(change, folder, old)


def _apply(change: Change, folder: Path, old: Path) -> None:
    names = sorted((file.name for file in change.staged.iterdir()), key=lambda name: name == STATE)
    (old / ADDED).write_text(json.dumps([name for name in names if not (folder / name).exists()]))
    for name in (*names, *change.removed):
        if (folder / name).exists():
            shutil.copy2(folder / name, old / name)
    for path in (*change.staged.iterdir(), *old.iterdir(), old):
        flush_to_disk(path)
    old.replace(folder / PREVIOUS)
    try:
        flush_to_disk(folder)
        for name in change.removed:
            (folder / name).unlink(missing_ok=True)
        for name in names:
            (change.staged / name).replace(folder / name)
        flush_to_disk(folder)
        (folder / PREVIOUS).replace(old)
    except BaseException:
        _roll_back(folder)
        raise
    flush_to_disk(folder)


def _roll_back(folder: Path) -> None:
    previous = folder / PREVIOUS
    if not previous.is_dir():
        return
    for file in previous.iterdir():
        if file.name == ADDED:
            for name in json.loads(file.read_text()):
                (folder / Path(name).name).unlink(missing_ok=True)
        else:
            (folder / file.name).unlink(missing_ok=True)  # it may be a link
            shutil.copy2(file, folder / file.name)
            flush_to_disk(folder / file.name)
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
