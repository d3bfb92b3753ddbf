"""From features to the model's width: categories, values, calendar fields and positions."""

import torch
from torch import Tensor, nn

from ..configuration import InformerConfig
from ..inputs import checked_codes


class CategoryEmbedder(nn.Module):
    def __init__(self, cardinalities: list[int], sizes: list[int]) -> None:
        super().__init__()
        self.embedders = nn.ModuleList(map(nn.Embedding, cardinalities, sizes))

    def forward(self, codes: Tensor) -> Tensor:
        """(..., features) to (..., the sum of their widths). There must be at least one."""
        return torch.cat([table(codes[..., column]) for column, table in enumerate(self.embedders)], dim=-1)


class SinusoidTable(nn.Module):
    """Sines, then cosines. The table is saved, because fine-tuned built-in checkpoints hold drifted ones."""

    weight: Tensor

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.empty(rows, width))
        if not self.weight.is_meta:
            self.weight.copy_(self.initial_weight())

    def initial_weight(self) -> Tensor:
        rows, width = self.weight.shape
        rates = 10000.0 ** (-torch.arange(0, width, 2, dtype=torch.float64, device="cpu") / width)
        angles = torch.arange(rows, dtype=torch.float64, device="cpu")[:, None] * rates
        return torch.cat([angles.sin(), angles.cos()[:, : width // 2]], dim=1).float()

    def forward(self, codes: Tensor) -> Tensor:
        return nn.functional.embedding(codes, self.weight)


class CalendarTables(nn.ModuleList):
    """The paper's global time stamp: one table for each calendar field, summed."""

    def __init__(self, config: InformerConfig, width: int) -> None:
        table = SinusoidTable if config.time_embedding == "fixed" else nn.Embedding
        super().__init__(table(size, width) for size in config.time_cardinality)
        self.cardinalities = config.time_cardinality

    def forward(self, codes: Tensor) -> Tensor | int:
        codes = checked_codes("time_features", codes, self.cardinalities)
        return sum(table(codes[..., column]) for column, table in enumerate(self))


class ValueEmbedding(nn.Module):
    """A linear map of each token, or the paper's circular convolution over a token and its two neighbours."""

    def __init__(self, config: InformerConfig, convolve: bool) -> None:
        super().__init__()
        self.convolve = convolve
        self.calendar = None if config.time_embedding == "continuous" else CalendarTables(config, config.d_model)
        first = config.lagged_size + config.static_size
        self.code_columns = slice(first, first + (0 if self.calendar is None else config.num_time_features))
        width = config.feature_size - (self.code_columns.stop - first)
        self.value_projection = nn.Linear(width * (3 if convolve else 1), config.d_model, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        if self.calendar is None:
            return self._project(tokens)
        values = torch.cat([tokens[..., : self.code_columns.start], tokens[..., self.code_columns.stop :]], dim=-1)
        return self._project(values) + self.calendar(tokens[..., self.code_columns])

    def _project(self, values: Tensor) -> Tensor:
        if self.convolve:
            values = torch.cat([values.roll(1, dims=1), values, values.roll(-1, dims=1)], dim=-1)
        return self.value_projection(values)


def whole_table(table: nn.Module, rows: int, device: torch.device) -> Tensor:
    """An embedding's weights, by a call, so that its hooks and wrappers apply."""
    return table(torch.arange(rows, device=device))
