import torch
from builders import quick_fit, small_model

from informer_hf import diagnose_attention

STEPS = 600


def model_whose_queries_grow_with_their_value():
    """Large values ask sharp questions; values near zero attend uniformly."""
    fields = {"context_length": STEPS, "encoder_layers": 1, "encoder_attention_heads": 1, "num_time_features": 0}
    model = small_model(decoding="generative", lags_sequence=[1], scaling=None, **fields)
    encoder = model.get_encoder()
    with torch.no_grad():
        encoder.value_embedding.value_projection.weight.zero_()[:2, 0] = torch.tensor([1.0, -1.0])
        encoder.embed_positions.weight.zero_()[:, 2:4] = torch.tensor([1.0, -1.0])
        for layer in (encoder.layers[0].self_attn.q_proj, encoder.layers[0].self_attn.k_proj):
            layer.weight.zero_()[0, 0] = 3
    return model


def test_a_few_peaked_queries_and_peakedness_diffused_over_all_get_opposite_advice():
    model = model_whose_queries_grow_with_their_value()
    everywhere = 2 * torch.randn(4, STEPS + 1)
    in_a_few = everywhere * (torch.arange(STEPS + 1) % 20 == 0) + 0.01 * torch.randn(4, STEPS + 1)
    peaked, diffuse = (diagnose_attention(model, {"past_values": values}) for values in (in_a_few, everywhere))
    assert peaked.sparse_is_safe
    assert peaked.recommendation.startswith("Keep ProbSparse")
    assert not diffuse.sparse_is_safe
    assert diffuse.recommendation.startswith("Use attention_type='full'")
    assert peaked.heads.active_share[0] == 35 / STEPS
    assert diffuse.heads.score_correlation[0] > 0.8
    assert diffuse.sweep.change_from_full.iloc[-1] == 0 < diffuse.sweep.change_from_full.iloc[0]


def test_a_forecaster_is_diagnosed_beside_the_linear_baseline(sales, fitted, tmp_path):
    found = quick_fit(sales, target="sales", config={"patch_length": 1, "attention_type": "full"}).diagnose(sales)
    assert found.heads[["layer", "head", "tokens"]].to_numpy().tolist() == [
        [0, 0, 48],
        [0, 1, 48],
        [1, 0, 24],
        [1, 1, 24],
    ]
    assert list(found.sweep.method[-2:]) == ["full", "linear"]
    assert found.sweep.error.between(0.1, 3).all()
    assert all((scores[:-1] >= scores[1:]).all() for scores in found.scores.values())
    assert len(found.plot(tmp_path / "diagnosis.png").axes[1].lines) == 5
    assert "already full attention" in fitted.diagnose(sales).recommendation
