"""Every series in stretches of the model's context, for the stages that read whole histories."""

from collections.abc import Iterator

import numpy as np

from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.model.inputs import Inputs
from informer_hf.model.prediction import InformerForPrediction

STRETCH_CELLS = 20_000


def all_stretches(cutter: WindowCutter) -> Windows:
    """Windows whose pasts cover each series once, counted back from its end."""
    lengths = cutter.store.lengths
    counts = -(-lengths // cutter.past_length)
    series = np.arange(len(lengths)).repeat(counts)
    earlier = np.arange(len(series)) - (counts.cumsum() - counts)[series]
    return cutter.every_target(series, lengths[series] - earlier * cutter.past_length)


def read_stretches(
    model: InformerForPrediction, cutter: WindowCutter, windows: Windows
) -> Iterator[tuple[Windows, np.ndarray, Inputs]]:
    """In batches: the windows, the position of each past step in its series, and the inputs, on the CPU."""
    for part in windows.batches(max(1, STRETCH_CELLS // cutter.past_length)):
        inputs = model.unlabelled_inputs(**cutter.cut(part, labelled=True))
        yield part, part.origins[:, None] + np.arange(-inputs.past_values.shape[1], 0), inputs
