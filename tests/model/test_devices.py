"""Devices that are not here are simulated: DataParallel's replicas on the CPU, and MPS by the meta device."""

import pytest
import torch
from builders import NO_DROPOUT, batch_for, replica_of, small_model, without_float64
from torch.testing import assert_close

from informer_hf import InformerConfig, InformerForPrediction
from informer_hf.model.inputs import on_device

ONE_PASS = {"decoding": "generative", "patch_length": 4, "draft_length": 12, "season_length": 3, "loss": "quantile"}
SHAPES = pytest.mark.parametrize("fields", [{}, {"distribution_output": "negative_binomial"}, ONE_PASS])


@SHAPES
def test_a_data_parallel_replica_trains(fields):
    model = small_model(context_length=150, **NO_DROPOUT | fields).train()
    batch, replica = batch_for(model.config), replica_of(model)
    assert not list(replica.parameters())
    gradients = []
    for either in (replica, model):
        torch.manual_seed(0)
        gradients.append(torch.autograd.grad(either(**batch).loss, list(model.parameters())))
    assert_close(*gradients)


@SHAPES
def test_the_meta_device_gives_shapes_and_is_never_handed_float64(fields):
    model = small_model(context_length=150, **fields)
    doubles = {name: tensor.double() for name, tensor in batch_for(model.config).items()}
    model.to("meta")
    with without_float64("meta"):
        batch = on_device(doubles, model.device)
        model.train()(**batch).loss.backward()
        assert model.generate(**batch, num_parallel_samples=4).sequences.shape == (3, 4, 6)


def test_a_default_model_compiles_to_one_graph_that_still_drops_layers():
    torch.manual_seed(0)
    fields = NO_DROPOUT | {"encoder_layerdrop": 0.5, "decoder_layers": 1, "num_time_features": 2}
    model = InformerForPrediction(InformerConfig(prediction_length=6, context_length=100, **fields)).train()
    batch, compiled = batch_for(model.config), torch.compile(model, fullgraph=True, backend="eager")
    eager, graph = (torch.stack([either(**batch).loss for _ in range(30)]).detach() for either in (model, compiled))
    assert len(graph.unique()) == 4  # each of two layers is dropped or not
    assert_close(graph.unique(), eager.unique())
