"""Windows as a torch dataset, for a user's own Accelerate loop or `transformers.Trainer`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from informer_hf.data.windows import Batch, OriginRanges
from informer_hf.training.splits import Examples


class WindowDataset(Dataset):
    """Labelled windows, as `Forecaster.window_datasets` makes them.

    An item holds one window's tensors, as in `ModelInputs` but with no batch axis. Its future values are `labels`.
    Values are float32, since the loop that takes them may run on a device with no float64.

    Args:
        examples: The series, with their units of error.
        origins: Where in each series a window may start its horizon.
    """

    def __init__(self, examples: Examples, origins: OriginRanges) -> None:
        self.examples, self.origins = examples, origins

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, index: int) -> Batch:
        return self.__getitems__([range(len(self))[index]])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Batch]:
        """A DataLoader calls this with a whole batch, which is then cut at once."""
        batch = self.examples.batch(self.origins.numbered(np.asarray(indices)))
        batch = {name: part.float() if part.dtype == torch.float64 else part for name, part in batch.items()}
        batch["labels"] = batch.pop("future_values")
        return [dict(zip(batch, rows, strict=True)) for rows in zip(*batch.values(), strict=True)]


def collate_windows(items: Sequence[Batch]) -> Batch:
    """Stack windows into a batch, as a DataLoader's `collate_fn` or Trainer's `data_collator`.

    Args:
        items: From a `WindowDataset`.

    Returns:
        The keyword arguments of `InformerForPrediction.forward`, each (batch, ...).
    """
    return {name: torch.stack([item[name] for item in items]) for name in items[0]}
