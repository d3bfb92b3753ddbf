"""The caller's tensors, checked against the config and brought to one shape."""

from collections.abc import Mapping, Sized
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Required, TypedDict

import torch
from torch import Tensor

from .support import bounds_of, default_support

if TYPE_CHECKING:
    from .configuration import InformerConfig

MISSPELLING_LIKENESS = 0.9


class ExtraInputs(TypedDict, total=False):
    """The tensors that a method with the built-in's signature takes by keyword. `ModelInputs` describes them."""

    future_observed_mask: Tensor | None
    dynamic_categorical_features: Tensor | None
    past_real_features: Tensor | None
    past_categorical_features: Tensor | None
    nonnegative: Tensor | None
    whole_numbers: Tensor | None
    season_lengths: Tensor | None
    future_steps: Tensor | None


class ExtraInputsAndLabels(ExtraInputs, total=False):
    """A forecast accepts labels and ignores them, so that it can be given a training batch."""

    future_values: Tensor | None
    labels: Tensor | None
    loss_scale: Tensor | None


class ModelInputs(ExtraInputsAndLabels, total=False):
    """The tensors of a batch, as all the models' methods name them. Those that the config does not count are left out.

    P is `config.past_length` or more, H the horizon, and [, T] the targets if there are several.

    Attributes:
        past_values: (batch, P[, T]), in the data's own units. A NaN counts as masked.
        past_observed_mask: (batch, P[, T]), with 0 where a value is missing.
        past_time_features: (batch, P, n): the time features, then the known real covariates.
        future_time_features: (batch, H, n), likewise.
        dynamic_categorical_features: (batch, P + H, n): codes of the known categorical covariates.
        past_real_features: (batch, P, n): real covariates that are known for the past only.
        past_categorical_features: (batch, P, n): codes, likewise.
        static_real_features: (batch, n).
        static_categorical_features: (batch, n): codes.
        nonnegative: (batch[, T]): whether to clip forecasts at 0. By default as the config says.
        whole_numbers: (batch[, T]): whether to round them.
        season_lengths: ([batch, ]2): the steps in a short and a long season, such as 7 and 365.25, with 1 for none.
            By default they are looked for. Only for a model that mixes drafts, like the next.
        future_steps: ([batch, ]H): the steps ahead to forecast, rising from 1. By default as many as there are
            labels, or else `prediction_length`.
        future_values: (batch, H[, T]): the truth, for the loss.
        labels: Another name for `future_values`, which Trainer looks for.
        future_observed_mask: (batch, H[, T]): each value's weight in the loss.
        loss_scale: (batch[, T]): the unit of point and quantile losses. By default the window's scale.
    """

    past_values: Required[Tensor]
    past_observed_mask: Tensor | None
    past_time_features: Tensor | None
    future_time_features: Tensor | None
    static_real_features: Tensor | None
    static_categorical_features: Tensor | None


class IgnoredInputs(TypedDict, total=False):
    """Keywords that transformers, its older releases or a dataset may add. Like any other, they have no effect."""

    head_mask: None
    num_items_in_batch: Tensor | int | None
    item_id: Any


def known_keywords(method: str, given: Mapping[str, Any], known: type) -> dict[str, Any]:
    """The tensors that `known` lists. Other keywords are ignored as in the built-in, unless they misspell one."""
    for name, value in given.items():
        if name not in known.__annotations__ and value is not None and not torch.compiler.is_compiling():
            alike = get_close_matches(name, ModelInputs.__annotations__, n=1, cutoff=MISSPELLING_LIKENESS)
            if alike and alike != [name]:
                raise TypeError(f"{method}() got an unexpected keyword argument {name!r}. Did you mean {alike[0]!r}?")
    return {name: value for name, value in given.items() if name in known.__annotations__ and value is not None}


def forecast_keywords(method: str, given: Mapping[str, Any], past_values: Tensor) -> dict[str, Any]:
    """Likewise for a forecast, which ignores only a batch's other columns: an unknown option would be a silent slip."""
    for name, value in given.items():
        is_column = isinstance(value, Sized) and getattr(value, "ndim", 1) > 0 and len(value) == len(past_values)
        if name not in ModelInputs.__annotations__ and value is not None and not is_column:
            raise TypeError(f"{method}() got an unexpected keyword argument {name!r}")
    return known_keywords(method, given, ModelInputs)


