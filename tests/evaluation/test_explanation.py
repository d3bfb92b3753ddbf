import numpy as np
import pandas as pd
import pytest
from builders import one_series, quick_fit
from numpy.testing import assert_allclose

from informer_hf import Forecaster


@pytest.fixture(scope="module")
def shop():
    """A sale adds 40, a radio advert 10 and a holiday -30. The moon does nothing. The last week is the plan."""
    rng, days = np.random.default_rng(0), pd.date_range(end="2024-07-07", periods=760)
    frame = pd.DataFrame({"date": days, "sale": rng.random(760) < 0.2, "moon": rng.normal(size=760)})
    frame["advert"] = rng.choice(["none", "radio"], 760, p=[0.7, 0.3])
    frame.loc[753:, ["sale", "advert"]] = [[at == 1, "radio" if at == 5 else "none"] for at in range(7)]
    holidays = days.strftime("%m-%d").isin(["01-01", "06-19", "07-04", "11-11", "12-25"])
    values = 100 + 40 * frame.sale + 10 * (frame.advert == "radio") - 30 * holidays + rng.normal(size=760)
    frame["y"] = values.where(frame.index < 753)
    roles = {"target": "y", "known_covariates": ["moon", "advert", "sale"], "holidays": "US"}
    forecaster = quick_fit(frame, max_steps=0, **roles)
    return frame, forecaster, forecaster.explain(frame, windows=64)


def test_importance_ranks_the_covariates_by_what_they_do(shop):
    importance = shop[2].importance
    assert (importance.index[0], importance.index[-1]) == ("sale", "moon")
    assert importance[["advert", "holidays"]].min() > 0.05 > abs(importance["moon"])
    assert not {"sale", "advert", "holidays"} & set(shop[2].ignored)


def test_effects_fall_on_their_days_and_equal_a_what_if(shop):
    frame, forecaster, found = shop
    expected = np.zeros((7, 3))
    expected[[1, 5, 3], [0, 1, 2]] = 40, 10, -30
    assert_allclose(found.effects[["sale", "advert", "holidays"]], expected, atol=6)
    planned, without = (
        forecaster.predict(table)["mean"] for table in (frame, frame.assign(sale=frame.sale & frame.y.notna()))
    )
    assert_allclose(found.effects["mean"], planned)
    assert_allclose(found.effects["sale"], planned - without, atol=1e-3)


def test_without_a_future_there_are_importances_and_no_effects(shop):
    frame, forecaster, _ = shop
    found = forecaster.explain(frame.dropna(), windows=16)
    assert found.importance.idxmax() == "sale"
    assert found.effects.empty
    assert "--future" in str(found)


def test_a_covariate_that_has_lain_still_is_not_called_ignored(fitted, upcoming):
    still = upcoming.assign(promo=False)
    found = fitted.explain(still, windows=8)
    assert (found.importance["promo"], found.ignored) == (pytest.approx(0, abs=1e-6), [])


@pytest.mark.filterwarnings("ignore:The pretrained model uses no")
def test_what_a_model_ignores_is_said_to_be_ignored(tmp_path):
    rng = np.random.default_rng(0)
    frame = one_series([*rng.normal(size=40), *[np.nan] * 7]).assign(**{"$a$": 1.0, "b": rng.random(47), "c": "x"})
    roles = {"target": "y", "known_covariates": "$a$", "past_covariates": "b", "static_covariates": "c"}
    with pytest.warns(UserWarning, match=r"ignores '\$a\$'"):
        fitted = quick_fit(frame, **roles).explain(frame)
    for found in (fitted, Forecaster.pretrained(7, **roles).explain(frame)):
        assert found.ignored == ["$a$", "b", "c"]
        assert not found.importance.any()
        assert str(found).count("ignored") == 3
    (bars,) = fitted.plot(tmp_path / "why.svg").axes
    assert {label.get_text(): label.get_parse_math() for label in bars.get_yticklabels()}["$a$"] is False


def test_the_plot_shows_the_importances_and_the_effects(shop):
    found = shop[2]
    bars, effects = found.plot().axes
    assert [bar.get_width() for bar in bars.patches] == found.importance.tolist()
    assert_allclose(effects.lines[0].get_ydata(), found.effects["sale"])
