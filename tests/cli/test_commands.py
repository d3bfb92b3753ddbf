import io
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from builders import daily_sales, one_series

from informer_hf import Forecaster
from informer_hf.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, sales):
    monkeypatch.chdir(tmp_path)
    sales.to_csv("sales.csv", index=False)

    def command(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return command


def test_a_two_column_file_gives_dated_rows_in_its_own_units(run):
    one_series(5000 + 100 * np.sin(np.arange(200) * 2 * np.pi / 7)).to_csv("days.csv", index=False)
    out, err = run("forecast days.csv --horizon 5 --max-steps 10 --plot out.png")
    rows = pd.read_csv(io.StringIO(out))
    assert rows.date.tolist() == [f"2024-07-{day}" for day in range(19, 24)]
    np.testing.assert_allclose(rows["0.5"], 5000 + 100 * np.sin(np.arange(200, 205) * 2 * np.pi / 7), atol=1)
    assert err.startswith("Read days.csv: ")
    assert "repeating the last season" in err


def test_a_note_on_the_data_is_given_once(run):
    one_series(np.ones(24 * 20 + 5), "h").to_csv("hours.csv", index=False)
    err = run("forecast hours.csv --horizon 3 --freq D --aggregate sum").err
    assert err.count("is unfinished") == 1


def test_ids_come_back_as_typed_and_stay_text_in_a_sheet(run):
    daily_sales(("007", "NA", "=1+1"), days=40).to_csv("odd.csv", index=False)
    assert not run("forecast odd.csv --horizon 1 --max-steps 0 -o out.xlsx").out
    cells = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in ("store", "007", "=1+1", "NA")]


def test_fit_then_predict_backtest_diagnose_and_fine_tune(run, sales):
    report = json.loads(run("fit sales.csv --horizon 7 --known promo --holdout 14 --max-steps 10 -o model --json").out)
    assert report["data"]["series"] == 3
    pd.DataFrame({"date": pd.date_range("2024-05-30", periods=7), "promo": False}).to_csv("next.csv", index=False)
    rows = json.loads(run("predict model sales.csv --future next.csv --quantiles 0.25 --json").out)
    assert (len(rows), rows[0]["date"], list(rows[0])[-1]) == (21, "2024-05-30", "0.25")
    metrics = json.loads(run("backtest sales.csv --model model --windows 2 --json").out)
    assert metrics["informer"]["MASE"] < metrics["seasonal_naive"]["MASE"]
    assert "already full attention" in run("diagnose model sales.csv --plot why.png").out
    run("fit sales.csv --from model --max-steps 2 -o model")
    assert "was trained on" in run("backtest sales.csv --model model --windows 2", status=1).err
    assert "has no place for the pretrained model" in run("export model -o plain", status=1).err


def test_backtest_fits_on_what_precedes_its_windows(run):
    out = run("backtest sales.csv --horizon 7 --windows 2 --max-steps 5 -o rows.parquet --plot backtest.png").out
    assert [line.split()[0] for line in out.splitlines()] == [
        "model",
        "informer",
        "seasonal_naive",
        "linear",
        "pretrained",
    ]
    assert len(pd.read_parquet("rows.parquet")) == 42


