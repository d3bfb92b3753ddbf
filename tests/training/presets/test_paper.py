import numpy as np
import pandas as pd
import pytest
import torch
from builders import one_series, quick_fit, stored
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

from informer_hf import Forecaster, InformerForPrediction
from informer_hf.cli.main import main
from informer_hf.training.presets.paper import paper_config

ANGLES, NOISE = np.arange(200) * np.pi / 6, np.random.default_rng(0).normal(0, 0.1, (2, 200))
TABLE = one_series(1000 + 50 * (np.sin(ANGLES) + NOISE[0]), "h").assign(z=np.cos(ANGLES) + NOISE[1])
NARROW = {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "encoder_attention_heads": 2}
NARROW |= {"context_length": 24, "decoder_layers": 1}


def test_the_network_has_the_papers_sizes_and_sees_only_values_and_dates():
    config = paper_config(*stored(TABLE, joint=True), 24, {})
    with torch.device("meta"):
        model = InformerForPrediction(config)
    encoder, decoder = model.get_encoder(), model.get_decoder()
    assert (len(encoder.layers), [len(replica.layers) for replica in encoder.replicas]) == (3, [1])
    assert (len(decoder.layers), decoder.layers[0].fc1.weight.shape, config.loss) == (2, (2048, 512), "mse")
    assert (model.model.draft, model.readout, config.past_length, config.feature_size) == (None, None, 96, 2 + 4)
    features = [torch.empty(1, steps, 4, device="meta") for steps in (96, 24)]
    output = model.model(torch.empty(1, 96, 2, device="meta"), features[0], future_time_features=features[1])
    assert (output.encoder_last_hidden_state.shape[1], output.last_hidden_state.shape[1]) == (24 + 24, 48 + 24)


def test_training_is_adam_on_standardised_squared_errors_over_epochs_at_halving_rates(monkeypatch, tmp_path):
    rates, batches, step, forward = [], [], torch.optim.Adam.step, InformerForPrediction.forward

    def spied_step(optimizer, *arguments):
        rates.append((optimizer.param_groups[0]["lr"], optimizer.param_groups[0]["weight_decay"]))
        return step(optimizer, *arguments)

    def spied_forward(model, **batch):
        output = forward(model, **batch)
        if model.training:
            batches.append((batch["future_values"], output.params[0].detach(), output.loss.detach()))
        return output

    monkeypatch.setattr(torch.optim.Adam, "step", spied_step)
    monkeypatch.setattr(InformerForPrediction, "forward", spied_forward)
    forecaster = Forecaster(6, config=NARROW, preset="paper").fit(TABLE, validation_length=43, verbose=False)
    assert rates == [(1e-4 / 2**epoch, 0) for epoch in range(8) for _ in range(4)]  # 128 whole windows
    training = torch.tensor(TABLE[["y", "z"]].to_numpy()[:157])
    for epoch in (batches[:4], batches[4:8]):
        firsts = torch.cat([labels[:, 0, 0] for labels, _, _ in epoch])
        assert_close(firsts.sort().values, training[24:152, 0].sort().values)
    labels, predicted, loss = batches[0]
    errors = (labels - training.mean(dim=0)) / training.std(dim=0, correction=0) - predicted
    assert_close(loss, errors.square().mean(dim=(0, 1)).sum().float())

    forecaster.save_pretrained(tmp_path)
    loaded = Forecaster.from_pretrained(tmp_path)
    assert_frame_equal(loaded.predict(TABLE), forecaster.predict(TABLE))
    assert "interval" not in str(loaded.fit_report)
    loaded.fit(TABLE, max_steps=1, verbose=False)
    assert rates[32:] == [(1e-4, 0)]


def test_it_learns_a_wave_in_the_datas_own_units():
    forecaster = quick_fit(TABLE[:-6], 6, 16, {"learning_rate": 0.02}, config=NARROW, preset="paper")
    forecast = forecaster.predict(TABLE[:-6]).pivot(index="date", columns="target_name", values="mean")
    errors = (forecast - TABLE[-6:].set_index("date")).abs().mean()
    assert (errors < pd.Series({"y": 20, "z": 0.4})).all()


def test_the_command_takes_the_preset_and_an_unknown_one_is_refused(tmp_path):
    TABLE.to_csv(tmp_path / "wave.csv", index=False)
    settings = [f"--config={name}={value}" for name, value in NARROW.items()]
    arguments = [str(tmp_path / "wave.csv"), "--horizon", "6", "--preset", "paper", *settings]
    assert main(["fit", *arguments, "--max-steps", "0", "-o", str(tmp_path / "model")]) == 0
    forecaster = Forecaster.from_pretrained(tmp_path / "model")
    assert (forecaster.preset, forecaster.model.config.input_size) == ("paper", 2)
    with pytest.raises(ValueError, match=r"preset.*'paper'"):
        Forecaster(6, preset="Informer")