def has_float64(device: torch.device) -> bool:
    """Apple's MPS has none, and other accelerators may lack it too."""
    return device.type in ("cpu", "cuda")


def on_device(batch: Mapping[str, Any], device: torch.device) -> dict[str, Any]:
    """Values keep float64, which resolves small changes on a high level, wherever the device has it."""

    def moved(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(moved, value))
        if not isinstance(value, Tensor):
            return value
        return (value if has_float64(device) or value.dtype != torch.float64 else value.float()).to(device)

    return {name: moved(value) for name, value in batch.items()}


@dataclass
class Inputs:
    """Values are (batch, steps, targets), with 0 where masked. Features are (batch, steps, width), maybe 0 wide."""

    past_values: Tensor
    past_observed: Tensor
    future_values: Tensor | None
    future_weights: Tensor | None
    time_features: Tensor  # calendar, then dynamic real features, over the past and any future
    dynamic_categories: Tensor
    past_reals: Tensor
    past_categories: Tensor
    static_reals: Tensor  # (batch, width)
    static_categories: Tensor
    nonnegative: Tensor  # (batch, 1, targets)
    whole_numbers: Tensor
    lowest: Tensor
    highest: Tensor
    season_lengths: Tensor  # (batch, 2), with 0 for unknown
    future_steps: Tensor  # (batch, horizon)

    @property
    def horizon(self) -> int:
        return self.future_steps.shape[1]

    def __len__(self) -> int:
        return self.past_values.shape[0]

    def __getitem__(self, rows: slice) -> "Inputs":
        parts = (getattr(self, field.name) for field in fields(self))
        return Inputs(*(None if part is None else part[rows] for part in parts))  # type: ignore[arg-type]

    def as_batch(self) -> dict[str, Any]:
        """The unlabelled arguments of `forward` again, in the built-in's shapes."""
        past = self.past_values.shape[1]
        features = {
            "static_categorical_features": self.static_categories,
            "static_real_features": self.static_reals,
            "dynamic_categorical_features": self.dynamic_categories,
            "past_real_features": self.past_reals,
            "past_categorical_features": self.past_categories,
        }
        return {name: tensor for name, tensor in features.items() if tensor.shape[-1]} | {
            "past_values": self.past_values.squeeze(-1),
            "past_observed_mask": self.past_observed.squeeze(-1).to(self.past_values.dtype),
            "past_time_features": self.time_features[:, :past],
            "future_time_features": self.time_features[:, past:],
        }


