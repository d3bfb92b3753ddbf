"""Opens any folder with a model as a checkpoint, for the table that it knows or for another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from informer_hf.checkpoint.format import CONFIG, Checkpoint, is_saved_forecaster, load_checkpoint, locate
from informer_hf.checkpoint.trained import ADAPTER_CONFIG
from informer_hf.checkpoint.wrapping import wrap
from informer_hf.data.loading import Declared
from informer_hf.inference.forecasts import check_horizon
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.shapes import general_model
from informer_hf.training.recipe import BOUND_FIELDS


def find_folder(source: str | Path, **hub_options: Any) -> Path:
    """A folder, or the cached copy of a Hub repository. Beside a folder `out`, "out/model" is a local path."""
    path = Path(source).expanduser()
    is_local = len(path.parts) == 2 and path.parent.is_dir() and hub_options.get("revision") is None
    if is_local and not path.is_dir():
        raise FileNotFoundError(
            f"There is no folder {str(source)!r}, though there is {str(path.parent)!r}. Check the name or, if it is a "
            "Hub repository, pass revision='main' (--revision main)."
        )
    return locate(source, **hub_options)


def open_checkpoint(
    folder: Path, columns: dict[str, Any], categories: Mapping[str, Sequence[Any]] | None, horizon: int | None
) -> Checkpoint:
    """`columns` are the constructor's column arguments, with None for those that were not stated.

    For another table or horizon the result has no schema, and a network that does not mix drafts then needs a fit.
    """
    declared = Declared.of(**columns, holidays=None)
    stated = [name for name, value in (columns | {"categories": categories}).items() if value is not None]
    if is_saved_forecaster(folder):
        checkpoint = load_checkpoint(folder)
    elif (folder / ADAPTER_CONFIG).exists() and not (folder / CONFIG).exists():
        raise ValueError(
            f"{folder} holds a peft adapter alone. Open the Forecaster that it was trained on, and call "
            "forecaster.load_weights(folder)."
        )
    else:
        checkpoint = wrap(InformerForPrediction.from_pretrained(folder), declared, categories or {})
        checkpoint.columns, stated = replace(checkpoint.columns, absent=declared.absent), []
    config = checkpoint.model.config
    horizon = config.prediction_length if horizon is None else horizon
    check_horizon(horizon)
    if not stated and horizon == config.prediction_length:
        return checkpoint
    if checkpoint.preset is not None or "categories" in stated:
        raise ValueError(f"{folder} was made for one table. Leave out {', '.join(stated or ['prediction_length'])}.")
    if not stated:  # the table is the same
        declared = Declared.like(checkpoint.columns)
    if not config.mixes_drafts:
        return Checkpoint(checkpoint.model, replace(declared, joint=config.input_size > 1), license=checkpoint.license)
    model = general_model(checkpoint.model, horizon)
    if not stated:
        model.config.update({name: getattr(config, name) for name in BOUND_FIELDS})
    return Checkpoint(model, declared, pretraining=checkpoint.pretraining, license=checkpoint.license)
