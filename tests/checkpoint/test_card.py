import re

import pytest
from builders import daily_sales, quick_fit
from huggingface_hub import ModelCard

from informer_hf import Forecaster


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
    (tmp_path / "README.md").write_text("# Mine")
    forecaster.save_pretrained(tmp_path)
    assert not (tmp_path / "backtest.png").exists()


def test_the_card_says_what_the_model_is_for_and_how_it_did_in_words(saved, tmp_path):
    forecaster = Forecaster.from_pretrained(saved)
    forecaster.save_pretrained(tmp_path / "first", license="CC-BY-4.0")
    Forecaster.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "again")
    card, report = ModelCard.load(tmp_path / "again" / "README.md"), forecaster.fit_report
    assert (card.data.license, ModelCard.load(saved / "README.md").data.license) == ("cc-by-4.0", None)
    gain = 1 - report.validation["model"] / report.validation["seasonal_naive"]
    for words in (
        "forecasts sales for each store, 7 steps ahead",
        "base model is the pretrained Informer",
        f"{gain:.0%} below that of repeating the last season",
        f"held {report.coverage:.0%} of the true values",
        "arxiv.org/abs/2012.07436",
    ):
        assert words in card.text
    with pytest.raises(ValueError, match="license"):
        forecaster.save_pretrained(tmp_path / "never", license="mit\ntags: [x]")


def test_a_first_releases_card_is_rewritten_and_its_plot_removed_but_a_users_plot_stays(fitted, tmp_path):
    mark = "<!-- Written by informer-hf, and rewritten at each save. Remove this line to keep your edits. -->"
    (tmp_path / "README.md").write_text(f"{mark}\n\n![Backtest](backtest.png)")
    for is_kept in (False, True):
        (tmp_path / "backtest.png").write_bytes(b"an image")
        fitted.save_pretrained(tmp_path)
        assert (tmp_path / "backtest.png").exists() == is_kept
        assert "## Licence" in (tmp_path / "README.md").read_text()


def test_a_column_name_stays_text_in_the_card(tmp_path):
    name = "<script>|[x](http://y)\n# *z*"
    quick_fit(daily_sales(days=40).rename(columns={"sales": name}), max_steps=0, target=name).save_pretrained(tmp_path)
    line = next(line for line in (tmp_path / "README.md").read_text().splitlines() if "target columns" in line)
    assert line.count("|") == 3
    assert not set("<>[]()*:") & set(line)
    assert "<script>" not in (tmp_path / "README.md").read_text()