def check_inputs(
    config: "InformerConfig",
    dtype: torch.dtype,
    with_future: bool,
    past_values: Tensor,
    past_time_features: Tensor | None = None,
    past_observed_mask: Tensor | None = None,
    static_categorical_features: Tensor | None = None,
    static_real_features: Tensor | None = None,
    future_values: Tensor | None = None,
    future_time_features: Tensor | None = None,
    future_observed_mask: Tensor | None = None,
    dynamic_categorical_features: Tensor | None = None,
    past_real_features: Tensor | None = None,
    past_categorical_features: Tensor | None = None,
    nonnegative: Tensor | None = None,
    whole_numbers: Tensor | None = None,
    season_lengths: Tensor | None = None,
    future_steps: Tensor | None = None,
) -> Inputs:
    """Features come back in `dtype`, values in float32 or better, and the past cut to `config.past_length`."""
    past, past_weights = _values("past_values", past_values, past_observed_mask, config, dtype)
    batch, given, needed = past.shape[0], past.shape[1], config.past_length
    if config.mixes_drafts:
        needed = max(_steps_in_use(past_weights, needed), config.shortest_past)
    elif season_lengths is not None:
        raise ValueError("`season_lengths` is only for a model with `mixes_drafts`.")
    if future_steps is not None and not config.takes_any_horizon:
        raise ValueError(f"This model always forecasts {config.prediction_length} steps, and takes no `future_steps`.")
    future_steps = _future_steps(future_steps, future_values, past, config)
    horizon = future_steps.shape[1]
    if given < needed:
        raise ValueError(f"`past_values` has {given} steps, but {needed} are needed: {_why_needed(config)}.")
    future = future_weights = None
    if future_values is not None:
        future, future_weights = checked_labels(future_values, future_observed_mask, (batch, horizon), config, dtype)

    def features(name: str, tensor: Tensor | None, steps: tuple[int, ...], width: int, source: str) -> Tensor:
        if tensor is None:
            if width:
                raise ValueError(f"`{name}` is missing: it must be {width} wide, as set by {source}, not 0.")
            tensor = past_values.new_zeros(batch, *steps, 0)
        tensor = tensor[..., None] if tensor.ndim == len(steps) + 1 else tensor
        if tensor.shape[-1] != width:
            raise ValueError(f"`{name}` is {tensor.shape[-1]} wide, but the config expects {width} ({source}).")
        _check_size(name, tensor, (batch, *steps), "`past_values` and `prediction_length`")
        return tensor[:, given - needed :] if steps and not name.startswith("future") else tensor

    def reals(name: str, tensor: Tensor | None, steps: tuple[int, ...], width: int, source: str) -> Tensor:
        tensor = features(name, tensor, steps, width, source).to(dtype)
        if width and can_check_data(tensor) and not tensor.float().sum().isfinite():
            raise ValueError(f"`{name}` holds NaN or infinite values. Only target values can be masked.")
        return tensor

    def categories(name: str, tensor: Tensor | None, steps: tuple[int, ...], sizes: list[int], source: str) -> Tensor:
        return checked_codes(name, features(name, tensor, steps, len(sizes), source), sizes)

    width = config.num_time_features + config.num_dynamic_real_features
    source = "`num_time_features` + `num_dynamic_real_features`"
    time = reals("past_time_features", past_time_features, (given,), width, source)
    if with_future:
        time = torch.cat([time, reals("future_time_features", future_time_features, (horizon,), width, source)], 1)
    static_sizes = config.cardinality if config.num_static_categorical_features else []
    past, observed = past[:, -needed:], past_weights[:, -needed:].bool()
    is_nonnegative, is_whole = default_support(past, config)
    is_nonnegative = _flag(nonnegative, is_nonnegative)
    lowest, highest = bounds_of(past, observed, is_nonnegative, config)
    return Inputs(
        past_values=past,
        past_observed=observed,
        future_values=future,
        future_weights=None if future_weights is None else future_weights.to(past.dtype),
        time_features=time,
        dynamic_categories=categories(
            "dynamic_categorical_features",
            dynamic_categorical_features,
            (given + horizon,),
            config.dynamic_cardinality,
            "`dynamic_cardinality`",
        )[:, : time.shape[1]],
        past_reals=reals(
            "past_real_features",
            past_real_features,
            (given,),
            config.num_past_real_features,
            "`num_past_real_features`",
        ),
        past_categories=categories(
            "past_categorical_features",
            past_categorical_features,
            (given,),
            config.past_cardinality,
            "`past_cardinality`",
        ),
        static_reals=reals(
            "static_real_features",
            static_real_features,
            (),
            config.num_static_real_features,
            "`num_static_real_features`",
        ),
        static_categories=categories(
            "static_categorical_features", static_categorical_features, (), static_sizes, "`cardinality`"
        ),
        nonnegative=is_nonnegative,
        lowest=lowest,
        highest=highest,
        whole_numbers=_flag(whole_numbers, is_whole),
        season_lengths=_season_lengths(season_lengths, past),
        future_steps=future_steps,
    )


def can_check_data(*tensors: Tensor) -> bool:
    """A traced graph cannot branch on the contents of a tensor, and one on the meta device has none."""
    return not torch.compiler.is_compiling() and not any(tensor.is_meta for tensor in tensors)


def without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


