import numpy as np
import pytest
import transformers
from builders import small_model
from torch.testing import assert_close

from informer_hf import InformerConfig, InformerForPrediction


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"scaling": "fixed", "target_means": [0], "target_deviations": [0]}, "target_deviations.*above 0"),
        ({"lags_sequence": [-1]}, "lags_sequence.*0 or more"),
        ({"lags_sequence": []}, "lags_sequence.*at least one"),
        ({"scaling": "stdd"}, "scaling.*'mean', 'std'"),
        ({"sampling_factor": 0}, "sampling_factor.*1 or more"),
        ({"dropout": 1.5}, "dropout.*0 to 1"),
        ({"d_model": "64"}, "d_model.*whole number"),
        ({"encoder_attention_heads": 3}, "divisor of `d_model`"),
        ({"num_static_categorical_features": 2, "cardinality": [3]}, "cardinality.*list of 2"),
        ({"num_static_categorical_features": 1}, "cardinality"),
        ({"distribution_output": "negative_binomial", "scaling": "std"}, "counts cannot be shifted"),
        ({"distribution_output": "normal", "loss": "mse"}, "'nll' for the 'normal' head"),
        ({"patch_length": 4}, "unless decoding='generative'"),
        ({"draft_length": 4}, "unless decoding='generative'"),
        ({"distribution_output": "quantile"}, "unless decoding='generative'"),
        ({"loss": "mae"}, "unless decoding='generative'"),
        ({"encoder_replicas": 2}, "fewer than `encoder_layers`"),
    ],
)
def test_a_bad_config_is_refused_with_the_valid_values(fields, message):
    with pytest.raises(ValueError, match=message):
        InformerConfig(prediction_length=8, **fields)


def test_overrides_in_from_pretrained_are_validated_and_derived_values_follow(tmp_path):
    small_model(decoding="generative", loss="mse").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="sampling_factor"):
        InformerForPrediction.from_pretrained(tmp_path, sampling_factor=0)
    config = InformerConfig.from_pretrained(tmp_path, lags_sequence=[1], hidden_size=8, distribution_output="normal")
    assert (config.feature_size, config.d_model, config.loss) == (6, 8, "nll")
    assert InformerForPrediction.from_pretrained(tmp_path, dropout=0.3).config.dropout == 0.3


def test_numpy_numbers_can_be_saved(tmp_path):
    InformerConfig(prediction_length=np.int64(4), lags_sequence=np.array([1, 3])).save_pretrained(tmp_path)
    assert InformerConfig.from_pretrained(tmp_path).lags_sequence == [1, 3]


@pytest.mark.parametrize("width", [16, 15])
def test_a_new_model_starts_with_the_built_ins_position_table(width):
    fields = {"prediction_length": 50, "d_model": width, "encoder_attention_heads": 1, "decoder_attention_heads": 1}
    built_in = transformers.InformerModel(transformers.InformerConfig(**fields))
    ours = InformerForPrediction(InformerConfig(**fields))
    assert_close(ours.get_encoder().embed_positions.weight, built_in.encoder.embed_positions.weight)


def test_a_model_needs_a_horizon():
    with pytest.raises(ValueError, match="prediction_length"):
        InformerForPrediction(InformerConfig())
