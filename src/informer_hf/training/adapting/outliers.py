"""Takes wild values out of the training data, by the rule that the fitted model applies to each window."""

from dataclasses import replace

import numpy as np

from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import WindowCutter
from informer_hf.inference.notes import outlier_note, wild_cells
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.stretches import all_stretches, read_stretches


def without_wild_values(
    model: InformerForPrediction, store: SeriesStore, schema: Schema
) -> tuple[SeriesStore, list[str]]:
    """The store with those values unobserved, and a note that names them."""
    cutter = WindowCutter.for_config(store, schema, model.config)
    stretches = read_stretches(model, cutter, all_stretches(cutter))
    cells = np.concatenate([wild_cells(model, windows, inputs) for windows, _, inputs in stretches])
    if not len(cells):
        return store, []
    series, positions, targets = cells.T
    values = store.values.copy()
    values[store.offsets[series] + positions, targets] = np.nan
    return replace(store, values=values), [outlier_note(cutter, cells)]