def checked_labels(
    values: Tensor, mask: Tensor | None, sizes: tuple[int, ...], config: "InformerConfig", dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The labels with 0 where masked, and their weights: each (batch, horizon, targets)."""
    labels, weights = _values("future_values", values, mask, config, dtype)
    _check_size("future_values", labels, sizes, "`prediction_length`")
    return labels, weights.to(labels.dtype)


def _values(
    name: str, values: Tensor, mask: Tensor | None, config: "InformerConfig", dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    values = values[..., None] if values.ndim == 2 else values
    if values.ndim != 3 or values.shape[-1] != config.input_size:
        raise ValueError(
            f"`{name}` must be (batch, steps[, targets]) with {config.input_size} target(s), as set by `input_size`, "
            f"but its shape is {tuple(values.shape)}."
        )
    values = values.to(torch.promote_types(torch.promote_types(values.dtype, dtype), torch.float32))
    observed = values == values  # a NaN counts as masked
    if mask is None:
        weights = observed
    else:
        mask = mask[..., None] if mask.ndim == 2 else mask
        if mask.shape[:-1] != values.shape[:-1] or mask.shape[-1] not in (1, config.input_size):
            raise ValueError(
                f"`{name.replace('values', 'observed_mask')}` has shape {tuple(mask.shape)}, "
                f"but `{name}` has {tuple(values.shape)}."
            )
        weights = observed * mask
    values = torch.where(weights.bool(), values, 0)
    if can_check_data(values) and not values.sum().isfinite():
        raise ValueError(f"`{name}` holds an infinite value. Mask it, or make it NaN.")
    return values, weights


def _check_size(name: str, tensor: Tensor, expected: tuple[int, ...], source: str) -> None:
    if tensor.shape[:-1] != expected:
        raise ValueError(
            f"`{name}` must start with the sizes {expected}, from {source}, not {tuple(tensor.shape[:-1])}."
        )


def checked_codes(name: str, codes: Tensor, cardinalities: list[int]) -> Tensor:
    if can_check_data(codes):
        for column, (values, size) in enumerate(zip(codes.unbind(dim=-1), cardinalities, strict=True)):
            wrong = (values < 0) | (values >= size)
            wrong = wrong | (values != values.round()) if values.is_floating_point() else wrong
            if wrong.any():
                raise ValueError(
                    f"Feature {column} of `{name}` holds {values[wrong][0].item()}, but its cardinality is {size}: "
                    f"codes are whole numbers from 0 to {size - 1}."
                )
    return codes.long()


def _steps_in_use(past_weights: Tensor, most: int) -> int:
    """The last steps that hold any value. A model that mixes drafts gives the same without the rest, and sooner."""
    steps = min(past_weights.shape[1], most)
    if steps == 0:
        raise ValueError("`past_values` has no steps, but at least one is needed.")
    if not can_check_data(past_weights):
        return steps
    return steps - int(past_weights[:, -steps:, 0].bool().any(dim=0).byte().argmax())


def _future_steps(given: Tensor | None, labels: Tensor | None, past: Tensor, config: "InformerConfig") -> Tensor:
    if given is None:
        horizon = labels.shape[1] if config.takes_any_horizon and labels is not None else config.prediction_length
        given = torch.arange(1, horizon + 1, device=past.device)
    elif (
        given.shape[:-1] not in ((), past.shape[:1]) or not given.numel() or (can_check_data(given) and given.min() < 1)
    ):
        raise ValueError("`future_steps` must be ([batch, ]horizon), and count the steps ahead from 1.")
    return given.expand(past.shape[0], -1)


def _season_lengths(given: Tensor | None, past: Tensor) -> Tensor:
    if given is None:
        return past.new_zeros(past.shape[0], 2)
    if given.shape not in ((2,), (past.shape[0], 2)) or (
        can_check_data(given) and not ((given >= 1) | (given == 0)).all()
    ):
        raise ValueError("`season_lengths` must be ([batch, ]2): a short and a long season in steps, with 1 for none.")
    return given.expand(past.shape[0], 2)


def _flag(given: Tensor | None, default: Tensor) -> Tensor:
    return default if given is None else given.bool().reshape(default.shape)


def _why_needed(config: "InformerConfig") -> str:
    if config.mixes_drafts:
        return "that many are read by its adapter. Pad with NaN"
    lag = max(config.lags_sequence)
    if not config.has_readout:
        return f"`context_length` {config.context_length} plus the longest lag, {lag}"
    return (
        f"the longest of `context_length` {config.context_length}, `draft_length` {config.draft_length}, the lag "
        f"{lag}, and `analogue_seasons` + 1 seasons of {config.season_length} steps"
    )
