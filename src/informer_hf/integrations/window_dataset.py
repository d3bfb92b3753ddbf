"""Windows as a torch dataset, for a user's own Accelerate loop or `transformers.Trainer`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from informer_hf.data.windows import Batch, OriginRanges
from informer_hf.training.splits import Examples


class WindowDataset(Dataset):
    """Each item holds one window's arguments of `InformerForPrediction`, with its future values as `labels`."""

    def __init__(self, examples: Examples, origins: OriginRanges) -> None:
        self.examples, self.origins = examples, origins

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, index: int) -> Batch:
        return self.__getitems__([range(len(self))[index]])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Batch]:
        """A DataLoader calls this with a whole batch, which is then cut at once."""
        batch = self.examples.batch(self.origins.numbered(np.asarray(indices)))
        batch["labels"] = batch.pop("future_values")
        return [dict(zip(batch, rows, strict=True)) for rows in zip(*batch.values(), strict=True)]


def collate_windows(items: Sequence[Batch]) -> Batch:
    return {name: torch.stack([item[name] for item in items]) for name in items[0]}
