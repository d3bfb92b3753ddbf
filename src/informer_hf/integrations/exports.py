"""The network in other formats: the built-in's, and ONNX."""

import contextlib
import io
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from informer_hf.checkpoint.format import is_saved_forecaster, replacing
from informer_hf.files.write import atomic_path, check_output
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.merging import merged
from informer_hf.model.network.prob_sparse import active_count
from informer_hf.model.prediction import InformerForPrediction

# Options that leave the network as the built-in would build it.
HARMLESS = {
    *("minimum_scale", "default_scale", "exact_scoring_length", "blend_idle_queries"),
    *("nonnegative", "whole_numbers", "readout_dim", "lower_bound", "upper_bound"),
}


def export_built_in(model: InformerForPrediction, folder: str | Path) -> None:
    """Save a model as a checkpoint of transformers' own Informer.

    Args:
        model: A step-by-step model with no option that the built-in lacks. A refusal names those in the way.
        folder: Where to write. It must not hold a saved Forecaster.
    """
    model = merged(model)
    config, plain, folder = model.config, InformerConfig(), Path(folder)
    shared = transformers.InformerConfig.__annotations__.keys() & InformerConfig.__annotations__.keys()
    ours = [name for name in InformerConfig.__annotations__ if name not in shared | HARMLESS]
    if config.mixes_drafts:
        raise ValueError(
            "transformers' own Informer has no place for the pretrained model, or for a fit that starts from it. "
            "Export to a file that ends in .onnx, or fit with config={'decoding': 'autoregressive'}."
        )
    if in_the_way := [
        f"{name}={getattr(config, name)!r}" for name in ours if getattr(config, name) != getattr(plain, name)
    ]:
        raise ValueError(
            f"transformers' own Informer has no {', '.join(in_the_way)}. To export to it, fit with "
            "config={'decoding': 'autoregressive'} and without those options."
        )
    if is_saved_forecaster(folder):
        raise FileExistsError(f"{folder} holds a Forecaster, which the export would overwrite. Choose another folder.")
    # Its std scaler adds the floor to the variance, so the floor must be too small to matter.
    floors = {"minimum_scale": config.minimum_scale or 1e-20, "default_scale": config.default_scale}
    fields = {name: getattr(config, name) for name in shared} | floors
    horizon = config.prediction_length
    if not config.blend_idle_queries and active_count(horizon, config.sampling_factor) < horizon:
        fields["attention_type"] = "full"  # its sparse decoder would feed these weights sums that they never saw
    built_in = transformers.InformerForPrediction(transformers.InformerConfig.from_dict(fields))
    built_in.load_state_dict(model.state_dict())
    with replacing(folder) as change:
        built_in.save_pretrained(change.staged)


class _Graph(nn.Module):
    def __init__(self, model: InformerForPrediction, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        batch = dict(zip(self.names, tensors, strict=True))
        forecast = self.model.forecast(self.model.unlabelled_inputs(**batch))
        if not forecast.head.has_quantile_function:
            return *forecast.params, forecast.scaling.loc, forecast.scaling.scale
        return forecast.mean(), forecast.quantiles(self.model.config.quantile_levels).transpose(0, 1)


def export_onnx(model: InformerForPrediction, path: str | Path) -> None:
    """Save a one-pass model as an ONNX graph with a free batch size.

    The graph takes those of `ModelInputs` that the config uses, with a target axis and exactly `past_length` past
    steps. It gives `forecast_mean`, (batch, horizon, targets), and `forecast_quantiles`, (batch, levels, horizon,
    targets). A head with no quantile function gives its parameters, `window_loc` and `window_scale`.

    Args:
        model: With `decoding="generative"`.
        path: A file name that ends in ".onnx".
    """
    config = model.config
    if not config.generative:
        raise ValueError("Only a model with decoding='generative' is one graph, so only that exports to ONNX.")
    if find_spec("onnxscript") is None:
        raise ValueError("The ONNX export needs the extra 'onnx': pip install '.[onnx]'.")
    from onnxscript import optimizer

    check_output(path, suffixes=[".onnx"])
    inputs = _example_inputs(config)
    outputs = ["forecast_mean", "forecast_quantiles"]
    if not config.head_class.has_quantile_function:
        outputs = [*config.head_class.parameter_names, "window_loc", "window_scale"]
    graph, batch = _Graph(deepcopy(merged(model)).cpu().float(), list(inputs)).eval(), torch.export.Dim.DYNAMIC
    with torch.no_grad(), contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            graph,
            (list(inputs.values()),),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=([{0: batch}] * len(inputs),),
            dynamo=True,
            optimize=False,  # takes several times as long as the export, and a runtime does most of it on loading
        )
    assert program is not None
    optimizer.fold_constants(program.model)  # ONNX Runtime warns of each one that it cannot fold itself
    optimizer.remove_unused_nodes(program.model)
    _drop_debugging_notes(program.model)
    with atomic_path(path) as temporary:
        program.save(temporary, external_data=False)


def _drop_debugging_notes(model: Any) -> None:
    """The exporter notes a stack trace on each node, with the paths of this machine in it."""
    for graph in (*model.graphs(), *model.functions.values()):
        graph.metadata_props.clear()
        values = [*graph.inputs, *graph.outputs]
        for node in graph:
            node.metadata_props.clear()
            node.doc_string = None
            values += node.outputs
        for value in values:
            value.metadata_props.clear()


def _example_inputs(config: InformerConfig) -> dict[str, Tensor]:
    past, horizon, time = (
        config.past_length,
        config.prediction_length,
        config.num_time_features + config.num_dynamic_real_features,
    )
    shapes = {
        "past_values": ((past, config.input_size), torch.float32),
        "past_time_features": ((past, time), torch.float32),
        "future_time_features": ((horizon, time), torch.float32),
        "dynamic_categorical_features": ((past + horizon, len(config.dynamic_cardinality)), torch.int64),
        "past_real_features": ((past, config.num_past_real_features), torch.float32),
        "past_categorical_features": ((past, len(config.past_cardinality)), torch.int64),
        "static_real_features": ((config.num_static_real_features,), torch.float32),
        "static_categorical_features": ((config.num_static_categorical_features,), torch.int64),
        "nonnegative": ((config.input_size,), torch.bool),
        "whole_numbers": ((config.input_size,), torch.bool),
    }
    if config.mixes_drafts:
        shapes["season_lengths"] = ((2,), torch.float32)
    return {name: torch.zeros(3, *shape, dtype=dtype) for name, (shape, dtype) in shapes.items() if all(shape)}