def test_inspect_shows_the_reading_and_the_roles(run):
    facts = json.loads(run("inspect sales.csv --known promo --json").out)
    assert (facts["series"], facts["frequency"], facts["last"]) == (3, "D", "2024-05-29")
    assert [column["role"] for column in facts["columns"]] == ["id", "time", "target", "known"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("forecast absent.csv --horizon 7", "no file 'absent.csv'"),
        ("forecast sales.csv", "--horizon"),
        ("forecast sales.csv --horizon 99999", "from 1 to 10,000"),
        ("forecast sales.csv --horizon 7 -o ./sales.csv", "would overwrite the input"),
        ("forecast sales.csv --horizon 7 -o nowhere/out.csv", "does not exist"),
        ("forecast sales.csv --horizon 7 --plot out.txt", "Cannot tell the format"),
        ("forecast sales.csv --horizon 7 --known promo", "has no value for store 'Bath' on 2024-05-30"),
        ("forecast sales.csv --horizon 7 --total-by promo", "cannot be grouped by 'promo'"),
        ("forecast sales.csv --horizon 7 --total-period QS", "does not reach the end of the period"),
        ("forecast sales.csv --horizon 7 --categorical promo", "it is no covariate"),
        (
            "backtest sales.csv --horizon 7 --windows 30",
            "the longest series has 150. Ask for fewer windows (--windows)",
        ),
        ("fit sales.csv --horizon 7 -o sales.csv", "it is a file"),
        ("predict nothing sales.csv", "neither a folder nor a Hub repository"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(run, monkeypatch, line, message):
    monkeypatch.setattr(Forecaster, "fit", None)
    out, err = run(line, status=1)
    assert not out
    assert err.splitlines()[-1].startswith("error: ")
    assert message in err.splitlines()[-1]


def test_help_imports_nothing_slow():
    code = "import sys; from informer_hf.cli.arguments import parser; parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"torch", "pandas", "numpy", "transformers"} & set(loaded)


def test_a_named_target_that_rises_steadily_is_not_taken_for_a_time(run):
    pd.DataFrame({"total": np.arange(30) * 5 + 100, "visits": np.arange(30) ** 2 % 7}).to_csv("rows.csv", index=False)
    printed = pd.read_csv(io.StringIO(run("forecast rows.csv --target total --horizon 2 --no-fit").out))
    assert (
        printed["0.5"].tolist() == Forecaster.pretrained(2, "total").predict("rows.csv")["0.5"].tolist() == [250, 255]
    )


def test_totals_are_written_drawn_and_scored_later(run, sales):
    sales[sales.date <= "2024-05-12"].to_csv("early.csv", index=False)
    asked = "forecast early.csv --target sales --horizon 14 --no-fit --total-period W"
    run(f"{asked} --total-by store -o weeks.csv --plot weeks.png --plot-series York")
    weeks, whole = pd.read_csv("weeks.csv"), pd.read_csv(io.StringIO(run(asked).out))
    assert weeks.date.tolist() == ["2024-05-19", "2024-05-26"] * 3
    np.testing.assert_allclose(weeks.groupby("date")["mean"].sum(), whole["mean"])
    report = json.loads(run("score weeks.csv sales.csv --aggregate sum -o scores.csv --json").out)
    truth = sales[sales.date.between("2024-05-13", "2024-05-26")].sales.sum()
    assert report["metrics"]["bias"] == pytest.approx(whole["mean"].sum() / truth - 1)
    assert pd.read_csv("scores.csv").store.tolist() == [row["store"] for row in report["by_series"]]


def test_explain_takes_a_saved_model_or_fits_one(run, saved, upcoming):
    upcoming.to_csv("plan.csv", index=False)
    found = json.loads(run(f"explain {saved} plan.csv --windows 16 -o effects.csv --plot why.png --json").out)
    assert (found["importance"]["promo"] > 0.2, found["ignored"]) == (True, [])
    assert pd.read_csv("effects.csv").promo.max() == pytest.approx(30, abs=8)
    assert "ignored" in run("explain sales.csv --horizon 7 --known promo --no-fit --windows 4").out


def test_inspect_says_how_orders_were_read_and_takes_declared_categories(run):
    days = pd.date_range("2024-01-01", periods=60)[np.random.default_rng(0).integers(60, size=40)]
    pd.DataFrame({"date": days, "kind": np.arange(40) % 3}).to_csv("orders.csv", index=False)
    assert "read as events" in run("inspect orders.csv --freq D --aggregate count").out
    facts = json.loads(run("inspect orders.csv --freq D --aggregate count --absent gap --json").out)
    assert facts["unobserved steps"] == facts["most steps"] - days.nunique()
    run("fit orders.csv --horizon 2 --aggregate count --past kind --categorical kind -o model")
    assert Forecaster.from_pretrained("model").schema.vocabularies == {"kind": ["0", "1", "2"]}


def test_backtest_fits_for_as_many_windows_as_the_file_holds(run):
    one_series(100 + np.arange(50.0) % 12, "MS").to_csv("months.csv", index=False)
    run("backtest months.csv --horizon 12 -o rows.csv")
    assert pd.read_csv("rows.csv").cutoff.nunique() == 2


def test_a_missing_folder_under_a_local_one_is_not_sought_on_the_hub(run, tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(FileNotFoundError, match="no folder 'out/model'"):
        Forecaster.from_pretrained("out/model")
    assert "no folder 'out/model'" in run("export out/model -o model.onnx", status=1).err
