"""Arithmetic on rows of (batch, ages). Masks are floats, since a CPU multiplies far faster than it selects."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..inputs import can_check_data

TINY = 1e-12


def where_needed(needed: Tensor, compute: Callable[..., tuple[Tensor, ...]], *tensors: Tensor) -> tuple[Tensor, ...]:
    """`compute(*tensors)` for windows that `needed`, (batch, 1), marks, at least one, and zeros for the others."""
    if not can_check_data(needed):
        return tuple(part * needed.view(-1, *[1] * (part.ndim - 1)) for part in compute(*tensors))
    if needed.all():
        return compute(*tensors)
    chosen = needed[:, 0].nonzero()[:, 0]
    parts = compute(*(tensor.index_select(0, chosen) for tensor in tensors))
    return tuple(part.new_zeros(len(needed), *part.shape[1:]).index_copy_(0, chosen, part) for part in parts)


def searched(needed: Tensor, search: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """`where_needed` for a search whose result is (batch, 1), which most batches can skip."""
    if can_check_data(needed) and not needed.any():
        return needed.float()
    return where_needed(needed, lambda *rows: (search(*rows),), *tensors)[0]


def ages_of(rows: Tensor) -> Tensor:
    return torch.arange(rows.shape[-1], device=rows.device, dtype=rows.dtype)


def as_columns(ages: Tensor) -> Tensor:
    """Many CPUs turn floats into 32-bit integers ten times faster than into 64-bit ones."""
    return ages.int().long()


def at_ages(rows: Tensor, ages: Tensor) -> Tensor:
    """Each row's values at its own whole `ages`, (batch, ...). An age beyond the row takes the nearest one."""
    columns = as_columns(ages.clamp(0, rows.shape[1] - 1))
    return rows.gather(1, columns.flatten(1)).view(ages.shape)


def older(rows: Tensor, lag: int) -> Tensor:
    """The value `lag` steps before each, and 0 where the row ends sooner."""
    return pad(rows, (0, lag))[..., lag:]


def newer(rows: Tensor, lag: int) -> Tensor:
    return pad(rows, (lag, 0))[..., :-lag]


def is_positive(values: Tensor) -> Tensor:
    return values.sign().clamp(min=0)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the last axis, which is kept."""
    return (values * weights).sum(dim=-1, keepdim=True) / (weights.sum(dim=-1, keepdim=True) + TINY)


def observed_median(rows: Tensor, observed: Tensor) -> Tensor:
    ordered = rows.masked_fill(observed == 0, 1e9).sort(dim=1).values
    middle = (observed.sum(dim=1, keepdim=True) - 1) / 2
    median = (at_ages(ordered, middle.floor()) + at_ages(ordered, middle.ceil())) / 2
    return median * (middle >= 0)


def compressed(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic far from it, like arcsinh, which is ten times slower on a CPU."""
    return values.sign() * values.abs().log1p()


def centred_means(rows: Tensor, span: Tensor, widths: Tensor) -> Tensor:
    """Moving averages of `widths` steps, (batch, n), as (batch, n, ages). Near an end, the stretch stops moving."""
    span = span[..., None]
    widths = widths[..., None].minimum(span)
    is_even = (1 - widths % 2) * (widths < span)  # an even stretch takes half a step more at each end
    starts = (ages_of(rows) - (widths / 2).floor()).clamp(min=0).minimum(span - widths - is_even)
    sums = pad(rows.cumsum(dim=1), (1, 0))[:, None] + is_even / 2 * pad(rows, (0, 1))[:, None]
    starts = as_columns(starts)
    return (sums.gather(2, starts + widths.long()) - sums.gather(2, starts)) / widths
