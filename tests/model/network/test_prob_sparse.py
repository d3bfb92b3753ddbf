import math

import pytest
import torch
from builders import batch_for, small_model
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from informer_hf import ProbSparseAttention
from informer_hf.model.network.prob_sparse import sampled_positions


def plain_prob_sparse(module, hidden, scored_keys):
    """The paper's algorithm, with whole score matrices."""
    query, key, value = (module.split_heads(layer(hidden)) for layer in (module.q_proj, module.k_proj, module.v_proj))
    steps = hidden.shape[1]
    scores = query @ key.mT / math.sqrt(query.shape[-1])
    peak = (
        scores[..., scored_keys].amax(-1)
        if module.sparsity_measure == "max"
        else scores[..., scored_keys].logsumexp(-1)
    )
    measure = peak - scores.mean(-1)
    count = module.sampling_factor * math.ceil(math.log(1 + steps))
    active = measure >= measure.topk(count).values[..., -1:]
    scores = scores * active[..., None]  # an idle query attends uniformly
    if module.is_causal:
        scores = scores.masked_fill(torch.ones(steps, steps).triu(1).bool(), -math.inf)
    return module.out_proj((scores.softmax(-1) @ value).transpose(1, 2).flatten(2)), active


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("measure", ["max", "logsumexp"])
@pytest.mark.parametrize(("steps", "heads"), [(50, 1), (127, 4), (400, 2)])
def test_prob_sparse_equals_the_plain_formula(steps, heads, measure, causal):
    torch.manual_seed(steps)
    module = (
        ProbSparseAttention(16, heads, sampling_factor=2, sparsity_measure=measure, is_causal=causal).double().eval()
    )
    hidden = 2 * torch.randn(2, steps, 16, dtype=torch.float64)
    keys = slice(None) if steps <= 128 else sampled_positions(steps, 12, False, hidden.device)
    expected, active = plain_prob_sparse(module, hidden, keys)
    found, weights = module(hidden, maps=(maps := []))
    assert active.float().mean() < 0.2
    assert_close(found, expected)
    assert_close(module(hidden)[0], expected)
    assert active.gather(-1, maps[0].active).all()
    assert weights.shape == (*maps[0].active.shape, steps)


@pytest.mark.parametrize("causal", [False, True])
def test_gradients_pass_a_float64_check(causal):
    torch.manual_seed(0)
    module = ProbSparseAttention(4, 2, sampling_factor=1, is_causal=causal).double()
    names, weights = zip(*module.named_parameters(), strict=True)

    def run(hidden, *weights):
        return torch.func.functional_call(module, dict(zip(names, weights, strict=True)), hidden)[0]

    assert torch.autograd.gradcheck(run, (torch.randn(1, 20, 4, dtype=torch.float64, requires_grad=True), *weights))


def test_padding_changes_nothing_for_the_other_steps():
    torch.manual_seed(0)
    module, hidden = ProbSparseAttention(8, 2, sampling_factor=2).eval(), torch.randn(2, 50, 8)
    assert_close(module(hidden, (torch.arange(50) < 40).expand(2, -1))[0][:, :40], module(hidden[:, :40])[0])


def test_sampled_keys_do_not_alias_with_a_season():
    for steps in (1008, 4032, 8760):
        assert len(set((sampled_positions(steps, 45, False, "cpu") % 24).tolist())) >= 12


class Largest(TorchDispatchMode):
    cells = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.cells = max(self.cells, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


def test_a_training_step_builds_nothing_near_quadratic():
    model = small_model(context_length=4096).train()
    batch = batch_for(model.config, size=1)
    with Largest() as largest:
        model(**batch).loss.backward()
    assert 4096 < largest.cells <= 4096 * 100
