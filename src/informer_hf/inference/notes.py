"""What a user should know about the table behind a forecast: wild values, and covariates that the model has not met."""

import numpy as np
import torch

from informer_hf.data.grid import series_name, time_name
from informer_hf.data.schema import UNKNOWN
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.model.adapter.outliers import wild_values
from informer_hf.model.inputs import Inputs
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.tables.columns import list_names

NAMED_CELLS = 5
CHECKED_CELLS = 200_000


def wild_cells(model: InformerForPrediction, windows: Windows, inputs: Inputs) -> np.ndarray:
    """A row for each wild value: its series, position and target."""
    rows, steps = wild_values(inputs, model.config.num_time_features).nonzero().numpy().T
    positions = windows.origins[rows] - inputs.past_values.shape[1] + steps
    return np.column_stack([windows.series[rows], positions, windows.targets[rows]])


def outlier_note(cutter: WindowCutter, cells: np.ndarray) -> str:
    targets = cutter.schema.roles.targets
    named = [_cell_name(cutter, series, position, targets[target]) for series, position, target in cells[:NAMED_CELLS]]
    more = f"; and {len(cells) - NAMED_CELLS:,} more" if len(cells) > NAMED_CELLS else ""
    return f"Left out as outliers, far beyond anything else in their series: {'; '.join(named)}{more}."


def forecast_notes(model: InformerForPrediction, cutter: WindowCutter, windows: Windows) -> list[str]:
    return [*_new_outliers(model, cutter, windows), *_unused_covariates(cutter), *_strange_covariates(model, cutter)]


def _new_outliers(model: InformerForPrediction, cutter: WindowCutter, windows: Windows) -> list[str]:
    """The fit's report has named the older ones."""
    if not model.config.masks_outliers:
        return []
    seen = cutter.schema.trained_lengths(cutter.store.keys, cutter.store.first_steps)
    windows = windows[windows.origins > seen[windows.series]]
    if not len(windows):
        return []
    parts = windows.batches(max(1, CHECKED_CELLS // cutter.past_length))
    found = [wild_cells(model, part, model.unlabelled_inputs(**cutter.cut(part, labelled=True))) for part in parts]
    cells = np.concatenate(found)
    cells = cells[cells[:, 1] >= seen[cells[:, 0]]]
    return [outlier_note(cutter, cells)] if len(cells) else []


def _unused_covariates(cutter: WindowCutter) -> list[str]:
    known = cutter.schema.roles.known
    if cutter.takes_features or not known:
        return []
    return [f"The model ignores {list_names(known)}: `fit` found no effect, so other values give the same forecast."]


def _strange_covariates(model: InformerForPrediction, cutter: WindowCutter) -> list[str]:
    store, schema, notes = cutter.store, cutter.schema, []
    if model.effects is None or not schema.roles.known:
        return []
    rows = (store.offsets[:-1] + store.lengths)[:, None] + np.arange(cutter.horizon)
    reals, knots = torch.from_numpy(store.known_reals[rows]), model.effects.knots
    padded = torch.nn.functional.pad(reals, (len(knots) - reals.shape[2], 0)).to(knots.device)  # holidays come first
    beyond = (model.effects.bounded(padded) != padded)[..., len(knots) - reals.shape[2] :].cpu().numpy()
    checks = [
        (beyond, schema.reals(schema.roles.known), "is far outside its range in training, so its effect is limited"),
        (
            store.known_codes[rows] == UNKNOWN,
            schema.categoricals(schema.roles.known),
            "has a value that training never saw, so it has no effect. Check its spelling",
        ),
    ]
    for cells, names, what in checks:
        is_strange = cells & ~store.left_out[:, None, None]
        for column in np.flatnonzero(is_strange.any(axis=(0, 1))):
            series, step = np.argwhere(is_strange[..., column])[0].tolist()
            notes.append(f"{_cell_name(cutter, series, store.lengths[series] + step, names[column])} {what}.")
    return notes


def _cell_name(cutter: WindowCutter, series: int, position: int, name: str) -> str:
    (time,) = cutter.store.times(np.array([series]), np.array([position]))
    return f"{name!r}{series_name(cutter.store.keys, series)} at {time_name(time)}"
