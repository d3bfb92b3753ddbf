import re

import pytest
from builders import daily_sales, quick_fit
from huggingface_hub import ModelCard


def test_the_card_has_valid_metadata_and_a_snippet_that_runs(sales, tmp_path, monkeypatch):
    forecaster = quick_fit(sales, fit={"holdout": 14}, target="sales", known_covariates="promo")
    forecaster.save_pretrained(tmp_path)
    assert "Scores from validation" in ModelCard.load(tmp_path / "README.md").text
    metrics = forecaster.backtest(sales, windows=2).metrics
    forecaster.save_pretrained(tmp_path)
    card = ModelCard.load(tmp_path / "README.md")
    assert card.data.pipeline_tag == "time-series-forecasting"
    assert card.data.eval_results[0].metric_value == pytest.approx(metrics.MASE["informer"], abs=1e-4)
    assert "seasonal naive" in card.text
    assert not re.search(f"Leeds|2024|{tmp_path.parent.name}|png", str(card))
    sales[sales.date <= "2024-05-22"].to_csv(tmp_path / "history.csv", index=False)
    sales[sales.date > "2024-05-22"].drop(columns="sales").to_csv(tmp_path / "future.csv", index=False)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], names := {})
    assert len(names["forecast"]) == 21
    forecaster.save_pretrained(tmp_path, card_plot=True)
    assert (tmp_path / "backtest.png").exists()


def test_a_column_name_stays_text_in_the_card(tmp_path):
    name = "<script>|[x](http://y)\n# *z*"
    quick_fit(daily_sales(days=40).rename(columns={"sales": name}), max_steps=0, target=name).save_pretrained(tmp_path)
    line = next(line for line in (tmp_path / "README.md").read_text().splitlines() if "target columns" in line)
    assert line.count("|") == 3
    assert not set("<>[]()*:") & set(line)
