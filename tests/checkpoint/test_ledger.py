import numpy as np
import pytest
from builders import SCRATCH, daily_sales, one_series, quick_fit, stored

from informer_hf import Forecaster
from informer_hf.checkpoint.ledger import Ledger

VALUES = 100 + np.random.default_rng(0).normal(0, 5, (2, 120))


def revised(values, at):
    return np.where(np.arange(len(values)) >= at, values + 3, values)


@pytest.mark.parametrize(
    ("table", "trained"),
    [
        (one_series(VALUES[0]), 100),
        (one_series(VALUES[0].round(2)), 100),
        (one_series(VALUES[0].astype(np.float32)), 100),
        (one_series(revised(VALUES[0], 85)), 100),
        (one_series(VALUES[0])[70:], 30),
        (one_series(VALUES[0])[:40], 40),
        (one_series(revised(VALUES[0], 0))[93:], 7),  # too little to compare, so the dates decide
        (one_series(VALUES[1]), 0),
        (one_series(VALUES[0] * 2), 0),
        (one_series(VALUES[1])[70:], 0),
    ],
)
def test_a_series_is_known_by_its_values(table, trained):
    store, schema = stored(one_series(VALUES[0]), holdout=20)
    schema.record_training(store.keys, store.first_steps + store.lengths)
    ledger = Ledger.from_dict(Ledger().after_training(store, schema).to_dict(schema), schema)
    assert ledger.trained_lengths(stored(table)[0], schema).tolist() == [trained]


@pytest.mark.parametrize("config", [None, SCRATCH])
def test_another_series_on_the_same_dates_is_backtested_and_validated_on(config, tmp_path):
    first, other = (one_series(values) for values in VALUES)
    quick_fit(first, max_steps=2, config=config).save_pretrained(tmp_path)
    forecaster = Forecaster.from_pretrained(tmp_path)
    assert len(forecaster.backtest(other, windows=2).forecasts) == 14
    assert forecaster.fit(other, holdout=14, max_steps=2, verbose=False).fit_report.validation
    assert len(forecaster.backtest(other, windows=2).forecasts) == 14
    for table, windows in ((first, 2), (other, 3)):
        with pytest.raises(ValueError, match="was trained on"):
            forecaster.backtest(table, windows=windows)


def test_fine_tuning_on_other_data_drops_the_old_ids_and_still_knows_their_series(tmp_path):
    old, new = daily_sales(days=60), daily_sales(("Oslo", "Bergen"), days=60, seed=1)
    roles = {"target": "sales", "id_column": "store", "static_covariates": "store", "config": SCRATCH}
    quick_fit(old, max_steps=2, **roles).save_pretrained(tmp_path)
    Forecaster.from_pretrained(tmp_path).fit(new, max_steps=2, verbose=False).save_pretrained(tmp_path)
    everything = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"Oslo" in everything
    assert not [store for store in old.store.unique() if store.encode() in everything]
    with pytest.raises(ValueError, match="was trained on"):
        Forecaster.from_pretrained(tmp_path).backtest(old, windows=1)
